"""Bayesian false discovery rate control, credible sets and group inclusion probabilities."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vsusp
from vsusp.priors import SpikeSlab


def test_fdr_selects_largest_set_within_level(make_inclusion_fit):
    fit = make_inclusion_fit([0.8, 0.99, 0.3, 0.95])
    selection = fit.select("fdr", level=0.05)
    assert selection.selected_names == ("x2", "x4")
    assert selection.settings["expected_rate"] == pytest.approx(0.03)
    assert fit.select("fdr", level=0.005).count == 0
    assert "'x3'" in fit.select("fdr", level=0.25).notes[0]


@settings(max_examples=30, deadline=None)
@given(st.lists(st.integers(1, 999), min_size=1, max_size=8), st.floats(0.01, 0.5))
def test_fdr_selection_is_maximal_within_level(make_inclusion_fit, counts, level):
    frequencies = np.array(counts) / 1000
    count = make_inclusion_fit(frequencies).select("fdr", level=level).count
    rates = np.cumsum(1 - np.sort(frequencies)[::-1]) / np.arange(1, len(frequencies) + 1)
    assert (rates[:count] <= level + 1e-9).all() and (rates[count:] > level).all()


@pytest.mark.parametrize("rule", ["fdr", "credible_sets"])
def test_inclusion_rules_reject_continuous_prior(quick_fit, base_data, rule):
    with pytest.raises(vsusp.OptionError, match=r"never sets a coefficient to zero.*'default'"):
        quick_fit(*base_data, prior="horseshoe").select(rule)


@pytest.mark.parametrize("copy_count", [2, 5])
def test_duplicates_have_equal_inclusion_and_one_credible_set(quick_fit, base_data, copy_count):
    X, y = base_data
    fit = quick_fit(np.c_[X, X[:, [2] * (copy_count - 1)]], y, draws=1000)
    selection = fit.select("credible_sets")
    columns = [2, *range(8, 7 + copy_count)]
    group = {fit.feature_names[j] for j in columns}
    assert sorted(map(sorted, (credible_set.names for credible_set in selection.sets))) == sorted(
        [["x1"], ["x2"], sorted(group)]
    )
    assert np.ptp(selection.inclusion_probability[columns]) < 0.08


def test_credible_set_requires_coverage_and_correlation():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((50, 6))
    X[:, [1, 3]] = X[:, [0, 2]] + 0.1 * rng.standard_normal((50, 2))
    is_even = np.arange(400) % 2 == 0
    # x1 and x2 alternate; x3 and x4 co-occur; x5 and x6 alternate but are uncorrelated.
    is_included = np.column_stack([is_even, ~is_even, is_even, is_even, is_even, ~is_even])
    fit = vsusp.from_draws(is_included * rng.normal(1, 0.1, is_included.shape), X=X)
    (credible_set,) = fit.select("credible_sets").sets
    assert (credible_set.names, credible_set.probability) == (("x1", "x2"), 1.0)
    assert credible_set.min_correlation == pytest.approx(np.corrcoef(X[:, :2].T)[0, 1])


def test_group_probability_exact_under_enumeration(quick_fit, base_data):
    X, y = base_data
    fit = quick_fit(X[:30], y[:30], prior=SpikeSlab(slab_variance=1.0), always="x2", draws=2000)
    assert fit.posterior.model_probabilities is not None
    inclusion = fit.posterior.by_variable["inclusion"]
    p_any, p_all = (fit.group_probability(["x4", "x7"], kind) for kind in ("any", "all"))
    assert fit.group_probability("x7") == pytest.approx(inclusion[6], abs=1e-10)
    assert p_any + p_all == pytest.approx(inclusion[3] + inclusion[6], abs=1e-10)
    assert p_all == pytest.approx((fit.pooled_draws()[:, [3, 6]] != 0).all(axis=1).mean(), abs=0.03)
    assert fit.group_probability(["x2", "x7"]) == pytest.approx(1)
    assert fit.group_probability(["x2", "x7"], "all") == pytest.approx(inclusion[6])


def test_group_probability_from_draws(make_inclusion_fit):
    fit = make_inclusion_fit([0.8, 0.3])
    assert fit.group_probability(["x1", "x2"]) == pytest.approx(0.8)
    assert fit.group_probability(["x1", "x2"], "all") == pytest.approx(0.3)
    with pytest.raises(vsusp.OptionError, match="'x11', which is not a predictor"):
        fit.group_probability(["x11"])


def test_group_probability_continuous_prior_requires_threshold(quick_fit, base_data):
    fit = quick_fit(*base_data, prior="horseshoe")
    with pytest.raises(vsusp.OptionError, match="Give a threshold"):
        fit.group_probability(["x1", "x8"])
    assert fit.group_probability(["x1", "x8"], threshold=0.4) == 1
    assert fit.group_probability(["x1", "x8"], "all", threshold=0.4) < 0.02
