"""Each prior's draws and density against its published hierarchical form."""

import math

import numpy as np
import pytest
from scipy import integrate, special, stats

from vsusp.priors import (
    R2D2,
    SSVS,
    DirichletLaplace,
    HorseshoePlus,
    Lasso,
    Problem,
    RegularizedHorseshoe,
)
from vsusp.priors.tabulated import Tabulated
from vsusp.priors.tools.laplace_gamma import LaplaceGamma

P, DRAW_COUNT = 4, 6000
PROBLEM = Problem(tuple("abcd"), np.ones(P, int), 30, 30.0)


def draw_half_cauchy(rng, size=None):
    return np.abs(rng.standard_cauchy(size))


def draw_r2d2(rng):
    r2 = rng.beta(P * 0.3, 0.7)
    return rng.laplace(0, np.sqrt(rng.dirichlet([0.3] * P) * r2 / (1 - r2) / 2))


def draw_dirichlet_laplace(rng):
    return rng.laplace(0, rng.dirichlet([0.3] * P) * rng.gamma(P * 0.3, 2))


def draw_horseshoe_plus(rng):
    return rng.normal(
        0, 0.2 * draw_half_cauchy(rng) * draw_half_cauchy(rng, P) * draw_half_cauchy(rng, P)
    )


def draw_regularized_horseshoe(rng):
    tau, local = 2 * draw_half_cauchy(rng), draw_half_cauchy(rng, P)
    c2 = 1 / rng.gamma(5 / 2, 2 / (5 * 0.7**2))
    return rng.normal(0, tau * np.sqrt(c2 * local**2 / (c2 + tau**2 * local**2)))


def draw_lasso(rng):
    return rng.laplace(0, rng.gamma(1.5, 1 / 1.78) ** -0.5, P)


def draw_ssvs(rng):
    return rng.normal(0, np.where(rng.random(P) < 0.3, np.sqrt(2.5), np.sqrt(0.5)))


PRIOR_BY_REFERENCE = {
    draw_r2d2: R2D2(concentration=0.3, b=0.7),
    draw_dirichlet_laplace: DirichletLaplace(concentration=0.3, learn_scale=False),
    draw_horseshoe_plus: HorseshoePlus(global_scale=0.2),
    draw_regularized_horseshoe: RegularizedHorseshoe(global_scale=2, slab_df=5, slab_scale=0.7),
    draw_lasso: Lasso(penalty_shape=1.5, penalty_rate=1.78),
    draw_ssvs: SSVS(spike_variance=0.5, slab_variance=2, prior_inclusion=0.3),
}


@pytest.mark.parametrize(
    "draw_reference", PRIOR_BY_REFERENCE, ids=lambda function: function.__name__
)
def test_prior_draws_match_published_hierarchy(draw_reference):
    rng, prior = np.random.default_rng(0), PRIOR_BY_REFERENCE[draw_reference].resolve(PROBLEM)
    variances = np.array([prior.draw(PROBLEM, rng).variances() for _ in range(DRAW_COUNT)])
    actual = np.abs(rng.normal(0, np.sqrt(variances)))
    expected = np.abs([draw_reference(rng) for _ in range(DRAW_COUNT)])
    # The ratio of two coefficients tests their dependence.
    for statistic in (lambda b: b[:, 0], lambda b: b.max(axis=1), lambda b: b[:, 0] / b[:, 1]):
        assert stats.ks_2samp(statistic(actual), statistic(expected)).pvalue > 1e-4


@pytest.mark.parametrize("concentration", [1e-6, 0.02, 0.5, 1.0, 2.5])
def test_r2d2_density_matches_bessel_formula(concentration):
    log_x = np.append(np.random.default_rng(0).uniform(-345, 36, 3000), np.linspace(-9, 9, 500))
    argument, order = 2 * np.exp(log_x / 2), concentration - 1
    expected = np.log(2 * special.kve(order, argument)) - argument + order / 2 * log_x
    actual = R2D2(concentration=concentration).log_density_local(np.exp(log_x))
    np.testing.assert_allclose(actual, expected - math.lgamma(concentration), rtol=1e-10, atol=1e-8)


@pytest.mark.parametrize("concentration", [1e-5, 0.1, 2.0, 10.0])
def test_dirichlet_laplace_density_matches_quadrature(concentration):
    prior = DirichletLaplace(concentration=concentration)
    for x in np.geomspace(1e-12, 1e6, 13):

        def integrand(log_g, x=x):
            return math.exp((concentration - 2) * log_g - math.exp(log_g) - x / math.exp(2 * log_g))

        breakpoints = np.linspace(math.log(x) / 2 - 6, 7, 30)
        total, _ = integrate.quad(integrand, -30, 8, points=breakpoints, epsabs=0, limit=200)
        expected = math.log(total) - math.lgamma(concentration)
        assert prior.log_density_local(np.array([x]))[0] == pytest.approx(expected, abs=1e-8)


def test_lookup_table_evaluates_function_outside_range():
    x = np.array([[1e-200, 1e-150], [3.0, 1e100]])
    np.testing.assert_allclose(Tabulated(np.sin)(x), np.sin(np.log(x)), atol=1e-9)


def test_small_concentration_preserves_tail_despite_underflow():
    draws = LaplaceGamma(1e-4, 1).draw(2_000_000, np.random.default_rng(0))
    tail, _ = integrate.quad(lambda e: special.gammaincc(1e-4, 0.01 / e) * math.exp(-e), 0, 50)
    assert draws.min() > 0
    assert np.mean(draws > 0.01) == pytest.approx(tail, abs=4 * math.sqrt(tail / len(draws)))


def test_horseshoe_plus_density_continuous_at_one():
    values = HorseshoePlus().log_density_local(np.array([1 - 1e-12, 1, 1 + 1e-12]))
    np.testing.assert_allclose(values, -2 * np.log(np.pi))
