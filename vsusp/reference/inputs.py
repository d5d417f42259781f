"""Validation of the arrays and names passed to the reference interface."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from vsusp.api.fit import Fit
from vsusp.arrays import Floats
from vsusp.data.columns.variables import Variables, find_duplicates
from vsusp.data.tables.labels import make_default_names
from vsusp.errors import DataError, OptionError, format_names
from vsusp.options import is_number
from vsusp.posterior.draws import CoefficientDraws
from vsusp.posterior.posterior import Posterior


def as_finite_array(values: Any, name: str, axes: tuple[str, ...]) -> Floats:
    """Validate ``values`` as a finite, non-empty float64 array with the named ``axes``."""
    shape = f"({', '.join(axes)})"
    if np.ma.is_masked(values):
        raise DataError(f"{name} has masked values. Fill them in or leave them out.")
    try:
        array = np.asarray(values)
    except ValueError:
        raise DataError(f"{name} must have axes {shape}, but its rows differ in length.") from None
    if array.ndim != len(axes) or not array.size:
        raise DataError(f"{name} must be non-empty with axes {shape}, not of shape {array.shape}.")
    if array.dtype.kind not in "iuf":
        raise DataError(f"{name} must hold real numbers, not {array.dtype} values.")
    result = np.asarray(array, float)
    if array.dtype.kind != "f":
        is_large = np.abs(result) >= 2**53
        if array[is_large].tolist() != result[is_large].tolist():
            raise DataError(f"{name} has integers too large for float64 to hold exactly.")
    elif not np.isfinite(result).all():
        indices = np.argwhere(~np.isfinite(result))[0]
        location = ", ".join(f"{axis} {index}" for axis, index in zip(axes, indices, strict=True))
        raise DataError(f"{name} must be finite, but has {result[tuple(indices)]} at {location}.")
    return result


def as_nonnegative_int(value: Any, name: str) -> int:
    """Validate a count or index, which may be a float with an integer value."""
    if not (is_number(value) and value >= 0 and value == int(value)):
        raise OptionError(f"{name} must be a whole number, 0 or more, not {value!r}.")
    return int(value)


def build_variables(feature_names: Any, count: int) -> Variables:
    """Return one variable per column, named by ``feature_names`` or else x1, x2, …."""
    if feature_names is None:
        return Variables.from_columns(make_default_names(count))
    is_list = isinstance(feature_names, Iterable) and not isinstance(feature_names, str)
    names = list(feature_names) if is_list else [feature_names]
    if not is_list or len(names) != count:
        raise DataError(f"feature_names must list {count:,} names, not {format_names(names)}.")
    if invalid := [name for name in names if not (isinstance(name, str) and name)]:
        raise DataError(f"feature_names must be non-empty strings, not {invalid[0]!r}.")
    if duplicates := find_duplicates(names):
        raise DataError(f"feature_names must be unique, but repeats {format_names(duplicates)}.")
    return Variables.from_columns(list(map(str, names)))


def build_fit_from_draws(draws: Any, feature_names: Any) -> Fit:
    """Wrap coefficient draws, shape (draw, predictor), in a `Fit` without a design."""
    matrix = as_finite_array(draws, "draws", ("draw", "predictor"))
    return Fit(
        Posterior(CoefficientDraws(matrix, 1)), build_variables(feature_names, matrix.shape[1])
    )
