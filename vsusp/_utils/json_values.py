"""Convert options and metadata to JSON- and YAML-serialisable values."""

import json
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import attrs
import numpy as np

from vsusp import registry


def to_jsonable(value: Any) -> Any:
    """Convert ``value`` recursively to JSON types. An unsupported object becomes its ``repr``."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): to_jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [to_jsonable(item) for item in value]
    if isinstance(value, tuple(map(registry.get_base_class, registry.KINDS))):
        return to_jsonable(registry.describe_plugin(value))
    if attrs.has(type(value)):
        return to_jsonable(registry.get_plugin_options(value))
    return str(value) if isinstance(value, PurePath) else repr(value)


def to_strict_json(value: Any) -> Any:
    """Like `to_jsonable`, but replace NaN and infinities, which JSON forbids, with None."""
    return json.loads(json.dumps(to_jsonable(value)), parse_constant=lambda _: None)
