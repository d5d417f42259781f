"""Imputation where columns are missing together, and missingness as a candidate variable."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import vsusp
from vsusp.data.design.build import build_design
from vsusp.data.options.data_options import DataOptions
from vsusp.imputation.imputer import Imputer

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")
IMPUTE_OPTIONS = {"missing": "impute", "random_state": 1, "n_jobs": 1}
SHORT_RUN = {"draws": 200, "burnin": 100, "imputations": 10, "chains": 2, **IMPUTE_OPTIONS}


def simulate_table(row_count, seed=0, level_effect=0.0, level_shift=0.0):
    """y = 2x + z + noise. The level "b" of g shifts x by level_shift and y by level_effect."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(row_count, 3)), columns=["x", "z", "null"])
    table["g"] = rng.choice(["a", "b", "c"], row_count, p=[0.4, 0.35, 0.25])
    table["x"] += level_shift * (table.g == "b")
    noise = rng.normal(size=row_count)
    return table.assign(y=2 * table.x + table.z + level_effect * (table.g == "b") + noise)


def draw_imputations(table, count=5):
    design = build_design(table, "y", DataOptions(missing="impute"))
    imputer = Imputer(design, table[["y"]].to_numpy())
    return [
        imputer.complete_design(imputation)
        for imputation in imputer.draw(count, np.random.default_rng(0))
    ]


@pytest.mark.parametrize("seed", range(3))
def test_null_factor_missing_with_numeric_column_is_not_selected(seed):
    table = simulate_table(200, seed)
    table.loc[:9, ["x", "g"]] = np.nan
    fit = vsusp.fit(table, "y", **IMPUTE_OPTIONS | {"random_state": seed})
    assert set(fit.select().selected_names) & {"x", "z", "g"} == {"x", "z"}
    effects = pd.Series(fit.coefficients, fit.feature_names)
    assert effects["x"] == pytest.approx(2, abs=0.25)
    assert effects.filter(like="g[").abs().max() < 0.5


@pytest.mark.parametrize("factor_missing_count", [2, 10, 150])
def test_level_seen_only_in_missing_rows_gives_plausible_values(factor_missing_count):
    table = simulate_table(200)
    truth = table.x.to_numpy().copy()
    missing_count = max(10, factor_missing_count)
    table.loc[: missing_count - 1, "x"] = np.nan
    table.loc[: factor_missing_count - 1, "g"] = np.nan
    for design in draw_imputations(table):
        errors = (design.X[:, 0] - truth)[:missing_count]
        assert np.abs(errors).max() < 3


def test_imputed_factor_recovers_confounded_effects():
    complete = simulate_table(3000, level_effect=3.0, level_shift=1.5)
    table = complete.copy()
    table.loc[:1199, ["x", "g"]] = np.nan
    fit, reference = (vsusp.fit(data, "y", **SHORT_RUN) for data in (table, complete))
    assert fit.design.encoder.levels["g"] == reference.design.encoder.levels["g"]
    assert fit.coefficients[:-1] == pytest.approx(reference.coefficients, abs=0.15)
    assert fit.coefficients[0] == pytest.approx(reference.coefficients[0], abs=0.05)
    predicted = fit.predict(table[:1200], include_noise=True, random_state=0)
    assert table.y[:1200].between(predicted.lower, predicted.upper).mean() > 0.88


def test_imputed_levels_match_observed_frequencies():
    complete = simulate_table(4000, level_effect=2.0)
    table = complete.copy()
    table.loc[:1499, ["null", "g"]] = np.nan
    (design,) = draw_imputations(table, 1)
    is_b = design.X[:1500, design.variables.feature_names.index("g[b]")]
    assert set(is_b) == {0, 1}
    assert is_b.mean() == pytest.approx(0.35, abs=0.05)
    assert np.corrcoef(is_b, complete.g[:1500] == "b")[0, 1] > 0.4


def simulate_informative_missingness(row_count, seed=0):
    """Missingness of x raises y by 2, and is shared with the null factor g."""
    table = simulate_table(row_count, seed)
    is_missing = np.random.default_rng([seed, 1]).random(row_count) < 0.3
    table["y"] += 2 * is_missing
    table.loc[is_missing, ["x", "g"]] = np.nan
    return table


