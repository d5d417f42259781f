"""Parse the numeric block of a wide text file without per-column overhead."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
from pyarrow import csv

from vsusp.arrays import Floats

_BATCH_ELEMENTS = 100_000
_ROW_SENTINEL = "-1.2345e300"


def parse_numeric_block(
    lines: Iterable[str], separator: str, width: int, numeric_range: range, na_values: Sequence[str]
) -> tuple[Floats, list[str]] | None:
    """Return columns ``numeric_range`` as a matrix and the lines without them, or None on text.

    The cells are parsed as one long column, with a sentinel at the end of each row.
    """
    lines, blocks, outer_lines = (line for line in lines if not line.isspace()), [], list[str]()
    while batch := list(itertools.islice(lines, 1 + _BATCH_ELEMENTS // width)):
        segments = []
        for line in batch:
            *before, remainder = line.rstrip("\n").split(separator, numeric_range.start)
            middle, *after = remainder.rsplit(separator, width - numeric_range.stop)
            segments += [middle, _ROW_SENTINEL]
            if any(cell.count('"') % 2 for cell in (*before, *after)):
                return None
            outer_lines.append(separator.join(["0", *before, *after]))  # Never a blank line.
        try:
            values = _parse_float_column(
                "\n".join(segments).encode().replace(separator.encode(), b"\n"), na_values
            )
            rows = values.reshape(len(batch), len(numeric_range) + 1)
        except ValueError:
            return None
        if (rows[:, -1] != float(_ROW_SENTINEL)).any():
            return None
        blocks.append(rows[:, :-1])
    return np.concatenate(blocks), outer_lines


def _parse_float_column(content: bytes, na_values: Sequence[str]) -> Floats:
    table = csv.read_csv(
        pa.py_buffer(content),
        csv.ReadOptions(column_names=["cell"], use_threads=False),
        csv.ParseOptions(ignore_empty_lines=False, quote_char=False),
        csv.ConvertOptions(column_types={"cell": pa.float64()}, null_values=na_values),
    )
    return table["cell"].to_numpy()
