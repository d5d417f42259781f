"""The Cox model against its definition, against statsmodels, and against known hazards."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.duration.hazard_regression import PHReg

import vsusp
from vsusp.components import Background, RandomIntercept
from vsusp.data.columns.outcome import Outcome
from vsusp.likelihoods import Cox, Fitted
from vsusp.priors import Horseshoe, SpikeSlab
from vsusp.results.prediction.folds import assign_folds
from vsusp.sklearn import VsuspRegressor
from vsusp.testing import joint_distribution
from vsusp.testing.stepper import run_sweeps_only

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")
RUN_OPTIONS = {"draws": 300, "burnin": 150, "chains": 2, "n_jobs": 1, "random_state": 0}
STRATIFIED_COX = {"name": "cox", "strata": "site"}
BASELINE_HAZARDS = {"north": 0.2, "south": 1.0}


def simulate_cohort(row_count=600, seed=0):
    """Simulate constant hazards, so that the true survival curves and densities are known."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(row_count, 3)), columns=list("abc"))
    table["site"] = rng.choice(list(BASELINE_HAZARDS), row_count)
    table["b"] += table["site"] == "south"
    start = rng.uniform(0, 1, row_count)
    event_time = rng.exponential(1 / compute_hazard(table))
    censoring_time = rng.uniform(0.5, 4, row_count)
    return table.assign(
        start=start,
        stop=start + np.minimum(event_time, censoring_time),
        died=event_time < censoring_time,
    )


def compute_hazard(table):
    return (
        table["site"].map(BASELINE_HAZARDS) * np.exp(0.8 * table["a"] - 0.5 * table["b"])
    ).to_numpy()


TABLE = simulate_cohort()
RESPONSE = ("start", "stop", "died")


@pytest.fixture(scope="module")
def fit():
    return vsusp.fit(TABLE, RESPONSE, likelihood=STRATIFIED_COX, **RUN_OPTIONS)


@st.composite
def small_studies(draw):
    rng, row_count = np.random.default_rng(draw(st.integers(0, 10**6))), draw(st.integers(1, 14))
    start = rng.integers(0, 3, row_count) * draw(st.booleans())
    y = np.column_stack([start, start + rng.integers(1, 4, row_count), rng.random(row_count) < 0.7])
    sites = {"site": rng.integers(0, draw(st.integers(1, 3)), row_count)}
    outcome = Outcome(y.astype(float), weights=rng.integers(1, 4, row_count) * 1.0, columns=sites)
    return outcome, rng.normal(size=row_count) * draw(st.sampled_from([1, 40]))


def compute_efron_log_likelihood(outcome, eta):
    (start, stop, died), site, weights = outcome.y.T, outcome.columns["site"], outcome.weights
    total, risk = (weights * died) @ eta, weights * np.exp(eta)
    for stratum, time in set(zip(site[died == 1], stop[died == 1], strict=True)):
        at_risk = (site == stratum) & (start < time) & (time <= stop)
        tied = at_risk & (stop == time) & (died == 1)
        remaining_fraction = 1 - np.arange(tied.sum()) / tied.sum()
        risk_sums = risk[at_risk & ~tied].sum() + remaining_fraction * risk[tied].sum()
        total -= weights[tied].mean() * np.log(risk_sums).sum()
    return total


@given(small_studies())
def test_partial_likelihood_and_gradient_match_definition(study):
    (outcome, eta), cox = study, Cox(strata="site")
    actual = cox.log_density(outcome, Fitted(eta)).sum()
    assert actual == pytest.approx(compute_efron_log_likelihood(outcome, eta), abs=1e-6)
    eta = eta / max(1, np.abs(eta).max() / 3)
    steps = 1e-5 * np.eye(len(eta))
    differences = [
        compute_efron_log_likelihood(outcome, eta + step)
        - compute_efron_log_likelihood(outcome, eta - step)
        for step in steps
    ]
    assert cox.derivatives(outcome, Fitted(eta))[0] == pytest.approx(
        np.array(differences) / 2e-5, abs=1e-5
    )


@given(small_studies())
def test_concordance_matches_risk_set_definition(study):
    outcome, risk = study[0], np.round(study[1])
    (start, stop, died), site = outcome.y.T, outcome.columns["site"]
    outlives = (stop > stop[:, None]) | ((stop == stop[:, None]) & (died == 0))
    comparable = outlives & (start < stop[:, None]) & (site == site[:, None]) & (died[:, None] == 1)
    pairs = comparable * np.outer(outcome.weights, outcome.weights)
    concordant = np.sum(pairs * (1 + np.sign(risk[:, None] - risk)) / 2)
    expected = concordant / pairs.sum() if pairs.any() else np.nan
    actual = Cox(strata="site").scores(outcome, risk)["concordance"]
    assert actual == pytest.approx(expected, nan_ok=True)


