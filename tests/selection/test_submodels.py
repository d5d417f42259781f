"""Posterior prediction, and projection of the posterior onto submodels."""

import numpy as np
import pytest
from scipy import sparse, special, stats

import vsusp
from vsusp.results.fit.predictor import thin_draws
from vsusp.results.projection.projection import project_posterior


def compute_eta(fit, X):
    return fit.intercept_draws.reshape(-1, 1) + fit.pooled_draws() @ X.T


def test_prediction_intervals_match_draw_quantiles(base_data, base_fit):
    X_large = np.random.default_rng(0).standard_normal((4000, 8))
    for X_new, X in (
        (X_large, X_large),
        (sparse.csr_array(X_large), X_large),
        (None, base_data[0]),
    ):
        draws = compute_eta(base_fit, X)
        predicted = base_fit.predict(X_new, interval=0.9)
        np.testing.assert_allclose(predicted.mean, draws.mean(axis=0))
        quantiles = np.quantile(draws, [0.05, 0.95], axis=0)
        np.testing.assert_allclose([predicted.lower, predicted.upper], quantiles)
        np.testing.assert_allclose(base_fit.predict(X_new, interval=None).mean, predicted.mean)


def test_observation_interval_coverage(base_fit):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, 8))
    draw_indices = rng.integers(600, size=2000)
    sigma = np.sqrt(base_fit.sigma2_draws.ravel()[draw_indices])
    y = rng.normal(compute_eta(base_fit, X)[draw_indices, np.arange(2000)], sigma)
    predicted = base_fit.predict(X, interval=0.8, include_noise=True, random_state=1)
    assert predicted.kind == "observation"
    assert np.mean((predicted.lower < y) & (y < predicted.upper)) == pytest.approx(0.8, abs=0.03)


def test_count_prediction_applies_offset_with_integer_limits(quick_fit, base_data):
    X, _ = base_data
    y = np.random.default_rng(0).poisson(np.exp(1 + X[:, 0] / 2))
    fit = quick_fit(X, y, likelihood="negative_binomial", offset=np.zeros(100), draws=100)
    baseline = fit.predict(X, offset=np.zeros(100), include_noise=True)
    doubled = fit.predict(X, interval=None, offset=np.full(100, np.log(2)))
    np.testing.assert_allclose(baseline.mean, np.exp(compute_eta(fit, X)).mean(axis=0))
    np.testing.assert_allclose(doubled.mean, 2 * baseline.mean)
    assert (baseline.upper % 1 == 0).all()


@pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")
@pytest.mark.parametrize("likelihood", ["gaussian", "logistic"])
def test_forced_variable_is_projected_but_reports_full_effect(likelihood):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 3)) + 5
    X[:, 0] += X[:, 1] + X[:, 2]  # Each of the others confounds x1.
    draws = rng.normal([-0.5, 1, 1], 0.05, (1000, 3))
    options = {"likelihood": likelihood, "intercept": -2.5, "always": "x1"}
    fit = vsusp.from_draws(draws, X=X, y=(rng.random(300) < 0.5) * 1.0, **options)
    submodel, full_mean = fit.select("projection", size=0), fit.predict(X).mean
    # Fixed at its full-model coefficient, x1 would have the wrong sign for prediction.
    assert submodel.coefficients[0] > 0 > fit.coefficients[0]
    assert np.mean((submodel.predict(X).mean - full_mean) ** 2) < full_mean.var()
    limits = ["estimate", "lower", "upper"]
    assert submodel.effects().loc["x1", limits].equals(fit.effects().loc["x1", limits])
    assert submodel.to_frame().coefficient["x1"] == fit.coefficients[0]
    assert (
        "lets x1 stand in" in submodel.summary()
        and "x1 stand in" in submodel.to_dict()["notes"][-1]
    )
    assert "stand in" not in fit.select("projection", size=2).summary()


def test_search_accounts_for_projected_forced_variable():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 3))
    X[:, 0] = X[:, 1] + 0.01 * X[:, 0]  # x1 is a proxy for x2.
    draws = rng.normal([0, 1, 0.5], 0.01, (100, 3))
    fit = vsusp.from_draws(draws, X=X, y=rng.normal(X[:, 1]), sigma=1, always="x1")
    for rule in ("compact", "projection"):
        assert fit.select(rule).finding_names[0] == "x3"


def test_predict_rejects_invalid_options(base_data, base_fit):
    with pytest.raises(vsusp.OptionError, match="interval must be"):
        base_fit.predict(base_data[0], interval=95)
    with pytest.raises(vsusp.OptionError, match="needs draws of the noise"):
        vsusp.from_draws(base_fit.coefficient_draws).predict(base_data[0], include_noise=True)


@pytest.mark.parametrize("row_count", [100, 6])
@pytest.mark.parametrize("columns", [[], [2, 0], [0, 1, 8]])
def test_projection_matches_weighted_least_squares(quick_fit, base_data, row_count, columns):
    X, y = np.c_[base_data[0], base_data[0][:, 0]][:row_count] + 100, base_data[1][:row_count]
    weights = np.random.default_rng(0).uniform(0.5, 2, row_count)
    fit = quick_fit(X, y, prior="horseshoe", weights=weights, draws=20)
    submodel, sqrt_weights = project_posterior(fit, columns), np.sqrt(weights)[:, None]
    basis, full_eta = np.c_[np.ones(row_count), X[:, columns]], compute_eta(fit, X)
    expected = (
        basis @ np.linalg.lstsq(sqrt_weights * basis, sqrt_weights * full_eta.T, rcond=1e-10)[0]
    ).T
    np.testing.assert_allclose(compute_eta(submodel, X), expected, atol=1e-7)
    added_variance = np.mean(weights * (full_eta - expected) ** 2, axis=1)
    np.testing.assert_allclose(
        submodel.sigma2_draws.ravel(), fit.sigma2_draws.ravel() + added_variance
    )
    assert not np.delete(submodel.coefficients, columns).any()


def test_summary_projection_matches_row_projection(base_data):
    X, y = base_data
    Z, z = X - X.mean(axis=0), y - y.mean()
    options = {"x_mean": X.mean(axis=0), "y_mean": y.mean(), "random_state": 1, "n_jobs": 1}
    fit = vsusp.fit_summary(Z.T @ Z, Z.T @ z, z @ z, 100, **options)
    row_fit = vsusp.from_draws(
        fit.coefficient_draws, X=X, y=y, intercept=fit.intercept_draws, sigma2=fit.sigma2_draws
    )
    from_summary, from_rows = project_posterior(fit, [0, 2]), project_posterior(row_fit, [0, 2])
    np.testing.assert_allclose(compute_eta(from_summary, X), compute_eta(from_rows, X), atol=1e-8)
    np.testing.assert_allclose(from_summary.sigma2_draws, from_rows.sigma2_draws)
    assert fit.select("projection").selected_names == ("x1", "x2", "x3")


@pytest.mark.parametrize("separated", [False, True])
def test_logistic_projection_satisfies_score_equations(quick_fit, base_data, separated):
    """At minimum KL divergence, the score equations hold with the fit's probabilities as data."""
    X, y = base_data
    fit = quick_fit(X, (X[:, 0] if separated else y) > 0, likelihood="logistic")
    submodel = project_posterior(fit, [0, 4])
    difference = special.expit(compute_eta(thin_draws(fit, 400), X)) - special.expit(
        compute_eta(submodel, X)
    )
    assert np.abs(difference @ np.c_[np.ones(100), X[:, [0, 4]]]).max() < 1e-3
    assert stats.pearsonr(submodel.predict(X).mean, fit.predict(X).mean).statistic > 0.5
