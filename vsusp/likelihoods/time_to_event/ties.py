"""Times that are equal up to floating-point rounding, such as 0.2 + 0.1 and 0.3, are ties."""

from typing import Any

import numpy as np

from vsusp.arrays import Floats

RELATIVE_TOLERANCE = float(np.sqrt(np.finfo(float).eps))
"""The largest difference between tied times, as a fraction of the duration that they measure."""
ROUNDING_ERROR = 64 * float(np.finfo(float).eps)
"""A bound on the relative error that arithmetic accumulates in a float64 time."""
FLOAT32_ROUNDING_ERROR = 2 * float(np.finfo(np.float32).eps)


def merge_tied_times(times: Floats) -> Floats:
    """Replace each set of tied ``times`` by its minimum. The shape is preserved."""
    distinct, inverse = np.unique(times, return_inverse=True)
    if len(distinct) < 2:
        return times
    is_first = np.append(True, np.diff(distinct) > _compute_tolerance(distinct[:-1], distinct))
    return distinct[is_first][np.cumsum(is_first) - 1][inverse].reshape(times.shape)


def snap_times(times: Floats, reference: Floats) -> Floats:
    """Replace each of ``times`` by the nearest ``reference`` time, if the two are tied."""
    distinct = np.unique(reference)
    nearest = distinct[np.searchsorted((distinct[:-1] + distinct[1:]) / 2, times)]
    is_tied = np.abs(times - nearest) <= _compute_tolerance(nearest, distinct)
    return np.where(is_tied, nearest, times)


def round_durations(durations: Floats) -> Floats:
    """Merge ties and round to 10 significant digits, for comparison with a decimal horizon."""
    merged = merge_tied_times(durations)
    decimals = 9 - np.floor(np.log10(np.where(merged > 0, merged, 1.0)))
    scale = 10.0 ** np.clip(decimals, 0, 300)
    return np.round(merged * scale) / scale


def compute_horizon_end(entry: Any, horizon: float) -> Any:
    """The largest time that is tied with ``entry + horizon``."""
    return (entry + horizon) * (1 + ROUNDING_ERROR) + RELATIVE_TOLERANCE * horizon


def _compute_tolerance(times: Floats, distinct: Floats) -> Floats:
    """The absolute tolerance at each of ``times``, among the sorted times ``distinct``.

    It is proportional to the time, so it does not depend on the unit. The range of the times bounds
    it, so timestamps with a distant origin stay distinct.
    """
    magnitude = np.abs(times)
    tolerance = RELATIVE_TOLERANCE * np.minimum(magnitude, distinct[-1] - distinct[0])
    with np.errstate(over="ignore"):
        is_float32 = (distinct.astype(np.float32) == distinct).all()
    # Multiples of 1/256, such as integers and halves, are exact in float32 and not rounded to it.
    if is_float32 and (distinct % 2**-8).any():
        tolerance = np.maximum(tolerance, FLOAT32_ROUNDING_ERROR * magnitude)
    return np.maximum(tolerance, ROUNDING_ERROR * np.maximum(magnitude, np.median(distinct)))
