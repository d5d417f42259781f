"""Automatic choice of the likelihood from the type of the response."""

import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import vsusp
from vsusp import cli
from vsusp.sklearn import VsuspClassifier, VsuspRegressor, VsuspSelector

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")
RUN_OPTIONS = {"draws": 40, "burnin": 40, "chains": 1, "n_jobs": 1, "random_state": 0}

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(90, 3)), columns=list("abc"))
CONTINUOUS = X["a"].to_numpy() + rng.normal(size=90)
BINARY = 1 * (CONTINUOUS > 0)
ORDINAL = pd.cut(CONTINUOUS, [-np.inf, -1, 1, np.inf], labels=["low", "medium", "high"])
COUNTS = rng.poisson(rng.gamma(1, np.exp(X["a"])))


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (CONTINUOUS, "gaussian"),
        (BINARY, "logistic"),
        (BINARY + 1, "logistic"),
        (BINARY == 1, "logistic"),
        (np.where(BINARY, "case", "control"), "logistic"),
        ((np.exp(CONTINUOUS), BINARY), "cox"),
        ((np.exp(CONTINUOUS) / 2, np.exp(CONTINUOUS), BINARY), "cox"),
        (ORDINAL, "ordinal"),
        (np.round(CONTINUOUS - CONTINUOUS.min()), "gaussian"),
        (np.minimum(COUNTS, 3), "gaussian"),
        (np.round(1000 * np.maximum(CONTINUOUS, 0)), "gaussian"),
    ],
)
def test_auto_likelihood_retained_by_fit_and_refit(response, expected):
    fit = vsusp.fit(X, response, **RUN_OPTIONS)
    refit = fit.refit(np.arange(60))
    assert fit.likelihood.name == fit.model.likelihood.name == refit.likelihood.name == expected
    explicit_fit = vsusp.fit(X, response, likelihood=expected, **RUN_OPTIONS)
    np.testing.assert_array_equal(fit.coefficients, explicit_fit.coefficients)
    assert "was chosen" not in explicit_fit.summary()


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (np.asarray(ORDINAL), "3 classes .* in no stated order"),
        ((BINARY, BINARY + 2), r"\(successes, trials\), name the likelihood 'logistic'"),
        ((CONTINUOUS, CONTINUOUS**2), "Several responses need a fit each"),
    ],
)
def test_auto_rejects_ambiguous_response(response, message):
    with pytest.raises(vsusp.DataError, match=message):
        vsusp.fit(X, response, **RUN_OPTIONS)


def test_auto_warns_on_counts_fitted_as_continuous():
    with pytest.warns(vsusp.VsuspWarning, match="looks like counts"):
        assert vsusp.fit(X, COUNTS, **RUN_OPTIONS).likelihood.has_noise


def test_lasso_cv_uses_estimated_dispersion():
    fit = vsusp.fit(X, COUNTS, likelihood="negative_binomial", **RUN_OPTIONS)
    assert "a" in fit.select("lasso_cv", folds=5).selected_names


def test_lasso_cv_robust_path_matches_gaussian():
    contaminated = CONTINUOUS + 30 * (np.arange(90) == 0)
    fit, gaussian_fit = (
        vsusp.fit(X, contaminated, likelihood=name, **RUN_OPTIONS) for name in ("auto", "gaussian")
    )
    assert fit.likelihood.name == "robust"
    np.testing.assert_allclose(
        *(model.select("lasso_cv").path["error"] for model in (fit, gaussian_fit))
    )


def test_auto_forwards_event_option():
    fit = vsusp.fit(X, BINARY, likelihood={"name": "auto", "event": 0}, **RUN_OPTIONS)
    assert fit.coefficients[0] < 0
    with pytest.raises(vsusp.OptionError, match="event needs two classes"):
        vsusp.fit(X, CONTINUOUS, likelihood={"name": "auto", "event": 0}, **RUN_OPTIONS)


def test_auto_choice_shown_in_cli_summary_and_report(tmp_path):
    X.assign(ill=BINARY).to_csv(tmp_path / "data.csv", index=False)
    output_flags = ["--report", tmp_path / "report.html", "--save", tmp_path / "fit.nc"]
    arguments = ["fit", tmp_path / "data.csv", "--response", "ill", "--draws", 50, *output_flags]
    stdout = CliRunner().invoke(cli.main, list(map(str, arguments))).stdout
    assert "'logistic' was chosen from the response" in stdout
    assert "'logistic' was chosen from the response" in vsusp.load(tmp_path / "fit.nc").summary()
    assert "was chosen from the response" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_auto_binary_response_by_estimator_type():
    assert VsuspRegressor(**RUN_OPTIONS).fit(X, BINARY).fit_.likelihood.name == "gaussian"
    assert VsuspSelector(**RUN_OPTIONS).fit(X, BINARY).fit_.likelihood.name == "logistic"
    assert (
        VsuspClassifier(likelihood="auto", **RUN_OPTIONS).fit(X, BINARY).fit_.likelihood.name
        == "logistic"
    )


def test_from_draws_rejects_auto_likelihood():
    with pytest.raises(vsusp.OptionError, match="Name the likelihood"):
        vsusp.from_draws(rng.normal(size=(50, 3)), X=X, y=BINARY, likelihood="auto")


def test_auto_cbind_response_is_logistic():
    fit = vsusp.fit(X.assign(won=2 * BINARY, lost=3), formula="cbind(won, lost) ~ .", **RUN_OPTIONS)
    assert fit.likelihood.name == "logistic"


@pytest.mark.parametrize("estimator", [VsuspRegressor, VsuspSelector])
def test_estimator_preserves_ordered_categories(estimator):
    assert estimator(**RUN_OPTIONS).fit(X.to_numpy(), ORDINAL).fit_.likelihood.name == "ordinal"


def test_cli_predicts_class_probabilities_and_survival(tmp_path):
    def run_predict(fit, *flags):
        fit.save(tmp_path / "fit.nc")
        arguments = ["predict", str(tmp_path / "fit.nc"), str(tmp_path / "new.csv"), *flags]
        return pd.read_csv(io.StringIO(CliRunner().invoke(cli.main, arguments).stdout))

    X[:2].to_csv(tmp_path / "new.csv", index=False)
    fit = vsusp.fit(X, ORDINAL, **RUN_OPTIONS)
    np.testing.assert_allclose(run_predict(fit)["P(high)"], fit.predict(X[:2]).probabilities[:, 2])
    fit = vsusp.fit(X, (np.exp(CONTINUOUS), BINARY), **RUN_OPTIONS)
    table = run_predict(fit, "--time", "2", "--time", "3")
    assert table[["row", "time"]].to_numpy().tolist() == [[1, 2], [1, 3], [2, 2], [2, 3]]
    np.testing.assert_allclose(table["mean"], fit.survival_curve(X[:2], [2, 3]).mean.ravel())
