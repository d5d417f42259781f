"""The reference interface as its manual describes it."""

import pickle

import matplotlib
import numpy as np
import pytest
from matplotlib.axes import Axes
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import vsusp
from vsusp.reference.gaussian import draw_precisions

X = np.array([[-2, 0], [-1, 1], [0, -1], [1, 0], [2, 1], [0, -1.0]])
Y = np.array([-3.8, -2.1, 0.1, 2.2, 3.9, -0.2])
FAST_OPTIONS = {"draws": 200, "chains": 2, "random_state": 12}
FITTERS = [vsusp.fit_ridge, vsusp.fit_horseshoe, vsusp.fit_spike_slab]

pytestmark = pytest.mark.filterwarnings("error::vsusp.VsuspWarning")


@pytest.fixture(scope="module")
def ridge_fit():
    return vsusp.fit_ridge(X, Y, **FAST_OPTIONS)


@pytest.fixture(scope="module")
def spike_slab_fit():
    return vsusp.fit_spike_slab(X, Y, burnin=100, **FAST_OPTIONS)


def test_ridge_prediction_and_s2m_path(ridge_fit):
    assert isinstance(ridge_fit, vsusp.GaussianFit) and isinstance(ridge_fit, vsusp.Fit)
    assert ridge_fit.coefficient_draws.shape == (2, 200, 2)
    assert ridge_fit.intercept_draws.shape == ridge_fit.sigma2_draws.shape == (2, 200)
    assert "x1" in ridge_fit.summary() and "5%" in ridge_fit.summary(interval=0.9)
    assert dict(ridge_fit.extra) == {}
    mean, noisy = ridge_fit.predict(X), ridge_fit.predict(X, include_noise=True, random_state=12)
    assert_allclose(mean.mean, ridge_fit.intercept + X @ ridge_fit.coefficients)
    assert (noisy.upper - noisy.lower > mean.upper - mean.lower).all()
    path = vsusp.s2m(ridge_fit.pooled_draws(), [0.1, 0.5], feature_names=ridge_fit.feature_names)
    assert path.draw_counts.shape == (2, 400)
    assert "modal frequency" in path.summary()
    assert isinstance(path.select(0), vsusp.Selection)
    assert path.select(0).selected_names == ("x1",)


def test_spike_slab_selection_and_sparse_prediction(spike_slab_fit):
    draws = spike_slab_fit.pooled_draws()
    selection = vsusp.spike_slab(draws, feature_names=spike_slab_fit.feature_names)
    assert selection.mpm.tolist() == selection.hppm.tolist() == [0]
    assert_array_equal(selection.inclusion_probability, (draws != 0).mean(axis=0))
    assert "inclusion frequency" in selection.summary()
    for sparse in vsusp.savs(X, draws.mean(axis=0)), vsusp.dss(X, draws.mean(axis=0), penalty=0.1):
        assert sparse.converged and sparse.selected.tolist() == [0] and "x1" in sparse.summary()
        assert_allclose(sparse.predict(X, intercept=2), 2 + X @ sparse.coefficients)
        assert sparse.to_dict()["selected"] == ["x1"]


def test_diagnostics_and_plots(spike_slab_fit):
    matplotlib.use("Agg")
    from matplotlib import pyplot

    draws = spike_slab_fit.pooled_draws()
    assert "beta[x1]" in vsusp.diagnostics(spike_slab_fit).summary()
    axes = [
        vsusp.plot_trace(spike_slab_fit, variable=0),
        vsusp.plot_autocorrelation(spike_slab_fit, variable=0, max_lag=10),
        vsusp.plot_coefficients(spike_slab_fit, interval=0.9, selected=[0]),
        vsusp.plot_inclusion(vsusp.spike_slab(draws)),
        vsusp.plot_tuning(vsusp.s2m(draws, [0.1, 0.5], zero_draws="empty")),
    ]
    assert all(isinstance(ax, Axes) and ax.has_data() for ax in axes)
    pyplot.close("all")


