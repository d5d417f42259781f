"""The risk sets of the Cox partial likelihood, and their sums under Efron's tie correction."""

from typing import Self

import attrs
import numpy as np

from vsusp._utils.compilation import kernel
from vsusp.arrays import Floats, Ints
from vsusp.data.columns.outcome import Outcome
from vsusp.likelihoods.time_to_event.times import rank_times

CANCELLATION_THRESHOLD = 1e-8
"""A running sum below this fraction of its peak is recomputed: catastrophic cancellation."""


@attrs.frozen(eq=False)
class RiskSets:
    """Risk sets at each distinct event time of each stratum, sorted by (stratum, time).

    Attributes:
        exit_order: The row indices, sorted by exit time.
        entry_order: The row indices, sorted by entry time.
        events: The indices of the uncensored rows.
        event_indptr: The offset in ``events`` of each event time's rows, and then ``len(events)``.
        exit_counts: For each event time, the number of rows of ``exit_order`` that exit before it.
        entry_counts: For each event time, the number of rows of ``entry_order`` entered before it.
        stratum_ends: For each event time, the number of rows in its stratum and all earlier ones.
        start_indices: For each row, the index of the first event time after its entry.
        stop_indices: For each row, the index of the first event time after its exit.
        event_weights: Each row's weight, or 0 if it is censored.
        mean_tie_weights: ``event_weights``, averaged over each set of tied events.
        efron_fractions: For the k-th of d tied events, k/d, counting from k = 0.
    """

    exit_order: Ints
    entry_order: Ints
    events: Ints
    event_indptr: Ints
    exit_counts: Ints
    entry_counts: Ints
    stratum_ends: Ints
    start_indices: Ints
    stop_indices: Ints
    event_weights: Floats
    mean_tie_weights: Floats
    efron_fractions: Floats

    @classmethod
    def from_outcome(cls, outcome: Outcome, strata: Ints) -> Self:
        entry, exit = rank_times(outcome, strata)
        exit_order, entry_order = np.argsort(exit, kind="stable"), np.argsort(entry, kind="stable")
        events = exit_order[outcome.status[exit_order] == 1]
        event_times, starts, counts = np.unique(exit[events], return_index=True, return_counts=True)
        mean_tie_weights = np.zeros(len(outcome))
        means = np.add.reduceat(outcome.weights[events], starts) / counts
        mean_tie_weights[events] = np.repeat(means, counts)
        return cls(
            exit_order,
            entry_order,
            events,
            event_indptr=np.append(starts, len(events)),
            exit_counts=np.searchsorted(exit[exit_order], event_times),
            entry_counts=np.searchsorted(entry[entry_order], event_times),
            stratum_ends=np.searchsorted(strata[exit_order], strata[events[starts]], "right"),
            start_indices=np.searchsorted(event_times, entry, "right"),
            stop_indices=np.searchsorted(event_times, exit, "right"),
            event_weights=outcome.weights * outcome.status,
            mean_tie_weights=mean_tie_weights,
            efron_fractions=(np.arange(len(events)) - starts.repeat(counts))
            / counts.repeat(counts),
        )

    def compute_denominators(self, risks: Floats) -> Floats:
        """Each event's Efron-corrected sum of ``risks`` over its risk set; 1 for a censored row."""
        sums = np.ones(risks.shape)
        order = self.exit_order, self.entry_order, self.events, self.efron_fractions
        indices = (
            self.event_indptr,
            self.exit_counts,
            self.entry_counts,
            self.stratum_ends,
            self.start_indices,
        )
        _accumulate_denominators(
            np.ascontiguousarray(np.atleast_2d(risks)), *order, *indices, np.atleast_2d(sums)
        )
        return sums

    def compute_hazard_increments(self, risks: Floats) -> Floats:
        """Each event's increment of the cumulative baseline hazard."""
        return self.mean_tie_weights[self.events] / self.compute_denominators(risks).take(
            self.events, axis=-1
        )

    def compute_expected_events(self, risks: Floats) -> Floats:
        """Each row's expected number of events, given the event times."""
        increments, starts = self.compute_hazard_increments(risks), self.event_indptr[:-1]
        cumulative = np.zeros((*risks.shape[:-1], len(self.events) + 1))
        np.cumsum(increments, axis=-1, out=cumulative[..., 1:])
        hazard = cumulative.take(self.event_indptr[self.stop_indices], axis=-1)
        if self.start_indices.any():
            hazard -= cumulative.take(self.event_indptr[self.start_indices], axis=-1)
        if len(starts) < len(self.events):
            tie_correction = np.add.reduceat(increments * self.efron_fractions, starts, axis=-1)
            hazard[..., self.events] -= tie_correction.repeat(np.diff(self.event_indptr), axis=-1)
        return np.clip(risks * hazard, 0, self.event_weights.sum())


@kernel
def _accumulate_denominators(
    risks: Floats,
    exit_order: Ints,
    entry_order: Ints,
    events: Ints,
    efron_fractions: Floats,
    event_indptr: Ints,
    exit_counts: Ints,
    entry_counts: Ints,
    stratum_ends: Ints,
    start_indices: Ints,
    sums: Floats,
) -> None:
    """Fill ``sums`` in reverse time, adding each row's risk at exit and subtracting it at entry."""
    for draw in range(len(risks)):
        risk, end, added, removed, total, peak = risks[draw], -1, 0, 0, 0.0, 0.0
        for t in range(len(exit_counts) - 1, -1, -1):
            if stratum_ends[t] != end:
                end = added = removed = stratum_ends[t]
                total = peak = 0.0
            while added > exit_counts[t]:
                added -= 1
                total += risk[exit_order[added]]
            if removed > entry_counts[t]:
                peak = max(peak, total)
                while removed > entry_counts[t]:
                    removed -= 1
                    total -= risk[entry_order[removed]]
                if total < CANCELLATION_THRESHOLD * peak:
                    total = 0.0
                    for i in range(added, end):
                        total += risk[exit_order[i]] * (start_indices[exit_order[i]] <= t)
                    peak = total
            start, stop = event_indptr[t], event_indptr[t + 1]
            sums[draw, events[start]] = total
            if stop > start + 1:
                tied_risk = 0.0
                for i in range(start, stop):
                    tied_risk += risk[events[i]]
                for i in range(start + 1, stop):
                    sums[draw, events[i]] = total - efron_fractions[i] * tied_risk
