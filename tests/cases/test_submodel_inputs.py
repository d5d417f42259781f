"""A submodel requires only its selected input columns, and predictions keep the row index."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import vsusp
from vsusp.cli import main
from vsusp.selectors import Selection
from vsusp.sklearn import VsuspRegressor

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")
SHORT_RUN = {"draws": 100, "burnin": 100, "chains": 1, "random_state": 0}

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(rng.normal(size=(100, 4)), rng.permutation(100) + 50, list("abcd"))
TABLE = TABLE.assign(g=rng.choice(list("pqr"), 100), h=rng.choice(list("uvw"), 100))
TABLE["y"] = 2 * TABLE.b + 3 * (TABLE.g == "q") + rng.normal(size=100)


@pytest.fixture(scope="module")
def fit():
    return vsusp.fit(TABLE, "y", **SHORT_RUN)


def make_selection(fit, *names):
    return Selection(fit, sorted(fit.variable_names.index(name) for name in names))


def assert_matches_full_input_prediction(selection, new_rows):
    expected = selection.projected.predict(TABLE).to_frame()
    assert_allclose(selection.predict(new_rows).to_frame(), expected, atol=1e-12)


def test_submodel_ignores_unselected_columns(fit):
    selection = make_selection(fit, "b", "g")
    assert_matches_full_input_prediction(selection, TABLE[["g", "b"]])
    assert_matches_full_input_prediction(selection, TABLE.assign(a=np.nan, h="unseen"))
    assert_matches_full_input_prediction(make_selection(fit), TABLE[["a"]])
    with pytest.raises(vsusp.DataError, match="no column 'g', which"):
        selection.predict(TABLE[["b"]])


@pytest.mark.parametrize(
    ("names", "inputs"),
    [
        (["b:g"], "bg"),
        (["g:h", "poly(c, 2)"], "ghc"),
        (["I(a * b)"], "ab"),
        (["b"], "b"),
        ([], ""),
    ],
)
def test_formula_submodel_requires_only_term_inputs_and_offset(names, inputs):
    formula = "y ~ b * g + g:h + poly(c, 2) + I(a * b) + offset(d)"
    selection = make_selection(vsusp.fit(TABLE, formula=formula, always="b", **SHORT_RUN), *names)
    assert_matches_full_input_prediction(selection, TABLE[[*inputs, "d"]])


def test_submodel_imputes_input_with_column_mean():
    selection = make_selection(vsusp.fit(TABLE, "y", missing="impute", **SHORT_RUN), "b")
    expected = selection.predict({"b": [TABLE.b.mean()]}).mean
    assert_allclose(selection.predict({"b": [np.nan]}).mean, expected)


@pytest.mark.parametrize("convert", [np.asarray, csr_array, pd.DataFrame])
@pytest.mark.parametrize("names", [["x2"], []])
def test_submodel_requires_all_array_columns(convert, names):
    X = TABLE[list("abcd")].to_numpy()
    selection = make_selection(vsusp.fit(X, TABLE.y.to_numpy(), **SHORT_RUN), *names)
    assert_allclose(
        selection.predict(convert(X)).mean, selection.intercept + X @ selection.coefficients
    )
    with pytest.raises(vsusp.DataError, match="needs 4"):
        selection.predict(X[:, :2])


def test_submodel_survival_curve_requires_only_selected_columns():
    table = TABLE.assign(y=np.exp(TABLE.y), event=np.arange(100) % 5 > 0)
    selection = make_selection(
        vsusp.fit(table, ("y", "event"), likelihood="survival", **SHORT_RUN), "b"
    )
    expected = selection.projected.survival_curve(table[:3])
    assert_allclose(selection.survival_curve(table[["b"]][:3]).mean, expected.mean)


def test_cli_and_estimator_require_only_selected_columns(fit, tmp_path):
    fit_path, data_path = tmp_path / "fit.nc", tmp_path / "new.csv"
    fit.save(fit_path)
    TABLE[["b", "g"]].to_csv(data_path, index=False)
    result = CliRunner().invoke(
        main, ["predict", str(fit_path), str(data_path), "--select", "default"]
    )
    first_mean = float(result.stdout.splitlines()[1].split(",")[1])
    assert first_mean == pytest.approx(fit.select().predict(TABLE).mean[0], rel=1e-4)
    assert (
        "no column 'a'"
        in CliRunner().invoke(main, ["predict", str(fit_path), str(data_path)]).stderr
    )

    model = VsuspRegressor(rule="default", **SHORT_RUN).fit(TABLE.drop(columns="y"), TABLE.y)
    assert_allclose(model.predict(TABLE[["b", "g"]]), model.predict(TABLE))


@pytest.mark.parametrize("interval", [0.9, None])
def test_prediction_frame_preserves_input_index(fit, interval):
    for model in (fit, fit.select()):
        predicted = model.predict(TABLE, interval=interval)
        assert_allclose(TABLE.assign(mean=predicted.to_frame()["mean"])["mean"], predicted.mean)
    assert len(fit.predict(TABLE.iloc[0]).to_frame()) == 1


def test_scalar_offset_is_broadcast_to_new_rows():
    selection = vsusp.fit(TABLE, "y", offset="d", **SHORT_RUN).select()
    expected = selection.predict(TABLE.assign(d=1.5)).mean
    assert_allclose(selection.predict(TABLE.drop(columns="d"), offset=1.5).mean, expected)
