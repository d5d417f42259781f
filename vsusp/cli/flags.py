"""Generate click options from attrs fields, and parse their values into spec sections."""

import re
from collections.abc import Mapping
from typing import Any

import attrs
import click

from vsusp._utils.yaml_loading import Document, PlainScalar, collect_types
from vsusp.errors import OptionError


def build_flags(cls: type, metadata_key: str | None = None) -> list[click.Option]:
    """Build a flag for each field of ``cls``, or only for those with ``metadata_key`` set."""
    flags = []
    for field in get_flag_fields(cls):
        if metadata_key is not None and not field.metadata.get(metadata_key):
            continue
        flag, types = f"--{field.alias.replace('_', '-')}", collect_types(field.type)
        help_text = field.metadata["help"]
        if types == {bool}:
            flags.append(click.Option([f"{flag}/--no{flag[1:]}"], default=None, help=help_text))
            continue
        if tuple in types:
            help_text += " Repeat it for several."
        elif isinstance(field.default, str | int | float):
            help_text += f"  [default: {field.default}]"
        metavar = "N" if types <= {int, float} else "TEXT"
        flags.append(click.Option([flag], multiple=tuple in types, metavar=metavar, help=help_text))
    return flags


def get_flag_fields(cls: type) -> list[Any]:
    """Return the fields of ``cls`` that have a flag and a line in the spec template."""
    from vsusp.options import get_described_fields  # Deferred: `--help` must not import NumPy.

    return [field for field in get_described_fields(cls) if not field.metadata.get("no_flag")]


def extract_options(cls: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """Extract the non-empty options of ``cls``. A mapping-valued one parses {…} as YAML."""
    options = {}
    for field in attrs.fields(cls):
        if (value := values.get(field.alias)) in (None, ()):
            continue
        first = value[0] if isinstance(value, tuple) else value
        takes_mapping = any(t in (Mapping, dict) or attrs.has(t) for t in collect_types(field.type))
        if takes_mapping and str(first).startswith("{"):
            value = Document(first).content
        options[field.alias] = (
            PlainScalar("\t" if value == "\\t" else value) if type(value) is str else value
        )
    return options


def parse_plugin_choice(text: str) -> dict[str, Any]:
    """Parse ``name`` or ``name:option=value,option=value`` into a mapping; values are YAML."""
    name, _, options = text.partition(":")
    key_pattern = re.compile(r"(?<![^,{])\s*([^=,{}\[\]]+?)\s*=")
    try:
        content = Document("{" + key_pattern.sub(r"\1: ", options) + "}").content
    except OptionError:
        content = None
    if content is None or not set(content) <= set(key_pattern.findall(options)):
        raise OptionError(
            f"Cannot read {text!r}. Write it as name:option=value,option=value, each option once."
        )
    return {**content, "name": name}
