"""Conformance checks for a selection rule."""

import json
import warnings
from functools import cache, partial
from typing import Any

import attrs
import numpy as np

import vsusp
from vsusp.api.fit import Fit
from vsusp.errors import VsuspError, VsuspWarning
from vsusp.registry import get_plugin_name, resolve_plugin
from vsusp.results.fit.candidates import candidates
from vsusp.selectors.apply import find_incompatibility
from vsusp.selectors.base import Selector
from vsusp.selectors.selection import Selection
from vsusp.testing.checks import Check, CheckFailure, require, run_checks
from vsusp.testing.options import check_options

PRIORS = ("spike_slab", "horseshoe")
N_ROWS = 120


def selector_checks(selector: Any, *, unit_free: bool = True) -> list[Check]:
    """List the checks for a rule, given as a name, class or instance.

    Args:
        selector: The rule. With its options it must find three very strong signals.
        unit_free: False for a rule that is deliberately not scale-invariant.
    """
    selector = resolve_plugin("selector", selector)
    checks = [
        check_strong_signals,
        check_repeatable,
        check_mixed_table,
        check_pure_noise,
        check_one_predictor,
        check_declared_needs,
    ]
    checks += [check_units] if unit_free else []
    return [
        Check("options", partial(check_options, "selector", selector)),
        *(
            Check(check.__name__.removeprefix("check_"), partial(check, selector))
            for check in checks
        ),
    ]


def check_selector(selector: Any, *, unit_free: bool = True) -> None:
    """Run every check of `selector_checks`, and raise `CheckFailure` at the first that fails."""
    subject = f"The rule {get_plugin_name(resolve_plugin('selector', selector))!r}"
    run_checks(subject, selector_checks(selector, unit_free=unit_free))


def check_strong_signals(selector: Selector) -> None:
    fits = _get_supported_fits(selector, "plain")
    require(fits, f"it refuses both of the priors {PRIORS}. Look at `needs` and obstacle().")
    for fit in fits:
        _require_selected(_run_selector(selector, fit), {"a", "b", "c"})


def check_repeatable(selector: Selector) -> None:
    for cached in _get_supported_fits(selector, "plain"):
        draws = attrs.evolve(cached.draws, matrix=cached.draws.matrix.copy())
        fit = attrs.evolve(cached, posterior=attrs.evolve(cached.posterior, coefficients=draws))
        first = _run_selector(selector, fit)
        require(
            np.array_equal(fit.pooled_draws(), cached.pooled_draws()),
            "select() changes the fit's draws. Work on a copy.",
        )
        require(
            first.to_dict() == _run_selector(selector, fit).to_dict(),
            "two calls gave different results. Give the rule a random_state option with a default.",
        )


def check_mixed_table(selector: Selector) -> None:
    for fit in _get_supported_fits(selector, "mixed"):
        try:
            _require_selected(_run_selector(selector, fit), {"factor", "a", "b", "c"})
        except (CheckFailure, IndexError, ValueError) as error:
            raise CheckFailure(
                f"{error} This table has a factor, a constant and an `always` variable. "
                "Indices and scores refer to variables, not columns or candidates: see "
                "fit.variables.total(), candidates() and by_variable()."
            ) from error


def check_pure_noise(selector: Selector) -> None:
    for fit in _get_supported_fits(selector, "noise"):
        _run_selector(selector, fit)


def check_one_predictor(selector: Selector) -> None:
    for fit in _get_supported_fits(selector, "single"):
        _run_selector(selector, fit)


def check_declared_needs(selector: Selector) -> None:
    table, fits = _make_table("plain"), [_make_fit("plain", prior) for prior in PRIORS]
    X, y = table.drop(columns="y"), table["y"]
    for fit in fits:
        for data in ({}, {"X": X}, {"X": X, "y": y}):
            external = vsusp.from_draws(fit.coefficient_draws, **data)
            if find_incompatibility(selector, external):
                continue
            try:
                _run_selector(selector, external)
            except Exception as error:
                raise CheckFailure(
                    f"on external draws, which offer {sorted(external.offers)}, it raised "
                    f"{error!r}. List what it uses in `needs`, so that such a fit is refused."
                ) from error


def check_units(selector: Selector) -> None:
    for fit, rescaled in zip(
        *(_get_supported_fits(selector, k) for k in ("plain", "rescaled")), strict=True
    ):
        before, after = (
            _run_selector(selector, variant).selected_names for variant in (fit, rescaled)
        )
        require(
            before == after,
            f"it selects {before}, but {after} once the columns and the response are in other "
            "units. Use Magnitudes.unit_free(fit), or pass unit_free=False if this is meant.",
        )


def _require_selected(selection: Selection, signals: set[str]) -> None:
    missed = sorted(signals - set(selection.selected_names))
    require(
        not missed,
        f"it misses {missed}, each over ten standard errors from zero, "
        f"and selects {list(selection.selected_names)}.",
    )


def _run_selector(selector: Selector, fit: Fit) -> Selection:
    """Apply ``selector``, and require a printable, JSON-serialisable result without NaN scores."""
    with warnings.catch_warnings(action="ignore", category=VsuspWarning):
        try:
            selection = fit.select(selector)
        except VsuspError as error:
            raise CheckFailure(str(error)) from error
        selection.summary()
        json.dumps(selection.to_dict(), allow_nan=False)
    for label, values in list(selection.scores.items())[:1]:
        require(
            not np.isnan(np.asarray(values, float)[candidates(fit)]).any(),
            f"scores[{label!r}] is NaN for a candidate. Look for 0/0: under a spike and slab, "
            "every median can be exactly zero.",
        )
    return selection


def _get_supported_fits(selector: Selector, kind: str) -> list[Fit]:
    return [
        fit
        for prior in PRIORS
        if find_incompatibility(selector, fit := _make_fit(kind, prior)) is None
    ]


@cache
def _make_fit(kind: str, prior: str) -> Fit:
    always = ["kept"] if kind == "mixed" else []
    with warnings.catch_warnings(action="ignore", category=VsuspWarning):
        return vsusp.fit(
            _make_table(kind),
            "y",
            prior=prior,
            always=always,
            draws=200,
            burnin=100,
            chains=2,
            n_jobs=1,
            random_state=0,
            progress=False,
        )


def _make_table(kind: str) -> Any:
    import pandas as pd

    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((N_ROWS, 8)), columns=list("uvawbxzc"))
    signal = 2 * table["a"] - 2 * table["b"] + 2 * table["c"]
    table["y"] = rng.standard_normal(N_ROWS) + (0 if kind == "noise" else signal)
    if kind == "single":
        return table[["a", "y"]]
    if kind == "rescaled":
        # Powers of two leave every standardised value, and so every draw, exactly as it was.
        return table * 2.0 ** np.array([-20, 0, 20, -10, 0, 10, 0, -20, -10])
    if kind == "mixed":
        level = np.arange(N_ROWS) % 4
        table.insert(0, "factor", np.array(list("pqrs"))[level])
        table.insert(0, "kept", rng.standard_normal(N_ROWS))
        table.insert(0, "constant", 1.0)
        table["y"] += 4.0 * (level % 2)
    return table
