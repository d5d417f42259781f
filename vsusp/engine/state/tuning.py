"""Tuning parameters, adapted during burn-in from pooled statistics and fixed afterwards."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.engine.kernels.arguments import SWEEPS, SweepStatistics
from vsusp.engine.state.chain import Chain
from vsusp.engine.state.neighbors import NeighborGraph
from vsusp.engine.state.surrogate import QuadraticSurrogate


@attrs.frozen(eq=False)
class Tuning:
    """Settings that affect a chain's mixing, never its stationary distribution.

    Attributes:
        global_step: The scale of the random-walk proposal for log τ².
        threshold: The λ² above which a term is active, under a global-local prior.
        wide_range: The support of the high-group proposal for λ².
        visit_rates: Each excluded or tiny term's random-scan selection probability; None for all 1.
        visits_per_sweep: The expected number of single-site updates per sweep.
        extra_steps_per_sweep: The expected number of additional proposals for strong signals.
        visit_periods: For each term, a power of two: it is eligible in one sweep per period.
        global_steps: The number of Metropolis steps of τ² in a sweep.
        refactoring_period: The number of sweeps between updates of τ² and a component's h.
        neighbors: The graph from which swaps are proposed.
        swap_fraction: The expected swap moves per sweep, as a fraction of the active columns.
        flip_sets: The column sets of the multiple-flip moves.
        is_searching_modes: Whether the search for further flip sets continues.
        allows_gram: Whether a Gram matrix may be used.
        surrogate: The quadratic surrogate of a non-Gaussian likelihood.
        uses_latent: Whether data augmentation is used instead of the surrogate.
    """

    global_step: float = 1.0
    threshold: float = 0.0
    wide_range: tuple[float, float] = (1.0, 1e4)
    visit_rates: Floats | None = None
    visits_per_sweep: float = 1.0
    extra_steps_per_sweep: float = 0.0
    visit_periods: Ints | None = None
    global_steps: int = 3
    refactoring_period: int = 1
    neighbors: NeighborGraph = attrs.field(factory=NeighborGraph)
    swap_fraction: float = 1.0
    flip_sets: Sequence[Ints] = ()
    is_searching_modes: bool = True
    allows_gram: bool = True
    surrogate: QuadraticSurrogate | None = None
    uses_latent: bool = False


def pool_statistics(chains: Sequence[Chain], tuning: Tuning) -> SweepStatistics:
    inclusion_sums, totals = (
        np.sum(x, axis=0) for x in zip(*(c.statistics for c in chains), strict=True)
    )
    if tuning.visit_periods is not None:
        inclusion_sums[tuning.visit_periods > 1] += totals[SWEEPS]
    return SweepStatistics(inclusion_sums, totals)


def pool_sums(chains: Sequence[Chain]) -> dict[str, Any]:
    names = {name: None for chain in chains for name in chain.sums}
    return {name: sum(chain.sums.get(name, 0) for chain in chains) for name in names}
