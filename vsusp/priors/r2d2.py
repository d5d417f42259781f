"""The R2-D2 (R²-induced Dirichlet decomposition) prior (Zhang et al., 2022)."""

from typing import ClassVar, Self

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.options import positive
from vsusp.priors.base import Problem
from vsusp.priors.tools.laplace_gamma import DirichletPrior


@attrs.frozen(kw_only=True)
class R2D2(DirichletPrior):
    """β_j ~ Laplace with variance σ²φ_jω, where ω = R²/(1 − R²) is shared out by a Dirichlet φ.

    With p variables, φ ~ Dirichlet(a, …, a) and R² ~ Beta(pa, b). That is the same as
    v_j = τ²E_jG_j, with E_j ~ Exponential(1), G_j ~ Gamma(a, 1) and τ² ~ InverseGamma(b, 1), which
    is what is sampled. `DirichletPrior` describes a and ``expected_signals``.

    Attributes:
        b: The second shape of R²'s prior; smaller values give heavier tails. By default it is the
            paper's ½, or 2 for an outcome without a noise scale, where the data may not bound a
            coefficient.
    """

    name: ClassVar[str] = "r2d2"
    description: ClassVar[str] = (
        "an R2-D2 prior, which shares the explained variance out among a few of the variables"
    )
    citation: ClassVar[str] = (
        "Zhang, Y. D., Naughton, B. P., Bondell, H. D. and Reich, B. J. (2022). Bayesian "
        "regression using a prior on the model fit: the R2-D2 shrinkage prior. Journal of the "
        "American Statistical Association 117, 862-874."
    )
    power: ClassVar[int] = 1

    b: float | None = attrs.field(default=None, validator=positive)

    def resolve(self, problem: Problem) -> Self:
        from scipy.special import gammaincinv

        b = self.b or (0.5 if problem.has_noise else 2.0)
        return attrs.evolve(self, b=b).concentrated(problem, 1 / gammaincinv(b, 0.5))

    def draw_global(self, rng: Generator) -> float:
        assert self.b is not None, "resolve the prior first"
        return 1 / max(rng.standard_gamma(self.b), np.finfo(float).tiny)

    def log_density_global(self, tau2: Floats) -> Floats:
        assert self.b is not None, "resolve the prior first"
        return -(self.b + 1) * np.log(tau2) - 1 / tau2
