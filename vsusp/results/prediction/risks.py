"""Predicted event probabilities (risks), their Brier scores and their calibration.

For a binary outcome, ``time`` is None. For a survival outcome, it is a horizon within follow-up,
measured from the row's entry, and the risk is that of an event by then. For an ordinal outcome, it
is a class label, and the risk is the probability of that class or a higher one.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from vsusp.arrays import Bools, Floats
from vsusp.data.columns.outcome import Outcome
from vsusp.errors import OptionError, format_names
from vsusp.likelihoods import SupportsExceedance, SupportsSurvival
from vsusp.likelihoods.base import Fitted, Likelihood
from vsusp.likelihoods.time_to_event.ties import compute_horizon_end, round_durations
from vsusp.likelihoods.time_to_event.times import ENTRY_KEY
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.predictor import EncodedRows, iter_fitted_blocks, thin_draws

if TYPE_CHECKING:
    import pandas as pd

Time = float | str | None
Risks = Mapping[Time, Floats]
"""Each row's probability of the event, by time."""

MAX_BINS = 10
MIN_BIN_SIZE = 25
MAX_RISK_DRAWS = 400


def get_follow_up(outcome: Outcome) -> tuple[Floats, Bools]:
    """Each row's follow-up duration and event indicator."""
    if "durations" not in outcome.cache:
        durations = outcome.time - outcome.columns.get(ENTRY_KEY, 0)
        outcome.cache["durations"] = round_durations(durations)
    return outcome.cache["durations"], outcome.status == 1


def describe_event(time: Time, brief: bool = False) -> str:
    """The phrase that follows "risk" in a label, such as "of the event by time 5"."""
    if isinstance(time, str):
        return f"of class {time} or above"
    if time is None:
        return "of the event"
    return f"{'' if brief else 'of the event '}by time {time:.12g}"


def choose_risk_times(likelihood: Likelihood, *outcomes: Outcome) -> tuple[Time, ...]:
    """Three rounded horizons, the last with at least 10% of each outcome's rows still at risk.

    For an ordinal outcome, up to three classes that split the last outcome near its quartiles.
    """
    if isinstance(likelihood, SupportsExceedance):
        outcome = outcomes[-1]
        cumulative = np.cumsum(np.bincount(outcome.y.astype(np.int64), outcome.weights, 2))
        indices = np.abs(cumulative[:-1, None] / cumulative[-1] - [0.25, 0.5, 0.75]).argmin(axis=0)
        indices = np.unique(indices) if len(outcome.labels) > 4 else range(len(outcome.labels) - 1)
        return tuple(str(outcome.labels[index + 1]) for index in indices)
    if not isinstance(likelihood, SupportsSurvival):
        return (None,) if likelihood.predicts == "probability" else ()
    horizon = min(np.quantile(get_follow_up(outcome)[0], 0.9) for outcome in outcomes)
    horizon = horizon or max(get_follow_up(outcome)[0].max() for outcome in outcomes)
    unit = 10 ** np.floor(np.log10(horizon / 4))
    return tuple(
        float(f"{unit * np.floor(horizon / divisor / unit):.12g}") for divisor in (4, 2, 1)
    )


