"""Each response type with every prior, selection rule and output format."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml
from click.testing import CliRunner
from scipy import stats

import vsusp
from vsusp import cli, priors, selectors

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")

RUN_OPTIONS = {"draws": 100, "burnin": 60, "chains": 2, "n_jobs": 1, "random_state": 0}
PREDICTORS = ["signal", "b", "c", "group"]
OUTCOMES = {
    "classes": ({"y": "class", "likelihood": "logistic"}, "auc"),
    "trials": ({"y": ("successes", "trials"), "likelihood": "logistic"}, "log_loss"),
    "counts": ({"y": "count", "likelihood": "negative_binomial", "offset": "exposure"}, "deviance"),
    "rates": ({"y": "cases", "likelihood": "poisson", "offset": "exposure"}, "deviance"),
    "outliers": ({"y": "wild", "likelihood": "student_t"}, "mae"),
    "grades": ({"y": "grade", "likelihood": "ordinal"}, "concordance"),
    "hazards": ({"y": ("wait", "seen"), "likelihood": "cox"}, "concordance"),
    "times": ({"y": ("time", "event"), "likelihood": "survival"}, "concordance"),
}


def make_table(row_count=120):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(5, 2, (row_count, 3)), columns=PREDICTORS[:3])
    table["group"] = rng.choice(["p", "q", "r"], row_count)
    eta = 0.8 * (table["signal"] - 5)
    table["class"] = np.where(rng.logistic(eta) > 0, "yes", "no")
    table["trials"] = rng.integers(1, 9, row_count)
    table["successes"] = rng.binomial(table["trials"], stats.logistic.cdf(eta))
    table["exposure"] = rng.normal(1, 0.5, row_count)
    table["count"] = rng.poisson(np.exp(eta + table["exposure"]) * rng.gamma(4, 1 / 4, row_count))
    table["wild"] = eta + rng.standard_t(2, row_count)
    time, censoring_time = np.exp(rng.normal(eta)), rng.lognormal(1, 1, row_count)
    table["cases"] = rng.poisson(np.exp(eta + table["exposure"]))
    table["grade"] = np.digitize(rng.logistic(eta), [-1, 1])
    cox_time = rng.exponential(np.exp(-eta))
    table["wait"] = np.minimum(cox_time, censoring_time)
    table["seen"] = 1 * (cox_time < censoring_time)
    return table.assign(time=np.minimum(time, censoring_time), event=1 * (time < censoring_time))


TABLE = make_table()


def fit_outcome(outcome_name, table=TABLE, **overrides):
    options = {**RUN_OPTIONS, **OUTCOMES[outcome_name][0], **overrides}
    response = options.pop("y")
    columns = [*PREDICTORS, *np.atleast_1d(response), *filter(None, [options.get("offset")])]
    return vsusp.fit(table[columns], response, **options)


@pytest.fixture(scope="module", params=OUTCOMES)
def outcome_name(request):
    return request.param


@pytest.fixture(scope="module")
def fit(outcome_name):
    return fit_outcome(outcome_name)


@pytest.mark.parametrize("outcome", ["classes", "counts", "outliers", "times", "grades", "hazards"])
@pytest.mark.parametrize("prior", [each for each in priors.BUILT_IN if not each.needs])
def test_prior_recovers_effect(outcome, prior):
    fit = fit_outcome(outcome, prior=prior, chains=1, draws=200)
    sd = fit.draws.sd[0]
    assert sd < 0.3 and fit.coefficients[0] == pytest.approx(0.8, abs=3 * sd)
    assert np.abs(fit.coefficients[1:3]).max() < 0.25


def test_applicable_rules_select_signal(fit):
    rules = selectors.rules_for(fit)
    assert {"default", "mpm", "fdr", "s2m", "savs", "dss", "projection"} <= set(rules)
    options = {"top": {"count": 1}, "projection": {"folds": 2}, "lasso_cv": {"folds": 3}}
    for rule in rules:
        assert "signal" in fit.select(rule, **options.get(rule, {})).selected_names, rule


def test_predictions_on_response_scale(outcome_name, fit):
    if outcome_name in ("grades", "hazards"):
        pytest.skip("class probabilities and survival curves have tests of their own")
    eta = 0.8 * (TABLE["signal"] - 5)
    link = {"classes": stats.logistic.ppf, "trials": stats.logistic.ppf, "outliers": np.asarray}
    expected = eta + TABLE["exposure"] * (outcome_name in ("counts", "rates"))
    for model in (fit, fit.select()):
        predicted = model.predict(TABLE)
        assert np.abs(link.get(outcome_name, np.log)(predicted.mean) - expected).mean() < 0.35
        assert np.all((predicted.lower < predicted.mean) & (predicted.mean < predicted.upper))
        predictive = model.predict(TABLE, include_noise=True, random_state=0)
        assert np.mean(predictive.upper - predictive.lower) > np.mean(
            predicted.upper - predicted.lower
        )


def test_loo_matches_kfold_with_outcome_specific_score(outcome_name, fit):
    loo, kfold = (
        result.models["full model"] for result in (fit.loo(), fit.cross_validate(folds=3))
    )
    assert abs(loo.elpd - kfold.elpd) < loo.se
    score = OUTCOMES[outcome_name][1]
    assert loo.scores[score] == pytest.approx(kfold.scores[score], rel=0.3)


def test_loaded_fit_reproduces_predictions_and_report(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = vsusp.load(tmp_path / "fit.nc")
    np.testing.assert_allclose(loaded.predict(TABLE).mean, fit.predict(TABLE).mean)
    description = fit.likelihood.describe(fit.design.outcome)
    assert description in " ".join(loaded.summary().split())
    loaded.report(tmp_path / "report.html")
    assert fit.likelihood.description in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_cli_spec_selects_signal(outcome_name, tmp_path):
    options = dict(OUTCOMES[outcome_name][0])
    response = np.atleast_1d(options.pop("y")).tolist()
    likelihood = options.pop("likelihood")
    TABLE[[*PREDICTORS, *response, *options.values()]].to_csv(tmp_path / "data.csv", index=False)
    spec = {
        "data": {
            "file": "data.csv",
            "response": response if response[1:] else response[0],
            **options,
        },
        "likelihood": likelihood,
        "seed": 0,
        "sampling": {"draws": 60, "burnin": 60, "chains": 1, "n_jobs": 1},
    }
    (tmp_path / "spec.yaml").write_text(yaml.safe_dump(spec))
    result = CliRunner().invoke(cli.main, ["run", str(tmp_path / "spec.yaml"), "--json"])
    assert "signal" in json.loads(result.stdout)["selected"]


def test_survival_curve_is_half_at_median_time():
    fit = fit_outcome("times")
    for model in (fit, fit.select()):
        median = model.predict(TABLE[:1]).mean[0]
        curves = model.survival_curve(TABLE[:2], [0, median, 1e9])
        assert curves.mean[0] == pytest.approx([1, 0.5, 0], abs=0.01)
        assert curves.lower[0, 1] < 0.5 < curves.upper[0, 1]
    assert fit.survival_curve(TABLE[:2], interval=None).to_frame().shape == (100, 1)
    with pytest.raises(vsusp.OptionError, match="times must be"):
        fit.survival_curve(TABLE, [-1])
    with pytest.raises(vsusp.OptionError, match="need the likelihood 'survival'"):
        fit_outcome("classes", draws=5, burnin=0).survival_curve(TABLE, [1])


def test_uncensored_survival_matches_log_time_regression():
    table = TABLE.assign(event=1, wild=np.log(TABLE["time"]))
    survival_fit = fit_outcome("times", table)
    gaussian_fit = fit_outcome("outliers", table, likelihood="gaussian")
    assert survival_fit.coefficients[0] == pytest.approx(gaussian_fit.coefficients[0], abs=0.02)
    assert survival_fit.sigma2_draws.mean() == pytest.approx(
        gaussian_fit.sigma2_draws.mean(), rel=0.06
    )


def test_frequency_weights_match_repeated_rows():
    """A small prior scale makes the coefficients sensitive to differences in column scaling."""
    options = {"likelihood": "logistic", "prior": priors.Ridge(scale=0.05), **RUN_OPTIONS}
    X, y = TABLE[["signal"]].to_numpy(), TABLE["class"].to_numpy()
    weights = 1 + 4 * (np.arange(len(y)) % 3)
    weighted = vsusp.fit(X, y, weights=weights, weights_are="counts", **options)
    repeated = vsusp.fit(X.repeat(weights, axis=0), y.repeat(weights), **options)
    assert weighted.coefficients == pytest.approx(repeated.coefficients, abs=0.01)


def test_incompatible_options_rejected():
    with pytest.raises(vsusp.OptionError, match="'survival' does not take weights"):
        fit_outcome("times", weights=np.linspace(1, 2, len(TABLE)))
    with pytest.raises(vsusp.OptionError, match=r"cannot run .* 'logistic'"):
        fit_outcome("classes", sampler="exact")
    with pytest.raises(vsusp.DataError, match="logarithm of the exposure"):
        fit_outcome("counts", TABLE.assign(exposure=365.0))
