"""Scale and shift invariance and degenerate designs, for every built-in rule at its defaults."""

import functools
import warnings

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import vsusp
from vsusp.priors import BUILT_IN
from vsusp.registry import get_registry

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")

RULES = [
    entry.name
    for entry in get_registry().entries
    if (entry.kind, entry.provider) == ("selector", "vsusp")
]
INCLUSION_RULES = ["mpm", "hppm", "fdr", "credible_sets"]
CLUSTERING_RULES = ["s2m", "two_means"]
PRIOR_RULE_PAIRS = [("spike_slab", rule) for rule in RULES]
PRIOR_RULE_PAIRS += [("horseshoe", rule) for rule in RULES if rule not in INCLUSION_RULES]
PRIORS = ["spike_slab", "horseshoe"]

rng = np.random.default_rng(0)
X = rng.normal(size=(100, 8))
SIGNAL, NOISE = X[:, :3] @ [2, -1.5, 1], rng.normal(size=100)
Y = SIGNAL + NOISE
COLUMN_SCALES = np.array([1e6, 1e-6, 1, 1e6, 1e-6, 1, 1, 1])
DATASETS = {
    "base": (X, Y),
    "large y": (X, Y * 1e3 + 50),
    "small y": (X, Y * 1e-3),
    "stretched": (X * COLUMN_SCALES, Y),
    "shifted": (X + 1e6, Y),
    "plus 100": (X + 100, Y),
    "quiet": (X, SIGNAL + 1e-3 * NOISE),
    "exact": (X, SIGNAL),
    "noise": (X, NOISE),
    "one column": (X[:, :1], Y),
    "three rows": (X[:3], Y[:3]),
    "constant": (np.c_[np.full(100, 7), X], Y),
    "always": (X, Y),
}


@functools.cache
def get_fit(case, prior):
    always = ["x8"] if case == "always" else []
    with warnings.catch_warnings(action="ignore"):
        return vsusp.fit(
            *DATASETS[case],
            prior=prior,
            always=always,
            draws=400,
            burnin=150,
            chains=1,
            random_state=1,
        )


@functools.cache
def get_selection(case, prior, rule):
    return get_fit(case, prior).select(rule)


def get_selected_indices(case, prior, rule):
    return get_selection(case, prior, rule).selected.tolist()


@pytest.mark.parametrize(("prior", "rule"), PRIOR_RULE_PAIRS)
def test_selection_is_invariant_to_scale_and_shift(prior, rule):
    expected = get_selected_indices("base", prior, rule)
    assert expected[:3] == [0, 1, 2]
    for case in ["large y", "small y", "stretched", "shifted"]:
        assert get_selected_indices(case, prior, rule) == expected, case


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize(
    ("case", "y_unit", "x_unit"),
    [("large y", 1e3, 1), ("small y", 1e-3, 1), ("stretched", 1, COLUMN_SCALES), ("shifted", 1, 1)],
)
def test_estimates_are_scale_equivariant(prior, case, y_unit, x_unit):
    base_fit, scaled_fit = get_fit("base", prior), get_fit(case, prior)
    assert_allclose(scaled_fit.coefficients * x_unit / y_unit, base_fit.coefficients, atol=0.03)
    assert_allclose(
        scaled_fit.sigma2_draws.mean() / y_unit**2, base_fit.sigma2_draws.mean(), rtol=0.05
    )


@pytest.mark.parametrize("prior", PRIORS)
def test_small_noise_sd_is_recovered(prior):
    assert np.sqrt(get_fit("quiet", prior).sigma2_draws.mean()) == pytest.approx(1e-3, rel=0.3)
    assert np.isfinite(get_fit("exact", prior).coefficient_draws).all()


@pytest.mark.parametrize(("prior", "rule"), PRIOR_RULE_PAIRS)
def test_noiseless_data_selects_true_support(prior, rule):
    assert get_selected_indices("exact", prior, rule) == [0, 1, 2]


@pytest.mark.parametrize(("prior", "rule"), PRIOR_RULE_PAIRS)
def test_pure_noise_gives_usable_empty_selection(prior, rule):
    result = get_selection("noise", prior, rule)
    if (prior, rule) == ("horseshoe", "two_means"):
        assert result.count > 0  # Two clusters of continuous draws are never empty.
        return
    assert result.count == 0 and result.to_dict()["selected"] == []
    assert "0 of 8" in result.summary() and not result.to_frame().selected.any()
    assert_allclose(result.predict(X[:3]).mean, NOISE.mean(), atol=0.03)
    assert result.plot(ax=Figure().subplots()).get_title("left")


