"""Frequency weights, relative (survey) weights and precision weights."""

import itertools

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import special

import vsusp
from vsusp import cli
from vsusp.data.columns.outcome import Outcome
from vsusp.results.prediction.risks import Calibration, compute_brier_score
from vsusp.sklearn import VsuspClassifier

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")
RUN_OPTIONS = {"draws": 200, "chains": 1, "n_jobs": 1, "random_state": 0}

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 30))
Y = (rng.logistic(1.5 * X[:, 0]) > 0).astype(int)
INTEGER_WEIGHTS = rng.integers(800, 1200, 300)


def make_frequency_table():
    """Return every combination of four binary predictors and the response, with its count."""
    patterns = pd.DataFrame(itertools.product([0, 1], repeat=4), columns=list("abcd"))
    case_counts = np.random.default_rng(0).binomial(200, special.expit(patterns["a"] - 1))
    return pd.concat(
        [patterns.assign(y=1, n=case_counts), patterns.assign(y=0, n=200 - case_counts)],
        ignore_index=True,
    )


@pytest.mark.parametrize("likelihood", ["logistic", "negative_binomial"])
def test_survey_weights_normalized_to_effective_sample_size(likelihood):
    weights = INTEGER_WEIGHTS + 0.5
    with pytest.warns(vsusp.VsuspWarning, match="taken as relative"):
        fit = vsusp.fit(X, Y, likelihood=likelihood, weights=weights, **RUN_OPTIONS)
    expected = weights * weights.sum() / (weights @ weights)
    np.testing.assert_allclose(fit.design.outcome.weights, expected)
    assert fit.select("mpm").selected_names == ("x1",)


def test_skewed_relative_weights_give_no_false_positives():
    weights = np.random.default_rng(0).lognormal(7, 1.5, 300)
    fit = vsusp.fit(X, Y, weights=weights, weights_are="relative", **RUN_OPTIONS)
    # The effective sample size is so small that the signal's inclusion probability is only 0.49.
    inclusion = fit.posterior.by_variable["inclusion"]
    assert inclusion.argmax() == 0 and inclusion[1:].max() < 0.5


@pytest.mark.parametrize(
    ("predictors", "response", "likelihood"),
    [
        (X, Y, "auto"),
        (X > 0, Y, "negative_binomial"),
        (X[:, :3] > 0, Y, "ordinal"),
        (X[:, :3] > 0, (np.exp(X[:, 5]), Y), "cox"),
    ],
)
def test_integer_survey_weights_require_weights_are(predictors, response, likelihood):
    with pytest.raises(vsusp.DataError, match="weights_are='relative'"):
        vsusp.fit(
            predictors, response, likelihood=likelihood, weights=INTEGER_WEIGHTS, **RUN_OPTIONS
        )


@pytest.mark.filterwarnings("error::vsusp.VsuspWarning", "ignore::vsusp.ConvergenceWarning")
def test_weights_are_applies_to_test_rows(tmp_path):
    fit = vsusp.fit(X, Y, weights=INTEGER_WEIGHTS, weights_are="relative", **RUN_OPTIONS)
    assert fit.select().selected_names == ("x1",)
    fit.save(tmp_path / "fit.nc")
    evaluation = vsusp.load(tmp_path / "fit.nc").evaluate(X, Y, weights=INTEGER_WEIGHTS)
    np.testing.assert_allclose(evaluation.outcome.weights, fit.design.outcome.weights)
    frequency_fit = vsusp.fit(
        X[:, :2], Y, weights=INTEGER_WEIGHTS + 0.5, weights_are="counts", **RUN_OPTIONS
    )
    np.testing.assert_array_equal(frequency_fit.design.outcome.weights, INTEGER_WEIGHTS + 0.5)


@pytest.mark.parametrize("options", [{}, {"exclude": "d"}, {"formula": "y ~ a + b"}])
def test_frequency_table_weights_treated_as_counts(options):
    fit = vsusp.fit(make_frequency_table(), "y", weights="n", **options, **RUN_OPTIONS)
    assert fit.design.outcome.weights.sum() == 16 * 200
    assert fit.select().selected_names == ("a",)


def test_survey_with_id_column_not_treated_as_frequency_table():
    survey = pd.DataFrame(X[:, :3] > 0, columns=list("abc")).assign(y=Y, id=np.arange(300))
    with pytest.raises(vsusp.DataError, match="table of frequencies"):
        vsusp.fit(survey, "y", weights=INTEGER_WEIGHTS, exclude="id", **RUN_OPTIONS)


def test_bootstrap_weights_treated_as_counts():
    counts = np.bincount(np.random.default_rng(0).integers(300, size=300), minlength=300)
    with pytest.warns(vsusp.VsuspWarning, match="weight zero"):
        model = VsuspClassifier(**RUN_OPTIONS).fit(X, Y, sample_weight=counts)
    assert model.fit_.design.outcome.weights.sum() == 300


def test_precision_weights_reject_weights_are():
    assert (
        vsusp.fit(
            X, X[:, 0] + Y, weights=INTEGER_WEIGHTS, **RUN_OPTIONS
        ).design.outcome.weights.min()
        >= 800
    )
    with pytest.raises(vsusp.OptionError, match="as precisions"):
        vsusp.fit(X, X[:, 0] + Y, weights=INTEGER_WEIGHTS, weights_are="counts", **RUN_OPTIONS)


def test_cli_error_names_weights_are_flag(tmp_path):
    pd.DataFrame(X[:, :3], columns=list("abc")).assign(y=Y, w=INTEGER_WEIGHTS).to_csv(
        tmp_path / "survey.csv", index=False
    )
    arguments = ["fit", str(tmp_path / "survey.csv"), "-r", "y", "--weights", "w", "--draws", "50"]
    assert "--weights-are relative" in CliRunner().invoke(cli.main, arguments).stderr
    assert CliRunner().invoke(cli.main, [*arguments, "--weights-are", "relative"]).exit_code == 0


def test_weighted_risk_scores_match_repeated_rows():
    rng = np.random.default_rng(0)
    y = np.column_stack([rng.exponential(size=60), rng.random(60) < 0.6])
    counts, risks = rng.integers(1, 5, 60), rng.random(60)
    weighted = Outcome(y, weights=1.0 * counts), risks, 0.7
    repeated = Outcome(y.repeat(counts, axis=0)), risks.repeat(counts), 0.7
    assert compute_brier_score(*weighted) == pytest.approx(compute_brier_score(*repeated))
    np.testing.assert_allclose(
        *(
            Calibration.from_risks(*arguments, max_bins=1).observed
            for arguments in (weighted, repeated)
        )
    )
