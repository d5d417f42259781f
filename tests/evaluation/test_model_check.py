"""Calibration, Brier scores and residual model checks, on synthetic draws."""

import re

import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import brier_score_loss

import vsusp

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")
ROW_COUNT = 1500
RNG = np.random.default_rng(0)
X = RNG.normal(size=(ROW_COUNT, 1))
NORMAL = RNG.normal(size=ROW_COUNT)
UNIFORM = RNG.random(ROW_COUNT)
ETA, CENSORING_TIME = X[:, 0], RNG.exponential(4, ROW_COUNT)


def make_unit_slope_fit(y, likelihood, X=X, **options):
    """Build a fit whose posterior is concentrated at η = x, with σ = 1."""
    draws = np.random.default_rng(1).normal(1, 0.01, (100, 1))
    if likelihood in ("gaussian", "survival"):
        options["sigma"] = 1
    return vsusp.from_draws(draws, X=X, y=y, intercept=0, likelihood=likelihood, **options)


def censor_times(time):
    return np.minimum(time, CENSORING_TIME), time <= CENSORING_TIME


NEGATIVE_BINOMIAL_OPTIONS = {"parameters": {"dispersion": 0.5}}
WELL_SPECIFIED = {
    "gaussian": (ETA + NORMAL, {}),
    "logistic": (special.expit(ETA) > UNIFORM, {}),
    "negative_binomial": (
        stats.nbinom.ppf(UNIFORM, 2, 2 / (2 + np.exp(ETA))),
        NEGATIVE_BINOMIAL_OPTIONS,
    ),
    "survival": (censor_times(np.exp(ETA + NORMAL)), {}),
}
TRIALS = np.full(ROW_COUNT, 20)
MISSPECIFIED = [
    ("trend", "gaussian", ETA + 0.4 * (ETA**2 - 1) + NORMAL),
    ("spread", "gaussian", ETA + NORMAL * np.exp(ETA / 2 - 0.25)),
    ("shape", "gaussian", ETA - np.log(UNIFORM) - 1),
    ("calibration", "logistic", special.expit(ETA + ETA**2 - 1) > UNIFORM),
    ("spread", "logistic", (stats.binom.ppf(UNIFORM, 20, special.expit(ETA + NORMAL)), TRIALS)),
    ("calibration", "survival", censor_times(np.exp(2 * ETA + NORMAL))),
]


@pytest.mark.parametrize("likelihood", WELL_SPECIFIED)
def test_well_specified_model_passes_with_normal_residuals(likelihood, tmp_path):
    y, options = WELL_SPECIFIED[likelihood]
    fit = make_unit_slope_fit(y, likelihood, **options)
    check = fit.check()
    assert not check.poor and stats.kstest(check.residuals, "norm").pvalue > 0.001
    page = fit.report(tmp_path / "r.html")[0].read_text("utf-8")
    assert "found no sign" in page and "fits these data poorly" not in page and "<svg" in page


@pytest.mark.parametrize(
    ("fault", "likelihood", "y"), MISSPECIFIED, ids=[f"{a}-{b}" for a, b, _ in MISSPECIFIED]
)
def test_misspecified_model_is_flagged_before_headline(fault, likelihood, y, tmp_path):
    fit = make_unit_slope_fit(y, likelihood)
    assert fault in fit.check().faults
    page = fit.report(tmp_path / "r.html")[0].read_text("utf-8")
    assert page.index("fits these data poorly") < page.index('class="headline"')


def test_frequency_weights_pass_model_check():
    x, y = np.repeat(X, 2, axis=0) + 1, np.tile([1, 0], ROW_COUNT)
    events = np.clip(stats.binom.ppf(UNIFORM, 200, special.expit(ETA + 1)), 1, 199)
    assert (
        not make_unit_slope_fit(y, "logistic", x, weights=np.c_[events, 200 - events].ravel())
        .check()
        .poor
    )


def test_binary_calibration_and_brier_score():
    y = WELL_SPECIFIED["logistic"][0]
    evaluation = make_unit_slope_fit(y, "logistic").evaluate(X, y)
    assert evaluation.scores["brier"] == pytest.approx(
        brier_score_loss(y, evaluation.first.predicted)
    )
    table, lowest_decile = evaluation.calibration(), y[np.argsort(ETA)[:150]]
    assert len(table) == 10 and table.observed[0] == pytest.approx(lowest_decile.mean())
    wilson = stats.binomtest(int(lowest_decile.sum()), 150).proportion_ci(method="wilson")
    np.testing.assert_allclose([table.lower[0], table.upper[0]], wilson, rtol=1e-4)
    plotted = evaluation.plot("calibration").lines[0].get_xydata()
    np.testing.assert_allclose(plotted, 100 * table[["predicted", "observed"]])


def test_survival_brier_score_and_calibration():
    true_time = np.exp(ETA + NORMAL)
    time, event = censor_times(true_time)
    evaluation = make_unit_slope_fit((time, event), "survival").loo()
    early, middle, late = evaluation.first.risks
    assert 0 < early < middle < late <= np.quantile(time, 0.9)
    risks = evaluation.first.risks[middle]
    np.testing.assert_allclose(risks, stats.norm.cdf(np.log(middle) - ETA), atol=0.005)
    # Weighting for censoring should recover the score of the uncensored times.
    uncensored = np.mean((risks - (true_time <= middle)) ** 2)
    assert evaluation.scores["brier"] == pytest.approx(uncensored, abs=0.008)
    rows = np.argsort(ETA)[:150]
    curve = stats.ecdf(stats.CensoredData.right_censored(time[rows], ~event[rows])).cdf
    assert evaluation.calibration(time=early).observed.iloc[-1] == pytest.approx(
        curve.evaluate(early)
    )
    with pytest.raises(vsusp.OptionError, match="have the times"):
        evaluation.calibration(time=1e6)


def test_survival_report_states_risk_instead_of_median(tmp_path):
    fit = make_unit_slope_fit(WELL_SPECIFIED["survival"][0], "survival")
    page = fit.report(tmp_path / "r.html")[0].read_text("utf-8")
    pattern = (
        r"from (\S+) to (\S+), the predicted risk of the event by time (\S+) falls from (\d+)%"
    )
    low, _, time, risk = (float(x.replace("−", "-")) for x in re.search(pattern, page).groups())
    assert risk == pytest.approx(100 * stats.norm.cdf(np.log(time) - low), abs=1)
    assert "median time" not in page and "What predicts how soon the event happens?" in page


def test_kfold_risks_preserve_row_order():
    time, event = (values[:150] for values in censor_times(np.exp(ETA + NORMAL / 2)))
    options = {"draws": 50, "burnin": 50, "chains": 1, "n_jobs": 1, "random_state": 0}
    fit = vsusp.fit(X[:150], (time, event), likelihood="survival", **options)
    for model in fit.cross_validate("default", folds=3).models.values():
        assert model.scores["brier"] < 0.2
        assert all(stats.spearmanr(risks, ETA[:150])[0] < -0.9 for risks in model.risks.values())


def test_residual_plot_shows_unclipped_outlier():
    y = ETA + NORMAL + 50 * (np.arange(ROW_COUNT) == 7)
    fit = make_unit_slope_fit(y, "gaussian")
    points = fit.plot("residuals").collections[0].get_offsets()
    np.testing.assert_allclose(points[:, 1], y - fit.predict().mean)


def test_check_requires_individual_observations():
    with pytest.raises(vsusp.OptionError, match="needs the individual observations"):
        vsusp.from_draws(np.eye(3)).check()
