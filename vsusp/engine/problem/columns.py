"""The design matrix as a linear operator: X in its own dtype, centred and scaled on access."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from vsusp._utils.memory import get_available_memory
from vsusp._utils.threads import map_in_threads
from vsusp.arrays import BLOCK_ELEMENTS, Floats, Ints, Matrix, split_blocks, to_dense
from vsusp.engine.kernels.arguments import FLOAT32, FLOAT64, INT8, SPARSE, Layout, to_read_only

MAX_COPY_BYTES = 256 * 2**20
"""A larger X is read in place or, if its layout is unsuitable, copied in single precision."""
_DTYPES = {FLOAT64: np.float64, FLOAT32: np.float32, INT8: np.int8}


@attrs.frozen(eq=False, slots=False)
class Columns:
    """The columns of X, then the intercept's. Results are transposed, with one row per column.

    Attributes:
        materialized: Columns that are stored already standardised, such as the intercept's.
        materialized_index: Each column's row in ``materialized``, or -1 if it is read from X.
    """

    X: Matrix
    center: Floats
    scale: Floats
    materialized: Floats
    materialized_index: Ints

    @classmethod
    def from_array(cls, values: Floats) -> Self:
        """Wrap ``values``, a float64 or float32 array of shape (columns, rows)."""
        center, scale, n_columns = np.zeros(len(values) - 1), np.ones(len(values) - 1), len(values)
        if values.dtype == np.float64:
            return cls(np.empty((values.shape[1], 0)), center, scale, values, np.arange(n_columns))
        row_index = np.append(np.full(len(center), -1), 0)
        return cls(values[:-1].T, center, scale, values[-1:].astype(float), row_index)

    def __len__(self) -> int:
        return len(self.materialized_index)

    @property
    def n_rows(self) -> int:
        return self.materialized.shape[1]

    def __getitem__(self, columns: Ints) -> Floats:
        if len(self.materialized) == len(self):
            return self.materialized[self.materialized_index[columns]]
        is_materialized = self.materialized_index[columns] >= 0
        from_X: Any = columns[~is_materialized]
        if len(from_X) and (np.diff(from_X) == 1).all():
            from_X = slice(from_X[0], from_X[-1] + 1)  # much faster than fancy indexing
        block = self.X[:, from_X]
        scaled = np.subtract(
            block if isinstance(block, np.ndarray) else to_dense(block), self.center[from_X]
        )
        scaled *= 1 / self.scale[from_X]  # bitwise identical to the compiled sweep
        if not is_materialized.any():
            return np.asarray(scaled).T
        values = np.empty((len(columns), self.n_rows))
        values[is_materialized] = self.materialized[
            self.materialized_index[columns[is_materialized]]
        ]
        values[~is_materialized] = scaled.T
        return values

    def iter_blocks(self, columns: Ints | None = None) -> Iterator[tuple[slice, Floats]]:
        """Yield (slice into ``columns``, values) for each block. The default is all columns."""
        if columns is None and self._is_materialized:
            yield slice(None), self.materialized
            return
        columns = np.arange(len(self)) if columns is None else columns
        for block in split_blocks(len(columns), self.n_rows):
            yield block, self[columns[block]]

    def map_blocks[Result](self, function: Callable[[slice, Floats], Result]) -> list[Result]:
        """Apply ``function(slice, values)`` to each block of columns, in threads."""

        def apply_to_block(block: slice) -> Result:
            return function(
                block, self.materialized[block] if self._is_materialized else self[indices[block]]
            )

        indices = np.arange(len(self))
        return map_in_threads(apply_to_block, split_blocks(len(self), self.n_rows))

    def multiply(self, beta: Floats, columns: Ints | None = None) -> Floats:
        """Return Xβ. The last axis of ``beta`` corresponds to ``columns``, by default all."""
        if (
            columns is None
            and beta.ndim == 1
            and 4 * len(nonzero := (beta != 0).nonzero()[0]) < len(beta)
        ):
            beta, columns = beta[nonzero], nonzero
        if columns is not None and len(columns) * self.n_rows <= BLOCK_ELEMENTS:
            return beta @ self[columns]
        products = (beta[..., block] @ values for block, values in self.iter_blocks(columns))
        total = next(products, None)
        return np.zeros((*beta.shape[:-1], self.n_rows)) if total is None else sum(products, total)

    def multiply_transposed(self, vectors: Floats) -> Floats:
        """Return X' ``vectors``, whose first axis corresponds to the rows."""
        return np.concatenate(self.map_blocks(lambda _, values: values @ vectors))

    def optimize_layout(self, reads_few_columns: bool) -> Self:
        """Return the columns in the fastest memory layout, if the copy is worth its memory.

        In a row-major X every entry of a column is a cache miss, which is acceptable only if a
        sweep ``reads_few_columns``.
        """
        X = self.X
        if not isinstance(X, np.ndarray) or not X.size:
            return self
        dtype, is_large = _DTYPES[self._kind], X.nbytes > MAX_COPY_BYTES
        has_dtype = X.dtype == dtype or (dtype is np.int8 and X.dtype.itemsize == 1)
        if is_large and has_dtype:
            keeps_row_major = reads_few_columns or 2 * X.nbytes > get_available_memory()
            if X.flags.f_contiguous or (X.flags.c_contiguous and keeps_row_major):
                return self
        if dtype is not np.float64:
            return attrs.evolve(self, X=np.asfortranarray(X, dtype))
        materialized = np.empty((len(self), self.n_rows), np.float32 if is_large else float)
        for block, values in self.iter_blocks():
            materialized[block] = values
        return self.from_array(materialized)

    @cached_property
    def layout(self) -> Layout:
        """The view that the compiled sweep reads. Call `optimize_layout` first."""
        X, (n, p) = self.X, self.X.shape
        values: dict[int, Any] = dict.fromkeys(_DTYPES, np.empty(0))
        kind, strides, rows, starts = self._kind, (1, n), np.empty(0), np.empty(0)
        if kind == SPARSE:
            values[FLOAT64], rows, starts = X.data, X.indices, X.indptr
        else:
            strides = strides if X.flags.f_contiguous else (p, 1)
            values[kind] = X.ravel(order="K").view(_DTYPES[kind])
        float64, float32, int8 = (
            to_read_only(values[key], dtype) for key, dtype in _DTYPES.items()
        )
        return Layout(
            *(kind, float64, float32, int8, *strides),
            *(to_read_only(rows, np.int32), to_read_only(starts, np.int64)),
            *(to_read_only(self.center, float), to_read_only(1 / self.scale, float)),
            *(
                to_read_only(self.materialized_index, np.int64),
                to_read_only(self.materialized, float),
            ),
        )

    @property
    def _is_materialized(self) -> bool:
        """Whether ``materialized`` holds all the columns, in order."""
        return bool(len(self.materialized) == len(self) == self.materialized_index[-1] + 1)

    @cached_property
    def _kind(self) -> int:
        """The narrowest storage format that represents every value exactly."""
        X = self.X
        if not isinstance(X, np.ndarray):
            return SPARSE
        if X.dtype.kind == "f":
            return FLOAT32 if X.dtype.itemsize <= 4 else FLOAT64
        max_magnitude = max(int(X.max()), -int(X.min()))
        return INT8 if max_magnitude < 2**7 else FLOAT32 if max_magnitude < 2**24 else FLOAT64

    def __getstate__(self) -> dict[str, Any]:
        # The layout is made of views, which a pickle would copy and make writeable.
        return attrs.asdict(self, recurse=False)
