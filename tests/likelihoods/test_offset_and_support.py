"""An unlogged offset and a response outside the support are rejected before sampling."""

from typing import ClassVar

import attrs
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import vsusp
from vsusp.data.design.build import build_design
from vsusp.data.options.data_options import DataOptions
from vsusp.likelihoods import Likelihood
from vsusp.model.building import make_model, prepare_model
from vsusp.results.prediction.folds import prepare_test_design

ROW_COUNT = 400


@attrs.frozen
class Exponential(Likelihood):
    name: ClassVar[str] = "exponential"
    has_noise: ClassVar[bool] = False

    def log_density(self, outcome, fitted):
        scaled = outcome.y * np.exp(-fitted.eta)
        return np.log(scaled) - scaled - np.log(outcome.y)

    def simulate(self, fitted, rng):
        return rng.exponential(np.exp(fitted.eta))


LIKELIHOODS = ["poisson", "negative_binomial", "logistic", "ordinal", "cox", "survival"]
LIKELIHOODS += [pytest.param(Exponential(), id="plugin")]


def simulate_table(likelihood, effect, rng):
    """A table whose linear predictor is ``effect``, centered, plus the effect of ``x``."""
    table = pd.DataFrame(rng.normal(size=(len(effect), 2)), columns=["x", "null"])
    eta = effect - effect.mean() + 0.5 * table["x"].to_numpy()
    match likelihood:
        case "poisson":
            return table.assign(y=rng.poisson(np.exp(eta)))
        case "negative_binomial":
            return table.assign(y=rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, len(eta))))
        case "logistic":
            return table.assign(y=rng.binomial(1, expit(eta)))
        case "ordinal":
            return table.assign(y=np.digitize(rng.logistic(eta), [-1, 0, 1.5]))
        case "cox" | "survival":
            time = rng.exponential(np.exp(-eta)) if likelihood == "cox" else rng.lognormal(eta)
            return table.assign(y=np.minimum(time, 3), event=time < 3)
    return table.assign(y=rng.exponential(np.exp(eta)))


def prepare_design(table, likelihood, **options):
    model = make_model(likelihood=likelihood)
    response = None if "formula" in options else ("y", "event") if "event" in table else "y"
    return prepare_model(build_design(table, response, DataOptions(**options), model.reads), model)[
        0
    ]


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
@pytest.mark.parametrize("is_integer", [True, False])
def test_unlogged_exposure_is_rejected(likelihood, is_integer):
    rng = np.random.default_rng(0)
    days = rng.integers(1, 13, ROW_COUNT) if is_integer else rng.uniform(1, 12, ROW_COUNT)
    table = simulate_table(likelihood, np.log(days), rng).assign(days=days)
    with pytest.raises(vsusp.DataError, match=r"offset 'days' ranges from 1.*logarithm of the exp"):
        prepare_design(table, likelihood, offset="days")


@pytest.mark.parametrize(("low", "high"), [(0.01, 1), (20, 2000)])
def test_unlogged_exposure_in_formula_is_rejected(low, high):
    rng = np.random.default_rng(1)
    exposure = rng.uniform(low, high, 5 * ROW_COUNT)
    table = simulate_table("logistic", np.log(exposure), rng).assign(exposure=exposure)
    with pytest.raises(vsusp.DataError, match=r"offset\(exposure\) ranges"):
        vsusp.fit(table, formula="y ~ . + offset(exposure)")


@pytest.mark.filterwarnings("ignore:The offset")
@pytest.mark.parametrize("likelihood", LIKELIHOODS)
@pytest.mark.parametrize(
    ("low", "high", "slope"),
    [(0, 2.5, 1), (1, 12, 1), (8, 16, 1), (-3, 3, 1), (8, 14, 0.6), (0.5, 3, 0.3), (0.5, 3, 0.6)],
)
def test_link_scale_offset_is_accepted(likelihood, low, high, slope):
    """A ``slope`` below 1 is an inelastic exposure or an overfitted prior model."""
    rng = np.random.default_rng(2)
    offset = rng.uniform(low, high, ROW_COUNT)
    table = simulate_table(likelihood, slope * offset, rng).assign(known=offset)
    design = prepare_design(table, likelihood, offset="known")
    np.testing.assert_array_equal(design.outcome.offset, offset)


def test_possibly_unlogged_offset_warns():
    rng = np.random.default_rng(5)
    offset = rng.uniform(1, 3, ROW_COUNT)
    table = simulate_table("poisson", 0.5 * offset, rng).assign(known=offset)
    with pytest.warns(vsusp.VsuspWarning, match="The offset 'known' ranges"):
        prepare_design(table, "poisson", offset="known")


def test_confounded_log_exposure_is_accepted():
    rng = np.random.default_rng(3)
    age = rng.normal(size=ROW_COUNT)
    offset = 9 - age + 0.2 * rng.normal(size=ROW_COUNT)
    table = simulate_table("poisson", offset + 0.9 * age, rng).assign(age=age, known=offset)
    design = prepare_design(table, "poisson", offset="known")
    np.testing.assert_array_equal(design.outcome.offset, offset)


@pytest.mark.parametrize("value", [0.0, -2.5])
def test_response_outside_support_is_rejected(value):
    table = simulate_table(None, np.zeros(50), np.random.default_rng(4))
    table.loc[6, "y"] = value
    message = rf"'y' is {value:g} in row 7\. .* support of the likelihood 'exponential'"
    with pytest.raises(vsusp.DataError, match=message):
        vsusp.fit(table, "y", likelihood=Exponential())
    with pytest.raises(vsusp.DataError, match=message):
        vsusp.fit(table, "y", likelihood=Exponential(), split=np.arange(50) >= 10)
    with pytest.raises(vsusp.DataError, match=message):
        vsusp.from_draws(np.ones((10, 2)), X=table, y="y", likelihood=Exponential())
    fit = vsusp.from_draws(np.ones((10, 2)), X=table[10:], y="y", likelihood=Exponential())
    with pytest.raises(vsusp.DataError, match=message):
        prepare_test_design(fit, table)
