"""Variable selection by 2-means clustering of each draw's magnitudes (Li and Pati 2017)."""

from typing import Any, ClassVar

import attrs
import numpy as np

from vsusp.arrays import Ints
from vsusp.options import flag, seed
from vsusp.registry import get_plugin_name
from vsusp.results.fit.candidates import by_variable
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.magnitudes import Magnitudes
from vsusp.selectors.base import Selector
from vsusp.selectors.selection import Selection
from vsusp.selectors.tools.clustering import (
    LI_AND_PATI,
    build_magnitudes,
    check_candidate_count,
    compute_cuts,
    find_mode,
    has_distinct_values,
    iter_sorted_blocks,
    rank_variables,
    resolve_backend,
    validate_backend,
    validate_nonconstant,
)


@attrs.frozen(kw_only=True)
class TwoMeans(Selector):
    """2-means clustering of each draw's magnitudes; the smaller cluster gives the signal count.

    Attributes:
        standardize: Whether magnitudes are standardised; by default, if the fit has a design.
        clustering: A backend's name or instance.
        random_state: A seed for a backend that needs one.
    """

    name: ClassVar[str] = "two_means"
    description: ClassVar[str] = (
        "two-means, which splits each posterior draw's coefficients into two clusters and keeps "
        "as many of the largest as the smaller cluster usually holds"
    )
    citation: ClassVar[str] = LI_AND_PATI

    standardize: bool | None = attrs.field(default=None, validator=flag)
    clustering: Any = attrs.field(default="exact", validator=validate_backend)
    random_state: Any = attrs.field(default=0, validator=seed)

    def obstacle(self, fit: FitData) -> str | None:
        needs = {"design"} if self.standardize else ()
        return check_candidate_count(fit) or fit.lacking(needs, " to standardise")

    def select(self, fit: FitData) -> Selection:
        magnitudes = build_magnitudes(fit, self.standardize)
        count, mode_proportion = find_mode(self.draw_counts(magnitudes))
        medians = magnitudes.median()
        return Selection(
            fit,
            rank_variables(magnitudes, medians)[:count],
            scores={"median_magnitude": by_variable(fit, medians)},
            settings={
                "standardize": magnitudes.multipliers is not None,
                "clustering": get_plugin_name(resolve_backend(self.clustering)),
                "mode_proportion": mode_proportion,
            },
        )

    def draw_counts(self, magnitudes: Magnitudes) -> Ints:
        """The size of each draw's smaller cluster; 0 for a draw of all zeros."""
        backend = resolve_backend(self.clustering)
        rng = np.random.default_rng(self.random_state)
        block_counts = []
        for draws in iter_sorted_blocks(magnitudes):
            validate_nonconstant(draws)
            counts, is_splittable = np.zeros(len(draws), np.int64), has_distinct_values(draws)
            if len(rows := draws.prefixes(is_splittable, draws.sizes[is_splittable])):
                cuts = compute_cuts(backend, rows, rng)
                counts[is_splittable] = np.minimum(cuts, rows.sizes - cuts)
            block_counts.append(counts)
        return np.concatenate(block_counts)
