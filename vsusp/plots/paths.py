"""Plots of a selection rule's tuning path and credible sets."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from vsusp._utils.text import format_heading, format_number, is_numeric, limit_rows, truncate_middle
from vsusp.arrays import Floats
from vsusp.errors import OptionError, suggest_name
from vsusp.plots.canvas import (
    BLUE,
    DARK_GRAY,
    GRAY,
    LIGHT_GRAY,
    MAX_LABELS,
    ORANGE,
    add_legend,
    format_rule_title,
    format_truncation,
    get_text_style,
    prepare_axes,
    set_labels,
    set_row_labels,
    show_message,
)
from vsusp.results.projection.selection_data import SelectionData

_LOG_SCALE_COLUMNS = {"threshold", "penalty", "alpha"}


def plot_tuning(result: Any, *, ax: Axes | None = None) -> Axes:
    """S2M's number of signals against its threshold, on a log axis. Look for a long plateau.

    Args:
        result: What `vsusp.s2m` returns, or any selection with a tuning path.
        ax: Where to draw; by default, a new figure.
    """
    if isinstance(result, SelectionData):
        return plot_path(result, ax=ax)
    lower, upper = np.quantile(result.draw_counts, [0.05, 0.95], axis=1)
    path = {"threshold": result.thresholds, "count": result.counts, "lower": lower, "upper": upper}
    ax = prepare_axes(ax)
    handles = _draw_path(ax, path, "count", None)
    set_labels(ax, "S2M's tuning path", "Threshold b", "Number of signals")
    add_legend(
        ax, dict(zip(["most frequent count", "90% of draws"], handles.values(), strict=True))
    )
    return ax


def plot_path(selection: SelectionData, *, y: str | None = None, ax: Axes | None = None) -> Axes:
    """A rule's tuning path, with the point that it chose.

    The first column of ``selection.path`` is the x axis. A text column labels the steps, and
    ``se``, or ``lower`` and ``upper``, give a band around the first numeric column.

    Args:
        selection: A selection with a path, such as those of ``projection``, ``dss`` and ``s2m``.
        y: The column to draw; by default, the first numeric one after the tuning parameter.
        ax: Where to draw; by default, a new figure.
    """
    path = dict(selection.path)
    numeric = [name for name in list(path)[1:] if is_numeric(path[name])]
    if not numeric:
        raise OptionError(f"The rule {selection.method!r} has no tuning path. Plot 'scores'.")
    if y is not None and y not in numeric:
        raise OptionError(f"The path has no column {y!r}. {suggest_name(y, numeric)}")
    x, y = next(iter(path)), y or numeric[0]
    if y != numeric[0]:
        path = {name: path[name] for name in path if name not in ("se", "lower", "upper")}
    ax = prepare_axes(ax)
    handles = _draw_path(ax, path, y, selection.settings.get(x))
    set_labels(ax, format_rule_title(selection.method), format_heading(x), format_heading(y))
    add_legend(ax, handles)
    return ax


def _draw_path(ax: Axes, path: Mapping[str, Any], y_name: str, chosen: Any) -> dict[str, Any]:
    x_name = next(iter(path))
    order = np.argsort(path[x_name], kind="stable")
    path = {name: np.asarray(values)[order] for name, values in path.items()}
    x, y = path[x_name], path[y_name].astype(float)
    is_count = np.issubdtype(path[y_name].dtype, np.integer)
    marker = "o" if len(x) <= 40 else None
    drawstyle = "steps-mid" if is_count else "default"
    (line,) = ax.plot(x, y, color=BLUE, marker=marker, markersize=4, drawstyle=drawstyle)
    handles: dict[str, Any] = {"estimate": line}
    if band := _find_band(path, y_name):
        style: dict[str, Any] = {
            "color": BLUE,
            "alpha": 0.16,
            "linewidth": 0,
            "step": "mid" if is_count else None,
        }
        handles[band[0]] = ax.fill_between(x, band[1], band[2], **style)
    if is_numeric([chosen]):
        text = f"chosen: {chosen if isinstance(chosen, int) else format_number(chosen)}"
        handles[text] = ax.axvline(chosen, color=ORANGE, linewidth=1.2, linestyle=(0, (4, 2)))
    if x_name in _LOG_SCALE_COLUMNS:
        _set_log_axis(ax, x)
    elif np.issubdtype(x.dtype, np.integer):
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    if is_count:
        _set_count_axis(ax)
    ax.grid(axis="y", color=LIGHT_GRAY)
    if y_name.endswith("difference"):
        ax.axhline(0, color=DARK_GRAY, linewidth=0.8)
    for name, values in path.items():
        if name != x_name and not is_numeric(values.tolist()) and values.dtype != bool:
            _label_steps(ax, x, values)
            break
    return handles


def _find_band(path: Mapping[str, Any], y: str) -> tuple[str, Floats, Floats] | None:
    for prefix in (f"{y}_", ""):
        if f"{prefix}lower" in path and f"{prefix}upper" in path:
            return "interval", path[f"{prefix}lower"], path[f"{prefix}upper"]
        if (se := path.get(f"{prefix}se")) is not None:
            return "± 1 standard error", path[y] - se, path[y] + se
    return None


def _set_log_axis(ax: Axes, x: Floats) -> None:
    if (x > 0).all():
        ax.set_xscale("log")
        if x.max() < 300 * x.min():
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            ax.xaxis.set_major_formatter("{x:g}")
            ax.xaxis.set_minor_formatter(NullFormatter())
    elif (x > 0).any():
        ax.set_xscale("symlog", linthresh=x[x > 0].min())


def _set_count_axis(ax: Axes) -> None:
    """Use integer ticks, on a symlog scale if large counts would flatten the plateau."""
    top = ax.dataLim.y1
    if top > 60:
        ax.set_yscale("symlog", linthresh=10)
        ax.set_yticks([0, 2, 5, *(10 ** np.arange(1, np.log10(top)))])
        ax.yaxis.set_major_formatter("{x:,.0f}")
    else:
        ax.locator_params(axis="y", integer=True)
    ax.set_ylim(-0.4, max(top, 1) * (1.3 if top > 60 else 1.06))


def _label_steps(ax: Axes, x: Floats, names: Any) -> None:
    steps = [(position, name) for position, name in zip(x, names, strict=True) if name][:MAX_LABELS]
    top = ax.secondary_xaxis("top")
    style: dict[str, Any] = {
        "rotation": 50,
        "ha": "left",
        "rotation_mode": "anchor",
        "fontsize": "small",
    }
    labels = [truncate_middle(name, 20) for _, name in steps]
    top.set_xticks([position for position, _ in steps], labels, **style, **get_text_style())
    top.spines["top"].set_visible(False)
    top.tick_params(color=GRAY)


def plot_sets(selection: SelectionData, *, most: int = MAX_LABELS, ax: Axes | None = None) -> Axes:
    """The probability that each credible set contains a signal.

    Args:
        selection: A selection with ``sets``.
        most: The number of rows.
        ax: Where to draw; by default, a new figure.
    """
    shown = [selection.sets[index] for index in limit_rows(np.arange(len(selection.sets)), most)]
    ax = prepare_axes(ax, len(shown))
    title = "Credible sets" + format_truncation(len(shown), len(selection.sets))
    set_labels(ax, title, "Probability that the set holds a signal")
    if not shown:
        return show_message(ax, "No group of variables is likely to hold a signal.")
    rows = set_row_labels(ax, (_format_set_label(group.names) for group in shown), max_length=60)
    bars = ax.barh(rows, [group.probability for group in shown], height=0.68, color=BLUE)
    ax.bar_label(bars, fmt="%.2f", padding=3, color=DARK_GRAY, fontsize="small")
    ax.set_xlim(0, 1.08)
    return ax


def _format_set_label(names: tuple[str, ...]) -> str:
    suffix = f" + {len(names) - 2:,} more" if len(names) > 2 else ""
    return ", ".join(truncate_middle(name, 18) for name in names[:2]) + suffix
