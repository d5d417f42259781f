"""Globally optimal 2-means clustering in one dimension."""

from typing import ClassVar

import attrs
from numpy.random import Generator

from vsusp.arrays import Ints
from vsusp.backends.base import Backend, SortedRows


@attrs.frozen
class Exact(Backend):
    """The split that minimises the within-cluster sum of squares; the lowest one, if tied."""

    name: ClassVar[str] = "exact"

    def cut(self, rows: SortedRows, rng: Generator) -> Ints:
        from vsusp.backends.kernels import find_optimal_splits

        return find_optimal_splits(rows.table, rows.sums, rows.index, rows.sizes)
