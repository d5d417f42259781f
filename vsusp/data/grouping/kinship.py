"""Validate a kinship (genetic relationship) matrix, and align it with the table's rows."""

import os
from typing import Any, Self

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints, to_dense
from vsusp.data.columns.auxiliary import AuxiliaryColumn
from vsusp.data.columns.variables import find_duplicates
from vsusp.data.tables.labels import to_label
from vsusp.data.tables.table import Table, is_pandas, is_sparse
from vsusp.errors import DataError, format_names
from vsusp.linalg.row_compression import GramRoot

KINSHIP = "kinship"
"""The name of the auxiliary column that holds each row's index in the matrix."""
MAX_INDIVIDUALS = 10_000
MAX_ID_CANDIDATES = 50
"""The number of numeric columns, at either end of a table, that are checked for IDs."""
RELATIVE_TOLERANCE = 0.005
"""The rounding error allowed in an entry, relative to the mean of the diagonal."""


def _make_error(message: str) -> DataError:
    return DataError(f"The kinship matrix {message}", option="kinship")


@attrs.frozen(eq=False)
class KinshipMatrix:
    """A kinship matrix as it was given, with the labels of its rows and columns if it had any.

    Attributes:
        has_default_columns: Whether it is a frame with the columns 0 to n - 1. These may be labels
            or pandas' default, so they match by label where the data have them, else by position.
    """

    values: Floats
    rows: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    id_name: Any = None
    has_default_columns: bool = False

    @classmethod
    def from_source(cls, source: Any) -> Self:
        if isinstance(source, str | os.PathLike):
            from vsusp.data.files.square_matrices import read_square_matrix

            source = read_square_matrix(source, "kinship")
        if max(np.shape(source) if hasattr(source, "shape") else (), default=0) > MAX_INDIVIDUALS:
            raise _make_error(
                f"has shape {source.shape}, but the limit is {MAX_INDIVIDUALS:,} per axis."
            )
        try:
            values = np.asarray(to_dense(source) if is_sparse(source) else source, float)
        except (TypeError, ValueError) as error:
            raise _make_error(f"must hold numbers only: {error}.") from None
        if values.ndim != 2:
            raise _make_error(f"must have rows and columns, but it has shape {values.shape}.")
        if not np.isfinite(values).all():
            row, column = np.argwhere(~np.isfinite(values))[0] + 1
            raise _make_error(f"has a missing or infinite value in row {row}, column {column}.")
        if not is_pandas(source):
            return cls(values)
        rows, columns = tuple(map(to_label, source.index)), tuple(map(to_label, source.columns))
        has_default_columns = _is_default_index(source.columns)
        if len(rows) == len(columns) and set(rows) != set(columns):
            # The labels of one axis apply to both.
            if has_default_columns:
                columns = rows
            elif _is_default_index(source.index):
                rows = columns
        for labels in (rows, columns):
            if duplicates := find_duplicates(labels):
                raise _make_error(f"has the label {format_names(duplicates)} more than once.")
        return cls(values, rows, columns, source.index.name, has_default_columns)

    def compute_root(self) -> Floats:
        """A square root R with orthogonal columns, such that RR' is the matrix."""
        values = self.values
        if values.shape[0] != values.shape[1]:
            raise _make_error(f"must be square, but it has shape {values.shape}.")
        if self.rows != self.columns:
            values = values[:, _find_label_indices(self.rows, self.columns, "columns")]
        tolerance = RELATIVE_TOLERANCE * abs(np.diag(values).mean())
        asymmetry = np.abs(values - values.T)
        if asymmetry.max() > 2 * tolerance:
            row, column = np.unravel_index(asymmetry.argmax(), asymmetry.shape)
            raise _make_error(
                f"is not symmetric: row {row + 1}, column {column + 1} has "
                f"{values[row, column]:g}, and the transposed entry is {values[column, row]:g}."
            )
        root = GramRoot(values, rtol=1e-10)
        eigenvalues = root.eigenvalues
        # Errors of size e in the entries move an eigenvalue by about 2e√n.
        if eigenvalues[0] < -2 * tolerance * np.sqrt(len(values)) or eigenvalues[-1] <= 0:
            raise _make_error(
                f"is not positive semi-definite: its eigenvalues run from {eigenvalues[0]:.3g} to "
                f"{eigenvalues[-1]:.3g}. It must be a covariance, and not a distance."
            )
        if np.ptp(values) <= tolerance:
            raise _make_error("has the same value everywhere, so it cannot distinguish rows.")
        return root.factor

    def match_rows(self, table: Table, id_column: str | None) -> tuple[AuxiliaryColumn, Any]:
        """The column that maps rows to the matrix, and its values if matched by position."""
        if not self.rows:
            if id_column is not None:
                raise _make_error("has no labels for kinship_id to be matched with.")
            return self._match_by_position(table)
        name = id_column or self._find_named_id_column(table)
        if name is None and not (self.has_default_columns and _are_default_labels(self.columns)):
            name = self._infer_id_column(table)
        elif name is None and not self._is_matched_by_index(table):
            auxiliary, row_numbers = self._match_by_position(table)
            if self.rows == self.columns or len(self.rows) != len(self.columns):
                return auxiliary, row_numbers
            # Only the matrix's rows are permuted: data row i has the label i - 1.
            return attrs.evolve(auxiliary, levels=self.rows), row_numbers - 1
        inputs = () if name is None else AuxiliaryColumn.from_table(name, "group", table).inputs
        auxiliary = AuxiliaryColumn(KINSHIP, "group", inputs, self.rows, from_index=name is None)
        column = auxiliary.read_column(table)
        assert column is not None
        _find_label_indices(column.levels, self.rows, "rows")
        return auxiliary, None

    def _match_by_position(self, table: Table) -> tuple[AuxiliaryColumn, Any]:
        if len(self.values) != table.n_input_rows:
            raise _make_error(
                f"has {len(self.values):,} rows, but the data have {table.n_input_rows:,}. "
                "Give one for each, in the same order, or give the matrix labels."
            )
        row_numbers = np.arange(1, table.n_input_rows + 1)
        return AuxiliaryColumn(KINSHIP, "group", (), tuple(map(str, row_numbers))), row_numbers

    def _is_matched_by_index(self, table: Table) -> bool:
        """Whether the table's index holds the labels 0 to n - 1 of this matrix.

        Raises:
            DataError: A column, or an index with duplicates, contradicts the match.
        """
        size, index = len(self.rows), table.index
        has_labels = index is not None and set(map(to_label, index)) <= set(self.rows)
        has_labels = has_labels and not _is_default_index(index)
        remedy = "Name their column in kinship_id, or pass an array to match the rows by position."
        if has_labels and index.has_duplicates and table.n_input_rows == size:
            raise _make_error(
                f"has the labels 0 to {size - 1}, which the table's index repeats. {remedy}"
            )
        matched = (
            np.array(list(map(to_label, index)), int)
            if has_labels
            else np.arange(table.n_input_rows)
        )
        if names := _find_conflicting_id_columns(table, matched[table.rows - 1], size):
            raise _make_error(
                f"has the labels 0 to {size - 1}, which {format_names(names)} holds in another "
                f"order than the table's {'index' if has_labels else 'rows'}. {remedy}"
            )
        return has_labels

    def align_cross_kinship(self, auxiliary: AuxiliaryColumn, table: Table) -> Floats:
        """Align this matrix to shape (new row, individual of the training matrix)."""
        if not self.rows or self.has_default_columns:
            rows, columns = self._match_new_rows(auxiliary, table), self._match_columns(auxiliary)
            if rows is None or columns is None:
                raise _make_error(
                    f"of new rows has shape {self.values.shape}, but it needs a row for each of "
                    f"the {table.n_input_rows:,}, and a column for each of the "
                    f"{len(auxiliary.levels):,} individuals of the fit's own matrix."
                )
            return self.values[np.ix_(rows, columns)]
        column = auxiliary.read_column(table)
        if column is None or np.isnan(column.values).any():
            raise _make_error(
                "has labels, so the new rows need them too, as the training rows had."
            )
        rows = _find_label_indices(column.levels, self.rows, "rows")[column.values.astype(np.int64)]
        return self.values[
            np.ix_(rows, _find_label_indices(auxiliary.levels, self.columns, "columns"))
        ]

    def _match_new_rows(self, auxiliary: AuxiliaryColumn, table: Table) -> Ints | None:
        """Find each new row in the matrix, by label if it has them all, else by position."""
        has_same_length = len(self.values) == table.n_input_rows
        id_column = auxiliary if auxiliary.inputs else attrs.evolve(auxiliary, from_index=True)
        column = id_column.read_column(table) if self.rows else None
        if column is not None and not np.isnan(column.values).any():
            is_distinct = len(column.levels) == len(table)
            if set(column.levels) <= set(self.rows) and (is_distinct or not has_same_length):
                return _find_label_indices(column.levels, self.rows, "rows")[
                    column.values.astype(np.int64)
                ]
        return table.rows - 1 if has_same_length else None

    def _match_columns(self, auxiliary: AuxiliaryColumn) -> Ints | None:
        """Find each training individual in columns that have no labels or the default ones."""
        column_count = self.values.shape[1]
        labels = tuple(map(str, range(column_count))) if self.has_default_columns else ()
        if (auxiliary.inputs or auxiliary.from_index) and set(auxiliary.levels) <= set(labels):
            return _find_label_indices(auxiliary.levels, labels, "columns")
        return np.arange(column_count) if column_count == len(auxiliary.levels) else None

    def _find_named_id_column(self, table: Table) -> str | None:
        """Find the column, or the combination ``a:b``, named like the index, in any letter case."""
        if self.id_name in table.index_by_name:
            return str(self.id_name)
        if not isinstance(self.id_name, str):
            return None
        names = {name.casefold(): name for name in table.names} | {n: n for n in table.names}
        parts = [names.get(part) or names.get(part.casefold()) for part in self.id_name.split(":")]
        return ":".join(filter(None, parts)) if all(parts) else None

    def _infer_id_column(self, table: Table) -> str | None:
        """The single text column that holds the labels, or None if the index holds them."""
        labels, text_indices = set(self.rows), np.flatnonzero(~table.is_numeric)
        if table.index is not None and not _is_default_index(table.index):
            # A filtered table's row numbers could be mistaken for numeric labels.
            is_row_numbers = (
                table.index.dtype.kind in "iu" and set(map(to_label, table.index)) != labels
            )
            if not is_row_numbers and not labels.isdisjoint(map(to_label, table.index)):
                return None
        matches = [
            table.names[column_index]
            for column_index, cells in zip(
                text_indices, table.iter_columns(text_indices), strict=True
            )
            if not labels.isdisjoint(map(to_label, cells[:100]))
        ]
        if len(matches) == 1:
            return matches[0]
        raise _make_error(
            f"has the labels {format_names(self.rows, 3)}, which "
            + (
                f"could be in any of {format_names(matches)}. "
                if matches
                else "no column of text has. "
            )
            + "Name their column in kinship_id, or pass an array to match the rows by position."
        )