def get_main_time(times: Sequence[Time] | Risks) -> Time:
    return list(times)[len(times) // 2]


def compute_risk(likelihood: Any, fitted: Fitted, time: Time) -> Floats:
    if time is None:
        return likelihood.mean(fitted)
    if isinstance(time, str):
        return likelihood.at_least(fitted, _get_class_index(time, likelihood.classes))
    entry = fitted.columns.get(ENTRY_KEY, 0.0)
    # A step function must include the events that are tied with the end of the horizon.
    end = entry + time if likelihood.independent_rows else compute_horizon_end(entry, time)
    return 1 - compute_conditional_survival(likelihood, fitted, end)


def compute_conditional_survival(likelihood: Any, fitted: Fitted, times: Floats) -> Floats:
    """The probability of surviving beyond ``times``, given survival to entry (left truncation)."""
    survival = likelihood.survival(fitted, times)
    if (entry := fitted.columns.get(ENTRY_KEY)) is None:
        return survival
    return survival / np.maximum(likelihood.survival(fitted, entry), np.finfo(float).tiny)


def compute_mean_risks(
    fit: FitData, rows: EncodedRows, times: Sequence[Time], predicted: Floats
) -> Risks:
    """The posterior mean risks at ``times``. For a binary outcome they are ``predicted``."""
    if not times or None in times:
        return dict.fromkeys(times, predicted)
    entries = fit.training.outcome.columns.get(ENTRY_KEY) if fit.design else None
    defaults = {} if entries is None else {ENTRY_KEY: np.median(entries)}
    risks = {time: np.empty(len(rows)) for time in times}
    for block, fitted in iter_fitted_blocks(thin_draws(fit, MAX_RISK_DRAWS), rows):
        fitted = attrs.evolve(fitted, columns={**defaults, **fitted.columns})
        for time, values in risks.items():
            values[block] = compute_risk(fit.likelihood, fitted, time).mean(axis=0)
    return risks


def compute_kaplan_meier(time: Floats, event: Bools, weights: Floats, query_times: Any) -> Floats:
    """The weighted Kaplan-Meier estimate of the survival function at ``query_times``."""
    unique_times, indices = np.unique(time, return_inverse=True)
    events = np.bincount(indices, weights * event)
    at_risk = np.cumsum(np.bincount(indices, weights)[::-1])[::-1]
    return np.r_[1, np.cumprod(1 - events / at_risk)][
        np.searchsorted(unique_times, query_times, "right")
    ]


def compute_brier_score(outcome: Outcome, risks: Floats, time: Time) -> float:
    """The Brier score, with inverse probability of censoring weights (Graf et al. 1999)."""
    events, trials = _count_events(outcome, time)
    if isinstance(time, float | int):
        duration, event = get_follow_up(outcome)
        weight_times = np.where(duration > time, time, np.nextafter(duration, 0))
        uncensored = np.maximum(
            compute_kaplan_meier(duration, ~event, outcome.weights, weight_times),
            np.finfo(float).eps,
        )
        events, trials = events / uncensored, trials / uncensored
    squares = events @ (1 - risks) ** 2 + (trials - events) @ risks**2
    return float(squares / trials.sum()) if trials.any() else np.nan


def compute_main_brier_score(outcome: Outcome, risks: Risks) -> dict[str, float]:
    """``{"brier": score}`` at the main time; empty for an outcome without risks."""
    return (
        {"brier": compute_brier_score(outcome, risks[t := get_main_time(risks)], t)}
        if risks
        else {}
    )


@attrs.frozen(eq=False)
class Calibration:
    """A calibration table over quantile bins of predicted risk, lowest first.

    Attributes:
        predicted: Each bin's mean predicted risk.
        observed: Its observed event proportion; under censoring, the Kaplan-Meier estimate.
        trials: Its number of uncensored trials.
    """

    predicted: Floats
    observed: Floats
    trials: Floats

    @classmethod
    def from_risks(
        cls, outcome: Outcome, risks: Floats, time: Time, max_bins: int = MAX_BINS
    ) -> Calibration:
        events, trials = _count_events(outcome, time)
        records = []
        for rows in split_quantile_bins(risks, max_bins):
            if not trials[rows].any():
                continue
            observed, weights = events[rows].sum() / trials[rows].sum(), trials[rows]
            if isinstance(time, float | int):
                duration, event = get_follow_up(outcome)
                weights = outcome.weights[rows]
                observed = 1 - compute_kaplan_meier(duration[rows], event[rows], weights, time)
            records.append((np.average(risks[rows], weights=weights), observed, trials[rows].sum()))
        return cls(*np.reshape(records, (-1, 3)).T)

    def to_columns(self) -> dict[str, Floats]:
        """The table, with Wilson's 95% interval for each observed proportion."""
        lower, upper = compute_wilson_interval(self.observed, self.trials)
        return {
            "predicted": self.predicted,
            "observed": self.observed,
            "lower": lower,
            "upper": upper,
            "count": self.trials,
        }


def compute_wilson_interval(p: Any, trials: Any) -> tuple[Any, Any]:
    """Wilson's 95% score interval for the proportion ``p`` of ``trials``."""
    z2_over_n = 1.96**2 / trials
    half_width = np.sqrt(z2_over_n * p * (1 - p) + z2_over_n**2 / 4)
    lower, upper = (
        (p + z2_over_n / 2 + margin) / (1 + z2_over_n) for margin in (-half_width, half_width)
    )
    return np.maximum(lower, 0.0), np.minimum(upper, 1.0)


def compute_calibration(outcome: Outcome, risks: Risks, time: Time) -> tuple[Time, Calibration]:
    """Return ``time``, by default the main one of ``risks``, and the calibration at it."""
    if not risks:
        raise OptionError("Calibration needs a binary, an ordinal or a survival outcome.")
    time = get_main_time(risks) if time is None else time
    time = str(time) if str(time) in risks else time
    if time not in risks:
        available = "no time" if None in risks else f"the times {format_names(risks)}"
        raise OptionError(f"These risks have {available}, not {time!r}.")
    return time, Calibration.from_risks(outcome, risks[time], time)


def build_calibration_frame(outcome: Outcome, risks: Risks, time: Time) -> pd.DataFrame:
    import pandas as pd

    time, table = compute_calibration(outcome, risks, time)
    return pd.DataFrame(
        {
            **({} if time is None else {"at_least" if isinstance(time, str) else "time": time}),
            **table.to_columns(),
        }
    )


def split_quantile_bins(values: Floats, max_bins: int = MAX_BINS) -> list[Any]:
    """The row indices of up to ``max_bins`` quantile bins of ``values``. Ties share a bin."""
    bin_count = int(np.clip(len(values) // MIN_BIN_SIZE, 1, max_bins))
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    starts = np.searchsorted(ordered, ordered[np.arange(1, bin_count) * len(values) // bin_count])
    return np.split(order, np.unique(starts[starts > 0]))


def _count_events(outcome: Outcome, time: Time) -> tuple[Floats, Floats]:
    """Each row's weighted number of events, and of trials not censored by ``time``."""
    weights = outcome.weights
    if isinstance(time, str):
        return weights * (outcome.y >= _get_class_index(time, outcome.labels)), weights
    if time is not None:
        duration, event = get_follow_up(outcome)
        return weights * (event & (duration <= time)), weights * (event | (duration > time))
    return weights * outcome.successes, weights * outcome.trials


def _get_class_index(label: str, classes: Sequence[Any]) -> int:
    return list(map(str, classes)).index(label)
