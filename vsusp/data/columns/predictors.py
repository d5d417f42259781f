"""The predictor columns of a table as one matrix, with a factor as one column of level codes."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from vsusp.arrays import Bools, Floats, Ints, Matrix, get_column, to_dense
from vsusp.data.tables import missing_markers
from vsusp.data.tables.columns import Column, ExpectedKind
from vsusp.data.tables.table import Table
from vsusp.errors import DataError, format_names
from vsusp.linalg import matrices

Levels = Mapping[str, tuple[str, ...]]

_INDEX_HEADERS = ("", "Unnamed: 0")


def read_columns(
    table: Table,
    names: Sequence[str],
    expected: Mapping[str, ExpectedKind],
    default: ExpectedKind = None,
) -> dict[str, Column]:
    """Parse the named columns that are not stored as numbers, or that ``expected`` lists."""
    indices = table.find_columns(names)
    needs_parsing = ~table.is_numeric[indices]
    if expected:
        needs_parsing |= np.array([name in expected for name in names], bool)
    selected = [names[index] for index in np.flatnonzero(needs_parsing).tolist()]
    return {
        name: table.parse_values(name, cells, expected.get(name, default))
        for name, cells in zip(selected, table.iter_columns(indices[needs_parsing]), strict=True)
    }


def drop_unusable_columns(
    table: Table, names: Sequence[str], parsed: dict[str, Column], notes: list[str]
) -> tuple[tuple[str, ...], dict[str, Column]]:
    """Drop dates, identifiers and row numbers. Return the remaining ``names`` and ``parsed``."""
    unusable = {
        "dates or times; turn them into numbers to use them": [
            name for name, column in parsed.items() if column.kind == "date"
        ],
        "identifiers (text that seldom repeats); list one in factors to use it": [
            name for name, column in parsed.items() if _is_identifier(column)
        ],
        "row numbers": [
            name
            for name in names[:1]
            if name in _INDEX_HEADERS
            and name not in parsed
            and _is_row_number(table.parse_column(name))
        ],
    }
    dropped: set[str] = set()
    for reason, matches in unusable.items():
        if matches:
            notes.append(f"Left out {format_names(matches)}: {reason}.")
            dropped.update(matches)
    parsed = {name: column for name, column in parsed.items() if name not in dropped}
    for name, column in parsed.items():
        normalized_counts = Counter(_normalize_level(level) for level in column.levels)
        if similar := [
            level for level in column.levels if normalized_counts[_normalize_level(level)] > 1
        ]:
            notes.append(
                f"In {name!r}, {format_names(similar)} look alike but count as separate levels."
            )
        # Listing only codes in missing_values disables the default markers, perhaps by accident.
        markers = table.get_markers(name)
        marker_levels = [
            level for level in column.levels if level.lower() in missing_markers.DEFAULT_MARKERS
        ]
        if marker_levels and markers.codes and column.kind == "text":
            notes.append(
                f"In {name!r}, {format_names(marker_levels)} is a level: missing_values omits it."
            )
    return tuple([name for name in names if name not in dropped] if dropped else names), parsed


def _normalize_level(level: str) -> str:
    return unicodedata.normalize("NFKC", level).casefold().rstrip(".,;")


def _is_identifier(column: Column) -> bool:
    if not column.is_factor:
        return False
    n_levels, n_values = len(column.levels), int(column.count_levels().sum())
    if column.kind != "text":
        return n_levels == n_values > 20
    return n_levels == n_values > 2 or n_levels > max(20, n_values / 2)


def _is_row_number(column: Column) -> bool:
    return bool((column.values % 1 == 0).all()) and len(set(column.values)) == len(column.values)


def set_reference_level(column: Column, reference: str | None = None) -> Column:
    """Relevel a factor with its reference level first, and record the level frequencies.

    With three or more levels, shrinkage of treatment contrasts makes the fit depend on the
    reference. The default, the modal level, is invariant to relabelling and gives the least
    correlated contrasts. Two levels give the same fit either way, so they keep their order.
    """
    # An encoder stores only the levels, so a formula's terms must not depend on the file's codes.
    column = attrs.evolve(column, labelled_values={})
    if reference is None and len(column.levels) > 2 and column.kind != "ordered":
        reference = column.levels[find_modal_level(column)]
    if reference is not None:
        column.get_level_code(reference)
        levels = (reference, *(level for level in column.levels if level != reference))
        column = attrs.evolve(column, values=column.recode(levels), levels=levels)
    counts = column.count_levels()
    return attrs.evolve(
        column, level_frequencies=tuple((counts / max(1, int(counts.sum()))).tolist())
    )


def find_modal_level(column: Column) -> int:
    """The code of the most frequent level. Ties go to the first to appear."""
    counts = column.count_levels()
    is_modal = np.isin(column.values, np.flatnonzero(counts == counts.max()))
    return int(column.values[np.argmax(is_modal)])


@attrs.frozen(eq=False, slots=False)
class Inputs:
    """The input columns from which the design matrix is built.

    Attributes:
        values: Shape (row, input), with NaN where missing.
        names: The name of each column.
        rows: Each row's number in the user's table.
        parsed: The columns that were not stored as numbers, such as the factors.
        owns_values: Whether ``values`` is unshared, and so may be modified in place.
        indicators: Missingness indicators of shape (row, k), retained when ``values`` is filled.
    """

    values: Matrix
    names: tuple[str, ...]
    rows: Ints
    parsed: Mapping[str, Column]
    owns_values: bool = False
    indicators: Floats | None = None

    @classmethod
    def from_table(cls, table: Table, names: tuple[str, ...], parsed: Mapping[str, Column]) -> Self:
        """Assemble the columns ``names`` of ``table``, reusing those in ``parsed``."""
        is_parsed = np.zeros(len(names), bool)
        numeric_names: Sequence[str] = names
        if parsed:
            is_parsed[:] = [name in parsed for name in names]
            numeric_names = [name for name in names if name not in parsed]
        values = np.empty((len(table), 0))
        if numeric_names or not parsed:
            values = missing_markers.mask_missing_codes(
                table.get_matrix(table.find_columns(numeric_names)),
                numeric_names,
                table.missing_values,
            )
        if parsed:
            columns = [_downcast_codes(parsed[name]) for name in names if name in parsed]
            values = matrices.interleave_columns(values, np.stack(columns, axis=1), is_parsed)
        return cls(values, names, table.rows, parsed, table.returns_copy)

    @property
    def factors(self) -> dict[str, Column]:
        return {name: column for name, column in self.parsed.items() if column.is_factor}

    @property
    def levels(self) -> Levels:
        return {name: column.levels for name, column in self.factors.items()}

    @cached_property
    def index_by_name(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def _extremes(self) -> tuple[Floats, bool]:
        if not len(self.rows):
            return np.zeros((2, len(self.names))), True
        return matrices.compute_min_max(self.values)

    @property
    def extremes(self) -> Floats:
        """The minimum and maximum of each column, of shape (2, input)."""
        return self._extremes[0]

    @cached_property
    def input_indices(self) -> Ints:
        """The input index of each column in the result of `expand_factors`."""
        sizes = np.ones(len(self.names), np.int64)
        for name, column in self.factors.items():
            sizes[self.index_by_name[name]] = max(1, len(column.levels) - 1)
        return np.repeat(np.arange(len(sizes)), sizes)

    def with_indicators(self, names: Sequence[str]) -> Self:
        """A copy whose `indicators` mark the missing values of the named inputs."""
        if not names:
            return self
        values = to_dense(self.values[:, [self.index_by_name[name] for name in names]])
        return attrs.evolve(self, indicators=(~np.isfinite(values)).astype(float))

    def take(self, rows: Any) -> Self:
        """The rows that an index array or a mask selects."""
        indicators = None if self.indicators is None else self.indicators[rows]
        return attrs.evolve(
            self, values=self.values[rows], rows=self.rows[rows], indicators=indicators
        )

    @cached_property
    def missing_summary(self) -> tuple[Bools, Ints]:
        """A mask of the rows with non-finite values, and the count of such values per column."""
        if self._extremes[1]:
            return np.zeros(len(self.rows), bool), np.zeros(len(self.names), np.int64)
        return matrices.find_missing(self.values)

    def detect_missing_code(self, option: missing_markers.MissingValues) -> str | None:
        """A message about a value, such as −999, that looks like a missing-value code."""
        extremes = self.extremes.copy()
        extremes[:, [self.index_by_name[name] for name in self.factors]] = 0
        return missing_markers.describe_suspected_sentinel(
            self.values, extremes, self.names, self.rows, option
        )

    def format_missing_counts(self, mask: Bools | bool = True, max_count: int = 8) -> str:
        """List up to ``max_count`` incomplete columns in ``mask``, with their missing counts."""
        counts = self.missing_summary[1] * mask
        indices = np.flatnonzero(counts)
        suffix = (
            f" and {len(indices) - max_count:,} more columns" if len(indices) > max_count else ""
        )
        return ", ".join(f"{self.names[i]!r} ({counts[i]:,})" for i in indices[:max_count]) + suffix

    def make_missing_error(self, remedy: str, **advice: object) -> DataError:
        return DataError(
            f"There are missing or infinite values in {self.format_missing_counts()}, "
            f"first in row {self.rows[self.missing_summary[0]][0]}. {remedy}",
            option="missing",
            advice=advice,
        )

    def compute_fill_values(self) -> Floats:
        """Each numeric column's mean, and each factor's mode."""
        fill_values = matrices.compute_finite_means(self.values, self.missing_summary[1])
        for name, column in self.factors.items():
            fill_values[self.index_by_name[name]] = find_modal_level(column) if column.levels else 0
        return fill_values

    def fill_missing(self, fill_values: Floats, is_last_use: bool = False) -> Self:
        """Replace missing values, in place if ``is_last_use`` and `owns_values`."""
        if not self.missing_summary[1].any():
            return self
        copy = not (is_last_use and self.owns_values)
        return attrs.evolve(self, values=matrices.fill_missing(self.values, fill_values, copy))

    def get_column(self, name: str) -> Column:
        """The named column with its current, possibly filled, values."""
        values = to_dense(get_column(self.values, self.index_by_name[name]))
        return attrs.evolve(self.parsed.get(name, Column(name, values)), values=values)


def _downcast_codes(column: Column) -> Any:
    """A column's values, with level codes in a dtype that does not upcast the input matrix."""
    if not column.is_factor:
        return column.values
    fits_int8 = not np.isnan(column.values).any() and len(column.levels) <= 128
    return column.values.astype(np.int8 if fits_int8 else np.float32)
