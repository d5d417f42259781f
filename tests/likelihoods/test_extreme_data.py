"""Rare events, large counts, heavy censoring and separation: data augmentation mixes slowly."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import vsusp
from vsusp.likelihoods import NegativeBinomial
from vsusp.posterior.diagnostics import compute_mcse_mean
from vsusp.priors import SpikeSlab

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")

FIXED_SLAB = SpikeSlab(slab_variance=1.0, prior_inclusion=0.5)
RUN_OPTIONS = {"chains": 1, "burnin": 100, "n_jobs": 1, "random_state": 0}


def make_normal_scores(row_count):
    x = stats.norm.ppf((np.arange(row_count) + 0.5) / row_count)
    return x / x.std()


def assert_matches_grid(fit, log_included, log_excluded, betas):
    """Compare the posterior mean and inclusion probability with log posteriors on grids.

    ``log_included`` has ``betas`` on axis 0 and includes the log of their grid spacing.
    """
    log_evidence = np.logaddexp(logsumexp(log_included), logsumexp(log_excluded))
    mass = np.exp(log_included - log_evidence).reshape(len(betas), -1).sum(axis=1)
    assert 0.15 < mass.sum() < 0.85, "the inclusion probability must be far from 0 and 1"
    draws = np.dstack([fit.coefficient_draws, fit.coefficient_draws != 0])
    mcse = compute_mcse_mean(draws)
    assert mcse[1] < 0.03, "the MCSE of the inclusion probability is too large"
    assert np.all(np.abs(draws.mean(axis=(0, 1)) - [mass @ betas, mass.sum()]) < 4 * mcse)


def assert_matches_quadrature(fit, log_likelihood, intercepts, betas):
    center = fit.likelihood.units(fit.design.outcome).center

    def log_posterior(beta):
        eta = intercepts[:, None] + beta * fit.design.X[:, 0]
        return log_likelihood(eta).sum(axis=1) + stats.norm.logpdf(intercepts, center, 10)

    log_included = np.array([log_posterior(beta) + stats.norm.logpdf(beta) for beta in betas])
    assert_matches_grid(fit, log_included + np.log(betas[1] - betas[0]), log_posterior(0.0), betas)


def test_weighted_rare_events_match_quadrature():
    x, y, weights = make_normal_scores(40), np.zeros(40), np.full(40, 30.0)
    y[[18, 30, 35, 37]], weights[[18, 30, 35, 37]] = 1, 1
    options = {"weights": weights, "weights_are": "counts", "standardize": False, "draws": 1200}
    options |= RUN_OPTIONS
    x -= np.average(x, weights=weights)
    fit = vsusp.fit(x[:, None], y, likelihood="logistic", prior=FIXED_SLAB, **options)
    grids = np.linspace(-12, -3, 90), np.linspace(-2, 4, 90)
    assert_matches_quadrature(fit, lambda eta: weights * (y * eta - np.logaddexp(0, eta)), *grids)


def test_large_counts_match_quadrature():
    x = make_normal_scores(30)
    y = np.round(np.exp(9 + 0.25 * x) * np.random.default_rng(1).gamma(3, 1 / 3, 30))
    likelihood = NegativeBinomial(dispersion=1 / 3)
    fit = vsusp.fit(
        x[:, None], y, likelihood=likelihood, prior=FIXED_SLAB, draws=1200, **RUN_OPTIONS
    )
    grids = np.linspace(8, 10, 70), np.linspace(-0.5, 1, 70)
    assert_matches_quadrature(
        fit, lambda eta: stats.nbinom.logpmf(y, 3, 3 / (3 + np.exp(eta))), *grids
    )


def test_heavy_censoring_flat_intercept_matches_quadrature():
    x, log_time = make_normal_scores(40), np.zeros(40)
    log_time[[2, 5, 9, 14, 24]] = [-1.5, -0.3, -0.9, -0.6, -0.4]
    event = log_time < 0
    options = {"standardize": False, "noise": vsusp.NoisePrior(2, 2), "draws": 1500, **RUN_OPTIONS}
    y = np.column_stack([np.exp(log_time), event])
    fit = vsusp.fit(x[:, None], y, likelihood="survival", prior=FIXED_SLAB, **options)

    # The grid is in (β/σ, α/σ, log σ), where a flat α has a density proportional to σ.
    scaled_betas = np.linspace(-1, 2.2, 30)
    scaled_intercepts = np.linspace(0, 3.5, 30)[:, None, None]
    sigma = np.geomspace(0.3, 8, 30)[:, None]

    def log_posterior(scaled_beta):
        z = scaled_intercepts + scaled_beta * x - log_time / sigma
        pointwise = np.where(event, stats.norm.logpdf(z) - np.log(sigma), stats.norm.logcdf(z))
        return pointwise.sum(axis=-1) + (np.log(sigma) - 4 * np.log(sigma) - 2 / sigma**2)[:, 0]

    log_included = np.array(
        [
            log_posterior(scaled_beta) + stats.norm.logpdf(scaled_beta)
            for scaled_beta in scaled_betas
        ]
    )
    included_mass = np.exp(log_included) * (scaled_betas[1] - scaled_betas[0])
    sigma_marginal = included_mass.sum(axis=(0, 1)) + np.exp(log_posterior(0.0)).sum(axis=0)
    exact = (
        np.array([included_mass.sum(), sigma_marginal @ np.log(sigma[:, 0])]) / sigma_marginal.sum()
    )
    draws = np.dstack([fit.coefficient_draws != 0, np.log(fit.sigma2_draws) / 2])
    assert np.all(np.abs(draws.mean(axis=(0, 1)) - exact) < 4 * compute_mcse_mean(draws))
    assert np.all(compute_mcse_mean(draws) < 0.03)


@pytest.mark.parametrize("prior", ["spike_slab", "horseshoe"])
def test_large_counts_recover_signals_in_wide_design(prior):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 1000))
    y = rng.poisson(np.exp(10 + 0.6 * X[:, 7] - 0.6 * X[:, 900]) * rng.gamma(5, 1 / 5, 100))
    options = {**RUN_OPTIONS, "chains": 3, "draws": 50}
    fit = vsusp.fit(X, y, likelihood="negative_binomial", prior=prior, **options)
    assert fit.coefficients[[7, 900]] == pytest.approx([0.6, -0.6], abs=0.15)


def simulate_separated_data():
    X = np.random.default_rng(0).standard_normal((40, 4))
    return X, X[:, 0] > 0


def test_perfect_separation_converges_with_defaults():
    fit = vsusp.fit(*simulate_separated_data(), likelihood="logistic", n_jobs=1, random_state=0)
    assert fit.converged
    assert np.isfinite(fit.coefficient_draws).all()
    assert fit.select().selected_names == ("x1",)


@pytest.mark.parametrize("prior", ["horseshoe", "ridge"])
def test_heavy_tailed_prior_bounded_under_separation(prior):
    fit = vsusp.fit(
        *simulate_separated_data(), likelihood="logistic", prior=prior, draws=500, **RUN_OPTIONS
    )
    assert 3 < fit.coefficients[0] < fit.coefficient_draws.max() < 40
