"""Laplace-gamma scale mixtures: λ² = E·Gᵏ, with E ~ Exponential(1) and G ~ Gamma(a, 1).

Independent gamma variables, divided by their sum, are Dirichlet, and the sum is an independent
gamma variable. So a Dirichlet weight times a gamma total is G, and the weights need no joint
update. Mixing a normal over E gives a Laplace. R2-D2 has k = 1, Dirichlet-Laplace k = 2.
"""

import math
from functools import lru_cache
from typing import ClassVar, Self

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.options import is_number, make_validator, positive
from vsusp.priors.base import Effects, Problem, State
from vsusp.priors.moves import MIN_VARIANCE
from vsusp.priors.tabulated import Tabulated
from vsusp.priors.tools.global_local import GlobalLocalPrior
from vsusp.priors.tools.signals import (
    compute_unshrunk_fraction,
    resolve_expected_signals,
    solve_increasing,
    validate_exclusive_options,
)

MAX_CONCENTRATION = 10.0
LOG_CUTOFF = 40.0
"""The quadrature is truncated where the log integrand is this far below its maximum."""
POWER_LAW_THRESHOLD = 1e-40
"""Below this x, P(λ² < x) is proportional to x^(a/k), or negligible."""
GLOBAL_GRID_SIZE = 12


@attrs.frozen(kw_only=True)
class DirichletPrior(GlobalLocalPrior):
    """A prior whose sparsity is set by the concentration of a Dirichlet distribution.

    Attributes:
        concentration: The Dirichlet's parameter a; smaller is sparser. By default it follows from
            ``expected_signals``.
        expected_signals: The expected number of relevant variables; by default min(5, p/2).
    """

    power: ClassVar[int]
    concentration: float | None = attrs.field(
        default=None,
        validator=make_validator(
            lambda value: is_number(value) and 0 < value <= MAX_CONCENTRATION,
            f"above 0 and at most {MAX_CONCENTRATION:g}",
        ),
    )
    expected_signals: float | None = attrs.field(default=None, validator=positive)

    def __attrs_post_init__(self) -> None:
        validate_exclusive_options(self, "concentration")

    def concentrated(self, problem: Problem, tau2: float) -> Self:
        """Return this prior with the a that gives E Σ (1 − κ_j) = expected_signals at ``tau2``."""
        if self.concentration is not None:
            return self

        def compute_fraction(concentration: float) -> float:
            local = LaplaceGamma(concentration, self.power)
            return compute_unshrunk_fraction(
                local.integrate_log_density, problem.information * tau2
            )

        signal_fraction = (
            resolve_expected_signals(self.expected_signals, problem) / problem.n_variables
        )
        concentration = solve_increasing(
            compute_fraction, signal_fraction, 1e-12, MAX_CONCENTRATION
        )
        return attrs.evolve(self, concentration=concentration, expected_signals=None)

    @property
    def _local_distribution(self) -> LaplaceGamma:
        assert self.concentration is not None, "resolve the prior first"
        return LaplaceGamma(self.concentration, self.power)

    def draw_local(self, size: int, rng: Generator) -> Floats:
        return self._local_distribution.draw(size, rng)

    def log_density_local(self, local: Floats) -> Floats:
        return _build_lookup_table(self._local_distribution)(local)

    def update_global(self, state: State, effects: Effects, rng: Generator) -> State:
        """Griddy Gibbs update of τ² on a random local grid, holding each τ²λ² fixed (centred).

        With λ² fixed instead, as in the samplers' own moves, a few strong signals constrain τ².
        """
        if not self.learns_global:
            return state
        exponent = min(self._local_distribution.concentration / self.power, 1.0)
        spacing = rng.uniform(0.3, 0.9) / math.sqrt(0.25 + exponent * len(state.local) / self.power)
        shifts = spacing * (np.arange(GLOBAL_GRID_SIZE) - rng.integers(GLOBAL_GRID_SIZE))
        large = state.local[state.local > POWER_LAW_THRESHOLD]
        log_global = self.log_density_global(state.tau2 * np.exp(shifts))
        assert log_global is not None
        log_target = (
            log_global
            + self.log_density_local(np.exp(-shifts)[:, None] * large).sum(axis=1)
            + shifts * (1 - len(large) - exponent * (len(state.local) - len(large)))
        )
        multiplier = np.exp(shifts[np.argmax(log_target + rng.gumbel(size=GLOBAL_GRID_SIZE))])
        # A value at MIN_VARIANCE is left-censored, so impute it from the power law.
        log_deficit = rng.standard_exponential(len(state.local)) * (state.local <= MIN_VARIANCE)
        local = state.local / multiplier * np.exp(-np.minimum(log_deficit / exponent, 100))
        return State(np.maximum(local, MIN_VARIANCE), state.tau2 * multiplier)


