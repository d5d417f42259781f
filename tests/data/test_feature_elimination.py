"""The estimators inside scikit-learn's ``RFE``, ``RFECV`` and ``SelectFromModel``."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.feature_selection import RFE, RFECV, SelectFromModel

from vsusp import OptionError
from vsusp.sklearn import VsuspClassifier, VsuspRegressor

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")
SHORT_RUN = {"draws": 200, "burnin": 100, "chains": 1, "random_state": 0}
OPTIONS = {"exclude": ["leak"], "factors": ["null_group", "group"]}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    signal, null, noise = rng.normal(size=(3, 200))
    group, null_group = rng.integers(0, 4, (2, 200))
    y = -3 * signal + np.array([0, 2, -2, 0])[group] + noise
    columns = {"leak": y, "signal": signal, "null_group": null_group, "null": null, "group": group}
    return pd.DataFrame(columns), y


def test_coef_has_one_value_per_input_column(data):
    model = SelectFromModel(VsuspRegressor(**OPTIONS, **SHORT_RUN)).fit(*data).estimator_
    assert model.coef_[0] == 0
    assert model.coef_ == pytest.approx(
        [0, -3, 0, 0, 4], abs=0.6
    )  # 3 standard errors of a contrast


def test_coef_with_formula(data):
    model = VsuspRegressor(formula="~ C(group) + signal", **SHORT_RUN)
    assert len(model.fit(*data).coef_) == len(model.fit_.feature_names)
    model = SelectFromModel(model).fit(*data).estimator_
    assert model.coef_ == pytest.approx([0, -3, 0, 0, 4], abs=0.6)


@pytest.mark.parametrize("container", ["frame", "polars", "arrow", "text", "array", "named_array"])
@pytest.mark.parametrize("selector_type", [RFE, SelectFromModel])
def test_true_columns_are_selected(data, container, selector_type):
    X, y = data
    X, options = {
        "frame": (X, OPTIONS),
        "polars": (pl.from_pandas(X), OPTIONS),
        "arrow": (pa.table(X), OPTIONS),
        "text": (X.replace({"group": dict(enumerate("abcd"))}), {"exclude": "leak"}),
        "array": (X.to_numpy(), {"exclude": "x1", "factors": ["x3", "x5"]}),
        "named_array": (X.to_numpy(), {**OPTIONS, "feature_names": X.columns.tolist()}),
    }[container]
    selector = selector_type(VsuspRegressor(**options, **SHORT_RUN)).fit(X, y)
    assert selector.get_support(indices=True).tolist() == [1, 4]
    assert selector.transform(X).shape == (200, 2)
    if selector_type is RFE:
        assert selector.score(X, y) > 0.85  # The true model has R² = 11 / 12.


def test_rfecv_with_classifier(data):
    X, y = data
    estimator = VsuspClassifier(**OPTIONS, **SHORT_RUN)
    selector = RFECV(estimator, min_features_to_select=2, cv=2).fit(X, y > 0)
    assert selector.support_[[1, 4]].all()
    assert selector.estimator_.fit_.design.encoder.levels.keys() >= {"group"}


def test_misspelled_column_name_raises(data):
    with pytest.raises(OptionError, match="exclude names 'laek'"):
        RFE(VsuspRegressor(exclude="laek", **SHORT_RUN)).fit(*data)


def test_eliminating_required_column_raises(data):
    X, y = data
    with pytest.raises(OptionError, match="RFE eliminated column 'x1', which offset requires"):
        RFE(VsuspRegressor(offset="x1", **SHORT_RUN)).fit(X[["null", "signal"]].to_numpy(), y)
