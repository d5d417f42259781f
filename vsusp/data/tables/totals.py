"""Detect trailing summary rows (totals, means, SDs) by recomputing them from the rows above."""

import warnings
from typing import Any

import attrs
import numpy as np

from vsusp.arrays import Floats, to_dense
from vsusp.data.tables import numerals
from vsusp.data.tables.labels import to_label
from vsusp.data.tables.table import Table

_MAX_SUMMARY_ROWS, _MIN_DATA_ROWS = 8, 5
_SAMPLE_COLUMNS, _SAMPLE_ROWS = 8, 200
"""The number of columns tested, and of rows sampled to estimate their distributions."""
_MAX_CELL_PROBABILITY, _MAX_ROW_PROBABILITY = 0.2, 1e-5
"""Probabilities of a chance match below which a cell is evidence, and a row is a summary."""


def drop_summary_rows[T: Table](table: T) -> T:
    """Drop the trailing summary rows of ``table``, if any, and add a note."""
    if len(table) <= _MIN_DATA_ROWS or not (values := _sample_numeric_columns(table)).size:
        return table
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        stop = _find_first_summary_row(values)
    if stop is None:
        return table
    first, last = table.rows[stop], table.rows[-1]
    row_range = f"row {last}" if first == last else f"rows {first} to {last}"
    note = f"Left out {row_range}: totals or other statistics of the rows above."
    return attrs.evolve(table.take_rows(np.arange(len(table)) < stop), notes=(*table.notes, note))


def _sample_numeric_columns(table: Table) -> Floats:
    """Return evenly spaced columns, preferring those with a number in the last row."""
    indices = np.flatnonzero(table.is_numeric)
    values = (
        to_dense(table.get_matrix(_select_evenly(indices)))
        if len(indices)
        else np.empty((len(table), 0))
    )
    if np.isnan(values[-1]).any() and len(indices) > _SAMPLE_COLUMNS:
        last_row = to_dense(
            table.take_rows(np.arange(len(table)) == len(table) - 1).get_matrix(indices)
        )[0]
        values = to_dense(table.get_matrix(_select_evenly(indices[~np.isnan(last_row)])))
    if values.shape[1] >= _SAMPLE_COLUMNS / 2:
        return values
    # Numeric columns are stored as text if they contain units, commas or the label of a total.
    text_columns = table.iter_columns(_select_evenly(np.flatnonzero(~table.is_numeric)))
    parsed = [
        _parse_numbers(cells, table.decimal or ".")
        for cells in text_columns
        if cells.dtype == object
    ]
    return np.column_stack([values, *(column for column in parsed if column is not None)])


def _select_evenly(indices: Any) -> Any:
    count = min(_SAMPLE_COLUMNS, len(indices))
    return indices[np.linspace(0, len(indices) - 1, count).astype(int)]


def _parse_numbers(cells: Any, decimal: str) -> Floats | None:
    def parse_cell(cell: Any) -> float:
        return (numerals.parse_number(to_label(cell), decimal) or (np.nan,))[0]

    if np.isnan(parse_cell(cells[-1])):
        return None
    return np.array([cell if type(cell) is float else parse_cell(cell) for cell in cells])


