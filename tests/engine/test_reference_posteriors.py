"""The samplers against quadrature, enumeration, closed forms and each other."""

import attrs
import numpy as np
import pytest

import vsusp
from validation.quadrature import CASES, compare_with_quadrature
from vsusp.likelihoods import Gaussian
from vsusp.posterior.diagnostics import compute_mcse_mean
from vsusp.priors import Horseshoe, SpikeSlab

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")
MAX_Z_SCORE = 4.5


def compute_max_z_score(rows):
    return max(abs(row["z"]) for row in rows)


def fit_without_adaptation(X, y, **options):
    """Fit without burn-in, so that nothing adapts and every sweep updates every term."""
    return vsusp.fit(X, y, burnin=0, **options)


def get_effective_sizes(fit):
    return fit.posterior.prior_draws["effective"]


def compute_z_scores(first, second, discard_count=0):
    """Return the differences in two fits' means of β, β² and σ², divided by their MCSE."""
    a, b = (
        np.dstack([fit.coefficient_draws, fit.coefficient_draws**2, fit.sigma2_draws])[
            :, discard_count:
        ]
        for fit in (first, second)
    )
    return (a.mean(axis=(0, 1)) - b.mean(axis=(0, 1))) / np.hypot(
        compute_mcse_mean(a), compute_mcse_mean(b)
    )


@pytest.mark.parametrize("case", CASES)
def test_fast_sampler_matches_quadrature(case):
    assert compute_max_z_score(compare_with_quadrature(case, "fast", draws=10_000)) < MAX_Z_SCORE


@pytest.mark.parametrize("case", CASES)
def test_block_sampler_matches_quadrature(case):
    assert (
        compute_max_z_score(
            compare_with_quadrature(case, "block", draws=1500, burnin=100, chains=2)
        )
        < MAX_Z_SCORE
    )


@attrs.frozen(kw_only=True)
class LightTailedHorseshoe(Horseshoe):
    def log_density_local(self, local):
        return super().log_density_local(local) - 0.3 * np.log1p(local)


@pytest.mark.parametrize(
    ("case", "prior"),
    [
        ("horseshoe, weak signal", LightTailedHorseshoe(global_scale=1.0)),
        ("spike-and-slab, orthogonal", SpikeSlab(inclusion_b=12.0, slab_scale=1.5)),
    ],
)
def test_quadrature_detects_wrong_prior(case, prior):
    assert (
        compute_max_z_score(compare_with_quadrature(case, "fast", prior, draws=10_000))
        > MAX_Z_SCORE
    )


def test_fast_and_block_samplers_agree_on_correlated_data(correlated_data):
    options = {"prior": "horseshoe", "always": "x16", "random_state": 2, "n_jobs": 1}
    fast = vsusp.fit(*correlated_data, sampler="fast", draws=5000, **options)
    block = vsusp.fit(*correlated_data, sampler="block", draws=2500, burnin=200, **options)
    assert np.abs(compute_z_scores(fast, block)).max() < MAX_Z_SCORE


def test_fast_sampler_matches_enumeration(correlated_data):
    options = {"prior": SpikeSlab(slab_variance=1.0), "draws": 10_000, "random_state": 2}
    fast = vsusp.fit(*correlated_data, sampler="fast", **options)
    exact = vsusp.fit(*correlated_data, sampler="exact", **options)
    assert np.abs(compute_z_scores(fast, exact)).max() < MAX_Z_SCORE
    estimate, truth = (fit.posterior.by_variable["inclusion"] for fit in (fast, exact))
    mcse = compute_mcse_mean((fast.coefficient_draws != 0) * 1.0)
    assert np.nanmax(np.abs(estimate - truth) / mcse) < MAX_Z_SCORE


@pytest.mark.parametrize("prior", ["horseshoe", "spike_slab"])
def test_random_scan_matches_systematic_scan(wide_data, prior):
    options = {"prior": prior, "draws": 2500, "random_state": 2}
    random_scan = vsusp.fit(*wide_data, **options)
    systematic_scan = fit_without_adaptation(*wide_data, **options)
    assert random_scan.run.state.tuning.visits_per_sweep < 200
    a, b = (
        np.dstack([fit.draws.by_chain([0, 1, 7]), fit.sigma2_draws, get_effective_sizes(fit)])[
            :, 500:
        ]
        for fit in (random_scan, systematic_scan)
    )
    z_scores = (a.mean(axis=(0, 1)) - b.mean(axis=(0, 1))) / np.hypot(
        compute_mcse_mean(a), compute_mcse_mean(b)
    )
    assert np.abs(z_scores).max() < MAX_Z_SCORE


