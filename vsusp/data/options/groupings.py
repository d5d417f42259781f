"""Parse ``random_effects``: grouping factors as column names or as arrays of labels."""

from collections.abc import Iterable, Mapping
from typing import Any

import attrs
import numpy as np

from vsusp.data.tables.labels import to_column_name
from vsusp.errors import OptionError


@attrs.frozen(eq=False)
class GroupLabels:
    """A grouping factor supplied as one label per row, with its name in results."""

    name: str
    values: Any = attrs.field(repr=False)


def as_groupings(value: Any) -> tuple[Any, ...]:
    """Convert names or arrays (one, a list, a mapping or a table) to str or `GroupLabels`."""
    if value is None:
        return ()
    if hasattr(value, "columns") or isinstance(value, Mapping):
        keys = value if isinstance(value, Mapping) else value.columns
        return tuple(GroupLabels(to_column_name(key), value[key]) for key in keys)
    if isinstance(value, np.ndarray) and value.ndim == 2:
        value = list(value.T)
    # A list without duplicates holds column names: as labels, it would define no groups.
    is_list = isinstance(value, list | tuple) and (
        any(map(_is_column, value)) or len(set(map(repr, value))) == len(value)
    )
    entries = list(value) if is_list else [value]
    groupings: list[Any] = []
    for number, entry in enumerate(entries, 1):
        if isinstance(entry, GroupLabels):
            groupings.append(entry)
        elif _is_column(entry):
            default_name = "group" if len(entries) == 1 else f"group{number}"
            groupings.append(
                GroupLabels(to_column_name(getattr(entry, "name", None) or default_name), entry)
            )
        else:
            groupings.append(to_column_name(entry))
    names = [getattr(entry, "name", entry) for entry in groupings]
    if len(set(names)) < len(names):
        raise OptionError(f"random_effects has duplicate names: {names}.", option="random_effects")
    return tuple(groupings)


def _is_column(entry: Any) -> bool:
    return isinstance(entry, GroupLabels | Iterable) and not isinstance(entry, str)


def expand_nesting(name: str) -> list[str]:
    """Expand nested factors as lme4 does: ``school/class`` to ``school`` and ``school:class``."""
    parts = [part.strip() for part in name.split("/")]
    return [":".join(parts[: depth + 1]) for depth in range(len(parts))]
