"""The classes of an ordinal response, and their order."""

import re
from itertools import permutations
from typing import Any

import numpy as np

from vsusp.arrays import Floats
from vsusp.data.columns.outcome import Outcome
from vsusp.data.tables.labels import to_label
from vsusp.errors import DataError, format_names
from vsusp.likelihoods.tools import responses
from vsusp.options import make_validator

MAX_LEVELS = 30
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_UNIT = re.compile(
    r"(?:(?:x|times?|per|an?)\b|[\s/+])*"
    r"(sec(?:ond)?|min(?:ute)?|h(?:ou)?r|day|night|w(?:ee)?k|fortnight|mo(?:nth)?|quarter|y(?:ea)?r"
    r"|decade|[mµμnk]?g|mcg|gram|oz|lb|[mcd]?l|lit(?:re|er)|[mck]?m|inch|ft|mile|[kmgt]b|[hdwyk]"
    r"|thousand|million|billion)s?\b"
)

validate_levels = make_validator(
    lambda levels: (
        isinstance(levels, tuple)
        and 2 <= len({*map(to_label, levels)}) == len(levels) <= MAX_LEVELS
    ),
    f"a list of 2 to {MAX_LEVELS} different classes",
)


def to_levels(levels: Any) -> Any:
    is_list = np.iterable(levels) and not isinstance(levels, str)
    return tuple(np.array(list(levels), object).tolist()) if is_list else levels


def infer_level_order(outcome: Outcome) -> tuple[Any, ...]:
    """Return the observed classes in order, or raise a `DataError` if the order is ambiguous."""
    responses.validate_variation(outcome)
    classes, name = responses.find_classes(outcome)[0], format_names(outcome.names)
    if len(classes) > MAX_LEVELS:
        raise DataError(
            f"The response {name} has {len(classes):,} values, and the likelihood 'ordinal' takes "
            f"up to {MAX_LEVELS} classes. Merge some, or model it as continuous."
        )
    is_declared = outcome.ordered or outcome.labelled_values
    if is_declared or not outcome.labels or isinstance(classes[0], bool):
        return tuple(classes)
    # Such as "0", "1", "2+", or "1 mild", "2 severe".
    leading = [_NUMBER.match(text) for text in classes]
    numbers = [float(match[0]) for match in leading if match]
    if len(set(numbers)) == len(classes) and _are_comparable(numbers, classes):
        return tuple(classes[index] for index in np.argsort(numbers))
    raise DataError(
        f"The classes of {name} ({format_names(classes, 5)}) have no stated order. List them from "
        "the lowest in the likelihood's option `levels`.",
        option="levels",
    )


def _are_comparable(numbers: list[float], classes: list[str]) -> bool:
    """Return whether the leading ``numbers`` of ``classes`` are ranks, or values in one unit."""
    suffixes = [_NUMBER.sub("", text, count=1).strip().casefold() for text in classes]
    units = [match[1] if (match := _UNIT.match(suffix)) else None for suffix in suffixes]
    if any(units) and any(len(suffix) > 1 for suffix in suffixes):
        return len({unit for unit, number in zip(units, numbers, strict=True) if number}) == 1
    # Ranks have distinct descriptions, so a word that recurs, as in Tag and Tage, is a unit.
    stems = {suffix[:3] for suffix in suffixes}
    if len(stems) > 1 and any(
        len(first) > 2 and second.startswith(first) and len(second) - len(first) <= 2
        for first, second in permutations(suffixes, 2)
    ):
        return False
    if sum(map(bool, suffixes)) <= 1 and not any(units):
        return True
    return set(np.diff(sorted(numbers))) == {1}


def convert_codes_to_labels(levels: tuple[Any, ...], outcome: Outcome) -> tuple[Any, ...]:
    """Return ``levels`` with each code of a labelled response replaced by its value label."""
    labeled = outcome.labelled_values
    if labeled.keys() <= set(map(to_label, levels)):
        return levels
    labels = {to_label(code): text for text, value in labeled.items() for code in value.codes}
    return tuple(dict.fromkeys(labels.get(to_label(level), level) for level in levels))


def encode_levels(levels: tuple[Any, ...], outcome: Outcome) -> Floats:
    """Return the index of each row's class in ``levels``."""
    classes, inverse = responses.find_classes(outcome)
    indices = {to_label(level): float(index) for index, level in enumerate(levels)}
    if unknown := [value for value in classes if to_label(value) not in indices]:
        raise DataError(
            f"The response {format_names(outcome.names)} holds {format_names(unknown)}, but its "
            f"classes are {format_names(levels)}. List every class in the likelihood's option "
            "`levels`.",
            option="levels",
        )
    return np.array([indices[to_label(value)] for value in classes])[inverse]


def to_numeric_levels(levels: tuple[Any, ...]) -> Floats:
    """Return the class scores: ``levels`` if they are increasing numbers, or else 1, 2, 3, …."""
    values = np.array(
        [float(text) if _NUMBER.fullmatch(text) else np.nan for text in map(to_label, levels)]
    )
    return values if (np.diff(values) > 0).all() else np.arange(1.0, len(levels) + 1)
