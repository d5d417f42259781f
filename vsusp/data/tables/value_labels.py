"""Cells of Stata and SPSS files, which have both a code and a value label."""

import re
from collections.abc import Iterable
from typing import Any, Self

from vsusp.data.tables.labels import to_label

_NONRESPONSE = re.compile(
    r"\b(refus(ed|al)|declined|prefer not|(do ?n[o'’]?t|does ?n[o'’]?t) (know|apply|remember)"
    r"|no (answer|response|data)|not (applicable|asked|answered|ascertained|available|stated"
    r"|reported|recorded|known|in universe)|inapplicable|unknown|missing|skip(ped)?)\b"
    r"|^(dk|na|n/a|dk/na|iap|niu)$",
    re.IGNORECASE,
)


class LabelledValue(str):
    """A cell's text, with the code that its file stores.

    The metadata is on the cell, so it survives when a data frame is sliced, renamed or split
    into ``X`` and ``y``.

    Attributes:
        codes: The stored values, in ascending order. There are several if they share one label.
        value_label: The label. It is also the text, unless the column is identified by its codes.
        is_missing_code: Whether the code probably stands for a missing value.
    """

    codes: tuple[Any, ...]
    value_label: str
    is_missing_code: bool

    def __new__(
        cls,
        text: str,
        codes: tuple[Any, ...] = (),
        value_label: str = "",
        is_missing_code: bool = False,
    ) -> Self:
        cell = super().__new__(cls, text)
        cell.codes, cell.value_label, cell.is_missing_code = codes, value_label, is_missing_code
        return cell


def get_aliases(cell: Any) -> tuple[str, ...]:
    """Return the texts that identify ``cell``: its own, then any value label and codes."""
    if not isinstance(cell, LabelledValue):
        return (to_label(cell),)
    return tuple(filter(None, map(to_label, (cell, cell.value_label, *cell.codes))))


def is_nonresponse(value_label: str) -> bool:
    """Return whether ``value_label`` gives a reason for a missing value, such as "Refused"."""
    return bool(_NONRESPONSE.search(value_label))


def format_codes(cells: Iterable[LabelledValue]) -> str:
    """Format ``cells`` for a message, as in ``97 ('Refused'), 98 ('Not asked')``."""
    return ", ".join(
        to_label(code) + (f" ({cell.value_label!r})" if cell.value_label else "")
        for cell in cells
        for code in cell.codes
    )
