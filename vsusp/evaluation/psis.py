"""Leave-one-out cross-validation by Pareto-smoothed importance sampling."""

import numpy as np

from vsusp.arrays import Floats
from vsusp.errors import OptionError, warn
from vsusp.evaluation.pareto import smooth_tails
from vsusp.evaluation.performance import Evaluation
from vsusp.results.assessment.evaluation_data import FULL_MODEL, Performance
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.predictor import EncodedRows, iter_fitted_blocks
from vsusp.results.prediction.folds import find_clusters, log_mean_exp
from vsusp.results.prediction.prediction import require_noise
from vsusp.results.prediction.risks import choose_risk_times, compute_main_brier_score, compute_risk

MIN_DRAWS = 25
"""The tail is a fifth of the draws, and the generalised Pareto fit needs five values."""
MAX_FULLY_SMOOTHED_ROWS = 5_000
"""Above this row count, a row whose log weights span at most 1 is not smoothed."""


def loo(fit: FitData) -> Evaluation:
    """Estimate leave-one-out performance from one fit (Vehtari, Gelman and Gabry 2017).

    Warns when a Pareto k indicates that the estimate is unreliable, as is common with more
    predictors than rows.
    """
    fit.require("Leave-one-out cross-validation", "rows")
    require_noise(fit, "Leave-one-out cross-validation")
    likelihood, outcome, draw_count = fit.likelihood, fit.training.outcome, fit.draws.n_pooled
    if draw_count < MIN_DRAWS:
        raise OptionError(
            f"Leave-one-out cross-validation needs at least {MIN_DRAWS} draws, not {draw_count}."
        )
    min_log_range = 1.0 if len(outcome) > MAX_FULLY_SMOOTHED_ROWS else 1e-9
    pointwise, in_sample, predicted, pareto_k = np.empty((4, len(outcome)))
    risks = {time: np.empty(len(outcome)) for time in choose_risk_times(likelihood, outcome)}
    for rows, fitted in iter_fitted_blocks(fit, EncodedRows.from_design(fit.training)):
        log_density = likelihood.log_predictive(outcome.subset(rows), fitted)
        log_weights, pareto_k[rows] = compute_psis_weights(log_density, min_log_range)
        pointwise[rows] = log_mean_exp(log_density + log_weights)
        in_sample[rows] = log_mean_exp(log_density)
        weights = np.exp(log_weights)
        means = likelihood.mean(fitted)
        predicted[rows] = np.mean(weights * means, axis=0)
        for time, values in risks.items():
            draw_risks = means if time is None else compute_risk(likelihood, fitted, time)
            values[rows] = np.mean(weights * draw_risks, axis=0)

    performance = Performance(
        pointwise,
        predicted,
        likelihood.scores(outcome, predicted) | compute_main_brier_score(outcome, risks),
        effective_parameters=float(np.sum(in_sample - pointwise)),
        pareto_k=pareto_k,
        pareto_limit=float(min(0.7, 1 - 1 / np.log10(draw_count))),
        risks=risks,
        clusters=find_clusters(fit, outcome),
    )
    notes = []
    if performance.high_pareto_k:
        notes.append(
            f"Pareto k is above {performance.pareto_limit:.2f} for {performance.high_pareto_k:,} "
            f"of {len(outcome):,} rows, so this estimate is probably too good. "
            "K-fold cross-validation (cross_validate) does not have this fault."
        )
        warn(notes[0])
    if performance.clusters is not None:
        notes.append(
            "Each row is predicted with the help of the other rows of its group. K-fold "
            "cross-validation (cross_validate) shows how well new groups are predicted."
        )
    return Evaluation("loo", {FULL_MODEL: performance}, outcome, tuple(notes))


def compute_psis_weights(log_density: Floats, min_log_range: float = 1e-9) -> tuple[Floats, Floats]:
    """Return the logs of weights of mean 1, shape (draw, row), and each row's Pareto k."""
    log_weights = log_density.min(axis=0) - log_density
    pareto_k = np.full(log_density.shape[1], np.nan)
    needs_smoothing = log_weights.min(axis=0) < -min_log_range
    if needs_smoothing.any():
        smoothed = log_weights.T[needs_smoothing]
        pareto_k[needs_smoothing] = smooth_tails(smoothed)
        log_weights[:, needs_smoothing] = smoothed.T
    return log_weights - log_mean_exp(log_weights), pareto_k
