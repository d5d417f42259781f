"""Read the response, weights, offset and split, each from a table column or an array."""

import datetime
import re
from numbers import Real
from typing import Any

import attrs
import numpy as np

from vsusp.arrays import Bools, Floats
from vsusp.data.columns.outcome import Outcome
from vsusp.data.tables import missing_markers
from vsusp.data.tables.columns import Column, ExpectedKind
from vsusp.data.tables.labels import to_column_name
from vsusp.data.tables.table import Table, as_array, is_pandas, is_sparse
from vsusp.errors import DataError, OptionError, format_names, suggest_name
from vsusp.linalg import matrices

_TRAINING_LABELS = ("train", "training", "t", "true", "yes", "y", "1")
_HELD_OUT_LABELS = (
    *("test", "testing", "holdout", "validation", "valid", "val"),
    *"fn0",
    "false",
    "no",
)
_DURATION = re.compile(r"-?\d+ days? \+?\d\d:\d\d:\d\d(\.\d+)?")


def _is_label(value: Any) -> bool:
    return isinstance(value, str | Real) and not isinstance(value, bool)


def _is_categorical(value: Any) -> bool:
    return type(value).__name__ == "Categorical"


def resolve_name(value: Any, table: Table) -> Any:
    """Convert a column label (text, number or tuple) to its name. Other values are unchanged."""
    is_tuple = isinstance(value, tuple) and len(value) < 10 and all(map(_is_label, value))
    if _is_label(value) or (is_tuple and to_column_name(value) in table.index_by_name):
        return to_column_name(value)
    return value


def split_response(response: Any, table: Table) -> list[Any]:
    """Split a response into its one, two or three columns, each a name or an array."""
    if isinstance(response, tuple | list) and len(response) in (1, 2, 3):
        parts = [resolve_name(part, table) for part in response]
        are_names = [isinstance(part, str) for part in parts]
        if (
            all(are_names)
            and all(part in table.index_by_name for part in parts)
            and table.has_names
        ):
            return parts
        is_pair = isinstance(response, tuple) or len(response) != table.n_input_rows
        if not isinstance(resolve_name(response, table), str) and (
            all(isinstance(part, str) for part in response)
            or (is_pair and all(isinstance(part, str) or np.ndim(part) == 1 for part in response))
        ):
            return parts
    if isinstance(response := resolve_name(response, table), str):
        return [response]
    is_arrow_array = type(response).__name__ in ("DictionaryArray", "ChunkedArray")
    if _is_categorical(response) or is_arrow_array:
        return [response]
    if not (is_pandas(response) or type(response).__module__.startswith("polars")):
        response = as_array(response.toarray() if is_sparse(response) else response, "the response")
        if response.dtype.names and response.ndim == 1:
            import pandas as pd

            # scikit-survival puts the event before the time.
            fields = sorted(response.dtype.names, key=lambda name: response.dtype[name].kind == "b")
            response = pd.DataFrame(response)[fields]
            if table.index is not None and len(table.index) == len(response):
                response.index = table.index
    if len(response.shape) == 1:
        return [response]
    if len(response.shape) != 2 or response.shape[1] not in (1, 2, 3):
        raise DataError(
            "The response must be one column, a pair such as (time, event), or "
            f"(start, stop, event), but it has shape {response.shape}.",
            option="response",
        )
    columns = response.iloc if is_pandas(response) else response
    return [columns[:, index] for index in range(response.shape[1])]


def read_role_column(table: Table, source: Any, role: str, expect: ExpectedKind) -> Column:
    """Read ``source``, a column name or one value per row. Errors name the ``role``."""
    if isinstance(source, Column):
        return source
    return table.parse_values(*_get_cells(table, source, role, role), expect)


def read_response_column(
    table: Table, source: Any, name: str = "y", expect: ExpectedKind = None
) -> Column:
    """Read one column of a response. Durations are converted to days."""
    if isinstance(source, Column):
        return source
    name, cells = _get_cells(table, source, "response", name)
    if cells.dtype.kind == "m" or (cells.dtype == object and any(map(_is_duration, cells[:100]))):
        import pandas as pd

        try:
            days = pd.to_timedelta(cells) / pd.Timedelta(days=1)
        except ValueError as error:
            raise DataError(f"The response {name!r} is not all durations: {error}.") from None
        return Column(name, np.asarray(days, float), unit="days")
    return table.parse_values(name, cells, expect)


