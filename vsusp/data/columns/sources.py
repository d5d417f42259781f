"""Wrap an array, a sparse matrix, a data frame or a file as a `Table`."""

import os
from collections.abc import Collection, Mapping
from typing import Any

import attrs
import numpy as np

from vsusp.data.options.data_options import DataOptions
from vsusp.data.tables.labels import make_default_names
from vsusp.data.tables.table import (
    ArrayTable,
    Table,
    as_array,
    is_anndata,
    is_foreign_frame,
    is_pandas,
    is_sparse,
    to_canonical_csc,
)
from vsusp.errors import DataError, OptionError


def as_table(
    data: Any, options: DataOptions, *, text_columns: Collection[str] = (), one_row: bool = False
) -> Table:
    """View any supported input as a table.

    Args:
        data: An array, a sparse matrix, a data frame, an AnnData, a mapping of columns, or a path.
        options: How to read it.
        text_columns: Columns of a file to read as strings.
        one_row: Whether one-dimensional input is a row. If not, it is a column.
    """
    if isinstance(data, Table):
        return data
    if not (is_anndata(data) or _has_names(data)):
        return _build_array_table(data, options, one_row)
    from vsusp.data.tables.annotated_matrix import from_anndata
    from vsusp.data.tables.frames import FrameTable, as_frame, transpose_frame

    if isinstance(data, str | os.PathLike):
        from vsusp.data.files import load_table

        table = load_table(data, options, text_columns)
    elif is_anndata(data):
        table = attrs.evolve(from_anndata(data), missing_values=options.missing_values)
    else:
        frame = as_frame(data, one_row)  # `read_table` records its settings in frame.attrs.
        table = FrameTable.from_frame(
            frame,
            decimal=options.decimal or frame.attrs.get("vsusp_decimal"),
            missing_values=options.missing_values,
            notes=tuple(frame.attrs.get("vsusp_notes", ())),
        )
    if options.transpose:
        if not isinstance(table, FrameTable):
            raise OptionError(
                "PLINK and AnnData always have one row per sample.", option="transpose"
            )
        settings = {"decimal": table.decimal, "missing_values": table.missing_values}
        table = FrameTable.from_frame(transpose_frame(table.values), notes=table.notes, **settings)
    if options.feature_names:
        table = attrs.evolve(table, names=_resolve_names(options, len(table.names)))
    return attrs.evolve(table, index=table.values.index) if is_pandas(data) else table


def _build_array_table(data: Any, options: DataOptions, one_row: bool) -> Table:
    values = data if is_sparse(data) else as_array(data, "the data")
    if values.ndim == 1:
        values = values.reshape((1, -1) if one_row else (-1, 1))
    elif values.ndim != 2:
        actual = f"shape {values.shape}" if values.ndim else f"a {type(data).__name__}"
        raise DataError(f"The data must be a table, a matrix or a file's path, not {actual}.")
    elif options.transpose:
        values = values.T
    if is_sparse(values):
        values = to_canonical_csc(values)
    n, p = values.shape
    names, has_names = _resolve_names(options, p), bool(options.feature_names)
    rows = np.arange(1, n + 1)
    return ArrayTable(values, names, rows, has_names, options.decimal, options.missing_values)


def _has_names(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    if is_sparse(data):
        return False
    is_records = isinstance(data, list | tuple) and len(data) > 0 and isinstance(data[0], Mapping)
    is_frame = is_pandas(data) or is_foreign_frame(data)
    return is_records or is_frame or isinstance(data, str | os.PathLike | Mapping)


def _resolve_names(options: DataOptions, count: int) -> tuple[str, ...]:
    if options.feature_names and len(options.feature_names) != count:
        raise OptionError(
            f"feature_names has {len(options.feature_names):,} names for {count:,} columns.",
            option="feature_names",
        )
    return options.feature_names or make_default_names(count)