@pytest.mark.parametrize("formula", [None, "y ~ x + z + null + g"])
def test_predictive_missingness_adds_candidate_indicator(formula, tmp_path):
    table = simulate_informative_missingness(800)
    new_rows = simulate_informative_missingness(5000, 1)
    fit = vsusp.fit(table, "y", formula=formula, **SHORT_RUN)
    selection = fit.select("fdr", level=0.01)
    assert selection.selected_names == ("x", "z", "x (missing)")
    assert fit.coefficients[0] == pytest.approx(2, abs=0.12)
    fit.save(tmp_path / "fit.nc")
    for model in fit, selection, vsusp.load(tmp_path / "fit.nc"):
        errors = (new_rows.y - model.predict(new_rows).mean).groupby(new_rows.x.isna()).mean()
        assert errors.to_numpy() == pytest.approx([0, 0], abs=0.35)
    assert "x (missing)" in fit.report(tmp_path / "report.html")[0].read_text()


def test_predictive_missingness_calibrates_binary_response():
    rng = np.random.default_rng(0)
    X, is_missing = rng.normal(size=(3000, 3)), rng.random(3000) < 0.15
    y = rng.random(3000) < expit(1 + X[:, 0] + X[:, 1] - 1.3 * is_missing)
    X[is_missing, 0] = np.nan
    fit = vsusp.fit(X, y, **SHORT_RUN)
    assert fit.feature_names == ("x1", "x2", "x3", "x1 (missing)")
    assert fit.predict(X[is_missing]).mean.mean() == pytest.approx(y[is_missing].mean(), abs=0.04)


def test_indicator_only_submodel_reads_source_column():
    table = simulate_informative_missingness(400).assign(x=lambda t: t.null.where(t.x.notna()))
    table["y"] = 3 * table.x.isna() + table.z
    selection = vsusp.fit(table[["x", "y"]], "y", **SHORT_RUN).select("top", count=1)
    assert selection.selected_names == ("x (missing)",)
    predicted = selection.predict(pd.DataFrame({"x": [np.nan, 0.0]})).mean
    assert predicted == pytest.approx([3, 0], abs=0.3)


def test_response_dependent_missingness_adds_no_indicator():
    table = simulate_table(2000)
    propensity = table.y + np.random.default_rng(1).logistic(size=2000)
    table.loc[propensity > propensity.quantile(0.6), ["x", "g"]] = np.nan
    with pytest.warns(vsusp.VsuspWarning, match="'x' appears to be a consequence of the response"):
        fit = vsusp.fit(table, "y", **SHORT_RUN)
    assert fit.select("fdr", level=0.01).selected_names == ("x", "z")
    assert fit.coefficients[:2] == pytest.approx([2, 1], abs=0.08)


def test_factor_missing_alone_does_not_confound_numeric_effect():
    complete = simulate_table(3000, level_effect=3.0, level_shift=1.5)
    table = complete.copy()
    table.loc[:1199, "g"] = np.nan
    fit, reference = (vsusp.fit(data, "y", **SHORT_RUN) for data in (table, complete))
    assert fit.coefficients[0] == pytest.approx(reference.coefficients[0], abs=0.05)


def test_structurally_missing_factor_preserves_level_effects():
    table = simulate_table(1500, level_effect=4.0)
    table["y"] += 2 * (table.g == "c")
    table.loc[:599, "y"] = 2 * table.x + table.z + np.random.default_rng(1).normal(-3, size=1500)
    table.loc[:599, "g"] = np.nan
    with pytest.warns(vsusp.VsuspWarning, match="A blank in 'g' behaves like a category"):
        fit = vsusp.fit(table, "y", **SHORT_RUN)
    new_rows = pd.DataFrame({"x": 0.0, "z": 0.0, "null": 0.0, "g": ["a", "b", "c", None]})
    assert fit.predict(new_rows).mean == pytest.approx([0, 4, 2, -3], abs=0.2)
    assert fit.sigma2_draws.mean() == pytest.approx(1, abs=0.12)


def test_exclude_removes_missingness_indicator():
    options = DataOptions(missing="impute", exclude="x (missing)")
    design = build_design(simulate_informative_missingness(200), "y", options)
    assert design.variables.names == ("x", "z", "null", "g")


def test_missingness_indicator_needs_no_annotation():
    options = DataOptions(missing="impute", annotations=np.arange(4.0)[:, None])
    design = build_design(simulate_informative_missingness(200), "y", options)
    np.testing.assert_equal(design.variables.annotations.values[:, 0], [0, 1, 2, 3, np.nan])
