"""The base class of global-local priors with a half-Cauchy global scale."""

import math
from typing import Self

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.options import positive
from vsusp.priors.base import Problem
from vsusp.priors.moves import draw_half_cauchy_squared, log_half_cauchy_squared
from vsusp.priors.tools.global_local import GlobalLocalPrior
from vsusp.priors.tools.signals import (
    compute_unshrunk_fraction,
    resolve_expected_signals,
    solve_increasing,
    validate_exclusive_options,
)


@attrs.frozen(kw_only=True)
class HalfCauchyScaled(GlobalLocalPrior):
    """τ ~ half-Cauchy(0, global_scale). Subclasses implement the sampler and density of λ².

    Attributes:
        global_scale: The median of τ. By default it follows from ``expected_signals``.
        expected_signals: The expected number of relevant variables; by default min(5, p/2).
    """

    global_scale: float | None = attrs.field(default=None, validator=positive)
    expected_signals: float | None = attrs.field(default=None, validator=positive)

    def __attrs_post_init__(self) -> None:
        validate_exclusive_options(self, "global_scale")

    def resolve(self, problem: Problem) -> Self:
        scale = self.global_scale or self.scale_for_signals(problem)
        return attrs.evolve(self, global_scale=scale, expected_signals=None)

    def scale_for_signals(self, problem: Problem) -> float:
        """The τ at which the prior mean of Σ (1 − κ_j) equals ``expected_signals``."""
        signal_fraction = (
            resolve_expected_signals(self.expected_signals, problem) / problem.n_variables
        )

        def compute_fraction(precision: float) -> float:
            return compute_unshrunk_fraction(
                lambda log_x: self.log_density_local(np.exp(log_x)), precision
            )

        return math.sqrt(
            solve_increasing(compute_fraction, signal_fraction, 1e-30, 1e12) / problem.information
        )

    @property
    def _scale2(self) -> float:
        assert self.global_scale is not None, "resolve the prior first"
        return self.global_scale**2

    def draw_global(self, rng: Generator) -> float:
        return self._scale2 * draw_half_cauchy_squared(None, rng)

    def log_density_global(self, tau2: Floats) -> Floats:
        return log_half_cauchy_squared(tau2 / self._scale2)
