"""Designs on which blockwise Gibbs updates of components, or the surrogate alone, mix slowly."""

import numpy as np

RUN_OPTIONS = {"draws": 1000, "burnin": 300, "chains": 2}


def test_mixing_with_large_nested_groups(fit_model, recwarn):
    rng = np.random.default_rng(0)
    inner = np.arange(6000) // 100
    X = rng.normal(size=(6000, 3))
    y = X[:, 0] + rng.normal(size=15)[inner // 4] + rng.normal(size=60)[inner]
    fit = fit_model(X, y + rng.normal(size=6000), random_effects=[inner // 4, inner], **RUN_OPTIONS)
    assert fit.convergence["min_ess"] > 100


def test_mixing_with_many_small_groups_logistic(fit_model, recwarn):
    rng = np.random.default_rng(0)
    group, X = np.arange(2000) // 4, rng.normal(size=(2000, 3))
    y = X[:, 0] + 1.5 * rng.normal(size=500)[group] + rng.logistic(size=2000) > 0
    fit = fit_model(X, y, random_effects=group, likelihood="logistic", **RUN_OPTIONS)
    sd = fit.posterior.components["group"].sd
    assert abs(sd.mean() - 1.5) < 3 * sd.std() < 0.5
    assert fit.convergence["min_ess"] > 100