def _is_duration(cell: Any) -> bool:
    match = isinstance(cell, str) and _DURATION.fullmatch(cell)
    return bool(match) or isinstance(cell, datetime.timedelta)


def _get_cells(table: Table, source: Any, role: str, name: str) -> tuple[str, Any]:
    """The name and cells of ``source``, a column name or an array. ``name`` is the default."""
    if isinstance(source, str):
        if source not in table.index_by_name:
            raise _make_unknown_column_error(table, source, role)
        return source, next(iter(table.iter_columns(table.find_columns([source]))))
    index = source.index if is_pandas(source) else None
    if hasattr(type(source), "to_pandas"):
        from vsusp.data.tables.frames import convert_to_pandas

        source = convert_to_pandas(source)
    if is_pandas(source) and source.ndim == 1:
        from vsusp.data.tables.frames import get_series_values

        name = name if source.name in (None, "") else to_column_name(source.name)
        cells = get_series_values(source)
    elif _is_categorical(source):
        cells = source
    else:
        cells = as_array(source, f"the {role}")
        cells = cells[:, 0] if cells.shape[1:] == (1,) else cells
    if cells.shape != (table.n_input_rows,):
        is_transposed = cells.shape == (len(table.names),)
        raise DataError(
            f"The {role} must be a column's name or one value for each of the "
            f"{table.n_input_rows:,} rows, but it has shape {cells.shape}."
            + (" If observations are in columns, pass transpose=True." if is_transposed else ""),
            option=role,
        )
    if index is not None and table.index is not None and not index.equals(table.index):
        raise DataError(
            f"The indexes of the data and the {role} disagree, so their rows may not match. "
            "Align them with .loc, or pass .to_numpy() to pair them by position.",
            option=role,
        )
    return name, cells if len(table) == table.n_input_rows else cells[table.rows - 1]


def _make_unknown_column_error(table: Table, name: str, role: str) -> DataError:
    message = f"There is no column {name!r} for the {role}. {suggest_name(name, table.names)}"
    advice: dict[str, object] = {}
    if not table.has_names:
        message = f"The {role} is the name {name!r}, but an array has no names. Pass its values."
    elif role == "response" and "~" in name:
        message = f"There is no column {name!r}. A formula goes in the option `formula`."
        advice = {"formula": name}
    elif role == "response":
        message += " If variables are in rows and observations in columns, pass transpose=True."
        advice = {"transpose": True}
    return DataError(message, option=role, advice=advice)


