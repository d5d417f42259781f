"""Multimodal posteriors on which single-site Gibbs chains can agree while missing a mode."""

import numpy as np
import pandas as pd
import pytest

import vsusp
from validation import enumeration, hidden_modes

FIT_OPTIONS = {"n_jobs": 1, "random_state": 0}


def simulate_response(data, is_binary, rng):
    return (rng.logistic(data.eta) > 0).astype(float) if is_binary else rng.normal(data.eta)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("prior", "is_binary"),
    [(None, False), (None, True), ("spike_slab", False), ("horseshoe", False)],
)
@pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")
def test_correlated_pair_with_opposite_effects_is_selected(prior, is_binary, seed):
    rng = np.random.default_rng(seed)
    data = hidden_modes.simulate_suppressor_pair(is_binary, rng, rho=0.99, p=2000)
    fit = vsusp.fit(
        data.X, simulate_response(data, is_binary, rng), prior=prior, draws=200, **FIT_OPTIONS
    )
    assert set(data.target_indices) <= set(fit.select().selected)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")
def test_equal_signals_are_selected_or_nonconvergence_is_reported(seed):
    rng = np.random.default_rng(seed)
    data = hidden_modes.simulate_equal_signals(False, rng, count=22)
    fit = vsusp.fit(data.X, rng.normal(data.eta), max_sweeps=2000, **FIT_OPTIONS)
    assert set(data.target_indices) <= set(fit.select().selected) or not fit.converged


@pytest.mark.parametrize(("is_binary", "other_count"), [(False, 55), (True, 5)])
def test_alternative_subset_inclusion_matches_enumeration(is_binary, other_count):
    rng = np.random.default_rng(0)
    data = hidden_modes.simulate_alternative_subsets(is_binary, rng, other_count)
    y = simulate_response(data, is_binary, rng)
    expected = enumeration.compute_inclusion_probabilities(
        data.X, y, is_binary, data.target_indices, rng
    )
    fit = vsusp.fit(data.X, y, **FIT_OPTIONS)
    assert fit.converged
    np.testing.assert_allclose(
        fit.posterior.by_variable["inclusion"][data.target_indices], expected, atol=0.1
    )


def test_convergence_check_detects_disagreement_on_few_coefficients():
    rng = np.random.default_rng(0)
    draws = rng.normal(np.r_[np.full(6, 0.1), np.full(55, 1.0)], 0.02, (4, 500, 61))
    draws[:2, :, :3] = draws[2:, :, 3:6] = 0
    assert vsusp.from_draws(draws[:, :, 6:]).converged
    assert not vsusp.from_draws(draws).converged


@pytest.mark.parametrize("is_binary", [False, True])
def test_factor_with_100_levels_is_selected(is_binary):
    rng = np.random.default_rng(0)
    data = hidden_modes.simulate_factor(is_binary, rng, levels=100)
    fit = vsusp.fit(data.X, simulate_response(data, is_binary, rng), **FIT_OPTIONS)
    assert fit.converged and fit.posterior.by_variable["inclusion"][-1] > 0.99


@pytest.mark.parametrize("order", [["finish", "kind"], ["kind", "finish"]])
def test_factors_sharing_one_level_are_not_duplicates(order):
    rng = np.random.default_rng(0)
    is_shared_level = rng.random(400) < 0.2
    codes = {
        name: np.where(is_shared_level, 0, rng.integers(1, 5, 400)) for name in ("finish", "kind")
    }
    y = rng.normal(np.array([-2, 0, 1, -1, 0.5])[codes["kind"]])
    table = pd.DataFrame({name: pd.Categorical(codes[name]) for name in order})
    assert list(vsusp.fit(table, y, **FIT_OPTIONS).select().selected_names) == ["kind"]
