"""Sequential 2-means variable selection (Li and Pati 2017)."""

import math
from functools import cached_property
from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats, Ints
from vsusp.backends.base import Backend, SortedRows
from vsusp.errors import DataError, OptionError
from vsusp.options import flag, is_number, make_validator, non_negative, one_of, seed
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

MIN_PREDICTORS = 20
"""Lower bound on p in √(2 log p), which underestimates the maximum of a few null effects."""


def _is_threshold_list(values: Any) -> bool:
    is_list = isinstance(values, list | tuple | range) or np.ndim(values) == 1
    return is_list and len(values) > 0 and all(is_number(value) and value >= 0 for value in values)


@attrs.frozen(eq=False, slots=False, repr=False)
class ThresholdPath:
    """S2M's selection at each of several thresholds.

    Attributes:
        thresholds: In the order given.
        draw_counts: The number of signals, with axes (threshold, draw).
        ranking: The variables in descending order of median magnitude.
    """

    thresholds: Floats
    draw_counts: Ints
    ranking: Ints

    @cached_property
    def counts(self) -> Ints:
        """The modal number of signals; of tied modes, the smaller."""
        return np.array([find_mode(row)[0] for row in self.draw_counts])

    @property
    def mode_proportion(self) -> Floats:
        """The fraction of draws that have the modal count."""
        return np.mean(self.draw_counts == self.counts[:, None], axis=1)

    @property
    def selected_sets(self) -> tuple[Ints, ...]:
        """The variables selected at each threshold, largest median first."""
        return tuple(self.ranking[:count].copy() for count in self.counts)

    @property
    def jaccard_previous(self) -> Floats:
        """The Jaccard index of each set with the previous one; 1 if both are empty."""
        # The sets are nested, so their sizes are enough.
        smaller, larger = np.sort([self.counts[:-1], self.counts[1:]], axis=0)
        return np.r_[np.nan, np.where(larger > 0, smaller / np.maximum(larger, 1), 1.0)]

    @property
    def path(self) -> dict[str, Any]:
        """The path as named columns."""
        return {
            "threshold": self.thresholds,
            "count": self.counts,
            "mode_proportion": self.mode_proportion,
            "jaccard_previous": self.jaccard_previous,
        }


