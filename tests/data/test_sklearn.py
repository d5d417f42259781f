import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_estimators_nan_inf, parametrize_with_checks

import vsusp
from vsusp import DataError, OptionError
from vsusp.data.options.data_options import DataOptions
from vsusp.model.model import Model, Sampling
from vsusp.options import get_described_fields
from vsusp.sklearn import VsuspClassifier, VsuspRegressor, VsuspSelector

MINIMAL_RUN = {"draws": 30, "burnin": 30, "chains": 1, "random_state": 0}
SHORT_RUN = {"draws": 200, "burnin": 100, "chains": 1, "random_state": 0}
pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")

EXPECTED_FAILED_CHECKS = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "Draws do not agree to seven digits, and a Gaussian weight is a precision, not a count.",
)


@parametrize_with_checks(
    [VsuspRegressor(**MINIMAL_RUN), VsuspClassifier(**MINIMAL_RUN), VsuspSelector(**MINIMAL_RUN)],
    expected_failed_checks=lambda _: EXPECTED_FAILED_CHECKS,
)
def test_sklearn_estimator_checks(estimator, check):
    check(estimator)


def test_nan_inf_check_covers_unselected_columns():
    check_estimators_nan_inf("VsuspRegressor", VsuspRegressor(rule="default", **MINIMAL_RUN))


@pytest.fixture
def X(people):
    return people.drop(columns="y")


def test_regressor_matches_vsusp_fit(people, X):
    weights = np.linspace(1, 3, 60)
    model = VsuspRegressor(**SHORT_RUN).fit(X, people.y, sample_weight=weights)
    fit = vsusp.fit(people, "y", weights=weights, **SHORT_RUN)
    np.testing.assert_allclose(model.predict(X), fit.predict(people).mean)
    np.testing.assert_allclose(model.predict(people[people.columns[::-1]]), model.predict(X))
    with pytest.raises(DataError, match="no column 'age'"):
        model.predict(X.drop(columns="age"))


def test_rule_gives_sparse_model_with_intervals(people, X):
    model = VsuspRegressor("horseshoe", rule="default", **SHORT_RUN).fit(X, people.y)
    assert np.flatnonzero(model.coef_).tolist() == [0, 2, 3]
    np.testing.assert_allclose(
        model.intercept_ + model.fit_.design.X @ model.coef_, model.predict(X)
    )
    lower, upper = model.predict_interval(X, 0.8).T
    assert 0.65 < np.mean((lower < people.y) & (people.y < upper)) < 0.95


def test_grid_search_over_priors_with_text_columns(people, X):
    grid = {"prior": ["spike_slab", {"name": "ridge", "scale": 1e-3}]}
    search = GridSearchCV(VsuspRegressor(**SHORT_RUN), grid, cv=3, error_score="raise").fit(
        X, people.y
    )
    assert search.best_params_ == {"prior": "spike_slab"} and search.best_score_ > 0.6


def test_selector_passes_factor_columns_unencoded(people, X):
    text_columns = make_column_selector(dtype_exclude="number")
    encoder = make_column_transformer((OneHotEncoder(), text_columns), remainder="passthrough")
    pipeline = make_pipeline(VsuspSelector(**SHORT_RUN), encoder, LinearRegression()).fit(
        X, people.y
    )
    assert pipeline[0].get_feature_names_out().tolist() == ["age", "site"]
    assert pipeline.score(X, people.y) > 0.7
    pd.testing.assert_frame_equal(pipeline[0].transform(X[X.columns[::-1]]), X[["age", "site"]])


def test_binary_classifier_matches_oracle_logistic_regression(people, X):
    labels = pd.Series(np.where(people.y > 1, "high", "low"), dtype=object).mask(X.index == 3)
    model = VsuspClassifier(**SHORT_RUN).fit(X, labels)
    assert model.classes_.tolist() == ["high", "low"] and model.coef_[0] < 0
    is_observed, true_columns = labels.notna(), np.column_stack([X.age, X.site == "Köln"])
    oracle = LogisticRegression(C=100, max_iter=1000).fit(
        true_columns[is_observed], labels[is_observed]
    )
    assert np.abs(model.predict_proba(X) - oracle.predict_proba(true_columns)).mean() < 0.1
    assert VsuspSelector(**SHORT_RUN).fit(X, labels).fit_.likelihood.name == "logistic"


@pytest.mark.parametrize("estimator", [VsuspRegressor, VsuspClassifier, VsuspSelector])
def test_mismatched_indexes_raise(people, X, estimator):
    with pytest.raises(DataError, match="indexes"):
        estimator(**MINIMAL_RUN).fit(X, (people.y > 1).astype(int)[::-1])


