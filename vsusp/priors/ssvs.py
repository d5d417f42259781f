"""Stochastic search variable selection (George and McCulloch, 1997): a narrow normal spike."""

from typing import ClassVar, Self

import attrs
import numpy as np
from numpy.random import Generator

from vsusp._utils.metropolis import accept_proposal
from vsusp.arrays import Floats, Ints
from vsusp.options import positive
from vsusp.priors.base import Effects, Problem, State
from vsusp.priors.spike_slab import SpikeSlab


@attrs.frozen(kw_only=True)
class SSVS(SpikeSlab):
    """β_j ~ N(0, σ²v₀) if a variable is out, and N(0, σ²(v₀ + ω_j²)) if it is in.

    Excluded effects are negligible, not zero. ω_j² and inclusion have the priors and options of
    `SpikeSlab`, except that τ² is always 1. With ``slab_variance`` this is George and McCulloch's
    conjugate hierarchy.

    Attributes:
        spike_variance: v₀. By default the spike's standard deviation is a tenth of a coefficient's
            standard error, and less when p > n, so that all the spikes together stay negligible.
    """

    name: ClassVar[str] = "ssvs"
    description: ClassVar[str] = (
        "a continuous spike-and-slab prior, under which each effect is either negligible or free "
        "to be large"
    )
    citation: ClassVar[str] = (
        "George, E. I. and McCulloch, R. E. (1997). Approaches for Bayesian variable selection. "
        "Statistica Sinica 7, 339-373."
    )

    spike_variance: float | None = attrs.field(default=None, validator=positive)

    def resolve(self, problem: Problem) -> Self:
        aspect_ratio = max(1.0, float(problem.sizes.sum()) / problem.n_observations)
        spike = self.spike_variance or 0.01 / (problem.information * aspect_ratio)
        return attrs.evolve(super().resolve(problem), spike_variance=spike)

    @property
    def spike(self) -> float:
        assert self.spike_variance is not None, "resolve the prior first"
        return self.spike_variance

    @property
    def learns_global(self) -> bool:
        return False  # τ² would widen the spike along with the slab

    @property
    def fixed_slab(self) -> float | None:
        return None if self.slab_variance is None else self.spike + self.slab_variance

    def draw_slab(self, size: int, rng: Generator) -> Floats:
        return self.spike + super().draw_slab(size, rng)

    def tail_powers(self, sizes: Ints) -> Floats:
        return np.zeros(len(sizes))  # the spike is the lower tail

    def update(self, state: State, effects: Effects, problem: Problem, rng: Generator) -> State:
        """Metropolis-Hastings update of ω_j², which proposes from its conditional for v₀ = 0."""
        included = np.flatnonzero(state.local > self.spike)
        slab = Effects(effects.squares[included], effects.sizes[included])

        def log_weight(omega2: Floats) -> Floats:
            ratio = self.spike / omega2
            return slab.squares * ratio / (omega2 + self.spike) - slab.sizes * np.log1p(ratio)

        current = state.local[included] - self.spike
        proposed = super().update(State(current), slab, problem, rng).local
        log_ratio = (log_weight(proposed) - log_weight(current)) / 2
        accepted = accept_proposal(log_ratio, rng, len(included))
        local = state.local.copy()
        local[included[accepted]] = self.spike + proposed[accepted]
        return attrs.evolve(state, local=local)
