"""Infer the type of a column (numeric, boolean, categorical or date) and encode it as floats."""

import datetime
import re
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, Self

import attrs
import numpy as np

from vsusp.arrays import Bools, Floats, Ints
from vsusp.data.tables import numerals
from vsusp.data.tables.labels import to_label
from vsusp.data.tables.missing_markers import MissingMarkers
from vsusp.data.tables.value_labels import LabelledValue, get_aliases
from vsusp.errors import DataError, format_names, suggest_name

Kind = Literal["number", "boolean", "text", "category", "ordered", "date"]
ExpectedKind = Literal["number", "category", "factor", None]
"""Overrides type inference. ``"factor"`` is for a column whose levels are already known: unlike
``"category"``, it keeps missing-value markers such as ``NA``, which may be levels.
"""

UNSEEN = -1
"""The code of a level that does not occur in the training rows."""
MAX_DISCRETE_VALUES = 12
"""A column with at most this many distinct values may be categorical even if they are numerals."""

_MAX_UNITS = 4
_BOOLEAN_VALUES = {"false": 0.0, "true": 1.0}
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){1,2}"
    rf"|\d\d?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH}\.? \d\d?,? \d{{4}})(?:[T ,].*)?"
    r"|(?:\d+ days? )?\d\d?:\d\d:\d\d.*",
    re.IGNORECASE,
)
_HOURS_MINUTES = re.compile(r"\d{1,3}:[0-5]\d ?(?:[ap]\.?m\.?|h|hrs)?", re.IGNORECASE)
_TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
_NON_NUMERIC_TYPES = (str, bool, *_TIME_TYPES)


@attrs.frozen(eq=False)
class Column:
    """A column encoded as floats.

    Attributes:
        name: The column's name.
        values: Numbers, or indices into ``levels``. A missing value is NaN.
        kind: The source type. ``category`` and ``ordered`` are declared; ``text`` is inferred.
        levels: The categories that occur, in sorted or declared order.
        unit: The unit that was stripped from the numbers, such as ``kg`` or ``$``.
        level_frequencies: Relative frequencies in the training rows, which encode `UNSEEN`.
        labelled_values: The code and value label of each level that a Stata or SPSS file supplied.
    """

    name: str
    values: Floats
    kind: Kind = "number"
    levels: tuple[str, ...] = ()
    unit: str = ""
    level_frequencies: tuple[float, ...] = ()
    labelled_values: Mapping[str, LabelledValue] = attrs.field(factory=dict)

    @property
    def is_factor(self) -> bool:
        return self.kind in ("text", "category", "ordered")

    def count_levels(self) -> Ints:
        """Return the number of rows at each level."""
        codes = self.values[~np.isnan(self.values)].astype(np.int64)
        return np.bincount(codes, minlength=len(self.levels))

    def get_file_codes(self) -> Floats | None:
        """Return each row's Stata or SPSS code, or None unless each level has one numeric code."""
        if not self.levels or not self.labelled_values.keys() >= set(self.levels):
            return None
        codes = [code for level in self.levels for code in self.labelled_values[level].codes]
        if len(codes) > len(self.levels) or isinstance(codes[0], str):
            return None
        return np.array([*codes, np.nan])[np.nan_to_num(self.values, nan=-1).astype(np.int64)]

    def get_level_code(self, level: str) -> int:
        """Return the index in ``levels`` of a ``level`` that a formula names."""
        if level not in self.levels:
            hint = suggest_name(level, self.levels)
            raise DataError(f"{self.name!r} has no level {level!r}. {hint}", option="formula")
        return self.levels.index(level)

    def take_rows(self, mask: Bools) -> Self:
        """Select the rows in ``mask``, and drop unused levels."""
        subset = attrs.evolve(self, values=self.values[mask])
        if not self.is_factor:
            return subset
        levels = tuple(np.array(self.levels, object)[subset.count_levels() > 0])
        return attrs.evolve(subset, values=subset.recode(levels), levels=levels)

    def recode(self, levels: tuple[str, ...], markers: MissingMarkers | None = None) -> Floats:
        """Return each row's index in ``levels``. Other levels become NaN or `UNSEEN`."""
        code_by_level = {level: code for code, level in enumerate(levels)}
        # The other levels may identify a labelled value by its code instead of its label.
        for level, cell in self.labelled_values.items():
            for alias in get_aliases(cell):
                if alias in code_by_level and alias not in self.labelled_values:
                    code_by_level.setdefault(level, code_by_level[alias])
        lookup = [
            code_by_level.get(level, np.nan if markers and markers.matches_text(level) else UNSEEN)
            for level in self.levels
        ]
        return np.array([*lookup, np.nan])[np.nan_to_num(self.values, nan=-1).astype(np.int64)]

    def describe_unseen_levels(self, codes: Floats, rows: Ints) -> str | None:
        """Return a message clause that names the levels which `recode` made `UNSEEN`, or None."""
        if not (is_unseen := codes == UNSEEN).any():
            return None
        levels = [self.levels[int(code)] for code in np.unique(self.values[is_unseen])]
        return (
            f"Column {self.name!r} has {format_names(levels)} "
            f"(first in row {rows[is_unseen.argmax()]}), which the training rows did not"
        )

    def build_indicators(self, codes: Ints) -> Any:
        """Dummy-code the levels in ``codes``. Rows with an unseen level get `level_frequencies`."""
        indicators = self.values[:, None] == codes
        if (is_unseen := self.values == UNSEEN).any():
            return np.where(
                is_unseen[:, None], np.array([*self.level_frequencies, 0])[codes], indicators
            )
        return indicators


