"""Effective sample size (ESS) per second, computed identically for every program."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from vsusp import Fit
from vsusp.arrays import Floats
from vsusp.posterior.diagnostics import compute_ess_bulk, compute_ess_mean, compute_rhat

MAX_MONITORED = 50
Metrics = dict[str, Any]


def time_call(task: Callable[[], Any], clock: Callable[[], float] = time.perf_counter) -> Any:
    """Return the result of ``task()`` and the elapsed seconds on ``clock``."""
    start = clock()
    return task(), clock() - start


def measure_min_time(task: Callable[[], Any], repeats: int = 3) -> float:
    return min(time_call(task)[1] for _ in range(repeats))


def compute_efficiency(
    beta: Floats, seconds: float, scale: Floats | None = None, weights: Floats | None = None
) -> Metrics:
    """The variance-weighted harmonic mean ESS of the most variable coefficients, per second.

    Args:
        beta: Draws with axes (chain, draw, coefficient).
        seconds: The time of the whole fitting call.
        scale: Draws of the prior's global parameter, with axes (chain, draw).
        weights: Importance weights with the same axes. The error of a weighted mean is that of
            the unweighted mean of weight × deviation.
    """
    w = 1.0 if weights is None else (weights / weights.mean())[:, :, None]
    deviations = beta - np.mean(w * beta, axis=(0, 1))
    variances = np.mean(w * deviations**2, axis=(0, 1))
    monitored = np.argsort(-variances)[: min(MAX_MONITORED, np.count_nonzero(variances))]
    series = w * deviations[:, :, monitored]
    ess = variances[monitored].sum() / np.sum(series.var(axis=(0, 1)) / compute_ess_mean(series))
    # R-hat is unweighted: weights would break the tied zeros of a rarely included coefficient.
    max_rhat = np.fmax.reduce(compute_rhat(beta[:, :, monitored]))
    metrics = {"speed": ess / seconds, "seconds": seconds, "rhat": max_rhat}
    if scale is not None:
        metrics["scale_ess"] = compute_ess_bulk(scale[:, :, None])[0]
    return metrics


def compute_fit_efficiency(fit: Fit, seconds: float) -> Metrics:
    monitored, scalars = np.argsort(-fit.draws.sd)[:MAX_MONITORED], fit.posterior.prior_draws
    return compute_efficiency(
        fit.draws.by_chain(monitored), seconds, scalars.get("q", scalars.get("tau2"))
    )


def compute_inclusion_efficiency(probabilities: Floats, seconds: float) -> Metrics:
    """1 ÷ (a run's time × the summed variance between runs), from axes (run, variable)."""
    variance = np.var(probabilities, axis=0, ddof=1).sum()
    return {"speed": 1 / (seconds * variance), "seconds": seconds}