def test_empty_selection_supports_save_and_cross_validation(tmp_path):
    fit = get_fit("noise", "spike_slab")
    fit.save(tmp_path / "fit.nc")
    assert vsusp.load(tmp_path / "fit.nc").select().count == 0
    scores = fit.cross_validate(rules=["default", "s2m"], n_jobs=1).to_frame()
    assert np.isfinite(scores["elpd"]).all() and len(scores) == 3


@pytest.mark.parametrize(("prior", "rule"), PRIOR_RULE_PAIRS)
def test_selection_with_one_predictor(prior, rule):
    if rule in CLUSTERING_RULES:
        with pytest.raises(vsusp.OptionError, match="needs two predictors"):
            get_selection("one column", prior, rule)
    else:
        assert get_selected_indices("one column", prior, rule) == [0]
        assert get_selection("one column", prior, rule).predict(X[:5, :1]).mean.shape == (5,)


@pytest.mark.parametrize(("prior", "rule"), PRIOR_RULE_PAIRS)
def test_prediction_with_three_training_rows(prior, rule):
    prediction = get_selection("three rows", prior, rule).predict(X[:5])
    assert np.isfinite([prediction.mean, prediction.lower, prediction.upper]).all()
    assert prediction.mean.shape == (5,)


@pytest.mark.parametrize("prior", [prior.name for prior in BUILT_IN if not prior.needs])
@pytest.mark.parametrize("case", ["one column", "three rows"])
def test_every_prior_fits_minimal_data(case, prior):
    predictors, y = DATASETS[case]
    fit = vsusp.fit(predictors, y, prior=prior, draws=20, burnin=20, chains=2, random_state=0)
    assert fit.coefficient_draws.shape == (2, 20, predictors.shape[1])
    assert np.isfinite(fit.predict(predictors[:2]).mean).tolist() == [True, True]


def test_constant_column_warning_names_column():
    with pytest.warns(vsusp.VsuspWarning, match="'x1'.*constant"):
        vsusp.fit(*DATASETS["constant"], draws=10, burnin=10, chains=1, random_state=0)


@pytest.mark.parametrize(("prior", "rule"), PRIOR_RULE_PAIRS)
def test_constant_column_keeps_index_and_is_not_selected(prior, rule):
    assert get_selected_indices("constant", prior, rule)[:3] == [1, 2, 3]
    assert get_selection("constant", prior, rule).coefficients[0] == 0


@pytest.mark.parametrize(("prior", "rule"), PRIOR_RULE_PAIRS)
def test_prediction_equals_intercept_plus_linear_term(prior, rule):
    for result in get_fit("plus 100", prior), get_selection("plus 100", prior, rule):
        assert_allclose(
            result.intercept + (X + 100) @ result.coefficients, result.predict(X + 100).mean
        )
        assert np.std(result.predict(X + 100).mean - Y) < 1.2


@pytest.mark.parametrize(("prior", "rule"), PRIOR_RULE_PAIRS)
def test_always_included_null_covariate_is_selected(prior, rule):
    assert {0, 1, 2, 7} <= set(get_selected_indices("always", prior, rule))


@pytest.mark.parametrize("prior", PRIORS)
def test_always_included_covariate_is_not_shrunk(prior):
    fit = get_fit("always", prior)
    residual = Y - X[:, :7] @ fit.coefficients[:7]
    assert fit.coefficients[7] == pytest.approx(np.polyfit(X[:, 7], residual, 1)[0], abs=0.02)
    assert fit.draws.sd[7] == pytest.approx(
        np.sqrt(fit.sigma2_draws.mean() / 100) / X[:, 7].std(), rel=0.2
    )


@pytest.mark.parametrize("rule", INCLUSION_RULES)
def test_inclusion_rule_on_horseshoe_error_lists_compatible_rules(rule):
    horseshoe_fit = get_fit("base", "horseshoe")
    for fit in horseshoe_fit, vsusp.from_draws(horseshoe_fit.pooled_draws(), X=X, y=Y):
        with pytest.raises(vsusp.OptionError, match=f"'{rule}'.*Rules that fit.*'s2m', 'savs'"):
            fit.select(rule)
