"""The report's out-of-sample predictive performance, as a table and a summary sentence."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from vsusp._utils.text import format_count, format_number
from vsusp.evaluation import Evaluation
from vsusp.report.analysis import Analysis
from vsusp.report.findings import get_response_name
from vsusp.results.assessment.evaluation_data import FULL_MODEL
from vsusp.results.effects.group_effects import get_group_components
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.predictor import EncodedRows, average_fitted
from vsusp.results.prediction.risks import (
    compute_main_brier_score,
    compute_mean_risks,
    describe_event,
    get_main_time,
)
from vsusp.results.projection.projection import project_posterior

_METHOD_LABELS = {
    "loo": ("Leave-one-out", "Each row is predicted as if it had been left out of the fit."),
    "kfold": (
        "Cross-validation",
        "Each part of the data is predicted from the rest, with the fit and the choice of "
        "variables repeated every time.",
    ),
    "test": ("Test data", "These rows played no part in the fit."),
}
MAX_HIGH_PARETO_K_FRACTION = 0.05
"""Above this fraction of rows with a high Pareto k, PSIS-LOO is too optimistic to summarise."""
_UNRELIABLE_SUMMARY = (
    "How well the model predicts new rows is not known: single rows sway the fit too much for the "
    "quick estimate. Cross-validation would tell."
)
_SCORE_LABELS = {
    "rmse": ("Typical error", "root mean square; lower is better"),
    "mae": ("Average error", "mean absolute; lower is better"),
    "log_loss": ("Log loss", "lower is better"),
    "brier": ("Brier score", "lower is better"),
    "deviance": ("Deviance", "lower is better"),
    "auc": ("AUC", "0.5 is chance, 1 is perfect"),
    "concordance": ("Concordance", "0.5 is chance, 1 is perfect"),
}


@attrs.frozen
class PerformanceTable:
    """One evaluation, formatted for the template."""

    title: str
    explanation: str
    summary: str
    headings: list[tuple[str, str]]
    rows: list[dict[str, Any]]
    baseline: list[float]
    notes: tuple[str, ...]
    has_high_pareto_k: bool
    is_reliable: bool
    has_submodels: bool


def build_performance_table(
    evaluation: Evaluation, analysis: Analysis, label: str = ""
) -> PerformanceTable:
    """The summary describes the primary selection's submodel if scored, or else the first model."""
    fit, primary_label = analysis.fit, next(iter(analysis.answers))
    title, explanation = _METHOD_LABELS[evaluation.method]
    columns = evaluation.columns()
    first_label, first = next(iter(evaluation.models.items()))
    baseline = {} if fit.design is None else _score_null_model(fit, evaluation)
    rows = [
        {
            "model": model,
            "size": performance.size,
            "scores": [performance.scores.get(name, np.nan) for name in first.scores],
            "elpd_deficit": -columns["difference"][index],
            "se": columns["difference_se"][index],
        }
        for index, (model, performance) in enumerate(evaluation.models.items())
    ]
    subject = (
        "the full model (with all candidates)" if first_label == FULL_MODEL else f"“{first_label}”"
    )
    scores, headings = first.scores, dict(_SCORE_LABELS)
    if (time := get_main_time(first.risks or [None])) is not None:
        horizon = describe_event(time) if isinstance(time, str) else f"at time {time:.12g}"
        headings["brier"] = ("Brier score", f"{horizon}; lower is better")
    baseline_name = (
        "neither variables nor groups" if get_group_components(fit) else "no variables at all"
    )
    if primary_label in evaluation.models:
        subject, scores = "a model of only the selected variables", evaluation[primary_label].scores
    summary = _describe_performance(
        subject, scores, baseline, get_response_name(fit), baseline_name
    )
    is_reliable = (first.high_pareto_k or 0) <= MAX_HIGH_PARETO_K_FRACTION * len(first.pointwise)
    return PerformanceTable(
        f"{title}, {format_count(len(first.pointwise), 'row')}" + (f": {label}" if label else ""),
        explanation,
        summary if is_reliable else _UNRELIABLE_SUMMARY,
        [headings.get(name, (name, "")) for name in first.scores],
        rows,
        [baseline.get(name, np.nan) for name in first.scores] if baseline else [],
        tuple(evaluation.notes),
        has_high_pareto_k=any(result.high_pareto_k for result in evaluation.models.values()),
        is_reliable=is_reliable,
        has_submodels=any(row["size"] is not None for row in rows),
    )


def _score_null_model(fit: FitData, evaluation: Evaluation) -> Mapping[str, float]:
    """Score the intercept-only model, fitted to the training rows, on the evaluation's rows."""
    null_model, outcome = project_posterior(fit, np.array([], np.int64)), evaluation.outcome
    # Random effects were estimated from these rows, so each row is assigned to an unseen level.
    new_levels = {
        column.name: np.full(len(outcome), len(column.levels))
        for _, column in get_group_components(fit)
    }
    columns = {**outcome.columns, **new_levels} if evaluation.outcome.columns else {}
    X = sparse.csr_array((len(outcome), fit.draws.n_columns))
    rows = EncodedRows(X, outcome.offset, columns=columns)
    predicted = fit.likelihood.mean(average_fitted(null_model, rows))
    risks = compute_mean_risks(null_model, rows, list(evaluation.first.risks), predicted)
    return fit.likelihood.scores(outcome, predicted) | compute_main_brier_score(outcome, risks)


def _describe_performance(
    subject: str,
    scores: Mapping[str, float],
    baseline: Mapping[str, float],
    response: str,
    baseline_name: str,
) -> str:
    pairs = {"auc": "a row with the event and one without", "concordance": "two rows"}
    for name, pair in pairs.items():
        if np.isfinite(scores.get(name, np.nan)):
            return (
                f"On unseen rows, {subject} puts {pair} in the right order {scores[name]:.0%} "
                "of the time; a coin would manage 50%."
            )
    for name, word in {"rmse": "typically", "mae": "on average"}.items():
        if name in scores:
            sentence = (
                f"On unseen rows, {subject} {word} misses {response} by "
                f"{format_number(scores[name])}"
            )
            if name not in baseline:
                return f"{sentence}."
            caveat = " So the variables do not help." if scores[name] >= baseline[name] else ""
            return (
                f"{sentence}, against {format_number(baseline[name])} with {baseline_name}.{caveat}"
            )
    name = next(iter(scores), "")
    if name not in _SCORE_LABELS or name not in baseline:
        return ""
    return (
        f"On unseen rows, {subject} has a {_SCORE_LABELS[name][0].lower()} of "
        f"{format_number(scores[name])}, against {format_number(baseline[name])} with "
        f"{baseline_name}; lower is better."
    )
