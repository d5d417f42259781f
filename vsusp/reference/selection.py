"""The published selection rules (S2M, 2-means, MPM and HPPM) on a matrix of draws."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from vsusp._utils.text import format_count, format_table
from vsusp.api.fit import Fit
from vsusp.arrays import Bools, Floats, Ints
from vsusp.errors import OptionError
from vsusp.reference.inputs import as_finite_array, as_nonnegative_int, build_fit_from_draws
from vsusp.results.fit.candidates import inclusion_indicators
from vsusp.results.fit.magnitudes import Magnitudes
from vsusp.selectors.base import Selector
from vsusp.selectors.rules.hppm import count_model_visits
from vsusp.selectors.rules.mpm import MPM
from vsusp.selectors.rules.s2m import S2M, ThresholdPath
from vsusp.selectors.rules.top import Top
from vsusp.selectors.rules.two_means import TwoMeans
from vsusp.selectors.selection import Selection
from vsusp.selectors.tools.clustering import find_mode, rank_variables


class PublishedSelection(Selection):
    """Base class of the results of the published rules."""

    @property
    def metadata(self) -> Mapping[str, Any]:
        """The rule's settings."""
        return self.settings


@attrs.frozen(eq=False, slots=False, repr=False)
class SelectionResult(PublishedSelection):
    """A `Selection` whose ``selected`` is in descending order of median magnitude.

    Attributes:
        draw_counts: Each draw's number of signals; empty where the count was given.
    """

    draw_counts: Ints = attrs.field(factory=lambda: np.empty(0, np.int64), kw_only=True)


@attrs.frozen(eq=False, slots=False, repr=False)
class TuningResult(ThresholdPath):
    """S2M's counts and selected sets along the thresholds. `select` takes one of them.

    Attributes:
        fit: The draws.
        metadata: The rule's settings.
    """

    fit: Fit
    metadata: Mapping[str, Any]

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.fit.feature_names

    @property
    def median_abs(self) -> Floats:
        """The posterior median of each |β|."""
        return self.fit.draws.median_abs

    def select(self, index: int) -> SelectionResult:
        """The selection at ``thresholds[index]``."""
        index, count = as_nonnegative_int(index, "index"), len(self.thresholds)
        if index >= count:
            raise IndexError(f"index must be below {count}, the number of thresholds, not {index}.")
        return SelectionResult(
            self.fit,
            self.selected_sets[index],
            "S2M",
            scores={"median_magnitude": self.median_abs},
            settings={"threshold": float(self.thresholds[index]), **self.metadata},
            path=self.path,
            draw_counts=self.draw_counts[index].copy(),
        )

    def summary(self) -> str:
        """A row for each threshold, as text."""
        headings = ["threshold", "count", "modal frequency", "overlap with previous"]
        columns = dict(zip(headings, self.path.values(), strict=True))
        formats = {"threshold": ".6g", headings[2]: ".3f", headings[3]: ".3f"}
        return format_table(columns, max_rows=None, formats=formats)

    def plot(self, **options: Any) -> Any:
        """The count against the threshold; see `vsusp.plot_tuning`."""
        from vsusp.plots import plot_tuning

        return plot_tuning(self, **options)

    def __repr__(self) -> str:
        return f"<TuningResult: {format_count(len(self.thresholds), 'threshold')}>"


@attrs.frozen(eq=False, slots=False, repr=False)
class SpikeSlabResult(PublishedSelection):
    """A `Selection` of the median probability model, with the models that the draws visited."""

    @cached_property
    def inclusion_probability(self) -> Floats:
        """The fraction of draws in which each coefficient is not exactly zero."""
        return self.scores["inclusion_probability"]

    @property
    def mpm(self) -> Ints:
        """The columns that are in half of the draws or more."""
        return self.selected

    @property
    def hppm(self) -> Ints:
        """The columns of the most visited model and, of several, the first to be visited."""
        return np.flatnonzero(self.visited_models[self.hppm_ties[0]])

    @property
    def hppm_ties(self) -> Ints:
        """The rows of ``visited_models`` that are tied for the largest visit count."""
        return np.flatnonzero(self.model_counts == self.model_counts.max())

    @property
    def visited_models(self) -> Bools:
        """Each distinct model in order of first visit, with axes (model, predictor)."""
        return self._models_and_counts[0]

    @property
    def model_counts(self) -> Ints:
        """The visit count of each row of ``visited_models``."""
        return self._models_and_counts[1]

    @cached_property
    def _models_and_counts(self) -> tuple[Bools, Ints]:
        indicators = inclusion_indicators(self.fit)
        first_draws, counts = count_model_visits(indicators)
        return indicators[first_draws].toarray(), counts

    def summary(self, *, most: int | None = 20) -> str:
        """Inclusion frequencies, largest first, and the sizes of the two models."""
        order = np.argsort(-self.inclusion_probability, kind="stable")
        columns: dict[str, Any] = {
            "variable": [self.feature_names[column] for column in order],
            "inclusion frequency": self.inclusion_probability[order],
            "MPM": np.isin(order, self.mpm),
            "HPPM": np.isin(order, self.hppm),
        }
        rows = format_table(columns, max_rows=most, formats={"inclusion frequency": ".4f"})
        return (
            f"{rows}\nMPM has {format_count(self.count, 'variable')}, and HPPM {len(self.hppm):,}."
        )


