"""Plots of coefficients, posterior inclusion probabilities and selection scores."""

from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from vsusp._utils.text import format_heading, limit_rows, truncate_middle
from vsusp.arrays import Floats, Ints
from vsusp.errors import OptionError, suggest_name
from vsusp.options import is_integer
from vsusp.plots.canvas import (
    BLUE,
    CHAIN_COLORS,
    DARK_GRAY,
    GRAY,
    LIGHT_GRAY,
    MAX_LABELS,
    add_legend,
    format_rule_title,
    format_truncation,
    prepare_axes,
    set_labels,
    set_row_labels,
)
from vsusp.results.effects.effects import get_reported_variables, group_by_role
from vsusp.results.fit import estimates
from vsusp.results.fit.fit_data import FitData
from vsusp.results.projection.selection_data import SelectionData

MAX_SETS = 2 * len(CHAIN_COLORS)


def plot_coefficients(
    fit: FitData,
    *,
    interval: float = 0.95,
    selected: Any = None,
    standardized: bool | None = None,
    most: int = MAX_LABELS,
    ax: Axes | None = None,
) -> Axes:
    """Posterior means and equal-tail intervals, largest first.

    Args:
        fit: The fit.
        interval: The probability inside each interval.
        selected: What to highlight: a selection, variables' names, or zero-based column indices.
        standardized: Whether to show the effect of one standard deviation of each predictor,
            which makes rows comparable. By default, if the fit standardised its data.
        most: The number of rows.
        ax: Where to draw; by default, a new figure.
    """
    if standardized is None:
        standardized = fit.design is not None and (fit.model is None or fit.model.standardize)
    if standardized and fit.design is None:
        raise OptionError("standardized=True needs the predictors; give X with the draws.")
    scale = estimates.get_column_scale(fit) if standardized else np.ones(fit.draws.n_columns)
    is_selected = np.isin(np.arange(len(scale)), _resolve_selected_columns(fit, selected))
    magnitude = np.abs(fit.coefficients * scale)
    columns = limit_rows(np.lexsort([-magnitude, ~is_selected]), most)
    columns = columns[np.argsort(-magnitude[columns], kind="stable")]
    mean, lower, upper = estimates.summarize_columns(fit, columns, interval) * scale[columns]

    ax = prepare_axes(ax, len(columns))
    rows = set_row_labels(ax, (fit.feature_names[column] for column in columns))
    covariates = group_by_role(fit, np.flatnonzero(fit.variables.always))["adjusted for"]
    is_adjustment = np.isin(fit.variables.variable_indices[columns], covariates)
    colors = np.select(
        [is_adjustment, is_selected[columns] | (selected is None)], [DARK_GRAY, BLUE], GRAY
    ).tolist()
    ax.axvline(0, color=DARK_GRAY, linewidth=0.8)
    ax.hlines(rows, lower, upper, colors=colors, linewidth=2)
    ax.scatter(mean, rows, c=colors, s=34, edgecolors="white", linewidths=0.6, zorder=3)
    quantity = "Effect of one standard deviation" if standardized else "Coefficient"
    title = "Coefficients" + format_truncation(len(columns), len(scale))
    set_labels(ax, title, f"{quantity} (mean and {100 * interval:g}% interval)")
    legend_colors = {} if selected is None else {"selected": BLUE, "not selected": GRAY}
    if legend_colors := legend_colors | (
        {"adjusted for": DARK_GRAY} if is_adjustment.any() else {}
    ):
        add_legend(
            ax, {text: Line2D([], [], color=c, marker="o") for text, c in legend_colors.items()}
        )
    return ax


def _resolve_selected_columns(fit: FitData, selected: Any) -> Ints:
    if isinstance(selected, SelectionData):
        return selected.selected
    items = [] if selected is None else [selected] if np.ndim(selected) == 0 else list(selected)
    if all(isinstance(item, str) for item in items):
        return fit.variables.get_columns(fit.variables.find_indices(items, "selected"))
    for item in items:
        if not (is_integer(item) and 0 <= item < fit.draws.n_columns):
            raise OptionError(
                f"selected must hold names, or indices from 0 to {fit.draws.n_columns - 1}, "
                f"not {item!r}."
            )
    return np.array(items)


def plot_inclusion(
    result: FitData | SelectionData, *, most: int = MAX_LABELS, ax: Axes | None = None
) -> Axes:
    """Inclusion probabilities, largest first.

    Args:
        result: A fit under a two-group prior, or a selection from one, which is highlighted.
        most: The number of rows.
        ax: Where to draw; by default, a new figure.
    """
    selection = result if isinstance(result, SelectionData) else None
    fit = result.fit if isinstance(result, SelectionData) else result
    ax = _draw_bars(fit, _require_inclusion(fit), selection, "Inclusion probability", most, ax)
    ax.axvline(0.5, color=DARK_GRAY, linewidth=0.8, linestyle=(0, (3, 3)))
    ax.set_xlim(0, 1)
    return ax


