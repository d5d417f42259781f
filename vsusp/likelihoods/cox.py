"""The Cox (1972) proportional hazards partial likelihood, with Efron's (1977) tie correction."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats, Ints, split_blocks
from vsusp.data.columns.auxiliary import ReadModes
from vsusp.data.columns.outcome import Outcome
from vsusp.data.design.design import Design
from vsusp.errors import DataError, OptionError, format_names
from vsusp.likelihoods.base import Fitted, Units
from vsusp.likelihoods.time_to_event.baseline_hazard import (
    POOLED_STRATUM,
    BaselineHazard,
    compute_relative_hazard,
)
from vsusp.likelihoods.time_to_event.ties import merge_tied_times, snap_times
from vsusp.likelihoods.time_to_event.times import ENTRY_KEY, TimesToEvent, rank_times
from vsusp.likelihoods.tools import responses
from vsusp.likelihoods.tools.scores import compute_concordance
from vsusp.options import make_validator
from vsusp.priors.base import Prior

if TYPE_CHECKING:
    from vsusp.likelihoods.time_to_event.risk_sets import RiskSets

validate_column_name = make_validator(lambda name: isinstance(name, str), "the name of a column")


def _join_column_names(names: Any) -> Any:
    return ":".join(map(str, names)) if isinstance(names, list | tuple) else names


@attrs.frozen
class Cox(TimesToEvent):
    """Row i has the hazard h₀(t) e^η_i, whatever h₀ is: Cox's partial likelihood with Efron's ties.

    The response is (time, status), or (start, stop, status) for left truncation at
    ``start``. Times that are equal up to rounding are ties. Weights are frequency weights.

    Attributes:
        event: The status that marks an observed event; any other marks a censored time. It is
            needed unless the statuses are 0/1, false/true, no/yes, alive/dead or censored/event.
        stratum: The option ``strata``: a column, or several, with a separate baseline hazard
            for each value.
        id: A column that names each row's subject, whose rows then stay in one fold. A subject's
            (start, stop] intervals must not overlap within a stratum.
    """

    name: ClassVar[str] = "cox"
    description: ClassVar[str] = "a Cox proportional hazards model, with the Efron rule for ties"
    citation: ClassVar[str] = (
        "Cox, D. R. (1972). Regression models and life-tables. Journal of the Royal Statistical "
        "Society B 34, 187-220.\n"
        "Efron, B. (1977). The efficiency of Cox's likelihood function for censored data. Journal "
        "of the American Statistical Association 72, 557-565."
    )
    has_noise: ClassVar[bool] = False
    has_intercept: ClassVar[bool] = False
    independent_rows: ClassVar[bool] = False
    takes_weights: ClassVar[bool] = True
    ratio: ClassVar[str] = "hazard ratio"
    predicts: ClassVar[str] = "relative hazard"

    # The attribute `strata` is the `Likelihood` method for stratified cross-validation.
    stratum: str | None = attrs.field(
        default=None, alias="strata", converter=_join_column_names, validator=validate_column_name
    )
    id: str | None = attrs.field(default=None, validator=validate_column_name)

    @property
    def reads(self) -> ReadModes:
        subject: ReadModes = {} if self.id is None else {self.id: "group"}
        return subject if self.stratum is None else {**subject, self.stratum: "category"}

    def check(self, design: Design, prior: Prior) -> None:
        super().check(design, prior)
        if self.stratum and (names := _find_stratum_constant_variables(design, self.stratum)):
            raise DataError(
                f"Within each {self.stratum!r}, there is no variation in {format_names(names)}, "
                "so its effect is not identifiable. Exclude it, or drop the strata.",
                option="exclude",
            )

    def prepare(self, outcome: Outcome, training: Outcome | None = None) -> Outcome:
        outcome = super().prepare(outcome, training)
        times = merge_tied_times(outcome.y[:, :-1])
        times = times if training is None else snap_times(times, training.y[:, :-1])
        outcome = attrs.evolve(outcome, y=np.column_stack([times, outcome.status]))
        if training is None and not outcome.time.any():
            name = responses.format_column_name(outcome, -2)
            raise DataError(f"The time {name} is 0 in every row. Give the pair as (time, event).")
        if (start := outcome.start) is not None:
            remedy = "A row must stop after it starts. Correct such rows, or leave them out."
            responses.validate_rows(outcome, outcome.time <= start, 1, remedy)
            self._validate_intervals(outcome)
            outcome = attrs.evolve(outcome, columns={**outcome.columns, ENTRY_KEY: start})
        return responses.to_frequency_weights(outcome, should_warn=training is None)

    def units(self, outcome: Outcome) -> Units:
        if not outcome.status.any():
            raise DataError("These rows have no event, and a Cox model needs some.")
        return Units(information=float(np.mean(outcome.weights * outcome.status)))

    def log_density(self, outcome: Outcome, fitted: Fitted) -> Floats:
        """Each event's term of the partial likelihood; 0 for a censored row."""
        risk_sets = self._get_risk_sets(outcome)
        eta, risks = _compute_shifted_risks(outcome, fitted.eta)
        denominators = risk_sets.compute_denominators(risks)
        np.log(denominators, out=denominators)
        denominators *= risk_sets.mean_tie_weights
        eta *= risk_sets.event_weights
        eta -= denominators
        return eta

    def derivatives(self, outcome: Outcome, fitted: Fitted) -> tuple[Floats, Floats]:
        risk_sets = self._get_risk_sets(outcome)
        expected = risk_sets.compute_expected_events(_compute_shifted_risks(outcome, fitted.eta)[1])
        return risk_sets.event_weights - expected, expected

    def simulate(self, fitted: Fitted, rng: Generator) -> Floats:
        """Draw uncensored times under a unit baseline hazard."""
        if fitted.baseline is not None:
            raise OptionError(
                "A Cox model's baseline hazard is undefined beyond follow-up, so it gives no "
                "prediction interval for a time. Use survival_curve."
            )
        return rng.standard_exponential(fitted.eta.shape) / self.mean(fitted)

    def simulate_outcome(self, outcome: Outcome, fitted: Fitted, rng: Generator) -> Outcome:
        """Simulate type II censoring: follow each stratum until 75% have had the event.

        The partial likelihood is then the exact probability of the order of the events.
        """
        time, strata = self.simulate(fitted, rng), self._get_strata(outcome.columns, len(outcome))
        end = np.empty(len(time))
        for stratum in np.unique(strata):
            end[strata == stratum] = np.quantile(time[strata == stratum], 0.75, method="higher")
        return attrs.evolve(outcome, y=np.column_stack([np.minimum(time, end), time <= end]))

    def mean(self, fitted: Fitted) -> Floats:
        """The hazard relative to a row with average predictors."""
        return compute_relative_hazard(fitted.eta)

    def baseline(self, outcome: Outcome, etas: Iterable[Floats]) -> BaselineHazard:
        return BaselineHazard.draw(
            outcome, outcome.columns[self.stratum] if self.stratum else None, etas
        )

    def survival(self, fitted: Fitted, time: Any) -> Floats:
        strata = self._get_strata(fitted.columns, fitted.eta.shape[-1])
        return _get_baseline(fitted).compute_survival(fitted.eta, strata, time)

    def log_predictive(self, outcome: Outcome, fitted: Fitted) -> Floats:
        strata = self._get_strata(outcome.columns, len(outcome))
        return outcome.apply_weights(_get_baseline(fitted).log_density(outcome, fitted.eta, strata))

    def divergence(self, outcome: Outcome, reference: Fitted, eta: Floats) -> Floats:
        """Terms that sum to the KL divergence of which member of each risk set has the event."""
        log_ratio = self.log_density(outcome, reference) - self.log_density(outcome, Fitted(eta))
        return log_ratio + self.derivatives(outcome, reference)[0] * (eta - reference.eta)

    def newton(self, outcome: Outcome, reference: Fitted, eta: Floats) -> tuple[Floats, Floats]:
        target, expected = (
            self.derivatives(outcome, fitted)[1] for fitted in (reference, Fitted(eta))
        )
        weights = np.maximum(expected, target / 30 + 1e-12)
        return eta + (target - expected) / weights, weights

    def scores(self, outcome: Outcome, predicted: Floats) -> dict[str, float]:
        entry, exit = rank_times(outcome, self._get_strata(outcome.columns, len(outcome)))
        event = outcome.status == 1
        return {"concordance": compute_concordance(exit, event, -predicted, entry, outcome.weights)}

    def describe(self, outcome: Outcome) -> str:
        by_stratum = f", with a baseline hazard for each {self.stratum!r}" if self.stratum else ""
        time = responses.format_column_name(outcome, -2)
        lines = [f"The time {time} follows a Cox model{by_stratum}.", self.count_events(outcome)]
        if outcome.start is not None:
            start = responses.format_column_name(outcome, 0)
            lines.append(f"A row is at risk after its {start}, from which its risks are counted.")
        return " ".join(lines)

    def coefficient_meaning(self, outcome: Outcome) -> str:
        return (
            "A coefficient is the change in the logarithm of the hazard for one more unit of its "
            "predictor; its exponential is a hazard ratio, so a positive one means earlier events."
        )

    def _validate_intervals(self, outcome: Outcome) -> None:
        """Raise a `DataError` if a subject would be in one risk set twice."""
        if self.id is None or (subjects := outcome.columns.get(self.id)) is None:
            return
        (start, stop, _), strata = outcome.y.T, self._get_strata(outcome.columns, len(outcome))
        order = np.lexsort([start, strata, subjects])
        earlier, later = order[:-1], order[1:]
        is_same = (subjects[earlier] == subjects[later]) & (strata[earlier] == strata[later])
        if (overlaps := is_same & (start[later] < stop[earlier])).any():
            first, second = earlier[overlaps.argmax()], later[overlaps.argmax()]
            raise DataError(
                f"Rows {outcome.rows[first]} and {outcome.rows[second]} have the same {self.id!r} "
                f"and overlapping intervals of {format_names(outcome.names[:2])}: "
                f"({start[first]:.12g}, {stop[first]:.12g}] and "
                f"({start[second]:.12g}, {stop[second]:.12g}]. Correct the times. If "
                f"{self.id!r} identifies a cluster of subjects, pass it as `random_effects` "
                "instead of `id`.",
                option="id",
            )

    def _get_strata(self, columns: Mapping[str, Any], row_count: int) -> Ints:
        return columns.get(self.stratum or "", np.full(row_count, POOLED_STRATUM))

    def _get_risk_sets(self, outcome: Outcome) -> RiskSets:
        if (key := ("risk sets", self.stratum)) not in outcome.cache:
            from vsusp.likelihoods.time_to_event.risk_sets import RiskSets

            outcome.cache[key] = RiskSets.from_outcome(
                outcome, self._get_strata(outcome.columns, len(outcome))
            )
        return outcome.cache[key]


def _find_stratum_constant_variables(design: Design, stratum: str) -> list[str]:
    """Return the variables that vary between strata but are constant within each."""
    _, first_rows, inverse = np.unique(design.outcome.columns[stratum], True, True)
    difference_counts = np.zeros(design.n_columns, np.int64)
    for rows in split_blocks(*design.X.shape):
        difference_counts += np.ravel(
            (design.X[rows] != design.X[first_rows[inverse[rows]]]).sum(axis=0)
        )
    is_unidentified = design.is_varying & (design.variables.total(difference_counts) == 0)
    return [design.variables.names[variable] for variable in np.flatnonzero(is_unidentified)]


def _compute_shifted_risks(outcome: Outcome, eta: Floats) -> tuple[Floats, Floats]:
    """Return η − max η, and the weighted risks w exp(η − max η), which cannot overflow."""
    eta = eta - eta.max(axis=-1, keepdims=True)
    risks = np.exp(eta)
    risks += 1e-290
    return eta, outcome.apply_weights(risks)


def _get_baseline(fitted: Fitted) -> BaselineHazard:
    if fitted.baseline is None:
        raise OptionError("A Cox model predicts from the baseline hazard of a fit.")
    return fitted.baseline()
