"""The Bernoulli or binomial likelihood with a logit link, and its Pólya-Gamma augmentation."""

from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats, Ints
from vsusp.data.columns.outcome import Outcome
from vsusp.data.design.design import Design
from vsusp.errors import DataError, OptionError, format_names
from vsusp.likelihoods.base import Fitted, Likelihood, Units
from vsusp.likelihoods.tools import logit, responses
from vsusp.likelihoods.tools.scores import compute_auc, compute_log_loss


@attrs.frozen
class Logistic(Likelihood):
    """y_i ~ Binomial(m_i, 1 / (1 + e^−η_i)).

    The response is a column with any two values, or a pair (successes, trials). Weights are
    frequency weights.

    Attributes:
        event: The value whose probability is modelled. By default it is the one that is not a
            baseline such as "control" or "healthy", or else the later of the two in order.
            Of value labels on the codes 0 and 1, it is the label of 1.
    """

    name: ClassVar[str] = "logistic"
    description: ClassVar[str] = "logistic regression"
    citation: ClassVar[str] = logit.POLSON_SCOTT_WINDLE
    has_noise: ClassVar[bool] = False
    takes_weights: ClassVar[bool] = True
    ratio: ClassVar[str] = "odds ratio"
    predicts: ClassVar[str] = "probability"

    event: str | int | float | bool | None = attrs.field(
        default=None, validator=responses.validate_label
    )

    def resolve(self, design: Design) -> Logistic:
        outcome = design.outcome
        if not outcome.labelled_values or outcome.column_count > 1:
            return self
        classes = responses.get_labelled_classes(outcome)
        event = responses.sort_event_last(classes, self.event, format_names(outcome.names))[-1]
        return attrs.evolve(self, event=str(event))

    def prepare(self, outcome: Outcome, training: Outcome | None = None) -> Outcome:
        responses.validate_no_start_column(outcome, self.name)
        outcome = responses.to_frequency_weights(outcome, should_warn=training is None)
        if outcome.column_count > 1:
            return self._prepare_counts(outcome, is_training=training is None)
        labels = self._resolve_labels(outcome) if training is None else training.labels or (0, 1)
        return attrs.evolve(outcome, y=responses.encode_indicator(outcome, labels), labels=labels)

    def _resolve_labels(self, outcome: Outcome) -> tuple[Any, ...]:
        classes, name = responses.find_classes(outcome)[0], format_names(outcome.names)
        if len(classes) == 1:
            raise DataError(
                f"The response {name} is {classes[0]!r} in every row, but the likelihood "
                "'logistic' needs rows of both classes."
            )
        if len(classes) > 2:
            raise DataError(
                f"The response {name} has {len(classes):,} values ({format_names(classes, 5)}), "
                "but the likelihood 'logistic' needs two. Fit each class against the rest, use "
                "'ordinal' if they have an order or, for counts out of a total, give the pair "
                "(successes, trials)."
            )
        return responses.sort_event_last(classes, self.event, name)

    def _prepare_counts(self, outcome: Outcome, is_training: bool) -> Outcome:
        names = format_names(outcome.names)
        if self.event is not None:
            raise OptionError(f"event does not apply to (successes, trials), which {names} are.")
        if outcome.labels:
            raise DataError(f"The pair {names} must be numbers: (successes, trials).")
        if is_training:
            responses.validate_trials_name(outcome)
        successes, trials = outcome.successes, outcome.trials
        remedy = "Trials must be whole numbers, 1 or more; leave out rows that have none."
        responses.validate_rows(outcome, responses.is_invalid_count(trials - 1), 1, remedy)
        remedy = (
            "Successes must be whole numbers, from 0 to the row's trials in the second column. "
            "If that column counts failures, use the formula 'cbind(successes, failures) ~ .'."
        )
        is_invalid = responses.is_invalid_count(successes) | (successes > trials)
        responses.validate_rows(outcome, is_invalid, 0, remedy)
        if is_training and successes.sum() in (0, trials.sum()):
            raise DataError(
                f"The response {names} has no {'failures' if successes.any() else 'successes'}, "
                "but the likelihood 'logistic' needs some of each."
            )
        return outcome

    def units(self, outcome: Outcome) -> Units:
        successes, trials = _compute_weighted_counts(outcome)
        rate = (successes.sum() + 0.5) / (trials.sum() + 1)
        center = np.log(rate / (1 - rate)) - np.average(outcome.offset, weights=trials)
        return Units(float(center), information=float(rate * (1 - rate) * trials.mean()))

    def augment(self, outcome: Outcome, fitted: Fitted, rng: Generator) -> tuple[Floats, Floats]:
        return logit.draw_working_response(*_compute_weighted_counts(outcome), fitted.eta, rng)

    def log_density(self, outcome: Outcome, fitted: Fitted) -> Floats:
        density = self.log_kernel(outcome, fitted)
        if outcome.column_count == 1:
            return density
        from scipy.special import betaln

        successes, trials = outcome.successes, outcome.trials
        log_binomial = -np.log1p(trials) - betaln(successes + 1, trials - successes + 1)
        return density + outcome.weights * log_binomial

    def log_kernel(self, outcome: Outcome, fitted: Fitted) -> Floats:
        normalizer = logit.softplus(fitted.eta)
        if outcome.column_count > 1:
            normalizer *= outcome.trials
        kernel = outcome.successes * fitted.eta
        kernel -= normalizer
        return outcome.apply_weights(kernel)

    def derivatives(self, outcome: Outcome, fitted: Fitted) -> tuple[Floats, Floats]:
        return logit.compute_derivatives(*_compute_weighted_counts(outcome), fitted.eta)

    def simulate(self, fitted: Fitted, rng: Generator) -> Floats:
        return (rng.random(fitted.eta.shape) < self.mean(fitted)).astype(float)

    def simulate_outcome(self, outcome: Outcome, fitted: Fitted, rng: Generator) -> Outcome:
        if outcome.column_count == 1:
            return super().simulate_outcome(outcome, fitted, rng)
        successes = rng.binomial(outcome.trials.astype(np.int64), self.mean(fitted))
        return attrs.evolve(outcome, y=np.column_stack([successes, outcome.trials]))

    def mean(self, fitted: Fitted) -> Floats:
        return logit.expit(fitted.eta)

    def average(self, fitted: Fitted) -> Fitted:
        event, other = (logit.expit(sign * fitted.eta).mean(axis=0) for sign in (1, -1))
        return Fitted(np.log(event) - np.log(other))

    def divergence(self, outcome: Outcome, reference: Fitted, eta: Floats) -> Floats:
        return logit.compute_divergence(_compute_weighted_counts(outcome)[1], reference.eta, eta)

    def newton(self, outcome: Outcome, reference: Fitted, eta: Floats) -> tuple[Floats, Floats]:
        trials = _compute_weighted_counts(outcome)[1]
        derivatives = logit.compute_derivatives(trials * self.mean(reference), trials, eta)
        return logit.compute_irls_terms(eta, *derivatives)

    def scores(self, outcome: Outcome, predicted: Floats) -> dict[str, float]:
        successes, trials = _compute_weighted_counts(outcome)
        counts = successes, trials - successes
        return {
            "log_loss": compute_log_loss(*counts, predicted),
            "auc": compute_auc(*counts, predicted),
        }

    def strata(self, outcome: Outcome) -> Ints:
        return (_compute_weighted_counts(outcome)[0] > 0).astype(np.int64)

    def describe(self, outcome: Outcome) -> str:
        sentence = f"Logistic regression models the probability {_describe_event(outcome)}."
        if outcome.column_count == 1:
            return sentence
        successes, trials = outcome.y.sum(axis=0)
        return (
            f"{sentence} {responses.format_column_name(outcome, -1)} counts all trials, not "
            f"failures: {successes:,.0f} of {trials:,.0f} succeeded."
        )

    def coefficient_meaning(self, outcome: Outcome) -> str:
        return (
            f"A coefficient is the change in the log odds {_describe_event(outcome)} for one more "
            "unit of its predictor; its exponential is an odds ratio."
        )


def _compute_weighted_counts(outcome: Outcome) -> tuple[Floats, Floats]:
    """Successes and trials, each multiplied by the row's weight."""
    return outcome.weights * outcome.successes, outcome.weights * outcome.trials


def _describe_event(outcome: Outcome) -> str:
    first = responses.format_column_name(outcome, 0)
    if outcome.column_count > 1:
        return f"of a success ({first} out of {responses.format_column_name(outcome, -1)})"
    other, event = outcome.labels or (0, 1)
    return f"that {first} is {event!r} (the event) rather than {other!r}"
