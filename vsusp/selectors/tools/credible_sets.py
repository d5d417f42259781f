"""Greedy construction of credible sets of correlated variables from inclusion indicators."""

from typing import Any

import attrs
import numpy as np

from vsusp.arrays import Bools, Floats, Ints
from vsusp.results.fit.fit_data import FitData
from vsusp.results.projection.selection_data import CredibleSet
from vsusp.results.projection.similarity import compute_correlations

POOL_SIZE = 1500
"""Number of most probable variables considered, in addition to 10 × the expected model size."""
DUPLICATE_CORRELATION = 1 - 1e-6
"""Absolute correlation above which two variables are treated as duplicates."""
MIN_ENRICHMENT = 2.0
"""Minimum ratio of a new member's inclusion frequency in uncovered draws to covered draws."""
PROXY_CORRELATION = 0.95
"""Correlation from which enrichment is not required, since proxies are also included jointly."""


@attrs.frozen(eq=False)
class VariableGroup:
    """Variable indices, the lead first, and the fraction of draws that include at least one."""

    members: Ints
    probability: float
    min_correlation: float

    def to_credible_set(self, fit: FitData) -> CredibleSet:
        names = tuple(fit.variable_names[index] for index in self.members)
        return CredibleSet(names, self.probability, self.min_correlation)


def rank_by_probability(probability: Floats) -> Ints:
    """Return indices in descending order of ``probability``, ignoring round-off differences."""
    return np.argsort(-np.round(probability, 9), kind="stable")


class CredibleSetBuilder:
    """Builds credible sets among the variables with the highest inclusion probabilities.

    Args:
        fit: A fit with a design.
        indicators: A sparse boolean array with axes (draw, variable).
        probability: Each variable's probability; zero for non-candidates.
        leads: Variables that `build_set` must accept, whatever their probability.
    """

    def __init__(self, fit: FitData, indicators: Any, probability: Floats, leads: Any = ()) -> None:
        ranked = rank_by_probability(probability)[: POOL_SIZE + int(10 * probability.sum())]
        ranked = ranked[probability[ranked] > 0]
        self.pool = np.concatenate([ranked, np.setdiff1d(leads, ranked)]).astype(np.int64)
        self._indicators = indicators.tocsc()[:, self.pool].T.astype(np.float32)
        self._counts = self._indicators.sum(axis=1)
        self._correlation = np.abs(compute_correlations(fit.training, self.pool))
        np.fill_diagonal(self._correlation, 1.0)
        self._is_duplicate = self._correlation > DUPLICATE_CORRELATION
        if (annotations := fit.variables.annotations) is not None:
            # The prior distinguishes duplicate columns whose annotations differ.
            rows = np.nan_to_num(annotations.values[self.pool], nan=np.inf)
            annotation_ids = np.unique(rows, axis=0, return_inverse=True)[1].ravel()
            self._is_duplicate &= annotation_ids[:, None] == annotation_ids

    def find_disjoint_sets(self, level: float, min_correlation: float) -> list[VariableGroup]:
        """Return disjoint sets of coverage ``level``, trying leads in descending probability."""
        is_available = np.ones(len(self.pool), bool)
        min_count = level * self._indicators.shape[1]
        groups = []
        for index in range(len(self.pool)):
            is_correlated = is_available & (self._correlation[index] >= min_correlation)
            # The lead is its set's most probable member, so only later indices can add coverage.
            if not is_available[index] or self._counts[index:] @ is_correlated[index:] < min_count:
                continue
            group = self._grow_set(index, is_available, level, min_correlation)
            if group.probability >= level:
                groups.append(group)
                is_available &= ~np.isin(self.pool, group.members)
        return groups

    def build_set(
        self, lead: int, excluded: Any, level: float, min_correlation: float
    ) -> VariableGroup:
        """Grow a set from ``lead`` towards coverage ``level``, without using ``excluded``."""
        index = int(np.flatnonzero(self.pool == lead)[0])
        return self._grow_set(index, ~np.isin(self.pool, excluded), level, min_correlation)

    def _grow_set(
        self, lead: int, is_available: Bools, level: float, min_correlation: float
    ) -> VariableGroup:
        """Greedy maximum coverage: repeatedly add the variable in the most uncovered draws."""
        neighbors = np.flatnonzero(is_available & (self._correlation[lead] >= min_correlation))
        neighbors = neighbors[neighbors != lead]
        indicators, counts = self._indicators[neighbors], self._counts[neighbors]
        is_proxy = self._correlation[lead, neighbors] >= PROXY_CORRELATION
        members, is_eligible = [lead], np.ones(len(neighbors), bool)
        uncovered = 1 - self._indicators[[lead]].toarray()[0]
        while (coverage := 1 - uncovered.mean(dtype=float)) < level and is_eligible.any():
            gains = indicators @ uncovered
            is_enriched = gains * coverage >= MIN_ENRICHMENT * (counts - gains) * (1 - coverage)
            is_admissible = is_eligible & (is_enriched | is_proxy) & (gains > 0)
            if not is_admissible.any():
                break
            best = int(np.argmax(gains * is_admissible))
            members.append(int(neighbors[best]))
            uncovered[indicators.indices[indicators.indptr[best] : indicators.indptr[best + 1]]] = 0
            is_eligible &= self._correlation[neighbors[best], neighbors] >= min_correlation
            is_eligible[best] = False
        is_duplicate = is_eligible & self._is_duplicate[np.ix_(members, neighbors)].any(axis=0)
        uncovered[indicators[is_duplicate].indices] = 0
        members = sorted([*members, *neighbors[is_duplicate]])
        # The first of duplicate columns leads, so that Monte Carlo error does not decide.
        lead_duplicates = [index for index in members if self._is_duplicate[lead, index]]
        first = min(lead_duplicates, key=self.pool.__getitem__)
        members.sort(key=lambda index: index != first)
        purity = min(1.0, float(self._correlation[np.ix_(members, members)].min()))
        return VariableGroup(self.pool[members], float(1 - uncovered.mean(dtype=float)), purity)
