"""The point-mass spike-and-slab prior (Mitchell and Beauchamp, 1988), with a Student-t slab."""

from functools import partial
from typing import Any, ClassVar, Self

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats, Ints
from vsusp.options import flag, make_validator, positive
from vsusp.priors.base import Effects, Problem, State
from vsusp.priors.moves import draw_inverse_gamma, update_variances
from vsusp.priors.tools.inclusion import InclusionOptions

DEFAULT_PRIOR = {"name": "spike_slab", "adaptive": True}
FIXED_SLAB_SHAPE = 1.5
"""The inverse-gamma shape and scale that give a unit Student-t slab with 3 degrees of freedom."""
LEARNED_SLAB_SHAPE = 4.0
GLOBAL_PRIOR = (1.0, 0.25)
"""τ²'s inverse-gamma shape and scale: effects of about 0.6σ, with a heavy upper tail only."""
LINK_GLOBAL_PRIOR = (3.0, 1.5)
"""Effects of about 0.75 on a link scale, with a tail light enough to bound τ² under separation."""
CANDIDATE_COUNT = 16


_validate_shape_and_scale = make_validator(
    lambda pair: isinstance(pair, tuple) and len(pair) == 2 and all(map(positive.predicate, pair)),
    "two positive numbers, a shape and a scale",
)


def _to_tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


