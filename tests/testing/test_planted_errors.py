"""Each plugin check detects its planted error, and its message identifies the cause."""

import attrs
import numpy as np
import pytest

from vsusp.backends import Exact
from vsusp.priors import Effects, Horseshoe, RegularizedHorseshoe, SpikeSlab, State
from vsusp.priors.moves import draw_inverse_gamma
from vsusp.selectors import Magnitudes, Selection, Selector
from vsusp.testing import (
    CheckFailure,
    check_backend,
    check_prior,
    check_selector,
    joint_distribution,
)
from vsusp.testing.stationarity import find_nonstationary_statistics


def make_subclass_instance(base, **methods):
    return attrs.frozen(kw_only=True)(type(base.__name__, (base,), methods))()


def update_with_wrong_shape(self, state, effects, problem, rng):
    shape, scale = 1.5 + effects.sizes, 1.5 + effects.squares / 2
    return State(np.where(state.local > 0, draw_inverse_gamma(shape, scale, rng), 0.0))


def update_ignoring_sizes(self, state, effects, problem, rng):
    unit_size_effects = Effects(effects.squares, np.ones_like(effects.sizes))
    return Horseshoe.update(self, state, unit_size_effects, problem, rng)


def update_in_place(self, state, effects, problem, rng):
    state.local[:] = Horseshoe.update(self, state, effects, problem, rng).local
    return state


def update_ignoring_cap(self, state, effects, problem, rng):
    return attrs.evolve(Horseshoe.update(self, state, effects, problem, rng), cap=state.cap)


LOMAX_METHODS = {
    "draw_local": lambda self, size, rng: rng.pareto(0.5, size),
    "log_density_local": lambda self, x: np.log(0.5) - 1.5 * np.log1p(x),
}
WRONG_PRIORS = {
    "'update'.*local variance is too low": attrs.evolve(
        make_subclass_instance(SpikeSlab, update=update_with_wrong_shape), slab_scale=1.5
    ),
    "'update'.*effects.sizes": make_subclass_instance(Horseshoe, update=update_ignoring_sizes),
    r"'update'.*does not preserve the distribution of draw\(\)": make_subclass_instance(
        Horseshoe, **LOMAX_METHODS
    ),
    "'update'.*too low": make_subclass_instance(RegularizedHorseshoe, update=update_ignoring_cap),
    "'local_density'.*different distributions": make_subclass_instance(
        Horseshoe, log_density_local=lambda self, x: -np.log(np.pi * x**0.48 * (1 + x))
    ),
    "'local_density'.*integrates to 3.14": make_subclass_instance(
        Horseshoe, log_density_local=lambda self, x: -np.log(np.sqrt(x) * (1 + x))
    ),
    "'global_density'.*Jacobian": make_subclass_instance(
        Horseshoe, log_density_global=lambda self, x: -np.log1p(x / self.global_scale**2)
    ),
    "'global_density'.*exactly when": make_subclass_instance(
        Horseshoe, draw_global=lambda self, rng: 1.0
    ),
    "'states'.*changes the state": make_subclass_instance(Horseshoe, update=update_in_place),
    "'states'.*same parameters": make_subclass_instance(
        RegularizedHorseshoe, update=Horseshoe.update
    ),
    "'states'.*shape": make_subclass_instance(
        Horseshoe, update=lambda self, state, *_: State(state.local[1:])
    ),
    "'states'.*`rng` argument": make_subclass_instance(
        Horseshoe, draw_local=lambda self, size, rng: np.random.default_rng().random(size)
    ),
    "'options'.*attrs.frozen": type("Plain", (Horseshoe,), {})(),
}


@pytest.mark.parametrize("message", WRONG_PRIORS)
def test_check_prior_detects_planted_error(message):
    with pytest.raises(CheckFailure, match=message):
        check_prior(WRONG_PRIORS[message])


def test_geweke_block_sampler_detects_wrong_update():
    with pytest.raises(CheckFailure, match=r"block sampler.*drift"):
        joint_distribution(
            make_subclass_instance(Horseshoe, update=update_ignoring_sizes),
            sampler="block",
            effort=0.3,
        )


def test_geweke_fast_sampler_detects_wrong_proposal():
    def draw(self, problem, rng):
        return Horseshoe(global_scale=self.global_scale).draw(problem, rng)

    prior = make_subclass_instance(Horseshoe, draw=draw, **LOMAX_METHODS)
    with pytest.raises(CheckFailure, match=r"fast sampler.*drift"):
        joint_distribution(prior, sampler="fast", effort=0.3)


