"""Read delimited text (CSV, TSV), optionally compressed."""

import bz2
import codecs
import csv
import gzip
import io
import itertools
import lzma
import math
import re
import warnings
from collections.abc import Callable, Iterator
from typing import IO, Any, Self

import attrs
import pandas as pd
from charset_normalizer import from_bytes

from vsusp.data.files import layout, wide
from vsusp.data.files.request import ReadRequest
from vsusp.data.tables import numerals
from vsusp.data.tables.missing_markers import MissingValues
from vsusp.errors import DataError

_DECOMPRESS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
}
_ENCODING_PENALTIES = {
    "utf_8": -math.inf,
    "utf_16": -math.inf,
    "cp1252": 0.0,
    "gb18030": 0.5,
    "cp1251": 0.51,
}
"""The candidate encodings, each with the penalty that is added to charset-normalizer's mess ratio.

Bytes are almost never valid UTF-8 or UTF-16 by chance. A table of numbers with a few accented
letters often has a lower mess ratio in the wrong encoding, so Windows-1252 wins unless it is far
worse. GB18030 includes GBK.
"""
_ENCODING_SAMPLE_BYTES = 65_536
_MESS_RATIO_TOLERANCE = 0.1
NA_VALUES = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
_MIN_WIDE_COLUMNS = 500
_HEAD_CHARACTERS = 200_000

NumberedRecords = list[tuple[int, layout.Record]]


@attrs.frozen
class TextFile:
    """A file's decompressed content in memory, which can be read repeatedly."""

    name: str
    content: bytes
    encoding: str

    @classmethod
    def from_request(cls, request: ReadRequest) -> Self:
        content = _DECOMPRESS.get(request.path.suffix.lower(), bytes)(request.path.read_bytes())
        content = content.removeprefix(codecs.BOM_UTF8)
        encoding = request.options.encoding or _detect_encoding(content, request)
        return cls(request.name, content, encoding)

    def open_stream(self, skip_lines: int = 0) -> IO[str]:
        stream = io.TextIOWrapper(io.BytesIO(self.content), self.encoding)
        for _ in range(skip_lines):
            stream.readline()
        return stream

    def read_head(self) -> list[str]:
        lines, size = list[str](), 0
        for line in itertools.islice(self.open_stream(), layout.HEAD_ROWS):
            lines.append(line if lines else line.lstrip("\ufeff"))
            size += len(line)
            if size > _HEAD_CHARACTERS and len(line) < size / 4:
                break
        return lines


def read_delimited(request: ReadRequest) -> pd.DataFrame:
    text = TextFile.from_request(request)
    try:
        head = text.read_head()
        if any("\0" in line for line in head):
            raise UnicodeError
        separator = request.options.separator or layout.find_separator(head)
        try:
            return _parse_table(text, head, separator, request)
        except DataError, csv.Error:
            _validate_quotes(text, separator)
            raise
    except UnicodeError:
        expected = request.options.encoding or "UTF-8, UTF-16, Windows-1252, Windows-1251 or GBK"
        raise DataError(
            f"{text.name!r} is not {expected} text. Save it as UTF-8, or pass its encoding.",
            option="encoding",
        ) from None


def _detect_encoding(content: bytes, request: ReadRequest) -> str:
    """Choose among charset-normalizer's matches, and add a note if the choice is uncertain."""
    matches = from_bytes(
        content,
        steps=1,  # Several chunks would average away a header above rows of numbers.
        chunk_size=_ENCODING_SAMPLE_BYTES,
        threshold=100,  # The default is meant for prose, and rejects correctly decoded tables.
        cp_isolation=list(_ENCODING_PENALTIES),
        preemptive_behaviour=False,
    )
    mess = {name: match.chaos for match in matches for name in match.could_be_from_charset}
    encoding = min(mess, key=lambda name: mess[name] + _ENCODING_PENALTIES[name], default="utf_8")
    if not encoding.startswith("utf") and (
        encoding != "cp1252" or mess[encoding] > min(mess.values()) + _MESS_RATIO_TOLERANCE
    ):
        request.notes.append(
            f"Read {request.name!r} with the detected encoding {encoding!r}. "
            "Pass encoding to confirm or override it."
        )
    return encoding


