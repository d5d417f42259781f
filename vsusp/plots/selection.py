"""The plots of a selection, by name."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from vsusp._utils.text import is_numeric
from vsusp.plots.canvas import PlotFunction, get_plot_function
from vsusp.plots.effects import plot_curve, plot_effects
from vsusp.plots.paths import plot_path, plot_sets
from vsusp.plots.variables import plot_coefficients, plot_inclusion, plot_positions, plot_scores
from vsusp.results.projection.selection_data import SelectionData


def _plot_selected_coefficients(selection: SelectionData, **options: Any) -> Axes:
    if "lower" in selection.scores and "level" in selection.settings:
        options.setdefault("interval", selection.settings["level"])
    return plot_coefficients(selection.fit, selected=selection, **options)


SELECTION_PLOTS: dict[str, PlotFunction] = {
    "path": plot_path,
    "scores": plot_scores,
    "sets": plot_sets,
    "inclusion": plot_inclusion,
    "positions": plot_positions,
    "coefficients": _plot_selected_coefficients,
    "effects": plot_effects,
    "curve": plot_curve,
}


def plot_selection(selection: SelectionData, kind: str | None = None, **options: Any) -> Axes:
    """Draw one of `SELECTION_PLOTS`; by default, the first for which ``selection`` has data."""
    return get_plot_function(kind or _choose_default_kind(selection), SELECTION_PLOTS)(
        selection, **options
    )


def _choose_default_kind(selection: SelectionData) -> str:
    if any(np.size(y) > 1 and is_numeric(y) for y in list(selection.path.values())[1:]):
        return "path"
    if selection.method == "credible_sets" or (selection.sets and not selection.scores):
        return "sets"
    has_intervals = {"lower", "upper"} <= set(selection.scores)
    return "scores" if selection.scores and not has_intervals else "coefficients"
