"""Validators for the fields of plugins and settings, with messages that name the option."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import attrs
import numpy as np

from vsusp.errors import OptionError, suggest_name

_RNG_TYPES = np.random.Generator | np.random.RandomState | np.random.SeedSequence


@attrs.frozen
class Validator:
    """A constraint on an option: an attrs validator, with `check` for function arguments."""

    predicate: Callable[[Any], bool]
    format_error: Callable[[str, Any], str]

    def check(self, name: str, value: Any) -> None:
        if not self.predicate(value):
            raise OptionError(self.format_error(name, value), option=name)

    def __call__(self, _: Any, field: attrs.Attribute[Any], value: Any) -> None:
        """``None`` is accepted where it is the field's default."""
        if not (value is None and field.default is None):
            self.check(field.name, value)


def make_validator(predicate: Callable[[Any], bool], description: str) -> Validator:
    """Build a validator whose error message is "<name> must be <description>"."""
    return Validator(predicate, lambda name, value: f"{name} must be {description}, not {value!r}.")


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


positive = make_validator(lambda value: is_number(value) and value > 0, "a positive number")
non_negative = make_validator(
    lambda value: is_number(value) and value >= 0, "a number, zero or more"
)
proportion = make_validator(lambda value: is_number(value) and 0 < value < 1, "between 0 and 1")
flag = make_validator(lambda value: isinstance(value, bool), "true or false")
job_count = make_validator(lambda value: is_integer(value) and value != 0, "a count, or -1")
seed = make_validator(
    lambda value: isinstance(value, _RNG_TYPES | None) or (is_integer(value) and value >= 0),
    "a whole number, zero or more, or a NumPy generator",
)


def at_least(minimum: int) -> Validator:
    """Build a validator for integers of at least ``minimum``."""
    return make_validator(
        lambda value: is_integer(value) and value >= minimum, f"a whole number, {minimum} or more"
    )


def one_of(*choices: str) -> Validator:
    """Build a validator for membership in ``choices``."""
    return Validator(
        lambda value: value in choices,
        lambda name, value: f"Unknown {name} {value!r}. {suggest_name(value, choices)}",
    )


def describe_option(help: str, **tags: Any) -> dict[str, Any]:
    """Build a field's metadata. ``help`` is shown by its CLI flag and in the spec template."""
    return {"help": help, **tags}


def get_described_fields(cls: type) -> list[Any]:
    """Return the fields that are options of `vsusp.fit`, specs, the CLI and estimators."""
    return [field for field in attrs.fields(cls) if "help" in field.metadata]


def get_option_names(cls: type) -> list[str]:
    """Return the ``__init__`` parameters of an attrs class, or none for any other class."""
    return [field.alias for field in attrs.fields(cls) if field.init] if attrs.has(cls) else []


def build_from_options[T](cls: type[T], options: Mapping[str, Any], owner: str) -> T:
    """Instantiate ``cls``. Errors for unknown or missing ``options`` name ``owner``."""
    valid_names = get_option_names(cls)
    for name in options:
        if name not in valid_names:
            raise OptionError(
                f"Unknown option {name!r} for {owner}. {suggest_name(name, valid_names)}",
                option=name,
            )
    for field in attrs.fields(cls) if attrs.has(cls) else ():
        if field.init and field.default is attrs.NOTHING and field.alias not in options:
            raise OptionError(f"The option {field.alias!r} is required for {owner}.")
    return cls(**options)
