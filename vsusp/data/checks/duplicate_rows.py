"""Detect duplicate rows, as from a table pasted twice or a faulty join, by hashing.

An exact duplicate implies zero noise, so a fit with enough predictors interpolates the data.
Rows that match by chance, as in any table of categorical data, are valid observations.
"""

import numpy as np

from vsusp.arrays import Bools, Floats, Ints, Matrix, split_blocks, to_dense
from vsusp.data.columns.outcome import Outcome

_MIN_DISTINCT_ROWS = 20
_MAX_EXPECTED_MATCHES = 1e-3
_SAMPLE_SIZE = 200


def find_duplicate_rows(X: Matrix, outcome: Outcome) -> Bools:
    """A mask of the rows that duplicate an earlier row, where chance cannot explain the match."""
    is_duplicate = np.zeros(len(outcome), bool)
    if _is_unique(outcome.y.reshape(len(outcome), -1)[:, 0]):
        return is_duplicate
    if _is_unique(predictor_hashes := hash_rows(X)):
        return is_duplicate
    auxiliary = outcome.weights, outcome.offset, *outcome.columns.values()
    outcome_hashes = _hash_block(np.column_stack([outcome.y, *auxiliary]))
    hashes = predictor_hashes + _mix_bits(outcome_hashes)
    _, first, group, counts = np.unique(hashes, True, True, True)
    if len(first) < _MIN_DISTINCT_ROWS:
        return is_duplicate
    sample = np.sort(first)[:: max(1, len(first) // _SAMPLE_SIZE)]
    match_rates = _compute_match_rates(
        to_dense(X[:, :: max(1, X.shape[1] // _SAMPLE_SIZE)][sample])
    )
    is_improbable = np.log(match_rates).sum() + np.log(len(first) ** 2 / 2) < np.log(
        _MAX_EXPECTED_MATCHES
    )
    if is_improbable and _is_unique(predictor_hashes[first]):
        retained = np.ones_like(counts)
    else:
        # In a designed experiment, predictors repeat. Duplication gives counts a common divisor.
        response_rates = _compute_match_rates(outcome.y[sample].reshape(len(sample), -1))
        if min(*match_rates, *response_rates) > max(2 / len(sample), 0.02):
            return is_duplicate
        retained = counts // np.gcd.reduce(counts)
    order = np.argsort(group, kind="stable")
    is_duplicate[order] = np.arange(len(order)) >= np.repeat(
        np.cumsum(counts) - counts + retained, counts
    )
    return is_duplicate


def _compute_match_rates(values: Floats) -> Floats:
    """For each column, the probability that two randomly drawn rows have the same value."""
    counts = (np.unique(column, return_counts=True)[1] for column in values.T)
    return np.array([count @ count for count in counts]) / len(values) ** 2


def hash_rows(X: Matrix) -> Ints:
    """A 64-bit hash of each row. Hashing of a dense row stops once its prefix is unique."""
    hashes = np.zeros(X.shape[0], np.uint64)
    if not isinstance(X, np.ndarray):
        columns = np.repeat(np.arange(X.shape[1]), np.diff(X.indptr))
        np.add.at(hashes, X.indices, _hash_elements(X.data, columns) * (X.data != 0))
        return hashes
    rows, start = np.arange(len(X)), 0
    initial_width = 2 if X.dtype.kind == "f" else 32  # Integer rows need more columns to differ.
    while len(rows) and start < X.shape[1]:
        end = 4 * start + initial_width
        # Small blocks fit the cache.
        for block in split_blocks(len(rows), 100 * (min(end, X.shape[1]) - start)):
            hashes[rows[block]] += _hash_block(X[rows[block], start:end], start)
        rows, start = rows[find_ties(hashes[rows])], end
    return hashes


def _hash_block(values: Matrix, first_column: int = 0) -> Ints:
    return _hash_elements(values, first_column + np.arange(values.shape[1])).sum(axis=1)


def _hash_elements(values: Matrix, columns: Ints) -> Ints:
    bits = np.add(values, 0.0, dtype=float).view(np.uint64)  # Adding zero turns −0 into 0.
    return _mix_bits(bits + _mix_bits(columns.astype(np.uint64) + np.uint64(1)))


def _mix_bits(bits: Ints) -> Ints:
    """The SplitMix64 finaliser, in which each input bit affects every output bit."""
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def _is_unique(values: Matrix) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] != ordered[:-1]).all())


def find_ties(keys: Ints) -> Bools:
    """A mask of the keys that occur more than once."""
    if _is_unique(keys):
        return np.zeros(len(keys), bool)
    _, group, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[group] > 1