@attrs.frozen
class LaplaceGamma:
    """The distribution of E·Gᵏ, for a ``concentration`` a and a ``power`` k."""

    concentration: float
    power: int

    def draw(self, size: int, rng: Generator) -> Floats:
        """Draw ``size`` independent values, floored at `MIN_VARIANCE`."""
        # G = Gamma(a + 1) · U^(1/a). For small a, U^(1/a) puts most draws below the floor.
        log_factor = rng.standard_exponential(size) * (-self.power / self.concentration)
        above_floor = np.flatnonzero(log_factor > math.log(MIN_VARIANCE) - LOG_CUTOFF)
        values = rng.standard_gamma(self.concentration + 1, len(above_floor)) ** self.power
        values *= np.exp(log_factor[above_floor]) * rng.standard_exponential(len(above_floor))
        draws = np.full(size, MIN_VARIANCE)
        draws[above_floor] = np.maximum(values, MIN_VARIANCE)
        return draws

    def integrate_log_density(self, log_local: Floats) -> Floats:
        """log f(x) at each log x, where Γ(a) f(x) = ∫ exp((a − k)t − eᵗ − x e^(−kt)) dt.

        The integrand is smooth and decays rapidly, so the trapezoid rule is exact to rounding.
        """
        coefficient, result = self.concentration - self.power, np.empty(len(log_local))
        max_step = 0.3 / math.sqrt(self.power**2 + self.concentration)
        for start in range(0, len(log_local), 256):
            log_x = log_local[start : start + 256, None]
            low, high = self._find_integration_limits(log_x)
            count = max(96, math.ceil((high - low).max() / max_step))
            step = (high - low) / count
            t = low + step * np.arange(count + 1)
            log_integrand = coefficient * t - np.exp(t) - np.exp(log_x - self.power * t)
            peak = log_integrand.max(axis=1, keepdims=True)
            total = np.exp(np.maximum(log_integrand - peak, -LOG_CUTOFF)).sum(axis=1, keepdims=True)
            result[start : start + 256] = (peak + np.log(step * total))[:, 0]
        return result - math.lgamma(self.concentration)

    def _find_integration_limits(self, log_x: Floats) -> tuple[Floats, Floats]:
        """Return the limits of t outside which the integrand is negligible."""
        coefficient, power = self.concentration - self.power, self.power
        # The exponential terms' gradients cancel at `center`; `curvature` bounds theirs below.
        center = (log_x + math.log(power)) / (power + 1)
        curvature = np.exp(center)
        half_width = abs(coefficient) / curvature + np.sqrt(2 * LOG_CUTOFF / curvature)
        tail_bound = np.log(3 * curvature + 2 * LOG_CUTOFF)
        low = np.maximum(center - half_width, (log_x - tail_bound) / power)
        high = np.minimum(center + half_width, tail_bound)
        if coefficient < 0:
            high = np.minimum(high, log_x / power - LOG_CUTOFF / coefficient)
        return low, high


@lru_cache(maxsize=32)
def _build_lookup_table(distribution: LaplaceGamma) -> Tabulated:
    return Tabulated(distribution.integrate_log_density)
