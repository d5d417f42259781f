import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from vsusp import DataError, OptionError
from vsusp.data.summary_statistics.cross_products import compress_design, design_from_summary

rng = np.random.default_rng(2)
X = rng.normal(size=(500, 5)) @ rng.normal(size=(5, 5))
y = X[:, 0] + rng.normal(size=500)
weights = rng.uniform(1, 5, 500)


def compute_centered_gram(X, y, weights=None):
    Xy = np.column_stack([X, y])
    Xy = Xy - np.average(Xy, axis=0, weights=weights)
    return Xy.T @ (Xy if weights is None else Xy * weights[:, None])


def compute_summary_statistics(X, y):
    gram = compute_centered_gram(X, y)
    return gram[:-1, :-1], gram[:-1, -1], gram[-1, -1], len(y)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, lambda X: X + 1e6])
def test_compression_preserves_cross_products(
    compute_cross_products, make_design, monkeypatch, convert
):
    monkeypatch.setattr("vsusp.arrays.BLOCK_ELEMENTS", 1000)
    design = make_design(convert(X), y, weights=weights, offset=X[:, 1])
    expected = compute_centered_gram(X, y - X[:, 1], weights)
    np.testing.assert_allclose(compute_cross_products(compress_design(design)), expected, rtol=1e-8)


def test_compression_preserves_weighted_rss(make_design):
    design = make_design(X + 3, y, weights=weights, offset=X[:, 1])
    compressed = compress_design(design)
    assert compressed.X.shape == (7, 5) and compressed.n_observations == 500
    np.testing.assert_allclose(compressed.scale, design.scale)
    for intercept, *beta in rng.normal(size=(5, 6)):
        actual, expected = (
            d.outcome.weights @ (d.outcome.y - d.outcome.offset - intercept - d.X @ beta) ** 2
            for d in (compressed, design)
        )
        assert actual == pytest.approx(expected, rel=1e-11)


def test_compression_preserves_constants_duplicates_and_exact_fits(make_design):
    compressed = compress_design(
        make_design(np.column_stack([X, X[:, 0], np.full(500, 0.1)]), 2 * X[:, 1])
    )
    assert (compressed.X[:, -1] == 0.1).all() and compressed.is_constant.tolist() == [False] * 6 + [
        True
    ]
    np.testing.assert_allclose(compressed.X[:, 5], compressed.X[:, 0], atol=1e-12)
    np.testing.assert_allclose(compressed.outcome.y, 2 * compressed.X[:, 1], atol=1e-12)


def test_compression_is_scale_invariant(make_design):
    units = np.array([1e-200, 1e200, 1, 1e6, 1e-6])
    unscaled, scaled = (
        compress_design(make_design(values, y)).standardized() for values in (X, X * units)
    )
    np.testing.assert_allclose(unscaled.T @ unscaled, scaled.T @ scaled)


@pytest.mark.parametrize("n", [500, 4])
def test_summary_statistics_are_reproduced(compute_cross_products, n):
    design = design_from_summary(
        *compute_summary_statistics(X[:n], y[:n]), x_mean=np.arange(1, 6), y_mean=7.0
    )
    assert design.n_observations == n and design.outcome.weights.sum() == pytest.approx(n)
    np.testing.assert_allclose(design.center, np.arange(1, 6))
    assert design.outcome.y.mean() == pytest.approx(7)
    np.testing.assert_allclose(compute_cross_products(design), compute_centered_gram(X[:n], y[:n]))


def test_summary_accepts_named_float32_frame():
    xtx, xty, yty, n = compute_summary_statistics(X[:4], y[:4])
    frame = pd.DataFrame(xtx.astype(np.float32), list("abcde"), list("abcde"))
    design = design_from_summary(frame, xty, yty, n, always=["b"])
    assert design.variables.names == tuple("abcde") and design.variables.always[1]
    with pytest.raises(DataError, match="disagree"):
        design_from_summary(frame, pd.Series(xty, list("edcba")), yty, n)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2], [2, 1]], [0, 0], 1, 10), "not positive semi-definite"),
        (([[-1, 0], [0, 1]], [0, 0], 1, 10), "diagonal at 'x1'"),
        (([[1, 0.5], [0, 1]], [0, 0], 1, 10), "not symmetric"),
        ((np.eye(2), [0.8, 0.8], 1, 10), "negative residual variance"),
        ((np.ones((2, 2)), [0.5, -0.5], 1, 10), "xty does not fit"),
        ((np.eye(2), [0, 0], -1, 10), "yty must be positive"),
        ((np.eye(3), [0, 0, 0], 1, 3), "rank 4"),
        ((np.eye(2), [0, 0, 0], 1, 10), "xty must have shape"),
        ((np.eye(2), [0, np.nan], 1, 10), "missing"),
        ((np.eye(2), [0, 0], 1, 2.5), "whole number"),
    ],
)
def test_inconsistent_summary_statistics_raise(arguments, message):
    with pytest.raises((DataError, OptionError), match=message):
        design_from_summary(*arguments)
