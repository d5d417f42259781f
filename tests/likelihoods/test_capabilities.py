"""Declared capabilities and outcome kinds, for built-in likelihoods and for plugins."""

import attrs
import numpy as np
import pandas as pd
import pytest

import vsusp
from vsusp.data.columns.outcome import Outcome
from vsusp.likelihoods import (
    Cox,
    Gaussian,
    Likelihood,
    Logistic,
    Ordinal,
    SupportsExceedance,
    SupportsSurvival,
    Survival,
)

RUN_OPTIONS = {"draws": 10, "burnin": 10, "chains": 2, "n_jobs": 1, "random_state": 0}


@attrs.frozen
class MinimalLikelihood(Likelihood):
    name = "minimal"
    log_density = Gaussian.log_density
    simulate = Gaussian.simulate


@pytest.mark.parametrize(
    ("method", "flag", "default"),
    [
        ("augment", "augments", False),
        ("newton", "projects_linearly", True),
        ("average", "averages_linearly", True),
    ],
)
def test_override_sets_flag_unless_declared(method, flag, default):
    override = {method: getattr(Logistic, method)}
    overriding = attrs.frozen(type("Overriding", (MinimalLikelihood,), override))
    mixed_in = type("MixedIn", (type("Mixin", (), override), MinimalLikelihood), {})
    declaring = type("Declaring", (MinimalLikelihood,), {**override, flag: default})
    assert getattr(MinimalLikelihood(), flag) is default
    assert getattr(overriding(), flag) is getattr(mixed_in(), flag) is (not default)
    assert getattr(type("Child", (declaring,), {})(), flag) is default


def test_protocols_match_builtin_likelihoods():
    likelihoods = [Gaussian(), Logistic(), Ordinal(), Cox(), Survival()]
    assert [x.name for x in likelihoods if isinstance(x, SupportsSurvival)] == ["cox", "survival"]
    assert [x.name for x in likelihoods if isinstance(x, SupportsExceedance)] == ["ordinal"]


@pytest.mark.parametrize(
    ("members", "shape", "expected"),
    [
        ({}, 5, "continuous"),
        ({}, (5, 2), "multivariate"),
        ({"has_noise": False}, 5, "other"),
        ({"has_noise": False, "predicts": "probability"}, 5, "binary"),
        ({"survival": Survival.survival}, (5, 2), "survival"),
        ({"at_least": Ordinal.at_least, "classes": (0, 1, 2)}, 5, "ordinal"),
    ],
)
def test_plugin_outcome_kind(members, shape, expected):
    plugin = type("Plugin", (MinimalLikelihood,), members)()
    assert plugin.classify_outcome(Outcome(np.zeros(shape))) == expected


@pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")
@pytest.mark.parametrize(
    ("response", "likelihood", "expected"),
    [
        ("time", "gaussian", "continuous"),
        ("status", "auto", "binary"),
        ("cbind(count, status + 1)", "auto", "binomial"),
        ("count", "poisson", "count"),
        ("count", "ordinal", "ordinal"),
        ("Surv(time, status)", "auto", "survival"),
    ],
)
def test_outcome_kind_after_fit_and_load(response, likelihood, expected, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((40, 2)), columns=["a", "b"]).assign(
        time=rng.exponential(size=40), status=np.arange(40) % 2, count=np.arange(40) % 3
    )
    fit = vsusp.fit(table, formula=f"{response} ~ a + b", likelihood=likelihood, **RUN_OPTIONS)
    fit.save(tmp_path / "fit.nc")
    loaded = vsusp.load(tmp_path / "fit.nc")
    assert fit.training.outcome.kind == loaded.training.outcome.kind == expected
    assert loaded.training.outcome.subset(slice(5)).kind == expected


def test_outcome_accessors():
    truncated = Outcome(np.array([[1.0, 4.0, 0.0]]))
    assert (truncated.start, truncated.time, truncated.status) == (1, 4, 0)
    assert Outcome(np.array([[4.0, 1.0]])).start is None
    binary, binomial = Outcome(np.array([0.0])), Outcome(np.array([[2.0, 5.0]]))
    assert (binary.successes, binary.trials, binomial.successes, binomial.trials) == (0, 1, 2, 5)
