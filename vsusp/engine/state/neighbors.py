"""A nearest-neighbour graph of correlated columns, from which swap moves are proposed."""

from functools import cached_property
from typing import Self

import attrs
import numpy as np

from vsusp.arrays import BLOCK_ELEMENTS, Floats, Ints
from vsusp.engine.problem.standardized import StandardizedProblem

MAX_NEIGHBORS = 64
MIN_CORRELATION = 0.4


@attrs.frozen(eq=False, slots=False)
class NeighborGraph:
    """Edges from some columns, the hubs, to their most correlated ones. No p × p matrix is formed.

    Attributes:
        hubs: The columns whose neighbours have been computed.
        pairs: Each undirected edge once, with shape (2, edges).
        weights: |correlation|⁶ for each edge.
    """

    hubs: Ints = attrs.field(factory=lambda: np.empty(0, np.int64))
    pairs: Ints = attrs.field(factory=lambda: np.empty((2, 0), np.int64))
    weights: Floats = attrs.field(factory=lambda: np.empty(0))

    def with_hubs(self, columns: Ints, problem: StandardizedProblem) -> Self:
        """Add as hubs as many of ``columns``, in order, as one pass over X can process."""
        design, p = problem.design, problem.n_columns
        new_hubs = columns[~np.isin(columns, self.hubs)][: max(32, 2 * BLOCK_ELEMENTS // p)]
        if not len(new_hubs):
            return self
        correlation = np.abs(
            design.compute_cross_products(design.standardized(new_hubs) / design.n_observations).T
        )
        is_single = np.zeros(p, bool)
        is_single[problem.first_column[problem.prior_problem.sizes == 1]] = True
        correlation *= is_single
        correlation[np.arange(len(new_hubs)), new_hubs] = 0
        # Rounding keeps ties between duplicate columns from depending on the units of the data.
        correlation = np.ascontiguousarray(correlation, np.float32)
        threshold = np.full(len(new_hubs), MIN_CORRELATION, np.float32)
        if p > MAX_NEIGHBORS:
            threshold = np.maximum(
                threshold, np.partition(correlation, -MAX_NEIGHBORS)[:, -MAX_NEIGHBORS]
            )
        hub, neighbor = np.nonzero(correlation >= threshold[:, None])
        pairs = np.hstack([self.pairs, np.sort([new_hubs[hub], neighbor], axis=0)])
        weights = np.append(self.weights, correlation[hub, neighbor].astype(float) ** 6)
        _, unique = np.unique(pairs[0] * p + pairs[1], return_index=True)
        return type(self)(np.append(self.hubs, new_hubs), pairs[:, unique], weights[unique])

    @cached_property
    def _sorted_edges(self) -> tuple[Ints, Ints, Floats]:
        source, target = np.hstack([self.pairs, self.pairs[::-1]])
        weights = np.tile(self.weights, 2)
        totals = np.bincount(source, weights)
        connected = np.flatnonzero(totals)
        source, target = np.append(source, connected), np.append(target, connected)
        order = np.argsort(source, kind="stable")
        weights = np.append(weights, totals[connected] / 2)[order]
        return source[order], target[order], np.append(0.0, np.cumsum(weights))

    def to_csr(self, n_columns: int) -> tuple[Ints, Ints, Floats]:
        """Return row offsets, neighbours and cumulative weights, including self-loops."""
        source, target, cumulative = self._sorted_edges
        starts = np.append(0, np.cumsum(np.bincount(source, minlength=n_columns)))
        return starts, target, cumulative