def test_ridge_matches_closed_form_in_original_units():
    shifted, scale = X * [3, 0.2] + 5, 0.5
    fit = vsusp.fit_ridge(shifted, Y, prior_scale=scale, draws=5000, random_state=0, n_jobs=1)
    centered, y = shifted - shifted.mean(axis=0), Y - Y.mean()
    covariance = np.linalg.inv(centered.T @ centered + np.eye(2) / scale**2)
    mean = covariance @ centered.T @ y
    sigma2 = stats.invgamma(1.5 + 5 / 2, scale=1.5 + y @ (y - centered @ mean) / 2)
    assert stats.kstest(fit.sigma2_draws.ravel(), sigma2.cdf).pvalue > 1e-3
    standardized = (fit.coefficient_draws - mean) / np.sqrt(fit.sigma2_draws)[..., None]
    for values in (standardized / np.sqrt(np.diag(covariance))).reshape(-1, 2).T:
        assert stats.kstest(values, "norm").pvalue > 1e-3


def compute_single_predictor_posterior(variances):
    """Return the Bayes factor against β = 0, E[β] and E[σ²] at each of β's prior ``variances``."""
    x, y = X[:, 1] * 3, Y - Y.mean()
    posterior_variance = variances / (1 + variances * (x @ x))
    scale = 1.5 + (y @ y - posterior_variance * (x @ y) ** 2) / 2
    bayes_factor = (1 + variances * (x @ x)) ** -0.5 * (scale / (1.5 + y @ y / 2)) ** -4
    return bayes_factor, posterior_variance * (x @ y), scale / 3


def test_priors_match_published_definitions():
    options = {"draws": 5000, "burnin": 100, "chains": 2, "random_state": 0, "n_jobs": 1}
    levels = (np.arange(1000) + 0.5) / 1000
    bayes_factor, _, _ = compute_single_predictor_posterior(
        stats.invgamma(1.5, scale=1.5).ppf(levels)
    )
    fit = vsusp.fit_spike_slab(X[:, 1:] * 3, Y, **options)
    expected = bayes_factor.mean() / (bayes_factor.mean() + 15)
    assert fit.select("mpm").inclusion_probability[0] == pytest.approx(expected, rel=0.03)

    half_cauchy = np.tan(levels * np.pi / 2)
    bayes_factor, beta, sigma2 = compute_single_predictor_posterior(
        np.outer(half_cauchy, half_cauchy) ** 2
    )
    fit = vsusp.fit_horseshoe(X[:, 1:] * 3, Y, **options)
    assert fit.coefficients[0] == pytest.approx(np.average(beta, weights=bayes_factor), abs=0.02)
    assert fit.sigma2_draws.mean() == pytest.approx(
        np.average(sigma2, weights=bayes_factor), rel=0.04
    )


def test_spike_slab_extra_draws(spike_slab_fit):
    extra = spike_slab_fit.extra
    assert set(extra) == {"included", "omega2", "q"}
    assert_array_equal(extra["included"], spike_slab_fit.coefficient_draws != 0)
    assert extra["q"].shape == (2, 200)
    excluded = extra["omega2"][~extra["included"]]
    assert stats.kstest(excluded, stats.invgamma(1.5, scale=1.5).cdf).pvalue > 1e-3
    repeated_fit = vsusp.fit_spike_slab(X, Y, burnin=100, **FAST_OPTIONS)
    assert_array_equal(repeated_fit.extra["omega2"], extra["omega2"])


def test_horseshoe_reconstructed_local_variances_match_stored():
    fit = vsusp.fit_horseshoe(X, Y, draws=2000, burnin=200, chains=2, random_state=3, n_jobs=1)
    assert set(fit.extra) == {"lambda2", "tau2"}
    stored = fit.refit(slice(None), keep_local=True).extra
    log_reconstructed, log_stored = (
        np.log(extra["lambda2"] * extra["tau2"][..., None]) for extra in (fit.extra, stored)
    )
    assert log_reconstructed.shape == (2, 2000, 2)
    assert_allclose(log_reconstructed.mean(axis=(0, 1)), log_stored.mean(axis=(0, 1)), atol=0.2)
    assert_allclose(log_reconstructed.std(axis=(0, 1)), log_stored.std(axis=(0, 1)), rtol=0.1)
    assert_array_equal(pickle.loads(pickle.dumps(fit)).extra["lambda2"], fit.extra["lambda2"])


@pytest.mark.parametrize("rate", [1e-12, 0.01, 0.7, 30])
def test_local_precisions_follow_full_conditional(rate):
    values = draw_precisions(np.full(20_000, rate), np.random.default_rng(0))
    tail_probability = special.exp1(rate * (1 + values)) / special.exp1(rate)
    assert stats.kstest(tail_probability, "uniform").pvalue > 1e-3


