"""Densities and divergences, against SciPy's."""

import numpy as np
import pytest
from scipy import stats

from vsusp.data.columns.outcome import Outcome
from vsusp.likelihoods import Fitted, Logistic, NegativeBinomial, StudentT, Survival

ETA = np.array([-30.0, -1.0, 0.3, 2.0, 9.0])
COUNTS = np.array([0.0, 3, 0, 11, 7000])
TRIALS = COUNTS + np.array([4, 0, 1, 2, 3])
OBSERVED = np.array([0, 1, 0, 1, 0])


def make_negative_binomial(eta, dispersion):
    return stats.nbinom(1 / dispersion, 1 / (1 + dispersion * np.exp(eta)))


def test_binomial_density_matches_scipy():
    actual = Logistic().log_density(Outcome(np.column_stack([COUNTS, TRIALS])), Fitted(ETA))
    expected = stats.binom.logpmf(COUNTS, TRIALS, stats.logistic.cdf(ETA))
    np.testing.assert_allclose(actual, expected, atol=1e-9)


@pytest.mark.parametrize("dispersion", [1e-5, 0.4, 30.0])
def test_negative_binomial_density_matches_scipy(dispersion):
    actual = NegativeBinomial(dispersion).log_density(Outcome(COUNTS), Fitted(ETA))
    np.testing.assert_allclose(
        actual, make_negative_binomial(ETA, dispersion).logpmf(COUNTS), atol=1e-7
    )


def test_weighted_student_t_density_matches_scipy():
    actual = StudentT(3.5).log_density(Outcome(COUNTS, weights=TRIALS), Fitted(ETA, 0.7))
    np.testing.assert_allclose(actual, stats.t.logpdf(COUNTS, 3.5, ETA, 0.7 / np.sqrt(TRIALS)))


def test_censored_lognormal_density_matches_scipy():
    actual = Survival().log_density(Outcome(np.column_stack([TRIALS, OBSERVED])), Fitted(ETA, 0.7))
    time = stats.lognorm(0.7, scale=np.exp(ETA))
    np.testing.assert_allclose(actual, np.where(OBSERVED, time.logpdf(TRIALS), time.logsf(TRIALS)))


def test_censored_time_imputation_in_extreme_tail():
    outcome = Outcome(np.tile([np.exp(100.0), 0], (4000, 1)))
    latent, _ = Survival().augment(outcome, Fitted(np.zeros(4000)), np.random.default_rng(0))
    assert latent.min() > 100
    assert np.mean(latent - 100) == pytest.approx(1 / 100, rel=0.06)


@pytest.mark.parametrize(
    ("likelihood", "y", "distribution"),
    [
        (Logistic(), [[0.0, 6.0]], lambda eta: stats.binom(6, stats.logistic.cdf(eta))),
        (NegativeBinomial(0.5), [0.0], lambda eta: make_negative_binomial(eta, 0.5)),
    ],
)
def test_kl_divergence_matches_sum_over_support(likelihood, y, distribution):
    support = np.arange(300)
    expected = stats.entropy(distribution(1.2).pmf(support), distribution(0.1).pmf(support))
    actual = likelihood.divergence(Outcome(np.array(y)), Fitted(np.array([1.2])), np.array([0.1]))
    assert actual == pytest.approx(expected)


def test_projected_dispersion_absorbs_unexplained_variance():
    rng = np.random.default_rng(0)
    reference = Fitted(rng.normal(4, 0.5, 20_000), parameters={"dispersion": 0.2})
    y = NegativeBinomial().simulate(reference, rng)
    constant_eta = np.full(len(y), np.log(y.mean()))
    actual = (
        NegativeBinomial().projected(Outcome(y), reference, constant_eta).parameters["dispersion"]
    )
    assert actual == pytest.approx((y.var() - y.mean()) / y.mean() ** 2, rel=0.05)
