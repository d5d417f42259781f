"""Random intercepts: specification, estimation, prediction, storage and reporting."""

import json
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import yaml
from click.testing import CliRunner

import vsusp
from vsusp.cli import main
from vsusp.data.design.build import DataOptions, build_design
from vsusp.sklearn import VsuspClassifier, VsuspRegressor, VsuspSelector


def resolve_groupings(data, response="y", **options):
    return build_design(data, response, DataOptions(**options)).encoder.options.random_effects


def test_random_intercepts_match_balanced_anova(clinic_data, clinic_fit):
    residuals = clinic_data.y - clinic_fit.to_frame().loc["dose", "mean"] * clinic_data.dose
    means = residuals.groupby(clinic_data.clinic).mean()
    within = residuals.groupby(clinic_data.clinic).var().mean()
    between = means.var() - within / 10
    assert np.median(clinic_fit.posterior.components["clinic"].sd) == pytest.approx(
        between**0.5, 0.06
    )
    table = clinic_fit.group_effects().loc["clinic"]
    assert table.index.tolist() == means.index.tolist()
    assert (table.rows == 10).all()
    assert np.corrcoef(table["mean"], means)[0, 1] > 0.99
    assert "sd[clinic]" in clinic_fit.summary()


@pytest.mark.parametrize("prior", ["spike_slab", "horseshoe"])
def test_group_level_noise_not_selected(clinic_data, fit_model, prior):
    fit = fit_model(clinic_data, "y", random_effects="clinic", prior=prior)
    assert fit.select().selected_names == ("dose",)
    assert fit.select("projection", size=1).selected_names == ("dose",)


@pytest.mark.parametrize("options", [{"exclude": "clinic"}, {}])
def test_undeclared_grouping_warns(clinic_data, fit_model, options):
    numbered = clinic_data.assign(clinic=clinic_data.clinic.str[1:].astype(int))
    with pytest.warns(vsusp.VsuspWarning, match="random_effects='clinic'"):
        fit = fit_model(numbered, "y", **options)
    assert "correlated residuals" in fit.summary()
    assert len(fit.select("fdr").selected_names) > 2


def test_nonlinear_integer_predictor_not_flagged_as_grouping(fit_model):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(20, 60, 600), "x": rng.normal(size=600)})
    with warnings.catch_warnings(action="error"):
        fit_model(table, (table.age.to_numpy() - 40) ** 2 / 100 + rng.normal(size=600))


def test_equivalent_group_specifications_give_same_draws(clinic_data, clinic_fit, fit_model):
    X = clinic_data.drop(columns=["y", "clinic"]).to_numpy()
    for fit in [
        fit_model(clinic_data, formula="y ~ . + (1 | clinic)"),
        fit_model(clinic_data, "y", random_effects=clinic_data.clinic),
        fit_model(X, clinic_data.y.to_numpy(), random_effects=clinic_data.clinic.tolist()),
        fit_model(
            X, clinic_data.y.to_numpy(), random_effects={"site": clinic_data.clinic.to_numpy()}
        ),
    ]:
        np.testing.assert_allclose(fit.coefficients, clinic_fit.coefficients, atol=1e-8)


