"""Validation and post-processing in `Fit.select`, and the outputs of `Selection`."""

import json

import attrs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import vsusp
from vsusp.selectors import Selection, Selector, candidates, inclusion_indicators

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(80, 3)), columns=["dose", "age", "\x1b[2Jnoise"])
    table = table.assign(flat=1.0, site=rng.choice(list("abc"), 80))
    return table.assign(y=2 * table.dose + 3 * (table.site == "b") + rng.normal(size=80))


@pytest.fixture(scope="module")
def fit(table):
    return vsusp.fit(table, "y", always="age", draws=300, chains=1, random_state=0)


@attrs.frozen
class Fixed(Selector):
    callback: object

    def select(self, fit):
        return self.callback(fit)


def test_select_adds_forced_and_drops_constant_variables(fit):
    selection = fit.select(Fixed(lambda fit: Selection(fit, [4, 3, 0])))
    assert (selection.method, selection.selected_names) == ("Fixed", ("dose", "age", "site"))
    assert (selection.count, selection.selected.tolist()) == (3, [0, 1, 4, 5])
    assert candidates(fit).tolist() == [0, 2, 4]


@pytest.mark.parametrize(
    ("callback", "message"),
    [
        (lambda fit: [0], "'Fixed' returned list"),
        (lambda fit: Selection(fit, [5]), "index 5"),
        (lambda fit: Selection(fit, [-1]), "index -1"),
        (lambda fit: Selection(fit, [0, 0]), "twice"),
        (lambda fit: Selection(fit, np.ones(5, bool)), "flatnonzero"),
        (lambda fit: Selection(fit, [0], scores={"z": np.ones(6)}), r"scores\['z'\]"),
        (lambda fit: Selection(fit, [0], path={"a": [1], "b": [1, 2]}), "path"),
        (lambda fit: Selection(attrs.evolve(fit), [0]), "another fit"),
    ],
)
def test_invalid_selection_raises_plugin_error(fit, callback, message):
    with pytest.raises(vsusp.PluginError, match=message):
        fit.select(Fixed(callback))


def test_unknown_requirement_suggests_name(fit):
    class MisspelledNeedsSelector(Fixed):
        needs = frozenset({"desing"})

    with pytest.raises(vsusp.PluginError, match="Did you mean 'design'"):
        fit.select(MisspelledNeedsSelector(None))


def test_inclusion_is_per_column_and_rao_blackwellized(fit):
    probability = fit.select("s2m").inclusion_probability
    assert probability[[1, 3]].tolist() == [1, 0]
    assert_allclose(probability, fit.posterior.by_variable["inclusion"][[0, 1, 2, 3, 4, 4]])
    indicators = inclusion_indicators(fit).toarray()
    assert (indicators[:, [0, 2, 4]] == (fit.draws.pooled([0, 2, 5]) != 0)).all()
    assert not indicators[:, [1, 3]].any()


def test_constant_column_does_not_imply_spike_prior():
    rng = np.random.default_rng(0)
    draws, X = rng.normal(size=(2, 20, 3)) * [1, 1, 0]
    assert "inclusion" not in vsusp.from_draws(draws, X=X).offers
    draws[0, 0] = 0
    assert "inclusion" in vsusp.from_draws(draws, X=X).offers


def test_submodel_is_least_squares_on_posterior_mean(fit, table):
    selection = fit.select("mpm")
    basis = np.c_[np.ones(80), fit.design.X[:, selection.selected]]
    expected = np.linalg.lstsq(basis, fit.predict(table).mean)[0]
    assert_allclose([selection.intercept, *selection.coefficients[selection.selected]], expected)
    assert_allclose(selection.predict(table).mean, basis @ expected)


def test_submodel_without_predictors_zeroes_unselected_columns():
    draws = np.array([[1.0, 5, -3], [2, 7, -5]])
    selection = vsusp.from_draws(draws, intercept=[1, 3]).select("top", count=2)
    assert_allclose(selection.coefficients, [0, 6, -4])
    assert_allclose(selection.predict(np.ones((1, 3))).mean, [4])


@pytest.mark.parametrize("rule", ["s2m", "two_means", "top", "hppm", "savs", "dss", "interval"])
def test_summary_frame_and_json_agree(fit, rule):
    selection = fit.select(rule)
    record = json.loads(json.dumps(selection.to_dict(), allow_nan=False))
    frame = selection.to_frame()
    assert record["selected"] == list(selection.selected_names) == list(frame.index[frame.selected])
    assert (
        list(record["coefficients"].values()) == selection.coefficients[selection.selected].tolist()
    )
    assert frame.loc["age", "coefficient"] == fit.to_frame().loc["age", "mean"]
    assert all(name in selection.summary() for name in record["coefficients"])


def test_summary_escapes_control_characters(fit):
    selector = Fixed(lambda fit: Selection(fit, [2], notes=("see \x1b[2Jnoise",)))
    assert "\x1b" not in fit.select(selector).summary()
