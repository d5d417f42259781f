"""The Dirichlet-Laplace prior (Bhattacharya, Pati, Pillai and Dunson, 2015)."""

from typing import ClassVar, Self

import attrs
from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.options import flag
from vsusp.priors.base import Problem
from vsusp.priors.moves import draw_half_cauchy_squared, log_half_cauchy_squared
from vsusp.priors.tools.laplace_gamma import DirichletPrior

PUBLISHED_TAU2 = 8.0
"""Laplace(scale 2G) is a normal scale mixture with variance 2E(2G)², for E ~ Exponential(1)."""


@attrs.frozen(kw_only=True)
class DirichletLaplace(DirichletPrior):
    """β_j ~ Laplace with scale σsφ_jT, for φ ~ Dirichlet(a, …, a) and T ~ Gamma(pa, rate ½).

    That is the same as v_j = τ²E_jG_j², with E_j ~ Exponential(1), G_j ~ Gamma(a, 1) and τ² = 8s²,
    which is what is sampled. `DirichletPrior` describes a and ``expected_signals``.

    Attributes:
        learn_scale: Whether s ~ half-Cauchy(0, 1). The paper has s = 1, under which the tails are
            light enough to inflate σ when R² is close to 1. So by default s is learned,
            except for an outcome without a noise scale, where light tails help under separation.
    """

    name: ClassVar[str] = "dirichlet_laplace"
    description: ClassVar[str] = (
        "a Dirichlet-Laplace prior, which shares a total effect out among a few of the variables"
    )
    citation: ClassVar[str] = (
        "Bhattacharya, A., Pati, D., Pillai, N. S. and Dunson, D. B. (2015). Dirichlet-Laplace "
        "priors for optimal shrinkage. Journal of the American Statistical Association 110, "
        "1479-1490."
    )
    power: ClassVar[int] = 2

    learn_scale: bool | None = attrs.field(default=None, validator=flag)

    def resolve(self, problem: Problem) -> Self:
        learn = problem.has_noise if self.learn_scale is None else self.learn_scale
        return attrs.evolve(self, learn_scale=learn).concentrated(problem, PUBLISHED_TAU2)

    def draw_global(self, rng: Generator) -> float:
        return PUBLISHED_TAU2 * (draw_half_cauchy_squared(None, rng) if self.learn_scale else 1.0)

    def log_density_global(self, tau2: Floats) -> Floats | None:
        return log_half_cauchy_squared(tau2 / PUBLISHED_TAU2) if self.learn_scale else None
