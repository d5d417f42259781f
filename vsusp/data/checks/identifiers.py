"""Detect columns that may be cluster identifiers, whatever their role in the fit."""

from collections.abc import Collection

import numpy as np

from vsusp.arrays import Ints
from vsusp.data.tables.table import Table

MAX_ROWS = 20_000
MAX_COLUMNS = 50
MIN_GROUPS = 10


def find_identifiers(table: Table, reserved: Collection[str]) -> dict[str, Ints]:
    """Level codes, for the first `MAX_ROWS` rows, of each column with many repeated labels.

    Codes follow the labels' sort order. In a wide table, only text columns and the `MAX_COLUMNS`
    at either end are checked.
    """
    if not table.has_names:
        return {}
    import pandas as pd

    indices = np.arange(len(table.names))
    text_indices = indices[~table.is_numeric][:MAX_COLUMNS]
    indices = np.unique([*indices[:MAX_COLUMNS], *indices[-MAX_COLUMNS:], *text_indices])
    identifiers = {}
    for index, cells in zip(indices, table.iter_columns(indices), strict=True):
        cells = cells[:MAX_ROWS]
        if table.names[index] in reserved or (table.is_numeric[index] and _has_fractions(cells)):
            continue
        try:
            codes, labels = pd.factorize(cells, sort=True)
        except TypeError:  # The cells are lists, or have no order.
            continue
        max_frequency = np.bincount(codes + 1).max() / len(codes)
        if not MIN_GROUPS <= len(labels) <= len(codes) / 1.5 or max_frequency > 0.25:
            continue
        # Unlike measurements, numeric IDs occur in runs or cover their range densely.
        has_runs = np.mean(codes[1:] == codes[:-1]) > 0.25
        if (
            not table.is_numeric[index]
            or has_runs
            or float(labels[-1]) - labels[0] < 3 * len(labels)
        ):
            identifiers[table.names[index]] = codes
    return identifiers


def _has_fractions(cells: np.ndarray) -> bool:
    return cells.dtype.kind == "f" and bool((np.modf(cells[:100])[0] > 0).any())
