"""Shared steps of the 2-means rules: sorted draws, validated splits, modal count and ranking."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from vsusp.arrays import Bools, Ints, split_blocks
from vsusp.backends.base import Backend, SortedRows
from vsusp.errors import DataError, PluginError
from vsusp.registry import get_plugin_name, resolve_plugin
from vsusp.results.fit.candidates import candidates
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.magnitudes import Magnitudes

LI_AND_PATI = (
    "Li, H. and Pati, D. (2017). Variable selection using shrinkage priors. "
    "Computational Statistics & Data Analysis 107, 107-119."
)
MAX_MAGNITUDE = 1e300
"""Sums of values up to this cannot overflow."""


def resolve_backend(choice: Any) -> Backend:
    return resolve_plugin("backend", choice)


def validate_backend(_: Any, __: Any, choice: Any) -> None:
    """An attrs validator, so that an unknown backend name is rejected before sampling."""
    resolve_backend(choice)


def check_candidate_count(fit: FitData) -> str | None:
    """Return the reason for rejecting a fit with fewer than two candidates, or None."""
    count = len(candidates(fit))
    return f"needs two predictors or more to cluster, and has {count}." if count < 2 else None


def build_magnitudes(fit: FitData, standardize: bool | None) -> Magnitudes:
    """Return standardised or raw magnitudes; by default, standardised if there is a design."""
    if standardize is None:
        standardize = "design" in fit.offers
    return Magnitudes.unit_free(fit) if standardize else Magnitudes.as_supplied(fit)


def iter_sorted_blocks(magnitudes: Magnitudes) -> Iterator[SortedRows]:
    """Yield blocks of consecutive draws, each draw sorted in ascending order."""
    tables, width = magnitudes.row_blocks(), len(magnitudes.variables)
    if magnitudes.fit.draws.is_sparse:
        packed = magnitudes.nonzero()
        tables = (packed[block] for block in split_blocks(len(packed), width))
    for table in tables:
        table.sort(axis=1)
        if (largest := table[:, -1:].max(initial=0)) > MAX_MAGNITUDE:
            raise DataError(f"Magnitude {largest:.3g} is too large to cluster. Rescale the draws.")
        yield SortedRows.of(table, zeros=width - table.shape[1])


def has_distinct_values(rows: SortedRows) -> Bools:
    return rows.at(0) < rows.at(rows.sizes - 1)


def validate_nonconstant(rows: SortedRows) -> None:
    """Raise `DataError` if all magnitudes in a draw are equal and non-zero."""
    if len(values := rows.at(0)[~has_distinct_values(rows) & (rows.at(0) > 0)]):
        raise DataError(
            f"In one draw every coefficient has the same magnitude, {values[0]:g}. "
            "Two-means needs two distinct absolute values in each draw."
        )


def compute_cuts(backend: Backend, rows: SortedRows, rng: Generator) -> Ints:
    """Return the backend's 2-means split index for each row, after validating it."""
    cuts = np.asarray(backend.cut(rows, rng))
    if cuts.shape != rows.sizes.shape or cuts.dtype.kind not in "iu":
        error = f"{cuts.dtype} values of shape {cuts.shape}, not {len(rows)} integers"
    elif ((cuts < 1) | (cuts >= rows.sizes)).any():
        error = "a cut that leaves one cluster empty"
    else:
        return cuts.astype(np.int64, copy=False)
    raise PluginError(f"The backend {get_plugin_name(backend)!r} returned {error}.")


def find_mode(counts: Ints) -> tuple[int, float]:
    """Return the mode of ``counts`` (the smaller, if tied) and its relative frequency."""
    frequencies = np.bincount(counts)
    return int(frequencies.argmax()), float(frequencies.max() / len(counts))


def rank_variables(magnitudes: Magnitudes, medians: Any) -> Ints:
    """Return the candidates in descending order of ``medians``, the later column first if tied.

    That published tie rule can rank a variable that no draw includes ahead of one that nearly half
    do, so ties in standardised magnitudes are first broken by the posterior mean.
    """
    keys = [medians]
    if magnitudes.multipliers is not None:
        keys.insert(0, magnitudes.of(magnitudes.fit.coefficients))
    return magnitudes.variables[np.lexsort(keys)[::-1]]
