"""PSIS leave-one-out, K-fold and held-out evaluation, model comparison and rule agreement."""

import json

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import vsusp
from validation.study import fit_quietly
from vsusp.evaluation import agreement
from vsusp.evaluation.psis import compute_psis_weights
from vsusp.results.prediction.folds import assign_folds

FAST_OPTIONS = {"draws": 200, "burnin": 100, "chains": 2, "random_state": 1}
FLAT_PRIOR = {"name": "ridge", "scale": 1e3}
rng = np.random.default_rng(5)
X = rng.standard_normal((80, 5))
y = X[:, :2] @ [2, -1] + rng.standard_normal(80)


@pytest.fixture(scope="module")
def fit():
    return fit_quietly(X, y, **FAST_OPTIONS)


@pytest.fixture(scope="module")
def flat_prior_fit():
    return fit_quietly(X, y, prior=FLAT_PRIOR, **FAST_OPTIONS | {"draws": 2000})


def compute_exact_predictive(train, test):
    """Return the Student-t predictive log density and mean under a nearly flat conjugate prior."""
    A, B = (np.c_[np.ones(len(rows)), X[rows]] for rows in (train, test))
    inverse = np.linalg.inv(A.T @ A)
    coefficients, df = inverse @ A.T @ y[train], len(train) - 1
    variance = (
        np.sum((y[train] - A @ coefficients) ** 2) / df * (1 + np.sum(B @ inverse * B, axis=1))
    )
    return stats.t.logpdf(y[test], df, B @ coefficients, np.sqrt(variance)), B @ coefficients


def test_loo_matches_exact_leave_one_out(flat_prior_fit):
    exact = [compute_exact_predictive(np.delete(np.arange(80), i), [i]) for i in range(80)]
    density, mean = np.array(exact)[:, :, 0].T
    result = flat_prior_fit.loo().first
    np.testing.assert_allclose(result.pointwise, density, atol=0.1)
    assert result.elpd == pytest.approx(density.sum(), abs=0.4)
    assert result.scores["rmse"] == pytest.approx(np.sqrt(np.mean((y - mean) ** 2)), rel=0.005)
    assert 5 < result.effective_parameters < 9 and result.high_pareto_k == 0


def test_psis_weights_are_shift_invariant():
    log_density = -np.random.default_rng(0).exponential(0.5, (4000, 20))
    weights, pareto_k = compute_psis_weights(log_density)
    assert pareto_k.mean() == pytest.approx(0.5, abs=0.1)
    for shift in (-2000, 2000):
        np.testing.assert_allclose(compute_psis_weights(log_density + shift)[0], weights, atol=1e-8)


def test_loo_warns_on_high_pareto_k():
    with pytest.warns(vsusp.VsuspWarning, match="Pareto k"):
        result = fit_quietly(
            X, y + 50 * (np.arange(80) == 7), likelihood="gaussian", **FAST_OPTIONS
        ).loo()
    assert np.nanargmax(result.first.pareto_k) == 7


def test_kfold_pointwise_density_matches_closed_form(flat_prior_fit):
    expected = np.empty(80)
    for test in assign_folds(flat_prior_fit, 4, np.random.default_rng(3)):
        expected[test] = compute_exact_predictive(np.delete(np.arange(80), test), test)[0]
    np.testing.assert_allclose(
        flat_prior_fit.cross_validate(folds=4, random_state=3).first.pointwise, expected, atol=0.1
    )


def test_kfold_repeats_selection_in_each_fold():
    data = np.random.default_rng(0).standard_normal((40, 201))
    null_fit = fit_quietly(data[:, 1:], data[:, 0], prior="horseshoe", **FAST_OPTIONS)
    fixed_size_rule = {"name": "projection", "size": 5}
    result = null_fit.cross_validate({"default": "default", "five": fixed_size_rule}, folds=4)
    assert result["default"].size < 2 and result["five"].size == 5
    assert len(result["five"].selected_share) > 8
    assert result["five"].scores["rmse"] > 0.95 * data[:, 0].std()
    json.dumps(result.to_dict(), allow_nan=False)


def test_kfold_with_column_constant_in_fold():
    singleton_fit = fit_quietly(np.c_[X, np.arange(80) == 3], y, **FAST_OPTIONS)
    rules = ["default", "lasso_cv", {"name": "projection", "validate": "posterior"}]
    assert np.isfinite(singleton_fit.cross_validate(rules, folds=3).to_frame()["elpd"]).all()
    assert singleton_fit.select("projection", folds=3).count == 2