def read_column(
    name: str,
    raw: Any,
    rows: Ints,
    decimal: str | None,
    markers: MissingMarkers,
    expected: ExpectedKind,
) -> Column:
    """Parse ``raw``, an array or a ``Categorical``. ``rows`` holds row numbers for messages."""
    is_categorical = expected in ("category", "factor")
    if isinstance(raw, np.ndarray) and raw.dtype.kind in "biuf" and not is_categorical:
        kind: Kind = "boolean" if raw.dtype.kind == "b" else "number"
        return Column(name, markers.mask_codes(raw).astype(float), kind)
    import pandas as pd

    try:
        codes, distinct = pd.factorize(raw)
    except TypeError:
        raise DataError(
            f"Column {name!r} holds lists or other objects. Give one value per cell, or exclude it."
        ) from None
    values = distinct.tolist() if distinct.dtype.kind == "O" else list(distinct)
    factorized = _FactorizedColumn(name, codes, values, rows, markers)
    if isinstance(raw, pd.Categorical) and expected != "number":
        declared = [values[index] for index in np.argsort(distinct.codes)]
        levels = dict.fromkeys(
            to_label(cell) for cell in declared if not markers.matches_cell(cell)
        )
        return factorized.to_factor("ordered" if raw.ordered else "category", tuple(levels))
    if is_categorical:
        return factorized.to_factor(
            "category", factorized.sort_levels(keep_markers=expected == "factor")
        )
    if factorized.labelled_values and (expected == "number" or factorized.has_numbers()):
        factorized = factorized.replace_labels_with_codes()
    return factorized.infer_column(decimal, require_numeric=expected == "number")


