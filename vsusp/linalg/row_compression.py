"""Square roots of Gram matrices, which replace many rows by a few with the same cross-products."""

import numpy as np

from vsusp.arrays import Floats


class GramRoot:
    """A rank-revealing factorisation Z'Z = V diag(s²) V' of a symmetric matrix.

    Eigenvalues up to ``atol``, or up to ``rtol`` times the largest, count as zero.

    Attributes:
        eigenvalues: All eigenvalues in ascending order, including any negative ones.
        singular_values: s, for the non-zero eigenvalues.
        vectors: V, of shape (column, rank).
    """

    def __init__(self, gram: Floats, *, atol: float = 0.0, rtol: float = 0.0) -> None:
        self.eigenvalues, vectors = np.linalg.eigh(gram)
        is_nonzero = self.eigenvalues > max(atol, rtol * float(self.eigenvalues.max(initial=0)))
        self.singular_values = np.sqrt(self.eigenvalues[is_nonzero])
        self.vectors = vectors[:, is_nonzero]

    @property
    def factor(self) -> Floats:
        """L, of shape (column, rank), such that LL' = Z'Z. The rows of L' can replace Z's."""
        return self.vectors * self.singular_values

    @property
    def whitening(self) -> Floats:
        """W, of shape (column, rank), such that ZW is an orthonormal basis of span(Z)."""
        return self.vectors / self.singular_values


def compress_rows(columns: Floats, squared_norms: Floats) -> tuple[Floats, Floats]:
    """Return an orthonormal basis (rank, row) of ``columns`` (column, row), and their coordinates.

    The rank is decided in units of ``squared_norms``, which must be positive. For residualised
    columns, pass the original ones, so that rounding error does not count as a direction.
    """
    norms = np.sqrt(squared_norms)
    root = GramRoot(columns @ columns.T / norms / norms[:, None], atol=1e-12, rtol=1e-12)
    return (root.whitening / norms[:, None]).T @ columns, root.factor * norms[:, None]


def build_pseudo_observations(
    root: Floats, center: Floats, norms: Floats, total_weight: float
) -> tuple[Floats, Floats]:
    """Equally weighted rows with the given means and norms, and the correlations root'root.

    The rows are H [0; root], where the reflection H takes the first unit vector to the constant
    one. That keeps the cross-products and makes every column sum to zero.
    """
    count, sums = len(root) + 1, root.sum(axis=0)
    rows = np.vstack([sums / np.sqrt(count), root - sums / (count - np.sqrt(count))])
    weight = total_weight / count
    return center + rows * (norms / np.sqrt(weight)), np.full(count, weight)
