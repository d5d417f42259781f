"""Forest, partial effect, calibration, residual and Q-Q plots."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D

from vsusp._utils.text import limit_rows
from vsusp.plots.canvas import (
    BLUE,
    DARK_GRAY,
    LIGHT_GRAY,
    MAX_LABELS,
    ORANGE,
    add_legend,
    format_truncation,
    prepare_axes,
    set_labels,
    set_row_labels,
    show_message,
)
from vsusp.presentation.effect_tables import format_effect_heading, select_largest_effects
from vsusp.presentation.plot_data import (
    PlotData,
    build_calibration_plot,
    build_curve_plot,
    build_qq_plot,
    build_residual_plot,
    compute_ticks,
)
from vsusp.results.assessment.evaluation_data import EvaluationData
from vsusp.results.assessment.model_check import check_model
from vsusp.results.effects.effects import (
    Result,
    get_fit,
    get_reported_variables,
    group_by_role,
    iter_effects,
    iter_transformed_inputs,
    to_reporting_scale,
)
from vsusp.results.fit.fit_data import FitData


def plot_effects(
    result: Result, *, interval: float = 0.95, most: int = MAX_LABELS, ax: Axes | None = None
) -> Axes:
    """A forest plot of `Fit.effects` or `Selection.effects`.

    Args:
        result: A fit or a selection.
        interval: The probability inside each interval.
        most: The number of variables.
        ax: Where to draw; by default, a new figure.
    """
    fit, (tested, always) = get_fit(result), get_reported_variables(result)
    variables = np.r_[tested, always]
    shown = limit_rows(variables, most)
    effect_list = [
        effect
        for group in iter_effects(result, shown, interval)
        for effect in select_largest_effects(group)
    ]
    ax = prepare_axes(ax, len(effect_list))
    heading = format_effect_heading(fit, interval).capitalize()
    set_labels(ax, "Effects" + format_truncation(len(shown), len(variables)), heading)
    if not effect_list:
        return show_message(ax, "No variable was selected.")
    rows = set_row_labels(ax, (effect.contrast.label for effect in effect_list), max_length=40)
    mean, lower, upper = to_reporting_scale(
        fit, np.array([effect.estimate for effect in effect_list]).T
    )
    is_adjustment = np.isin(
        [effect.variable for effect in effect_list], group_by_role(fit, always)["adjusted for"]
    )
    colors = np.where(is_adjustment, DARK_GRAY, BLUE).tolist()
    ax.axvline(1 if fit.likelihood.ratio else 0, color=DARK_GRAY, linewidth=0.8)
    ax.hlines(rows, lower, upper, colors=colors, linewidth=2)
    ax.scatter(mean, rows, c=colors, s=34, edgecolors="white", linewidths=0.6, zorder=3)
    if fit.likelihood.ratio:
        ax.set_xscale("log")
        _set_decimal_ticks(ax.xaxis, *ax.get_xlim())
    if is_adjustment.any():
        add_legend(ax, {"adjusted for": Line2D([], [], color=DARK_GRAY, marker="o")})
    return ax


def plot_curve(
    result: Result, *, variable: str | None = None, interval: float = 0.95, ax: Axes | None = None
) -> Axes:
    """The effect of a numeric input along its range, with a pointwise band.

    Args:
        result: A fit or a selection.
        variable: The input, or a term made from it; by default, the top transformed input.
        interval: The probability inside the band.
        ax: Where to draw; by default, a new figure.
    """
    if variable is None and (variable := next(iter_transformed_inputs(result), None)) is None:
        return show_message(
            prepare_axes(ax), "No variable is a spline or transformed, and none was named."
        )
    return _draw_plot_data(build_curve_plot(result, variable, interval), ax)


def plot_calibration(
    result: FitData | EvaluationData,
    *,
    time: float | None = None,
    model: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Observed against predicted risk, in quantile bins, with 95% intervals.

    Args:
        result: An evaluation, for held-out rows, or a fit, for its training rows.
        time: For survival, one of the times of the risks; by default, the middle one.
        model: The label of one of an evaluation's models; by default, the first.
        ax: Where to draw; by default, a new figure.
    """
    if isinstance(result, EvaluationData):
        outcome, risks, rows_label = result.outcome, result.risks_of(model), "unseen rows"
    else:
        outcome = (check := check_model(result)).outcome
        risks = check.risks
        rows_label = "fitted rows"
    if not risks:
        return show_message(
            prepare_axes(ax), "Only binary, ordinal and survival outcomes have risks to calibrate."
        )
    return _draw_plot_data(build_calibration_plot(outcome, risks, time, rows_label), ax)


def plot_residuals(fit: FitData, *, ax: Axes | None = None) -> Axes:
    """Residuals against predictions. Look for curvature, heteroscedasticity or outliers."""
    return _draw_plot_data(build_residual_plot(check_model(fit)), ax)


def plot_quantiles(fit: FitData, *, ax: Axes | None = None) -> Axes:
    """A normal Q-Q plot of the quantile residuals, which is linear if the model fits."""
    return _draw_plot_data(build_qq_plot(check_model(fit)), ax)


def _draw_plot_data(data: PlotData, ax: Axes | None) -> Axes:
    ax = prepare_axes(ax)
    if data.band is not None:
        ax.fill_between(*data.band, color=BLUE, alpha=0.16, linewidth=0)
    if data.bars is not None:
        ax.vlines(*data.bars, color=BLUE, linewidth=1)
    if data.points is not None:
        count = len(data.points.T)
        size, alpha = (30, 1) if count <= 20 else (12, 0.6) if count <= 2000 else (3, 0.3)
        x, y = data.points
        ax.scatter(x, y, s=size, color=BLUE, alpha=alpha, lw=0, rasterized=count > 2000)
    if data.line is not None:
        ax.plot(*data.line, color=ORANGE if data.is_smoother else BLUE, linewidth=1.6)
    if data.is_log_y:
        ax.set_yscale("log")
        _set_decimal_ticks(ax.yaxis, *ax.get_ylim())
    dashed: dict[str, Any] = {"color": DARK_GRAY, "linewidth": 0.8, "linestyle": (0, (3, 3))}
    if data.reference_y is None:
        ends = ax.dataLim.intervalx.copy()
        ax.plot(ends, ends, **dashed)
    else:
        ax.axhline(data.reference_y, **dashed)
    ax.grid(color=LIGHT_GRAY)
    set_labels(ax, data.title, data.x_label, data.y_label)
    return ax


def _set_decimal_ticks(axis: Axis, low: float, high: float) -> None:
    """Label a log axis with decimals such as 0.5, 1 and 2, instead of powers of ten."""
    values = compute_ticks(low, high, log=True)
    axis.set_ticks(values, [f"{value:.12g}" for value in values])
    axis.set_ticks([], minor=True)