def test_nested_and_crossed_groupings_parsed(clinic_data):
    table = clinic_data.assign(ward=np.arange(300) % 2, **{"the day": np.arange(300) % 7})
    assert resolve_groupings(table, random_effects="clinic/ward") == ("clinic", "clinic:ward")
    formula = "y ~ (1|clinic/ward) + dose + (1 | `the day`) - other"
    assert resolve_groupings(table, None, formula=formula) == ("clinic", "clinic:ward", "the day")
    labels = table[["clinic", "ward"]].to_numpy()
    assert resolve_groupings(table, random_effects=labels) == ("group1", "group2")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"random_effects": "clinik"}, "Did you mean 'clinic'"),
        ({"random_effects": np.zeros(300)}, "only one group"),
        ({"random_effects": np.arange(300)}, "Every row has its own"),
        ({"random_effects": [1, 1, 2]}, "each of the 300 rows"),
        ({"random_effects": ["clinic", np.arange(300) // 10]}, "the same groups"),
        ({"random_effects": [None, *"ab" * 149, "a"]}, "no value in row 1"),
        ({"formula": "~ dose + (dose | clinic)"}, "Only intercepts can be random"),
        ({"formula": "~ dose + (1 | a + b)"}, r"Write \(1 \| a\)"),
    ],
)
def test_invalid_groupings_rejected(clinic_data, fit_model, options, message):
    with pytest.raises(vsusp.VsuspError, match=message):
        fit_model(clinic_data, "y", **options)


def test_predictions_conditional_for_observed_groups_marginal_for_new(clinic_data, clinic_fit):
    rows, effects = clinic_data[::10], clinic_fit.group_effects()["mean"].to_numpy()
    sd = np.sqrt(np.mean(clinic_fit.posterior.components["clinic"].sd ** 2))
    for model in (clinic_fit, clinic_fit.select()):
        conditional, marginal = model.predict(rows), model.predict(rows.drop(columns="clinic"))
        np.testing.assert_allclose(conditional.mean - marginal.mean, effects, atol=1e-6)
        assert np.median(marginal.upper - marginal.lower) == pytest.approx(2 * 1.96 * sd, rel=0.1)
        assert np.median(conditional.upper - conditional.lower) < sd
        np.testing.assert_allclose(model.predict(rows.assign(clinic="new")).upper, marginal.upper)
        supplied = model.predict(rows.drop(columns="clinic"), random_effects=rows.clinic)
        np.testing.assert_allclose(supplied.mean, conditional.mean)


def test_new_group_variances_add_across_groupings(clinic_data, fit_model):
    day = np.arange(300) % 20
    table = clinic_data.assign(
        day=day, y=clinic_data.y + 2 * np.random.default_rng(0).normal(size=20)[day]
    )
    fit = fit_model(table, "y", random_effects=["clinic", "day"])
    sd = np.sqrt(sum(np.mean(component.sd**2) for component in fit.posterior.components.values()))
    marginal = fit.predict(table[:5].drop(columns=["clinic", "day"]))
    np.testing.assert_allclose(marginal.upper - marginal.lower, 2 * 1.96 * sd, rtol=0.1)


def test_new_group_count_prediction_is_marginal_mean(clinic_data, fit_model):
    rng = np.random.default_rng(0)
    table = clinic_data.assign(y=rng.poisson(np.exp(1 + rng.normal(size=30).repeat(10))))
    fit = fit_model(table, "y", random_effects="clinic", likelihood="poisson")
    sd = np.median(fit.posterior.components["clinic"].sd)
    marginal_mean = fit.predict(table.drop(columns="clinic"), interval=None).mean
    assert np.median(marginal_mean) == pytest.approx(np.exp(fit.intercept + sd**2 / 2), rel=0.15)


def test_supplied_group_labels_apply_to_held_out_rows(clinic_data, fit_model):
    X, split = clinic_data[["dose", "other"]].to_numpy(), np.arange(300) % 5 > 0
    fit = fit_model(
        X, clinic_data.y.to_numpy(), random_effects=clinic_data.clinic.to_numpy(), split=split
    )
    assert fit.evaluate().scores["rmse"] < 1.3
    test = X[~split], clinic_data.y.to_numpy()[~split]
    assert fit.evaluate(*test).scores["rmse"] > 1.6
    assert (
        fit.evaluate(*test, random_effects=clinic_data.clinic[~split].tolist()).scores["rmse"] < 1.3
    )


def test_random_intercepts_save_load_round_trip(clinic_data, clinic_fit, tmp_path):
    clinic_fit.save(tmp_path / "fit.nc")
    loaded = vsusp.load(tmp_path / "fit.nc")
    assert loaded.model == clinic_fit.model
    pd.testing.assert_frame_equal(loaded.group_effects(), clinic_fit.group_effects())
    np.testing.assert_array_equal(
        loaded.predict(clinic_data).upper, clinic_fit.predict(clinic_data).upper
    )


def test_cli_random_effects_fit_report_and_rerun(clinic_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = clinic_data.clinic.replace({"c00": "<b>1", "c01": "=2"})
    clinic_data.assign(clinic=labels).to_csv("data.csv", index=False)
    command = "fit data.csv -r y -p spike_slab --random-effects clinic --seed 0 --n-jobs 1 -o out"
    stdout = CliRunner().invoke(main, command, catch_exceptions=False).stdout
    assert "Selected: dose\n" in stdout
    assert "Random effects of clinic (30 groups): sd " in stdout
    page = (tmp_path / "out/report.html").read_text()
    assert "How much do the groups differ?" in page
    assert "<b>1" not in page
    assert "'=2" in set(pd.read_csv("out/report-clusters.csv").group)
    (record,) = json.loads((tmp_path / "out/report.json").read_text())["fits"].values()
    assert record["random_effects"][0]["groups"] == 30
    (spec,) = tmp_path.glob("out/*.yaml")
    assert CliRunner().invoke(main, ["run", str(spec), "-o", "again"]).stdout == stdout
    with_groups = yaml.safe_load(spec.read_text()) | {"groups": {"one": ["dose"]}}
    (spec := spec.with_name("groups.yaml")).write_text(yaml.safe_dump(with_groups))
    CliRunner().invoke(main, ["run", str(spec), "-o", "both"], catch_exceptions=False)
    assert len(pd.read_csv("both/report-clusters.csv")) == 30
    assert pd.read_csv("both/report-groups.csv").group.tolist() == ["one"]


@pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")
def test_estimators_accept_group_column_or_labels(clinic_data):
    X = clinic_data.drop(columns="y")
    y = clinic_data.y
    options = {"random_state": 0, "prior": "spike_slab"}
    by_column = VsuspRegressor(random_effects="clinic", **options).fit(X, y)
    values, labels = X.drop(columns="clinic").to_numpy(), X.clinic.to_numpy()
    by_labels = VsuspRegressor(**options).fit(values, y.to_numpy(), groups=labels)
    np.testing.assert_allclose(by_column.predict(X), by_labels.predict(values, groups=labels))
    assert by_column.score(X, y) > 0.75
    selector = VsuspSelector(random_effects="clinic", **options).fit(X, y)
    assert selector.transform(X).columns.tolist() == ["dose"]
    classifier = VsuspClassifier(draws=200, **options).fit(values, y > 0, groups=labels)
    accuracies = [
        np.mean(classifier.predict(values, groups=groups) == (y > 0)) for groups in (labels, None)
    ]
    assert accuracies[0] > accuracies[1] + 0.05


@pytest.mark.parametrize("likelihood", ["cox", "ordinal", "survival", "student_t"])
def test_group_effects_recovered_non_gaussian(
    clinic_data, clinic_fit, fit_model, likelihood, tmp_path
):
    table = clinic_data.assign(time=np.exp(-clinic_data.y), event=np.arange(300) % 5 > 0)
    table["y"] = np.digitize(clinic_data.y, [-1, 1]) if likelihood == "ordinal" else clinic_data.y
    response = "Surv(time, event)" if likelihood in ("cox", "survival") else "y"
    formula = f"{response} ~ dose + other + z0 + (1 | clinic)"
    fit = fit_model(table, formula=formula, likelihood=likelihood)
    assert fit.converged
    assert set(fit.select().selected_names) - {"other"} == {"dose"}  # By chance, its z is −2.6.
    effects = fit.group_effects()["mean"]
    assert abs(np.corrcoef(effects, clinic_fit.group_effects()["mean"])[0, 1]) > 0.9
    assert np.isfinite(fit.evaluate(table.drop(columns="clinic"), rules="default").elpd)
    assert "How much do the groups differ?" in fit.report(tmp_path / "r.html")[0].read_text()


def test_memory_estimate_includes_group_effect_draws(fit_model):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40_000, 2)), rng.normal(size=40_000)
    with pytest.raises(vsusp.TooLargeError):
        fit_model(X, y, random_effects=np.arange(40_000) // 2, draws=2_000_000)


def test_spec_components_reproducible_with_process_backend(clinic_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clinic_data.assign(region=np.arange(300) // 30).to_csv("data.csv", index=False)
    (tmp_path / "spec.yaml").write_text(
        "data: {file: data.csv, response: y, random_effects: [region]}\n"
        "components: [{name: random_intercept, column: clinic}]\n"
        "seed: 0\nsampling: {n_jobs: 2, draws: 100, burnin: 50, chains: 2}\n"
    )
    stdout = CliRunner().invoke(main, "run spec.yaml", catch_exceptions=False).stdout
    assert "Random effects of clinic (30 groups)" in stdout
    (spec,) = tmp_path.glob("output/*.yaml")
    with joblib.parallel_config("loky"):
        assert CliRunner().invoke(main, ["run", str(spec), "-o", "again"]).stdout == stdout