@attrs.frozen(kw_only=True)
class SpikeSlab(InclusionOptions):
    """β_j is exactly zero, or N(0, σ²τ²ω_j²) with ω_j² ~ InverseGamma(slab_shape, slab_scale).

    By default the typical effect magnitude is learned, through τ² ~ InverseGamma(1, 0.25).
    Given ``slab_scale`` or ``slab_variance``, τ² is 1. It is also 1 for an outcome with no noise
    scale, where τ² could diverge under separation; ``slab_scale`` is then 1.5.

    Unless the slab is fixed, a variable of k columns has its ω² multiplied by U^(2 − 2/k), where
    U is uniform, so that a factor can also have a small effect.

    `InclusionOptions` describes the options of the prior on inclusion.

    Attributes:
        slab_shape: Half the degrees of freedom of the Student slab that results. By default, 4
            where τ² is learned and 1.5 otherwise.
        slab_scale: The scale of ω_j²'s prior. Where τ² is learned, it equals the shape.
        slab_variance: A fixed ω², in place of the two above. With few variables, every model is
            then enumerated.
        adaptive: Whether this is the default prior. It then adds the background component,
            expects 40% of a small set of candidates to be signals, and learns τ² on a link
            scale too, through τ² ~ InverseGamma(3, 1.5).
        global_prior: The shape and scale of a learned τ²'s prior, in place of the default. Given
            it, τ² is learned on a link scale too.
    """

    name: ClassVar[str] = "spike_slab"
    description: ClassVar[str] = (
        "a spike-and-slab prior, under which each effect is either exactly zero or free to be large"
    )
    citation: ClassVar[str] = (
        "Mitchell, T. J. and Beauchamp, J. J. (1988). Bayesian variable selection in linear "
        "regression. Journal of the American Statistical Association 83, 1023-1032."
    )

    slab_shape: float | None = attrs.field(default=None, validator=positive)
    slab_scale: float | None = attrs.field(default=None, validator=positive)
    slab_variance: float | None = attrs.field(default=None, validator=positive)
    adaptive: bool = attrs.field(default=False, validator=flag)
    global_prior: tuple[float, float] | None = attrs.field(
        default=None, converter=_to_tuple, validator=_validate_shape_and_scale
    )

    def resolve(self, problem: Problem) -> Self:
        resolved = super().resolve(problem)
        if self.adaptive and self.inclusion_b is None and resolved.inclusion_b:
            # For small p, a diffuse prior on the rate lets signals raise the nulls' inclusion.
            concentration = float(np.clip(40 / problem.n_variables, 1, 4))
            a, b = concentration * resolved.inclusion_a, concentration * resolved.inclusion_b
            resolved = attrs.evolve(resolved, inclusion_a=a, inclusion_b=b)
        if problem.has_noise or self.global_prior or not self.learns_global:
            return resolved
        if self.adaptive:
            return attrs.evolve(resolved, global_prior=LINK_GLOBAL_PRIOR)
        return attrs.evolve(resolved, slab_scale=FIXED_SLAB_SHAPE)

    def usual_signals(self, problem: Problem) -> float:
        """With ``adaptive``, a small set of candidates is assumed to be preselected."""
        if self.adaptive:
            return min(5.0, 0.4 * problem.n_variables)
        return super().usual_signals(problem)

    @property
    def over_background(self) -> bool:
        return self.adaptive

    @property
    def learns_global(self) -> bool:
        return self.slab_scale is None and self.slab_variance is None

    @property
    def fixed_slab(self) -> float | None:
        return self.slab_variance

    def draw_global(self, rng: Generator) -> float:
        shape, scale = self.global_prior or GLOBAL_PRIOR
        return scale / rng.standard_gamma(shape) if self.learns_global else 1.0

    def log_density_global(self, tau2: Floats) -> Floats | None:
        shape, scale = self.global_prior or GLOBAL_PRIOR
        return -(shape + 1) * np.log(tau2) - scale / tau2 if self.learns_global else None

    def draw_slab(self, size: int, rng: Generator) -> Floats:
        if self.slab_variance is not None:
            return np.full(size, float(self.slab_variance))
        return draw_inverse_gamma(*self._shape_and_scale, rng, size)

    def tail_powers(self, sizes: Ints) -> Floats:
        return (2 - 2 / sizes) * (self.slab_variance is None)

    def update(self, state: State, effects: Effects, problem: Problem, rng: Generator) -> State:
        if self.slab_variance is not None:
            return state
        local, included = state.local.copy(), np.flatnonzero(state.local)
        sizes, squares = effects.sizes[included], effects.squares[included]
        shape, scale = self._shape_and_scale
        local[included] = draw_inverse_gamma(
            shape + sizes / 2, scale + squares / (2 * state.tau2), rng
        )
        if (is_factor := self.tail_powers(sizes) > 0).any():
            current = state.local[included[is_factor]]
            log_prior = partial(self._log_density_slab, sizes[is_factor])
            local[included[is_factor]] = update_variances(
                current, squares[is_factor] / state.tau2, sizes[is_factor], log_prior, rng
            )
        if not self.learns_global:
            return attrs.evolve(state, local=local)
        sum_squares = np.sum(squares / local[included])
        shape, scale = self.global_prior or GLOBAL_PRIOR
        tau2 = draw_inverse_gamma(shape + sizes.sum() / 2, scale + sum_squares / 2, rng)
        if is_factor.any():
            multiplier = self._draw_rescaling(tau2, local[included], sizes, rng)
            tau2, local = tau2 * multiplier, local / multiplier
        return attrs.evolve(state, local=local, tau2=float(tau2))

    def _draw_rescaling(self, tau2: float, local: Floats, sizes: Ints, rng: Generator) -> float:
        """Draw a multiplier of τ² and divisor of every ω², by a multiple-proposal (Barker) update.

        The coefficients of a multi-column term identify only the product τ²ω².
        """
        log_steps = 4 / np.sqrt(1 + 4 * len(local)) * rng.standard_normal(CANDIDATE_COUNT)
        multipliers, is_factor = np.exp(log_steps - log_steps[0]), self.tail_powers(sizes) > 0
        (shape, scale), rescaled = self._shape_and_scale, local / multipliers[:, None]
        with np.errstate(divide="ignore"):
            log_target = self._log_density_slab(sizes[is_factor], rescaled[:, is_factor]).sum(
                axis=1
            )
        log_target -= np.sum(
            (shape + 1) * np.log(rescaled[:, ~is_factor]) + scale / rescaled[:, ~is_factor], axis=1
        )
        log_target += self.log_density_global(tau2 * multipliers) + (1 - len(local)) * np.log(
            multipliers
        )
        return float(multipliers[np.argmax(log_target + rng.gumbel(size=CANDIDATE_COUNT))])

    def _log_density_slab(self, sizes: Ints, local: Floats) -> Floats:
        """The unnormalised log density of a multi-column term's ω², with U integrated out."""
        from scipy.special import gammainc

        (shape, scale), power = self._shape_and_scale, 1 / self.tail_powers(sizes)
        return (power - 1) * np.log(local) + np.log(gammainc(shape + power, scale / local))

    @property
    def _shape_and_scale(self) -> tuple[float, float]:
        shape = self.slab_shape or (LEARNED_SLAB_SHAPE if self.learns_global else FIXED_SLAB_SHAPE)
        return shape, self.slab_scale or shape
