"""A Pólya-Gamma sampler for any shape, from the Lévy representation, compiled with numba.

PG(h, z) is Σ_k Gamma(h) / (2π²(k − ½)² + z²/2). With b = (π² + z²)/2, its Lévy density is

    h x⁻¹ e^(−bx) S(x),    S(x) = Σ_k exp(−2π² k(k − 1) x)

and S(x) = 1/√(8πx) + g(x), where 0 ≤ g(x) ≤ C√x. The first part is an inverse Gaussian. The second
has finite mass, so it is compound Poisson, and is sampled by thinning jumps of density
∝ x^(−½) e^(−bx). That is exact for every h and z, at a cost that grows with h.
"""

from math import exp, pi, sqrt, tanh

import numpy as np
from numpy.random import Generator

from vsusp._utils.compilation import jit_helper, kernel
from vsusp.arrays import Floats

ENVELOPE = 1.27
"""The rejection constant C above: the maximum of g(x)/√x is 1.26."""
MAX_EXPECTED_JUMPS = 40.0
"""Above this expected number of jumps, the truncated series is used instead."""
SERIES_TERMS = 16


@kernel
def draw_polya_gamma(shapes: Floats, tilts: Floats, rng: Generator) -> Floats:
    """Draw from PG(shapes[i], tilts[i]) for each i."""
    draws = np.empty(len(shapes))
    for row in range(len(shapes)):
        shape, tilt = shapes[row], abs(tilts[row])
        root = sqrt(pi**2 + tilt**2)
        expected_jumps = shape * ENVELOPE * sqrt(2 * pi) / root
        if not expected_jumps <= MAX_EXPECTED_JUMPS:
            draws[row] = _draw_truncated_series(shape, tilt, rng)
            continue
        mean = shape / (2 * root)
        total = mean * _to_inverse_gaussian(2 / (shape * root), rng.standard_normal(), rng.random())
        arrival = rng.standard_exponential()
        while arrival < expected_jumps:
            sqrt_jump = abs(rng.standard_normal()) / root
            if _is_jump_accepted(sqrt_jump, ENVELOPE * rng.random()):
                total += sqrt_jump**2
            arrival += rng.standard_exponential()
        draws[row] = total
    return draws


@jit_helper
def _is_jump_accepted(sqrt_jump: float, threshold: float) -> bool:
    """Whether threshold < g(x)/√x. Each series for S is summed to rounding error on its range."""
    x = sqrt_jump**2
    if threshold < 0.98 and x < 0.5:
        return True
    if x < 0.08:
        alternating = 2 * (exp(-2 / x) - exp(-0.5 / x))
        excess = np.expm1(pi**2 * x / 2) * (1 + alternating) + alternating
        return threshold * x * sqrt(8 * pi) < excess
    q = exp(-4 * pi**2 * x)
    return threshold * sqrt_jump < 1 + q + q**3 + q**6 + q**10 - 1 / (sqrt(8 * pi) * sqrt_jump)


@jit_helper
def _to_inverse_gaussian(variance: float, normal: float, uniform: float) -> float:
    """Michael, Schucany and Haas's transformation for mean 1, in a numerically stable form."""
    scaled_chi2 = variance * normal**2 / 2
    larger = 1 + scaled_chi2 + sqrt(scaled_chi2 * (scaled_chi2 + 2))
    return larger if uniform * (1 + larger) < 1 else 1 / larger


@jit_helper
def _draw_truncated_series(shape: float, tilt: float, rng: Generator) -> float:
    """Draw the leading gamma terms, and a moment-matched inverse Gaussian for the remainder."""
    # The closed forms suffer cancellation near 0, where the remainder is constant in the tilt.
    z = max(tilt, 0.01)
    tanh_half = tanh(z / 2)
    mean, variance = tanh_half / (2 * z), (2 * tanh_half - z * (1 - tanh_half**2)) / (4 * z**3)
    total = 0.0
    for term in range(SERIES_TERMS):
        rate = 2 * (pi * (term + 0.5)) ** 2
        total += rng.standard_gamma(shape) / (rate + tilt**2 / 2)
        inverse_rate = 1 / (rate + z**2 / 2)
        mean, variance = mean - inverse_rate, variance - inverse_rate**2
    squared_cv = variance / (shape * mean**2)
    return total + shape * mean * _to_inverse_gaussian(
        squared_cv, rng.standard_normal(), rng.random()
    )
