"""Lloyd's algorithm for two clusters."""

from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats, Ints
from vsusp.backends.base import Backend, SortedRows
from vsusp.options import at_least


@attrs.frozen
class KMeans(Backend):
    """Lloyd's iterations from two distinct values chosen at random. They find a local optimum.

    Attributes:
        starts: The number of random starts, of which the best is kept.
        max_iter: The maximum number of iterations per start.
    """

    name: ClassVar[str] = "kmeans"
    starts: int = attrs.field(default=1, validator=at_least(1))
    max_iter: int = attrs.field(default=300, validator=at_least(1))

    def cut(self, rows: SortedRows, rng: Generator) -> Ints:
        cuts = np.array(
            [self._run_lloyd(rows, _initialize_split(rows, rng)) for _ in range(self.starts)]
        )
        lower, upper = rows.means(cuts)
        separation = (upper - lower) * np.sqrt(cuts * (rows.sizes - cuts))
        return cuts[separation.argmax(axis=0), np.arange(len(rows))]

    def _run_lloyd(self, rows: SortedRows, cuts: Ints) -> Ints:
        active = np.arange(len(rows))
        for _ in range(self.max_iter):
            active_rows = rows.prefixes(active, rows.sizes[active])
            updated = _assign_clusters(active_rows, *active_rows.means(cuts[active]))
            changed = updated != cuts[active]
            cuts[active] = updated
            if not len(active := active[changed]):
                break
        return cuts


def _initialize_split(rows: SortedRows, rng: Generator) -> Ints:
    first = rows.at(rng.integers(rows.sizes))
    lower_count = rows.count_up_to(np.nextafter(first, -np.inf))
    tie_count = rows.count_up_to(first) - lower_count
    second_index = rng.integers(rows.sizes - tie_count)
    return _assign_clusters(
        rows,
        first,
        rows.at(np.where(second_index < lower_count, second_index, second_index + tie_count)),
    )


def _assign_clusters(rows: SortedRows, first_center: Floats, second_center: Floats) -> Ints:
    """Assign each value to the nearer centre, clipping so that neither cluster is empty."""
    max_boundary = np.nextafter(rows.at(rows.sizes - 1), -np.inf)
    return rows.count_up_to(np.clip(first_center / 2 + second_center / 2, rows.at(0), max_boundary))
