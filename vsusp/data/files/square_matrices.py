"""Read an LD or kinship matrix from a file, with or without labels."""

import csv
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vsusp.data.files import delimited, layout
from vsusp.data.files.request import ReadRequest
from vsusp.data.tables import numerals
from vsusp.errors import DataError


def read_square_matrix(path: str | os.PathLike[str], option: str) -> Any:
    """Read a .npy, PLINK or text matrix: as a data frame if it has labels, else as an array."""
    path = Path(os.path.expanduser(path))
    try:
        if plink_paths := _find_plink_paths(path):
            return _read_plink_relationships(*plink_paths)
        return np.load(path) if path.suffix.lower() == ".npy" else _read_text_matrix(path)
    except (OSError, ValueError, EOFError, csv.Error) as error:
        raise DataError(
            f"Cannot read {str(path)!r} as a square matrix: {str(error).strip()}", option=option
        ) from None


def _find_plink_paths(path: Path) -> tuple[Path, Path] | None:
    """Find the matrix file and the ID file of PLINK's ``--make-rel``, given either of them."""
    if path.name.endswith(".rel.id"):
        uncompressed, compressed = path.with_suffix(""), path.with_suffix(".gz")
        return (
            compressed if compressed.is_file() and not uncompressed.is_file() else uncompressed
        ), path
    id_path = path.parent / f"{path.name.removesuffix('.gz')}.id"
    return (path, id_path) if id_path.name.endswith(".rel.id") and id_path.is_file() else None


def _read_plink_relationships(matrix_path: Path, id_path: Path) -> pd.DataFrame:
    """Read a matrix in the shape ``triangle``, ``square`` or ``square0``, labelled by its IDs."""
    ids = _read_plink_ids(id_path)
    rows = [np.array(fields, float) for fields in _split_lines(matrix_path)]
    size, lengths = len(ids), [len(row) for row in rows]
    if lengths not in ([size] * size, list(range(1, size + 1))):
        raise ValueError(
            f"{id_path.name!r} lists {size:,} individuals, but the {len(rows):,} rows of "
            f"{matrix_path.name!r} are not a square or a lower triangle of that size. "
            "Use the two files of one PLINK run."
        )
    values = np.zeros((size, size))
    for index, row in enumerate(rows):
        values[index, : len(row)] = row
    if not np.triu(values, 1).any():
        values += np.tril(values, -1).T
    return pd.DataFrame(values, ids, ids, copy=False)


def _read_plink_ids(path: Path) -> pd.Index:
    """Read each individual's IID, or FID:IID if families share IIDs. PLINK 1 writes no header."""
    rows = list(_split_lines(path))
    if rows and rows[0][0] in ("#FID", "#IID"):
        names = [name.removeprefix("#") for name in rows.pop(0)]
    else:
        names = ["IID"] if rows and len(rows[0]) == 1 else ["FID", "IID"]
    if not rows or "IID" not in names or any(len(row) != len(names) for row in rows):
        raise ValueError(f"each line of {path.name!r} must have the fields {' '.join(names)}.")
    ids = pd.DataFrame(rows, columns=names)
    if ids["IID"].is_unique or "FID" not in names:
        return pd.Index(ids["IID"])
    return pd.Index(ids["FID"] + ":" + ids["IID"], name="FID:IID")


def _split_lines(path: Path) -> Iterator[list[str]]:
    """Yield the whitespace-separated fields of each non-blank line."""
    lines = delimited.TextFile.from_request(ReadRequest(path)).open_stream()
    return filter(None, map(str.split, lines))


def _read_text_matrix(path: Path) -> Any:
    text = delimited.TextFile.from_request(ReadRequest(path))
    separator = layout.find_separator(head := text.read_head())
    (line, first), (_, second) = _find_first_rows(layout.parse_records(head, separator))
    if {"snp_a", "snp_b"} <= {name.lower() for name in first}:
        raise ValueError("it lists pairs. Have PLINK write --r square, and not --r or --r2.")
    decimal = numerals.infer_decimal_mark(second[:2000]) or "."
    start = min(next(i for i, cell in enumerate(row) if cell) for row in (first, second))
    names = _strip_trailing_blanks(first[start:])
    width = len(_strip_trailing_blanks(second[start:]))
    stop = start + max(width, len(names))

    def read_rows(skip_lines: int) -> pd.DataFrame:
        """Read the rows after ``skip_lines``, without blank rows or a footer. Labels stay text."""
        frame = pd.read_csv(
            text.open_stream(skip_lines),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            decimal=decimal,
            converters={start: str.strip},
            keep_default_na=False,
            na_values=dict.fromkeys(range(start + 1, stop), delimited.NA_VALUES),
            skipinitialspace=True,
        ).iloc[:, start:stop]
        is_row = frame[start].isin({*names, *delimited.NA_VALUES} - {""})
        return frame[is_row | frame.iloc[:, 1:].notna().any(axis=1)]

    def to_array(frame: pd.DataFrame) -> Any:
        column = frame[start].str.replace(decimal, ".").replace(delimited.NA_VALUES, "nan")
        return np.column_stack([column.astype(float), frame.iloc[:, 1:]])

    body = read_rows(line)
    if len(body) == width == len(names) and not _are_correlations(names):
        return pd.DataFrame(to_array(body), names, names)  # Only the columns are labelled.
    if len(names) >= width and (layout.has_number(names[:1]) or _are_correlations(names[1:])):
        return to_array(read_rows(line - 1))
    if len(names) < width - 1 or "" in names[1:]:
        raise ValueError(f"line {line} should have a label for each column.")
    index_name = names[0] if len(names) >= width else None
    index = pd.Index(body.pop(start), name=index_name or None)
    return pd.DataFrame(body.to_numpy(), index, names[index_name is not None :])


def _find_first_rows(records: list[tuple[int, layout.Record]]) -> list[tuple[int, layout.Record]]:
    """Return the first two records after any title or comments."""
    min_fields = min(2, max((sum(map(bool, fields)) for _, fields in records), default=0))
    rows = [
        record
        for record in records
        if sum(map(bool, record[1])) >= min_fields and record[1][0][:2] != "# "
    ]
    if len(rows) < 2:
        raise ValueError("it has no rows of numbers.")
    return rows[:2]


def _strip_trailing_blanks(cells: layout.Record) -> list[str]:
    return list(cells[: 1 + max(i for i, cell in enumerate(cells) if cell)])


def _are_correlations(cells: list[str]) -> bool:
    """Return whether all ``cells`` are in [−1, 1] or missing, so that the row is not a header."""
    normalized = pd.Series(cells).str.replace(",", ".").replace(delimited.NA_VALUES, "0")
    return len(cells) > 2 and bool((pd.to_numeric(normalized, errors="coerce").abs() <= 1).all())
