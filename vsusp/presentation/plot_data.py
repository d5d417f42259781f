"""Backend-independent plot data, which Matplotlib and the HTML report both render."""

import attrs
import numpy as np

from vsusp._utils.text import truncate_middle
from vsusp.arrays import Floats
from vsusp.data.columns.outcome import Outcome
from vsusp.results.assessment.model_check import ModelCheck
from vsusp.results.effects.effects import Result, compute_effect_curve, get_fit
from vsusp.results.prediction.risks import (
    Risks,
    Time,
    compute_calibration,
    describe_event,
    split_quantile_bins,
)


@attrs.frozen(eq=False, kw_only=True)
class PlotData:
    """The labels and data series of a two-dimensional plot.

    Attributes:
        points: Scatter points, as the rows x and y.
        line: A line, as the rows x and y.
        band: A shaded band, as the rows x, lower and upper.
        bars: Error bars, as the rows x, lower and upper.
        reference_y: The y value of a horizontal reference line; None draws the diagonal y = x.
        is_log_y: Whether the y axis is logarithmic.
    """

    title: str
    x_label: str
    y_label: str
    points: Floats | None = None
    line: Floats | None = None
    band: Floats | None = None
    bars: Floats | None = None
    reference_y: float | None = None
    is_log_y: bool = False

    @property
    def is_smoother(self) -> bool:
        """Whether the line is a smoother of the scatter points, and so needs another colour."""
        return self.points is not None and self.bars is None


def compute_ticks(low: float, high: float, log: bool = False) -> Floats:
    """Round tick values between ``low`` and ``high``, at 1, 2 or 5 times a power of ten."""
    if log and high > 8 * low:
        first, last = np.floor(np.log10(low)), np.ceil(np.log10(high))
        decades = 10 ** np.arange(first, last + 1, np.ceil((last - first) / 7))
        values = np.outer(decades, [1, 2, 5] if high < 300 * low else [1]).ravel()
    else:
        steps = 10 ** np.floor(np.log10((high - low) / 6)) * np.array([1, 2, 5, 10])
        step = steps[np.argmax(steps >= (high - low) / 6)]
        values = step * np.arange(np.ceil(low / step), high / step + 1) + 0.0
    return values[(values >= low) & (values <= high)]


def build_curve_plot(result: Result, variable: str, interval: float = 0.95) -> PlotData:
    effect = compute_effect_curve(result, variable, interval)
    ratio = get_fit(result).likelihood.ratio
    name = truncate_middle(effect.name, 30)
    return PlotData(
        title=f"Effect of {name}, with its {100 * interval:g}% band",
        x_label=name,
        y_label=f"{(ratio or 'difference').capitalize()} against {effect.reference:.12g}",
        line=np.vstack([effect.values, effect.estimate[0]]),
        band=np.vstack([effect.values, effect.estimate[1:]]),
        reference_y=1.0 if ratio else 0.0,
        is_log_y=bool(ratio),
    )


def build_calibration_plot(outcome: Outcome, risks: Risks, time: Time, rows_label: str) -> PlotData:
    """``rows_label`` names the predicted rows in the title, such as "fitted rows"."""
    time, table = compute_calibration(outcome, risks, time)
    event = describe_event(truncate_middle(time, 20) if isinstance(time, str) else time, brief=True)
    x, y, lower, upper, _ = (100 * values for values in table.to_columns().values())
    return PlotData(
        title=f"Calibration in {rows_label}" if time is None else f"Risk {event}, {rows_label}",
        x_label="Predicted risk (%)",
        y_label="Observed risk (%)",
        points=np.array([x, y]),
        line=np.array([x, y]),
        bars=np.array([x, lower, upper]),
    )


def build_residual_plot(check: ModelCheck) -> PlotData:
    x, y = check.predicted, check.residuals if check.errors is None else check.errors
    means = np.array([[x[rows].mean(), y[rows].mean()] for rows in split_quantile_bins(x)]).T
    return PlotData(
        title="Residuals, and their average in groups",
        x_label="Prediction",
        y_label="Quantile residual" if check.errors is None else "Response less prediction",
        points=np.array([x, y]),
        line=means,
        reference_y=0.0,
    )


def build_qq_plot(check: ModelCheck) -> PlotData:
    from scipy.special import ndtri

    count = len(check.residuals)
    return PlotData(
        title="Residuals against what the model expects",
        x_label="Expected quantile residual",
        y_label="Observed quantile residual",
        points=np.array([ndtri((np.arange(count) + 0.5) / count), np.sort(check.residuals)]),
    )
