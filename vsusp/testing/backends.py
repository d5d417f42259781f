"""Conformance checks for a clustering backend."""

from functools import partial
from typing import Any

import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.backends.base import Backend, SortedRows
from vsusp.registry import get_plugin_name, resolve_plugin
from vsusp.testing.checks import Check, require, run_checks
from vsusp.testing.options import check_options

N_ROWS, N_COLUMNS = 200, 12


def backend_checks(backend: Any) -> list[Check]:
    """List the checks for ``backend``, a name, class or instance."""
    backend = resolve_plugin("backend", backend)
    checks = [
        check_valid_cuts,
        check_clear_clusters,
        check_ties,
        check_prefixes,
        check_units,
        check_repeatable,
    ]
    return [
        Check("options", partial(check_options, "backend", backend)),
        *(
            Check(check.__name__.removeprefix("check_"), partial(check, backend))
            for check in checks
        ),
    ]


def check_backend(backend: Any) -> None:
    """Run every check of `backend_checks`, and raise `CheckFailure` at the first that fails."""
    run_checks(
        f"The backend {get_plugin_name(resolve_plugin('backend', backend))!r}",
        backend_checks(backend),
    )


def check_valid_cuts(backend: Backend) -> None:
    for n_rows, n_columns in [(N_ROWS, N_COLUMNS), (1, N_COLUMNS), (N_ROWS, 2), (3, 5000)]:
        _compute_cuts(backend, SortedRows.of(_make_table(n_rows, n_columns)))


def check_clear_clusters(backend: Backend) -> None:
    expected = np.arange(N_ROWS) % (N_COLUMNS - 1) + 1
    table = np.where(np.arange(N_COLUMNS) < expected[:, None], 1.0, 100.0)
    cuts = _compute_cuts(backend, SortedRows.of(table))
    row = np.argmax(cuts != expected)
    require(
        cuts[row] == expected[row],
        f"it cuts {table[row]} at {cuts[row]}, not {expected[row]}. "
        "A cut is the number of values in the lower cluster.",
    )


def check_ties(backend: Backend) -> None:
    table = np.floor(_make_table())
    table[:, -1] += 1
    rows = SortedRows.of(table)
    cuts = _compute_cuts(backend, rows)
    splits_tie = rows.at(cuts - 1) == rows.at(cuts)
    row = np.argmax(splits_tie)
    require(not splits_tie[row], f"it cuts {table[row]} at {cuts[row]}, between equal values.")


def check_prefixes(backend: Backend) -> None:
    table, indices = _make_table(), np.arange(0, N_ROWS, 2)
    sizes = indices % (N_COLUMNS - 1) + 2
    cuts = _compute_cuts(backend, SortedRows.of(table).prefixes(indices, sizes))
    altered = table[indices] + 1000 * (np.arange(N_COLUMNS) >= sizes[:, None])
    require(
        np.array_equal(
            cuts, _compute_cuts(backend, SortedRows.of(altered).prefixes(slice(None), sizes))
        ),
        "its cuts depend on values outside the rows. Row i is table[index[i], :sizes[i]].",
    )


def check_units(backend: Backend) -> None:
    cuts = _compute_cuts(backend, SortedRows.of(_make_table()))
    for factor in (2.0**-60, 2.0**60):
        require(
            np.array_equal(cuts, _compute_cuts(backend, SortedRows.of(factor * _make_table()))),
            f"its cuts change when every value is multiplied by {factor:.0e}. "
            "Look for an absolute tolerance.",
        )


def check_repeatable(backend: Backend) -> None:
    first, second = (_compute_cuts(backend, SortedRows.of(_make_table())) for _ in range(2))
    require(
        np.array_equal(first, second),
        "one seed gave two results. Take every random number from the `rng` argument.",
    )


def _make_table(n_rows: int = N_ROWS, n_columns: int = N_COLUMNS) -> Floats:
    return np.sort(np.random.default_rng(0).exponential(size=(n_rows, n_columns)), axis=1)


def _compute_cuts(backend: Backend, rows: SortedRows) -> Ints:
    """Call ``backend.cut``, and require valid cut indices and unmodified ``rows``."""
    before = rows.table.copy()
    cuts = backend.cut(rows, np.random.default_rng(0))
    require(
        isinstance(cuts, np.ndarray) and cuts.shape == (len(rows),) and cuts.dtype.kind in "iu",
        f"cut() must return an integer array of shape ({len(rows)},), not {cuts!r:.80}.",
    )
    row = np.argmax(out_of_range := (cuts < 1) | (cuts >= rows.sizes))
    require(
        not out_of_range[row],
        f"it cuts a row of {rows.sizes[row]} values at {cuts[row]}, leaving a cluster empty.",
    )
    require(np.array_equal(before, rows.table), "cut() changes the rows that it is given.")
    return cuts
