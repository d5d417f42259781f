"""Conformance checks for a random-effect component."""

import warnings
from functools import partial
from typing import Any

import numpy as np

from vsusp.api.fitting import fit as fit_model
from vsusp.arrays import to_dense
from vsusp.components import Component
from vsusp.data.columns.outcome import Outcome
from vsusp.errors import VsuspWarning
from vsusp.registry import get_plugin_name, resolve_plugin
from vsusp.testing.checks import Check, require, run_checks
from vsusp.testing.joint import joint_distribution
from vsusp.testing.options import check_options

N_ROWS, N_LABELS = 120, 12


def check_component(component: Any, *, effort: float = 1.0) -> None:
    """Run every check of `component_checks`, and raise `CheckFailure` at the first that fails."""
    subject = f"The component {get_plugin_name(resolve_plugin('component', component))!r}"
    run_checks(subject, component_checks(component, effort=effort))


def component_checks(component: Any, *, effort: float = 1.0) -> list[Check]:
    """List the checks for a component, on simulated values of the columns that it reads.

    Args:
        component: A name, class or instance.
        effort: A multiplier for the number of chains in the joint-distribution tests.
    """
    component = resolve_plugin("component", component)
    checks = [check_loadings, check_row_by_row, check_new_labels, check_ratio_density]
    return [
        Check("options", partial(check_options, "component", component)),
        *(
            Check(check.__name__.removeprefix("check_"), partial(check, component))
            for check in checks
        ),
        *(
            Check(f"joint_{name}", partial(check_joint, component, name, effort))
            for name in ("gaussian", "logistic")
        ),
        Check("fit", partial(check_fit, component)),
    ]


def check_loadings(component: Component) -> None:
    require(component.reads, "`reads` is empty, so loadings() cannot tell the number of rows.")
    values = component.loadings(_make_columns(component, N_ROWS))
    shape = np.shape(values)
    require(
        len(shape) == 2 and shape[0] == N_ROWS,
        f"loadings() gives shape {shape} for {N_ROWS} rows. Its axes must be (row, effect).",
    )
    values = to_dense(values)
    require(np.isfinite(values).all() and values.any(), "its loadings are zero, or not finite.")


def check_row_by_row(component: Component) -> None:
    columns = _make_columns(component, N_ROWS)
    full = to_dense(component.loadings(columns))
    for rows in ([0], [N_ROWS - 1], np.arange(N_ROWS)[::-3]):
        subset = to_dense(
            component.loadings({name: values[rows] for name, values in columns.items()})
        )
        # Trailing effects on which no row loads may be omitted.
        padding = full.shape[1] - subset.shape[1]
        require(
            padding >= 0 and np.allclose(np.pad(subset, [(0, 0), (0, padding)]), full[rows]),
            "a row's loadings depend on the other rows, so predictions and folds would be wrong. "
            "Make any centre, scale or knots an option.",
        )


def check_new_labels(component: Component) -> None:
    columns = _make_columns(component, N_ROWS)
    for name, kind in component.reads.items():
        columns[name] += 0 if kind == "number" else 10 * N_LABELS
    values = to_dense(component.loadings(columns))
    require(np.isfinite(values).all(), "its loadings are not finite for labels that are new.")


def check_ratio_density(component: Component) -> None:
    ratios = np.geomspace(1e-8, 1e8, 50)
    values = np.asarray(component.log_density_ratio(ratios))
    require(
        values.shape == ratios.shape and (values < np.inf).all() and np.isfinite(values).any(),
        "log_density_ratio() must give a number, or minus infinity, for each ratio.",
    )
    require(0 <= component.absent < 1, "`absent` must be a probability below 1.")


def check_joint(component: Component, likelihood: str, effort: float) -> None:
    def make_template(n_rows: int) -> Outcome:
        return Outcome(np.zeros(n_rows), columns=_make_columns(component, n_rows))

    options: dict[str, Any] = {
        "components": [component],
        "template": make_template,
        "effort": effort,
    }
    joint_distribution("spike_slab", likelihood, **options)


def check_fit(component: Component) -> None:
    rng, columns = np.random.default_rng(0), _make_columns(component, N_ROWS)
    values, x = to_dense(component.loadings(columns)), rng.standard_normal(N_ROWS)
    eta = values @ rng.standard_normal(values.shape[1])
    eta += eta.std() * x
    table = {**columns, "signal": x, "noise": rng.standard_normal(N_ROWS)}
    y = eta + 0.2 * eta.std() * rng.standard_normal(N_ROWS)
    with warnings.catch_warnings(action="ignore", category=VsuspWarning):
        result = fit_model(table, y, components=[component], draws=200, n_jobs=1, random_state=0)
    require(
        np.std(result.predict(table).mean - eta) < 0.3 * eta.std(),
        "a fit does not recover effects that were simulated from its loadings. "
        "Look at their scale, and at largest_ratio().",
    )


def _make_columns(component: Component, n_rows: int) -> dict[str, Any]:
    """Simulate the columns in ``component.reads``: uniform on [0, 1), or repeated label codes."""
    rng, n_labels = np.random.default_rng(0), min(N_LABELS, n_rows // 3)
    return {
        name: rng.random(n_rows) if kind == "number" else rng.permutation(n_rows) % n_labels
        for name, kind in component.reads.items()
    }
