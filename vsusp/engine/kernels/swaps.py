"""Metropolis-Hastings swap moves: an active column exchanges λ² with a correlated inactive one.

From the source column j, draw a pivot h with probability W_jh / Z_j, and then every candidate l
with probability W_hl / Z_h. Given h this is an independence sampler, whose Hastings ratio is
Z_j / Z_l because W is symmetric. All candidates are thus drawn in advance and share one panel.
"""

import math

import numpy as np
from numpy.random import Generator

from vsusp._utils.compilation import jit_helper, jit_inline
from vsusp._utils.metropolis import accept_proposal
from vsusp.arrays import Ints
from vsusp.engine.kernels.active_set import (
    SIZE,
    WIDTH,
    ActiveSet,
    add_column,
    compute_explained_product,
    compute_information_score,
    compute_raw_product,
    load_panel,
    remove_column,
    set_coefficient,
)
from vsusp.engine.kernels.arguments import (
    SIGMA2,
    SIGNAL_SWAPS,
    SWAPS_PROPOSED,
    TAU2,
    KernelState,
    SweepContext,
    SweepSchedule,
    Terms,
)
from vsusp.engine.kernels.local import (
    add_included_count,
    compute_log_bayes_factor,
    compute_variance,
    get_prior_log_odds,
)

MIN_SIGNAL_LOG_BF = 3.0
"""Below this log Bayes factor, single-site updates mix well enough without swaps."""


@jit_inline
def _get_degree(schedule: SweepSchedule, column: int) -> int:
    return schedule.neighbor_starts[column + 1] - schedule.neighbor_starts[column]


@jit_inline
def _get_total_weight(schedule: SweepSchedule, column: int) -> float:
    starts, cumulative = schedule.neighbor_starts, schedule.cumulative_weights
    return cumulative[starts[column + 1]] - cumulative[starts[column]]


@jit_inline
def _draw_neighbor(schedule: SweepSchedule, column: int, rng: Generator) -> int:
    cumulative = schedule.cumulative_weights
    low, count = schedule.neighbor_starts[column], _get_degree(schedule, column)
    target = cumulative[low] + rng.random() * _get_total_weight(schedule, column)
    while count > 1:
        half = count // 2
        low += half * (cumulative[np.uint64(low + half)] <= target)
        count -= half
    return schedule.neighbors[low]


@jit_inline
def _select_by_tournament(
    members: Ints,
    count: int,
    schedule: SweepSchedule,
    terms: Terms,
    state: KernelState,
    rng: Generator,
) -> int:
    """Return the column with the largest λ² among `tournament_size` random ``members``.

    A swap moves λ² with it, so the reverse move has the same selection probability.
    """
    best, largest = 0, -1.0
    for _ in range(schedule.tournament_size):
        column = members[int(rng.random() * count)]
        if state.local[terms.of_column[column]] > largest:
            best, largest = column, state.local[terms.of_column[column]]
    return best


@jit_helper
def run_swaps(active: ActiveSet, context: SweepContext) -> None:
    """Propose swaps between randomly selected active columns and their graph neighbours."""
    data, terms, _, _, schedule, state, _, rng = context
    n_unshrunk = len(terms.unshrunk)
    n_shrunk = active.counts[SIZE] - n_unshrunk
    attempts = active.index_scratch[: schedule.swap_attempts]
    for _ in range(int(schedule.swap_fraction * n_shrunk + rng.random())):
        source = _select_by_tournament(
            active.members[n_unshrunk:], n_shrunk, schedule, terms, state, rng
        )
        if _get_degree(schedule, source) == 0:
            continue
        count, width = _draw_candidates(source, attempts, active, context)
        if width > 1:
            remove_column(active, data, source, active.counts[WIDTH])
            load_panel(active, data, width)
            _run_swap_steps(attempts[:count], active, context)


@jit_inline
def _draw_candidates(
    source: int, attempts: Ints, active: ActiveSet, context: SweepContext
) -> tuple[int, int]:
    """Fill the panel with ``source`` and its candidates, and ``attempts`` with their indices."""
    _, terms, prior, _, schedule, state, _, rng = context
    pivot = _draw_neighbor(schedule, source, rng)
    active.panel[0] = source
    count, width = 0, 1
    for _ in range(min(len(attempts), _get_degree(schedule, pivot))):
        candidate = _draw_neighbor(schedule, pivot, rng)
        if candidate == source:
            attempts[count] = 0
            count += 1
        elif state.local[terms.of_column[candidate]] <= prior.threshold:
            active.panel[width] = candidate
            attempts[count] = width
            count, width = count + 1, width + 1
    return count, width


@jit_inline
def _run_swap_steps(attempts: Ints, active: ActiveSet, context: SweepContext) -> None:
    """Propose the λ² at panel index 0 to each of ``attempts``, in exchange for its β."""
    data, terms, prior, proposals, schedule, state, statistics, rng = context
    beta, local, sigma2 = state.beta, state.local, state.scales[SIGMA2]
    log_weights = proposals.current_log_weights
    i, term = 0, terms.of_column[active.panel[0]]
    tau2 = state.scales[TAU2]
    variance = compute_variance(term, local[term], tau2, prior)
    add_included_count(term, -1, prior, state)
    s_i, u_i = compute_information_score(active, data, i)
    log_bf_i = compute_log_bayes_factor(variance, s_i, u_i, sigma2)
    for j in attempts:
        source, candidate = active.panel[i], active.panel[j]
        if candidate == source:
            continue
        new_term = terms.of_column[candidate]
        new_variance = compute_variance(new_term, local[term], tau2, prior)
        if beta[candidate] != 0 and new_variance != variance:
            continue  # the inactive coefficient's prior would differ at the source column
        s_j, u_j = compute_information_score(active, data, j)
        beta_j, beta_i, rss_change = float(beta[candidate]), 0.0, 0.0
        if beta_j != 0:
            raw = compute_raw_product(active, data, i, j)
            s_ij = raw - compute_explained_product(active, i, j)
            beta_i = beta_j if raw >= 0 else -beta_j
            rss_change = 2 * (beta_j * u_j - beta_i * u_i) - 2 * beta_j * beta_i * s_ij
            rss_change += beta_j * beta_j * (s_j + s_i)
            u_j += beta_j * s_j - beta_i * s_ij
        log_bf_j = compute_log_bayes_factor(new_variance, s_j, u_j, sigma2)
        log_ratio = log_bf_j - log_bf_i - rss_change / (2 * sigma2)
        log_ratio += math.log(
            _get_total_weight(schedule, source) / _get_total_weight(schedule, candidate)
        )
        if prior.is_two_group:
            log_ratio += get_prior_log_odds(new_term, prior, state)
            log_ratio -= get_prior_log_odds(term, prior, state)
        statistics.totals[SWAPS_PROPOSED] += 1
        if accept_proposal(log_ratio, rng):
            statistics.totals[SIGNAL_SWAPS] += log_bf_i > MIN_SIGNAL_LOG_BF
            set_coefficient(active, beta, j, 0.0)
            set_coefficient(active, beta, i, beta_i)
            local[term], local[new_term] = local[new_term], local[term]
            log_weights[term], log_weights[new_term] = log_weights[new_term], log_weights[term]
            i, term, variance = j, new_term, new_variance
            s_i, u_i, log_bf_i = s_j, u_j, log_bf_j
    add_included_count(term, 1, prior, state)
    active.counts[WIDTH] = 0
    add_column(active, data, beta, i, variance)
