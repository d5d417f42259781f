"""Forward selection and row compression agree with direct least squares."""

import numpy as np
import pytest

from vsusp.linalg.forward_selection import PivotedCholesky, run_matching_pursuit
from vsusp.linalg.row_compression import GramRoot, build_pseudo_observations, compress_rows


@pytest.fixture
def X():
    """40 rows and 6 columns of rank 5."""
    values = np.random.default_rng(0).normal(size=(40, 5))
    return np.column_stack([values, values[:, 0] - values[:, 1]])


def test_pivoted_cholesky_matches_least_squares(X):
    y, gram, pivots = np.sin(np.arange(len(X))), X.T @ X, [3, 0, 1]
    cholesky = PivotedCholesky(np.diag(gram), X.T @ y)
    for column in pivots:
        cholesky.add_column(column, gram[column])
    residualizer = np.eye(len(X)) - X[:, pivots] @ np.linalg.pinv(X[:, pivots])
    assert cholesky.columns == pivots
    assert cholesky.residual_cross == pytest.approx(X.T @ residualizer @ y)
    assert cholesky.residual_squares == pytest.approx(np.diag(X.T @ residualizer @ X))
    assert cholesky.explained_squares == pytest.approx(y @ y - y @ residualizer @ y)


def test_pivoted_cholesky_bounds_loadings_of_indefinite_matrix():
    gram = np.array([[1, 1, 0.9], [1, 1, -0.9], [0.9, -0.9, 1]])
    cholesky = PivotedCholesky(np.ones(3), np.ones(3))
    for column in range(3):
        cholesky.add_column(column, gram[column], min_pivot=0.05, max_loading=1)
    assert np.abs(cholesky.loadings).max() <= 1


def test_matching_pursuit_applies_each_targets_rows_and_limits(X):
    targets = np.tile(5 * X[:, [2]] + X[:, [4]], 4)
    is_observed, is_excluded = np.ones(targets.shape, bool), np.zeros((6, 4), bool)
    targets[:10, 0], is_observed[:10, 0], is_excluded[4, 3] = np.nan, False, True
    selected = run_matching_pursuit(
        X, targets, is_observed, np.full(4, 0.5), np.array([5, 1, 0, 5]), is_excluded
    )
    assert selected == [[2, 4], [2], [], [2]]


def test_gram_root_reveals_rank(X):
    root = GramRoot(X.T @ X, rtol=1e-12)
    basis = X @ root.whitening
    assert root.factor @ root.factor.T == pytest.approx(X.T @ X)
    assert basis.T @ basis == pytest.approx(np.eye(5))


def test_compress_rows_is_invariant_to_column_units(X):
    units = np.geomspace(1e-9, 1e9, 6)[:, None]
    columns = X.T * units
    basis, coordinates = compress_rows(columns, np.sum(columns**2, axis=1))
    assert basis @ basis.T == pytest.approx(np.eye(5))
    assert coordinates @ basis / units == pytest.approx(X.T)


def test_pseudo_observations_preserve_means_and_cross_products(X):
    center = X.mean(axis=0)
    gram = (X - center).T @ (X - center)
    root = GramRoot(np.corrcoef(X.T), rtol=1e-12).factor.T
    rows, weights = build_pseudo_observations(root, center, np.sqrt(np.diag(gram)), len(X))
    assert weights @ rows / len(X) == pytest.approx(center)
    assert (rows - center).T * weights @ (rows - center) == pytest.approx(gram)
