"""Numba kernels of the annotated and heredity priors, kept apart so that numba loads lazily."""

import numpy as np

from vsusp._utils.compilation import jit_allocating, jit_inline, kernel
from vsusp.arrays import Bools, Floats, Ints
from vsusp.priors.moves import reflected

_reflected = jit_inline(reflected)


@kernel
def compute_relative_odds(grid_indices: Ints, codes: Ints, log_factors: Floats) -> Floats:
    """Each variable's inclusion odds divided by their mean, for the weights at ``grid_indices``."""
    log_odds, zero_index = np.zeros(codes.shape[1]), log_factors.shape[2] // 2
    for weight in range(len(grid_indices)):
        if grid_indices[weight] != zero_index:
            for variable in range(len(log_odds)):
                log_odds[variable] += log_factors[
                    weight, codes[weight, variable], grid_indices[weight]
                ]
    odds = np.exp(log_odds - log_odds.max())
    return odds * (len(odds) / odds.sum())


@kernel
def update_annotation_weights(
    grid_indices: Ints,
    relative: Floats,
    auxiliary: Floats,
    active: Ints,
    codes: Ints,
    log_factors: Floats,
    factors: Floats,
    log_slab: Floats,
    uniforms: Floats,
    normals: Floats,
) -> None:
    """Overrelaxed griddy Gibbs update of each weight, in place in ``grid_indices``, ``relative``.

    The likelihood is ∏ relative[active] × exp(−auxiliary · relative).
    """
    (n_weights, n_values, n_steps), p = factors.shape, len(relative)
    zero_index = n_steps // 2
    for weight in range(n_weights):
        old, value_codes = grid_indices[weight], codes[weight]
        # Aggregate the variables by annotation value, so a grid point costs O(n_values).
        odds, weighted_odds = np.zeros(n_values), np.zeros(n_values)
        for variable in range(p):
            odds[value_codes[variable]] += relative[variable]
            weighted_odds[value_codes[variable]] += relative[variable] * auxiliary[variable]
        totals, weighted_totals = np.zeros(n_steps), np.zeros(n_steps)
        for value in range(n_values):
            if odds[value] > 0:
                row = factors[weight, value]
                base_odds, base_weighted = odds[value] / row[old], weighted_odds[value] / row[old]
                for k in range(n_steps):
                    totals[k] += base_odds * row[k]
                    weighted_totals[k] += base_weighted * row[k]

        other_nonzero = np.count_nonzero(grid_indices != zero_index) - (old != zero_index)
        log_target = log_slab + np.log((1 + other_nonzero) / (2 * n_weights - 1 - other_nonzero))
        log_target[zero_index] = 0.0
        log_target -= len(active) * np.log(totals) + p * weighted_totals / totals
        for variable in active:
            log_target += log_factors[weight, value_codes[variable]]
        masses = np.exp(log_target - log_target.max())
        cumulative = np.cumsum(masses)
        quantile = (cumulative[old] - uniforms[weight] * masses[old]) / cumulative[-1]
        new = np.searchsorted(cumulative, _reflected(quantile, normals[weight]) * cumulative[-1])
        if new != old:
            multipliers = factors[weight, :, new] / factors[weight, :, old] * (p / totals[new])
            grid_indices[weight] = new
            for variable in range(p):
                relative[variable] *= multipliers[value_codes[variable]]


@jit_allocating
def _count_ineligible_parents(eligible: Floats, count: int, children: Ints, indptr: Ints) -> Ints:
    ineligible = np.zeros(count, np.int64)
    for main in range(len(eligible)):
        for edge in range(indptr[main], indptr[main + 1]):
            ineligible[children[edge]] += eligible[main] == 0
    return ineligible


@kernel
def compute_heredity_log_odds(
    eligible: Floats,
    main_rate: float,
    rates: Floats,
    eligible_rate: float,
    main_effects: Ints,
    interactions: Ints,
    children: Ints,
    indptr: Ints,
) -> Floats:
    log_odds = np.empty(len(main_effects) + len(interactions))
    rate_log_odds = np.log(rates / (1 - rates))
    for main in range(len(main_effects)):
        probability = eligible_rate if eligible[main] else main_rate
        log_odds[main_effects[main]] = np.log(probability / (1 - probability))
    for child, ineligible in enumerate(
        _count_ineligible_parents(eligible, len(interactions), children, indptr)
    ):
        log_odds[interactions[child]] = rate_log_odds[min(ineligible, len(rates) - 1)]
    return log_odds


@kernel
def update_eligibility(
    eligible: Floats,
    main_rate: float,
    rates: Floats,
    eligible_rate: float,
    main_effects: Ints,
    interactions: Ints,
    children: Ints,
    indptr: Ints,
    included: Bools,
    noise: Floats,
) -> Floats:
    """Gibbs update of each ``eligible`` indicator, in place, from standard logistic ``noise``.

    Returns successes (row 0) and failures (row 1) for the main rate and each interaction rate.
    """
    ineligible = _count_ineligible_parents(eligible, len(interactions), children, indptr)
    last = len(rates) - 1
    log_included = np.log(rates)
    log_excluded = np.log1p(-rates)
    counts = np.zeros((2, 1 + len(rates)))
    for main in range(len(main_effects)):
        is_included, old = included[main_effects[main]], int(eligible[main])
        mass = eligible_rate if is_included else (1 - eligible_rate) * main_rate / (1 - main_rate)
        log_odds = np.log(mass / (1 - main_rate)) + noise[main]
        for child in children[indptr[main] : indptr[main + 1]]:
            others = ineligible[child] + old - 1
            log_rates = log_included if included[interactions[child]] else log_excluded
            log_odds += log_rates[min(others, last)] - log_rates[min(others + 1, last)]
        new = int(log_odds > 0)
        eligible[main] = new
        for edge in range(indptr[main], indptr[main + 1] if new != old else 0):
            ineligible[children[edge]] += old - new
        # One Bernoulli trial for eligibility and, if that fails, one for inclusion.
        counts[0, 0] += new or is_included
        counts[1, 0] += 0 if new else 2 - is_included
    for child in range(len(interactions)):
        counts[1 - included[interactions[child]], 1 + min(ineligible[child], last)] += 1
    return counts
