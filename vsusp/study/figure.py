"""The figure of a study."""

from collections.abc import Sequence
from math import ceil

from matplotlib.figure import Figure

from vsusp._utils.text import truncate_middle
from vsusp.plots.canvas import (
    BLUE,
    DARK_GRAY,
    ORANGE,
    ROW_HEIGHT,
    get_text_style,
    prepare_axes,
    set_row_labels,
    show_message,
)
from vsusp.study.error_counts import Row

MAX_PANEL_COLUMNS = 4


def plot_errors_by_cell(cells: Sequence[Row], factors: Sequence[str]) -> Figure:
    """Plot each method's mean errors as stacked bars, in one panel per cell."""
    methods = list(dict.fromkeys(row["method"] for row in cells))
    panels: dict[tuple[str, ...], list[Row]] = {}
    for row in cells:
        panels.setdefault(tuple(row[factor] for factor in factors), []).append(row)
    if not panels:
        figure = Figure()
        show_message(figure.add_subplot(), "No method gave an answer.")
        return figure

    # One panel column per level of the last factor, up to MAX_PANEL_COLUMNS.
    n_columns = len({labels[-1:] for labels in panels})
    n_columns = (
        n_columns if 1 < n_columns <= MAX_PANEL_COLUMNS else min(len(panels), MAX_PANEL_COLUMNS - 1)
    )
    n_rows = ceil(len(panels) / n_columns)
    height = 0.45 + 0.16 * len(factors) + ROW_HEIGHT * len(methods)
    figure = Figure((max(6.0, 2 + 2.4 * n_columns), 0.9 + n_rows * height), layout="constrained")
    axes = figure.subplots(n_rows, n_columns, sharex=True, sharey=True, squeeze=False).ravel()
    for ax, (labels, rows) in zip(axes, panels.items(), strict=False):
        set_row_labels(prepare_axes(ax), methods)
        y = [methods.index(row["method"]) for row in rows]
        names = ("masking", "swamping", "errors", "errors_se")
        masking, swamping, errors, se = ([row[name] or 0 for row in rows] for name in names)
        handles = {
            "Signals missed": ax.barh(y, masking, 0.7, color=BLUE),
            "False selections": ax.barh(y, swamping, 0.7, left=masking, color=ORANGE),
            "Standard error of the total": ax.errorbar(
                errors, y, xerr=se, fmt="none", color=DARK_GRAY
            ),
        }
        if not any(errors):
            ax.text(0.5, 0.5, "no errors", transform=ax.transAxes, ha="center", color=DARK_GRAY)
        lines = [truncate_middle(f"{a}: {b}", 34) for a, b in zip(factors, labels, strict=True)]
        ax.set_title(
            "\n".join(lines), loc="left", fontsize="small", color=DARK_GRAY, **get_text_style()
        )
        ax.tick_params(labelbottom=True)
    for ax in axes[len(panels) :]:
        ax.remove()
    axes[0].set_xlim(0, 1.05 * max(1, *(row["errors"] + (row["errors_se"] or 0) for row in cells)))
    figure.supxlabel("Mean errors in a data set", fontsize="medium")
    figure.legend(
        handles.values(), handles.keys(), loc="outside upper center", ncols=3, frameon=False
    )
    return figure
