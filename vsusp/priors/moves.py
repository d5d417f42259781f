"""Gibbs and Metropolis updates of variance parameters, shared by the priors."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from vsusp._utils.metropolis import accept_proposal
from vsusp.arrays import Floats

MIN_VARIANCE = 1e-150
"""The floor on variance draws: statistically negligible, and safe to divide by."""


def draw_inverse_gamma(shape: Any, scale: Any, rng: Generator, size: int | None = None) -> Any:
    """Draw from the density ∝ x^(−shape − 1) exp(−scale / x)."""
    return scale / rng.standard_gamma(shape, size or np.broadcast(shape, scale).shape)


def update_variances(
    current: Floats, squares: Any, sizes: Any, log_prior: Callable[[Floats], Any], rng: Generator
) -> Floats:
    """Metropolis update of each variance x, with target p(x) x^(−size/2) exp(−squares/2x)."""

    def log_density(variance: Floats) -> Floats:
        return log_prior(variance) - sizes / 2 * np.log(variance) - squares / (2 * variance)

    return walk_variances(current, log_density, 3 / np.sqrt(np.maximum(sizes, 1)), rng)


def walk_variances(
    current: Floats,
    log_density: Callable[[Floats], Floats],
    length: Any,
    rng: Generator,
    steps: int = 1,
) -> Floats:
    """Apply ``steps`` random-walk Metropolis updates to the logs of independent variances.

    The step size is jittered within a factor of five of ``length``, so it needs no tuning.
    """
    count = len(current)
    with np.errstate(over="ignore", invalid="ignore"):
        log_current = log_density(current)
        for _ in range(steps):
            log_step = length * np.exp(rng.uniform(-1.5, 1.5, count)) * rng.standard_normal(count)
            proposed = current * np.exp(log_step)
            log_proposed = log_density(proposed)
            accepted = accept_proposal(log_proposed + log_step - log_current, rng, count)
            accepted &= np.minimum(current, proposed) > MIN_VARIANCE
            current = np.where(accepted, proposed, current)
            log_current = np.where(accepted, log_proposed, log_current)
    return current


def reflected(quantile: float, noise: float) -> float:
    """Overrelax a uniform ``quantile``: reflect it about ½, jittered by standard normal ``noise``.

    The result is uniform and negatively correlated with ``quantile``. Used in an inverse-CDF Gibbs
    update, it suppresses the autocorrelation caused by coupling with the rest of the state.
    """
    folded = abs((quantile + 0.15 * noise + 1) % 2 - 1)
    return min(max(1 - folded, 1e-15), 1 - 1e-15)


def draw_half_cauchy_squared(size: int | None, rng: Generator) -> Any:
    return np.square(np.tan(np.pi / 2 * rng.random(size)))


def log_half_cauchy_squared(squared: Floats) -> Floats:
    """The log density of x² for x ~ half-Cauchy(0, 1)."""
    return -np.log(np.pi * np.sqrt(squared) * (1 + squared))


def update_half_cauchy_squared(current: Any, squares: Any, sizes: Any, rng: Generator) -> Any:
    """Gibbs update of x², the variance of ``sizes`` normals with the sum of squares ``squares``.

    x² | ν ~ IG(½, 1/ν) and ν ~ IG(½, 1) (Makalic and Schmidt, 2016); the auxiliary ν is redrawn.
    """
    inverse_nu = rng.standard_exponential(np.shape(current)) * current / (1 + current)
    updated = draw_inverse_gamma((sizes + 1) / 2, inverse_nu + squares / 2, rng)
    return np.maximum(updated, MIN_VARIANCE)
