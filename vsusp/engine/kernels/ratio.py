"""Metropolis-Hastings update of a component's variance ratio h, given β and marginally over σ.

The effects are integrated out: in the component's eigenbasis, r_i has variance σ²(1 + h d_i).
"""

import math

import numpy as np
from numpy.random import Generator

from vsusp._utils.compilation import jit_helper, jit_inline
from vsusp._utils.metropolis import accept_proposal
from vsusp.arrays import Floats
from vsusp.engine.kernels.arguments import Spectrum
from vsusp.engine.kernels.vectors import dot

STEPS_PER_PROPOSAL = 3


@jit_inline
def _get_log_prior(ratio: float, spectrum: Spectrum) -> float:
    bin_index = math.floor((math.log(ratio) - spectrum.log_min_ratio) / spectrum.bin_width)
    return (
        spectrum.log_densities[bin_index]
        if 0 <= bin_index < len(spectrum.log_densities)
        else -np.inf
    )


@jit_inline
def _draw_from_prior(spectrum: Spectrum, rng: Generator) -> float:
    target, low, count = rng.random(), 0, len(spectrum.cumulative) - 1
    if target < spectrum.cumulative[0]:
        return 0.0
    while count > 1:
        half = count // 2
        low += half * (spectrum.cumulative[low + half] <= target)
        count -= half
    return math.exp(spectrum.log_min_ratio + (low + rng.random()) * spectrum.bin_width)


@jit_helper
def _compute_likelihood_terms(
    ratio: float, squares: Floats, spectrum: Spectrum, weights: Floats
) -> tuple[float, float]:
    """Return Σ r²/(1 + h d) and Σ log(1 + h d). ``weights`` is scratch space."""
    for i in range(len(weights)):
        weights[i] = 1 / (1 + ratio * spectrum.variances[i])
    log_determinant, product = 0.0, 1.0
    for i in range(len(spectrum.zero_rows)):
        log_determinant += spectrum.zero_rows[i, 1] * math.log1p(ratio * spectrum.zero_rows[i, 0])
    for weight in weights:
        product *= weight
        if product < 1e-250:
            log_determinant, product = log_determinant - math.log(product), 1.0
    return dot(weights, squares), log_determinant - math.log(product)


@jit_helper
def update_ratio(
    ratio: float,
    squares: Floats,
    other_squares: float,
    power: float,
    spectrum: Spectrum,
    scratch: Floats,
    rng: Generator,
) -> tuple[float, float]:
    """Update h by a mixture of independence proposals from its prior and a random walk on log h.

    Args:
        ratio: The current h.
        squares: r² for each of the component's rows.
        other_squares: The remaining sum of squares that σ² divides.
        power: The exponent of 1/σ given β, or zero if σ is fixed at 1.

    Returns:
        The new h, and the total sum of squares at that h.
    """
    n_rows = float(len(squares))
    for i in range(len(spectrum.zero_rows)):
        n_rows += spectrum.zero_rows[i, 1]
    min_step = min(1.0, 2 / math.sqrt(n_rows))
    log_density = total = 0.0
    for attempt in range(2 * STEPS_PER_PROPOSAL + 1):
        new_ratio, log_prior_ratio = ratio, 0.0
        if attempt and rng.random() < 0.4:
            new_ratio = _draw_from_prior(spectrum, rng)
        elif attempt and ratio > 0:
            new_ratio *= math.exp(2 * min_step ** rng.random() * rng.standard_normal())
            log_prior_ratio = _get_log_prior(new_ratio, spectrum) - _get_log_prior(ratio, spectrum)
        if attempt and (new_ratio == ratio or log_prior_ratio == -np.inf):
            continue
        new_total, log_determinant = _compute_likelihood_terms(
            new_ratio, squares, spectrum, scratch[: len(squares)]
        )
        new_total += other_squares
        new_log_density = -0.5 * (
            log_determinant + (power * math.log(new_total) if power else new_total)
        )
        if not attempt or accept_proposal(new_log_density - log_density + log_prior_ratio, rng):
            ratio, log_density, total = new_ratio, new_log_density, new_total
    return ratio, total
