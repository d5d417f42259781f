"""The report's plain-language summary: each selected variable's effect and evidence."""

import attrs
import numpy as np

from vsusp._utils.text import (
    format_common_precision,
    format_count,
    format_number,
    format_percentages,
    join_phrases,
    truncate_middle,
)
from vsusp.arrays import Floats, Ints, to_dense
from vsusp.data.missing.patterns import MISSING_LABEL
from vsusp.likelihoods import SupportsSurvival
from vsusp.report.certainty import choose_evidence_measure, format_probability
from vsusp.results.effects.effects import CONTRAST_QUANTILES, get_levels, get_reported_variables
from vsusp.results.effects.inputs import find_numeric_input
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.predictor import EncodedRows, average_fitted, get_column_draws
from vsusp.results.prediction.risks import (
    choose_risk_times,
    compute_mean_risks,
    describe_event,
    get_main_time,
)
from vsusp.selectors.selection import Selection

MAX_FINDINGS = 15
MAX_LEVELS = 5
MAX_FALSE_SIGN_RATE = 0.1
"""The fraction of opposite-sign draws above which a direction is reported as uncertain."""


@attrs.frozen
class Finding:
    """The description of one selected variable, for a lay reader."""

    name: str
    direction: int
    effect: str
    probability: float
    grade: str
    evidence: str
    alternatives: str
    missingness: str


def get_response_name(fit: FitData) -> str:
    if isinstance(fit.likelihood, SupportsSurvival):
        return "how soon the event happens"
    return fit.training.outcome.names[0] if "rows" in fit.offers else "the response"


def build_headline(selection: Selection) -> str:
    fit = selection.fit
    response, (selected, always) = get_response_name(fit), get_reported_variables(selection)
    adjusted_for = [truncate_middle(fit.variable_names[variable]) for variable in always]
    n_selected, n_candidates = len(selected), int(np.sum(~fit.variables.always))
    if not n_candidates:
        return f"Every variable was kept in by request, to predict {response}."
    noun = "other variable" if adjusted_for else "variable"
    if n_candidates == 1:
        claim = (
            f"the one {noun} "
            f"{'stands out for predicting' if n_selected else 'shows no clear link with'}"
        )
    elif n_selected:
        verb = "stands" if n_selected == 1 else "stand"
        claim = (
            f"{n_selected:,} of the {format_count(n_candidates, noun)} {verb} out for predicting"
        )
    else:
        claim = f"no single one of the {format_count(n_candidates, noun)} stands out for predicting"
    opening = (
        f"After adjusting for {join_phrases(adjusted_for, 3)}, {claim}"
        if adjusted_for
        else claim.capitalize()
    )
    return f"{opening} {response}."


def build_findings(selection: Selection) -> list[Finding]:
    """Describe up to `MAX_FINDINGS` selected variables, strongest first, excluding ``always``."""
    order, _ = get_reported_variables(selection)
    return [_build_finding(selection, int(variable)) for variable in order[:MAX_FINDINGS]]


def _build_finding(selection: Selection, variable: int) -> Finding:
    name = selection.fit.variable_names[variable]
    direction, effect = _describe_effect(selection, variable)
    if direction:
        draws = get_column_draws(
            selection.projected, selection.fit.variables.get_columns([variable])
        )
        # Projection turns exact zeros into rounding error, so the sign test needs a tolerance.
        if np.mean(draws * draws.mean() < -1e-6 * draws.mean() ** 2) > MAX_FALSE_SIGN_RATE:
            direction, effect = 0, f"{effect} The direction is uncertain."
    alternatives = join_phrases(selection.alternatives.get(name, ()), 4, "or")
    missingness = _describe_missingness(selection.fit, variable)
    return Finding(
        name, direction, effect, *_describe_evidence(selection, variable), alternatives, missingness
    )


def _describe_missingness(fit: FitData, variable: int) -> str:
    """Describe the fraction of missing values in each input of ``variable``, and their handling."""
    if fit.design is None or (missing := fit.design.missing) is None:
        return ""
    encoder, sentences = fit.design.encoder, []
    for name in sorted(encoder.get_input_names(variable)):
        if fraction := missing.fractions[encoder.columns.index(name)]:
            subject = "It" if name == fit.variable_names[variable] else name
            is_level = MISSING_LABEL in encoder.levels.get(name, ())
            handling = "count as a level" if is_level else "were imputed"
            percentage = "under 1%" if fraction < 0.01 else f"{min(fraction, 0.99):.0%}"
            sentences.append(
                f"{subject} was missing in {percentage} of the rows, which {handling}."
            )
    return " ".join(sentences)


def format_signed(value: float) -> str:
    """Format ``value`` with a typographic minus sign."""
    return format_number(value).replace("-", "−")


def _is_in_interaction(selection: Selection, name: str) -> bool:
    parents = selection.fit.variables.parents
    return name in parents or any(
        name in parents.get(other, ()) for other in selection.selected_names
    )


