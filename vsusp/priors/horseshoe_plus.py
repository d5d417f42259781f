"""The horseshoe+ prior (Bhadra, Datta, Polson and Willard, 2017)."""

from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.priors.moves import draw_half_cauchy_squared
from vsusp.priors.tools.half_cauchy_scaled import HalfCauchyScaled


@attrs.frozen(kw_only=True)
class HorseshoePlus(HalfCauchyScaled):
    """β_j ~ N(0, σ²τ²λ_j²), with λ_j ~ half-Cauchy(0, η_j) and η_j ~ half-Cauchy(0, 1).

    With η_j integrated out, x = λ_j² has the density log x / (π² (x − 1) √x). `HalfCauchyScaled`
    describes τ and the options.
    """

    name: ClassVar[str] = "horseshoe_plus"
    description: ClassVar[str] = (
        "a horseshoe+ prior, which separates small effects from large ones more sharply than "
        "the horseshoe"
    )
    citation: ClassVar[str] = (
        "Bhadra, A., Datta, J., Polson, N. G. and Willard, B. (2017). The horseshoe+ estimator "
        "of ultra-sparse signals. Bayesian Analysis 12, 1105-1131."
    )

    def draw_local(self, size: int, rng: Generator) -> Floats:
        return draw_half_cauchy_squared(size, rng) * draw_half_cauchy_squared(size, rng)

    def log_density_local(self, local: Floats) -> Floats:
        quotient = np.divide(np.log(local), local - 1, out=np.ones(local.shape), where=local != 1)
        return np.log(quotient / (np.pi**2 * np.sqrt(local)))
