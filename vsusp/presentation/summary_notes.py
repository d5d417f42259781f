"""Summary notes on the variance explained by the background, and on outlying rows."""

import numpy as np

from vsusp._utils.text import format_count, join_phrases
from vsusp.arrays import Floats, Ints
from vsusp.posterior.component_effects import TotalDraws
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.magnitudes import noise_variances
from vsusp.results.fit.predictor import (
    EncodedRows,
    compute_centered_moments,
    iter_fitted_blocks,
    replace_draws,
    thin_draws,
)

MIN_SIGNAL_PROBABILITY = 0.95
"""The posterior probability of exceeding `MIN_SIGNAL_FRACTION` needed to report a signal."""
MIN_SIGNAL_FRACTION = 0.05
"""The smallest fraction of variance explained by the background that counts as a signal."""


def compute_background_fractions(fit: FitData) -> Floats | None:
    """Draws of the fraction of the variance, on the scale of η, that the background explains."""
    if not isinstance(fit.total_draws, TotalDraws):
        return None
    subset, no_columns = thin_draws(fit, 200), np.empty(0, np.int64)
    posterior, n = subset.posterior, fit.training.n_observations
    zeros = type(subset.draws)(subset.draws.matrix * 0.0, subset.draws.n_chains)
    parameters = posterior.intercept, posterior.sigma2, posterior.likelihood_draws
    background = compute_centered_moments(
        replace_draws(subset, zeros, *parameters, posterior.components), no_columns
    )[1]
    selected = compute_centered_moments(
        replace_draws(subset, subset.draws, *parameters), no_columns
    )[1]
    return background / (background + selected + n * noise_variances(subset))


def find_outlier_rows(fit: FitData) -> Ints:
    """The indices of the training rows whose posterior outlier probability exceeds 0.5."""
    if fit.lacking({"rows", "noise"}):
        return np.empty(0, np.int64)
    design, outlier_probability = fit.training, np.zeros(fit.training.n_observations)
    for block, fitted in iter_fitted_blocks(thin_draws(fit, 200), EncodedRows.from_design(design)):
        if (probability := fit.likelihood.discounted(design.outcome.subset(block), fitted)) is None:
            break
        outlier_probability[block] = probability.mean(axis=0)
    return np.flatnonzero(outlier_probability > 0.5)


def build_summary_notes(fit: FitData) -> list[str]:
    lines = []
    if (fractions := compute_background_fractions(fit)) is not None:
        low, high = np.quantile(fractions, [0.025, 0.975])
        percentage = "under 1%" if fractions.mean() < 0.01 else f"{fractions.mean():.0%}"
        limits = f" (95% interval {low:.0%} to {high:.0%})" if high >= 0.01 else ""
        lines.append(
            "A background of many effects, each too small to name, "
            f"explains {percentage} of the variance{limits}."
        )
        if np.mean(fractions > MIN_SIGNAL_FRACTION) >= MIN_SIGNAL_PROBABILITY:
            lines.append("That signal is real, but spread too thinly to name its variables.")
    if len(rows := find_outlier_rows(fit)):
        labels = join_phrases([str(row) for row in fit.training.outcome.rows[rows]], 10)
        lines.append(f"Discounted as outliers: {format_count(len(rows), 'row')} ({labels}).")
    return lines
