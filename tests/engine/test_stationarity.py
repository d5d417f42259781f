"""Geweke's (2004) joint-distribution test of every move, scheme and component.

Each move and each scheme is also tested in isolation, since another could mask its errors.
"""

import contextlib

import attrs
import numpy as np
import pytest

from vsusp.components import Background, Kinship, RandomIntercept
from vsusp.data.columns.outcome import Outcome
from vsusp.data.grouping.kinship import KinshipMatrix
from vsusp.engine.moves import MOVES, leverage
from vsusp.engine.moves.effects import UpdateEffects
from vsusp.engine.moves.exchange import UpdateSharedEffects
from vsusp.engine.moves.noncentered import RescaleGroups
from vsusp.engine.moves.ratio import UpdateRatio
from vsusp.engine.moves.rescale import RescaleAll
from vsusp.engine.regression import ratio_correction
from vsusp.engine.schemes import surrogate
from vsusp.likelihoods import Ordinal
from vsusp.priors import SSVS, GroupedHorseshoe, Horseshoe, SpikeSlab
from vsusp.testing import CheckFailure, joint_distribution
from vsusp.testing.stepper import make_move_step, run_sweeps_only

SLAB_PRIOR = SpikeSlab(slab_shape=3, slab_scale=1.5)
GROUPS, CROSSED = RandomIntercept("group"), RandomIntercept("other")
KINSHIP = Kinship(KinshipMatrix(0.7 ** abs(np.arange(16) - np.arange(16)[:, None])).compute_root())


class CappedHorseshoe(Horseshoe):
    def link_cap(self, problem):
        return 0.25


class CappedGroupedHorseshoe(GroupedHorseshoe):
    def link_cap(self, problem):
        return 0.25


