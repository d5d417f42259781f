"""Blockwise operations on dense and CSC matrices that avoid a full float64 copy."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from vsusp.arrays import Bools, Floats, Ints, Matrix, split_blocks, to_dense

MAX_COPY_BYTES = 2**26
"""Inputs up to this size are copied, so that mutating them later does not affect a fit."""
_TILE_ELEMENTS = 2**16


def iter_tiles(X: Matrix) -> Iterator[tuple[slice, slice]]:
    """Yield (rows, columns) slices of cache-sized tiles, shaped to suit the memory layout."""
    n, p = X.shape
    if abs(X.strides[0]) > abs(X.strides[1]):
        height = _TILE_ELEMENTS // max(1, min(p, 512))
    else:
        height = max(1, min(n, _TILE_ELEMENTS // 8))
    width = _TILE_ELEMENTS // max(1, min(height, n))
    for top in range(0, n, height):
        for left in range(0, p, width):
            yield slice(top, top + height), slice(left, left + width)


def copy_if_small(X: Matrix) -> Matrix:
    """Copy ``X``, unless it is memory-mapped or larger than `MAX_COPY_BYTES`."""
    if isinstance(X, np.ndarray):
        return X if isinstance(X, np.memmap) or X.nbytes > MAX_COPY_BYTES else X.copy(order="K")
    return X if X.data.nbytes > MAX_COPY_BYTES else X.copy()


def find_missing(X: Matrix) -> tuple[Bools, Ints]:
    """Return a mask (n,) of the rows with non-finite values, and their count (p,) by column."""
    is_incomplete, missing_counts = np.zeros(X.shape[0], bool), np.zeros(X.shape[1], np.int64)
    if X.dtype.kind != "f":
        return is_incomplete, missing_counts
    if not isinstance(X, np.ndarray):
        entries = np.flatnonzero(~np.isfinite(X.data))
        is_incomplete[X.indices[entries]] = True
        return is_incomplete, np.diff(np.searchsorted(entries, X.indptr))
    for rows, columns in iter_tiles(X):
        finite = np.isfinite(X[rows, columns])
        if not finite.all():
            is_incomplete[rows] |= ~finite.all(axis=1)
            missing_counts[columns] += (~finite).sum(axis=0)
    return is_incomplete, missing_counts


def build_missing_mask(X: Matrix) -> Matrix:
    """Return a boolean CSC matrix that marks the non-finite entries of ``X``."""
    from scipy.sparse import csc_array

    if isinstance(X, np.ndarray):
        return csc_array(~np.isfinite(X))
    mask = csc_array((~np.isfinite(X.data), X.indices, X.indptr), shape=X.shape, copy=True)
    mask.eliminate_zeros()
    return mask


def compute_min_max(X: Matrix) -> tuple[Floats, bool]:
    """Return column minima and maxima (2, p), ignoring NaN, and whether ``X`` is all finite."""
    if not isinstance(X, np.ndarray):
        bounds, has_entries = np.zeros((2, X.shape[1])), np.diff(X.indptr) > 0
        for bound, ufunc in zip(bounds, (np.fmin, np.fmax), strict=True):
            bound[has_entries] = ufunc.reduceat(X.data, X.indptr[:-1][has_entries])
            ufunc(bound, 0, out=bound, where=np.diff(X.indptr) < X.shape[0])
        return bounds, bool(np.isfinite(X.data).all())
    bounds = np.array([_reduce_rows(np.minimum, X), _reduce_rows(np.maximum, X)], float)
    if np.isfinite(bounds).all():
        return bounds, True
    return np.array([_reduce_rows(np.fmin, X), _reduce_rows(np.fmax, X)], float), False


def _reduce_rows(ufunc: np.ufunc, X: Matrix) -> Floats:
    """Reduce along axis 0. Short rows are concatenated first, since NumPy is slow on them."""
    n, p = X.shape
    if p and X.flags.c_contiguous and 1 < (group_size := 1024 // p) < n:
        stop = n - n % group_size
        X = np.vstack([ufunc.reduce(X[:stop].reshape(-1, group_size * p)).reshape(-1, p), X[stop:]])
    return ufunc.reduce(X)


def interleave_columns(first: Matrix, second: Matrix, from_second: Bools) -> Matrix:
    """Merge the columns of two matrices in order; ``from_second`` marks those of ``second``."""
    if not isinstance(first, np.ndarray):
        from scipy.sparse import csc_array, hstack

        order = np.argsort(np.argsort(from_second, kind="stable"))
        return hstack([first, csc_array(second)], format="csc")[:, order]
    merged = np.empty((len(first), len(from_second)), np.result_type(first, second), order="F")
    merged[:, ~from_second], merged[:, from_second] = first, second
    return merged


def append_columns(X: Matrix, columns: Floats) -> Matrix:
    """Append dense ``columns``, cast to the dtype of ``X``. With none, return ``X`` itself."""
    if not columns.shape[1]:
        return X
    is_appended = np.arange(X.shape[1] + columns.shape[1]) >= X.shape[1]
    return interleave_columns(X, columns.astype(np.result_type(X.dtype, np.int8)), is_appended)


def fill_missing(X: Matrix, fill_values: Floats, copy: bool = True) -> Matrix:
    """Replace the non-finite entries of each column with its element of ``fill_values``."""
    if not isinstance(X, np.ndarray):
        X = X.copy()
        entries = np.flatnonzero(~np.isfinite(X.data))
        X.data[entries] = fill_values[np.searchsorted(X.indptr, entries, side="right") - 1]
        return X
    X = np.array(X, copy=copy)
    for rows, columns in iter_tiles(X):
        tile = X[rows, columns]
        np.copyto(tile, fill_values[columns], where=~np.isfinite(tile))
    return X


def replace_columns(X: Matrix, columns: Any, values: Floats) -> Matrix:
    """Copy floating-point ``X``, with ``columns`` (ascending indices) set to ``values``."""
    if isinstance(X, np.ndarray):
        X = np.array(X)
        X[:, columns] = values
        return X
    is_replaced = np.isin(np.arange(X.shape[1]), columns)
    return interleave_columns(
        X[:, np.flatnonzero(~is_replaced)], values.astype(X.dtype), is_replaced
    )


def compute_finite_means(X: Matrix, missing_counts: Ints) -> Floats:
    """Return the mean of each column's finite values, by the corrected two-pass algorithm."""
    count, means = np.maximum(X.shape[0] - missing_counts, 1), np.zeros(X.shape[1])
    # Without the second pass, rounding error makes an imputed constant a missingness indicator.
    for _ in range(2):
        total = np.zeros(X.shape[1])
        if isinstance(X, np.ndarray):
            for rows, columns in iter_tiles(X):
                deviations = X[rows, columns] - means[columns]
                total[columns] += deviations.sum(axis=0, where=np.isfinite(deviations))
        else:
            entry_counts = np.diff(X.indptr)
            column = np.repeat(np.arange(X.shape[1]), entry_counts)
            deviations = np.where(np.isfinite(X.data), X.data - means[column], 0)
            total = (
                np.bincount(column, deviations, X.shape[1]) - (X.shape[0] - entry_counts) * means
            )
        means += total / count
    return means


