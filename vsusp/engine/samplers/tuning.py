"""Adaptive MCMC during burn-in: set the samplers' `Tuning` from pooled sweep statistics."""

from collections.abc import Sequence

import attrs
import numpy as np

from vsusp.engine.kernels.arguments import (
    EXTRA_STEPS,
    GLOBAL_ACCEPTED,
    GLOBAL_PROPOSED,
    LOG_TAU2,
    SIGNAL_SWAPS,
    SWAPS_PROPOSED,
    SWEEPS,
)
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.state.chain import Chain
from vsusp.engine.state.tuning import Tuning, pool_statistics

# In units of prior variance times Fisher information.
ACTIVE_THRESHOLD = 3.0
WIDE_RANGE = (0.2, 1e4)

MAX_FULLY_COLLAPSED_COLUMNS = 12
"""Up to this many columns, integrating out every coefficient has negligible cost."""
TARGET_ACTIVE_SIZE = 96
"""A visit costs O(k²) for k active columns, so the threshold is raised to keep k near this."""
MAX_HUBS = 256
MAX_SWAP_RATE_WITH_COMPONENT = 0.35
"""The maximum swap proposals per visit under a two-group prior. More only slow the mixing between
the model size and the component's variance, unless latent variables dominate the sweep's cost.
"""


def tune_global_step(tuning: Tuning, chains: Sequence[Chain]) -> Tuning:
    """Adapt the random-walk step of log τ² towards an acceptance rate of 0.4."""
    totals = pool_statistics(chains, tuning).totals
    rate = (totals[GLOBAL_ACCEPTED] + 0.8) / (totals[GLOBAL_PROPOSED] + 2)
    # For a normal target, the acceptance rate is (2/π) arctan(2 sd / step).
    step = tuning.global_step * np.tan(np.pi / 2 * rate) / np.tan(np.pi / 2 * 0.4)
    return attrs.evolve(tuning, global_step=float(np.clip(step, 1e-3, 8.0)))


def tune_local_proposals(
    tuning: Tuning, chains: Sequence[Chain], problem: StandardizedProblem
) -> Tuning:
    """Set `threshold` and `wide_range` to where the likelihood begins to dominate the prior."""
    if problem.two_group_prior is not None:
        return tuning
    totals = pool_statistics(chains, tuning).totals
    states = [chain.state.prior_state for chain in chains]
    log_tau2 = np.mean([np.log(state.tau2) for state in states])
    tau2 = np.exp(totals[LOG_TAU2] / totals[SWEEPS] if totals[SWEEPS] > 200 else log_tau2)
    unit = 1 / (problem.prior_problem.information * tau2)
    max_local = np.median([state.local.max() * state.tau2 / tau2 for state in states])
    threshold = 0.0 if problem.n_columns <= MAX_FULLY_COLLAPSED_COLUMNS else ACTIVE_THRESHOLD * unit
    if problem.n_terms > TARGET_ACTIVE_SIZE:
        quantiles = [
            np.partition(state.local, -TARGET_ACTIVE_SIZE)[-TARGET_ACTIVE_SIZE] for state in states
        ]
        threshold = max(threshold, 1.01 * max(quantiles))
    # With more terms, each is visited more rarely, so fewer may be left below the range.
    low = WIDE_RANGE[0] * unit * min(1.0, np.sqrt(2000 / problem.n_terms))
    wide_range = float(low), float(max(WIDE_RANGE[1] * unit, 10 * max_local))
    return attrs.evolve(tuning, threshold=float(threshold), wide_range=wide_range)


def tune_random_scan(
    tuning: Tuning, chains: Sequence[Chain], problem: StandardizedProblem
) -> Tuning:
    """Set each term's selection probability to a multiple of its high-group frequency.

    Higher rates gain little. A lower bound keeps every term selectable, whatever burn-in estimated.
    """
    statistics = pool_statistics(chains, tuning)
    inclusion = np.maximum(statistics.inclusion_sums / statistics.totals[SWEEPS], 0.0)
    sizes = problem.prior_problem.sizes
    # A multi-column term is expensive to update, but can be skipped only under a point-mass spike.
    min_rate = min(1.0, max(80 / problem.n_terms, 1 / np.sqrt(problem.n_terms)))
    min_rate = np.where(
        sizes == 1, min_rate, np.clip(8 / sizes, 0.05, 1) if problem.has_exact_zeros else 1.0
    )
    rates = np.minimum(min_rate + (3 if problem.two_group_prior is None else 12) * inclusion, 1.0)
    # In a large model, an always-included term costs most to update and is least likely to change.
    is_certain = (inclusion > 0.999) & (problem.two_group_prior is not None)
    relative_size = max(1.0, sizes[is_certain].sum() / 24)
    periods = 2 ** np.log2(np.clip(np.maximum(relative_size, sizes / 4), 1, 8 * sizes)).astype(
        np.int64
    )
    periods = np.where(is_certain, np.minimum(periods, 32), 1)
    return attrs.evolve(
        tuning,
        visit_rates=rates,
        visit_periods=periods,
        global_steps=3 if relative_size < 2 else 1,
        refactoring_period=1 if relative_size < 2 else 2 if relative_size < 6 else 4,
        visits_per_sweep=float(np.sum((rates + (1 - rates) * inclusion) / periods)),
        extra_steps_per_sweep=float(statistics.totals[EXTRA_STEPS] / statistics.totals[SWEEPS]),
    )


def tune_swaps(tuning: Tuning, chains: Sequence[Chain], problem: StandardizedProblem) -> Tuning:
    """Add frequently active terms to the neighbour graph, and adapt `swap_fraction`."""
    inclusion_sums, totals = pool_statistics(chains, tuning)
    # Rounded, so that the order of always-included terms does not depend on the data's units.
    order = np.argsort(-np.round(inclusion_sums / totals[SWEEPS], 6), kind="stable")
    is_hub = (inclusion_sums > 0.01 * totals[SWEEPS]) & (problem.prior_problem.sizes == 1)
    hubs = problem.first_column[order[is_hub[order]][:MAX_HUBS]]
    fraction = tuning.swap_fraction
    if n_proposed := totals[SWAPS_PROPOSED]:
        # The target is one swap proposal per visit when 5% of the proposals move a signal.
        has_component = problem.two_group_prior is not None and bool(problem.model.all_components)
        max_rate = MAX_SWAP_RATE_WITH_COMPONENT if has_component and not tuning.uses_latent else 1.0
        rate = min(max_rate, np.sqrt(20 * (totals[SIGNAL_SWAPS] + 1) / n_proposed))
        target_count = (
            rate * tune_random_scan(tuning, chains, problem).visits_per_sweep * totals[SWEEPS]
        )
        fraction = float(np.clip(fraction * target_count / n_proposed, 0.05, 4.0))
    neighbors = tuning.neighbors.with_hubs(hubs, problem)
    return attrs.evolve(tuning, neighbors=neighbors, swap_fraction=fraction)
