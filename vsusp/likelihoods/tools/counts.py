"""The base class of count likelihoods with a log link."""

from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats, Ints
from vsusp.data.columns.outcome import Outcome, OutcomeKind
from vsusp.errors import DataError, format_names
from vsusp.likelihoods.base import Fitted, Likelihood
from vsusp.likelihoods.tools import responses
from vsusp.likelihoods.tools.scores import compute_poisson_deviance, compute_rmse


class Counts(Likelihood):
    """Nonnegative integers with mean e^η. Weights are frequency weights."""

    description: ClassVar[str]
    has_noise: ClassVar[bool] = False
    takes_weights: ClassVar[bool] = True
    ratio: ClassVar[str] = "rate ratio"
    predicts: ClassVar[str] = "mean count"

    def prepare(self, outcome: Outcome, training: Outcome | None = None) -> Outcome:
        responses.validate_numeric_column(outcome, self.name)
        remedy = (
            "Counts must be whole numbers, zero or more. For a rate, give the count as the "
            "response and the logarithm of the exposure as the offset."
        )
        responses.validate_rows(outcome, responses.is_invalid_count(outcome.y), 0, remedy)
        responses.validate_offset_magnitude(outcome)
        if training is None and not outcome.y.any():
            raise DataError(
                f"The response {format_names(outcome.names)} is 0 in every row, so there is "
                "nothing to explain. Check that it is the right column."
            )
        return responses.to_frequency_weights(outcome, should_warn=training is None)

    def classify_outcome(self, outcome: Outcome) -> OutcomeKind:
        return "count"

    def mean(self, fitted: Fitted) -> Floats:
        return np.exp(np.minimum(fitted.eta, 300))

    def average(self, fitted: Fitted) -> Fitted:
        max_eta = fitted.eta.max(axis=0)
        eta = max_eta + np.log(np.exp(fitted.eta - max_eta).mean(axis=0))
        return attrs.evolve(super().average(fitted), eta=eta)

    def scores(self, outcome: Outcome, predicted: Floats) -> dict[str, float]:
        values = outcome.y, predicted, outcome.weights
        return {"deviance": compute_poisson_deviance(*values), "rmse": compute_rmse(*values)}

    def strata(self, outcome: Outcome) -> Ints:
        return (outcome.y > 0).astype(np.int64)

    def describe(self, outcome: Outcome) -> str:
        return f"The count {format_names(outcome.names)} is modelled by {self.description}."

    def coefficient_meaning(self, outcome: Outcome) -> str:
        return (
            "A coefficient is the change in the logarithm of the mean of "
            f"{format_names(outcome.names)} for one more unit of its predictor; its exponential is "
            "a rate ratio."
        )


def estimate_overall_rate(outcome: Outcome) -> float:
    """The mean count per unit of exposure."""
    return float((outcome.weights @ outcome.y + 0.5) / (outcome.weights @ np.exp(outcome.offset)))


def draw_poisson(rate: Floats, rng: Generator) -> Floats:
    # NumPy rejects rates near 2⁶³, where the relative Poisson noise is negligible.
    return np.where(rate < 1e15, rng.poisson(np.minimum(rate, 1e15)), np.round(rate))