def compute_moments(X: Matrix, weights: Floats) -> tuple[Floats, Floats]:
    """Return each column's weighted mean and √Σ w (x − mean)², which is exactly 0 if constant."""
    compute = _compute_dense_moments if isinstance(X, np.ndarray) else _compute_sparse_moments
    with np.errstate(all="ignore"):
        center, norm = compute(X, weights)
        # Squares overflow or underflow at extreme scales: rescale those columns and recompute.
        extreme_columns = np.flatnonzero(~((norm > 1e-140) & (norm < 1e140)))
        if X.dtype == np.float64:
            if not isinstance(X, np.ndarray):
                extreme_columns = extreme_columns[np.diff(X.indptr)[extreme_columns] > 0]
            for block in split_blocks(len(extreme_columns), len(weights)):
                values = to_dense(X[:, extreme_columns[block]])
                scale = np.ldexp(0.5, np.frexp(np.abs(values).max(axis=0))[1])
                center[extreme_columns[block]], norm[extreme_columns[block]] = (
                    _compute_dense_moments(values / scale, weights) * scale
                )
    # Values such as 0.3 and 0.1 + 0.2 differ only by rounding, which scaling would magnify.
    norm[norm / np.sqrt(weights.sum()) <= np.finfo(float).eps * np.abs(center)] = 0
    return center, norm


def _compute_dense_moments(X: Matrix, weights: Floats) -> Floats:
    """Compute moments in one pass, merging tiles by Chan, Golub and LeVeque's pairwise update."""
    shift = to_dense(X[0])  # Shifting by the first row makes a constant column exactly zero.
    total_weight, mean, squares = np.zeros((3, X.shape[1]))
    for rows, columns in iter_tiles(X):
        tile, weight = np.subtract(X[rows, columns], shift[columns]), weights[rows]
        tile_weight = weight.sum()
        tile_mean = weight @ tile / tile_weight
        tile -= tile_mean
        delta = tile_mean - mean[columns]
        fraction = tile_weight / (total_weight[columns] + tile_weight)
        squares[columns] += (
            weight @ np.square(tile, out=tile) + delta**2 * total_weight[columns] * fraction
        )
        mean[columns] += delta * fraction
        total_weight[columns] += tile_weight
    return np.array([shift + mean, np.sqrt(squares)])


def _compute_sparse_moments(X: Matrix, weights: Floats) -> Floats:
    """Sum over the stored entries, and add each column's implicit zeros as one weighted term."""
    n, p = X.shape
    result, total_weight = np.empty((2, p)), weights.sum()
    for columns in split_blocks(p, X.nnz // max(p, 1)):
        block = X[:, columns]
        width, counts = block.shape[1], np.diff(block.indptr)
        column, weight = np.repeat(np.arange(width), counts), weights[block.indices]
        zero_weight = np.where(
            counts == n, 0, np.maximum(total_weight - np.bincount(column, weight, width), 0)
        )
        shift = np.where(counts == n, to_dense(block[[0]])[0], 0)
        mean = (
            shift + np.bincount(column, weight * (block.data - shift[column]), width) / total_weight
        )
        squares = np.bincount(column, weight * (block.data - mean[column]) ** 2, width)
        result[:, columns] = mean, np.sqrt(squares + zero_weight * mean**2)
    return result