def make_grouped_outcome(row_count):
    codes = {"group": np.arange(row_count) // 3, "other": np.arange(row_count) % 2}
    codes["kinship"] = np.arange(row_count)
    codes["pair"] = np.arange(row_count) // 2
    codes["outer"] = np.minimum(codes["group"] // 2, 1)
    return Outcome(np.zeros(row_count), offset=0.3 * np.cos(np.arange(row_count)), columns=codes)


def assert_stationary(prior, likelihood, components=(), **options):
    options = {"template": make_grouped_outcome, "effort": 0.6, **options}
    joint_distribution(prior, likelihood, components=components, **options)


MOVE_MODELS = [
    (SLAB_PRIOR, "logistic", [Background(), RandomIntercept("outer"), GROUPS]),
    (CappedHorseshoe(), "negative_binomial", [Background(), GROUPS]),
    (Horseshoe(), "student_t", [Background(), GROUPS]),
    (GroupedHorseshoe(), "gaussian", [Background()]),
    (CappedGroupedHorseshoe(), "logistic", [Background()]),
]


class InapplicableMoveError(Exception):
    pass


def assert_move_stationary(move):
    """Test ``move`` on each model to which it applies. It must change the state in at least one."""
    changed = []

    def step(scheme, chain, sweeps):
        if not move.is_applicable(scheme.problem):
            raise InapplicableMoveError
        before = chain.state
        make_move_step(move)(scheme, chain, sweeps)
        if not changed and serialize_parameters(chain.state) != serialize_parameters(before):
            changed.append(True)

    for model in MOVE_MODELS:
        with contextlib.suppress(InapplicableMoveError):
            assert_stationary(*model, step=step)
    assert changed, f"No model in MOVE_MODELS exercises {move.__name__}."


def serialize_parameters(state):
    return repr(attrs.asdict(attrs.evolve(state, eta=None, fitted=None)))


@pytest.mark.parametrize("move", MOVES)
def test_move_stationarity(move, monkeypatch):
    monkeypatch.setattr(leverage, "MIN_KURTOSIS", 0)
    assert_move_stationary(move)


def test_move_without_applicable_model_fails():
    class InapplicableMove(RescaleAll):
        @staticmethod
        def is_applicable(problem):
            return False

    with pytest.raises(AssertionError, match="exercises InapplicableMove"):
        assert_move_stationary(InapplicableMove)


@pytest.mark.parametrize(
    ("components", "layout"),
    [
        ([RandomIntercept("outer"), GROUPS], "tall"),
        ([Background(), GROUPS], "wide"),
        ([Background(), KINSHIP], "tall"),
    ],
)
def test_shared_effects_update_stationarity(components, layout):
    def step(scheme, chain, sweeps):
        assert scheme.predictor.overlaps
        eta = scheme.predictor.compute_eta(chain.state)  # The test validates this cached value.
        chain.state = chain.state.replace_parameters(eta=eta)
        make_move_step(UpdateSharedEffects)(scheme, chain, sweeps)

    assert_stationary(SLAB_PRIOR, "logistic", components, step=step, layout=layout)


@pytest.mark.parametrize("likelihood", ["logistic", "poisson", "cox", "student_t"])
@pytest.mark.parametrize("step", [run_sweeps_only, make_move_step(UpdateEffects)])
def test_small_groups_stationarity(likelihood, step):
    assert_stationary(SLAB_PRIOR, likelihood, [RandomIntercept("pair")], step=step, via="stand-in")


@pytest.mark.parametrize("likelihood", ["logistic", "poisson", "cox", Ordinal(levels=range(4))])
def test_default_model_stationarity_non_gaussian(likelihood):
    assert_stationary(SpikeSlab(adaptive=True), likelihood, via="stand-in", layout="wide")


@pytest.mark.parametrize("prior", [SpikeSlab(adaptive=True), CappedHorseshoe()])
@pytest.mark.parametrize("likelihood", ["logistic", "cox"])
def test_variance_ratio_update_stationarity_wide_background(prior, likelihood):
    components = [] if prior.over_background else [Background()]
    assert_stationary(
        prior, likelihood, components, step=make_move_step(UpdateRatio), layout="wide"
    )


def test_geweke_detects_wrong_effect_scale_in_ratio_update():
    class WrongScaleUpdate(UpdateRatio):
        def __call__(self, state, rng):
            return (
                super()
                .__call__(state.replace_parameters(sigma2=4.0), rng)
                .replace_parameters(sigma2=1.0)
            )

    with pytest.raises(CheckFailure):
        assert_stationary(
            SLAB_PRIOR, "logistic", [Background()], step=make_move_step(WrongScaleUpdate)
        )


def test_geweke_detects_inflated_shared_effects_variance():
    class InflatedVarianceUpdate(UpdateSharedEffects):
        def _update_overlap(self, overlap, state, rng):
            return (
                super()
                ._update_overlap(overlap, state.replace_parameters(sigma2=3.0), rng)
                .replace_parameters(sigma2=1.0)
            )

    with pytest.raises(CheckFailure):
        assert_stationary(
            SLAB_PRIOR,
            "logistic",
            [RandomIntercept("outer"), GROUPS],
            step=make_move_step(InflatedVarianceUpdate),
        )


def test_geweke_detects_wrong_group_scale_prior():
    class WrongGroupDensityPrior(GroupedHorseshoe):
        def log_density_group(self, variances):
            return super().log_density_group(variances) + np.log(variances) / 2

    with pytest.raises(CheckFailure):
        assert_stationary(WrongGroupDensityPrior(), "gaussian", step=make_move_step(RescaleGroups))


def test_rescale_all_stationarity_with_cutpoints():
    assert_stationary(
        SLAB_PRIOR, Ordinal(levels=range(5)), [Background()], step=make_move_step(RescaleAll)
    )


def test_geweke_detects_missing_jacobian():
    class MissingJacobianRescale(RescaleAll):
        def sum_ratio_log_priors(self, state, factor):
            log_jacobian = np.count_nonzero(state.beta) / 2 * np.log(factor)
            return super().sum_ratio_log_priors(state, factor) - log_jacobian

    with pytest.raises(CheckFailure):
        assert_stationary(SLAB_PRIOR, "logistic", step=make_move_step(MissingJacobianRescale))


@pytest.mark.parametrize("via", ["stand-in", "damped"])
@pytest.mark.parametrize(
    ("prior", "likelihood", "components", "options"),
    [
        (SpikeSlab(), "student_t", [Background(), GROUPS], {}),
        (SLAB_PRIOR, "negative_binomial", [Background()], {"layout": "wide"}),
        (CappedHorseshoe(), "logistic", [GROUPS], {}),
        (Horseshoe(), "survival", [], {}),
        (SSVS(), "logistic", [Background()], {"sampler": "block"}),
    ],
)
def test_surrogate_scheme_stationarity(prior, likelihood, components, options, via):
    assert_stationary(prior, likelihood, components, via=via, step=run_sweeps_only, **options)


@pytest.mark.parametrize(
    ("prior", "likelihood", "options"),
    [
        (SpikeSlab(), "student_t", {}),
        (CappedHorseshoe(), "logistic", {"layout": "wide"}),
        (SLAB_PRIOR, "survival", {"sampler": "block"}),
    ],
)
def test_latent_scheme_stationarity_with_components(prior, likelihood, options):
    assert_stationary(
        prior, likelihood, [Background(), GROUPS], via="latent", step=run_sweeps_only, **options
    )


def run_thinned_path(scheme, chain, sweeps):
    scheme.update_block(chain, np.arange(6) % 3 == 2, False)


@pytest.mark.parametrize("prior", [SpikeSlab(adaptive=True), CappedHorseshoe()])
def test_thinned_surrogate_path_stationarity(prior, monkeypatch):
    monkeypatch.setattr(surrogate, "MIN_PATH_POINTS", 2)
    assert_stationary(prior, "logistic", via="stand-in", step=run_thinned_path)


def test_geweke_detects_unweighted_ratio_prior_correction(monkeypatch):
    monkeypatch.setattr(
        ratio_correction, "evaluate_correction", lambda correction, prior, ratios: 0.0
    )
    with pytest.raises(CheckFailure):
        assert_stationary(
            SpikeSlab(adaptive=True), "logistic", via="stand-in", step=run_sweeps_only
        )


def test_geweke_detects_uncorrected_surrogate():
    with pytest.raises(CheckFailure):
        assert_stationary(
            SLAB_PRIOR,
            "logistic",
            step=lambda scheme, chain, sweeps: scheme.run_uncorrected_sweeps(chain, sweeps),
        )


@pytest.mark.parametrize(
    ("prior", "components", "options"),
    [
        (SpikeSlab(), [Background()], {}),
        (SpikeSlab(), [Background()], {"layout": "wide"}),
        (Horseshoe(), [Background()], {}),
        (SpikeSlab(), [Background(), GROUPS, CROSSED], {}),
        (SpikeSlab(), [Background()], {"step": run_sweeps_only}),
        ("ridge", [Background(), GROUPS], {}),
        (SpikeSlab(), [RandomIntercept("outer"), GROUPS, KINSHIP], {}),
    ],
)
def test_gaussian_components_stationarity(prior, components, options):
    assert_stationary(prior, "gaussian", components, **options)


def test_geweke_detects_wrong_effect_variance():
    def step(scheme, chain, sweeps):
        scheme.advance_chain(chain, np.zeros(sweeps, bool))
        effects = {label: 1.5 * values for label, values in chain.state.effects.items()}
        chain.state = chain.state.replace_parameters(effects=effects)

    with pytest.raises(CheckFailure):
        assert_stationary(SpikeSlab(), "gaussian", [GROUPS], step=step)


@pytest.mark.parametrize("prior", [SpikeSlab(), SSVS(), Horseshoe()])
def test_multiple_flip_move_stationarity(prior):
    def step(scheme, chain, sweeps):
        visit_periods = np.full(scheme.problem.n_terms, 2**40)
        tuning = attrs.evolve(scheme.tuning, visit_periods=visit_periods, swap_fraction=0.0)
        chain.n_sweeps = 1
        scheme.sampler = type(scheme.sampler)(scheme.problem, tuning)
        run_sweeps_only(scheme, chain, 3 * sweeps)

    assert_stationary(prior, "gaussian", step=step)
