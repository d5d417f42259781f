"""The log-normal accelerated failure time likelihood, with right censoring."""

from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Bools, Floats
from vsusp.data.columns.outcome import Outcome
from vsusp.errors import DataError, warn
from vsusp.likelihoods.base import Fitted, Units
from vsusp.likelihoods.time_to_event.times import TimesToEvent
from vsusp.likelihoods.tools import responses
from vsusp.likelihoods.tools.scores import compute_concordance

LOG_SQRT_TWO_PI = 0.5 * np.log(2 * np.pi)


@attrs.frozen
class Survival(TimesToEvent):
    """log T_i ~ N(η_i, σ²), with right censoring: a log-normal accelerated failure time model.

    The response is a pair (time, status). A time of 0 becomes half the shortest positive time.

    Attributes:
        event: The status that marks an observed event; any other marks a censored time. It is
            needed unless the statuses are 0/1, false/true, no/yes, alive/dead or censored/event.
    """

    name: ClassVar[str] = "survival"
    description: ClassVar[str] = "a log-normal accelerated failure time model with right censoring"
    citation: ClassVar[str] = (
        "Tanner, M. A. and Wong, W. H. (1987). The calculation of posterior distributions by data "
        "augmentation. Journal of the American Statistical Association 82, 528-540."
    )
    latent_weights: ClassVar[bool] = False
    ratio: ClassVar[str] = "time ratio"
    predicts: ClassVar[str] = "median time"

    def prepare(self, outcome: Outcome, training: Outcome | None = None) -> Outcome:
        responses.validate_no_start_column(outcome, self.name)
        outcome = super().prepare(outcome, training)
        time = _replace_zero_times(outcome, training)
        if training is None and np.ptp(time) == 0:
            raise DataError(
                f"The time {responses.format_column_name(outcome, 0)} is {time[0]:g} in every row, "
                "so there is nothing to explain. To model the status, use the likelihood "
                "'logistic'."
            )
        return attrs.evolve(outcome, y=np.column_stack([time, outcome.status]))

    def units(self, outcome: Outcome) -> Units:
        """Use the log times, ignoring censoring. Information is sublinear in the event rate."""
        log_time, censored = _unpack_log_times(outcome)
        units = super().units(attrs.evolve(outcome, y=log_time))
        return attrs.evolve(units, information=float(np.mean(~censored) ** 0.6) or 1.0)

    def augment(self, outcome: Outcome, fitted: Fitted, rng: Generator) -> tuple[Floats, Floats]:
        from scipy.special import log_ndtr, ndtri_exp

        log_time, censored = _unpack_log_times(outcome)
        eta = fitted.eta[censored]
        # Inverse-CDF draw of a truncated normal, on the log scale for accuracy in the far tail.
        log_tail = log_ndtr((eta - log_time[censored]) / fitted.sigma)
        truncated_normal = -ndtri_exp(log_tail - rng.standard_exponential(len(eta)))
        log_time[censored] = eta + fitted.sigma * truncated_normal
        return log_time, outcome.weights

    def log_density(self, outcome: Outcome, fitted: Fitted) -> Floats:
        from scipy.special import log_ndtr

        log_time, censored = _unpack_log_times(outcome)
        z = (fitted.eta - log_time) / fitted.sigma
        density = -0.5 * z**2 - (log_time + (LOG_SQRT_TWO_PI + np.log(fitted.sigma)))
        density[..., censored] = log_ndtr(z[..., censored])
        return density

    def derivatives(self, outcome: Outcome, fitted: Fitted) -> tuple[Floats, Floats]:
        from scipy.special import erfcx

        log_time, censored = _unpack_log_times(outcome)
        z = (fitted.eta - log_time) / fitted.sigma
        hazard = np.sqrt(2 / np.pi) / erfcx(z / -np.sqrt(2))
        gradient = np.where(censored, hazard, -z)
        information = np.where(censored, np.abs(hazard * (hazard + z)), 1.0)
        return gradient / fitted.sigma, information / fitted.sigma**2

    def simulate(self, fitted: Fitted, rng: Generator) -> Floats:
        """Draw uncensored times."""
        return self.mean(Fitted(rng.normal(fitted.eta, fitted.sigma)))

    def simulate_outcome(self, outcome: Outcome, fitted: Fitted, rng: Generator) -> Outcome:
        """Simulate times with independent standard log-normal censoring."""
        time, censoring_time = self.simulate(fitted, rng), rng.lognormal(size=len(outcome))
        y = np.column_stack([np.minimum(time, censoring_time), time <= censoring_time])
        return attrs.evolve(outcome, y=y)

    def mean(self, fitted: Fitted) -> Floats:
        """The median time."""
        return np.exp(np.clip(fitted.eta, -700, 700))

    def survival(self, fitted: Fitted, time: float) -> Floats:
        """The survival function P(T > ``time``)."""
        from scipy.special import ndtr

        return ndtr((fitted.eta - (np.log(time) if time else -np.inf)) / fitted.sigma)

    def scores(self, outcome: Outcome, predicted: Floats) -> dict[str, float]:
        return {"concordance": compute_concordance(outcome.time, outcome.status == 1, predicted)}

    def describe(self, outcome: Outcome) -> str:
        time = responses.format_column_name(outcome, 0)
        return f"The time {time} is modelled as log-normal. {self.count_events(outcome)}"

    def coefficient_meaning(self, outcome: Outcome) -> str:
        return (
            "A coefficient is the change in the logarithm of the time to the event for one more "
            "unit of its predictor; its exponential is a time ratio, so a positive one means "
            "longer survival."
        )


def _unpack_log_times(outcome: Outcome) -> tuple[Floats, Bools]:
    return np.log(outcome.time), outcome.status == 0


def _replace_zero_times(outcome: Outcome, training: Outcome | None) -> Floats:
    time = outcome.time
    if not (is_zero := time == 0).any():
        return time
    name = responses.format_column_name(outcome, 0)
    if training is not None:
        replacement, rule = training.time.min(), "the shortest time in the fit"
    elif is_zero.all():
        raise DataError(f"The time {name} is 0 in every row. Give the pair as (time, event).")
    else:
        replacement, rule = time[~is_zero].min() / 2, "half the shortest positive time"
    rows = ", ".join(map(str, outcome.rows[is_zero][:8])) + (", …" if is_zero.sum() > 8 else "")
    warn(
        f"The time {name} is 0 in {is_zero.sum():,} of {len(time):,} rows ({rows}). A log-normal "
        f"time is positive, so {replacement:g} is used there: {rule}."
    )
    return np.where(is_zero, replacement, time)
