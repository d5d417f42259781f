"""Dense or sparse coefficient draws, summarised in blocks without a full dense copy."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from vsusp.arrays import Floats, Matrix, split_blocks, to_dense


@attrs.frozen(eq=False, slots=False)
class CoefficientDraws:
    """Draws of the coefficients, in the user's units.

    Attributes:
        matrix: One row per draw, chains concatenated: float64, float32 when very large, or sparse
            (CSR) when most coefficients are exactly zero.
        n_chains: The number of chains, each with the same number of draws.
    """

    matrix: Matrix
    n_chains: int

    @property
    def n_pooled(self) -> int:
        return self.matrix.shape[0]

    @property
    def n_columns(self) -> int:
        return self.matrix.shape[1]

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.matrix, np.ndarray)

    def pooled(self, columns: Any = slice(None)) -> Floats:
        """Dense draws with axes (draw, predictor)."""
        return to_dense(self._by_column[:, columns])

    def by_chain(self, columns: Any = slice(None)) -> Floats:
        """Dense draws with axes (chain, draw, predictor)."""
        pooled = self.pooled(columns)
        return pooled.reshape(self.n_chains, self.n_pooled // self.n_chains, pooled.shape[1])

    def row_blocks(self) -> Iterator[Floats]:
        """Dense blocks of consecutive draws."""
        return (to_dense(self.matrix[span]) for span in split_blocks(self.n_pooled, self.n_columns))

    @cached_property
    def mean(self) -> Floats:
        return np.asarray(self.matrix.sum(axis=0, dtype=float)) / self.n_pooled

    @cached_property
    def sd(self) -> Floats:
        if self.is_sparse:
            columns = self.matrix.indices
            deviations = (self.matrix.data - self.mean[columns]) ** 2
            squares: Floats = (
                np.bincount(columns, deviations, self.n_columns)
                + self.n_pooled * (1 - self.nonzero_share) * self.mean**2
            )
        else:
            squares = np.zeros(self.n_columns)
            for rows in self.row_blocks():
                deviations = rows - self.mean
                squares += np.einsum("ij,ij->j", deviations, deviations)
        return np.sqrt(squares / max(1, self.n_pooled - 1))

    @cached_property
    def nonzero_share(self) -> Floats:
        """The fraction of draws in which each coefficient is not exactly zero."""
        if self.is_sparse:
            nonzero_columns = self.matrix.indices[self.matrix.data != 0]
            return np.bincount(nonzero_columns, minlength=self.n_columns) / self.n_pooled
        counts = [np.count_nonzero(rows, axis=0) for rows in self.row_blocks()]
        return np.sum(counts, axis=0) / self.n_pooled

    @cached_property
    def median_abs(self) -> Floats:
        if self.is_sparse:
            return self._compute_quantiles([0.5], np.abs)[0]
        result, half = np.empty(self.n_columns), self.n_pooled // 2
        for span in split_blocks(self.n_columns, 16 * self.n_pooled):
            values = np.abs(self.matrix[:, span].T, order="C", dtype=float)
            values.partition(half, axis=1)
            result[span] = values[:, : self.n_pooled - half].max(axis=1) / 2 + values[:, half] / 2
        return result

    def quantiles(self, levels: Any) -> Floats:
        """Quantiles with axes (level, predictor)."""
        return self._compute_quantiles(levels, np.asarray)

    def linear(self, X: Matrix) -> Floats:
        """Xβ for every draw, with axes (draw, row)."""
        total = np.zeros((self.n_pooled, X.shape[0]))
        used = np.flatnonzero(self.nonzero_share) if self.is_sparse else None
        count = self.n_columns if used is None else len(used)
        for span in split_blocks(count, max(X.shape[0], self.n_pooled if used is None else 0)):
            columns = span if used is None else used[span]
            total += self._by_column[:, columns] @ to_dense(X[:, columns]).T
        return total

    @cached_property
    def _by_column(self) -> Matrix:
        return self.matrix.tocsc() if self.is_sparse else self.matrix

    def _compute_quantiles(self, levels: Any, transform: Callable[[Floats], Floats]) -> Floats:
        levels = np.asarray(levels, float)
        ranks = levels * (self.n_pooled - 1)
        below, above = np.floor(ranks).astype(int), np.ceil(ranks).astype(int)
        columns = np.arange(self.n_columns)
        if self.is_sparse:
            # A column with too few non-zero draws has zero at every requested quantile.
            min_nonzero = min(below.min(), self.n_pooled - 1 - above.max())
            columns = np.flatnonzero(self.nonzero_share * self.n_pooled >= min_nonzero)
        result = np.zeros((len(levels), self.n_columns))
        for span in split_blocks(len(columns), self.n_pooled):
            values = self.pooled(columns[span] if self.is_sparse else span)
            # NumPy's vectorised sort is several times faster than np.quantile's selection.
            ordered = np.array(transform(values).T, order="C")
            ordered.sort(axis=1)
            fraction = ranks - below
            result[:, columns[span]] = (
                (1 - fraction) * ordered[:, below] + fraction * ordered[:, above]
            ).T
        return result
