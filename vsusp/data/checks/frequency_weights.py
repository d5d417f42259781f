"""Test whether integer weights are frequency weights, as in a contingency table.

Survey weights mistaken for frequencies inflate the sample size to that of the population.
"""

from collections.abc import Collection

import numpy as np

from vsusp.arrays import Floats, Ints, Matrix
from vsusp.data.checks.duplicate_rows import find_ties, hash_rows
from vsusp.data.columns.outcome import Outcome
from vsusp.data.tables.table import Table

MAX_WEIGHT_INFLATION = 3.0
"""Weights with Σw² / Σw up to this are accepted as frequencies, as bootstrap weights are."""
MAX_EXTRA_OBSERVATIONS = 10
"""Weights with Σ(w − 1) up to this are also accepted: they are too few to test."""
MIN_CROSSED_FRACTION = 0.8
"""The fraction of Σw(w − 1) that must lie in rows that cross predictors with responses."""


def has_frequency_weights(X: Matrix, outcome: Outcome, table: Table, used: Collection[str]) -> bool:
    """Whether the weights are small, or the rows are the cells of a contingency table.

    The cells may also be stratified by columns of ``table`` that are not in ``used``.
    """
    weights = outcome.weights
    if (
        weights @ weights <= MAX_WEIGHT_INFLATION * weights.sum()
        or (weights - 1).sum() <= MAX_EXTRA_OBSERVATIONS
    ):
        return True
    patterns = hash_rows(X)
    responses = hash_rows(outcome.y.reshape(len(outcome), -1))
    # Many observations with the same predictors would not all have had the same response.
    if not _has_recurring_keys(patterns, weights) or not _has_recurring_keys(responses, weights):
        return False
    auxiliary = hash_rows(np.column_stack([outcome.offset, *outcome.columns.values()]))
    if _has_unique_combinations(patterns, responses, auxiliary):
        return True
    import pandas as pd

    unused = np.flatnonzero([name not in used for name in table.names])
    codes = [pd.factorize(pd.Series(cells).astype(str))[0] for cells in table.iter_columns(unused)]
    refined = _combine_keys(patterns, *codes)
    return _has_recurring_keys(refined, weights) and _has_unique_combinations(
        refined, responses, auxiliary
    )


def _has_recurring_keys(keys: Ints, weights: Floats) -> bool:
    pair_counts = weights * (weights - 1)
    return bool(pair_counts[find_ties(keys)].sum() >= MIN_CROSSED_FRACTION * pair_counts.sum())


def _has_unique_combinations(*keys: Ints) -> bool:
    """A contingency table has one row per combination of ``keys``; survey data repeat them."""
    return bool(_combine_keys(*keys).max() + 1 == len(keys[0]))


def _combine_keys(*keys: Ints) -> Ints:
    """A zero-based code for each row's combination of ``keys``."""
    stacked = np.column_stack([key.astype(np.uint64) for key in keys])
    return np.unique(stacked, axis=0, return_inverse=True)[1].ravel()
