"""The horseshoe prior (Carvalho, Polson and Scott, 2010)."""

from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.priors.base import Effects, Problem, State
from vsusp.priors.moves import (
    draw_half_cauchy_squared,
    log_half_cauchy_squared,
    update_half_cauchy_squared,
)
from vsusp.priors.tools.half_cauchy_scaled import HalfCauchyScaled
from vsusp.priors.tools.signals import compute_horseshoe_scale


@attrs.frozen(kw_only=True)
class Horseshoe(HalfCauchyScaled):
    """β_j ~ N(0, σ²τ²λ_j²), with λ_j ~ half-Cauchy(0, 1) and τ ~ half-Cauchy(0, global_scale).

    `HalfCauchyScaled` describes the options.
    """

    name: ClassVar[str] = "horseshoe"
    description: ClassVar[str] = (
        "a horseshoe prior, which shrinks small effects hard and leaves large ones nearly untouched"
    )
    citation: ClassVar[str] = (
        "Carvalho, C. M., Polson, N. G. and Scott, J. G. (2010). The horseshoe estimator for "
        "sparse signals. Biometrika 97, 465-480."
    )

    def scale_for_signals(self, problem: Problem) -> float:
        return compute_horseshoe_scale(self.expected_signals, problem)

    def draw_local(self, size: int, rng: Generator) -> Floats:
        return draw_half_cauchy_squared(size, rng)

    def log_density_local(self, local: Floats) -> Floats:
        return log_half_cauchy_squared(local)

    def update(self, state: State, effects: Effects, problem: Problem, rng: Generator) -> State:
        squares, sizes = effects.squares, effects.sizes
        local = update_half_cauchy_squared(state.local, squares / state.tau2, sizes, rng)
        sum_squares = np.sum(squares / local) / self._scale2
        unit_tau2 = update_half_cauchy_squared(
            state.tau2 / self._scale2, sum_squares, sizes.sum(), rng
        )
        return State(local, self._scale2 * unit_tau2)
