"""Pack a problem, its tuning and a regression into the arguments of the compiled sweep."""

from typing import Any, NamedTuple

import numpy as np

from vsusp.arrays import Floats
from vsusp.engine.kernels.arguments import (
    PriorParameters,
    RegressionData,
    SweepSchedule,
    Terms,
    to_read_only,
)
from vsusp.engine.problem.columns import MAX_COPY_BYTES
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.regression.regression import Regression
from vsusp.engine.state.tuning import Tuning

MAX_GRAM_COLUMNS = 2500
"""Up to this width X'X takes at most 50 MB, and a lookup is faster than a dot product."""
MAX_GRAM_FLOPS = 2e10
EXTRA_LOCAL_STEPS = 12
SWAP_ATTEMPTS = 24
TOURNAMENT_SIZE = 5
"""Under a continuous prior most active terms are noise, so swaps favour the larger ones."""
_REDRAW_CYCLE = np.gcd(np.arange(256), 256) ** -2.0
"""A term with a quarter of the variance is redrawn half as often. If the many tiny coefficients
were rarely redrawn, their sum would prevent τ from mixing.
"""
_EMPTY_VECTOR = to_read_only(np.empty(0), float)
_EMPTY_MATRIX = to_read_only(np.empty((0, 0)), float)


class PackedArguments(NamedTuple):
    """The kernel arguments that are constant across batches."""

    terms: Terms
    prior: PriorParameters
    schedule: SweepSchedule
    mean_waits: Floats


def pack_regression(
    regression: Regression, tuning: Tuning, has_inactive_coefficients: bool
) -> RegressionData:
    """Return the regression at h = 0, with row weights that the sweep may modify in place."""
    columns, (response, root_weights) = regression.rotated.columns, regression.apply_weights(0.0)
    matrix, gram, cross = np.empty((0, 0)), _EMPTY_MATRIX, _EMPTY_VECTOR
    width, n_elements = len(columns), len(columns) * len(response)
    is_small = width <= MAX_GRAM_COLUMNS + 1 and 8 * n_elements <= MAX_COPY_BYTES
    if (
        regression.is_reused
        and tuning.allows_gram
        and is_small
        and width * n_elements <= MAX_GRAM_FLOPS
    ):
        cache = regression.rotated.cache
        if "gram" not in cache:
            matrix = np.ascontiguousarray(columns[np.arange(len(columns))] * root_weights)
            cache["gram"] = matrix, to_read_only(matrix @ matrix.T, float)
        matrix, gram = cache["gram"]
        if not has_inactive_coefficients:  # otherwise the residual changes during a sweep
            if "cross" not in regression.cache:
                regression.cache["cross"] = to_read_only(matrix @ response, float)
            cross = regression.cache["cross"]
    return RegressionData(
        columns.layout, root_weights, response, matrix, gram, cross, np.zeros(1, bool)
    )


def pack_arguments(
    problem: StandardizedProblem, tuning: Tuning, reversible: bool
) -> PackedArguments:
    sizes, prior, n_terms = problem.prior_problem.sizes, problem.two_group_prior, problem.n_terms
    rates = np.ones(n_terms) if tuning.visit_rates is None else tuning.visit_rates
    periods = np.ones(n_terms, np.int64) if tuning.visit_periods is None else tuning.visit_periods
    with np.errstate(divide="ignore"):
        mean_waits = -1 / np.log1p(-rates)
    visit_threshold = float(tuning.wide_range[0] if prior is None else prior.spike)
    parameters = PriorParameters(
        threshold=float(tuning.threshold if prior is None else prior.spike),
        visit_threshold=visit_threshold,
        redraw_thresholds=visit_threshold * _REDRAW_CYCLE if prior is None else np.full(1, np.inf),
        visit_periods=periods,
        log_visit_rates=np.log(rates),
        is_two_group=prior is not None,
        term_log_odds=_EMPTY_VECTOR,
        log_odds_by_count=_EMPTY_VECTOR,
        tail_powers=_EMPTY_VECTOR,
        scales=_EMPTY_VECTOR,
        inverse_cap=0.0,
        unshrunk_precisions=problem.unshrunk_precisions,
        noise_power=0.0,
        noise_scale=0.0,
    )
    if prior is not None:
        fixed = problem.inclusion.fixed
        parameters = parameters._replace(
            term_log_odds=np.log(fixed) - np.log1p(-fixed),
            log_odds_by_count=problem.inclusion.log_odds_by_count(),
            tail_powers=np.asarray(prior.tail_powers(sizes), float),
        )
    n_rows = min(len(problem.outcome), 2 * problem.n_columns)  # tall data are condensed
    starts, neighbors, cumulative_weights = tuning.neighbors.to_csr(problem.n_columns)
    schedule = SweepSchedule(
        reversible=reversible,
        extra_steps=0 if reversible else EXTRA_LOCAL_STEPS,
        flip_starts=np.cumsum([0, *map(len, tuning.flip_sets)]),
        flip_columns=np.concatenate([np.empty(0, np.int64), *tuning.flip_sets]),
        flip_attempts=min(len(tuning.flip_sets), 1 + len(tuning.flip_sets) // 8),
        neighbor_starts=starts,
        neighbors=neighbors,
        cumulative_weights=cumulative_weights,
        swap_fraction=tuning.swap_fraction,
        tournament_size=TOURNAMENT_SIZE if prior is None else 1,
        swap_attempts=SWAP_ATTEMPTS,
        global_steps=tuning.global_steps,
        refactoring_period=tuning.refactoring_period,
        # A panel's columns should stay in the processor's cache.
        panel_width=max(min(2**16 // n_rows, 64), SWAP_ATTEMPTS + 1, int(sizes.max())),
    )
    factors = np.flatnonzero(sizes > 1)
    terms = Terms(problem.term_of_column, problem.first_column, sizes, factors, problem.unshrunk)
    return PackedArguments(
        _freeze_arrays(terms), _freeze_arrays(parameters), _freeze_arrays(schedule), mean_waits
    )


def _freeze_arrays(value: Any) -> Any:
    if isinstance(value, tuple):
        return type(value)(*map(_freeze_arrays, value))
    return to_read_only(value, value.dtype) if isinstance(value, np.ndarray) else value