def _find_first_summary_row(values: Floats) -> int | None:
    """Return the index at which a trailing block of summary rows starts, or None.

    One row must match a sum, mean, count or SD, and the others must match some statistic. The
    longest such block is chosen, since a row of means barely changes the SD in the row below it.
    """
    start = max(_MIN_DATA_ROWS, len(values) - _MAX_SUMMARY_ROWS)
    tail, sample = values[start:], values[: start : max(1, start // _SAMPLE_ROWS)]
    tolerance = np.array(
        [[_estimate_rounding_error(value) for value in row] for row in tail.tolist()]
    )
    counts, totals, squares = _compute_running_sums(values, start)
    sds = np.sqrt([squares / (counts - 1), squares / counts])
    statistics = np.array([totals, totals / counts, counts, *sds]).swapaxes(0, 1)
    # Shape (block start, row, column). This prefilter rejects most tables.
    matches = (np.abs(statistics[:, :, None] - tail) <= tolerance).any(axis=1)
    is_candidate = np.triu(matches.sum(axis=2) > np.sum(~matches & ~np.isnan(tail), axis=2)).any(
        axis=1
    )
    for offset in np.flatnonzero(is_candidate).tolist():
        stop, (total, _, count, sd, _) = start + offset, statistics[offset]
        rows = [
            _CandidateRow(*row, sample)
            for row in zip(tail[offset:], tolerance[offset:], strict=True)
        ]
        primary, variance = (statistics[offset, :3], statistics[offset, 3:]), sd**2
        if not any(row.compute_match_probability(primary) < _MAX_ROW_PROBABILITY for row in rows):
            continue
        quantiles = np.nanquantile(values[:stop], [[0], [0.25], [0.5], [0.75], [1]], axis=0)
        all_statistics = (*primary, [variance], [np.sqrt(variance / count)], *quantiles)
        probabilities = [row.compute_match_probability(all_statistics) for row in rows]
        # No data row follows a sum, whereas a row of means may be a mean-imputed observation.
        is_sum = rows[0].compute_match_probability([[total]]) < _MAX_ROW_PROBABILITY
        if is_sum or (probabilities[0] < _MAX_ROW_PROBABILITY and max(probabilities) <= 1):
            return stop
    return None


def _compute_running_sums(values: Floats, start: int) -> tuple[Floats, Floats, Floats]:
    """Return the count, sum and centred sum of squares above each row from ``start`` onwards."""
    shift = np.nan_to_num(np.fmin.reduce(values[:_MIN_DATA_ROWS]))
    shifted = np.subtract(values[:-1], shift, order="F")
    is_observed = ~np.isnan(shifted)
    shifted[~is_observed] = 0
    count, total, squares = (
        np.cumsum(np.vstack([terms[:start].sum(axis=0), terms[start:]]), axis=0)
        for terms in (is_observed, shifted, shifted**2)
    )
    return count, total + count * shift, squares - total**2 / count


def _estimate_rounding_error(value: float) -> float:
    """Return half a unit in the last decimal place, or float32 summation error if larger."""
    digits, _, exponent = f"{value:.7g}".partition("e")
    decimals = len(digits.partition(".")[2]) - int(exponent or 0)
    return max(0.501 * 10.0 ** -max(decimals, 0), 2e-6 * abs(value))


@attrs.frozen(eq=False)
class _CandidateRow:
    """A possible summary row, its rounding tolerances, and a sample of the rows above it."""

    values: Floats
    tolerance: Floats
    sample: Floats

    def compute_match_probability(self, statistic_groups: Any) -> float:
        """Return the probability that a data row matches a group as well as this row does.

        Each of ``statistic_groups`` lists statistics that may share a row. No match gives inf.
        """
        probabilities = [np.inf]
        for statistics in statistic_groups:
            matches = (np.abs(np.asarray(statistics) - self.values) <= self.tolerance).any(axis=0)
            mismatch_count = np.sum(~matches & ~np.isnan(self.values))
            if matches.any() and matches.sum() >= 2 * mismatch_count:
                by_cell = self._compute_cell_probabilities()
                informative = by_cell[matches & (by_cell < _MAX_CELL_PROBABILITY)]
                probabilities.append(
                    float(informative.prod()) if len(informative) >= 2 * mismatch_count else 1.0
                )
        is_mostly_missing = np.isnan(self.values).mean() > 0.5 > np.isnan(self.sample).mean()
        return min(probabilities) / (len(self.sample) if is_mostly_missing else 1)

    def _compute_cell_probabilities(self) -> Floats:
        """Estimate the probability of each cell's value in a data row, with Cauchy tails."""
        sample, sd = self.sample, np.nanstd(self.sample, axis=0)
        z = (self.values - np.nanmean(sample, axis=0)) / sd
        frequency = np.mean(np.abs(sample - self.values) <= self.tolerance, axis=0)
        probabilities = np.maximum(frequency, self.tolerance / sd / (1 + z**2))
        is_noninteger = ~(sample % 1 > 0).any(axis=0) & (self.values % 1 > 0)
        probabilities[is_noninteger] /= len(sample)  # A count is seldom a non-integer.
        # The centre point of a designed experiment equals the mean, but is an observation.
        midrange = (np.nanmin(sample, axis=0) + np.nanmax(sample, axis=0)) / 2
        return np.where(np.isclose(self.values, midrange, rtol=1e-9, atol=0), 1.0, probabilities)