def s2m(
    draws: Any,
    thresholds: Any,
    *,
    clustering: Any = "exact",
    small_set: str = "legacy",
    zero_draws: str = "error",
    random_state: Any = None,
    feature_names: Sequence[str] | None = None,
) -> TuningResult:
    """Sequential two-means (Li and Pati 2017) at each threshold.

    Args:
        draws: Finite coefficients with axes (draw, predictor), without the intercept.
        thresholds: Gaps between cluster means at or below which splitting stops.
        clustering: ``"exact"``, ``"kmeans"`` or another backend.
        small_set: ``"legacy"`` keeps a last pair as noise; ``"refine"`` splits it.
        zero_draws: Whether a draw of all zeros is an ``"error"`` or ``"empty"`` of signals.
        random_state: A seed for a backend that needs one.
        feature_names: The name of each column; by default x1, x2, ….
    """
    fit = build_fit_from_draws(draws, feature_names)
    thresholds = as_finite_array(thresholds, "thresholds", ("position",)).copy()
    settings = {"clustering": clustering, "small_set": small_set, "zero_draws": zero_draws}
    rule = S2M(threshold=float(thresholds.min()), random_state=random_state, **settings)
    magnitudes = _build_checked_magnitudes(rule, fit)
    counts = rule.draw_counts(magnitudes, thresholds)
    return TuningResult(
        thresholds, counts, rank_variables(magnitudes, magnitudes.median()), fit, settings
    )


def two_means(
    draws: Any,
    *,
    clustering: Any = "exact",
    random_state: Any = None,
    feature_names: Sequence[str] | None = None,
) -> SelectionResult:
    """Basic two-means: the count is the modal size of each draw's smaller cluster.

    The arguments are those of `s2m`. A draw of all zeros has no signals.
    """
    fit = build_fit_from_draws(draws, feature_names)
    rule = TwoMeans(clustering=clustering, random_state=random_state)
    counts = rule.draw_counts(_build_checked_magnitudes(rule, fit))
    selection = _select_top(fit, find_mode(counts)[0])
    return attrs.evolve(
        selection, method="2M", settings={"clustering": clustering}, draw_counts=counts
    )


def select(
    draws: Any, count: int, *, feature_names: Sequence[str] | None = None
) -> SelectionResult:
    """Select the ``count`` largest median absolute coefficients; the later column wins ties."""
    return _select_top(
        build_fit_from_draws(draws, feature_names), as_nonnegative_int(count, "count")
    )


def spike_slab(draws: Any, *, feature_names: Sequence[str] | None = None) -> SpikeSlabResult:
    """Inclusion frequencies and models, from draws in which only an exact zero is excluded."""
    fit = build_fit_from_draws(draws, feature_names)
    median_model = MPM().select(fit)
    return SpikeSlabResult(
        fit, median_model.chosen, "MPM", median_model.scores, median_model.settings
    )


def _select_top(fit: Fit, count: int) -> SelectionResult:
    rule = Top(count=count)
    _build_checked_magnitudes(rule, fit)
    top = rule.select(fit)
    return SelectionResult(fit, top.chosen, "median ranking", top.scores, {"count": count})


def _build_checked_magnitudes(rule: Selector, fit: Fit) -> Magnitudes:
    if reason := rule.obstacle(fit):
        raise OptionError(f"The rule {rule.name!r} {reason}")
    return Magnitudes.as_supplied(fit)