def validate_new_index(auxiliary: AuxiliaryColumn, table: Table) -> None:
    """Reject a default index on new rows where it would be mistaken for the labels 0 to n - 1."""
    if not auxiliary.from_index or table.index is None or not _are_default_labels(auxiliary.levels):
        return
    if _is_default_index(table.index) and table.n_input_rows != len(auxiliary.levels):
        raise _make_error(
            f"has the labels 0 to {len(auxiliary.levels) - 1}, but the new rows' index 0 to "
            f"{table.n_input_rows - 1} may be mere row numbers. Pass the matrix as kinship if "
            "they are those individuals, or else give the new rows an index outside the labels."
        )


def _find_conflicting_id_columns(table: Table, matched: Ints, size: int) -> list[str]:
    """Find the columns that hold distinct labels below ``size`` other than ``matched``."""
    if not table.has_names or len(table) > size:
        return []
    names = []
    candidates = np.flatnonzero(table.is_numeric)
    if len(candidates) > 2 * MAX_ID_CANDIDATES:
        candidates = np.r_[candidates[:MAX_ID_CANDIDATES], candidates[-MAX_ID_CANDIDATES:]]
    candidates = np.union1d(candidates, np.flatnonzero(~table.is_numeric))
    labels = set(map(str, range(size)))
    for column_index, cells in zip(candidates, table.iter_columns(candidates), strict=True):
        if to_label(cells[0]) in labels:
            values = list(map(to_label, cells))
            are_ids = len(labels.intersection(values)) == len(values)
            if are_ids and values != list(map(str, matched)):
                names.append(table.names[column_index])
    return names


def _are_default_labels(labels: tuple[str, ...]) -> bool:
    return labels == tuple(map(str, range(len(labels))))


def _is_default_index(index: Any) -> bool:
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))


def _find_label_indices(requested: tuple[str, ...], labels: tuple[str, ...], axis: str) -> Any:
    index_by_label = {name: index for index, name in enumerate(labels)}
    if unknown := [name for name in requested if name not in index_by_label]:
        raise _make_error(f"lacks {format_names(unknown)} among the labels of its {axis}.")
    return np.array([index_by_label[name] for name in requested], np.int64)
