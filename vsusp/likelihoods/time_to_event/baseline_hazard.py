"""Draws of a Cox model's baseline hazard, one per draw of η on the training rows.

Survival curves use the Breslow estimator, with Efron's correction for ties. A step function has
no density at a new time, so predictive densities use a piecewise exponential model.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats, Ints
from vsusp.data.columns.outcome import Outcome

if TYPE_CHECKING:
    from vsusp.likelihoods.time_to_event.risk_sets import RiskSets

POOLED_STRATUM = -1
"""The code of the stratum of all rows, the fallback for strata with no training event."""
MAX_STEPS = 1000
"""With more events than this, consecutive events are merged into one step."""


def compute_relative_hazard(eta: Floats) -> Floats:
    return np.exp(np.clip(eta, -300, 300))


def _make_sort_keys(strata: Any, times: Any) -> Any:
    """Encode (stratum, time) as complex numbers, which NumPy sorts lexicographically."""
    return strata + 1j * np.minimum(times, np.finfo(float).max)


@attrs.frozen(eq=False)
class BreslowHazard:
    """A cumulative hazard that is a step function with increments at the event times.

    Attributes:
        sort_keys: The sorted (stratum, time) of each step.
        cumulative_hazard: The value from that step on, with axes (draw, step).
    """

    sort_keys: Any
    cumulative_hazard: Floats

    @classmethod
    def draw(
        cls, outcome: Outcome, strata: Ints, risk_sets: RiskSets, risks: Floats, rng: Generator
    ) -> Self:
        """Draw gamma increments with the Breslow estimate's mean and Aalen's variance."""
        events, bounds = risk_sets.events, risk_sets.event_indptr
        is_stratum_end = np.append(np.diff(risk_sets.stratum_ends) > 0, True)
        stops = bounds[1:][is_stratum_end | (np.diff(bounds // -(-len(events) // MAX_STEPS)) > 0)]
        increments = risk_sets.compute_hazard_increments(risks)
        starts = np.append(0, stops[:-1])
        rows = events[stops - 1]
        mean = np.add.reduceat(increments, starts, axis=1)
        fractions = increments / mean.repeat(stops - starts, axis=1)
        squared_cv = np.add.reduceat(
            fractions**2 / risk_sets.mean_tie_weights[events], starts, axis=1
        )
        cumulative_hazard = mean * squared_cv * rng.standard_gamma(1 / squared_cv)
        for stratum_hazard in np.split(
            cumulative_hazard, np.flatnonzero(np.diff(strata[rows])) + 1, axis=1
        ):
            np.cumsum(stratum_hazard, axis=1, out=stratum_hazard)
        return cls(_make_sort_keys(strata[rows], outcome.time[rows]), cumulative_hazard)

    def evaluate(self, strata: Ints, time: Any) -> Floats:
        """The cumulative hazard, with axes (draw, row)."""
        step = np.searchsorted(self.sort_keys, _make_sort_keys(strata, time), "right") - 1
        return self.cumulative_hazard[:, step] * (
            (step >= 0) & (self.sort_keys[step].real == strata)
        )


@attrs.frozen(eq=False)
class PiecewiseConstantHazard:
    """The intervals of a piecewise constant hazard: about ∛d event-time quantiles for d events.

    ``starts`` holds the sorted (stratum, exclusive start time) of each interval.
    """

    starts: Any

    @classmethod
    def from_events(cls, outcome: Outcome, strata: Ints, risk_sets: RiskSets) -> Self:
        starts = []
        for rows in np.split(
            risk_sets.events, np.flatnonzero(np.diff(strata[risk_sets.events])) + 1
        ):
            times, count = outcome.time[rows], round(len(rows) ** (1 / 3))
            edges = np.unique(times[np.arange(1, count) * len(times) // count - 1])
            edges = edges[(edges > 0) & (edges < times[-1])]
            starts.append(_make_sort_keys(strata[rows[0]], np.append(-1, edges)))
        return cls(np.concatenate(starts))

    def find_intervals(self, strata: Ints, times: Floats) -> Ints:
        return np.searchsorted(self.starts, _make_sort_keys(strata, times)) - 1

    def compute_exposure(self, outcome: Outcome, strata: Ints) -> Any:
        """The time at risk, as a sparse matrix with axes (row, interval)."""
        from scipy.sparse import csr_array

        exit = outcome.time
        entry = np.zeros(len(exit)) if outcome.start is None else outcome.start
        first = self.find_intervals(strata, entry)
        counts = (self.find_intervals(strata, exit) - first + 1) * np.isin(strata, self.starts.real)
        indptr, row = np.append(0, np.cumsum(counts)), np.arange(len(exit)).repeat(counts)
        interval = first[row] + np.arange(len(row)) - indptr[row]
        lower = self.starts.imag
        upper = np.append(np.where(lower[1:] < 0, np.inf, lower[1:]), np.inf)
        time_at_risk = np.minimum(exit[row], upper[interval]) - np.maximum(
            entry[row], lower[interval]
        )
        return csr_array((time_at_risk, interval, indptr), shape=(len(exit), len(lower)))


@attrs.frozen(eq=False)
class BaselineHazard:
    """The hazard at η = 0, by stratum and by draw.

    Attributes:
        breslow: The cumulative hazard.
        piecewise: The intervals on which the smoothed hazard is constant.
        rates: That hazard, with axes (draw, interval).
    """

    breslow: BreslowHazard
    piecewise: PiecewiseConstantHazard
    rates: Floats

    @classmethod
    def draw(cls, outcome: Outcome, strata: Ints | None, etas: Iterable[Floats]) -> Self:
        """Draw from batches ``etas`` of draws of η, with a fixed seed for reproducibility."""
        from vsusp.likelihoods.time_to_event.risk_sets import RiskSets

        rng, layouts = np.random.default_rng(0), []
        for codes in [np.full(len(outcome), POOLED_STRATUM), *([] if strata is None else [strata])]:
            risk_sets = RiskSets.from_outcome(outcome, codes)
            piecewise = PiecewiseConstantHazard.from_events(outcome, codes, risk_sets)
            events = risk_sets.events
            intervals = piecewise.find_intervals(codes[events], outcome.time[events])
            counts = np.bincount(intervals, outcome.weights[events])
            layouts.append(
                (codes, risk_sets, piecewise, piecewise.compute_exposure(outcome, codes), counts)
            )
        cumulative_hazard, rates = [], []
        for eta in etas:
            risks = outcome.apply_weights(compute_relative_hazard(eta))
            breslow = [
                BreslowHazard.draw(outcome, codes, risk_sets, risks, rng)
                for codes, risk_sets, *_ in layouts
            ]
            cumulative_hazard.append(np.hstack([hazard.cumulative_hazard for hazard in breslow]))
            counts = np.concatenate([layout[-1] for layout in layouts])
            exposure = np.hstack([risks @ layout[-2] for layout in layouts])
            rates.append(rng.standard_gamma(counts, exposure.shape) / np.maximum(exposure, 1e-150))
        return cls(
            BreslowHazard(
                np.concatenate([hazard.sort_keys for hazard in breslow]),
                np.vstack(cumulative_hazard),
            ),
            PiecewiseConstantHazard(np.concatenate([layout[2].starts for layout in layouts])),
            np.maximum(np.vstack(rates), 1e-150),
        )

    def compute_survival(self, eta: Floats, strata: Ints, time: Any) -> Floats:
        return np.exp(
            -self.breslow.evaluate(self._pool_unseen_strata(strata), time)
            * compute_relative_hazard(eta)
        )

    def log_density(self, outcome: Outcome, eta: Floats, strata: Ints) -> Floats:
        """The log density of each row's time and status, conditional on survival to its entry."""
        strata = self._pool_unseen_strata(strata)
        cumulative = (self.piecewise.compute_exposure(outcome, strata) @ self.rates.T).T
        log_rates = np.log(self.rates)[:, self.piecewise.find_intervals(strata, outcome.time)]
        return outcome.status * (log_rates + eta) - cumulative * compute_relative_hazard(eta)

    def _pool_unseen_strata(self, strata: Ints) -> Ints:
        return np.where(np.isin(strata, self.breslow.sort_keys.real), strata, POOLED_STRATUM)
