"""The ridge (Gaussian) prior, with a fixed or half-Cauchy global scale."""

from typing import ClassVar, Self

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.errors import OptionError
from vsusp.options import positive
from vsusp.priors.base import Effects, Problem, State
from vsusp.priors.moves import draw_half_cauchy_squared, log_half_cauchy_squared
from vsusp.priors.tools.global_local import LINK_CAP, ScaledPrior


@attrs.frozen(kw_only=True)
class Ridge(ScaledPrior):
    """β_j ~ N(0, σ²τ²), with τ = scale, or learned under τ ~ half-Cauchy(0, global_scale).

    Attributes:
        scale: A fixed τ. With a Gaussian outcome the draws are then independent.
        global_scale: The median of a learned τ. By default the predictors together are expected
            to explain a variance equal to that of the noise.
    """

    name: ClassVar[str] = "ridge"
    description: ClassVar[str] = "a ridge prior, which shrinks every effect alike"
    citation: ClassVar[str] = (
        "Hoerl, A. E. and Kennard, R. W. (1970). Ridge regression: biased estimation for "
        "nonorthogonal problems. Technometrics 12, 55-67."
    )

    scale: float | None = attrs.field(default=None, validator=positive)
    global_scale: float | None = attrs.field(default=None, validator=positive)

    def __attrs_post_init__(self) -> None:
        if self.scale and self.global_scale:
            raise OptionError("A ridge's scale is fixed or learned: give scale or global_scale.")

    @property
    def is_fixed(self) -> bool:
        return self.scale is not None

    def resolve(self, problem: Problem) -> Self:
        if self.scale or self.global_scale:
            return self
        total_information = problem.sizes.sum() * problem.information / problem.n_observations
        return attrs.evolve(self, global_scale=float(total_information**-0.5))

    def draw_global(self, rng: Generator) -> float:
        if self.global_scale is None:
            return float(self.scale or 1.0) ** 2
        return self.global_scale**2 * draw_half_cauchy_squared(None, rng)

    def log_density_global(self, tau2: Floats) -> Floats | None:
        if self.global_scale is None:
            return None
        return log_half_cauchy_squared(tau2 / self.global_scale**2)

    def draw(self, problem: Problem, rng: Generator) -> State:
        return State(np.ones(problem.n_variables), self.draw_global(rng))

    def update(self, state: State, effects: Effects, problem: Problem, rng: Generator) -> State:
        return self.update_global(state, effects, rng)

    def link_cap(self, problem: Problem) -> float:
        return LINK_CAP if self.learns_global else np.inf

    def update_capped(
        self, state: State, effects: Effects, problem: Problem, rng: Generator
    ) -> State:
        return self.update_global(state, effects, rng)
