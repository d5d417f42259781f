"""Inclusion probabilities of high-leverage columns, against quadrature."""

import numpy as np
import pytest
from scipy.special import expit, logsumexp

import vsusp

ROW_COUNT, SLAB_VARIANCE, PRIOR_INCLUSION = 5000, 1.0, 0.4
PRIOR = {"name": "spike_slab", "slab_variance": SLAB_VARIANCE, "prior_inclusion": PRIOR_INCLUSION}


def simulate_data(likelihood, kind):
    """A null predictor: a flag of 12 carriers, or one with an extreme value, without events."""
    rng = np.random.default_rng(0)
    if kind == "flag":
        x, influential_count = 1.0 * (np.arange(ROW_COUNT) < 12), 12
    else:
        x, influential_count = np.append(300.0, rng.normal(size=ROW_COUNT - 1)), 1
    events = rng.poisson(0.12, ROW_COUNT)
    events = events if likelihood == "poisson" else np.minimum(events, 1)
    events[:influential_count] = 0
    order = rng.permutation(ROW_COUNT)
    x, events = x[order], events[order]
    if likelihood == "cox":
        return x, np.column_stack([np.arange(ROW_COUNT, 0, -1.0), events])
    return x, events


def integrate_inclusion(likelihood, x, y):
    """Integrate over the standardised coefficient, and over the intercept's N(0, 10²) prior."""
    grid = np.linspace(-5, 5, 1001)
    eta = np.outer(grid, (x - x.mean()) / x.std())
    if likelihood == "cox":  # The times decrease with the row, so a risk set is a prefix.
        log_likelihood = (eta - np.logaddexp.accumulate(eta, axis=1)) @ y[:, 1]
    else:
        by_intercept = []
        for intercept in np.linspace(-2.9, -1.7, 31):
            shifted = eta + intercept
            cumulant = np.exp(shifted) if likelihood == "poisson" else np.logaddexp(0, shifted)
            by_intercept.append(shifted @ y - cumulant.sum(axis=1) - intercept**2 / 200)
        log_likelihood = logsumexp(by_intercept, axis=0)
    log_prior = -(grid**2) / (2 * SLAB_VARIANCE)
    log_factor = logsumexp(log_likelihood + log_prior) - logsumexp(log_prior) - log_likelihood[500]
    return expit(log_factor + np.log(PRIOR_INCLUSION / (1 - PRIOR_INCLUSION)))


@pytest.mark.parametrize("kind", ["flag", "extreme value"])
@pytest.mark.parametrize("likelihood", ["logistic", "poisson", "cox"])
def test_one_sided_inclusion_matches_quadrature(likelihood, kind):
    x, y = simulate_data(likelihood, kind)
    fit = vsusp.fit(x[:, None], y, likelihood=likelihood, prior=PRIOR, random_state=0, n_jobs=1)
    assert fit.converged
    # Twice the largest Monte Carlo error that the convergence check allows.
    expected = pytest.approx(integrate_inclusion(likelihood, x, y), abs=0.06)
    assert fit.posterior.by_variable["inclusion"][0] == expected
