"""Vectorised Pareto smoothing of importance weights (PSIS; Vehtari et al. 2024).

ArviZ gives the same values for one weight vector at a time, which dominated the cost of PSIS-LOO.
"""

import numpy as np
from scipy.special import exprel, softmax

from vsusp.arrays import Floats


def smooth_tails(log_weights: Floats) -> Floats:
    """Smooth each row in place, and return its Pareto k. A row's largest log weight must be 0.

    Where the tail cannot be fitted, as when one draw has all the weight, the row is unchanged
    and k is infinite.
    """
    draw_count = log_weights.shape[1]
    tail_length = int(min(draw_count / 5, 3 * np.sqrt(draw_count)))
    rows = np.arange(len(log_weights))[:, None]
    tail = np.argpartition(log_weights, -tail_length - 1, axis=1)[:, -tail_length - 1 :]
    tail = tail[rows, np.argsort(log_weights[rows, tail], axis=1)]
    weights = np.exp(log_weights[rows, tail])
    cutoff = weights[:, :1]
    with np.errstate(all="ignore"):
        shape, scale = _fit_generalized_pareto(weights[:, 1:] - cutoff)
        exponential = -np.log1p(-(np.arange(tail_length) + 0.5) / tail_length)
        quantiles = scale[:, None] * exponential * exprel(shape[:, None] * exponential)
        smoothed = np.log(np.minimum(cutoff + quantiles, 1))
    is_fitted = np.isfinite(smoothed).all(axis=1)
    log_weights[rows[is_fitted], tail[is_fitted, 1:]] = smoothed[is_fitted]
    return np.where(is_fitted, shape, np.inf)


def _fit_generalized_pareto(exceedances: Floats) -> tuple[Floats, Floats]:
    """Shape and scale from sorted rows, by the grid estimate of Zhang and Stephens (2009)."""
    tail_length = exceedances.shape[1]
    grid_size = 30 + int(np.sqrt(tail_length))
    quartile = exceedances[:, int(tail_length / 4 + 0.5) - 1]
    steps = 1 - np.sqrt(grid_size / (np.arange(grid_size) + 0.5))
    grid = 1 / exceedances[:, -1] + steps[:, None] / (3 * quartile)

    def estimate_shape(theta: Floats) -> Floats:
        return np.log1p(-theta[:, None] * exceedances).mean(axis=1)

    shapes = np.array([estimate_shape(theta) for theta in grid])
    profile = tail_length * (np.log(-grid / shapes) - shapes - 1)
    theta = np.sum(softmax(profile, axis=0) * grid, axis=0)
    shape = estimate_shape(theta)
    # A weakly informative prior, worth 10 observations, shrinks the shape towards 0.5.
    return (tail_length * shape + 10 * 0.5) / (tail_length + 10), -shape / theta
