"""Forward selection of a design's variables, each of which may have several columns."""

from collections.abc import Iterable

import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.data.design.design import Design
from vsusp.linalg.forward_selection import PivotedCholesky
from vsusp.results.projection.projection import RANK_TOLERANCE, shrink_gram

TIE_TOLERANCE = 1e-7
"""Relative tolerance within which gains are tied. The variable of lower index is preferred."""
MAX_PREFETCH_COLUMNS = 48
"""Gram rows prefetched per pass over X, which costs little more for many columns than for one."""


class GramCache:
    """Z'Z, precomputed if X is tall, and otherwise computed by rows on demand."""

    def __init__(self, design: Design) -> None:
        self.design = design
        is_tall = design.n_columns <= min(design.X.shape[0], 1000)
        self._full = design.compute_gram(np.arange(design.n_columns)) if is_tall else None
        self._row_cache: dict[int, Floats] = {}

    def get_submatrix(self, columns: Ints) -> Floats:
        full = self._full
        return self.design.compute_gram(columns) if full is None else full[np.ix_(columns, columns)]

    def get_row(self, column: int, prefetch: Ints) -> Floats:
        """Return row ``column`` of Z'Z. A cache miss also computes the rows in ``prefetch``."""
        if self._full is not None:
            return self._full[column]
        if column not in self._row_cache:
            columns = np.union1d(prefetch, [column])
            rows = self.design.compute_cross_products(self.design.standardized(columns)).T
            self._row_cache = dict(zip(columns.tolist(), rows, strict=True))
        return self._row_cache[column]


class ForwardSelection(PivotedCholesky):
    """The least-squares regression of y on a growing set of variables, given Z'y.

    It starts with the variables in ``always`` and ``selected``. Adding a column costs at most one
    pass over X, or none if X is tall, and no p × p matrix is made for a wide one. With
    ``shrinkage``, every correlation in Z'Z is first multiplied by 1 − ``shrinkage``.

    Attributes:
        variables: The variables added so far. Their linearly independent columns are the pivots.
    """

    def __init__(
        self,
        gram: GramCache,
        cross_products: Floats,
        selected: Iterable[int] = (),
        shrinkage: float = 0.0,
    ) -> None:
        self.gram, self.shrinkage = gram, shrinkage
        self.design = design = gram.design
        super().__init__(np.where(design.is_constant, 0.0, design.n_observations), cross_products)
        self.variables: list[int] = []
        self._tolerance = RANK_TOLERANCE * design.n_observations
        self._prefetch: Ints = np.empty(0, np.int64)
        sizes = design.variables.sizes
        self._factors = []
        for size in np.unique(sizes[sizes > 1]):
            members = np.flatnonzero(sizes == size)
            columns = design.variables.get_columns(members).reshape(-1, size)
            grams = np.array(
                [shrink_gram(gram.get_submatrix(block), shrinkage) for block in columns]
            )
            self._factors.append((members, columns, grams))
        for variable in design.variables.prepend_always(selected).tolist():
            self.add_variable(variable)

    def add_variable(self, variable: int) -> None:
        self.variables.append(variable)
        for column in self.design.variables.get_columns([variable]).tolist():
            if self.residual_squares[column] > self._tolerance:
                products = self.gram.get_row(column, self._prefetch[: len(self.columns)])
                shrunk_products = (1 - self.shrinkage) * products
                shrunk_products[column] = products[column]
                self.add_column(column, shrunk_products)

    def compute_gains(self) -> Floats:
        """Return each variable's reduction in r'r if added; −1 if it is already in the span."""
        starts, residual_cross = self.design.variables.starts, self.residual_cross
        squares = self.residual_squares[starts]
        gains = np.full(len(starts), -1.0)
        np.divide(residual_cross[starts] ** 2, squares, out=gains, where=squares > self._tolerance)
        for members, columns, grams in self._factors:
            loadings = self.loadings.T[columns]
            eigenvalues, eigenvectors = np.linalg.eigh(
                grams - loadings @ loadings.transpose(0, 2, 1)
            )
            is_positive = eigenvalues > self._tolerance
            coordinates = np.einsum("fc,fcd->fd", residual_cross[columns], eigenvectors)
            total = np.sum(coordinates**2 / np.where(is_positive, eigenvalues, np.inf), axis=1)
            gains[members] = np.where(is_positive.any(axis=1), total, -1.0)
        gains[self.variables] = -1.0
        self._prefetch = starts[np.argsort(-gains)[:MAX_PREFETCH_COLUMNS]]
        return gains


def find_first_max(gains: Floats) -> int:
    """Return the first index whose gain is within `TIE_TOLERANCE` of the maximum."""
    return int(np.argmax(gains >= gains.max() - TIE_TOLERANCE * abs(gains.max())))