def read_outcome(
    table: Table,
    parts: list[Any],
    weights: Any,
    offset: Any,
    notes: list[str],
    labels: tuple[Any, ...] = (),
) -> tuple[Outcome, Bools]:
    """The outcome of every row, and a mask of the usable rows.

    For held-out rows, ``labels`` are the training labels, which fix the coding of the response.
    """
    defaults = ["y"] if len(parts) == 1 else ["y1", "y2", "y3"][: len(parts)]
    expected: list[Any] = ["number"] * (len(parts) - 1) + [None]
    columns = [
        read_response_column(table, part, default, expect)
        for part, default, expect in zip(parts, defaults, expected, strict=True)
    ]
    last = columns[-1]
    if last.kind == "date":
        raise DataError(f"The response {last.name!r} holds dates or times. Turn them into numbers.")
    if labels and isinstance(labels[0], str):
        if not last.is_factor:
            last = read_response_column(table, parts[-1], last.name, "factor")
        codes = last.recode(labels, table.get_markers(last.name))
        if unseen := last.describe_unseen_levels(codes, table.rows):
            raise DataError(f"{unseen}. Use one of {format_names(labels)}, or leave such rows out.")
        columns[-1] = attrs.evolve(last, values=codes)
    elif not labels:
        labels = (False, True) if last.kind == "boolean" else last.levels
    elif last.is_factor:
        raise DataError(
            f"The response {last.name!r} has {format_names(last.levels)}, not true or false."
        )
    is_usable = np.ones(len(table), bool)
    for column in columns:
        _validate_rows(
            column, ~np.isinf(column.values), table, "a response must be finite", "response"
        )
        is_usable &= ~np.isnan(column.values)
        _validate_missing_codes(column, table)
        if column.unit == "days":
            notes.append(f"The response {column.name!r} is measured in days.")
    names = tuple(column.name for column in columns)
    if not is_usable.all():
        notes.append(
            f"Left out {format_row_count((~is_usable).sum())} with no value of "
            f"{format_names(names)}."
        )

    y = columns[0].values if len(columns) == 1 else np.column_stack([c.values for c in columns])
    outcome = Outcome(y, names, labels, rows=table.rows, ordered=last.kind == "ordered")
    if last.labelled_values:
        # Otherwise a class such as "Refused" would be ranked by its code, or be the event.
        table.get_markers(last.name).validate_codes(last.name, last.labelled_values.values())
        outcome = attrs.evolve(outcome, labelled_values=last.labelled_values)
    if offset is not None:
        outcome = attrs.evolve(outcome, offset=read_offset(table, offset, is_usable))
    if weights is not None:
        column = read_role_column(table, weights, "weights", "number")
        is_valid = np.isfinite(column.values) & (column.values >= 0)
        rule = "a weight must be a number, zero or more"
        _validate_rows(column, is_valid | ~is_usable, table, rule, "weights")
        if zero_count := (is_usable & (column.values == 0)).sum():
            notes.append(f"Left out {format_row_count(zero_count)} of weight zero.")
        is_usable &= column.values > 0
        outcome = attrs.evolve(outcome, weights=column.values)
    return outcome, is_usable


def read_offset(table: Table, offset: Any, is_usable: Any = np.True_) -> Floats:
    """The offset of each row, which must be finite where ``is_usable``."""
    column = read_role_column(table, offset, "offset", "number")
    _validate_rows(
        column, np.isfinite(column.values) | ~is_usable, table, "an offset must be finite", "offset"
    )
    return column.values


def read_split(table: Table, split: Any, is_usable: Bools) -> Bools:
    """A mask of the training rows."""
    column = read_role_column(table, split, "split", "factor")
    labels = [level.lower() for level in column.levels]
    valid_codes = [
        code for code, label in enumerate(labels) if label in _TRAINING_LABELS + _HELD_OUT_LABELS
    ]
    rule = "a split must be 'train' or 'test', or true for the training rows"
    _validate_rows(column, np.isin(column.values, valid_codes) | ~is_usable, table, rule, "split")
    suggests_test = re.search("test|hold|held|valid", column.name, re.IGNORECASE)
    if suggests_test and "train" not in "".join([column.name.lower(), *labels]):
        raise OptionError(
            f"True in a split marks a training row, but the name {column.name!r} suggests the "
            "opposite. Use the values 'train' and 'test'.",
            option="split",
        )
    return np.isin(
        column.values, [code for code, label in enumerate(labels) if label in _TRAINING_LABELS]
    )


def _validate_missing_codes(column: Column, table: Table) -> None:
    if len(table) and not column.is_factor:
        values = column.values[:, None]
        extremes, option = matrices.compute_min_max(values)[0], table.missing_values
        if message := missing_markers.describe_suspected_sentinel(
            values, extremes, [column.name], table.rows, option
        ):
            raise DataError(message, option="missing_values")


def _validate_rows(column: Column, is_valid: Bools, table: Table, rule: str, role: str) -> None:
    if not is_valid.all():
        first = np.argmin(is_valid)
        value = column.values[first]
        if np.isnan(value):
            description = "no value"
        else:
            description = repr(column.levels[int(value)]) if column.levels else f"{value:g}"
        message = f"{column.name!r} has {description} in row {table.rows[first]}, but {rule}."
        raise DataError(message, option=role)


def format_row_count(count: int | np.integer) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
