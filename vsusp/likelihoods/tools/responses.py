"""Response validation and encoding, shared by the likelihoods."""

import re
from numbers import Real
from typing import Any

import attrs
import numpy as np

from vsusp.arrays import Bools, Floats
from vsusp.data.columns.outcome import Outcome
from vsusp.data.tables.labels import to_label as format_label
from vsusp.data.tables.value_labels import LabelledValue, get_aliases
from vsusp.errors import DataError, OptionError, format_names, suggest_name, warn
from vsusp.options import make_validator

MAX_LOG_EXPOSURE = 50.0
MAX_CLASSES = 10
"""A column with more distinct values than this is not treated as categorical."""

_BASELINE_LABEL = re.compile(
    r"controls?|ctrl|healthy|normal|benign|negative|neg|absent|alive|living|censored|none|never"
    r"|false|(no|not|non|without)([ _-].*)?",
    re.IGNORECASE,
)
_FAILURES_NAME = re.compile(
    r"fail|(^|[\W_])(n_?)?(miss(es|ed)?|loss(es)?|lost|controls?|incorrect|wrong)$|^non", re.I
)

_MULTICLASS_REMEDY = (
    "Fit each class against the rest, with the likelihood 'logistic', or use 'ordinal' if they "
    "have an order."
)

validate_label = make_validator(
    lambda value: isinstance(value, str | Real | np.bool_), "one of the two values"
)


def validate_no_start_column(outcome: Outcome, likelihood: str) -> None:
    if outcome.column_count == 3:
        raise DataError(
            f"The likelihood {likelihood!r} does not take the three columns "
            f"{format_names(outcome.names)}. For (start, stop, event), use the likelihood 'cox'."
        )


def validate_single_column(outcome: Outcome, likelihood: str) -> None:
    validate_no_start_column(outcome, likelihood)
    if outcome.column_count > 1:
        raise DataError(
            f"The likelihood {likelihood!r} takes one response column, not the pair "
            f"{format_names(outcome.names)}. Use the likelihood 'cox' for (time, event), or "
            "'logistic' for (successes, trials)."
        )


def validate_numeric_column(outcome: Outcome, likelihood: str, continuous: bool = True) -> None:
    """Raise a `DataError` unless the response is a single numeric column."""
    validate_single_column(outcome, likelihood)
    if outcome.labels:
        remedy = (
            "Use the likelihood 'logistic'." if len(outcome.labels) == 2 else _MULTICLASS_REMEDY
        )
        if not continuous:  # it may be a categorical likelihood, such as a probit
            remedy = "Recode them as the numbers that it takes."
        raise DataError(
            f"The response {format_names(outcome.names)} holds the labels "
            f"{format_names(outcome.labels)}, but the likelihood {likelihood!r} needs numbers. "
            f"{remedy}"
        )


def validate_variation(outcome: Outcome) -> None:
    name, low, high = format_names(outcome.names), outcome.y.min(), outcome.y.max()
    if low == high and np.ptp(outcome.offset) == 0:
        value = repr(outcome.labels[int(low)]) if outcome.labels else f"{low:g}"
        raise DataError(
            f"The response {name} is {value} in every row, so there is nothing to explain. "
            "Check that it is the right column."
        )


def warn_if_categorical(outcome: Outcome, likelihood: str) -> None:
    """Warn if the response of a continuous ``likelihood`` looks like class codes."""
    name, values = format_names(outcome.names), np.unique(outcome.y)
    low, high = values[0], values[-1]
    if len(values) == 2 < len(outcome):
        warn(
            f"The response {name} has only the values {low:g} and {high:g}. If they are two "
            f"classes, use the likelihood 'logistic' instead of {likelihood!r}."
        )
    elif (
        2 < len(values) <= min(MAX_CLASSES, len(outcome) / 5)
        and low in (0, 1)
        and (np.diff(values) == 1).all()
    ):
        warn(
            f"The response {name} has only the whole numbers {low:g} to {high:g}, which the "
            f"likelihood {likelihood!r} treats as continuous. If they are class codes, fit "
            "each class against the rest, with the likelihood 'logistic', or use 'ordinal' if they "
            "have an order."
        )


def to_frequency_weights(outcome: Outcome, should_warn: bool) -> Outcome:
    """Return ``outcome`` with frequency weights, under which a row of weight w counts as w rows.

    Relative weights, which non-integer ones are by default, are rescaled so that Σw = Σw², which
    is Kish's effective sample size.
    """
    weights, weight_kind = outcome.weights, outcome.weights_are
    if weight_kind == "unclear":
        raise DataError(
            f"As counts, the weights would make these {len(weights):,} rows {weights.sum():,.0f} "
            "observations, but the rows do not look like a table of frequencies. Pass "
            "weights_are='relative' for a survey's or other sampling weights, or "
            "weights_are='counts' if each row does stand for that many separate observations.",
            option="weights_are",
            advice={"weights_are": "relative"},
        )
    if weight_kind == "counts" or not (weight_kind or is_invalid_count(weights).any()):
        return outcome
    fractions = weights / weights.sum()
    effective_size = 1 / (fractions @ fractions)
    if should_warn and not weight_kind and not np.isclose(weights.sum(), effective_size):
        warn(
            "The weights are not whole numbers, so they are taken as relative. They were scaled to "
            f"add up to {effective_size:,.0f}, the effective size of the {len(weights):,} rows."
        )
    return attrs.evolve(outcome, weights=effective_size * fractions)


