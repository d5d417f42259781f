"""Read a table with a row for each variable, and match its rows to a design's variables."""

import os
from typing import Any

import attrs
import numpy as np

from vsusp.data.columns.sources import as_table
from vsusp.data.columns.variables import Annotations, Variables, find_duplicates
from vsusp.data.design.design import Design
from vsusp.data.options.data_options import DataOptions
from vsusp.data.tables.labels import to_column_name
from vsusp.data.tables.table import Table
from vsusp.errors import DataError, format_names


def attach_annotations(design: Design, options: DataOptions) -> Design:
    """A copy of ``design`` whose variables have the annotations in ``options``."""
    if options.annotations is None:
        return design
    # Missingness indicators are not columns of the user's table, and have no annotations.
    indicator_count = len(design.encoder.indicated)
    annotatable = design.variables.subset(np.arange(len(design.variables) - indicator_count))
    annotatable = attrs.evolve(annotatable, parents=design.variables.parents)
    try:
        parsed, notes = read_annotations(options.annotations, annotatable, options.decimal)
    except DataError as error:
        raise DataError(f"In the annotations: {error}", option="annotations") from None
    values = np.pad(parsed.values, [(0, indicator_count), (0, 0)], constant_values=np.nan)
    variables = attrs.evolve(design.variables, annotations=attrs.evolve(parsed, values=values))
    return design.replace(variables=variables).with_notes(notes)


def read_annotations(
    source: Any, variables: Variables, decimal: str | None = None
) -> tuple[Annotations, list[str]]:
    """Read the annotations of ``variables`` from ``source``. Also return the notes."""
    options = DataOptions(decimal=decimal, keep_rows=True)
    table = as_table(source, options)
    if not table.has_names:
        names = tuple(f"annotation{index + 1}" for index in range(len(table.names)))
        table = attrs.evolve(table, names=names)
    numeric = dict(zip(table.names, table.is_numeric, strict=True))
    key_columns = [name for index, name in enumerate(table.names) if not (index and numeric[name])]
    if isinstance(source, str | os.PathLike):  # Names such as 007 and NA are read verbatim.
        verbatim = as_table(
            source, attrs.evolve(options, missing_values=[]), text_columns=key_columns
        )
        table = attrs.evolve(verbatim, missing_values=None)
    key, labels = _match_row_labels(table, {name: numeric[name] for name in key_columns}, variables)
    variable_names = set(variables.names)
    is_used = np.array([label in variable_names for label in labels], bool)
    labels, table = [label for label in labels if label in variable_names], table.take_rows(is_used)
    if duplicates := find_duplicates(labels):
        raise DataError(
            f"{format_names(duplicates)} has more than one row. Keep one for each variable."
        )

    columns = [table.parse_column(name) for name in table.names if name != key]
    if not columns:
        raise DataError("There is no column beside the variables' names.")
    values = np.full((len(variables), len(columns)), np.nan)
    rows, notes = variables.find_indices(labels, "annotations"), []
    for index, column in enumerate(columns):
        if column.kind == "date" or np.isinf(column.values).any():
            raise DataError(f"Column {column.name!r} must hold finite numbers or categories.")
        values[rows, index] = column.values
    exempt = {*labels, *variables.parents}
    pairs = zip(variables.names, variables.always, strict=True)
    if unannotated := [name for name, always in pairs if not always and name not in exempt]:
        notes.append(
            f"The annotations have no row for {format_names(unannotated)}, so none apply there."
        )
    levels = {column.name: column.levels for column in columns if column.is_factor}
    return Annotations(tuple(column.name for column in columns), values, levels), notes


def _match_row_labels(
    table: Table, key_columns: dict[str, bool], variables: Variables
) -> tuple[str | None, list[str]]:
    """The key column, if there is one, and each row's variable name.

    ``key_columns`` maps each candidate column to whether it is numeric.
    """
    candidates: dict[str | None, list[str]] = {}
    index = getattr(table.values, "index", None)
    if index is not None and (index.dtype.kind not in "iu" or index.name is not None):
        candidates[None] = list(map(to_column_name, index))
    for name, cells in zip(
        key_columns, table.iter_columns(table.find_columns(list(key_columns))), strict=True
    ):
        candidates[name] = list(map(to_column_name, cells))
    names = set(variables.names)
    by_trimmed = {name.strip(): name for name in variables.names}
    for key, labels in candidates.items():
        candidates[key] = [x if x in names else by_trimmed.get(x.strip(), x) for x in labels]
    # A numeric column is a key only if it is unique; otherwise it is a score such as 0 or 1.
    distinct = [key for key, labels in candidates.items() if not find_duplicates(labels)]
    text_keys = [key for key in candidates if key is None or not key_columns[key]]
    match_counts = {
        key: len(names.intersection(candidates[key])) for key in (*text_keys, *distinct)
    }
    if any(match_counts.values()):
        key = max(match_counts, key=match_counts.__getitem__)
        return key, candidates[key]
    if unmatched := [key for key in distinct if key in text_keys]:
        raise DataError(
            f"The rows are named {format_names(candidates[unmatched[0]], 3)}, but the variables "
            f"are {format_names(variables.names, 3)}. Give each row its variable's name."
        )
    if len(table) != len(variables):
        raise DataError(
            f"There are {len(table):,} rows for {len(variables):,} variables, and no column names "
            f"them. Add a column with each row's variable, such as {variables.names[0]!r}."
        )
    return None, list(variables.names)
