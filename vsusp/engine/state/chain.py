"""The state of a Markov chain, and its accumulated statistics."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.engine.kernels.arguments import SweepStatistics
from vsusp.engine.problem.plugin_checks import validate_state
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.priors import State


@attrs.frozen(eq=False)
class ChainState:
    """All parameters, on the standardised scale. Its arrays are never modified in place.

    Attributes:
        parameters: The likelihood's auxiliary parameters.
        ratios: Each component's variance ratio h.
        effects: Each component's effects, in its `RotatedDesign`'s basis; absent while h is zero.
        eta: The cached linear predictor, or None.
        fitted: The cached Xβ, in the rows of the regression that produced this state, or None.
    """

    prior_state: State
    beta: Floats
    sigma2: float
    parameters: Mapping[str, Any]
    ratios: Mapping[str, float] = attrs.field(factory=dict)
    effects: Mapping[str, Floats] = attrs.field(factory=dict)
    eta: Floats | None = None
    fitted: Floats | None = None

    def replace_parameters(self, **changes: Any) -> Self:
        """Return a copy with ``changes`` applied, invalidating the cached `eta` and `fitted`."""
        invalidated: dict[str, Any] = {"eta": None, "fitted": None}
        return attrs.evolve(self, **invalidated | changes)


@attrs.define(eq=False)
class Chain:
    """Everything required to resume a chain.

    Attributes:
        statistics: The sampler's sums over the sweeps of the current stage.
        sums: Other sums over the stage, by name.
        n_blocks: The blocks of sweeps completed. It cycles the component that is integrated out.
        damping: This chain's value of `QuadraticSurrogate.damping`, while burn-in adapts it.
        next_visits: For each term, the sweep in which the random scan next selects it.
    """

    rng: Generator
    state: ChainState
    statistics: SweepStatistics
    sums: dict[str, Any] = attrs.field(factory=dict)
    n_sweeps: int = 0
    n_blocks: int = 0
    damping: float = 1.0
    next_visits: Floats | None = None

    @classmethod
    def initialize(cls, problem: StandardizedProblem, rng: Generator) -> Self:
        """Draw an initial state, with β = 0 and σ² near that of the null model."""
        likelihood, model = problem.likelihood, problem.model
        sd = 1.0 if model.standardize else likelihood.units(problem.outcome).scale
        state = ChainState(
            prior_state=validate_state(
                problem, model.prior.initial(problem.prior_problem, rng), "initial"
            ),
            beta=np.zeros(problem.n_columns + 1),
            sigma2=sd**2 * rng.uniform(0.5, 1.5) if likelihood.has_noise else 1.0,
            parameters=dict(likelihood.initial(problem.outcome, rng)),
            ratios={component.label: 0.0 for component in model.all_components},
        )
        return cls(rng, state, SweepStatistics.zeros(problem.n_terms))

    def accumulate(self, **values: Any) -> None:
        for name, value in values.items():
            self.sums[name] = self.sums.get(name, 0) + value

    def copy(self) -> Self:
        rng, statistics, next_visits = copy.deepcopy((self.rng, self.statistics, self.next_visits))
        return attrs.evolve(
            self, rng=rng, statistics=statistics, next_visits=next_visits, sums=dict(self.sums)
        )

    def with_reset_statistics(self) -> Self:
        """Return a copy with its statistics, sums and scan times reset, for a new stage."""
        return attrs.evolve(
            self,
            statistics=SweepStatistics.zeros(len(self.statistics.inclusion_sums)),
            sums={},
            next_visits=None,
        )
