"""Missing-value markers, and detection of undeclared sentinel codes such as −999."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints, Matrix, get_column, to_dense
from vsusp.data.tables import numerals
from vsusp.data.tables.labels import to_column_name, to_label
from vsusp.data.tables.value_labels import LabelledValue, format_codes, get_aliases, is_nonresponse
from vsusp.errors import DataError, OptionError
from vsusp.linalg import matrices

MissingValues = tuple[str, ...] | Mapping[str, tuple[str, ...]] | None
"""Markers for all columns, markers by column, or None for the defaults."""

DEFAULT_MARKERS = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "null"])
"""Markers of a missing value in any column, in lower case."""
NUMERIC_MARKERS = DEFAULT_MARKERS | {
    *("none", "missing", "n.a.", "#na", "-nan", "\\n", ".", "..", "?", "-", "--", "–", "—"),
    *("#div/0!", "#value!", "#num!", "#ref!", "#null!"),
}
"""Markers in numeric columns. In a text column, ``None`` or ``-`` may be a category."""

_MIN_VALID_VALUES = 5
_NINES = [10.0**digits - 1 for digits in range(1, 10)]
_POSITIVE_SENTINELS = [*_NINES[1:], 99.9, 999.9, 9999.9, 99.99, 999.99]
_NEGATIVE_SENTINELS = [
    9.0,
    *_POSITIVE_SENTINELS,
    *(2.0**bits - less for bits in (7, 15, 31) for less in (0, 1)),
]
# Besides 99 for "not asked", surveys use 98, 97, 88 and 77 for other reasons.
_NONRESPONSE_CODES = [other for n in _NINES for other in (n - 1, n - 2, n / 9 * 8, n / 9 * 7)]


def as_missing_values(option: Any) -> MissingValues:
    """Normalise ``option`` to strings, so that -999, -999.0 and "-999" are one marker."""
    if isinstance(option, Mapping):
        return {to_column_name(name): _to_marker_strings(values) for name, values in option.items()}
    return None if option is None else _to_marker_strings(option)


def _to_marker_strings(option: Any) -> tuple[str, ...]:
    values = (
        list(option) if isinstance(option, Iterable) and not isinstance(option, str) else [option]
    )
    if any(isinstance(value, Iterable) and not isinstance(value, str) for value in values):
        raise OptionError(
            "missing_values must be a list of values, or a mapping from columns to such lists.",
            option="missing_values",
        )
    return tuple(filter(None, (to_label(value) for value in values if value is not None)))


@attrs.frozen(slots=False)
class MissingMarkers:
    """The missing-value markers of one column. An empty cell is always missing.

    Attributes:
        listed: The user's markers, which replace the defaults in text columns.
        is_per_column: Whether ``listed`` was given for this column alone.
    """

    listed: tuple[str, ...] | None = None
    is_per_column: bool = False

    @classmethod
    def from_option(cls, option: MissingValues, name: str) -> MissingMarkers:
        return cls(option.get(name), name in option) if isinstance(option, Mapping) else cls(option)

    def matches_cell(self, cell: Any) -> bool:
        """Return whether ``cell`` is listed by its text, its value label or its code."""
        return any(map(self.is_listed, get_aliases(cell)))

    def validate_codes(self, name: str, cells: Iterable[LabelledValue]) -> None:
        """Raise a `DataError` if column ``name`` has unlisted ``cells`` that are missing codes.

        An empty list accepts every code. A per-column list accepts those without a nonresponse
        label.
        """
        unlisted = [
            cell
            for cell in cells
            if cell.is_missing_code
            and not self.matches_cell(cell)
            and (is_nonresponse(cell.value_label) or not self.is_per_column)
        ]
        if not unlisted or self.listed == ():
            return
        unlisted.sort(key=lambda cell: cell.codes)
        listed = [*(self.listed or ())] if self.is_per_column else []
        listed += [to_label(code) for cell in unlisted for code in cell.codes]
        raise DataError(
            f"Column {name!r} has {format_codes(unlisted)}, labelled like missing values. If they "
            f"are missing, list the codes or the labels: missing_values={{{name!r}: {listed}}}. "
            f"If they are valid values, pass missing_values={{{name!r}: []}}.",
            option="missing_values",
        )

    def is_listed(self, text: str) -> bool:
        return not text or text in (self.listed or ())

    def matches_text(self, text: str) -> bool:
        return text.lower() in DEFAULT_MARKERS if self.listed is None else self.is_listed(text)

    def matches_numeric(self, text: str) -> bool:
        return text.lower() in NUMERIC_MARKERS or self.is_listed(text)

    @cached_property
    def codes(self) -> list[float]:
        """The numeric markers."""
        return [
            parsed[0] for text in self.listed or () if (parsed := numerals.parse_number(text, "."))
        ]

    def mask_codes(self, values: Any) -> Any:
        """Replace `codes` in ``values`` with NaN. Return the same array if it contains none."""
        if not self.codes:
            return values
        codes = np.array(self.codes, values.dtype if values.dtype.kind == "f" else float)
        is_code = np.isin(values, codes, kind="sort")
        return np.where(is_code, np.float32(np.nan), values) if is_code.any() else values


def mask_missing_codes(X: Matrix, names: Sequence[str], option: MissingValues) -> Matrix:
    """Replace the numeric markers that ``option`` lists for each column of ``X`` with NaN."""
    if not isinstance(option, Mapping):
        return _mask_matrix(X, MissingMarkers(option))
    has_codes = np.array(
        [bool(MissingMarkers.from_option(option, name).codes) for name in names], bool
    )
    if not has_codes.any():
        return X
    columns = [
        MissingMarkers.from_option(option, names[index]).mask_codes(get_column(X, index))
        for index in np.flatnonzero(has_codes).tolist()
    ]
    return matrices.interleave_columns(
        X[:, np.flatnonzero(~has_codes)], np.stack(columns, axis=1), has_codes
    )


def _mask_matrix(X: Matrix, markers: MissingMarkers) -> Matrix:
    if isinstance(X, np.ndarray):
        return markers.mask_codes(X)
    if 0 in markers.codes:
        raise OptionError(
            "The zeros of a sparse matrix cannot be missing.", option="missing_values"
        )
    data = markers.mask_codes(X.data)
    return X if data is X.data else type(X)((data, X.indices, X.indptr), shape=X.shape)


def describe_suspected_sentinel(
    X: Matrix, bounds: Floats, names: Sequence[str], rows: Ints, option: MissingValues
) -> str | None:
    """Return a message about the first probable missing-value code, such as −999, or None.

    Args:
        X: Numeric columns.
        bounds: Their minima and maxima, with shape (2, p).
        names: Their names.
        rows: The number of each row, for the message.
        option: An empty list disables the check, and a per-column list disables it for that column.
    """
    if option == ():
        return None
    for index, is_sentinel in _find_sentinels(X, bounds):
        if not (isinstance(option, Mapping) and names[index] in option):
            code = to_label(round(float(to_dense(X[:, [index]])[is_sentinel.argmax(), 0]), 2))
            return (
                f"Column {names[index]!r} has {code} in {is_sentinel.sum():,} of {len(rows):,} "
                f"rows (first in row {rows[is_sentinel.argmax()]}), far from its other values. "
                "If that stands for a missing value, list it in missing_values. If it is real, "
                f"say that the column has no codes: missing_values={{{names[index]!r}: []}}."
            )
    return None


def _find_sentinels(X: Matrix, bounds: Floats) -> Iterator[tuple[int, Any]]:
    """Yield (column index, row mask) where a column's extreme is a conventional sentinel.

    All other values must be less than half as far from zero in that direction.
    """
    dtype = X.dtype if X.dtype.kind == "f" else float
    for sign, maxima, sentinels in (
        (-1, -bounds[0], _NEGATIVE_SENTINELS),
        (1, bounds[1], _POSITIVE_SENTINELS),
    ):
        codes = np.array(sentinels, dtype).astype(float)
        for code in np.unique(maxima[np.isin(maxima, codes)]):
            columns = np.flatnonzero(maxima == code)
            # Among thousands of skewed columns, such as counts, some maxima match by chance.
            nearby_count = np.sum((maxima > code / 2) & (maxima < 2 * code))
            if nearby_count > 5 + len(columns) * max(5, code / 30):
                continue
            related_codes = [value for value in (*codes, *_NONRESPONSE_CODES) if value > code / 2]
            for index in columns.tolist():
                values = sign * to_dense(X[:, [index]])[:, 0]
                is_sentinel, valid = values == code, values[np.isfinite(values)]
                valid = valid[~np.isin(valid, related_codes)]
                has_variation = len(valid) >= _MIN_VALID_VALUES and valid.min() < valid.max()
                # One 99 can be an ordinary outlier.
                is_single_99 = sign * code == 99 and is_sentinel.sum() == 1
                if has_variation and valid.max() < code / 2 and not is_single_99:
                    yield index, is_sentinel
