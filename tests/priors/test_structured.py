"""The annotation-informed, grouped horseshoe and effect-heredity priors."""

import itertools

import attrs
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import vsusp
from vsusp.posterior.diagnostics import compute_ess_bulk
from vsusp.priors import Annotated, GroupedHorseshoe, Heredity, Horseshoe, Problem, SpikeSlab
from vsusp.testing import CheckFailure, check_prior, joint_distribution, prior_checks

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")
SHORT_RUN = {"draws": 400, "burnin": 200, "chains": 2, "n_jobs": 1, "random_state": 0}


@pytest.fixture(scope="module")
def annotated_data():
    """Six signals among 12 annotated variables of 120. x1 has an unannotated near-duplicate."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((150, 120))
    X[:, -1] = X[:, 0] + 1e-4 * X[:, -1]
    y = 0.7 * X[:, :6].sum(axis=1) + rng.standard_normal(150)
    annotations = {"mark": np.arange(120) < 12, "noise": rng.standard_normal(120)}
    return X, y, annotations


def test_annotation_weight_distinguishes_duplicate_columns(annotated_data):
    X, y, annotations = annotated_data
    fit = vsusp.fit(X, y, prior="annotated", annotations=annotations, **SHORT_RUN)
    mark, noise = fit.posterior.prior_draws["annotation_weights"].mean(axis=(0, 1))
    assert mark > 2.5 and abs(noise) < 0.3
    assert fit.metadata["sampler"] == "fast" and "annotation_weights[mark]" in fit.summary()
    assert list(fit.select("fdr", level=0.05).selected) == list(range(6))
    sets = fit.select("credible_sets", level=0.9).sets
    assert sorted(credible_set.names for credible_set in sets) == [(f"x{j}",) for j in range(1, 7)]
    reversed_annotations = {name: values[::-1] for name, values in annotations.items()}
    fit = vsusp.fit(X[:, ::-1], y, prior="annotated", annotations=reversed_annotations, **SHORT_RUN)
    assert list(fit.select().selected) == list(range(114, 120))


def test_fit_zscores_accepts_annotations(annotated_data):
    X, y, annotations = annotated_data
    r = np.corrcoef(y, X.T)
    z = r[0, 1:] * np.sqrt(148 / (1 - r[0, 1:] ** 2))
    fit = vsusp.fit_zscores(z, r[1:, 1:], 150, annotations=pd.DataFrame(annotations), **SHORT_RUN)
    assert fit.model.prior.name == "annotated"
    assert fit.posterior.by_variable["inclusion"][0] > 0.9


def test_fit_summary_accepts_annotations(annotated_data):
    X, y, annotations = annotated_data
    scatter = np.cov(X.T, y) * 149
    statistics = scatter[:-1, :-1], scatter[-1, :-1], scatter[-1, -1], 150
    fit = vsusp.fit_summary(*statistics, annotations=annotations, **SHORT_RUN)
    assert fit.model.prior.name == "annotated"
    assert fit.posterior.by_variable["inclusion"][0] > 0.9


def test_large_null_group_variance_mixes():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 155))
    y = X[:, :5].sum(axis=1) + rng.standard_normal(100)
    groups = {"group": np.arange(155) < 5}
    fit = vsusp.fit(
        X, y, prior="grouped_horseshoe", annotations=groups, **SHORT_RUN | {"draws": 2500}
    )
    null_variance = (
        fit.posterior.prior_draws["group_variances"][..., 0] * fit.posterior.prior_draws["tau2"]
    )
    assert compute_ess_bulk(null_variance[..., None])[0] > 40  # Gibbs updates alone give ESS < 10.


def test_annotated_inclusion_matches_enumeration():
    rng = np.random.default_rng(1)
    X, mark = rng.standard_normal((40, 4)), np.array([1, 1, 0, 0])
    y = X @ [0.6, 0.3, 0.25, 0] + rng.standard_normal(40)
    uniform_prior = SpikeSlab(slab_variance=1.0, prior_inclusion=0.5)
    options = {"likelihood": "gaussian", "random_state": 0}
    evidence = vsusp.fit(X, y, prior=uniform_prior, **options).posterior.model_probabilities
    models = np.array(list(itertools.product([0, 1], repeat=4)))[:, ::-1]

    def compute_model_prior(weight):
        q = (np.arange(2000)[:, None, None] + 0.5) / 2000
        odds = q / (1 - q) * np.exp(weight * mark) / np.exp(weight * mark).mean()
        return np.mean(stats.beta.pdf(q[:, 0], 1, 3) * np.prod(odds**models / (1 + odds), -1), 0)

    slab_mass = integrate.quad_vec(
        lambda w: stats.norm.pdf(w, 0, 2) * compute_model_prior(w), -8, 8
    )[0]
    posterior = evidence * (compute_model_prior(0) + slab_mass)
    prior = Annotated(slab_variance=1.0, inclusion_b=3)
    fit = vsusp.fit(X, y, prior=prior, annotations=mark, draws=3000, **options)
    actual = fit.posterior.by_variable["inclusion"]
    np.testing.assert_allclose(actual, posterior @ models / posterior.sum(), atol=0.015)


@pytest.mark.parametrize("likelihood", ["gaussian", "logistic"])
def test_grouped_horseshoe_shrinks_signal_group_less(likelihood):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 24))
    y = 0.6 * X[:, :4].sum(axis=1) + rng.logistic(size=300)
    y = y > 0 if likelihood == "logistic" else y
    groups = {"pathway": ["a"] * 4 + ["b"] * 10 + [None] * 10, "size": rng.random(24)}
    fit = vsusp.fit(
        X, y, prior="grouped_horseshoe", likelihood=likelihood, annotations=groups, **SHORT_RUN
    )
    assert fit.posterior.entries["group_variances"] == ("a", "b", "(none)")
    a, *others = np.median(fit.posterior.prior_draws["group_variances"], axis=(0, 1))
    assert a > 10 * max(others)
    assert list(fit.select().selected) == [0, 1, 2, 3]


def test_heredity_favors_but_does_not_require_main_effects():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((300, 10)), columns=list("abcdefghij"))
    table["y"] = table.eval("a + b + c + 0.8 * i * j") + rng.standard_normal(300)
    fits = [
        vsusp.fit(table, formula="y ~ .^2", prior=prior, **SHORT_RUN)
        for prior in ("heredity", "spike_slab")
    ]
    heredity, spike_slab = (
        dict(zip(fit.variable_names, fit.posterior.by_variable["inclusion"], strict=True))
        for fit in fits
    )
    assert heredity["a:b"] / spike_slab["a:b"] > 3 * heredity["d:e"] / spike_slab["d:e"]
    assert set(fits[0].select("fdr").selected_names) == {"a", "b", "c", "i:j"}
    assert len(fits[0].select("credible_sets").sets) == 4


def test_heredity_eligibility_matches_enumeration():
    """The joint-distribution test rarely includes interactions, so it has low power here."""
    parents = {3: (0, 1), 4: (0, 2), 5: (1, 2), 6: (0, 1, 2, 3, 4, 5)}
    problem = Problem(tuple("abcdefg"), np.ones(7, int), 20, 20.0, parents=parents)
    included = np.array([1, 0, 0, 1, 0, 0, 0], bool)
    cases, masses = np.array(list(itertools.product([0, 1], repeat=3))), []
    for eligible in cases:
        success_count = np.sum(eligible | included[:3])
        mass = special.beta(
            1 + success_count, 2.6 + 6 - eligible.sum() - success_count
        )  # r has the mean 0.5 / 1.8
        mass *= np.prod(np.where(included[:3], 0.8, 0.2) ** eligible)
        ineligible_counts = np.array(
            [min(2, sum(1 - eligible[list(subset[:3])])) for subset in parents.values()]
        )
        for kind, b in enumerate([3, 14, 42]):
            subset = included[3:][ineligible_counts == kind]
            mass *= special.beta(1 + subset.sum(), b + (~subset).sum())
        masses.append(mass)

    prior, rng = Heredity(expected_signals=1.5).resolve(problem), np.random.default_rng(0)
    parameters, mean_eligibility = prior.draw_parameters(problem, rng), 0
    for _ in range(6000):
        parameters = prior.update_parameters(parameters, included, problem, rng)
        mean_eligibility += parameters["eligible"] / 6000
    np.testing.assert_allclose(mean_eligibility, np.average(cases, 0, masses), atol=0.03)


def test_prior_receives_structure_of_candidate_variables():
    problems = []

    class RecordingPrior(SpikeSlab):
        needs = frozenset({"annotations"})

        def resolve(self, problem):
            problems.append(problem)
            return super().resolve(problem)

    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4)), columns=list("abcy"))
    annotations = pd.DataFrame({"kind": ["u", "v", "w"], "score": [3, 2, 1]}, index=list("cba"))
    options = {"formula": "y ~ a + b + c + a:b + b:c", "always": "a", "annotations": annotations}
    vsusp.fit(table, prior=RecordingPrior(), **options, **SHORT_RUN)
    problem: Problem = problems[0]
    assert problem.names == ("b", "c", "a:b", "b:c") and problem.parents == {2: (0,), 3: (0, 1)}
    np.testing.assert_array_equal(problem.annotations["score"], [2, 3, np.nan, np.nan])
    assert problem.groups["kind"].labels == ("u", "v")
    assert list(problem.groups["kind"].codes) == [1, 0, -1, -1]


@pytest.mark.parametrize(
    ("prior", "annotations", "message"),
    [
        ("annotated", None, "needs annotations"),
        ("heredity", None, "needs interactions"),
        ("annotated", {"same": [1] * 120}, "No annotation differs"),
        ("annotated", {k: [f"g{j // 2}" for j in range(120)] for k in "abcd"}, "limit is 200"),
        ({"name": "annotated", "prior_inclusion": 0.1}, None, "cannot take prior_inclusion"),
        ("grouped_horseshoe", {"a": ["u", "v"] * 60, "b": ["u", "v"] * 60}, "Set `by`"),
        ("grouped_horseshoe", {"a": np.linspace(0, 1, 120)}, "holds fractions"),
        ({"name": "grouped_horseshoe", "by": "gen"}, {"gene": [1, 2] * 60}, "mean 'gene'"),
    ],
)
def test_structured_prior_rejects_invalid_inputs(annotated_data, prior, annotations, message):
    with pytest.raises(vsusp.OptionError, match=message):
        vsusp.fit(*annotated_data[:2], prior=prior, annotations=annotations)


def test_unused_annotations_warn(annotated_data):
    with pytest.warns(vsusp.VsuspWarning, match="'horseshoe' makes no use of the annotations"):
        vsusp.fit(
            *annotated_data[:2], prior="horseshoe", annotations=annotated_data[2], **SHORT_RUN
        )


@pytest.mark.parametrize("prior", [Annotated, GroupedHorseshoe, Heredity])
def test_structured_prior_passes_geweke_test_logistic(prior):
    joint_distribution(prior(), "logistic", sampler="fast", effort=0.5)


def test_prior_checks_accept_names_groups_and_annotations():
    names = ["age", "sex", "site", "dose", "bmi", "age:sex"]
    annotations = pd.DataFrame({"cost": [5, 1, 2, 2, 9, 4]}, index=names)
    options = {"names": names, "groups": list("ppqqqr"), "annotations": annotations, "effort": 0.2}
    check_prior(Annotated(), **options)
    prior_checks(SpikeSlab(prior_inclusion={"dose": 0.7}), **options)[-1]()
    with pytest.raises(vsusp.OptionError, match="'dose', which is not a predictor"):
        prior_checks(SpikeSlab(prior_inclusion={"dose": 0.7}))


class NegatedWeightsPrior(Annotated):
    """The log odds use the annotation weights with the wrong sign."""

    def log_odds(self, parameters, problem):
        negated = {**parameters, "annotation_weights": -parameters["annotation_weights"]}
        return super().log_odds(negated, problem)


class IgnoredMainEffectsPrior(Heredity):
    """The update treats every main effect as excluded."""

    def update_parameters(self, parameters, included, problem, rng):
        interactions = included & np.isin(np.arange(len(included)), list(problem.parents))
        return super().update_parameters(parameters, interactions, problem, rng)


class IgnoredGroupScalesPrior(GroupedHorseshoe):
    """The update of the local variances ignores the group scales."""

    def update(self, state, effects, problem, rng):
        return attrs.evolve(state, local=Horseshoe.update(self, state, effects, problem, rng).local)


@pytest.mark.parametrize("sampler", ["block", "fast"])
@pytest.mark.parametrize(
    "prior_class", [NegatedWeightsPrior, IgnoredMainEffectsPrior, IgnoredGroupScalesPrior]
)
def test_geweke_detects_planted_structured_prior_error(prior_class, sampler):
    with pytest.raises(CheckFailure, match="drift away"):
        joint_distribution(
            prior_class(expected_signals=3.5), sampler=sampler, layout="wide", effort=0.4
        )