def plot_positions(selection: SelectionData, *, ax: Axes | None = None) -> Axes:
    """A Manhattan-style plot of the candidates' inclusion probabilities in column order.

    Each top selected variable shares a marker with its ``alternatives``.
    """
    fit, names = selection.fit, selection.fit.variable_names
    probability = np.where(fit.variables.always, np.nan, _require_inclusion(fit))
    ax, position = prepare_axes(ax), np.arange(1, len(names) + 1)
    ax.scatter(position, probability, s=10, color=GRAY, lw=0, rasterized=len(names) > 2000)
    top_variables = np.sort(get_reported_variables(selection)[0][:MAX_SETS])
    handles = {}
    for variable, (marker, color) in zip(top_variables, product("os", CHAIN_COLORS), strict=False):
        others = selection.alternatives.get(names[variable], ())
        members = [variable, *fit.variables.find_indices(others, "alternatives")]
        label = truncate_middle(names[variable], 16) + (
            f" or {len(others):,} more" if others else ""
        )
        handles[label] = ax.scatter(
            position[members], probability[members], 34, color, marker=marker, ec="white"
        )
    if handles:
        add_legend(ax, handles)
    ax.set_ylim(-0.03, 1.03)
    ax.grid(axis="y", color=LIGHT_GRAY)
    set_labels(
        ax,
        format_rule_title(selection.method),
        "Position among the variables",
        "Inclusion probability",
    )
    return ax


def _require_inclusion(fit: FitData) -> Floats:
    if (probability := estimates.get_inclusion(fit)) is None:
        raise OptionError(
            "These draws have no inclusion probabilities, since they mark no variable as out. "
            "Plot 'coefficients' or 'shrinkage', or fit with prior='spike_slab'."
        )
    return probability


def plot_scores(
    selection: SelectionData,
    *,
    score: str | None = None,
    most: int = MAX_LABELS,
    ax: Axes | None = None,
) -> Axes:
    """A rule's scores as a bar chart, with the selected variables highlighted.

    Args:
        selection: The selection.
        score: A key of ``selection.scores``; by default, the first.
        most: The number of rows.
        ax: Where to draw; by default, a new figure.
    """
    first = next(iter(selection.scores), "")
    name = score or first
    if name not in selection.scores:
        hint = suggest_name(name, selection.scores)
        raise OptionError(f"The rule {selection.method!r} has no score {name!r}. {hint}")
    values = np.asarray(selection.scores[name], np.float64)
    ax = _draw_bars(selection.fit, values, selection, format_heading(name), most, ax)
    if name == first and "cutoff" in selection.settings:
        ax.axvline(
            selection.settings["cutoff"], color=DARK_GRAY, linewidth=0.8, linestyle=(0, (3, 3))
        )
    return ax


def _draw_bars(
    fit: FitData,
    values: Floats,
    selection: SelectionData | None,
    quantity: str,
    max_rows: int,
    ax: Axes | None,
) -> Axes:
    """One bar per top candidate. Selected variables are shown even if their values are small."""
    chosen = None if selection is None else get_reported_variables(selection)[0]
    values = np.where(np.isfinite(values), values, np.nan)
    is_selected = np.isin(np.arange(len(values)), () if chosen is None else chosen)
    order = get_reported_variables(fit)[0]
    shown = limit_rows(order[np.lexsort([-np.abs(values[order]), ~is_selected[order]])], max_rows)
    shown = shown[np.argsort(-np.abs(values[shown]), kind="stable")]
    ax = prepare_axes(ax, len(shown))
    rows = set_row_labels(ax, (fit.variable_names[index] for index in shown))
    colors = np.where(is_selected[shown] | (chosen is None), BLUE, GRAY).tolist()
    # The edge colour shows whether a zero-length bar is selected.
    ax.barh(rows, values[shown], height=0.6, color=colors, edgecolor=colors, clip_on=False)
    title = "Variables" if selection is None else format_rule_title(selection.method)
    set_labels(ax, title + format_truncation(len(shown), len(order)), truncate_middle(quantity, 60))
    if chosen is not None:
        add_legend(
            ax, {f"selected ({len(chosen):,})": Patch(fc=BLUE), "not selected": Patch(fc=GRAY)}
        )
    return ax
