"""Auxiliary columns: those that a component or likelihood reads, such as a group or stratum."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

import attrs
import numpy as np

from vsusp.data.columns.roles import read_role_column
from vsusp.data.tables.columns import UNSEEN, Column, ExpectedKind
from vsusp.data.tables.table import Table
from vsusp.errors import DataError, suggest_name

ReadMode = Literal["number", "category", "group"]
"""A group is a category that may be missing in new rows. Each such row forms a new group."""
ReadModes = Mapping[str, ReadMode]


def merge_read_modes(plugins: Iterable[Any]) -> dict[str, ReadMode]:
    """Merge the plugins' ``reads``. Where they differ, "category" overrides "group"."""
    modes = dict[str, ReadMode]()
    for name, mode in (pair for plugin in plugins for pair in plugin.reads.items()):
        previous = modes.setdefault(name, mode)
        if (previous == "number") != (mode == "number"):
            raise DataError(f"Column {name!r} cannot be read both as numbers and as categories.")
        modes[name] = mode if previous == "group" else previous
    return modes


def get_label_columns(reads: ReadModes) -> list[str]:
    """The columns to parse as text, so that the labels 1.10 and 1.1 remain distinct."""
    names = [name for name, mode in reads.items() if mode != "number"]
    return [*names, *(part for name in names for part in name.split(":"))]


@attrs.frozen
class AuxiliaryColumn:
    """The encoding of one auxiliary column, for training and new rows.

    Attributes:
        name: Its key in ``Outcome.columns``.
        reading: Whether it holds numbers or labels.
        inputs: Its source columns: one, the factors that ``a:b`` crosses, or none if its values
            are supplied separately from the table.
        levels: The label of each code. Labels unseen in training get subsequent codes.
        from_index: Whether the labels are the table's pandas index.
    """

    name: str
    reading: ReadMode
    inputs: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()
    from_index: bool = False

    @classmethod
    def from_table(cls, name: str, mode: ReadMode, table: Table, option: str | None = None) -> Self:
        is_single = name in table.index_by_name or mode == "number"
        inputs = (name,) if is_single else tuple(name.split(":"))
        for input_name in inputs:
            if input_name not in table.index_by_name:
                hint = (
                    suggest_name(input_name, table.names)
                    if table.has_names
                    else "An array has no names."
                )
                message = f"There is no column {input_name!r} for {option or 'the model'}. {hint}"
                raise DataError(message, option=option)
        return cls(name, mode, inputs)

    def read_column(self, table: Table, supplied: Any = None) -> Column | None:
        """Read the ``supplied`` values, else the table's column; None if there is neither."""
        expect: ExpectedKind = "factor" if self.levels else "category"
        expect = "number" if self.reading == "number" else expect
        if supplied is None and self.from_index and table.index is not None:
            supplied = table.index.to_numpy()
        if supplied is not None:
            return read_role_column(table, supplied, f"labels of {self.name!r}", expect)
        if not self.inputs or not table.index_by_name.keys() >= set(self.inputs):
            return None
        columns = [table.parse_column(name, expect) for name in self.inputs]
        return columns[0] if len(columns) == 1 else _cross_factors(self.name, columns)

    def encode_values(self, table: Table, supplied: Any = None) -> Any:
        """A number or level code per row, or None if a non-group column is unavailable."""
        if np.ndim(supplied) == 2:  # A matrix is interpreted by its component.
            return supplied
        column = self.read_column(table, supplied)
        if column is None:
            return len(self.levels) + np.arange(len(table)) if self.reading == "group" else None
        values = column.values
        if self.reading != "number":
            values = column.recode(self.levels, table.get_markers(self.name))
        is_missing = ~np.isfinite(values)
        if is_missing.any() and self.reading != "group":
            raise self.make_missing_error(
                table.rows[is_missing], "Fill it in, or leave such rows out."
            )
        if self.reading == "number":
            return values
        is_new = is_missing | (values == UNSEEN)
        keys = np.where(is_missing, len(column.levels) + np.arange(len(table)), column.values)
        values[is_new] = len(self.levels) + np.unique(keys[is_new], return_inverse=True)[1]
        return values.astype(np.int64)

    def make_missing_error(self, rows: Any, remedy: str, **advice: object) -> DataError:
        message = f"Column {self.name!r}, which the model reads, has no value in row {rows[0]}."
        return DataError(f"{message} {remedy}", option="missing", advice=advice)


def _cross_factors(name: str, columns: list[Column]) -> Column:
    codes = np.column_stack([column.values for column in columns])
    is_complete = ~np.isnan(codes).any(axis=1)
    distinct, inverse = np.unique(codes[is_complete].astype(np.int64), axis=0, return_inverse=True)
    # Escaped, so that ("a:b", "c") and ("a", "b:c") remain distinct levels.
    labels = [[level.replace(":", "\\:") for level in column.levels] for column in columns]
    levels = (
        ":".join(map(list.__getitem__, labels, row, strict=True)) for row in distinct.tolist()
    )
    values = np.full(len(codes), np.nan)
    values[is_complete] = inverse.ravel()
    return Column(name, values, "category", tuple(levels))