def test_geweke_detects_step_ignoring_response():
    def flip_signs(scheme, chain, sweeps):  # leaves the symmetric prior invariant
        signs = chain.rng.choice([-1, 1], len(chain.state.beta))
        chain.state = chain.state.replace_parameters(beta=signs * chain.state.beta)

    with pytest.raises(CheckFailure, match="the log likelihood is too low"):
        joint_distribution("horseshoe", effort=0.2, step=flip_signs)


@pytest.mark.parametrize("autocorrelation", [0.0, 0.999])
def test_stationarity_check_accepts_slowly_mixing_chain(autocorrelation):
    def simulate_ar1(rng):
        x = rng.standard_normal()
        while True:
            yield {"heavy tail": 1 / x, "rare event": x > 2.3}
            x = autocorrelation * x + np.sqrt(1 - autocorrelation**2) * rng.standard_normal()

    rng = np.random.default_rng(0)
    assert not any(find_nonstationary_statistics(simulate_ar1, 50, 12, rng) for _ in range(150))


@attrs.frozen(kw_only=True)
class ThresholdSelector(Selector):
    name = "large"
    needs = frozenset({"design", "noise"})

    def select(self, fit):
        magnitudes = Magnitudes.unit_free(fit)
        return Selection(fit, magnitudes.variables[magnitudes.median() > 0.5])


def make_mask_selector(compute_mask):
    return make_subclass_instance(
        ThresholdSelector,
        select=lambda self, fit: Selection(fit, np.flatnonzero(compute_mask(fit))),
    )


def select_with_unseeded_scores(self, fit):
    scores = {"luck": np.random.default_rng().random(len(fit.variables))}
    return attrs.evolve(ThresholdSelector.select(self, fit), scores=scores)


def select_with_nan_scores(self, fit):
    selection = ThresholdSelector.select(self, fit)
    is_selected = np.isin(np.arange(len(fit.variables)), selection.chosen)
    with np.errstate(invalid="ignore"):
        return attrs.evolve(selection, scores={"share": is_selected / is_selected.sum()})


WRONG_SELECTORS = {
    "'pure_noise'.*'share'.*NaN": make_subclass_instance(
        ThresholdSelector, select=select_with_nan_scores
    ),
    r"'strong_signals'.*misses \['b'\]": make_mask_selector(lambda fit: fit.coefficients > 0.5),
    "'mixed_table'.*returned index": make_mask_selector(lambda fit: np.abs(fit.coefficients) > 0.5),
    "'mixed_table'.*not columns or candidates": make_mask_selector(
        lambda fit: Magnitudes.unit_free(fit).median() > 0.5
    ),
    "'units'.*unit_free": make_mask_selector(
        lambda fit: fit.variables.total(abs(fit.coefficients)) > 0.5
    ),
    "'declared_needs'.*`needs`": make_subclass_instance(ThresholdSelector, needs=frozenset()),
    "'repeatable'.*random_state": make_subclass_instance(
        ThresholdSelector, select=select_with_unseeded_scores
    ),
}


@pytest.mark.parametrize("message", WRONG_SELECTORS)
def test_check_selector_detects_planted_error(message):
    with pytest.raises(CheckFailure, match=message):
        check_selector(WRONG_SELECTORS[message])


def make_backend(find_cuts):
    return make_subclass_instance(Exact, cut=lambda self, rows, rng: find_cuts(rows))


def find_largest_gap_cuts(rows, min_gap=0.0):
    return np.array([np.maximum(np.diff(row), min_gap).argmax() + 1 for row in rows])


WRONG_BACKENDS = {
    "'valid_cuts'.*leaving a cluster empty": make_backend(
        lambda rows: find_largest_gap_cuts(rows) - 1
    ),
    "'valid_cuts'.*integer array": make_backend(lambda rows: list(find_largest_gap_cuts(rows))),
    "'clear_clusters'.*lower cluster": make_backend(
        lambda rows: rows.sizes - find_largest_gap_cuts(rows)
    ),
    "'ties'.*between equal values": make_backend(
        lambda rows: np.where(
            rows.at(rows.sizes - 1) < 100, rows.sizes // 2, find_largest_gap_cuts(rows)
        )
    ),
    "'prefixes'.*outside the rows": make_backend(
        lambda rows: np.minimum(find_largest_gap_cuts(rows.table[rows.index]), rows.sizes - 1)
    ),
    "'units'.*absolute tolerance": make_backend(
        lambda rows: find_largest_gap_cuts(rows, min_gap=1e-12)
    ),
}


@pytest.mark.parametrize("message", WRONG_BACKENDS)
def test_check_backend_detects_planted_error(message):
    with pytest.raises(CheckFailure, match=message):
        check_backend(WRONG_BACKENDS[message])
