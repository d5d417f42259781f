"""Files of every released format version must always load. Never write these fixtures again.

In ``version_1``, ``factor`` and ``formula`` are fits to the first 40 rows of examples/diabetes.csv.
All other fixtures are fits to 60 or 80 simulated rows, one for each kind of model and data, saved
by vsusp 1.0.0 or 2.0.0. The JSON files hold each fit's results from before it was saved.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vsusp

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")

DIRECTORY = Path(__file__).parent
DIABETES = json.loads((DIRECTORY / "version_1/expected.json").read_bytes())
EXPECTED = {
    f"{path.parent.name}/{kind}": results
    for path in sorted(DIRECTORY.glob("version_*/kinds.json"))
    for kind, results in json.loads(path.read_bytes()).items()
}


def load_fixture(name):
    return vsusp.load(DIRECTORY / f"{name}.nc")


def get_new_rows(name):
    rows = EXPECTED[name]["new"]
    return pd.DataFrame(rows) if isinstance(rows[0], dict) else np.array(rows)


@pytest.mark.parametrize("name", ["factor", "formula"])
def test_version_1_predicts_selects_and_refits(name):
    fit, expected = load_fixture(f"version_1/{name}"), DIABETES[name]
    assert list(fit.feature_names) == expected["feature_names"]
    np.testing.assert_allclose(fit.predict(pd.DataFrame(DIABETES["new"])).mean, expected["mean"])
    assert fit.select("top", count=1).count == 1 + fit.variables.always.sum()
    assert fit.refit(np.arange(20), burnin=5).coefficient_draws.shape[:2] == (2, 10)


@pytest.mark.parametrize("resaved", [False, True])
@pytest.mark.parametrize("name", EXPECTED)
def test_loaded_fit_reproduces_recorded_results(name, resaved, tmp_path):
    fit, expected, new = load_fixture(name), EXPECTED[name], get_new_rows(name)
    if resaved:
        fit.save(tmp_path / "resaved.nc")
        fit = vsusp.load(tmp_path / "resaved.nc")
    assert list(fit.feature_names) == expected["feature_names"]
    np.testing.assert_allclose(fit.coefficients, expected["coefficients"])
    predicted = fit.predict(new)
    for part in ("mean", "lower", "upper"):
        np.testing.assert_allclose(getattr(predicted, part), expected[part])
    for rule, names in expected["selected"].items():
        assert list(fit.select(rule).selected_names) == names, rule
    submodel = fit.select("interval").predict(new).mean
    np.testing.assert_allclose(submodel, expected["small_model"], rtol=1e-5)
    for parameter, mean in expected["extra"].items():
        assert np.mean(fit.extra[parameter]) == pytest.approx(mean)
    if fit.design is not None:
        assert fit.likelihood.describe(fit.design.outcome).startswith(expected["description"])
    if "notes" in expected:
        assert list(fit.notes) == expected["notes"]
    if "group_effects" in expected:
        np.testing.assert_allclose(fit.group_effects()["mean"], expected["group_effects"])
    if "survival" in expected:
        curves = fit.survival_curve(new, times=[0.5, 2])
        np.testing.assert_allclose(curves.mean, expected["survival"])


@pytest.mark.parametrize(
    "name", [name for name in EXPECTED if name.startswith("version_2") and "zscores" not in name]
)
def test_version_2_refits(name):
    fit = load_fixture(name)
    refitted = fit.refit(np.arange(50), draws=5, burnin=5)
    assert refitted.coefficient_draws.shape == (2, 5, len(fit.feature_names))


@pytest.mark.parametrize(
    ("name", "row_count"), [("version_1/split", 15), ("version_2/weights", 16)]
)
def test_held_out_rows_are_stored(name, row_count):
    assert len(load_fixture(name).design.held_out.outcome) == row_count


@pytest.mark.parametrize("name", EXPECTED)
def test_loaded_outcome_has_kind(name):
    fit = load_fixture(name)
    for design in filter(None, [fit.design, fit.design and fit.design.held_out]):
        assert design.outcome.kind is not None
        assert (design.outcome.kind == "survival") == (fit.likelihood.name in ("cox", "survival"))
