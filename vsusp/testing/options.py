"""The serialisation check that applies to every kind of plugin."""

import json
from typing import Any

import attrs

from vsusp.registry import Kind, get_plugin_options, resolve_plugin
from vsusp.testing.checks import require


def check_options(kind: Kind, plugin: Any) -> None:
    """Require a JSON round trip of name and options, which is all that specs and fits store."""
    cls = type(plugin)
    require(
        isinstance(getattr(cls, "name", None), str),
        'it has no name. Add `name: ClassVar[str] = "..."` to the class.',
    )
    require(
        "__attrs_attrs__" in vars(cls),
        "it is not an attrs class, so its options cannot be set. Decorate it with @attrs.frozen.",
    )
    require(
        "name" not in attrs.fields_dict(cls),
        "`name` has become an option. Annotate it as ClassVar[str].",
    )
    options = get_plugin_options(plugin)
    try:
        stored = json.loads(json.dumps(options))
    except TypeError:
        stored = None
    require(
        stored is not None,
        f"its options {options} cannot be written to a spec. Use plain JSON values.",
    )
    rebuilt = get_plugin_options(resolve_plugin(kind, cls, **stored))
    require(
        json.loads(json.dumps(rebuilt)) == stored,
        f"built again from its options {stored}, it has {rebuilt}. Look at its converters.",
    )
