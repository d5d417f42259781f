"""DSS: the exact lasso path against coordinate descent, and the variation-explained criterion."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import vsusp
from vsusp.linalg.lasso_path import compute_kkt_violations, trace_lasso_path

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")


def draw_correlated_predictors(rng, n, p):
    return rng.normal(size=(n, p)) + 1.5 * rng.normal(size=(n, 1))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(2, 30), st.integers(1, 45), st.booleans(), st.integers(0, 1000))
def test_lasso_path_knots_satisfy_kkt(n, p, has_duplicates, seed):
    rng = np.random.default_rng(seed)
    columns = draw_correlated_predictors(rng, n, p) * rng.standard_cauchy(p)
    if has_duplicates:
        columns = np.c_[columns, columns[:, :2], -columns[:, :1]]
    gram = columns.T @ columns
    target = gram.sum(axis=1)
    path = list(trace_lasso_path(target, lambda rows: gram[rows]))
    assert path[-1].penalty == 0 and not len(path[0].active)
    for knot in path:
        gradient = 2 * (gram @ knot.solution - target)
        assert (
            compute_kkt_violations(knot.solution, gradient, knot.penalty).max()
            <= 1e-7 * path[0].penalty
        )
        assert len(knot.active) <= n


@pytest.mark.parametrize("penalty", [0, 0.003, 0.1, 2, 1e4])
@pytest.mark.parametrize("shape", [(40, 12), (15, 600)])
def test_explicit_penalty_matches_coordinate_descent(penalty, shape):
    rng = np.random.default_rng(0)
    X = draw_correlated_predictors(rng, *shape) * rng.lognormal(size=shape[1]) + 7
    draws = rng.normal(size=(4, shape[1])) * 0.01
    draws[:, :6] *= 100
    selection = vsusp.from_draws(draws, X=X).select("dss", penalty=penalty)
    descent = vsusp.dss(X - X.mean(axis=0), draws.mean(axis=0), penalty, tol=1e-12)
    assert descent.converged and selection.settings["optimality_error"] < 1e-10
    assert selection.selected.tolist() == descent.selected.tolist()
    assert_allclose(selection.scores["kept_share"], descent.scores["kept_share"], atol=1e-6)


@pytest.mark.parametrize("null_count", [0, 520], ids=["tall", "wide"])
@pytest.mark.parametrize("nonzero_fraction", [1.0, 0.05], ids=["continuous", "sparse"])
def test_dss_size_follows_variation_explained(nonzero_fraction, null_count):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(draw_correlated_predictors(rng, 80, 7) + 3, columns=list("abcdefg"))
    table["site"] = rng.choice(list("pqrs"), 80)
    table = table.join(pd.DataFrame(rng.normal(size=(80, null_count))).add_prefix("null"))
    weights = rng.uniform(0.5, 2, 80)
    beta = np.r_[3, 2, -1, np.zeros(4), 3, -2, 2, np.zeros(null_count)]
    sd = np.where(beta != 0, 0.1, 0.002 * (rng.random((200, len(beta))) < nonzero_fraction))
    fit = vsusp.from_draws(
        rng.normal(beta, sd),
        X=table,
        sigma2=rng.uniform(0.8, 1.2, 200),
        always="a",
        weights=weights,
    )
    selection = fit.select("dss")
    assert selection.selected_names == ("a", "b", "c", "site")

    X = np.sqrt(weights)[:, None] * np.c_[np.ones(80), fit.design.X]
    X = X[:, 2:] - X[:, :2] @ np.linalg.lstsq(X[:, :2], X[:, 2:])[0]
    draws, mean = fit.pooled_draws()[:, 1:], fit.coefficients[1:]

    def compute_explained(gamma):
        signal, error = (
            np.sum((coefficients @ X.T) ** 2, axis=1) for coefficients in (draws, draws - gamma)
        )
        return signal / (signal + 80 * fit.sigma2_draws.ravel() + error)

    target, path = compute_explained(mean).mean(), selection.path
    assert selection.settings["full_explained"] == pytest.approx(target)
    for row, penalty in enumerate(path["penalty"][:8]):
        fractions = fit.select("dss", penalty=penalty).scores["kept_share"]
        values = compute_explained(mean * fractions[fit.variables.variable_indices][1:])
        actual = [path[name][row] for name in ("explained", "explained_lower", "explained_upper")]
        assert_allclose(actual, [values.mean(), *np.quantile(values, [0.05, 0.95])], rtol=1e-6)
    assert selection.settings["size"] == path["size"][path["explained_upper"] >= target].min() == 3


def test_dss_keeps_significant_signal_with_low_r2():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(1000, 5))
    fit = vsusp.fit(X, 0.25 * X[:, 2] + rng.normal(size=1000), draws=300, chains=1, random_state=0)
    selection = fit.select("dss")
    assert selection.path["explained_upper"][0] > selection.settings["full_explained"]
    assert selection.selected.tolist() == [2]