@attrs.frozen(eq=False)
class _FactorizedColumn:
    """An object column as its ``distinct`` values, with each row's index into them in ``codes``."""

    name: str
    codes: Ints
    distinct: list[Any]
    rows: Ints
    markers: MissingMarkers

    def make_error(self, index: int, reason: str, option: str | None = None) -> DataError:
        cell, row = to_label(self.distinct[index]), self.rows[np.argmax(self.codes == index)]
        return DataError(f"Column {self.name!r} has {cell!r} in row {row}, {reason}", option=option)

    def to_factor(self, kind: Kind, levels: tuple[str, ...]) -> Column:
        code_by_level = {level: code for code, level in enumerate(levels)}
        lookup = np.array(
            [*(code_by_level.get(to_label(cell), np.nan) for cell in self.distinct), np.nan]
        )
        return Column(
            self.name, lookup[self.codes], kind, levels, labelled_values=self.labelled_values
        )

    @property
    def labelled_values(self) -> dict[str, LabelledValue]:
        return {to_label(cell): cell for cell in self.distinct if isinstance(cell, LabelledValue)}

    def has_numbers(self) -> bool:
        return any(isinstance(cell, Real) for cell in self.distinct)

    def replace_labels_with_codes(self) -> Self:
        """Return the cells of a measurement, with each labelled value as its code or NaN."""
        self.markers.validate_codes(self.name, self.labelled_values.values())
        distinct = list(self.distinct)
        for index, cell in enumerate(distinct):
            if not isinstance(cell, LabelledValue):
                continue
            is_missing = self.markers.matches_cell(cell)
            if len(cell.codes) > 1 and not is_missing:
                reason = f"which labels the codes {format_names(map(to_label, cell.codes))}."
                raise self.make_error(
                    index, f"{reason} List it in missing_values, or relabel them."
                )
            distinct[index] = "" if is_missing else cell.codes[0]
        return attrs.evolve(self, distinct=distinct)

    def sort_levels(self, keep_markers: bool = False) -> tuple[str, ...]:
        is_missing = self.markers.is_listed if keep_markers else self.markers.matches_text
        levels = {text for text in map(to_label, self.distinct) if not is_missing(text)}
        levels -= {
            level for level, cell in self.labelled_values.items() if self.markers.matches_cell(cell)
        }
        return tuple(sorted(levels, key=_get_level_sort_key))

    def infer_column(self, decimal: str | None, require_numeric: bool) -> Column:
        """Infer the column's type and parse it. With ``require_numeric``, text is an error."""
        values, texts = self._split_numbers_and_texts()
        is_boolean = texts and all(text.lower() in _BOOLEAN_VALUES for text in texts.values())
        if is_boolean and np.isin(values[~np.isnan(values)], (0, 1)).all():
            values[list(texts)] = [_BOOLEAN_VALUES[text.lower()] for text in texts.values()]
            return Column(self.name, values[self.codes], "boolean")

        has_comma = any("," in text for text in texts.values())
        mark = decimal or (numerals.infer_decimal_mark(texts.values()) if has_comma else ".")
        units, unparsed = {}, {}
        for index, text in texts.items():
            is_time = isinstance(self.distinct[index], _TIME_TYPES)
            if not is_time and (parsed := numerals.parse_number(text, mark or ".")):
                values[index], units[index] = parsed
            else:
                unparsed[index] = text
        values = self.markers.mask_codes(values)
        if not require_numeric and (
            kind := self._infer_non_numeric_kind(values[:-1], units, unparsed)
        ):
            if kind == "date":
                return Column(self.name, np.full(len(self.codes), np.nan), kind)
            return self.to_factor(kind, self.sort_levels())

        factor_hint = f", or list {self.name!r} in factors if these are categories" * (
            not require_numeric
        )
        for index in unparsed:
            remedy = f"Correct it, leave it blank or list it in missing_values{factor_hint}."
            raise self.make_error(index, f"where a number is expected. {remedy}")
        for index in units if mark is None else ():
            if numerals.is_ambiguous(texts[index]):
                raise self.make_error(
                    index, f"whose {numerals.AMBIGUOUS_DECIMAL_MESSAGE}", option="decimal"
                )
        unit = next(filter(None, units.values()), "")
        for index in np.flatnonzero(np.abs(values) > 0).tolist() if unit else ():
            if numerals.normalize_unit(units.get(index, "")) != numerals.normalize_unit(unit):
                remedy = f"Write them all in one unit{factor_hint}."
                raise self.make_error(index, f"among values in {unit}. {remedy}")
        return Column(self.name, values[self.codes], unit=unit)

    def _split_numbers_and_texts(self) -> tuple[Floats, dict[int, str]]:
        values = np.full(len(self.distinct) + 1, np.nan)  # The last is for code -1, missing.
        texts = {}
        for index, cell in enumerate(self.distinct):
            if not isinstance(cell, _NON_NUMERIC_TYPES) and isinstance(cell, Real | Decimal):
                values[index] = float(cell) if abs(cell) < 1e308 else np.inf  # type: ignore[operator]
            elif isinstance(cell, complex | np.complexfloating):
                reason = "a complex number. Give its real and imaginary parts as columns."
                raise self.make_error(index, reason)
            elif not self.markers.matches_numeric(text := to_label(cell)):
                texts[index] = text
        return values, texts

    def _infer_non_numeric_kind(
        self, values: Floats, units: dict[int, str], unparsed: dict[int, str]
    ) -> Kind | None:
        """Return "text" or "date", or None for a numeric column, which may have invalid cells."""
        counts = np.bincount(self.codes + 1, minlength=len(values) + 1)[1:]
        is_number = ~np.isnan(values)
        n_values, n_text_rows = is_number.sum() + len(unparsed), counts[[*unparsed]].sum()
        is_discrete = n_values <= min(
            MAX_DISCRETE_VALUES, (n_text_rows + counts[is_number].sum()) / 2
        )

        # Suffixes are units if they are few and consistent, unlike those of 2A, 3rd or "1 week".
        suffixes = {
            i: numerals.normalize_unit(u)
            for i, u in units.items()
            if numerals.is_alphabetic_unit(u)
        }
        unit_keys = set(suffixes.values())
        are_codes = all(re.fullmatch(r"\d+[A-Za-z]", to_label(self.distinct[i])) for i in suffixes)
        has_one_unit = len(unit_keys) == 1 and len(suffixes) == n_values and not are_codes
        are_names = len(unit_keys) > _MAX_UNITS and 2 * len(suffixes) > n_values
        are_identifiers = are_codes and len(suffixes) == counts.sum() > MAX_DISCRETE_VALUES
        if (
            are_names
            or (are_identifiers and "".join(units.values()).isupper())
            or (unit_keys and is_discrete and not has_one_unit)
        ):
            return "text"
        if not unparsed:
            return None
        numbers = values[is_number]
        if is_discrete and all(map(numerals.is_range, unparsed.values())):
            return "text" if (numbers == np.round(numbers)).all() else None
        # Count distinct numbers too, since most rows may be below a detection limit.
        is_continuous = len(numbers) > (
            MAX_DISCRETE_VALUES if (numbers == np.round(numbers)).all() else 2
        )
        if n_text_rows <= counts[is_number].sum() or (
            is_continuous and len(numbers) > len(unparsed)
        ):
            return None
        # A few repeated values such as 08:00 or 1:20 are levels: scheduled times, or ratios.
        dates = [
            index
            for index, text in unparsed.items()
            if isinstance(self.distinct[index], _TIME_TYPES)
            or _DATE.fullmatch(text)
            or (not is_discrete and _HOURS_MINUTES.fullmatch(text))
        ]
        return "date" if 2 * counts[dates].sum() > n_text_rows else "text"


def _get_level_sort_key(level: str) -> tuple[float, str]:
    value, unit = numerals.parse_number(level, ".") or (np.inf, "")
    return np.inf if numerals.is_alphabetic_unit(unit) else value, level