@pytest.mark.parametrize("fitter", FITTERS)
def test_fitters_reject_invalid_input(fitter):
    with pytest.raises(vsusp.DataError, match="constant columns: 'x3'"):
        fitter(np.c_[X, np.ones(6)], Y)
    with pytest.raises(vsusp.DataError, match="nan at row 2"):
        fitter(X, np.where(Y == 0.1, np.nan, Y))
    with pytest.raises(vsusp.DataError, match="two or more"):
        fitter(X[:1], Y[:1])
    with pytest.raises(vsusp.OptionError, match="draws"):
        fitter(X, Y, draws=0)
    with pytest.raises(TypeError):
        fitter(X, Y, 100)


@pytest.mark.parametrize("fitter", FITTERS)
def test_fitters_accept_two_rows_and_constant_response(fitter):
    fit = fitter(X[:2], [1, 1], draws=3, chains=1, random_state=0, feature_names=["a", "b"])
    assert fit.feature_names == ("a", "b")
    assert np.isfinite(fit.coefficient_draws).all() and (fit.sigma2_draws > 0).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: vsusp.s2m([[0, 0], [1, 2]], [0.1]), "zero_draws='empty'"),
        (lambda: vsusp.s2m([[1, -1]], [0.1], zero_draws="empty"), "same magnitude"),
        (lambda: vsusp.two_means([[1, -1]]), "same magnitude"),
        (lambda: vsusp.s2m([[1], [2]], [0.1]), "two predictors"),
        (lambda: vsusp.s2m([[1, 2]], [-0.1]), "zero or more"),
        (lambda: vsusp.s2m([[1, 2]], []), "thresholds"),
        (lambda: vsusp.s2m([[1, 2]], [1], clustering="exakt"), "Did you mean 'exact'"),
        (lambda: vsusp.s2m([[1, 1e308]], [1]), "too large"),
        (lambda: vsusp.s2m([[1, 2]], [1]).select(-1), "index"),
        (lambda: vsusp.select([[1, 2]], 3), "count=3"),
        (lambda: vsusp.select([1, 2], 1), r"\(draw, predictor\)"),
        (lambda: vsusp.select([[2**53 + 1, 2]], 1), "integers too large"),
        (lambda: vsusp.select([[1, 2]], 1, feature_names=["a", "a"]), "repeats 'a'"),
        (lambda: vsusp.spike_slab([[True, False]]), "real numbers"),
        (lambda: vsusp.savs([[1, 0]], [1, 1]), "zero-norm columns: 'x2'"),
        (lambda: vsusp.dss(X, [1], 0.1), "1 columns"),
        (lambda: vsusp.dss(X, [1, 1], -1), "penalty"),
        (lambda: vsusp.dss(X * 1e200, [1, 1], 1), "overflows"),
    ],
)
def test_selectors_reject_invalid_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_tie_breaking():
    assert vsusp.select([[1, -1, 1, 0]], 2).selected.tolist() == [2, 1]
    assert vsusp.s2m([[9, 0, 0, 0], [9, 9, 0, 0]], [1]).counts.tolist() == [1]
    assert vsusp.s2m([[0, 1, 2]], [100]).counts.tolist() == [2]
    assert vsusp.two_means([[9, 9, 8, 0]]).selected.tolist() == [1]
    tied = vsusp.spike_slab([[0, 1], [1, 0], [1, 0], [0, 1], [0, 0]])
    assert (tied.hppm.tolist(), tied.hppm_ties.tolist()) == ([1], [0, 1])
    assert tied.model_counts.tolist() == [2, 2, 1]
    assert vsusp.s2m([[0, 0]], [1, 2], zero_draws="empty").jaccard_previous[1] == 1


def test_savs_at_threshold_and_extreme_scales():
    assert vsusp.savs([[2], [2]], [0.5]).count == 0
    assert vsusp.savs(np.eye(2) * 1e200, [1e-130, 1e-140]).selected.tolist() == [0]
    assert vsusp.savs(np.eye(2) * 1e-200, [1e140, 1e130]).selected.tolist() == [0]


def test_dss_warns_at_max_iter():
    with pytest.warns(vsusp.ConvergenceWarning, match="max_iter"):
        result = vsusp.dss(X, [1, 2], 0.1, max_iter=1)
    assert (result.converged, result.iterations) == (False, 1)
    assert result.diagnostics["kkt_error"] > 1e-8