def test_rao_blackwellized_inclusion_sums_to_model_size(wide_data):
    fit = vsusp.fit(*wide_data, prior="spike_slab", draws=5000, random_state=1)
    model_sizes = (fit.coefficient_draws != 0).sum(axis=2, keepdims=True) * 1.0
    total = fit.posterior.by_variable["inclusion"].sum()
    assert abs(total - model_sizes.mean()) < MAX_Z_SCORE * compute_mcse_mean(model_sizes)[0]


@pytest.mark.parametrize("shape", [(30, 4), (12, 30)])
def test_weighted_ridge_matches_closed_form(shape):
    rng = np.random.default_rng(5)
    X, y, w = rng.normal(2, 1, shape), rng.normal(3, 2, shape[0]), rng.uniform(0.2, 5, shape[0])
    fit = vsusp.fit(
        *(X, y),
        prior={"name": "ridge", "scale": 0.7},
        noise={"shape": 2, "scale": 3},
        weights=w,
        standardize=False,
        draws=10_000,
        random_state=1,
    )
    Z = np.column_stack([X, np.ones(len(y))])
    covariance = np.linalg.inv(Z.T @ (w[:, None] * Z) + np.diag([0.7**-2] * shape[1] + [0]))
    mean = covariance @ Z.T @ (w * y)
    sigma2 = (3 + (w * y) @ (y - Z @ mean) / 2) / (2 + (len(y) - 1) / 2 - 1)
    draws = np.dstack([fit.coefficient_draws, fit.intercept_draws])
    draws = np.dstack([draws, (draws - mean) ** 2, fit.sigma2_draws])
    truth = np.concatenate([mean, sigma2 * np.diag(covariance), [sigma2]])
    assert fit.metadata["sampler"] == "exact"
    mcse = draws.std(axis=(0, 1)) / np.sqrt(40_000)
    assert np.abs((draws.mean(axis=(0, 1)) - truth) / mcse).max() < MAX_Z_SCORE


def test_summary_statistics_match_individual_level_posterior(correlated_data):
    X, y = correlated_data
    Xc, yc = X - X.mean(axis=0), y - y.mean()
    options = {"draws": 5000, "random_state": 1}
    means = {"x_mean": X.mean(axis=0), "y_mean": y.mean()}
    summary_fit = vsusp.fit_summary(Xc.T @ Xc, Xc.T @ yc, yc @ yc, len(y), **means, **options)
    individual_fit = vsusp.fit(X, y, **{**options, "random_state": 2})
    assert np.abs(compute_z_scores(summary_fit, individual_fit)).max() < MAX_Z_SCORE
    assert summary_fit.intercept_draws.std() == pytest.approx(
        individual_fit.intercept_draws.std(), rel=0.03
    )


def test_condensed_rows_preserve_posterior(correlated_data):
    class UncondensedGaussian(Gaussian):
        condenses = False

    options = {"prior": "horseshoe", "draws": 2500}
    condensed = vsusp.fit(*correlated_data, likelihood="gaussian", random_state=1, **options)
    uncondensed = vsusp.fit(
        *correlated_data, likelihood=UncondensedGaussian(), random_state=2, **options
    )
    assert len(condensed.run.problem.outcome) < len(uncondensed.run.problem.outcome)
    assert np.abs(compute_z_scores(condensed, uncondensed)).max() < MAX_Z_SCORE


def test_periodic_updates_of_included_terms_preserve_posterior():
    rng = np.random.default_rng(6)
    X = rng.standard_normal((150, 70))
    y = X[:, :55].sum(axis=1) + X[:, 55:60].sum(axis=1) / 4 + rng.standard_normal(150)
    options = {"prior": "spike_slab", "draws": 1500, "chains": 2, "random_state": 1}
    periodic_fit = vsusp.fit(X, y, burnin=200, **options)
    assert periodic_fit.run.state.tuning.visit_periods.max() > 1
    assert periodic_fit.posterior.by_variable["inclusion"][:55] == pytest.approx(1, abs=1e-3)
    assert (
        np.abs(
            compute_z_scores(
                periodic_fit, fit_without_adaptation(X, y, **options), discard_count=200
            )
        ).max()
        < MAX_Z_SCORE
    )
