"""The Metropolis-Hastings acceptance step, for Python code and compiled kernels alike."""

from typing import Any

from numpy.random import Generator


def accept_proposal(log_ratio: Any, rng: Generator, size: int | None = None) -> Any:
    """Return True with probability min(1, exp(``log_ratio``)), and False if it is NaN.

    For a vector of independent proposals, pass its length as ``size``.
    """
    return log_ratio > -rng.standard_exponential(size)
