"""Detect unmodelled grouping by a one-way ANOVA of score residuals on identifier columns."""

import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.predictor import EncodedRows, average_fitted, get_row_components, thin_draws

SIGNIFICANCE_LEVEL = 1e-7
"""Very small, since residuals are seldom as close to normal as the F test assumes."""
MIN_EXPLAINED_FRACTION = 0.1
"""The fraction of the residual variance that the groups must explain."""
MIN_LOCAL_VARIANCE_RATIO = 0.3
"""The fraction of the between-group variance that must remain between adjacent labels."""


def detect_unmodeled_groups(fit: FitData) -> list[str]:
    """A note that names the identifier column which best explains the residuals, if any does."""
    design, thinned_fit = fit.training, thin_draws(fit, 100)
    if not design.identifiers or get_row_components(fit):
        return []
    fitted = average_fitted(thinned_fit, EncodedRows.from_design(design))
    scores, information = np.broadcast_arrays(*fit.likelihood.derivatives(design.outcome, fitted))
    fractions = {
        name: _compute_explained_fraction(codes, scores[: len(codes)], information[: len(codes)])
        for name, codes in design.identifiers.items()
    }
    # Use the best column: a group-level covariate explains only part of the between-group variance.
    if fractions[name := max(fractions, key=fractions.__getitem__)] < MIN_EXPLAINED_FRACTION:
        return []
    return [
        f"Rows with the same {name!r} have correlated residuals, which inflates false "
        f"positives. If it names groups, fit with random_effects={name!r}."
    ]


def _compute_explained_fraction(codes: Ints, scores: Floats, information: Floats) -> float:
    """The adjusted R² of the groups ``codes`` for the score residuals; 0 unless significant."""
    from scipy.special import fdtrc

    is_observed = codes >= 0
    codes, scores, information = codes[is_observed], scores[is_observed], information[is_observed]
    counts = np.bincount(codes)
    variances = np.maximum(np.bincount(codes, information) / counts, 0.1 * abs(information.mean()))
    residuals = scores / np.sqrt(variances[codes])
    limit = 3 * residuals.std()
    residuals = residuals.clip(-limit, limit)
    means = np.bincount(codes, residuals) / counts
    degrees_of_freedom = len(counts) - 1, len(codes) - len(counts)
    between = counts @ (means - residuals.mean()) ** 2 / degrees_of_freedom[0]
    within = np.sum((residuals - means[codes]) ** 2) / max(degrees_of_freedom[1], 1)
    # Second differences of the group means cancel a smooth trend in a numeric label, such as age.
    local_variance = np.mean(np.diff(means, 2) ** 2 / np.convolve(1 / counts, [1, 4, 1], "valid"))
    is_nonsmooth = local_variance > MIN_LOCAL_VARIANCE_RATIO * between
    if not (
        is_nonsmooth
        and within > 0
        and fdtrc(*degrees_of_freedom, between / within) < SIGNIFICANCE_LEVEL
    ):
        return 0.0
    return float(1 - within / residuals.var(ddof=1))
