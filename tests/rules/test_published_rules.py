"""The published rules through `Fit.select`, on every kind of fit."""

import itertools

import attrs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import vsusp
from vsusp.posterior.draws import CoefficientDraws
from vsusp.priors import SpikeSlab
from vsusp.selectors import S2M, Magnitudes

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")

TUNED_RULES = ["s2m", "savs", "dss", "top", "interval"]
FAST_OPTIONS = {"draws": 300, "burnin": 200, "chains": 1, "random_state": 0}
rng = np.random.default_rng(0)
X = rng.normal(size=(300, 8))
ETA = X[:, :3] @ [1.5, -1.5, 1.2]
Y = ETA + rng.normal(size=300)
WEIGHTS = rng.uniform(0.5, 2, 300)
OUTCOMES = {
    "student_t": ETA + rng.standard_t(3, 300),
    "logistic": (rng.logistic(size=300) < ETA).astype(int),
    "negative_binomial": rng.poisson(np.exp(ETA / 2) * rng.gamma(5, 1 / 5, 300)),
    "survival": (np.minimum(np.exp(Y), 5), (np.exp(Y) < 5).astype(int)),
}


@pytest.fixture(scope="module")
def horseshoe_fit():
    return vsusp.fit(X * np.geomspace(100, 0.01, 8) + 3, Y, prior="horseshoe", **FAST_OPTIONS)


def select_by_rules(fit, rules=TUNED_RULES):
    return {rule: fit.select(rule).selected.tolist() for rule in rules}


def build_expected_selections(rules=TUNED_RULES):
    return {rule: [0, 1, 2] for rule in rules}


@pytest.mark.parametrize("likelihood", OUTCOMES)
def test_rules_recover_signals_for_each_likelihood(likelihood):
    # Duplicate each row with its null columns negated, so their sample correlation with y is 0.
    mirrored, y = np.r_[X, X * np.where(np.arange(8) < 3, 1, -1)], np.tile(OUTCOMES[likelihood], 2)
    fit = vsusp.fit(mirrored, y.T, likelihood=likelihood, prior="horseshoe", **FAST_OPTIONS)
    assert select_by_rules(fit) == build_expected_selections()


def test_s2m_is_invariant_to_precision_weight_scale():
    first, second = (
        vsusp.fit(X, Y, weights=WEIGHTS * k, **FAST_OPTIONS).select("s2m") for k in (1, 1e4)
    )
    assert first.selected.tolist() == second.selected.tolist() == [0, 1, 2]
    assert_allclose(
        *(selection.scores["median_magnitude"] for selection in (first, second)), rtol=0.05
    )


@pytest.mark.parametrize("likelihood", ["logistic", "negative_binomial"])
def test_case_weights_match_repeated_rows(likelihood):
    draws, y = np.random.default_rng(0).normal(size=(5, 8)), OUTCOMES[likelihood]
    parameters = {} if likelihood == "logistic" else {"dispersion": np.ones(5)}
    options = {"likelihood": likelihood, "intercept": np.zeros(5), "parameters": parameters}
    weighted = vsusp.from_draws(draws, X=X, y=y, weights=np.full(300, 4), **options)
    repeated = vsusp.from_draws(draws, X=np.tile(X, (4, 1)), y=np.tile(y, 4), **options)
    first, second = (fit.select("savs").scores["magnitude"] for fit in (weighted, repeated))
    assert_allclose(first * np.sqrt(300), second * np.sqrt(1200))


def test_rules_on_summary_statistics():
    centered, y = X - X.mean(axis=0), Y - Y.mean()
    fit = vsusp.fit_summary(centered.T @ centered, centered.T @ y, y @ y, 300, **FAST_OPTIONS)
    rules = [*TUNED_RULES, "mpm", "hppm", "two_means"]
    assert select_by_rules(fit, rules) == build_expected_selections(rules)
    assert "rows" not in fit.offers


def test_rules_on_external_draws(horseshoe_fit):
    draws, predictors = horseshoe_fit.pooled_draws(), horseshoe_fit.design.X
    assert (
        select_by_rules(vsusp.from_draws(draws, X=predictors, y=Y)) == build_expected_selections()
    )
    assert (
        select_by_rules(vsusp.from_draws(draws, X=predictors, sigma2=horseshoe_fit.sigma2_draws))
        == build_expected_selections()
    )
    draws_only_fit = vsusp.from_draws(draws)
    assert "two_means" in vsusp.selectors.rules_for(draws_only_fit)
    assert draws_only_fit.select("interval").selected.tolist() == [0, 1, 2]
    for rule, remedy in [("s2m", "give a threshold"), ("top", "give a count"), ("dss", "Pass X")]:
        with pytest.raises(vsusp.OptionError, match=remedy):
            draws_only_fit.select(rule)


def test_explicit_options_match_reference_functions(horseshoe_fit):
    draws, predictors = horseshoe_fit.pooled_draws(), horseshoe_fit.design.X
    pairs = [
        (horseshoe_fit.select("s2m", threshold=0.1), vsusp.s2m(draws, [0.1]).select(0)),
        (horseshoe_fit.select("two_means", standardize=False), vsusp.two_means(draws)),
        (horseshoe_fit.select("top", count=3, standardize=False), vsusp.select(draws, 3)),
        (
            horseshoe_fit.select("savs", penalty=1),
            vsusp.savs(predictors - predictors.mean(axis=0), horseshoe_fit.coefficients),
        ),
    ]
    for actual, expected in pairs:
        assert actual.selected.tolist() == sorted(expected.selected)
    assert pairs[2][0].selected.tolist() != [0, 1, 2]
    assert horseshoe_fit.select("top", count=3).selected.tolist() == [0, 1, 2]