def test_options_are_forwarded_to_fit(people, X):
    model = VsuspRegressor(options={"formula": "age * site"}, **MINIMAL_RUN).fit(X, people.y)
    assert model.fit_.variable_names == ("age", "site", "age:site")
    with pytest.raises(OptionError, match="'draws'"):
        VsuspRegressor(draws=9, options={"draws": 5}).fit(X, people.y)


def test_every_fit_option_is_estimator_parameter(people, X):
    options = {f.name for cls in (DataOptions, Model, Sampling) for f in get_described_fields(cls)}
    assert options - set(VsuspRegressor().get_params()) == {"weights"}
    model = (
        clone(VsuspRegressor(exclude=["income"], **MINIMAL_RUN)).set_params(thin=2).fit(X, people.y)
    )
    assert "income" not in model.fit_.variable_names and model.fit_.sampling.thin == 2


@pytest.mark.parametrize(
    "labels", [[3, 2, 1, 0], [0.5, 1.5, 2.5, 3.5], [("a", k) for k in "pqrs"], ["a", 1, "c", 2]]
)
def test_columns_are_matched_by_labels_of_any_type(people, X, labels):
    relabeled = X.set_axis(pd.Index(labels), axis=1)
    model = VsuspRegressor(always=[labels[1]], **MINIMAL_RUN).fit(relabeled, people.y)
    reference = VsuspRegressor(always=["income"], **MINIMAL_RUN).fit(X, people.y)
    np.testing.assert_allclose(model.predict(relabeled.iloc[:, ::-1]), reference.predict(X))
    selector = VsuspSelector(**SHORT_RUN).fit(relabeled, people.y)
    assert np.array_equal(selector.transform(relabeled.iloc[:, ::-1]), X[["age", "site"]])


@pytest.mark.parametrize(("likelihood", "event"), [(None, "case"), ("control", "control")])
def test_case_label_is_default_event(people, X, likelihood, event):
    y = np.where(people.y > 1, "case", "control")
    likelihood = likelihood and {"name": "logistic", "event": likelihood}
    model = VsuspClassifier(likelihood=likelihood, **SHORT_RUN).fit(X, y)
    assert model.event_ == event and (model.coef_[0] > 0) == (event == "case")
    assert f"'{event}' (the event)" in model.fit_.summary()
    assert model.classes_.tolist() == ["case", "control"]
    assert model.score(X, y) > 0.7  # Swapped classes would score about 0.2.
    assert model.predict_proba(X)[y == "case", 0].mean() > 0.7


def test_three_class_integer_response_warns(X):
    with pytest.warns(
        vsusp.VsuspWarning, match="'gaussian' treats as continuous.*against the rest"
    ):
        VsuspSelector(**MINIMAL_RUN).fit(X, np.arange(60) % 3)


def test_grid_search_scores_fold_with_unseen_level(people, X):
    X_rare_level = X.assign(site=["Paris", *X.site[1:]])
    search = GridSearchCV(VsuspRegressor(**SHORT_RUN), {"rule": [None, "mpm"]}, cv=3).fit(
        X_rare_level, people.y
    )
    assert search.cv_results_["mean_test_score"].min() > 0.5


@pytest.mark.parametrize("estimator", [VsuspRegressor, VsuspSelector])
def test_scikit_survival_target_uses_cox(people, X, estimator):
    y = np.array(list(zip(people.smoker, np.exp(people.y), strict=True)), "?,f8")
    model = estimator(**SHORT_RUN).fit(X.drop(columns="smoker"), y)
    assert model.fit_.likelihood.name == "cox" and model.coef_[0] < -0.1


@pytest.mark.parametrize("estimator", [VsuspRegressor, VsuspClassifier, VsuspSelector])
def test_estimator_missing_value_codes(people, X, estimator):
    X_coded, y = X.assign(age=X.age.mask(X.index == 4, -999)), (people.y > 1).astype(int)
    with pytest.raises(DataError, match="'age' has -999"):
        estimator(**MINIMAL_RUN).fit(X_coded, y)
    model = estimator(missing_values=[-999], missing="drop", **MINIMAL_RUN)
    model.fit(X_coded, y.mask(X.index == 7, -999))
    reference = estimator(**MINIMAL_RUN).fit(X.drop([4, 7]), y.drop([4, 7]))
    np.testing.assert_allclose(model.coef_, reference.coef_)