def test_cox_estimates_match_statsmodels():
    # statsmodels counts a row as at risk at the time of its entry, so none enters at an event.
    table = TABLE.assign(start=np.floor(4 * TABLE.start) + 0.5, stop=np.ceil(4 * TABLE.stop) + 1)
    fit = vsusp.fit(
        table,
        RESPONSE,
        likelihood=STRATIFIED_COX,
        always=list("abc"),
        **RUN_OPTIONS | {"draws": 1000},
    )
    options = {"entry": table.start, "strata": table.site.to_numpy(), "ties": "efron"}
    reference = PHReg(table.stop, table[list("abc")], table.died, **options).fit()
    assert np.abs((fit.coefficients - reference.params) / reference.bse).max() < 0.12
    assert fit.draws.sd == pytest.approx(reference.bse, rel=0.07)


@pytest.mark.parametrize("via", ["stand-in", "damped"])
@pytest.mark.parametrize(
    ("prior", "components"),
    [
        (SpikeSlab(slab_shape=3, slab_scale=1.5), []),
        (SpikeSlab(slab_shape=3, slab_scale=1.5), [Background(), RandomIntercept("ward")]),
        (Horseshoe(), [Background()]),
    ],
)
def test_cox_passes_geweke_test(prior, components, via):
    def make_outcome(row_count):
        codes = {"site": np.arange(row_count) % 2, "ward": np.arange(row_count) // 3}
        return Outcome(
            np.zeros(row_count), offset=0.3 * np.cos(np.arange(row_count)), columns=codes
        )

    options = {"template": make_outcome, "via": via, "step": run_sweeps_only, "effort": 0.6}
    joint_distribution(prior, STRATIFIED_COX, components=components, **options)


def test_cox_invariant_to_episode_splitting(fit):
    midpoint = (TABLE.start + TABLE.stop) / 2
    episodes = pd.concat([TABLE.assign(stop=midpoint, died=False), TABLE.assign(start=midpoint)])
    formula = "Surv(start, stop, died) ~ a + b + c"
    split_fit = vsusp.fit(episodes, formula=formula, likelihood=STRATIFIED_COX, **RUN_OPTIONS)
    assert np.abs(split_fit.coefficients - fit.coefficients).max() < 0.3 * fit.draws.sd.max()


def test_stratified_survival_curves_bias_and_coverage():
    new_rows = pd.DataFrame({"a": [0, 1], "b": [0, 1], "c": 0, "site": list(BASELINE_HAZARDS)})
    truth, errors, covered = np.exp(-np.outer(compute_hazard(new_rows), [0.5, 1.5])), [], []
    for seed in range(25):
        table = simulate_cohort(300, seed).assign(stop=lambda rows: rows.stop - rows.start)
        options = {
            "always": list("abc"),
            "exclude": "start",
            **RUN_OPTIONS,
            "chains": 1,
            "draws": 200,
        }
        fit = vsusp.fit(table, RESPONSE[1:], likelihood=STRATIFIED_COX, **options)
        curves = fit.survival_curve(new_rows, [0.5, 1.5], interval=0.8)
        errors.append(curves.mean - truth)
        covered.append((curves.lower < truth) & (truth < curves.upper))
    assert np.abs(np.mean(errors, axis=0)).max() < 0.03
    assert 0.65 < np.mean(covered) < 0.95


def test_survival_curves_agree_for_submodel_and_loaded_fit(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded, selection = vsusp.load(tmp_path / "fit.nc"), fit.select()
    full_curves = fit.survival_curve(TABLE[:20], [1, 2]).mean
    np.testing.assert_allclose(loaded.survival_curve(TABLE[:20], [1, 2]).mean, full_curves)
    assert selection.selected_names == ("a", "b")
    submodel_curves = selection.survival_curve(TABLE[["a", "b", "site"]][:20], [1, 2]).mean
    assert np.abs(submodel_curves - full_curves).max() < 0.03
    assert not loaded.check().poor


def simulate_matched_pairs():
    """Simulate pairs with 80% of each predictor's variance between pairs, hence uninformative."""
    rng, pair = np.random.default_rng(0), np.arange(2000) // 2
    X = pd.DataFrame(rng.normal(size=(2000, 30)) + 2 * rng.normal(size=(1000, 30))[pair])
    time = rng.exponential(np.exp(-0.5 * X[0] + 0.3 * X[1]))
    return X.add_prefix("x").assign(time=time, died=1, pair=pair)


def test_cox_selects_effects_within_matched_pairs():
    likelihood = {"name": "cox", "strata": "pair"}
    fit = vsusp.fit(
        simulate_matched_pairs(), ("time", "died"), likelihood=likelihood, **RUN_OPTIONS
    )
    assert fit.select("mpm").selected_names == ("x0", "x1")


def test_projection_ignores_between_strata_variation():
    """Least squares on η would attribute part of x1's effect to x0 through their pair means."""
    table = simulate_matched_pairs()[["x0", "x1", "time", "died", "pair"]]
    table["x0"] += table.groupby("pair")["x1"].transform("mean") * 2
    likelihood = {"name": "cox", "strata": "pair"}
    fit = vsusp.fit(table, ("time", "died"), likelihood=likelihood, prior="ridge", **RUN_OPTIONS)
    reference = PHReg(table.time, table[["x0"]], strata=table.pair.to_numpy()).fit()
    submodel = vsusp.selectors.Selection(fit, [0])
    assert submodel.coefficients[0] == pytest.approx(
        reference.params[0], abs=0.5 * reference.bse[0]
    )


def test_held_out_density_accurate_and_independent_of_other_rows(fit):
    test = simulate_cohort(400, seed=1)
    truth = test.died * np.log(compute_hazard(test)) - compute_hazard(test) * (
        test.stop - test.start
    )
    actual = fit.evaluate(test).first.pointwise
    assert actual.mean() == pytest.approx(truth.mean(), abs=0.03)
    assert fit.evaluate(test[:1]).first.pointwise == pytest.approx(actual[:1])


def test_risks_calibrated_under_delayed_entry(fit):
    table = fit.evaluate(simulate_cohort(2000, seed=2)).calibration()
    assert np.abs(table["predicted"] - table["observed"]).mean() < 0.04


def test_model_check_detects_crossing_hazards():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 2))
    time = np.exp(-0.7 * X[:, 0] + np.exp(0.8 * X[:, 0]) * rng.normal(size=1500))
    assert vsusp.fit(X, (time, np.ones(1500)), **RUN_OPTIONS).check().poor