@attrs.frozen(kw_only=True)
class S2M(Selector):
    """Sequential 2-means: split each draw's lower cluster while the gap exceeds a threshold.

    Attributes:
        threshold: The gap b between cluster means at or below which splitting stops, in the units
            of the coefficients. A value gives the published rule. If None, magnitudes are
            standardised, b is ½ √(2 log p / n), and the selection may be empty.
        thresholds: The values along the reported path; by default, a range around ``threshold``.
        standardize: Whether an explicit threshold applies to standardised magnitudes instead.
        clustering: A backend's name or instance.
        small_set: Whether a last pair of distinct magnitudes is kept as noise (``"legacy"``) or
            split like any other set (``"refine"``).
        zero_draws: Whether a draw of all zeros has no signals (``"empty"``) or is an ``"error"``.
        random_state: A seed for a backend that needs one.
    """

    name: ClassVar[str] = "s2m"
    description: ClassVar[str] = (
        "sequential two-means, which counts the coefficients that stand apart from the noise in "
        "each posterior draw and keeps that many of the largest"
    )
    citation: ClassVar[str] = LI_AND_PATI

    threshold: float | None = attrs.field(default=None, validator=non_negative)
    thresholds: Any = attrs.field(
        default=None,
        validator=make_validator(_is_threshold_list, "a list of numbers, zero or more"),
    )
    standardize: bool | None = attrs.field(default=None, validator=flag)
    clustering: Any = attrs.field(default="exact", validator=validate_backend)
    small_set: str = attrs.field(default="legacy", validator=one_of("legacy", "refine"))
    zero_draws: str = attrs.field(default="empty", validator=one_of("empty", "error"))
    random_state: Any = attrs.field(default=0, validator=seed)

    def __attrs_post_init__(self) -> None:
        if self.threshold is None and self.standardize is False:
            raise OptionError("With standardize=False, s2m needs a threshold in those units.")

    def obstacle(self, fit: FitData) -> str | None:
        if reason := check_candidate_count(fit):
            return reason
        if self.threshold is None:
            reason = fit.lacking({"design", "noise"}, " to choose its threshold")
            return reason and f"{reason} Or give a threshold, in the coefficients' units."
        return fit.lacking({"design", "noise"} if self.standardize else (), " to standardise")

    def select(self, fit: FitData) -> Selection:
        automatic = self.threshold is None
        standardize = automatic or bool(self.standardize)
        magnitudes = build_magnitudes(fit, standardize)
        threshold = compute_universal_threshold(magnitudes) / 2 if automatic else self.threshold
        default_grid = threshold * 2 ** np.linspace(-2, 2, 9)  # type: ignore[operator]
        grid = np.union1d(default_grid if self.thresholds is None else self.thresholds, [threshold])
        medians = magnitudes.median()
        path = ThresholdPath(
            grid, self.draw_counts(magnitudes, grid), rank_variables(magnitudes, medians)
        )
        index = int(np.searchsorted(grid, threshold))  # type: ignore[arg-type]
        selected = path.selected_sets[index]
        if automatic:
            # Different nulls enter the slab in each draw and raise the count; their medians are 0.
            selected = selected[: np.count_nonzero(medians)]
        return Selection(
            fit,
            selected,
            scores={"median_magnitude": by_variable(fit, medians)},
            settings={
                "threshold": float(grid[index]),
                "automatic": automatic,
                "standardize": standardize,
                "clustering": get_plugin_name(resolve_backend(self.clustering)),
                "mode_proportion": float(path.mode_proportion[index]),
            },
            path=path.path,
        )

    def draw_counts(self, magnitudes: Magnitudes, thresholds: Floats) -> Ints:
        """The number of signals, with axes (threshold, draw)."""
        backend = resolve_backend(self.clustering)
        rng = np.random.default_rng(self.random_state)
        block_counts = []
        for rows in iter_sorted_blocks(magnitudes):
            if self.zero_draws == "error" and not rows.table[:, -1].all():
                raise DataError(
                    "A draw is entirely zero, so it has no two distinct absolute coefficients. "
                    "Pass zero_draws='empty' to count it as having no signals."
                )
            if self.threshold is not None:
                validate_nonconstant(rows)
            block_counts.append(self._count_signals(rows, thresholds, backend, rng))
        return np.concatenate(block_counts, axis=1)

    def _count_signals(
        self, draws: SortedRows, thresholds: Floats, backend: Backend, rng: Generator
    ) -> Ints:
        """Split each sorted draw's lower cluster repeatedly; one pass serves all thresholds."""
        width, is_published = draws.table.shape[1], self.threshold is not None
        counts = np.zeros((len(thresholds), len(draws)), np.int64)
        limits, min_threshold = thresholds[:, None], thresholds.min()
        min_split_size = 3 if self.small_set == "legacy" else 2
        is_active = has_distinct_values(draws)
        rows = draws.prefixes(is_active, draws.sizes[is_active])
        min_gap = np.full(len(rows), np.inf)
        force_split = is_published
        while len(rows):
            cuts = compute_cuts(backend, rows, rng)
            lower, upper = rows.means(cuts)
            min_gap = np.minimum(min_gap, upper - lower)
            is_accepted = force_split or min_gap > limits
            counts[:, rows.index] = np.where(is_accepted, width - cuts, counts[:, rows.index])
            is_active = (
                (min_gap > min_threshold)
                & (cuts >= min_split_size)
                & (rows.at(0) < rows.at(cuts - 1))
            )
            rows, min_gap = rows.prefixes(is_active, cuts[is_active]), min_gap[is_active]
            force_split = False
        if is_published:
            return counts
        # Signals of similar magnitude have no gap, so also count all those above 2 × threshold.
        return np.maximum(counts, width - draws.count_up_to(2 * limits))


def compute_universal_threshold(magnitudes: Magnitudes) -> float:
    """Return √(2 log p / n), about the maximum standardised magnitude of p unshrunk nulls."""
    count = max(len(magnitudes.variables), MIN_PREDICTORS)
    return math.sqrt(2 * math.log(count) / magnitudes.fit.training.n_observations)
