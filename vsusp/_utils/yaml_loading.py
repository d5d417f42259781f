"""A safe YAML loader for specs, with size limits and type-directed scalar resolution.

YAML 1.1 reads ``1e-3`` as a string, ``007`` as 7 and ``no`` as false, yet each is a valid column
name. Scalars therefore remain strings until `coerce_scalars` is given the option's type.
"""

import os
import re
from collections.abc import Mapping
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import yaml

from vsusp.errors import DataError, OptionError

KeyPath = tuple[str | int, ...]

MAX_CHARACTERS = 2_000_000
_MAX_DEPTH = 20
_ALLOWED_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map")}
_NUMBER = re.compile(r"[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?\Z", re.ASCII)
_CONSTANTS = {"true": True, "false": False, ".inf": float("inf"), "-.inf": float("-inf")}
_BOOLEAN_WORDS = {"yes": True, "on": True, "no": False, "off": False}


class SpecError(OptionError):
    """An error at one key path of a spec."""

    def __init__(self, path: KeyPath, problem: str, cause: Exception | None = None) -> None:
        option = str(path[-1]) if path else None
        super().__init__(path, problem, option=option, advice=getattr(cause, "advice", None))
        self.path, self.problem = path, problem

    def __str__(self) -> str:
        segments = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.path)
        return (
            f"{''.join(segments).removeprefix('.')}: {self.problem}" if self.path else self.problem
        )


class PlainScalar(str):
    """An unquoted scalar, which may resolve to a number or a boolean."""


class Document:
    """Parsed YAML as mappings, lists and strings, with the line number of each key."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise OptionError(f"A spec can have at most {MAX_CHARACTERS:,} characters.")
        self._lines: dict[KeyPath, int] = {}
        self._size_budget = 50_000 + 2 * len(text)
        try:
            root = yaml.compose(text, yaml.BaseLoader)
        except RecursionError:
            raise OptionError("The YAML is nested too deeply.") from None
        except yaml.MarkedYAMLError as error:
            marks = [mark for mark in (error.context_mark, error.problem_mark) if mark]
            lines = " to ".join(dict.fromkeys(str(mark.line + 1) for mark in marks))
            cause = ", ".join(filter(None, [error.context, error.problem]))
            raise OptionError(f"Not valid YAML at line {lines}: {cause}.") from None
        except (yaml.YAMLError, ValueError, OverflowError) as error:
            raise OptionError(f"Not valid YAML: {str(error).splitlines()[0]}.") from None
        self.content = None if root is None else self._convert_node(root, (), 0)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Document:
        try:
            with open(path, encoding="utf-8-sig") as file:
                return cls(file.read(MAX_CHARACTERS + 1))
        except UnicodeDecodeError:
            raise DataError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        except OptionError as error:
            raise OptionError(f"{path}: {error}") from None

    def find_line(self, path: KeyPath) -> int | None:
        """Return the line number of the key at ``path``, or else of its nearest ancestor."""
        return self._lines.get(path) or (self.find_line(path[:-1]) if path else None)

    def _convert_node(self, node: yaml.Node, path: KeyPath, depth: int) -> Any:
        self._size_budget -= 1 + (len(node.value) if isinstance(node, yaml.ScalarNode) else 0)
        if self._size_budget < 0 or depth > _MAX_DEPTH:
            raise OptionError("The YAML is nested too deeply, or its aliases expand too far.")
        location = f"Line {node.start_mark.line + 1}"
        if node.tag not in _ALLOWED_TAGS:
            raise OptionError(
                f"{location} has the tag {node.tag!r}. A spec holds plain values only."
            )
        if isinstance(node, yaml.ScalarNode):
            if node.style:
                return node.value
            return (
                None if node.value in ("", "~", "null", "Null", "NULL") else PlainScalar(node.value)
            )
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self._lines[*path, index] = item.start_mark.line + 1
            return [
                self._convert_node(item, (*path, i), depth + 1) for i, item in enumerate(node.value)
            ]
        merged, content = dict[str, Any](), dict[str, Any]()
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise OptionError(f"Line {line} has a list or a mapping where a key should be.")
            self._convert_node(key, path, depth + 1)
            key_path = (*path, key.value)
            if key.value in content:
                raise SpecError(
                    key_path, f"Given twice, at lines {self._lines[key_path]} and {line}."
                )
            self._lines[key_path] = line
            item = self._convert_node(value, key_path, depth + 1)
            if key.value == "<<" and not key.style and isinstance(item, dict):
                merged |= item
            else:
                content[key.value] = item
        return merged | content


def collect_types(annotation: Any) -> set[Any]:
    """Return the set of types that occur in ``annotation``, except None."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return set(map(type, arguments))
    if origin is None:
        return {annotation} - {None, NoneType, ...} if not isinstance(annotation, list) else set()
    return ({origin} - {Union, UnionType}).union(*map(collect_types, arguments))


def coerce_scalars(value: Any, annotation: Any = None) -> Any:
    """Convert each `PlainScalar` in ``value`` to the type that ``annotation`` expects."""
    if isinstance(value, dict):
        item_annotation = annotation if collect_types(annotation) & {Mapping, dict} else None
        return {key: coerce_scalars(item, item_annotation) for key, item in value.items()}
    if isinstance(value, list):
        return [coerce_scalars(item, annotation) for item in value]
    if not isinstance(value, PlainScalar):
        return value
    expected = collect_types(annotation) & {str, int, float, bool, Any}
    text, lowered = str(value), value.lower()
    if expected == {str}:
        return text
    if expected == {bool} and lowered in _BOOLEAN_WORDS:
        return _BOOLEAN_WORDS[lowered]
    if not _NUMBER.match(text) or len(text) > 100:
        return _CONSTANTS.get(lowered, text)
    digits = text.replace("_", "")
    if digits.lstrip("+-").isdecimal():
        return int(digits)
    number = float(digits)
    is_exact_integer = number.is_integer() and abs(number) <= 2**53
    as_integer = is_exact_integer and int in expected and float not in expected
    return int(number) if as_integer else number


class _Dumper(yaml.SafeDumper):
    """Quotes strings that would otherwise not round-trip."""

    def represent_text(self, text: str) -> yaml.Node:
        safe = text.isprintable() and coerce_scalars(PlainScalar(text)) == text
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if safe else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def dump_yaml(content: Any, flow: bool = False) -> str:
    """Serialise ``content`` as YAML that round-trips."""
    text = yaml.dump(
        content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=flow,
        width=10**6,
    )  # fmt: skip
    return text.removesuffix("...\n")
