"""The default selection rule across priors, likelihoods and collinear designs."""

import numpy as np
import pandas as pd
import pytest

import vsusp
from vsusp.priors import BUILT_IN

PRIORS = ["spike_slab", "horseshoe", "ridge"]
SIGNALS = ("x1", "x2", "x3")


@pytest.mark.parametrize("prior", [each.name for each in BUILT_IN if not each.needs])
def test_default_recovers_signals_and_rejects_noise(quick_fit, base_data, prior):
    X, y = base_data
    assert quick_fit(X, y, prior=prior).select().selected_names == SIGNALS
    noise = np.random.default_rng(0).standard_normal(100)
    assert quick_fit(X, noise, prior=prior).select().count == 0


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("copy_count", [2, 5])
def test_duplicate_signal_selected_once_with_alternatives(quick_fit, base_data, prior, copy_count):
    X, y = base_data
    selection = quick_fit(np.c_[X, X[:, [2] * (copy_count - 1)]], y, prior=prior).select()
    assert selection.selected_names == SIGNALS
    assert set(selection.alternatives["x3"]) == {f"x{9 + j}" for j in range(copy_count - 1)}
    assert selection.coefficients[2] == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("prior", PRIORS)
def test_default_selects_one_of_many_near_duplicates(quick_fit, base_data, prior):
    X, y = base_data
    near_duplicates = X[:, [2]] + 0.01 * np.random.default_rng(0).standard_normal((100, 30))
    fit = quick_fit(np.c_[X, near_duplicates], y, prior=prior)
    names = fit.select().selected_names
    assert len(names) == 3 and names[:2] == ("x1", "x2")
    assert names[2] == "x3" or int(names[2][1:]) > 8
    if prior == "spike_slab":
        assert fit.select("mpm").count == 2


def test_default_keeps_near_duplicates_with_informative_difference(quick_fit, base_data):
    X, _ = base_data
    rng = np.random.default_rng(0)
    X = np.c_[X[:, :4], X[:, 0] + 0.05 * rng.standard_normal(100)]
    y = 30 * (X[:, 4] - X[:, 0]) + 3 * X[:, 0] + 0.3 * rng.standard_normal(100)
    assert quick_fit(X, y).select().selected_names == ("x1", "x5")


def test_default_ignores_large_canceling_coefficients(quick_fit, base_data):
    X, y = base_data
    X = np.c_[X, X[:, 7] + 0.01 * np.random.default_rng(0).standard_normal(100)]
    fit = quick_fit(X, y, prior={"name": "ridge", "scale": 100.0})
    assert fit.draws.median_abs[[7, 8]].min() > 1
    assert fit.select().selected_names == SIGNALS


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("noise_sd", [1e-3, 0])
def test_default_with_negligible_noise(quick_fit, base_data, prior, noise_sd):
    X, _ = base_data
    y = X[:, :3] @ [2, -1.5, 1] + noise_sd * np.random.default_rng(0).standard_normal(100)
    assert quick_fit(X, y, prior=prior).select().selected_names == SIGNALS


@pytest.mark.parametrize("rule", ["default", "fdr", "credible_sets", "projection", "lasso_cv"])
def test_selection_is_location_and_scale_invariant(quick_fit, base_data, base_fit, rule):
    X, y = base_data
    transformed = X * [1e6, 1, 1e-6, 1, 1e6, 1, 1, 1] + [0, 1e6, 0, 1e6, 0, 0, 0, 0]
    expected = base_fit.select(rule).selected_names
    assert set(SIGNALS) <= set(expected)
    for factor in (1e-3, 1e3):
        assert quick_fit(transformed, factor * (y + 5)).select(rule).selected_names == expected


def test_default_reports_expected_error_counts(make_inclusion_fit):
    selection = make_inclusion_fit([0.99, 0.8, 0.3, 0.1]).select()
    assert selection.selected_names == ("x1", "x2")
    assert selection.settings["expected_false"] == pytest.approx(0.21)
    assert selection.settings["expected_missed"] == pytest.approx(0.4)


@pytest.mark.parametrize("data_keys", [(), ("X",), ("X", "y")])
def test_default_on_rescaled_external_draws(quick_fit, base_data, data_keys):
    X, y = base_data
    noise = np.random.default_rng(0).standard_normal(100)
    for response, expected in ((1e3 * y, SIGNALS), (1e3 * noise, ())):
        draws = quick_fit(X, response, prior="horseshoe").coefficient_draws
        data = {key: {"X": X, "y": response}[key] for key in data_keys}
        assert vsusp.from_draws(draws, **data).select().selected_names == expected


@pytest.mark.parametrize("prior", PRIORS)
def test_default_selects_whole_factors_and_forced_variables(quick_fit, base_data, prior):
    X, y = base_data
    group = np.array(list("abcd"))[np.arange(100) % 4]
    table = pd.DataFrame(X, columns=list("stuvwxqz")).assign(group=group, idle=np.sort(group))
    selection = quick_fit(table, y + 3 * (group == "c"), prior=prior, always="z").select()
    assert selection.selected_names == ("s", "t", "u", "z", "group")
    assert len(selection.selected) == 7


@pytest.mark.parametrize("prior", ["spike_slab", "horseshoe"])
def test_default_recovers_signals_logistic(quick_fit, base_data, prior):
    X, y = base_data
    # Duplicate each row with its null columns negated, so their sample correlation with y is 0.
    mirrored = np.r_[X, X * np.where(np.arange(8) < 3, 1, -1)]
    fit = quick_fit(mirrored, np.r_[y, y] > 0, prior=prior, likelihood="logistic")
    assert fit.select().selected_names == SIGNALS


@pytest.mark.parametrize("prior", PRIORS)
def test_default_with_one_predictor_or_three_rows(quick_fit, base_data, prior):
    X, y = base_data
    assert quick_fit(X[:, :1], y, prior=prior).select().count == 1
    assert quick_fit(X[:3], y[:3], prior=prior).select().predict(X).mean.shape == (100,)


def test_diffuse_signal_representative_has_posterior_support():
    """x9 best approximates the posterior mean prediction, but is negligible in every draw."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 1)) + 0.3 * rng.standard_normal((100, 8))
    X = np.c_[X, X[:, :3].mean(axis=1)]
    draws = 0.001 * rng.standard_normal((900, 9))
    draws[np.arange(900), np.arange(900) % 3] += 2
    y = 2 * X[:, 8] + rng.standard_normal(100)
    names = vsusp.from_draws(draws, X=X, y=y).select().selected_names
    assert names and set(names) <= {"x1", "x2", "x3"}


def test_default_reports_signal_diffused_over_proxies(quick_fit):
    values = np.random.default_rng(0).standard_normal((100, 82))
    basis = np.linalg.qr(values - values.mean(axis=0))[0]
    # Eighty equally good proxies of one signal, correlated at 0.67.
    data = basis[:, :1] + 0.7 * basis[:, 2:], basis[:, 0] + basis[:, 1]
    signal_note, prediction_note = quick_fit(*data).select().notes
    assert "clearly carry a signal" in signal_note and "use the rule 'compact'" in prediction_note
    fit = quick_fit(*data, prior="spike_slab")
    selection = fit.select()
    assert fit.select("mpm").count == 0
    assert selection.count >= 1 and "no one variable" in selection.notes[0]
