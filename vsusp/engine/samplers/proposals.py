"""Vectorised prior draws and densities, precomputed for a batch of compiled sweeps."""

import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.engine.kernels.arguments import (
    HIGH,
    LATTICE_POINTS_PER_STEP,
    LOW,
    MAX_FLIP_SET_SIZE,
    Proposals,
)
from vsusp.engine.problem.plugin_checks import (
    InvalidReturnError,
    validate_variances,
    validate_vector,
)
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.samplers.packing import PackedArguments
from vsusp.engine.state.chain import Chain
from vsusp.engine.state.tuning import Tuning
from vsusp.priors import GlobalLocalPrior, ScaledPrior, State, TwoGroupPrior
from vsusp.priors.moves import MIN_VARIANCE

LATTICE_POINTS_PER_SWEEP = 16
"""A start near the boundary restricts τ² for a whole batch, so long batches get more points."""


def draw_proposals(
    problem: StandardizedProblem,
    state: State,
    tuning: Tuning,
    packed: PackedArguments,
    chain: Chain,
    n_sweeps: int,
) -> Proposals:
    """Draw the expected number of proposals for ``n_sweeps``, plus a margin for one long sweep."""
    prior, parameters, schedule = problem.prior, packed.prior, packed.schedule
    rng, always_visited = chain.rng, np.flatnonzero(state.local > parameters.visit_threshold)
    active = always_visited[state.local[always_visited] > parameters.threshold]
    n_active = problem.prior_problem.sizes[active].sum() + len(problem.unshrunk)
    per_sweep = (
        min(1.1 * tuning.visits_per_sweep, problem.n_terms)
        + MAX_FLIP_SET_SIZE * schedule.flip_attempts
    )
    per_sweep += 1.1 * tuning.extra_steps_per_sweep
    margin = (
        len(always_visited) + (schedule.extra_steps + 1) * (n_active + 8) + 8 * np.sqrt(per_sweep)
    )
    if schedule.reversible:  # a backward visit may use two, though rarely if two-group
        margin = 2 * margin + per_sweep
        per_sweep = per_sweep * (1.1 if parameters.is_two_group else 1.5)
    count = int(n_sweeps * per_sweep + margin + MAX_FLIP_SET_SIZE * 4 * schedule.flip_attempts)
    if isinstance(prior, TwoGroupPrior):
        values, log_weights, current = _draw_slab_proposals(prior, state, count, rng)
    else:
        assert isinstance(prior, GlobalLocalPrior)
        values, log_weights, current = _draw_mixture_proposals(prior, state, count, tuning, rng)
    lattice, log_prior, index = _draw_lattice(prior, state, tuning, n_sweeps, rng)
    if chain.next_visits is None:
        chain.next_visits = chain.n_sweeps + packed.mean_waits * rng.standard_exponential(
            problem.n_terms
        )
    counters = np.array([0, chain.n_sweeps, index])
    return Proposals(
        values,
        log_weights,
        current,
        chain.next_visits,
        packed.mean_waits,
        lattice,
        log_prior,
        counters,
    )


def _draw_slab_proposals(
    prior: TwoGroupPrior, state: State, count: int, rng: Generator
) -> tuple[Floats, ...]:
    slabs = validate_variances(prior, "draw_slab", prior.draw_slab(count, rng), count)
    if slabs.min() <= prior.spike:
        raise InvalidReturnError(
            prior, "draw_slab", f"{slabs.min():.3g}, which is not above the spike"
        )
    return slabs[None], np.empty((1, 0)), np.empty(len(state.local))


def _draw_mixture_proposals(
    prior: GlobalLocalPrior, state: State, count: int, tuning: Tuning, rng: Generator
) -> tuple[Floats, ...]:
    """Draw a defensive mixture: prior draws are rarely large, so pair each with a draw from q.

    Under q, log λ² has a triangular density that decreases to zero across `Tuning.wide_range`.
    """
    low, high = tuning.wide_range
    log_width = np.log(high / low)

    def compute_in_range(local: Floats, depth: Floats) -> Floats:
        """−log(1 + q/p), where ``depth`` is log(high / local) / log(high / low)."""
        log_density = prior.log_density_local(local)
        ratio = np.minimum(
            -validate_vector(prior, "log_density_local", log_density, len(local)), 600.0
        )
        np.exp(ratio, out=ratio)
        ratio *= depth * (2 / log_width) / local
        return -np.log1p(ratio)

    def compute_log_weights(local: Floats) -> Floats:
        log_weights = np.zeros(len(local))
        inside = np.flatnonzero((local >= low) & (local <= high))
        log_weights[inside] = compute_in_range(
            local[inside], np.log(high / local[inside]) / log_width
        )
        return log_weights

    values, log_weights = np.empty((2, 2, count))
    draws = validate_variances(prior, "draw_local", prior.draw_local(count, rng), count)
    np.maximum(draws, MIN_VARIANCE, out=values[LOW])
    log_weights[LOW] = compute_log_weights(values[LOW])
    depth = np.sqrt(rng.random(count))
    np.multiply(np.exp(-log_width * depth), high, out=values[HIGH])
    log_weights[HIGH] = compute_in_range(values[HIGH], depth)
    return values, log_weights, compute_log_weights(state.local)


def _draw_lattice(
    prior: ScaledPrior, state: State, tuning: Tuning, n_sweeps: int, rng: Generator
) -> tuple[Floats, Floats, int]:
    """Return a random grid of τ² around the current value, its log prior, and the current index.

    The compiled random walk cannot call the prior, so it is restricted to this grid. A uniformly
    random index for the current value keeps it exact, and a random spacing makes it irreducible.
    """
    if not prior.learns_global:
        return np.empty(0), np.empty(0), 0
    size = LATTICE_POINTS_PER_SWEEP * max(n_sweeps, 16)
    index = int(rng.integers(size))
    spacing = tuning.global_step / LATTICE_POINTS_PER_STEP * rng.uniform(0.7, 1.3)
    log_offsets = np.clip((np.arange(size) - index) * spacing, -300, 300)
    lattice = state.tau2 * np.exp(log_offsets)
    log_density = prior.log_density_global(lattice)
    log_prior = validate_vector(prior, "log_density_global", log_density, size)
    return lattice, log_prior + log_offsets, index
