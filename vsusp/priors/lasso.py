"""The Bayesian lasso (Park and Casella, 2008)."""

from typing import ClassVar, Self

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.errors import OptionError
from vsusp.options import positive
from vsusp.priors.base import Effects, Problem, State
from vsusp.priors.moves import MIN_VARIANCE, update_variances
from vsusp.priors.tools.global_local import GlobalLocalPrior


@attrs.frozen(kw_only=True)
class Lasso(GlobalLocalPrior):
    """β_j ~ Laplace with scale σ/λ, and λ² ~ Gamma(penalty_shape, rate penalty_rate).

    That is v_j = τ²E_j, with E_j ~ Exponential(1) and τ² = 2/λ². Only the posterior's mode is
    sparse: no draw is, and neither is the mean.

    Attributes:
        penalty: A fixed λ, in place of the two below.
        penalty_shape: The shape of λ²'s prior.
        penalty_rate: Its rate. By default the predictors together are expected to explain about a
            fifth of the noise variance, with a heavy upper tail.
    """

    name: ClassVar[str] = "lasso"
    description: ClassVar[str] = (
        "a Bayesian lasso prior, which shrinks every effect by about the same amount"
    )
    citation: ClassVar[str] = (
        "Park, T. and Casella, G. (2008). The Bayesian lasso. Journal of the American Statistical "
        "Association 103, 681-686."
    )
    sparse: ClassVar[bool] = False

    penalty: float | None = attrs.field(default=None, validator=positive)
    penalty_shape: float = attrs.field(default=1.0, validator=positive)
    penalty_rate: float | None = attrs.field(default=None, validator=positive)

    def __attrs_post_init__(self) -> None:
        if self.penalty and self.penalty_rate:
            raise OptionError("The penalty is fixed or learned: give penalty or penalty_rate.")

    def resolve(self, problem: Problem) -> Self:
        if self.penalty or self.penalty_rate:
            return self
        total_information = problem.sizes.sum() * problem.information / problem.n_observations
        return attrs.evolve(self, penalty_rate=float(0.1 * self.penalty_shape / total_information))

    def draw_local(self, size: int, rng: Generator) -> Floats:
        return rng.standard_exponential(size)

    def log_density_local(self, local: Floats) -> Floats:
        return -local

    def draw_global(self, rng: Generator) -> float:
        if self.penalty_rate is None:
            assert self.penalty is not None, "resolve the prior first"
            return 2 / self.penalty**2
        return 2 * self.penalty_rate / rng.standard_gamma(self.penalty_shape)

    def log_density_global(self, tau2: Floats) -> Floats | None:
        if self.penalty_rate is None:
            return None
        return -(self.penalty_shape + 1) * np.log(tau2) - 2 * self.penalty_rate / tau2

    def initial(self, problem: Problem, rng: Generator) -> State:
        return self.draw(problem, rng)

    def update(self, state: State, effects: Effects, problem: Problem, rng: Generator) -> State:
        """Gibbs update of 1/E_j, which is inverse Gaussian; Metropolis for a multi-column term."""
        squares = np.maximum(effects.squares / state.tau2, MIN_VARIANCE)
        local = _draw_reciprocal_inverse_gaussian(np.sqrt(squares / 2), rng)
        if (is_factor := effects.sizes > 1).any():
            local[is_factor] = update_variances(
                state.local[is_factor],
                squares[is_factor],
                effects.sizes[is_factor],
                self.log_density_local,
                rng,
            )
        return self.update_global(attrs.evolve(state, local=local), effects, rng)


def _draw_reciprocal_inverse_gaussian(root: Floats, rng: Generator) -> Floats:
    """Draw from the density ∝ x^(−½) exp(−x − root²/x).

    This is Michael, Schucany and Haas's method, in a form that is stable as ``root`` tends to 0.
    """
    scaled_chi2 = rng.standard_normal(len(root)) ** 2 / 4
    larger = root + scaled_chi2 + np.sqrt(scaled_chi2 * (scaled_chi2 + 2 * root))
    return np.where(rng.random(len(root)) * (larger + root) < larger, larger, root**2 / larger)
