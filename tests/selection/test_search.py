"""Forward search for projection predictive selection, and the cross-validated lasso."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso as ReferenceLasso

import vsusp
from vsusp.selectors.tools.excess_risk import estimate_correlation_shrinkage
from vsusp.selectors.tools.lasso import LassoSolver
from vsusp.selectors.tools.projection_search import ProjectionSearch

SIGNALS = ("x1", "x2", "x3")


def compute_brute_force_path(fit, X, step_count):
    variables, shrinkage = fit.variables, estimate_correlation_shrinkage(fit.design)
    path = np.flatnonzero(variables.always).tolist()
    S = (1 - shrinkage) * np.corrcoef(X.T) + shrinkage * np.eye(X.shape[1])
    mean = fit.coefficients * X.std(axis=0)

    def compute_loss(subset):
        columns, difference = variables.get_columns(subset), mean.copy()
        difference[columns] -= np.linalg.solve(S[np.ix_(columns, columns)], S[columns] @ mean)
        return difference @ S @ difference

    for _ in range(step_count):
        remaining = [j for j in range(len(variables)) if j not in path]
        path.append(min(remaining, key=lambda j: compute_loss([*path, j])))
    return [variables.names[j] for j in path[-step_count:]]


@pytest.mark.parametrize("row_count", [60, 20])
def test_forward_search_matches_brute_force(quick_fit, row_count):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((row_count, 25)) + rng.standard_normal((row_count, 1))
    group = np.array(list("abc"))[np.arange(row_count) % 3]
    table = pd.DataFrame(X).add_prefix("v").assign(group=group)
    y = X[:, :4] @ [2, -2, 1, 1] + 3 * (group == "b") + rng.standard_normal(row_count)
    fit = quick_fit(table, y, prior="ridge", always="v9")
    path = fit.select("projection", size=7).path["variable"][1:]
    assert "group" in path
    assert path == compute_brute_force_path(fit, fit.design.X, 7)


def test_forward_search_is_monotone_and_stops_at_rank(quick_fit):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((20, 6)) @ rng.standard_normal((6, 40))
    X[:, 1] = X[:, 0] + 0.014 * X[:, 2]
    fit = quick_fit(X, X[:, 0] + rng.standard_normal(20), prior="horseshoe")
    explained = fit.select("projection").path["explained"]
    assert len(explained) == 1 + 6
    assert (np.diff(explained) >= 0).all() and explained[-1] == pytest.approx(1)


def test_forward_search_with_near_collinear_columns(quick_fit, base_data):
    X, y = base_data
    X = np.c_[X, X[:, 0] + 0.014 * np.random.default_rng(0).standard_normal(100)]
    fit = quick_fit(X, y)
    for rule in ("default", "projection"):
        selection = fit.select(rule)
        assert selection.count == 3 and np.isfinite(selection.predict(X).upper).all()
    assert (np.diff(selection.path["explained"]) >= 0).all()


@pytest.mark.parametrize("validate", ["kfold", "posterior"])
def test_projection_size_with_signals_and_pure_noise(quick_fit, base_data, base_fit, validate):
    assert base_fit.select("projection", validate=validate).selected_names == SIGNALS
    null_fit = quick_fit(
        base_data[0], np.random.default_rng(0).standard_normal(100), prior="horseshoe"
    )
    assert null_fit.select("projection", validate=validate).count == 0


def test_projection_size_from_test_set(base_data, base_fit):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 8))
    y = X[:, :3] @ [2, -1.5, 1] + rng.standard_normal(200)
    selection = base_fit.select("projection", test=(X, y))
    assert selection.selected_names == SIGNALS
    evaluation = base_fit.evaluate(X, y, rules={"two": {"name": "projection", "size": 2}})
    loss = evaluation["two"].elpd - evaluation.elpd
    assert selection.path["elpd_difference"][2] == pytest.approx(loss, rel=0.05)


def test_projection_of_external_draws_requires_only_predictors(base_data, base_fit):
    fit = vsusp.from_draws(base_fit.coefficient_draws, X=base_data[0])
    assert fit.select("projection").selected_names == SIGNALS
    with pytest.raises(vsusp.OptionError, match="to cross-validate"):
        fit.select("projection", validate="kfold")


def test_projection_warns_at_max_size(quick_fit):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 15))
    fit = quick_fit(X, X[:, :10].sum(axis=1) + rng.standard_normal(100))
    with pytest.warns(vsusp.VsuspWarning, match="cap of 3"):
        assert fit.select("projection", max_size=3).count == 3
    assert fit.select("projection").count == 10


def test_heredity_adds_main_effects_first(quick_fit, base_data):
    X, y = base_data
    table = pd.DataFrame(X[:, 3:7], columns=list("abcd")).assign(y=0.3 * y + 3 * X[:, 3] * X[:, 4])
    fit = quick_fit(table, None, formula="y ~ a * b + c + d")
    assert fit.select("projection").selected_names == ("a:b",)
    selection = fit.select("projection", heredity=True)
    assert selection.path["variable"][1:4] == ["a", "b", "a:b"] and selection.count == 3


def test_logistic_search_decreases_divergence(quick_fit, base_data):
    X, y = base_data
    fit = quick_fit(X, y > 0, likelihood="logistic", prior="horseshoe", draws=100, burnin=50)
    search = ProjectionSearch(fit)
    divergences = [search.divergence, *(search.divergence for _ in search.iter_steps())]
    assert search.forward.variables[:3] == [0, 1, 2] and (np.diff(divergences) < 1e-9).all()
    elpd_differences = fit.select("projection", folds=3, max_size=5).path["elpd_difference"]
    assert elpd_differences[0] < -20 and elpd_differences[3] > elpd_differences[0] / 4


@pytest.mark.parametrize("shape", [(200, 10), (40, 400)])
def test_lasso_matches_sklearn(quick_fit, shape):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape)
    y = X[:, :3] @ [2, -1.5, 1] + rng.standard_normal(len(X))
    fit = quick_fit(X, y, draws=10, burnin=10)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    counts = []
    for penalty in ("min", "1se"):
        selection = fit.select("lasso_cv", penalty=penalty, folds=5)
        alpha = selection.settings["penalty"] * np.abs(Z.T @ y).max() / len(y)
        expected = ReferenceLasso(alpha, tol=1e-10, max_iter=100_000).fit(Z, y).coef_
        np.testing.assert_allclose(selection.scores["lasso_effect"], np.abs(expected), atol=2e-3)
        counts.append(selection.count)
    assert counts[0] >= counts[1] >= 3


def test_logistic_lasso_satisfies_kkt_with_unpenalized_column(quick_fit, base_data):
    X, y = base_data
    fit = quick_fit(X, y > 0, likelihood="logistic", always="x8", draws=10, burnin=10)
    solutions = LassoSolver(fit.design, fit.likelihood, 1.0).solve(np.array([0.1, 0.05]))
    coefficients = np.zeros(8)
    coefficients[solutions.columns] = solutions.coefficients[-1]
    residual = (y > 0) - 1 / (1 + np.exp(-solutions.intercepts[-1] - X @ coefficients))
    gradient = fit.design.compute_cross_products(residual) / 100
    np.testing.assert_allclose(gradient[:3], 0.05 * np.sign(coefficients[:3]), atol=1e-4)
    assert np.abs(gradient).max() < 0.0501 and abs(gradient[7]) < 1e-4
    assert set(SIGNALS) <= set(fit.select("lasso_cv", folds=3).selected_names)


def test_lasso_rejects_unknown_shape_parameter(quick_fit, base_data):
    with pytest.raises(vsusp.OptionError, match="'student_t'"):
        quick_fit(*base_data, likelihood="student_t", draws=10, burnin=10).select("lasso_cv")
