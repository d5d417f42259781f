"""Heuristics that detect the delimiter, header and footer of a manually edited file."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from vsusp.data.files.request import ReadRequest
from vsusp.data.tables import numerals
from vsusp.data.tables.frames import can_label_rows
from vsusp.data.tables.missing_markers import DEFAULT_MARKERS
from vsusp.errors import DataError, format_names

Record = Sequence[str]

HEAD_ROWS = 1000
"""The number of leading lines from which a text file's layout is inferred."""

# A tie goes to the earlier one, since commas also occur inside numbers.
_SEPARATORS = "\t;|,"
_TOKEN = re.compile(r'[^\s;|,"]+')
# A row with one of these labels is a summary, even if its values do not match the data.
_TOTAL_LABEL = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)


def _make_reader(lines: Sequence[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def parse_records(lines: Sequence[str], separator: str) -> list[tuple[int, Record]]:
    """Return the last line number and the fields of each non-blank record."""
    reader = _make_reader(lines, separator)
    stripped = ((reader.line_num, list(map(str.strip, fields))) for fields in reader)
    return [(line, fields) for line, fields in stripped if any(fields)]


def find_separator(lines: Sequence[str]) -> str:
    """Return the delimiter that splits the most ``lines`` into the same number of fields."""
    lines = [line for line in lines if line.strip()]
    lines = _drop_leading_prose([line for line in lines if not line.startswith("#")] or lines)

    def count_consistent_lines(separator: str) -> int:
        if not any(separator in line for line in lines):
            return 0
        try:
            widths = Counter(len(row) for row in _make_reader(lines, separator) if any(row))
        except csv.Error:
            return 0
        del widths[1]
        # R writes one name fewer than it has fields.
        return max((count + (width - 1 in widths) for width, count in widths.items()), default=0)

    score = {separator: count_consistent_lines(separator) for separator in _SEPARATORS}
    best = max(score, key=score.__getitem__)
    if 2 * score[best] <= len(lines) and count_consistent_lines(" ") == len(lines):
        return " "
    return best if score[best] else ","


def _drop_leading_prose(lines: list[str]) -> list[str]:
    """Drop the notes above a mostly numeric table, whose commas are not delimiters."""
    is_numeric = []
    for line in lines:
        tokens = _TOKEN.findall(line[:200])
        numeral_count = sum(bool(numerals.FLOAT_LITERAL.fullmatch(token)) for token in tokens)
        is_numeric.append(3 * numeral_count >= max(1, len(tokens)))
    if sum(is_numeric) < 3:
        return lines
    first_row = is_numeric.index(True)
    is_table = 2 * sum(is_numeric) > len(lines) - first_row
    return lines[max(0, first_row - 1) :] if is_table else lines


def find_header(rows: Sequence[Record]) -> int:
    """Return the index of the header row, below any title, comments, notes or group headings."""
    cell_counts = [sum(map(bool, row)) for row in rows]
    start = _count_note_rows(rows)
    typical_count = _get_upper_quartile(cell_counts[start:])
    for index, row in enumerate(rows[start:-1], start):
        has_unnamed_index = not row[0] and cell_counts[index] == typical_count - 1
        if 2 * cell_counts[index] <= typical_count and not has_unnamed_index:
            continue
        below = rows[index + 1]
        names_follow = _are_names(below) and any(map(has_number, rows[index + 2 :]))
        has_blanks = cell_counts[index] < cell_counts[index + 1] and not has_unnamed_index
        if not (
            names_follow and (row[0].startswith("#") or has_blanks or _is_group_header(row, below))
        ):
            return index
    return len(rows) - 1


def _count_note_rows(rows: Sequence[Record]) -> int:
    """Count the leading rows that are not part of the table, even if they outnumber its rows.

    The table starts at the first complete row of names that is as wide as the numeric rows below.
    Without such a row, as when names are years, only leading single-cell rows are counted.
    """
    widths = [max((end for end, cell in enumerate(row, 1) if cell), default=0) for row in rows]
    is_numeric = [has_number(row) for row in rows]
    widths_below = list(itertools.compress(widths, is_numeric))
    count_above, data_widths = 0, set[int]()
    for index, (row, width) in enumerate(zip(rows[:-1], widths, strict=False)):
        if is_numeric[index]:
            count_above += 1
            del widths_below[0]
        if len(widths_below) <= max(2, count_above):
            break  # Any further row of names heads a second table or a footer.
        if not _are_names(row):
            data_widths.add(width)
        elif (
            width not in data_widths  # Otherwise it is a data row that holds only text.
            and all(row[1:width])
            and sum(map(bool, row)) > 1
            and (is_numeric[index + 1] or widths[index + 1] == width)
            and _get_upper_quartile(widths_below) <= width <= max(widths_below)
        ):
            return index
    has_several_cells = [sum(map(bool, row)) > 1 for row in rows]
    start = has_several_cells.index(True) if any(has_several_cells) else 0
    # A single column of data with a few longer rows has no notes.
    is_table = sum(has_several_cells) > max(2, sum(is_numeric[:start]))
    return start if is_table else 0


def _get_upper_quartile(counts: Sequence[int]) -> int:
    return sorted(counts)[len(counts) * 3 // 4]


def build_column_names(rows: Sequence[Record], header: int) -> list[str]:
    """Return the column names. Group headings replace blank names and prefix duplicates."""
    names = list(rows[header])
    if not (header and _is_group_header(rows[header - 1], names)):
        return names
    counts, group = Counter(names), ""
    for index, (above, name) in enumerate(zip(rows[header - 1], names, strict=True)):
        group = above or group
        if not name or counts[name] > 1:
            names[index] = f"{group} {name}".strip() if name else above
    return names


def _is_group_header(row: Record, below: Record) -> bool:
    """Return whether ``row`` has headings that span several columns of the row ``below``."""
    is_note = any(cell.endswith(":") or cell.startswith("#") for cell in row)
    spans = any(a and not b and c for a, b, c in zip(row, row[1:], below[1:], strict=False))
    return len(row) == len(below) and any(row[1:]) and spans and not is_note


def _are_names(row: Record) -> bool:
    return not has_number(row) and not any(cell.lower() in DEFAULT_MARKERS for cell in row if cell)


def has_number(row: Record) -> bool:
    parsed = (
        numerals.parse_number(cell, ".") or numerals.parse_number(cell, ",") for cell in row[:200]
    )
    return any(number and not numerals.is_alphabetic_unit(number[1]) for number in parsed)


def clean_frame(frame: pd.DataFrame, names: list[str], request: ReadRequest) -> pd.DataFrame:
    """Name the columns, drop empty rows and columns and any footer, and index by row names."""
    has_values = frame.iloc[:, -1].notna().to_numpy(copy=True)
    if not has_values.all():
        has_values[~has_values] = frame.iloc[~has_values].notna().to_numpy().any(axis=1)
    if not has_values.any():
        raise DataError(f"{request.name!r} has no rows below its header.")
    is_used = np.array(names, bool)
    if not is_used.all():
        is_used[~is_used] = frame.iloc[:, ~is_used].notna().to_numpy().any(axis=0)
    columns = np.flatnonzero(is_used)
    frame = frame if has_values.all() else frame.iloc[has_values]
    frame = frame if is_used.all() else frame.iloc[:, columns]
    if footer := _find_footer(frame):
        note = f"Left out the end of {request.name!r} as notes or totals: {format_names(footer)}."
        request.notes.append(note)
        frame = frame.iloc[: -len(footer)]
    frame.index = pd.RangeIndex(len(frame))
    frame.columns = pd.Index([names[i] or f"column {i + 1}" for i in columns.tolist()])
    first = frame.iloc[:, 0]
    if not names[columns[0]] and len(columns) > 1 and can_label_rows(first) and first.is_unique:
        frame = frame.iloc[:, 1:].set_axis(pd.Index(first.to_numpy()))
    return frame


def _find_footer(frame: pd.DataFrame) -> list[str]:
    """Return the labels of the trailing rows that contain a note or a total."""
    labels: list[str] = []
    for index in range(len(frame) - 1, max(0, len(frame) - 12), -1):
        first_cell = frame.iat[index, 0]
        if pd.notna(first_cell) and not isinstance(first_cell, str):
            break  # Avoid extracting the row, which is slow in a wide frame.
        row = frame.iloc[index]
        cells = row[row.notna()].tolist()
        if not isinstance(cells[0], str) or has_number([cells[0]]):
            break
        if not (_TOTAL_LABEL.fullmatch(cells[0].strip()) or (len(cells) == 1 and len(row) > 1)):
            break
        if frame.iloc[:index, row.notna().argmax()].eq(cells[0]).any():
            break
        labels.insert(0, cells[0])
    return labels
