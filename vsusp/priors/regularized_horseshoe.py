"""The regularised horseshoe prior (Piironen and Vehtari, 2017)."""

import math
from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from vsusp._utils.metropolis import accept_proposal
from vsusp.arrays import Floats
from vsusp.options import positive
from vsusp.priors.base import Effects, Problem, State
from vsusp.priors.horseshoe import Horseshoe
from vsusp.priors.moves import draw_inverse_gamma, update_half_cauchy_squared


@attrs.frozen(kw_only=True)
class RegularizedHorseshoe(Horseshoe):
    """The horseshoe with a slab: β_j ~ N(0, σ²v_j), where 1/v_j = 1/(τ²λ_j²) + 1/c².

    λ_j and τ are as in `Horseshoe`, and c² ~ InverseGamma(slab_df/2, slab_df·slab_scale²/2), so
    that the largest coefficients have a Student prior. Here the slab is in units of σ, like the
    rest of the prior; in Piironen and Vehtari's paper it is in the units of the response. The two
    agree for an outcome without a noise scale.

    Attributes:
        slab_df: The slab's degrees of freedom.
        slab_scale: The slab's scale, in units of σ.
    """

    name: ClassVar[str] = "regularized_horseshoe"
    description: ClassVar[str] = (
        "a regularised horseshoe prior, which shrinks small effects hard and large ones gently"
    )
    citation: ClassVar[str] = (
        "Piironen, J. and Vehtari, A. (2017). Sparsity information and regularization in the "
        "horseshoe and other shrinkage priors. Electronic Journal of Statistics 11, 5018-5051."
    )

    slab_df: float = attrs.field(default=4.0, validator=positive)
    slab_scale: float = attrs.field(default=2.0, validator=positive)

    def draw(self, problem: Problem, rng: Generator) -> State:
        cap = self.slab_df * self.slab_scale**2 / rng.chisquare(self.slab_df)
        return attrs.evolve(super().draw(problem, rng), cap=cap)

    def update(self, state: State, effects: Effects, problem: Problem, rng: Generator) -> State:
        """Metropolis-Hastings with the horseshoe's Gibbs updates as proposals; then update c².

        N(β; 0, v) is N(β; 0, τ²λ²) times exp(−β²/2c²) √(1 + τ²λ²/c²), and only the square root
        remains in the acceptance ratios.
        """

        def log_cap_factor(uncapped: Floats) -> Floats:
            return effects.sizes / 2 * np.log1p(uncapped / state.cap)

        squares, sizes = effects.squares, effects.sizes
        local = update_half_cauchy_squared(state.local, squares / state.tau2, sizes, rng)
        log_ratio = log_cap_factor(state.tau2 * local) - log_cap_factor(state.tau2 * state.local)
        local = np.where(accept_proposal(log_ratio, rng, len(local)), local, state.local)

        sum_squares, unit_tau2 = np.sum(squares / local) / self._scale2, state.tau2 / self._scale2
        tau2 = self._scale2 * update_half_cauchy_squared(unit_tau2, sum_squares, sizes.sum(), rng)
        log_ratio = log_cap_factor(tau2 * local) - log_cap_factor(state.tau2 * local)
        tau2 = tau2 if accept_proposal(log_ratio.sum(), rng) else state.tau2
        return State(local, tau2, self._update_slab_variance(state.cap, tau2 * local, effects, rng))

    def _update_slab_variance(
        self, cap: float, uncapped: Floats, effects: Effects, rng: Generator
    ) -> float:
        """Metropolis-Hastings update of c², with an approximately conjugate inverse-gamma proposal.

        Each coefficient adds to the proposal's shape in proportion to τ²λ² / (τ²λ² + c²).
        """
        scale = (self.slab_df * self.slab_scale**2 + effects.squares.sum()) / 2

        def compute_shape(cap: float) -> float:
            return float(self.slab_df + effects.sizes @ (uncapped / (uncapped + cap))) / 2

        def log_weight(cap: float, shape: float) -> float:
            """The log ratio of the target density to that of the proposal with this ``shape``."""
            log_cap_factor = float(effects.sizes @ np.log1p(uncapped / cap)) / 2
            extra_shape = shape - self.slab_df / 2
            return log_cap_factor + math.lgamma(shape) - extra_shape * math.log(scale / cap)

        shape = compute_shape(cap)
        proposed = float(draw_inverse_gamma(shape, scale, rng))
        log_ratio = log_weight(proposed, shape) - log_weight(cap, compute_shape(proposed))
        return proposed if accept_proposal(log_ratio, rng) else cap
