"""File readers. `FORMATS` maps suffixes to functions from a `ReadRequest` to a table."""

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import attrs
import pandas as pd

from vsusp.data.files import columnar, delimited, genomic, labelled, workbooks
from vsusp.data.files.request import ReadRequest
from vsusp.data.options.data_options import DataOptions
from vsusp.data.tables.frames import FrameTable
from vsusp.data.tables.table import Table
from vsusp.data.tables.totals import drop_summary_rows
from vsusp.errors import DataError, VsuspError


def _reject_r_file(request: ReadRequest) -> pd.DataFrame:
    r_call = "readRDS({!r})" if request.path.suffix.lower() == ".rds" else "get(load({!r}))"
    raise DataError(
        f"{request.name!r} is an R file. Export its table from R, with "
        f"write.csv({r_call.format(request.name)}, 'table.csv', row.names = FALSE)."
    )


def _reject_unsupported(request: ReadRequest) -> pd.DataFrame:
    raise DataError(f"Cannot read {request.name!r}. Save it as a CSV, .xlsx or .parquet file.")


FORMATS: dict[tuple[str, ...], tuple[str, Callable[[ReadRequest], pd.DataFrame | Table]]] = {
    (".xlsx", ".xlsm", ".xlsb", ".xls"): ("an Excel workbook", workbooks.read_workbook),
    (".ods",): ("an OpenDocument workbook", workbooks.read_workbook),
    (".parquet", ".pq"): ("Parquet", columnar.read_parquet),
    (".feather", ".arrow"): ("Feather", columnar.read_feather),
    (".dta",): ("a Stata file", labelled.read_stata),
    (".sav", ".zsav"): ("an SPSS file", labelled.read_spss),
    (".sas7bdat", ".xpt"): ("a SAS file", labelled.read_sas),
    (".bed",): ("PLINK genotypes", genomic.read_plink),
    (".h5ad",): ("AnnData", genomic.read_anndata),
    (".rds", ".rda", ".rdata"): ("an R file", _reject_r_file),
    (".zip", ".json", ".npy", ".pkl"): ("a table", _reject_unsupported),
}
"""Each format's name and reader, by suffix. Any other file is read as delimited text."""


def read_table(
    path: str | os.PathLike[str], *, text: Collection[str] = (), **options: Any
) -> pd.DataFrame:
    """Read a table, without any title, blank rows or footer around it.

    An unnamed first column of row names becomes the index. Column names are kept as typed.

    Args:
        path: A file in any format that `vsusp.fit` reads.
        text: Columns to keep as written, even if they look like numbers.
        **options: ``sheet``, ``separator``, ``decimal``, ``encoding`` and ``missing_values``,
            as for `vsusp.fit`.

    Raises:
        DataError: The file is missing, corrupt, or not a table.
    """
    table = load_table(path, DataOptions(**options), text)
    if not isinstance(table, FrameTable):
        raise DataError(f"{str(path)!r} would be large as a data frame. Pass its path to the fit.")
    table.values.attrs.update(vsusp_decimal=table.decimal, vsusp_notes=list(table.notes))
    return table.values


def load_table(
    path: str | os.PathLike[str], options: DataOptions, text_columns: Collection[str]
) -> Table:
    """Read the table at ``path``, with notes on the rows that were omitted."""
    request = ReadRequest(
        Path(os.path.expanduser(path)), options, text_columns, decimal=options.decimal
    )
    if not os.path.exists(request.path):
        raise DataError(f"There is no file {str(request.path)!r}.", option="file")
    if request.path.is_dir():
        _reject_unsupported(request)
    matches = (entry for key, entry in FORMATS.items() if request.path.suffix.lower() in key)
    format_name, read = next(matches, ("text", delimited.read_delimited))
    try:
        frame = read(request)
    except VsuspError, MemoryError:
        raise
    except Exception as error:  # A corrupt file can fail anywhere in these libraries.
        raise DataError(f"Cannot read {request.name!r} as {format_name}: {error}.") from error
    if isinstance(frame, Table):
        return attrs.evolve(frame, missing_values=options.missing_values)
    table = FrameTable.from_frame(
        frame,
        decimal=request.decimal,
        missing_values=options.missing_values,
        notes=tuple(request.notes),
    )
    if options.keep_rows or options.transpose:  # Transposed, the last rows are variables.
        return table
    table = drop_summary_rows(table)
    return attrs.evolve(table, n_input_rows=len(table))
