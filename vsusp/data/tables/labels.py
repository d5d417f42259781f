"""Canonical string forms of cell values and column names."""

import unicodedata
from typing import Any

import numpy as np


def to_label(value: Any) -> str:
    """Convert ``value`` to a string, normalising Unicode (NFC), whitespace and 2.0 to 2."""
    if isinstance(value, str) and value.isascii() and value.isalnum():
        return str(value)
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return " ".join(unicodedata.normalize("NFC", text).split())


def to_column_name(key: Any) -> str:
    """Convert a column ``key`` (a string, a number or a tuple of these) to its name."""
    if isinstance(key, str):
        return str(key)
    parts = key if isinstance(key, tuple) else (key,)
    values = (float(part) if isinstance(part, np.floating) else part for part in parts)
    return " ".join(filter(None, map(to_label, values)))


def make_default_names(count: int) -> tuple[str, ...]:
    """Return x1, x2, … for ``count`` unnamed columns."""
    return tuple([f"x{number}" for number in range(1, count + 1)])
