"""Memory budget of a run: the number and dtype of stored draws, and a check of free memory."""

from typing import Any

import numpy as np

from vsusp._utils.memory import get_available_memory
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.errors import TooLargeError
from vsusp.model.model import Sampling

DEFAULT_DRAWS = 1000
MIN_DRAWS = 250
DRAW_BUDGET_BYTES = 256 * 2**20
"""Above this, dense draws are stored as float32 and, unless ``draws`` is set, fewer are kept."""


def _count_draw_elements(problem: StandardizedProblem, sampling: Sampling) -> int:
    """Count the stored values per draw over all chains, assuming 100 per sparse draw."""
    element_count = (
        problem.n_columns if not problem.has_exact_zeros else min(problem.n_columns, 100)
    )
    for component in problem.model.components:
        if not component.on_predictors:
            element_count += min(component.loadings(problem.outcome.columns).shape)
    return sampling.chains * element_count


def choose_draw_count(problem: StandardizedProblem, sampling: Sampling) -> int:
    """Return the number of draws to retain per chain."""
    if sampling.draws is not None:
        return sampling.draws
    max_draws = DRAW_BUDGET_BYTES // (4 * _count_draw_elements(problem, sampling))
    return next((n for n in (DEFAULT_DRAWS, 500) if n <= max_draws), MIN_DRAWS)


def choose_draw_dtype(problem: StandardizedProblem, sampling: Sampling) -> Any:
    element_count = choose_draw_count(problem, sampling) * _count_draw_elements(problem, sampling)
    return np.float64 if 8 * element_count <= DRAW_BUDGET_BYTES else np.float32


def validate_memory(
    problem: StandardizedProblem, sampling: Sampling, draws: int, dense_algebra: bool
) -> None:
    """Raise `TooLargeError` if the draws and the workspace exceed the free memory."""
    n, p = len(problem.outcome), problem.n_columns
    element_bytes = (
        np.dtype(choose_draw_dtype(problem, sampling)).itemsize + 8 * sampling.keep_local
    )
    draw_bytes = draws * (
        element_bytes * _count_draw_elements(problem, sampling) + 64 * sampling.chains
    )
    workspace_bytes = 8 * (4 * n * p + 4 * min(n, p) ** 2 if dense_algebra else 300 * n)
    workspace_bytes += 200 * p * sampling.chains
    available = get_available_memory()
    if draw_bytes + workspace_bytes <= available:
        return
    if draw_bytes > workspace_bytes:
        sparse_hint = ", or use 'spike_slab'" if not problem.has_exact_zeros else ""
        remedy = f"Keep fewer `draws` or `chains` (raise `thin` to keep the ESS){sparse_hint}."
    else:
        remedy = "Use a sparse prior with sampler='fast', or fewer rows or predictors."
    raise TooLargeError(
        f"This run needs about {(draw_bytes + workspace_bytes) / 1e9:,.1f} GB of memory "
        f"({draw_bytes / 1e9:,.1f} GB for {sampling.chains} × {draws:,} draws of {p:,} "
        f"coefficients), and {available / 1e9:,.1f} GB is free. {remedy}"
    )