def test_s2m_path_includes_selected_threshold(horseshoe_fit):
    selection = horseshoe_fit.select("s2m", threshold=0.3, thresholds=[5, 0.1], standardize=True)
    assert selection.path["threshold"].tolist() == [0.1, 0.3, 5]
    assert selection.path["count"][1] == selection.count == 3
    with pytest.raises(vsusp.OptionError, match="needs a threshold"):
        horseshoe_fit.select("s2m", standardize=False)


def test_automatic_s2m_excludes_alternating_nulls():
    draws = np.c_[np.full(70, 2), np.tile(np.eye(7), (10, 1))]
    fit = vsusp.from_draws(draws, X=X, sigma2=np.ones(70))
    assert fit.select("s2m", threshold=0.1).count == 2
    assert fit.select("s2m").selected.tolist() == [0]


def test_automatic_s2m_can_select_all_variables():
    fit = vsusp.fit(X[:, :4], X[:, :4].sum(axis=1) + Y - ETA, prior="horseshoe", **FAST_OPTIONS)
    assert fit.select("s2m").count == 4


@pytest.mark.parametrize("prior", ["horseshoe", "spike_slab", "ssvs"])
def test_rules_select_whole_factors(prior):
    levels = np.random.default_rng(1).choice(list("abcd"), (2, 300))
    table = pd.DataFrame(X[:, 3:]).add_prefix("x").assign(used=levels[0], idle=levels[1])
    fit = vsusp.fit(table, Y - ETA + 2 * (levels[0] == "c") + X[:, 3], prior=prior, **FAST_OPTIONS)
    for rule in [*TUNED_RULES, "two_means", *(["mpm", "hppm"] if prior != "horseshoe" else [])]:
        selection = fit.select(rule)
        assert selection.selected_names == ("x0", "used"), rule
        assert (
            selection.selected.tolist()
            == np.flatnonzero(selection.coefficients).tolist()
            == [0, 5, 6, 7]
        )
    term = fit.design.X[:, 5:8] @ fit.coefficients[5:8]
    expected = term.std() / np.sqrt(fit.sigma2_draws.mean())
    assert fit.select("savs").scores["magnitude"][5] == pytest.approx(expected)


@pytest.mark.parametrize("nonzero_fraction", [0, 0.1, 1])
@pytest.mark.parametrize("backend", ["exact", "kmeans"])
def test_s2m_counts_match_for_sparse_and_dense_draws(nonzero_fraction, backend):
    rng = np.random.default_rng(2)
    table = pd.DataFrame(X).add_prefix("x").assign(site=rng.choice(list("abc"), 300))
    fit = vsusp.fit(table, Y, always="x1", **{**FAST_OPTIONS, "draws": 50})
    draws = rng.normal(size=(50, 10)) * (rng.random((50, 10)) < nonzero_fraction)
    counts = []
    for matrix in draws, csr_array(draws):
        posterior = attrs.evolve(fit.posterior, coefficients=CoefficientDraws(matrix, 1))
        magnitudes = Magnitudes.unit_free(attrs.evolve(fit, posterior=posterior))
        counts.append(S2M(clustering=backend).draw_counts(magnitudes, np.array([0, 0.2, 1])))
    assert_allclose(*counts)
    assert counts[0].any() == (nonzero_fraction > 0)


def test_hppm_exact_under_enumeration():
    predictors, y = X[:25, [3, 0, 4, 1, 2]], Y[:25]
    prior = SpikeSlab(slab_variance=1.0, inclusion_a=1, inclusion_b=1)
    fit = vsusp.fit(np.c_[np.ones(25), predictors], y, prior=prior, always="x4", **FAST_OPTIONS)
    names = ["x2", "x3", "x5", "x6"]
    subsets = [
        [n for n, bit in zip(names, bits[::-1], strict=True) if bit]
        for bits in itertools.product([0, 1], repeat=4)
    ]
    order = np.argsort(-fit.posterior.model_probabilities)
    selection = fit.select("hppm")
    assert selection.settings["exact"]
    assert [model["variables"] for model in selection.settings["models"]] == [
        subsets[i] for i in order[:10]
    ]
    assert set(selection.selected_names) == {"x4", *subsets[order[0]]}
    marginals = [fit.posterior.model_probabilities @ [n in s for s in subsets] for n in names]
    assert_allclose(marginals, selection.inclusion_probability[[1, 2, 4, 5]])


def test_hppm_notes_when_no_model_recurs():
    draws = np.random.default_rng(0).integers(0, 2, (50, 40))
    selection = vsusp.from_draws(draws).select("hppm")
    assert selection.selected.tolist() == np.flatnonzero(draws[0]).tolist()
    assert "only 1 of 50" in selection.notes[0]


def test_interval_uses_equal_tails():
    grid = np.linspace(-0.04, 0.96, 101)
    fit = vsusp.from_draws(np.c_[grid, -grid, grid - 0.5, np.maximum(grid, 0)])
    assert fit.select("interval").count == 0
    assert fit.select("interval", level=0.88).selected.tolist() == [0, 1, 3]