def _describe_evidence(selection: Selection, variable: int) -> tuple[float, str, str]:
    """Return a probability, grade and sentence, from a credible set if that is more probable."""
    name = selection.fit.variable_names[variable]
    metric = choose_evidence_measure(selection)
    marginal = metric.get_probability(variable)
    for credible_set in selection.sets:
        if name in credible_set.names and credible_set.probability > marginal + 0.05:
            text = (
                f"It or a close relative is {format_probability(credible_set.probability)} likely "
                f"{metric.claim}; for this one alone, the chance is {format_probability(marginal)}"
            )
            grade = f"{metric.format_grade(credible_set.probability)}, shared"
            return credible_set.probability, grade, text
    text = f"{format_probability(marginal)} likely {metric.claim}".capitalize()
    return marginal, metric.format_grade(marginal), text


def _describe_effect(selection: Selection, variable: int) -> tuple[int, str]:
    """Return the effect's sign (0 if none) and a sentence on the submodel's predictions."""
    fit = selection.fit
    name, columns = fit.variable_names[variable], fit.variables.get_columns([variable])
    if _is_in_interaction(selection, name):
        return 0, "It is part of an interaction, so its effect depends on other variables."
    if "rows" not in fit.offers:
        sign = int(np.sign(selection.coefficients[columns[0]])) if len(columns) == 1 else 0
        trend = "a higher" if sign > 0 else "a lower"
        return sign, f"Higher values of it go with {trend} predicted response." if sign else ""
    if levels := get_levels(fit, variable):
        # The most frequent levels, since a level with one or two rows may only reflect an outlier.
        frequencies = np.ravel(fit.training.X[:, columns].mean(axis=0))
        indices = np.sort(np.argsort(-np.append(1, frequencies), kind="stable")[:MAX_LEVELS])
        shown_levels = [levels[index] for index in indices]
        quantity, _, values = _predict_at_means(
            selection, columns, np.eye(len(levels))[indices, 1:]
        )
        parts = [f"{value} for {level}" for value, level in zip(values, shown_levels, strict=True)]
        suffix = (
            f" ({format_count(len(levels), 'level')} in all)"
            if len(shown_levels) < len(levels)
            else ""
        )
        return 0, f"The {quantity} is {join_phrases(parts)}{suffix}."
    predictor = find_numeric_input(fit, variable)
    if predictor and np.isin(predictor.columns, selection.selected).sum() > 1:
        points = np.unique(predictor.compute_quantiles(CONTRAST_QUANTILES[::2]))
        quantity, _, values = _predict_at_means(
            selection, predictor.columns, predictor.encode(points)
        )
        parts = [f"{value} at {point:.12g}" for value, point in zip(values, points, strict=True)]
        return 0, f"Along {predictor.name}, the {quantity} is {join_phrases(parts)}."
    if len(columns) > 1:
        return 0, f"It acts through {len(columns):,} terms, so its effect has no single direction."
    observed = predictor.values if predictor else to_dense(fit.training.X[:, columns])[:, 0]
    endpoints = np.quantile(observed, [0.25, 0.75], method="nearest")
    if endpoints[0] == endpoints[1]:
        endpoints = np.array([observed.min(), observed.max()])
    encoded = (
        predictor.encode(endpoints)[:, predictor.columns == columns[0]]
        if predictor
        else endpoints[:, None]
    )
    quantity, direction, (before, after) = _predict_at_means(selection, columns, encoded)
    low, high = (text.replace("-", "−") for text in format_common_precision(endpoints))
    opening = (
        f"As {predictor.name if predictor and predictor.name != name else 'it'} goes from {low} to "
        f"{high}"
    )
    if before == after:
        return 0, f"{opening}, the {quantity} stays at {before}."
    verb = "rises" if direction > 0 else "falls"
    return direction, f"{opening}, the {quantity} {verb} from {before} to {after}."


def _predict_at_means(
    selection: Selection, columns: Ints, values: Floats
) -> tuple[str, int, list[str]]:
    """Predict with ``columns`` set to each row of ``values``, and all other columns at their means.

    Returns the predicted quantity's name, the sign of its change and the formatted predictions.
    """
    submodel, design = selection.projected, selection.fit.training
    X = np.tile(design.center, (len(values), 1))
    X[:, columns] = values
    rows = EncodedRows(X, np.full(len(X), design.outcome.offset.mean()))
    likelihood = submodel.likelihood
    predicted = likelihood.mean(average_fitted(submodel, rows))
    quantity = get_response_name(submodel) if likelihood.predicts == "mean" else likelihood.predicts
    if times := choose_risk_times(likelihood, design.outcome):
        time = get_main_time(times)
        predicted = compute_mean_risks(submodel, rows, [time], predicted)[time]
        quantity = quantity if time is None else f"risk {describe_event(time)}"
    texts = format_percentages(predicted) if times else format_common_precision(predicted)
    direction = int(np.sign(predicted[-1] - predicted[0]))
    return f"predicted {quantity}", direction, [text.replace("-", "−") for text in texts]
