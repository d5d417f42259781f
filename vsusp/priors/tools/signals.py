"""Calibrate a prior's hyperparameter to ``expected_signals``.

The rule is Piironen and Vehtari's for the horseshoe, solved numerically for other priors: at the
median global scale, the effective number of variables Σ (1 − κ_j) has mean ``expected_signals``.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from vsusp.arrays import Floats
from vsusp.errors import OptionError
from vsusp.priors.base import Problem


def compute_unshrunk_fraction(log_density: Callable[[Floats], Floats], precision: float) -> float:
    """The mean of 1 − κ, for κ = 1/(1 + precision · λ²) and log f(λ²) as a function of log λ²."""
    step = 0.5
    log_ratio = np.arange(-30.25, 60, step)
    log_local = log_ratio - math.log(precision)
    mass = step * np.exp(log_density(log_local) + log_local)
    return float(mass @ (1 / (1 + np.exp(-log_ratio))))


def solve_increasing(
    function: Callable[[float], float], target: float, low: float, high: float
) -> float:
    """Solve function(x) = target by log-scale bisection, to 3 digits, within [low, high]."""
    while high > 1.0005 * low:
        middle = math.sqrt(low * high)
        low, high = (middle, high) if function(middle) < target else (low, middle)
    return float(f"{high:.3g}")


def resolve_expected_signals(expected: float | None, problem: Problem) -> float:
    """Validate the ``expected`` number of signals, or return the default min(5, p/2)."""
    if expected is None:
        return min(5.0, problem.n_variables / 2)
    if expected >= problem.n_variables:
        raise OptionError(
            f"expected_signals must be less than the {problem.n_variables} variables to select "
            f"from, not {expected:g}."
        )
    return expected


def compute_horseshoe_scale(expected: float | None, problem: Problem) -> float:
    """τ₀ = p₀ / (p − p₀) / √information (Piironen and Vehtari, 2017)."""
    signals = resolve_expected_signals(expected, problem)
    return signals / (problem.n_variables - signals) / math.sqrt(problem.information)


def validate_exclusive_options(prior: Any, *options: str) -> None:
    """Raise an `OptionError` if ``expected_signals`` is given with any ``options`` that it sets."""
    for option in options:
        if prior.expected_signals is not None and getattr(prior, option) is not None:
            raise OptionError(
                f"expected_signals sets the {option} of the prior {prior.name!r}: give only one."
            )
