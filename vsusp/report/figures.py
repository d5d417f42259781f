"""Convert `PlotData` to inline SVG paths, so that the page needs no images or Matplotlib."""

from typing import Any

import numpy as np

from vsusp.arrays import Floats
from vsusp.presentation.plot_data import PlotData, compute_ticks

LEFT, RIGHT, TOP, BOTTOM = 62, 388, 10, 216
MAX_POINTS = 500


def build_svg_figure(data: PlotData) -> dict[str, Any]:
    """Build the argument of the template's ``svg`` macro: paths, tick coordinates and labels."""
    marks = [m for m in (data.points, data.line, data.band, data.bars) if m is not None]
    x_values = np.concatenate([mark[0] for mark in marks])
    x_range = np.array([x_values.min(), x_values.max()])
    reference = x_range if data.reference_y is None else np.full(2, data.reference_y)
    y_values = np.concatenate([reference, *(mark[1:].ravel() for mark in marks)])
    x = _AxisScale(x_values, LEFT, RIGHT, False)
    y = _AxisScale(y_values, BOTTOM, TOP, data.is_log_y)

    def to_path(xs: Any, ys: Any) -> str:
        return "M" + " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x(xs), y(ys), strict=True))

    paths = {"reference": to_path(x_range, reference)}
    if (band := data.band) is not None:
        paths["band"] = to_path(np.r_[band[0], band[0, ::-1]], np.r_[band[1], band[2, ::-1]])
    if data.bars is not None:
        paths["bars"] = "".join(to_path([bar_x, bar_x], limits) for bar_x, *limits in data.bars.T)
    if data.points is not None:
        dots = "".join(to_path([a], [b]) + "h0" for a, b in _subsample_points(data.points).T)
        paths["cloud" if data.bars is None else "dots"] = dots
    if data.line is not None:
        paths["smoother" if data.is_smoother else "line"] = to_path(*data.line)
    box = {"left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM}
    return {"data": data, "paths": paths, "x": x.build_ticks(), "y": y.build_ticks(), **box}


def _subsample_points(points: Floats) -> Floats:
    """Subsample ``points`` (2, n) at evenly spaced ranks of y, plus the 10 lowest and highest."""
    order, count = np.argsort(points[1]), points.shape[1]
    ranks = np.linspace(0, count - 1, min(count, MAX_POINTS)).astype(np.int64)
    return points[:, np.unique(np.r_[order[ranks], order[:10], order[-10:]])]


class _AxisScale:
    def __init__(self, values: Floats, start: int, stop: int, log: bool) -> None:
        self.log, self.pixel_range = log, (start, stop)
        values = np.log(values) if log else values
        margin = 0.04 * max(np.ptp(values), 1e-6 * np.abs(values).max()) or 0.5
        self.limits = np.array([values.min() - margin, values.max() + margin])

    def __call__(self, values: Any) -> Floats:
        return np.interp(np.log(values) if self.log else values, self.limits, self.pixel_range)

    def build_ticks(self) -> list[tuple[str, str]]:
        low, high = np.exp(np.clip(self.limits, -700, 700)) if self.log else self.limits
        values = compute_ticks(low, high, self.log)
        labels = [f"{value:.6g}".replace("-", "−") for value in values]
        return [(f"{pixel:.1f}", label) for pixel, label in zip(self(values), labels, strict=True)]
