"""The template's filters."""

import math
import statistics
from collections.abc import Iterable
from typing import Any

from validation.result_tables import Row

MISSING_TEXT = "–"


def format_number(value: float | None, digits: int = 2) -> str:
    if value is None:
        return MISSING_TEXT
    return f"{value:z,.{digits}f}".replace("-", "−")


def format_with_se(row: Row, name: str, digits: int = 2) -> str:
    """Format the mean ``row[name]`` with its standard error."""
    return f"{format_number(row[name], digits)} ± {format_number(row[f'{name}_se'], digits)}"


def format_with_interval(row: Row, name: str) -> str:
    """Format the proportion ``row[name]`` with its Wilson interval."""
    lower, upper = (format_number(row[f"{name}_{end}"]) for end in ("lower", "upper"))
    return f"{format_number(row[name])} ({lower}–{upper})"


def join_words(items: Iterable[Any]) -> str:
    """Join ``items`` as "a, b and c"."""
    *others, last = [str(item) for item in items] or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def filter_rows(rows: Iterable[Row], **criteria: Any) -> list[Row]:
    """Return the rows whose values equal ``criteria``."""
    return [row for row in rows if row.items() >= criteria.items()]


def compute_ratios_to_min(rows: Iterable[Row], name: str, *baselines: str) -> list[float]:
    """Return ``row[name]`` divided by the minimum of the ``baselines`` columns, for each row."""
    return [row[name] / min(row[baseline] for baseline in baselines) for row in rows]


FILTERS = {
    "ratios_to_min": compute_ratios_to_min,
    "geometric_mean": statistics.geometric_mean,
    "n": format_number,
    "pm": format_with_se,
    "ci": format_with_interval,
    "rms": lambda values: math.hypot(*values) / math.sqrt(len(values)),
    "join_words": join_words,
    "where": filter_rows,
    "first_where": lambda rows, **criteria: filter_rows(rows, **criteria)[0],
}
