"""A variable's evidence: inclusion probability, else relevance, else probability of direction."""

from collections.abc import Callable, Mapping

import attrs

from vsusp.results.fit.estimates import get_inclusion
from vsusp.results.fit.fit_data import FitData
from vsusp.selectors.selection import Selection

_GRADES = {0.99: "Very strong", 0.9: "Strong", 0.7: "Moderate", 0.5: "Slight", 0.0: "Weak"}
# The probability of direction is 0.5 without any evidence, so its thresholds are higher.
_SIGN_GRADES = {0.999: "Very strong", 0.99: "Strong", 0.95: "Moderate", 0.9: "Slight", 0.0: "Weak"}


@attrs.frozen
class EvidenceMeasure:
    """A per-variable posterior probability, with its labels in the report.

    Attributes:
        get_probability: Maps a variable's index to its probability.
        heading: The table column's title.
        subheading: The text below that title.
        claim: The event, as a phrase that follows "97% likely".
        grades: Maps each minimum probability to its label, in descending order.
    """

    get_probability: Callable[[int], float]
    heading: str
    subheading: str
    claim: str
    grades: Mapping[float, str] = attrs.field(factory=lambda: _GRADES)

    def format_grade(self, probability: float) -> str:
        word = next(word for threshold, word in self.grades.items() if probability >= threshold)
        return f"{word} evidence"


def choose_evidence_measure(selection: Selection) -> EvidenceMeasure:
    fit = selection.fit
    if (probabilities := get_inclusion(fit)) is not None:
        return EvidenceMeasure(
            probabilities.item, "Chance that it matters", "inclusion probability", "to matter"
        )
    if (relevance := selection.scores.get("relevance")) is not None:
        labels = "Chance of a clear effect", "relevance", "to have a clear effect"
        return EvidenceMeasure(relevance.item, *labels)
    labels = "Certainty of its direction", "50% is a coin toss", "to act in this direction"
    return EvidenceMeasure(
        lambda variable: _compute_sign_probability(fit, variable), *labels, _SIGN_GRADES
    )


def _compute_sign_probability(fit: FitData, variable: int) -> float:
    """Compute the probability of direction, max(P(β > 0), P(β < 0)), maximised over columns."""
    draws = fit.draws.pooled(fit.variables.get_columns([variable]))
    return float(max((draws > 0).mean(axis=0).max(), (draws < 0).mean(axis=0).max()))


def format_probability(probability: float) -> str:
    """Format ``probability`` as a percentage, never as 0% or 100%."""
    if probability > 0.99:
        return "over 99%"
    return "under 1%" if probability < 0.01 else f"{probability:.0%}"