def test_unseen_stratum_uses_pooled_hazard_with_warning(fit):
    new_rows = pd.DataFrame({"a": 0, "b": 0, "c": 0, "site": ["north", "east", "south"]})
    with pytest.warns(vsusp.VsuspWarning, match="1 of 3 rows.*all strata together"):
        north, east, south = fit.survival_curve(new_rows, [1.5]).mean[:, 0]
    assert north > east > south


def test_cox_rejects_invalid_data_and_requests(fit):
    with pytest.raises(vsusp.OptionError, match="Follow-up ends at"):
        fit.survival_curve(TABLE, [100])
    with pytest.raises(vsusp.DataError, match="no column 'site'"):
        fit.survival_curve(TABLE.drop(columns="site"), [1])
    with pytest.raises(vsusp.OptionError, match="Use survival_curve"):
        fit.predict(TABLE, include_noise=True)
    with pytest.raises(vsusp.DataError, match=r"in row 1 .*must stop after it starts"):
        vsusp.fit(TABLE.assign(start=TABLE.stop), RESPONSE)
    with pytest.raises(vsusp.DataError, match="no variation in 'region'"):
        vsusp.fit(
            TABLE.assign(region=1 * (TABLE.site == "south")), RESPONSE, likelihood=STRATIFIED_COX
        )
    with pytest.raises(vsusp.DataError, match="use the likelihood 'cox'"):
        vsusp.fit(TABLE, RESPONSE, likelihood="survival")


def test_from_draws_reproduces_survival_curves(fit):
    imported_fit = vsusp.from_draws(
        fit.coefficient_draws, X=TABLE, y=RESPONSE, likelihood=STRATIFIED_COX
    )
    curves = [model.survival_curve(TABLE[:9], [1]).mean for model in (fit, imported_fit)]
    np.testing.assert_allclose(*curves, atol=1e-5)


def test_regressor_accepts_scikit_survival_target():
    y = np.rec.fromarrays([TABLE.died, TABLE.stop - TABLE.start], names="died,time").view(
        np.ndarray
    )
    model = VsuspRegressor(**RUN_OPTIONS).fit(TABLE[["a", "c"]], y)
    assert np.corrcoef(np.log(model.predict(TABLE[["a", "c"]])), TABLE.a)[0, 1] > 0.95


def test_folds_keep_subject_rows_together():
    patient, period = np.divmod(np.arange(len(TABLE)), 3)
    times = {name: TABLE[name] + 5 * period for name in ("start", "stop")}
    table = TABLE.assign(patient=patient, **times)
    fit = vsusp.fit(
        table,
        RESPONSE,
        likelihood={**STRATIFIED_COX, "id": "patient"},
        **RUN_OPTIONS | {"draws": 5},
    )
    assert "patient" not in fit.variable_names
    for rows in assign_folds(fit, 5, np.random.default_rng(0)):
        assert len(rows) == 3 * len(np.unique(rows // 3))
