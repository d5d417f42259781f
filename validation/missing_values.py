"""Interval coverage for a coefficient whose predictor has a large fraction of missing values."""

import time
import warnings
from typing import Any

import numpy as np

from validation.result_tables import Tables
from validation.settings import Settings
from validation.study import fit_quietly

CASES = {
    "gaussian, 300 × 30": ("gaussian", 300, 30, {}, 100),
    "gaussian with a background, 200 × 1,000": ("gaussian", 200, 1000, {"background": True}, 20),
    "binary, 600 × 30": ("logistic", 600, 30, {}, 30),
    "log-normal survival, 400 × 30": ("survival", 400, 30, {}, 25),
    "Cox, 400 × 30": ("cox", 400, 30, {}, 40),
}
"""The likelihood, rows, columns, further options, and the number of data sets."""
EFFECTS = {0: 1.0, 3: 0.7, 6: -0.5}
NULL_COLUMN = 8
"""A column without effect, of which 80% is missing completely at random."""


def simulate_data(
    likelihood: str, n: int, p: int, rng: np.random.Generator
) -> tuple[Any, Any, Any]:
    """Return AR(1) columns with ρ = 0.5, a copy with missing values, and a response.

    Column 0 is missing in 40% of the rows, with a probability that increases with the response.
    """
    X = rng.normal(size=(n, p))
    for column in range(1, p):
        X[:, column] = 0.5 * X[:, column - 1] + np.sqrt(0.75) * X[:, column]
    eta = X[:, list(EFFECTS)] @ list(EFFECTS.values())
    if likelihood == "logistic":
        y = observed = (eta + rng.logistic(size=n) > 0).astype(float)
    elif likelihood == "cox":
        y = observed = np.log(rng.exponential(size=n)) - eta
    else:
        y = observed = eta + rng.normal(size=n)
    if likelihood in ("survival", "cox"):
        observed = np.minimum(y, censoring := rng.normal(1, 1.5, n))
        y = np.column_stack([np.exp(observed), y < censoring])
    X_incomplete, risk = X.copy(), 1.5 * observed / observed.std() + rng.logistic(size=n)
    X_incomplete[risk > np.quantile(risk, 0.6), 0] = np.nan
    X_incomplete[rng.random(n) < 0.8, NULL_COLUMN] = np.nan
    return X, X_incomplete, y


def score_replicate(seed: int, case: str, settings: Settings) -> dict[str, list[float]]:
    likelihood, n, p, options, _ = CASES[case]
    X, X_incomplete, y = simulate_data(likelihood, n, p, np.random.default_rng([seed, n, p, 16]))
    options = settings.get_sampling_options(
        prior="spike_slab", random_state=seed, n_jobs=1, **options
    )
    X_mean_imputed = np.where(
        np.isnan(X_incomplete), np.nanmean(X_incomplete, axis=0), X_incomplete
    )
    scores = {}
    for method, data in {
        "the true values": X,
        "the mean": X_mean_imputed,
        "imputation": X_incomplete,
    }.items():
        start = time.process_time()
        with warnings.catch_warnings(action="ignore"):
            fit = fit_quietly(data, y, likelihood=likelihood, missing="impute", **options)
        seconds = time.process_time() - start
        draws = fit.total_draws.pooled([0])[:, 0]
        lower, upper = np.quantile(draws, [0.025, 0.975])
        is_null_selected = fit.posterior.by_variable["inclusion"][NULL_COLUMN] > 0.5
        scores[method] = [
            lower <= 1 <= upper,
            draws.mean() - 1,
            is_null_selected,
            fit.converged,
            seconds,
        ]
    return scores


def run_study(settings: Settings) -> Tables:
    rows = []
    for case in CASES:
        replicate_count = settings.get_replicate_count(CASES[case][-1])
        results = settings.map(score_replicate, range(replicate_count), case, settings)
        for method in results[0]:
            values = np.array([result[method] for result in results], float)
            names = ["coverage", "bias", "null_selected", "converged"]
            row = dict(zip(names, values.mean(axis=0)[:-1].tolist(), strict=True))
            seconds = float(np.median(values[:, -1]))
            rows.append(
                {"case": case, "method": method, "sets": replicate_count, **row, "seconds": seconds}
            )
    return {"coverage": rows}
