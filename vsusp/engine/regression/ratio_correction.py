"""Exponential tilting of the surrogate's prior on a component's variance ratio h.

The log importance weight increases with h, so large values are rarely proposed and the chain
remains at them. The correction is added to the surrogate's log prior and subtracted from the log
weights, which leaves the stationary distribution unchanged. It has one entry for h = 0, followed by
one per bin of the prior.
"""

import numpy as np

from vsusp.arrays import Floats
from vsusp.engine.kernels.arguments import Spectrum

MAX_LOG_WEIGHT_DEVIATION = 3.0
"""Log weights are winsorised at this distance from their path's mean."""
MAX_RATIO_MULTIPLE = 3.0
"""The correction is constant above this multiple of a typical h, far beyond the observed values."""


def compute_sums(ratios: Floats, log_weights: Floats) -> Floats:
    """Return one path's sufficient statistics for regressing the log weight on h."""
    centered, deviations = ratios - ratios.mean(), np.nan_to_num(log_weights - log_weights.mean())
    return np.array(
        [
            centered @ deviations.clip(-MAX_LOG_WEIGHT_DEVIATION, MAX_LOG_WEIGHT_DEVIATION),
            centered @ centered,
            ratios.sum(),
            ratios @ ratios,
        ]
    )


def fit_correction(sums: Floats, prior: Spectrum) -> Floats:
    """Fit the correction by least squares from `compute_sums` totalled over paths."""
    cross_product, centered_squares, total, squares = sums
    bins = np.arange(len(prior.log_densities)) + 0.5
    ratios = np.append(0.0, np.exp(prior.log_min_ratio + prior.bin_width * bins))
    if not centered_squares:
        return 0 * ratios
    max_ratio = MAX_RATIO_MULTIPLE * squares / total
    return np.clip(
        cross_product / centered_squares,
        -MAX_LOG_WEIGHT_DEVIATION / max_ratio,
        MAX_LOG_WEIGHT_DEVIATION / max_ratio,
    ) * np.minimum(ratios, max_ratio)


def evaluate_correction(correction: Floats, prior: Spectrum, ratios: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        bins = np.floor((np.log(ratios) - prior.log_min_ratio) / prior.bin_width) + 1
    return correction[bins.clip(0, len(correction) - 1).astype(np.int64)]


def apply_correction(correction: Floats, prior: Spectrum) -> Spectrum:
    masses = np.diff(prior.cumulative, prepend=0) * np.exp(correction)
    cumulative = np.cumsum(masses) / masses.sum()
    return prior._replace(log_densities=prior.log_densities + correction[1:], cumulative=cumulative)
