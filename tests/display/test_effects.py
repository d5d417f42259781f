"""Effect tables and effect curves, against values computed directly from the draws."""

import json

import numpy as np
import pandas as pd
import pytest

import vsusp

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")
ESTIMATE_COLUMNS = ["estimate", "lower", "upper"]


def summarize_draws(draws):
    return np.array([draws.mean(axis=0), *np.quantile(draws, [0.025, 0.975], axis=0)])


@pytest.fixture(scope="module")
def logistic_fit():
    """Synthetic draws that include dose in 60% and rare in 3.5%; age is forced by ``always``."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 4)), columns=["dose", "income", "rare", "age"])
    table = table.assign(income=table.income * 5000, age=table.age + table.dose + table.rare)
    table["site"] = rng.choice(["north", "south", "west"], 200, p=[0.6, 0.2, 0.2])
    draws = rng.normal([0.7, 1e-4, 9, -0.5, 1, -1], [0.1, 1e-5, 1, 0.1, 0.1, 0.1], (1000, 6))
    draws[600:, 0] = draws[35:, 2] = 0
    y = rng.random(200) < 0.5
    return vsusp.from_draws(draws, X=table, y=y, intercept=0, likelihood="logistic", always="age")


def test_effects_are_odds_ratios_of_labeled_contrasts(logistic_fit):
    effects, draws = logistic_fit.effects(), logistic_fit.pooled_draws()
    assert set(effects.scale) == {"odds ratio"}
    assert list(effects.comparison["site"]) == ["south vs north", "west vs north"]
    np.testing.assert_allclose(
        effects.loc["site", ESTIMATE_COLUMNS].T, np.exp(summarize_draws(draws[:, 4:]))
    )
    assert effects.comparison["income"] == "per 1000"
    income = effects.loc[["income"], ESTIMATE_COLUMNS].T
    np.testing.assert_allclose(income, np.exp(1000 * summarize_draws(draws[:, [1]])))


def test_uncertain_variable_has_conditional_effect(logistic_fit):
    effects, dose = logistic_fit.effects(), logistic_fit.pooled_draws()[:, [0]]
    conditional_columns = [f"{column}_if_included" for column in ESTIMATE_COLUMNS]
    assert effects.inclusion_probability["dose"] == 0.6 and effects.lower["dose"] == 1
    np.testing.assert_allclose(
        effects.loc[["dose"], conditional_columns].T, np.exp(summarize_draws(dose[:600]))
    )
    assert effects.loc["rare", conditional_columns].isna().all()
    (line,) = (line for line in logistic_fit.summary().splitlines() if line.startswith("dose"))
    assert f"{effects.estimate_if_included['dose']:.2f} (" in line
    assert "odds ratio (95% interval)" in logistic_fit.summary()


def test_forced_variable_has_consistent_estimate_and_role(logistic_fit, tmp_path):
    selection, estimate = logistic_fit.select(), np.exp(logistic_fit.coefficients[3])
    assert np.exp(selection.to_frame().coefficient["age"]) == pytest.approx(estimate)
    assert "age" in selection.selected_names and "age" not in selection.finding_names
    assert "age" not in logistic_fit.agreement(["default", "mpm"]).names
    page, record, *_ = logistic_fit.report(tmp_path / "r.html")
    stored = json.loads(record.read_text())["fits"]["draws"]["selections"]["default"]["effects"]
    written = pd.read_csv(tmp_path / "r-effects.csv").set_index("variable")
    for table in (
        logistic_fit.effects(),
        selection.effects(),
        written,
        pd.DataFrame(stored).set_index("variable"),
    ):
        assert table.role["age"] == "adjusted for"
        assert table.estimate["age"] == pytest.approx(estimate)
    submodel_table = pd.read_csv(tmp_path / "r-models.csv").set_index("feature")
    assert submodel_table.coefficient["age"] == pytest.approx(selection.coefficients[3])
    assert submodel_table.note.dropna().to_dict() == {"age": "for predicting only: see the effects"}
    for table in (selection.to_frame(), pd.read_csv(tmp_path / "r-variables.csv", index_col=1)):
        assert (table.role["age"], table.role["dose"]) == ("adjusted for", "candidate")
    text = "{:.3f} ({:.3f} to {:.3f})".format(*logistic_fit.effects().loc["age", ESTIMATE_COLUMNS])
    for summary in (logistic_fit.summary(), selection.summary()):
        assert summary.split("\nadjusted for")[1].splitlines()[1].split(None, 1) == ["age", text]
    before_effects, after_effects = page.read_text("utf-8").split('id="effects"')
    assert "<bdi>age</bdi>" not in before_effects and after_effects.count(f">{text}<") == 2


def test_selection_effects_match_submodel(fit):
    selection = fit.select()
    effects = selection.effects()
    assert set(effects.scale) == {"difference"} and set(effects.index) == set(
        selection.selected_names
    )
    assert effects.estimate["a"] == pytest.approx(
        selection.coefficients[fit.feature_names.index("a")]
    )


def test_summary_truncates_factor_levels():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"town": [f"t{i % 40}" for i in range(200)], "x": rng.normal(size=200)})
    fit = vsusp.from_draws(rng.normal(np.r_[np.arange(39), 0.5], 0.1, (50, 40)), X=table)
    for summary in (fit.summary(), fit.select().summary()):
        assert summary.count("town[") == 4 and "35 smaller effects" in summary and "\nx " in summary
    assert fit.summary(most=None).count("town[") == 39 == len(fit.effects().loc["town"])


def make_formula_fit(formula, x, column_count):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": x, "z": rng.normal(size=len(x)), "y": rng.normal(size=len(x))})
    return vsusp.from_draws(
        rng.normal(1, 0.2, (100, column_count)), X=table, formula=f"y ~ {formula}"
    )


@pytest.mark.parametrize(
    ("formula", "column_count", "low", "high"),
    [
        ("bs(x, df=5)", 5, 1950, 2010),
        ("cr(x, df=4)", 4, -3, 3),
        ("poly(x, 3)", 3, -2e6, -1e6),
        ("log(x)", 1, 1e-4, 3e-2),
        ("bs(log(x), df=4)", 4, 1, 500),
        ("sqrt(x)", 1, 0, 9),
        ("exp(x)", 1, -2, 2),
        ("x + I(x**2)", 2, -5, 9),
        ("I(x**2)", 1, -3, 5),
        ("I(x > 1)", 1, -3, 5),
    ],
)
def test_effect_curve_matches_prediction_difference(formula, column_count, low, high):
    x = np.random.default_rng(1).uniform(low, high, 300)
    fit = make_formula_fit(f"{formula} + z", x, column_count + 1)
    curve, tolerance = fit.effect_curve("x"), 0.01 * (high - low)
    np.testing.assert_allclose(curve.index[[0, -1]], np.quantile(x, [0.01, 0.99]), atol=tolerance)
    assert curve.attrs["reference"] == pytest.approx(np.median(x), abs=2 * tolerance)
    rows = fit.design.encoder.encode(
        {"x": np.r_[curve.attrs["reference"], curve.index], "z": np.zeros(102)}
    )
    np.testing.assert_allclose(
        curve.T, summarize_draws(fit.pooled_draws() @ (rows[1:] - rows[0]).T), atol=1e-9
    )
    np.testing.assert_array_equal(fit.plot("curve").lines[0].get_ydata(), curve.estimate)


def test_spline_effects_are_contrasts_of_input_values(tmp_path):
    fit = make_formula_fit("bs(x, df=5)", np.arange(1950, 2011), 5)
    effects = fit.effects()
    assert list(effects.comparison) == [f"{year} vs 1980" for year in (1956, 1965, 1995, 2004)]
    predicted = fit.predict({"x": [1980, 1956, 1965, 1995, 2004]}).mean
    np.testing.assert_allclose(effects.estimate, predicted[1:] - predicted[0])
    page = fit.report(tmp_path / "r.html", "interval")[0].read_text("utf-8")
    assert "Effect of x, with its 95% band" in page and "at 1956" in page
    assert "df=5)[" not in page + fit.summary() + fit.select("interval").summary()


@pytest.mark.parametrize(
    ("x", "comparisons"),
    [
        ([0, 1, 2, 3, 4] * 20, ["0 vs 2", "1 vs 2", "3 vs 2", "4 vs 2"]),
        ([1.4] * 98 + [2, 2.7], ["2.7 vs 1.4"]),
    ],
)
def test_discrete_input_contrasts_use_observed_values(x, comparisons):
    assert list(make_formula_fit("poly(x, 2)", x, 2).effects().comparison) == comparisons


def test_term_of_two_inputs_has_effect_without_curve():
    fit = make_formula_fit("I(x * z)", np.linspace(-3, 5, 50), 1)
    assert list(fit.effects().comparison) == ["per 1"]
    with pytest.raises(vsusp.OptionError, match="has no curve"):
        fit.effect_curve("x")
    with pytest.raises(vsusp.OptionError, match="'w', which is not a predictor"):
        fit.effect_curve("w")