def validate_trials_name(outcome: Outcome) -> None:
    """Raise a `DataError` if the name of the trials column suggests that it counts failures."""
    successes, trials = outcome.names[0], outcome.names[-1]
    if _FAILURES_NAME.search(trials) and " + " not in trials:
        raise DataError(
            f"The second column of the response is the number of trials, but {trials!r} sounds "
            f"like failures. If so, use the formula 'cbind({successes}, {trials}) ~ .'; "
            "if not, rename the column."
        )


def validate_rows(outcome: Outcome, is_invalid: Bools, column: int, remedy: str) -> None:
    """Raise a `DataError` that names the first ``is_invalid`` row and its value in ``column``."""
    if is_invalid.any():
        first, count = is_invalid.argmax(), is_invalid.sum()
        value = outcome.get_column(column)[first]
        count_note = f" (the first of {count:,} such rows)" if count > 1 else ""
        raise DataError(
            f"The response {format_column_name(outcome, column)} is {value:.10g} in row "
            f"{outcome.rows[first]}{count_note}. {remedy}"
        )


def validate_offset_magnitude(outcome: Outcome) -> None:
    """Raise a `DataError` if the offset is too large to be the logarithm of an exposure."""
    row = np.abs(outcome.offset).argmax()
    if abs(outcome.offset[row]) > MAX_LOG_EXPOSURE:
        raise DataError(
            f"The offset is {outcome.offset[row]:g} in row {outcome.rows[row]}, which is too far "
            "from 0 for a log link. Give the logarithm of the exposure, not the exposure."
        )


def is_invalid_count(values: Floats) -> Bools:
    return (values < 0) | (values != np.round(values))


def format_column_name(outcome: Outcome, column: int) -> str:
    return format_names(
        [outcome.names[np.clip(column, -len(outcome.names), len(outcome.names) - 1)]]
    )


def find_classes(outcome: Outcome) -> tuple[list[Any], Any]:
    """Return the last column's distinct original values, and each row's index among them."""
    codes, inverse = np.unique(outcome.get_column(-1), return_inverse=True)
    if outcome.labels:
        return [outcome.labels[int(code)] for code in codes], inverse
    return [int(code) if code.is_integer() else code for code in codes.tolist()], inverse


def get_labelled_classes(outcome: Outcome) -> list[Any]:
    """Return the classes of the last column, each as a `LabelledValue` if it has a code."""
    return [outcome.labelled_values.get(value, value) for value in find_classes(outcome)[0]]


def has_indicator_codes(classes: list[Any]) -> bool:
    """Return whether all ``classes`` are value labels of the codes 0 and 1."""
    return all(
        isinstance(value, LabelledValue) and value.codes in ((0,), (1,)) for value in classes
    )


def sort_event_last(classes: list[Any], event: Any, name: str) -> tuple[Any, ...]:
    """Sort the event last: ``event``, else the class coded 1 of 0/1, else the non-baseline one."""
    if event is None:
        if all(isinstance(value, LabelledValue) for value in classes):
            classes = sorted(classes, key=lambda value: value.codes)
        if has_indicator_codes(classes):
            return tuple(classes)
        return tuple(sorted(classes, key=lambda label: not is_baseline(label, classes)))
    # A command line gives a number as text, and YAML reads a bare yes or no as a boolean.
    words = {True: ("yes", "true"), False: ("no", "false")}[event] if event in (0, 1) else ()
    for matches in (
        lambda label: label == event or str(label) == str(event),
        lambda label: format_label(event) in get_aliases(label),
        lambda label: str(label).casefold() in (str(event).casefold(), *words),
    ):
        if any(map(matches, classes)):
            return tuple(sorted(classes, key=matches))
    hint = suggest_name(event, map(str, classes))
    raise OptionError(f"event is {event!r}, which is not a value of {name}. {hint}")


def is_baseline(label: Any, classes: list[Any]) -> bool:
    """Whether ``label`` denotes a reference class: "control", or "nonsmoker" with "smoker"."""
    negations = {prefix + str(other).casefold() for other in classes for prefix in ("non", "un")}
    return bool(_BASELINE_LABEL.fullmatch(str(label))) or str(label).casefold() in negations


def encode_indicator(outcome: Outcome, labels: tuple[Any, ...]) -> Floats:
    """1 where the last column holds the second of two labels, and 0 where it holds the first."""
    classes, inverse = find_classes(outcome)
    if unknown := [label for label in classes if label not in labels]:
        raise DataError(
            f"The response {format_column_name(outcome, -1)} holds {format_names(unknown)}, but "
            f"the fit knows only {format_names(labels)}. Recode or leave out those rows."
        )
    return np.array([float(labels.index(label)) for label in classes])[inverse]
