"""Plots of rule agreement, Pareto k diagnostics and elpd differences."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from vsusp._utils.text import limit_rows, truncate_middle
from vsusp.errors import OptionError
from vsusp.plots.canvas import (
    BLUE,
    DARK_GRAY,
    GRAY,
    LIGHT_GRAY,
    MAX_LABELS,
    ORANGE,
    PlotFunction,
    add_legend,
    format_truncation,
    get_plot_function,
    get_text_style,
    prepare_axes,
    set_labels,
    set_row_labels,
    show_message,
)
from vsusp.plots.effects import plot_calibration
from vsusp.results.assessment.agreement_data import AgreementData
from vsusp.results.assessment.evaluation_data import EvaluationData


def plot_agreement(
    agreement: AgreementData, *, most: int = MAX_LABELS, ax: Axes | None = None
) -> Axes:
    """Which rules select which variables, by decreasing vote count.

    Args:
        agreement: What `Fit.agreement` returns.
        most: The number of rows.
        ax: Where to draw; by default, a new figure.
    """
    shown = limit_rows(np.arange(len(agreement.names)), most)
    ax = prepare_axes(ax, len(shown) + 2)
    set_labels(
        ax, "Variables kept by each rule" + format_truncation(len(shown), len(agreement.names))
    )
    if not len(shown):
        return show_message(ax, "No rule selects any variable.")
    set_row_labels(ax, (agreement.names[index] for index in shown))
    chosen = np.asarray(agreement.chosen)
    for is_selected, size, color in ((False, 14, LIGHT_GRAY), (True, 70, BLUE)):
        row, rule = np.nonzero(chosen[shown] == is_selected)
        ax.scatter(rule, row, s=size, color=color)
    labels = [
        f"{truncate_middle(rule, 24)} ({count:,})"
        for rule, count in zip(agreement.rules, chosen.sum(axis=0), strict=True)
    ]
    style: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(labels)), labels, **style, **get_text_style())
    ax.set_xlim(-0.5, len(labels) - 0.5)
    ax.grid(visible=False)
    return ax


def plot_pareto_k(evaluation: EvaluationData, *, ax: Axes | None = None) -> Axes:
    """Each observation's Pareto k. Above the limit, its leave-one-out estimate is unreliable.

    Args:
        evaluation: What `Fit.loo` returns.
        ax: Where to draw; by default, a new figure.
    """
    performance = evaluation.first
    if performance.pareto_k is None:
        raise OptionError(f"Pareto k belongs to fit.loo(), not to {evaluation.method!r} scores.")
    k, limit = performance.pareto_k, performance.pareto_limit
    high = k > limit
    if np.isnan(k).all():
        return show_message(
            prepare_axes(ax), "No observation needed smoothing, so none has a Pareto k."
        )
    # An infinite k is clipped to the top of the axis, not omitted.
    k = np.minimum(k, 1.2 * np.max(k[np.isfinite(k)], initial=1))
    index = np.arange(len(k))
    ax = prepare_axes(ax)
    is_large = len(k) > 2000
    style: dict[str, Any] = {
        "linestyle": "",
        "marker": "o",
        "markersize": 1.5 if is_large else 4,
        "rasterized": is_large,
    }
    handles = {
        f"reliable ({np.sum(~high):,})": ax.plot(index[~high], k[~high], c=BLUE, **style)[0],
        f"unreliable ({np.sum(high):,})": ax.plot(index[high], k[high], c=ORANGE, **style)[0],
        f"limit, {limit:.2g}": ax.axhline(
            limit, color=DARK_GRAY, linewidth=0.8, linestyle=(0, (3, 3))
        ),
    }
    ax.locator_params(axis="x", integer=True)
    set_labels(ax, "Reliability of leave-one-out", "Observation, counted from 0", "Pareto k")
    add_legend(ax, handles)
    return ax


def plot_comparison(evaluation: EvaluationData, *, ax: Axes | None = None) -> Axes:
    """Each model's elpd difference from the best, with one and two standard errors.

    Args:
        evaluation: What `vsusp.compare`, `Fit.cross_validate` or `Fit.evaluate` returns.
        ax: Where to draw; by default, a new figure.
    """
    frame = evaluation.to_frame().sort_values("elpd", ascending=False, kind="stable")
    difference, se = frame["difference"].to_numpy(), frame["difference_se"].to_numpy()
    ax = prepare_axes(ax, len(frame) + 2)
    rows = set_row_labels(ax, frame.index)
    ax.axvline(0, color=GRAY, linewidth=0.8)
    handles = {
        "estimate": ax.scatter(difference, rows, color=BLUE, s=44, edgecolors="white", zorder=3),
        "± 1 standard error": ax.hlines(rows, difference - se, difference + se, BLUE, linewidth=3),
        "± 2": ax.hlines(rows, difference - 2 * se, difference + 2 * se, BLUE, linewidth=1),
    }
    quantity = "Log predictive density, less that of the best (higher is better)"
    set_labels(ax, "Prediction of rows left out", quantity)
    add_legend(ax, handles)
    return ax


def plot_evaluation(evaluation: EvaluationData, kind: str | None = None, **options: Any) -> Axes:
    """Draw ``"comparison"``, ``"calibration"`` or, the default for one LOO, ``"pareto_k"``."""
    is_single_loo = evaluation.method == "loo" and len(evaluation.models) == 1
    plots: dict[str, PlotFunction] = {
        "comparison": plot_comparison,
        "calibration": plot_calibration,
        "pareto_k": plot_pareto_k,
    }
    return get_plot_function(kind or ("pareto_k" if is_single_loo else "comparison"), plots)(
        evaluation, **options
    )
