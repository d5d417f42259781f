"""The proportional-odds model against statsmodels, and the ordering of its levels."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from statsmodels.miscmodels.ordinal_model import OrderedModel

import vsusp
from vsusp import cli
from vsusp.results.fit.estimates import collect_scalar_draws

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")
RUN_OPTIONS = {"draws": 200, "burnin": 150, "chains": 2, "n_jobs": 1, "random_state": 0}
LEVELS = ["none", "mild", "moderate", "severe"]

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(1, 1, (800, 3)), columns=list("abc"))
CODES = np.digitize(rng.logistic(1.5 * X["a"] - 0.5 * X["b"]), [-0.5, 0.5, 3])
PAIN = pd.Series(pd.Categorical.from_codes(CODES, LEVELS, ordered=True), name="pain")


@pytest.fixture(scope="module")
def fit():
    return vsusp.fit(X, PAIN, always=list(X), **RUN_OPTIONS | {"draws": 1000})


@pytest.fixture(scope="module")
def statsmodels_fit():
    return OrderedModel(CODES, X.to_numpy(), distr="logit").fit(method="bfgs", disp=False)


def test_ordinal_estimates_and_cutpoints_match_statsmodels(fit, statsmodels_fit):
    assert (
        np.abs((fit.coefficients - statsmodels_fit.params[:3]) / statsmodels_fit.bse[:3]).max()
        < 0.2
    )
    assert fit.draws.sd == pytest.approx(statsmodels_fit.bse[:3], rel=0.07)
    cutpoints = collect_scalar_draws(fit, include_prior=False)
    assert list(cutpoints) == [
        "cutpoint[none|mild]",
        "cutpoint[mild|moderate]",
        "cutpoint[moderate|severe]",
    ]
    expected = statsmodels_fit.model.transform_threshold_params(statsmodels_fit.params)[1:-1]
    assert [draws.mean() for draws in cutpoints.values()] == pytest.approx(expected, abs=0.035)
    assert cutpoints["cutpoint[none|mild]"].std() == pytest.approx(statsmodels_fit.bse[3], rel=0.07)
    assert "cutpoint[none|mild]" in fit.summary() and "gaps" not in fit.summary()


def test_class_probabilities_match_statsmodels(fit, statsmodels_fit):
    predicted = fit.predict(X[:50])
    assert predicted.probabilities == pytest.approx(
        statsmodels_fit.predict(X[:50].to_numpy()), abs=0.01
    )
    assert predicted.mean == pytest.approx(predicted.probabilities @ [1, 2, 3, 4])
    assert list(predicted.to_frame())[-4:] == [f"P({level})" for level in LEVELS]


def test_numeric_levels_predicted_on_original_scale():
    fit = vsusp.fit(X, 10 * CODES, likelihood="ordinal", **RUN_OPTIONS)
    predicted = fit.predict(X, include_noise=True, random_state=0)
    assert predicted.mean.mean() == pytest.approx(10 * CODES.mean(), abs=0.3)
    assert {*predicted.lower, *predicted.upper} == {0, 10, 20, 30}


def test_two_level_ordinal_matches_logistic():
    ordinal, logistic = (
        vsusp.fit(X, CODES > 1, likelihood=name, **RUN_OPTIONS) for name in ("ordinal", "logistic")
    )
    assert ordinal.predict(X).probabilities[:, 1] == pytest.approx(
        logistic.predict(X).mean, abs=0.02
    )


def test_submodel_preserves_class_frequencies():
    submodel = vsusp.selectors.Selection(vsusp.fit(X, PAIN, **RUN_OPTIONS), [1])
    frequencies = submodel.predict(X).probabilities.mean(axis=0)
    assert frequencies == pytest.approx(np.bincount(CODES) / len(CODES), abs=0.01)


def test_calibration_uses_exceedance_probabilities(fit, tmp_path):
    table = fit.loo().calibration(time="severe")
    assert table["observed"] @ table["count"] == pytest.approx(np.sum(CODES == 3))
    assert np.abs(table["predicted"] - table["observed"]).mean() < 0.04
    fit.report(tmp_path / "report.html")
    assert "Risk of class severe or above" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_model_check_detects_nonproportional_odds(fit):
    latent = X["a"] + np.exp(X["a"] - 1) * np.random.default_rng(1).logistic(size=len(X))
    misspecified = vsusp.fit(
        X, np.digitize(latent, [-0.5, 1, 2.5]), likelihood="ordinal", **RUN_OPTIONS
    )
    assert misspecified.check().poor and not fit.check().poor


@pytest.mark.parametrize(
    "labels", [["0", "1", "2", "3+"], ["1 none", "2 mild", "3 bad", "4 awful"]]
)
def test_numbered_labels_define_level_order(labels):
    fit = vsusp.fit(X, np.array(labels)[CODES], likelihood="ordinal", **RUN_OPTIONS | {"draws": 5})
    assert list(fit.likelihood.levels) == labels


@pytest.mark.parametrize(
    ("labels", "levels", "message"),
    [
        (LEVELS, None, "no stated order"),
        (["2 days", "1 week", "6 months", "9 years"], None, "no stated order"),
        (LEVELS, LEVELS[:3], "holds 'severe'"),
        (LEVELS, ["none", "none"], "different classes"),
    ],
)
def test_ambiguous_level_order_rejected(labels, levels, message):
    with pytest.raises(vsusp.VsuspError, match=message):
        vsusp.fit(X, np.array(labels)[CODES], likelihood={"name": "ordinal", "levels": levels})


def test_cli_accepts_level_order(tmp_path):
    X.assign(pain=PAIN).to_csv(tmp_path / "data.csv", index=False)
    arguments = ["fit", str(tmp_path / "data.csv"), "--response", "pain", "--draws", "100"]
    likelihood_flag = f"--likelihood=ordinal:levels=[{','.join(LEVELS)}]"
    assert "Selected: a, b" in CliRunner().invoke(cli.main, [*arguments, likelihood_flag]).stdout


def test_from_draws_samples_missing_cutpoints(fit):
    draws = fit.coefficient_draws[:, ::5]
    completed = collect_scalar_draws(vsusp.from_draws(draws, X=X, y=PAIN, likelihood="ordinal"))
    for name, expected in collect_scalar_draws(fit, include_prior=False).items():
        assert completed[name].mean() == pytest.approx(expected.mean(), abs=0.25 * expected.std())
        assert completed[name].std() == pytest.approx(expected.std(), rel=0.15)
