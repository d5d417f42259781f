"""Format numbers, names and tables as terminal-safe plain text."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from rich.cells import cell_len

from vsusp.errors import OptionError
from vsusp.options import is_integer

MAX_ROWS = 20
MAX_NAME_LENGTH = 40

_HEADINGS = {
    "count": "Number of variables",
    "elpd_difference": "elpd, less the full model's",
    "excess_error": "Excess error (share of noise)",
    "explained": "Share of variation explained",
    "inclusion": "Inclusion probability",
    "median_abs": "Median absolute coefficient",
    "size": "Number of variables",
    "unshrunk": "Probability that κ < ½",
}

# Control characters, line separators, bidirectional overrides and lone surrogates.
_CONTROL_CODES = [*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in [*_CONTROL_CODES, *range(0xD800, 0xE000)]}


def escape_control_characters(text: object) -> str:
    """Replace each character of ``text`` that a terminal interprets with its escape sequence."""
    return str(text).translate(_ESCAPES)


def truncate_middle(text: object, max_length: int = MAX_NAME_LENGTH) -> str:
    """Escape ``text`` and elide its middle, since long names often differ only at one end."""
    escaped = escape_control_characters(text)
    tail_length = (max_length - 1) // 2
    return (
        escaped
        if len(escaped) <= max_length
        else f"{escaped[: max_length - 1 - tail_length]}…{escaped[-tail_length:]}"
    )


def format_number(value: float, digits: int = 3) -> str:
    """Format ``value`` to ``digits`` significant digits, and NaN as ``n/a``."""
    if math.isnan(value):
        return "n/a"
    if 10**digits - 0.5 <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}".rstrip(".") if value else "0"


def format_common_precision(values: Any) -> list[str]:
    """Round ``values`` alike: to 3 digits of the largest, or more if their range is narrow."""
    largest = np.abs(values).max() or 1.0
    scale = np.clip(10 * np.ptp(values) or largest, 1e-9 * largest, largest)
    are_integers = (values == np.round(values)).all()
    decimals = 0 if are_integers else 2 - int(np.floor(np.log10(scale)))
    grouping = "," if largest >= 10_000 else ""  # Four digits may be a year.
    spec = f"{grouping}.{max(decimals, 0)}f" if 1e-4 <= largest < 1e12 else ".12g"
    # "0" is reserved for an exact zero, which indicates that some draws exclude the variable.
    return [
        format(round(float(value), decimals) + 0.0, spec) if abs(value) > 1e-9 * largest else "0"
        for value in values
    ]


def format_percentages(probabilities: Any) -> list[str]:
    """Format as percentages, adding decimals if all would be equal or any would be 0 or 100."""
    values = 100 * np.asarray(probabilities)
    for decimals in range(4):
        rounded = np.round(values, decimals)
        are_distinct, are_interior = np.ptp(rounded) > 0, ((rounded > 0) & (rounded < 100)).all()
        if (are_distinct or len(values) == 1) and (are_interior or decimals):
            break
    resolution = 10.0**-decimals
    return [
        ("under " if value < resolution else "over " if value > 100 - resolution else "")
        + f"{np.clip(value, resolution, 100 - resolution):.{decimals}f}%"
        for value in rounded
    ]


def format_count(count: int, noun: str) -> str:
    """Format ``count`` with a pluralised ``noun``: ``1 variable``, ``4,088 variables``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_cell(value: Any, spec: str | None = None) -> str:
    """Format one table cell. ``spec`` is a format specification for numbers, such as ``".3f"``."""
    if value is None:
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, Real):
        return escape_control_characters(value)
    if spec and not math.isnan(value):
        return format(value, spec)
    return f"{value:,}" if isinstance(value, Integral) else format_number(float(value))


def is_numeric(values: Any) -> bool:
    """Return whether a column contains numbers, and so is right-aligned."""
    return any(isinstance(value, Real) and not isinstance(value, bool) for value in values)


def limit_rows(rows: Any, max_rows: int | None) -> Any:
    """Return the first ``max_rows`` rows (all for None), validating the public option ``most``."""
    if not (max_rows is None or (is_integer(max_rows) and max_rows >= 1)):
        raise OptionError(f"most must be a whole number, 1 or more, or None, not {max_rows!r}.")
    return rows[:max_rows]


def format_table(
    columns: Mapping[str, Sequence[Any] | np.ndarray],
    *,
    max_rows: int | None = MAX_ROWS,
    formats: Mapping[str, str] | None = None,
) -> str:
    """Align named columns of equal length under their headings.

    Args:
        columns: Text, booleans or numbers. Text in the first column is truncated.
        max_rows: The number of rows shown, or None for all. A last line counts the omitted rows.
        formats: A format for the numbers of some columns, such as ``{"R-hat": ".3f"}``.
    """
    aligned: list[list[str]] = []
    for heading, values in columns.items():
        visible = limit_rows(values, max_rows)
        cells = [
            escape_control_characters(heading),
            *(format_cell(v, (formats or {}).get(heading)) for v in visible),
        ]
        aligned.append(
            _pad_cells(cells if aligned else [*map(truncate_middle, cells)], is_numeric(visible))
        )
    lines = ["  ".join(row).rstrip() for row in zip(*aligned, strict=True)]
    omitted_count = len(next(iter(columns.values()), ())) - len(lines[1:])
    return "\n".join([*lines, *format_omitted_rows(omitted_count)])


class Section(NamedTuple):
    """A section of a summary: a table, lines of text below it, or both."""

    columns: Mapping[str, Any] = {}
    lines: Sequence[str] = ()

    @property
    def formats(self) -> dict[str, str]:
        return {name: ".3f" for name in self.columns if name.startswith(("inclusion", "probab"))}

    @property
    def has_rows(self) -> bool:
        return any(map(len, self.columns.values()))


def format_omitted_rows(count: int) -> list[str]:
    """Return the line that reports ``count`` omitted rows, or no line for zero."""
    return [f"… and {count:,} more"] if count else []


def format_sections(sections: Sequence[Section]) -> str:
    """Join the non-empty ``sections`` with blank lines."""
    parts = []
    for section in sections:
        rows = [
            format_table(section.columns, max_rows=None, formats=section.formats)
        ] * section.has_rows
        parts.append(
            "\n".join([*rows, *(escape_control_characters(line) for line in section.lines if line)])
        )
    return "\n\n".join(filter(None, parts))


def _pad_cells(cells: list[str], align_right: bool) -> list[str]:
    widths = [cell_len(text) for text in cells]
    max_width = max(widths)
    paddings = [" " * (max_width - width) for width in widths]
    return [
        pad + text if align_right else text + pad for text, pad in zip(cells, paddings, strict=True)
    ]


def format_heading(key: str) -> str:
    """Convert a result key, such as ``median_abs``, to an axis label or a column heading."""
    words = escape_control_characters(key).replace("_", " ")
    return _HEADINGS.get(key, words[:1].upper() + words[1:])


def join_phrases(items: Sequence[str], max_count: int = 8, conjunction: str = "and") -> str:
    """Join ``items`` as ``a, b and c``, replacing those beyond ``max_count`` with their count."""
    parts = (
        [*items[:max_count], f"{len(items) - max_count:,} more"]
        if len(items) > max_count + 1
        else [*items]
    )
    return f" {conjunction} ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