def _parse_table(
    text: TextFile, head: list[str], separator: str, request: ReadRequest
) -> pd.DataFrame:
    if not (records := layout.parse_records(head, separator)):
        raise DataError(f"{text.name!r} is empty.")
    rows = [fields for _, fields in records]
    header = layout.find_header(rows)
    skip_lines, body = records[header][0], records[header + 1 :]
    names = _pad_header(layout.build_column_names(rows, header), body, text.name)
    request.decimal = request.decimal or _detect_decimal_mark(text, skip_lines, body, separator)

    parser = _BodyParser(
        text.name, separator, request.decimal or ".", request.options.missing_values
    )
    text_indices = {index for index, name in enumerate(names) if name in request.text_columns}
    frame = None
    if len(names) >= _MIN_WIDE_COLUMNS and request.decimal != "," and body:
        frame = parser.parse_wide(
            text.open_stream(skip_lines), len(names), text_indices, body[0][1]
        )
    if frame is None:
        frame = parser.parse_general(lambda: text.open_stream(skip_lines), len(names), text_indices)
    if b'"' in text.content and skip_lines + len(frame) < _count_lines(text.content):
        _validate_quotes(text, separator)
    return layout.clean_frame(frame, names, request)


def _count_lines(content: bytes) -> int:
    terminator = b"\n" if b"\n" in content else b"\r"
    return content.count(terminator) + (not content.endswith(terminator))


@attrs.frozen
class _BodyParser:
    """Parses the rows below the header. Columns in ``text_indices`` are read as strings."""

    file_name: str
    separator: str
    decimal: str
    missing_values: MissingValues

    def parse_wide(
        self, lines: IO[str], width: int, text_indices: set[int], first_row: layout.Record
    ) -> pd.DataFrame | None:
        """Parse a wide file quickly. Return None unless text occurs only in outer columns."""
        is_literal = numerals.FLOAT_LITERAL.fullmatch
        non_numeric = {
            i for i, cell in enumerate(first_row) if not (is_literal(cell) or cell in NA_VALUES)
        }
        non_numeric |= text_indices
        start = 1 + max((i for i in non_numeric if i < width / 2), default=-1)
        numeric_range = range(start, min((i for i in non_numeric if i >= width / 2), default=width))
        if 2 * len(numeric_range) < width:
            return None
        if not (
            split := wide.parse_numeric_block(
                lines, self.separator, width, numeric_range, NA_VALUES
            )
        ):
            return None
        values, outer_lines = split
        middle = pd.DataFrame(values, columns=numeric_range, copy=False)
        if not non_numeric:
            return middle
        outer_indices = {i + 1 if i < start else i + 1 - len(numeric_range) for i in text_indices}
        outer = self.parse_general(
            lambda: io.StringIO("\n".join(outer_lines)),
            1 + width - len(numeric_range),
            outer_indices,
        )
        if len(outer) != len(middle):
            return None
        return pd.concat([outer.iloc[:, 1 : 1 + start], middle, outer.iloc[:, 1 + start :]], axis=1)

    def parse_general(
        self, open_lines: Callable[[], IO[str]], width: int, text_indices: set[int]
    ) -> pd.DataFrame:
        frame = self._read_csv(
            open_lines(), width, dtype=dict.fromkeys(text_indices, str), na_values=NA_VALUES
        )
        if self.missing_values is not None:
            # In text columns, the user's markers replace the defaults.
            text_columns = [label for label, dtype in frame.dtypes.items() if dtype.kind == "O"]
            if text_columns:
                options = {"usecols": text_columns, "dtype": str, "na_values": [""]}
                frame[text_columns] = self._read_csv(open_lines(), width, **options)
        return frame

    def _read_csv(self, lines: IO[str], width: int, **options: Any) -> pd.DataFrame:
        try:
            # With low_memory, a column may mix numbers and text, which read_column handles.
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                return pd.read_csv(
                    lines,
                    sep=self.separator,
                    decimal=self.decimal,
                    names=range(width),
                    index_col=False,
                    keep_default_na=False,
                    skipinitialspace=True,
                    # Its chunks of a wide file have very few rows.
                    low_memory=width < _MIN_WIDE_COLUMNS,
                    **options,
                )
        except UnicodeError:
            raise
        except (ValueError, OverflowError) as error:
            cause = str(error).removeprefix("Error tokenizing data. C error: ").strip()
            raise DataError(
                f"Cannot read {self.file_name!r}: {cause}, counting from below the header. "
                "Check the quotes and delimiters there."
            ) from None


