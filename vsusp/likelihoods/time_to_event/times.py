"""The base class of time-to-event likelihoods, and the encoding of the event indicator."""

import re
from typing import Any, Self

import attrs
import numpy as np

from vsusp.arrays import Ints
from vsusp.data.columns.outcome import Outcome
from vsusp.data.design.design import Design
from vsusp.data.tables.value_labels import format_codes
from vsusp.errors import DataError, format_names
from vsusp.likelihoods.base import Likelihood
from vsusp.likelihoods.capabilities.survival import SupportsSurvival
from vsusp.likelihoods.tools import responses

ENTRY_KEY = "time of entry"
"""The key in ``Outcome.columns`` of each row's entry time, under left truncation."""
STANDARD_CODINGS = (
    ("0", "1"),
    ("false", "true"),
    ("no", "yes"),
    ("alive", "dead"),
    ("censored", "event"),
)
"""Unambiguous status codings, as (censored, event)."""

_CENSORED_LABEL = re.compile(r"(right[ -])?censored", re.IGNORECASE)
_CENSORING_WORD = re.compile(r"(is|right)?(cnsr|cens|censor(ed|ing)?)(fl|flag|ind)?")
_NEGATION_OR_OPERATOR = re.compile(r"^(not|non|un)[\W_]|[=!]=|[<>~!]|^\(?1\s*-", re.IGNORECASE)


@attrs.frozen
class TimesToEvent(Likelihood, SupportsSurvival):
    """The response ends in a time and a status, which `prepare` codes as 1 for an event."""

    event: str | int | float | bool | None = attrs.field(
        default=None, validator=responses.validate_label
    )

    def resolve(self, design: Design) -> Self:
        outcome = design.outcome
        if outcome.column_count == 1:
            return self
        classes = responses.get_labelled_classes(outcome)
        if self.event is None:
            event = _infer_event(classes, outcome.names[-1]) if len(classes) <= 2 else None
        elif outcome.labelled_values:
            name = responses.format_column_name(outcome, -1)
            event = responses.sort_event_last(classes, self.event, name)[-1]
        else:
            return self
        return self if event is None else attrs.evolve(self, event=str(event))

    def prepare(self, outcome: Outcome, training: Outcome | None = None) -> Outcome:
        if outcome.column_count == 1:
            raise DataError(
                f"The likelihood {self.name!r} needs a pair of columns (time, event), not "
                f"{format_names(outcome.names)} alone. If nothing is censored, add a column of "
                "ones."
            )
        responses.validate_rows(outcome, outcome.y[:, 0] < 0, 0, "A time cannot be negative.")
        labels = self._resolve_labels(outcome) if training is None else training.labels or (0, 1)
        if self.event is None:
            observed = responses.encode_indicator(outcome, labels)
        else:
            statuses, inverse = responses.find_classes(outcome)
            observed = np.array([float(status == labels[1]) for status in statuses])[inverse]
        if training is None and not observed.any():
            raise DataError(
                f"Every time is censored: {responses.format_column_name(outcome, -1)} is "
                f"{labels[0]!r} in every row. A fit needs some events; if that value marks one, "
                "set `event` to it."
            )
        y = np.column_stack([outcome.y[:, :-1], observed])
        return attrs.evolve(outcome, y=y, labels=labels)

    def strata(self, outcome: Outcome) -> Ints:
        return outcome.status.astype(np.int64)

    def count_events(self, outcome: Outcome) -> str:
        status, event = responses.format_column_name(outcome, -1), (outcome.labels or (0, 1))[1]
        return (
            f"{int(outcome.status.sum()):,} of {len(outcome):,} rows are events ({status} is "
            f"{event!r}); any others are censored."
        )

    def _resolve_labels(self, outcome: Outcome) -> tuple[Any, ...]:
        classes = responses.find_classes(outcome)[0]
        name = responses.format_column_name(outcome, -1)
        if len(classes) > (2 if self.event is None else responses.MAX_CLASSES):
            raise DataError(
                f"The status {name} has {len(classes):,} values ({format_names(classes, 5)}). Give "
                "the pair as (time, event), and set the likelihood's option `event` to the value "
                "that marks an event; the others then count as censored."
            )
        if len(classes) > 2:
            return "censored", responses.sort_event_last(classes, self.event, name)[-1]
        by_text = {str(label).casefold(): label for label in classes}
        for coding in STANDARD_CODINGS:
            if by_text.keys() <= set(coding):
                defaults = (0, 1) if coding == ("0", "1") else coding
                pair = [
                    by_text.get(word, default)
                    for word, default in zip(coding, defaults, strict=True)
                ]
                return responses.sort_event_last(pair, self.event, name)
        if self.event is None:
            raise DataError(
                f"The status {name} holds {format_names(classes)}. Set the likelihood's option "
                "`event` to the value that marks an observed event, or recode it as 1 (event) and "
                "0."
            )
        return ("censored", *responses.sort_event_last(classes, self.event, name))[-2:]


def _infer_event(classes: list[Any], name: str) -> Any:
    """Return the event among one or two statuses, or None to use `STANDARD_CODINGS`.

    Raises:
        DataError: The column's ``name`` or its value labels contradict the rule that 1 is an event.
    """
    texts = {str(status).casefold() for status in classes}
    if texts <= {"censored", "event"}:
        return None
    uncensored = [status for status in classes if not _CENSORED_LABEL.fullmatch(str(status))]
    if len(uncensored) == 1 < len(classes):
        return uncensored[0]
    is_coded = responses.has_indicator_codes(classes)
    if _is_censoring_name(name):
        if texts <= {"alive", "dead"}:
            return None
        raise DataError(
            f"The status {name!r} holds {format_names(classes)}, and its name suggests that it "
            "marks censored times instead of events. Set the likelihood's option `event` to the "
            "value that marks an observed event: 0 if 1 is censored, as in CDISC's CNSR.",
            option="event",
        )
    if not is_coded:
        return None
    event = next((status for status in classes if status.codes == (1,)), None)
    baselines = [status for status in classes if responses.is_baseline(status, classes)]
    if baselines == [event]:
        raise DataError(
            f"The status {name!r} has {format_codes(classes)}. Code 1 usually marks the event, but "
            "its label suggests otherwise. Set the likelihood's option `event` to the code or the "
            "label that marks an observed event.",
            option="event",
        )
    return event


def _is_censoring_name(name: str) -> bool:
    """Return whether ``name`` is like CNSR or os_censored, but not a formula's ``1 - CNSR``."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    has_word = any(_CENSORING_WORD.fullmatch(word.lower()) for word in words)
    return has_word and not _NEGATION_OR_OPERATOR.search(name)


def rank_times(outcome: Outcome, strata: Ints) -> tuple[Ints, Ints]:
    """Return each row's entry and exit as ranks, offset so that the strata do not overlap."""
    times, ranks = np.unique(outcome.y[:, :-1], return_inverse=True)
    origin, ranks = strata * (len(times) + 1), 1 + ranks.reshape(len(outcome), -1)
    return origin + (ranks[:, 0] if ranks.shape[1] == 2 else 0), origin + ranks[:, -1]
