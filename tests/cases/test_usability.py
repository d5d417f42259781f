"""Common first-use calls give a usable result or an error that names the correct usage."""

import re
from types import SimpleNamespace
from typing import ClassVar

import attrs
import numpy as np
import pandas as pd
import pytest

import vsusp
from vsusp import registry
from vsusp.cli.catalogue import build_catalog, format_catalog
from vsusp.selectors import Selection, Selector

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")
SHORT_RUN = {"draws": 100, "burnin": 100, "chains": 1, "random_state": 0}

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(rng.normal(size=(100, 4)), columns=list("abcd"))
TABLE["y"] = 2 * TABLE.b + rng.normal(size=100)


@pytest.fixture(scope="module")
def fit():
    return vsusp.fit(TABLE, "y", always="d", **SHORT_RUN)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"likelihood": "binomial"}, "Did you mean 'logistic'?"),
        ({"likelihood": "Cox"}, "Did you mean 'cox'?"),
        ({"family": "gaussian"}, "Did you mean 'likelihood'?"),
        ({"strata": "a"}, "pass likelihood={'name': 'cox', 'strata': …}"),
        ({"formula": "y ~ a + strata(b)"}, "option `strata` of the likelihood 'cox'"),
        ({"warmup": 10}, "Did you mean 'burnin'?"),
        ({"prior": "ridge", "scale": 1}, "pass prior={'name': 'ridge', 'scale': …}"),
        ({"likelihood": "student_t", "df": 4}, "pass likelihood={'name': 'student_t', 'df': …}"),
        ({"response": "y ~ a + b"}, "goes in the option `formula`"),
    ],
)
def test_foreign_option_error_suggests_equivalent(options, message):
    with pytest.raises(vsusp.VsuspError, match=re.escape(message)):
        vsusp.fit(TABLE, **{"response": "y", **options})


def test_evaluation_argument_errors_show_usage(fit):
    with pytest.raises(vsusp.OptionError, match="in one list"):
        vsusp.compare(fit, fit)
    with pytest.raises(vsusp.OptionError, match="pass folds=10"):
        fit.cross_validate(10)
    with pytest.raises(vsusp.OptionError, match="Pass the rule, such as 'mpm'"):
        fit.cross_validate(fit.select("mpm"))


def test_memory_error_omits_current_prior():
    for prior, is_suggested in {"spike_slab": False, "horseshoe": True}.items():
        with pytest.raises(vsusp.errors.TooLargeError) as raised:
            vsusp.fit(TABLE, "y", prior=prior, draws=10**12)
        assert ("spike_slab" in str(raised.value)) == is_suggested


def test_selection_summary_lists_always_included(fit):
    selection = fit.select()
    for output in (selection.summary(), selection._repr_html_()):
        assert re.search(r"adjusted for\W.*effect.*\Wd\W", output, re.S)


def test_selection_summary_names_event_label():
    table = TABLE.assign(y=np.where(TABLE.y > 0, "ill", "well"))
    likelihood = {"name": "logistic", "event": "ill"}
    selection = vsusp.fit(table, "y", likelihood=likelihood, **SHORT_RUN).select()
    assert "'y' is 'ill' (the event)" in selection.summary()


def test_selection_summary_rounds_expected_false_to_zero(fit):
    selection = Selection(fit, [1], settings={"expected_false": 1.3e-15, "penalty": 1e-9})
    assert "expected false: 0; penalty: 1e-09" in selection.summary()


def test_catalogue_falls_back_to_plugin_description(monkeypatch):
    @attrs.frozen
    class UndocumentedSelector(Selector):
        name: ClassVar[str] = "mine"
        description: ClassVar[str] = "my own rule"

    entries = [registry.PluginEntry("selector", "mine", UndocumentedSelector, "me")]
    mock_registry = SimpleNamespace(entries=entries, failures={}, find_conflicts=dict)
    monkeypatch.setattr(registry, "get_registry", lambda: mock_registry)
    assert "mine  my own rule" in format_catalog(build_catalog())


@pytest.mark.parametrize("prior", ["spike_slab", "horseshoe"])
def test_scores_agree_across_seeds_with_correlated_predictors(prior):
    rng = np.random.default_rng(1)
    # Three blocks of six columns, each block dominated by one latent factor.
    X = np.repeat(rng.normal(size=(250, 3)), 6, axis=1) + 0.25 * rng.normal(size=(250, 18))
    y = 0.5 * X[:, 0] + 0.3 * X[:, 7] + rng.normal(size=250)
    fits = [vsusp.fit(X, y, prior=prior, random_state=seed, n_jobs=1) for seed in (1, 2)]
    first, second = (next(iter(fit.select().scores.values())) for fit in fits)
    assert all(fit.converged for fit in fits)
    assert ((first > 0.1) & (first < 0.9)).any()
    # Three standard errors of the difference of two proportions near 0.5, at an ESS of 400.
    assert np.abs(first - second).max() < 3 * np.sqrt(2 * 0.25 / 400)