def _validate_quotes(text: TextFile, separator: str) -> None:
    """Raise a `DataError` if an unclosed quote joins two complete rows.

    A valid multiline cell differs in that its lines do not each have the full number of fields.
    """
    counts = sorted(line.count(separator) for line in text.read_head())
    median_count = max(1, counts[len(counts) // 2]) if counts else 1
    delimiter = re.escape(separator)
    closed_field = rf' *"(?:[^"]|"")*"(?!")[^{delimiter}]*|(?! *")[^{delimiter}]*'
    open_quote = re.compile(rf'(?:(?>{closed_field}){delimiter})*+ *"(?:[^"]|"")*+')
    in_quotes = False
    for number, (line, next_line) in enumerate(itertools.pairwise(text.open_stream()), 1):
        if '"' not in line:
            continue
        was_in_quotes, in_quotes = in_quotes, bool(open_quote.fullmatch('"' * in_quotes + line))
        are_complete = min(line.count(separator), next_line.count(separator)) >= median_count
        if (
            in_quotes
            and not was_in_quotes
            and are_complete
            and layout.has_number(next_line.split(separator))
        ):
            raise DataError(
                f"Line {number:,} of {text.name!r} has a quote that is not closed, so the rows "
                "below it would run into one cell. Remove the quote, or close it."
            ) from None


def _pad_header(names: list[str], body: NumberedRecords, file_name: str) -> list[str]:
    """Return one name per field, adding an empty one for row names or a trailing delimiter."""
    width = len(names)
    overlong = [(line, fields) for line, fields in body if any(fields[width:])]
    first_fields = {fields[0] for _, fields in body}
    has_extra_field = all(len(fields) == width + 1 for _, fields in body)
    if overlong and has_extra_field and len(first_fields) == len(body):
        return ["", *names]
    if overlong:
        line, fields = overlong[0]
        raise DataError(
            f"Line {line} of {file_name!r} has {len(fields)} fields, but the header has {width}. "
            "Put quotes around a value that holds the delimiter, or pass separator.",
            option="separator",
        )
    return names + [""] * (max((len(fields) for _, fields in body), default=0) - width)


def _detect_decimal_mark(
    text: TextFile, skip_lines: int, body: NumberedRecords, separator: str
) -> str | None:
    """Infer the decimal mark from the first rows or, if they are ambiguous, from the whole file.

    Raise a `DataError` if only ambiguous numbers such as 4.391 occur, unless ``separator`` is a
    comma or a space, which implies a decimal point.
    """
    step = 1 + sum(len(fields) for _, fields in body) // 2000
    mark = numerals.infer_decimal_mark(cell for _, fields in body for cell in fields[::step])
    if mark or separator in ", " or not (b"." in text.content or b"," in text.content):
        return mark
    ambiguous = None
    for line, cell in _iter_decimal_candidates(text, skip_lines, body, separator):
        if mark := numerals.infer_decimal_mark([cell]):
            return mark
        if not ambiguous and numerals.is_ambiguous(cell):
            ambiguous = line, cell
    if ambiguous:
        problem = f"Line {ambiguous[0]} of {text.name!r} has {ambiguous[1]!r}"
        raise DataError(f"{problem}, whose {numerals.AMBIGUOUS_DECIMAL_MESSAGE}", option="decimal")
    return None


def _iter_decimal_candidates(
    text: TextFile, skip_lines: int, body: NumberedRecords, separator: str
) -> Iterator[tuple[int, str]]:
    """Yield (line, cell) for cells with a point or comma: in ``body``, then numbers in the file."""
    for line, fields in body:
        yield from ((line, cell) for cell in fields if "." in cell or "," in cell)
    field_char = f'[^{re.escape(separator)}"\\n]'
    number = re.compile(rf"(?<!{field_char})-?\d++[.,]\d++(?!{field_char})")
    for line, content in enumerate(text.open_stream(skip_lines), skip_lines + 1):
        if "." in content or "," in content:
            yield from ((line, cell) for cell in number.findall(content))
