"""Griffe extensions that add to the API reference what static analysis cannot find."""

import importlib

import attrs
import griffe

import vsusp
from vsusp.options import get_described_fields


class LazyExports(griffe.Extension):
    """Add an alias for each name that `vsusp.__getattr__` imports lazily."""

    def on_module_members(self, *, mod, **_):
        if mod.path == "vsusp":
            for name, module_name in vsusp._MODULE_BY_NAME.items():
                mod.set_member(name, griffe.Alias(name, f"{module_name}.{name}"))


class OptionHelp(griffe.Extension):
    """List each option in its class's docstring, with the help that its field declares."""

    def on_class_members(self, *, cls, **_):
        runtime_class = getattr(importlib.import_module(cls.module.path), cls.name, None)
        if (
            runtime_class
            and attrs.has(runtime_class)
            and (fields := get_described_fields(runtime_class))
        ):
            heading = "" if "Attributes:" in cls.docstring.value else "\n\nAttributes:"
            entries = "".join(f"\n    {field.alias}: {field.metadata['help']}" for field in fields)
            cls.docstring.value += heading + entries
