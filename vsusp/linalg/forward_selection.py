"""Forward selection for least squares, by incremental orthogonalisation.

`PivotedCholesky` works on cross-products, and gives every column's exact gain at the cost of one
Gram row per step. `run_matching_pursuit` works on the rows, for many responses at once.
"""

import numpy as np

from vsusp.arrays import Bools, Floats, Ints, Matrix, split_blocks, to_dense
from vsusp.linalg.matrices import compute_moments


class PivotedCholesky:
    """A partial Cholesky factorisation of Z'Z, with the regression of y on the pivot columns.

    The caller chooses the pivots. Adding column j reduces the residual sum of squares by
    ``residual_cross[j] ** 2 / residual_squares[j]``.

    Attributes:
        columns: The pivot columns, in order.
        loadings: Q'Z, of shape (pivot, column), for the orthonormal basis Q of those columns.
        residual_squares: Each column's squared norm orthogonal to Q; initially diag(Z'Z).
        residual_cross: Z'r, for the residual r of y on Q; initially Z'y.
        explained_squares: ‖Q'y‖².
    """

    def __init__(self, squared_norms: Floats, cross_products: Floats) -> None:
        self.columns: list[int] = []
        self.loadings = np.empty((0, len(squared_norms)))
        self.residual_squares, self.residual_cross = squared_norms, cross_products
        self.explained_squares = 0.0

    def add_column(
        self, column: int, gram_row: Floats, min_pivot: float = 0.0, max_loading: float = np.inf
    ) -> None:
        """Pivot on ``column``, whose row of Z'Z is ``gram_row``.

        ``min_pivot`` bounds its squared norm from below, and ``max_loading`` the new loadings'
        magnitudes from above. They keep the factorisation finite if Z'Z is indefinite.
        """
        norm = np.sqrt(max(self.residual_squares[column], min_pivot))
        loading = (gram_row - self.loadings[:, column] @ self.loadings) / norm
        loading.clip(-max_loading, max_loading, out=loading)
        coordinate = self.residual_cross[column] / norm
        self.residual_cross = self.residual_cross - coordinate * loading
        self.explained_squares += coordinate**2
        self.residual_squares = self.residual_squares - loading**2
        self.residual_squares[column] = 0.0
        self.loadings = np.vstack([self.loadings, loading])
        self.columns.append(column)


def project_out(values: Floats, basis: Floats) -> Floats:
    """Residualise ``values`` (a vector, or columns) on the orthonormal columns of ``basis``."""
    return values - basis @ (basis.T @ values)


def run_matching_pursuit(
    X: Matrix,
    targets: Floats,
    is_observed: Bools,
    min_r_squared: Floats,
    max_sizes: Ints,
    is_excluded: Bools | None = None,
) -> list[list[int]]:
    """Select columns of ``X`` for each target by orthogonal matching pursuit, with an intercept.

    Each step takes the column most correlated with the residual, in one pass for all targets.

    Args:
        X: The candidate columns, dense or CSC.
        targets: The responses, of shape (row, target).
        is_observed: The rows on which each target is fitted, of the same shape.
        min_r_squared: Per target, the partial R² that a column must exceed for the search to go on.
        max_sizes: Per target, the maximum number of columns.
        is_excluded: The ineligible columns, of shape (column, target).
    """
    n, p = X.shape
    center, norm = compute_moments(X, np.ones(n))
    norm[norm == 0] = np.inf
    selected: list[list[int]] = [[] for _ in max_sizes]
    bases = [rows[:, None] / np.sqrt(max(1, rows.sum())) for rows in is_observed.T]

    def residualize(values: Floats, target: int) -> Floats:
        values = np.where(is_observed[:, target], values, 0)
        return project_out(values / (np.abs(values).max() or 1.0), bases[target])

    residuals = np.column_stack([residualize(y, target) for target, y in enumerate(targets.T)])
    pending = np.flatnonzero(max_sizes).tolist()
    while pending:
        pending_residuals = residuals[:, pending]
        products = [to_dense(X[:, block]).T @ pending_residuals for block in split_blocks(p, n)]
        scores = np.abs(np.vstack(products)) / norm[:, None]
        if is_excluded is not None:
            scores[is_excluded[:, pending]] = -1
        for target, best in zip(pending.copy(), scores.argmax(axis=0).tolist(), strict=True):
            residual = residuals[:, target]
            column = (to_dense(X[:, [best]])[:, 0] - center[best]) / norm[best]
            direction = residualize(column, target)
            squared_norm, rss = direction @ direction, residual @ residual
            if improves := (
                squared_norm > 1e-10
                and rss > 1e-20
                and (is_excluded is None or not is_excluded[best, target])
                and (direction @ residual) ** 2 > min_r_squared[target] * squared_norm * rss
            ):
                selected[target].append(best)
                bases[target] = np.column_stack([bases[target], direction / np.sqrt(squared_norm)])
                residual -= direction * (direction @ residual) / squared_norm
            if not improves or len(selected[target]) >= max_sizes[target]:
                pending.remove(target)
    return selected