def test_kfold_is_independent_of_n_jobs(fit):
    serial = fit.cross_validate("default", folds=3)
    with joblib.parallel_config("threading"):
        parallel = fit.cross_validate("default", folds=3, n_jobs=2)
    np.testing.assert_array_equal(serial["default"].pointwise, parallel["default"].pointwise)


def test_kfold_on_dask_matches_serial(fit):
    distributed = pytest.importorskip("dask.distributed")
    serial = fit.cross_validate("default", folds=2)
    cluster = {"processes": False, "n_workers": 1, "threads_per_worker": 2}
    with distributed.Client(dashboard_address=None, **cluster), joblib.parallel_config("dask"):
        remote = fit.cross_validate("default", folds=2)
    np.testing.assert_array_equal(serial["default"].pointwise, remote["default"].pointwise)


def test_folds_stratify_rare_events():
    event = y > np.sort(y)[-9]
    fit = fit_quietly(X, event, likelihood="logistic", **FAST_OPTIONS | {"draws": 60, "burnin": 60})
    assert [event[rows].sum() for rows in assign_folds(fit, 4, np.random.default_rng(0))] == [2] * 4
    assert fit.cross_validate("default", folds=4).scores["auc"] > 0.8


def test_evaluate_held_out_rows():
    table = pd.DataFrame(X, columns=list("abcde")).assign(y=y, train=np.arange(80) < 60)
    fit = fit_quietly(table, "y", split="train", **FAST_OPTIONS)
    means = fit.intercept_draws.reshape(-1, 1) + fit.pooled_draws() @ X[60:].T
    density = stats.norm.logpdf(y[60:], means, np.sqrt(fit.sigma2_draws.reshape(-1, 1)))
    for result in (fit.evaluate(), fit.evaluate(table[60:])):
        np.testing.assert_allclose(result.first.pointwise, special.logsumexp(density, 0, 1 / 400))
        assert result.scores["rmse"] == pytest.approx(np.mean((y[60:] - means.mean(0)) ** 2) ** 0.5)


def test_compare_uses_paired_differences(flat_prior_fit):
    reduced_fit = fit_quietly(X[:, 1:], y, prior=FLAT_PRIOR, **FAST_OPTIONS | {"draws": 2000})
    frame = vsusp.compare({"without x1": reduced_fit, "all": flat_prior_fit}).to_frame()
    differences = reduced_fit.loo().first.pointwise - flat_prior_fit.loo().first.pointwise
    assert frame.loc["all", "difference"] == 0
    assert frame.loc["without x1", "difference"] == pytest.approx(differences.sum())
    assert frame.loc["without x1", "difference_se"] == pytest.approx(80 * stats.sem(differences))
    kfold_comparison = vsusp.compare(
        [flat_prior_fit, reduced_fit], "kfold", folds=2, rules="default"
    )
    assert list(kfold_comparison.models) == [
        "ridge",
        "ridge: default",
        "ridge (2)",
        "ridge (2): default",
    ]


def test_evaluation_rejects_invalid_requests(fit, flat_prior_fit):
    with pytest.raises(vsusp.DataError, match="different responses"):
        vsusp.compare(
            [flat_prior_fit, fit_quietly(X, -y, prior=FLAT_PRIOR, **FAST_OPTIONS | {"draws": 2000})]
        )
    with pytest.raises(vsusp.OptionError, match="cross_validate"):
        vsusp.compare([fit.select()])
    with pytest.raises(vsusp.OptionError, match="no held-out rows"):
        fit.evaluate()
    with pytest.raises(vsusp.OptionError, match="cannot be refitted"):
        vsusp.from_draws(fit.coefficient_draws, X=X, y=y).cross_validate()
    with pytest.raises(vsusp.OptionError, match="folds must be"):
        fit.cross_validate(folds=1)


def test_agreement_votes_and_jaccard(fit):
    selections = {str(size): fit.select("projection", size=size) for size in (0, 1, 2)}
    result = agreement(selections)
    assert result.names == ("x1", "x2") and result.votes.tolist() == [2, 1]
    np.testing.assert_allclose(result.jaccard, [[1, 0, 0], [0, 1, 0.5], [0, 0.5, 1]])
    assert result.to_dict()["selected"] == {"0": [], "1": ["x1"], "2": ["x1", "x2"]}
    assert "none chose" in agreement({"0": selections["0"]}).summary()
    assert fit.agreement().unanimous[0] == "x1"


def test_null_model_kfold_auc_is_half():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((43, 3)), np.arange(43) % 3 == 0
    fit = vsusp.fit(X, y, likelihood="logistic", draws=100, burnin=20, chains=1, random_state=1)
    evaluation = fit.cross_validate({"nothing": {"name": "top", "count": 0}}, n_jobs=1)
    assert evaluation.models["nothing"].scores["auc"] == 0.5
