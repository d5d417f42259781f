"""The plugin registry. Built-in and third-party plugins implement the same pluggy hooks."""

import importlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import entry_points
from typing import Any, Literal, get_args

import attrs
import pluggy

from vsusp.errors import OptionError, suggest_name
from vsusp.options import build_from_options

Kind = Literal["prior", "likelihood", "component", "selector", "backend"]
KINDS: tuple[Kind, ...] = get_args(Kind)
ENTRY_POINT_GROUP = "vsusp"

hookimpl = pluggy.HookimplMarker(ENTRY_POINT_GROUP)
hookspec = pluggy.HookspecMarker(ENTRY_POINT_GROUP)


class Hooks:
    """Hook specifications. Each returns classes, which are registered under their ``name``."""

    @hookspec
    def vsusp_priors(self) -> None:
        """Return subclasses of `vsusp.priors.Prior`."""

    @hookspec
    def vsusp_likelihoods(self) -> None:
        """Return subclasses of `vsusp.likelihoods.Likelihood`."""

    @hookspec
    def vsusp_components(self) -> None:
        """Return subclasses of `vsusp.components.Component`."""

    @hookspec
    def vsusp_selectors(self) -> None:
        """Return subclasses of `vsusp.selectors.Selector`."""

    @hookspec
    def vsusp_backends(self) -> None:
        """Return subclasses of `vsusp.backends.Backend`."""


@attrs.frozen
class PluginEntry:
    """A plugin class and the distribution that provides it."""

    kind: Kind
    name: str
    cls: type
    provider: str


def get_base_class(kind: Kind) -> type:
    return getattr(importlib.import_module(f"vsusp.{kind}s.base"), kind.capitalize())


def _load_entries(module: object, provider: str) -> list[PluginEntry]:
    # One manager per provider isolates an exception in a hook from the other providers.
    manager = pluggy.PluginManager(ENTRY_POINT_GROUP)
    manager.add_hookspecs(Hooks)
    manager.register(module)
    manager.check_pending()
    entries = []
    for kind in KINDS:
        for classes in getattr(manager.hook, f"vsusp_{kind}s")():
            for cls in classes:
                if not (isinstance(cls, type) and issubclass(cls, get_base_class(kind))):
                    raise TypeError(f"{cls!r} is not a subclass of {get_base_class(kind).__name__}")
                entries.append(PluginEntry(kind, cls.name, cls, provider))  # type: ignore[attr-defined]
    return entries


class Registry:
    """The loaded plugins, and the error of each provider that failed to load."""

    def __init__(self, discovered: Iterable[Any]) -> None:
        self.entries = _load_entries(importlib.import_module("vsusp.builtin"), "vsusp")
        self.failures: dict[str, str] = {}
        for entry_point in discovered:
            provider = (
                f"{entry_point.dist.name} ({entry_point.value})"
                if entry_point.dist
                else entry_point.value
            )
            try:
                self.entries += _load_entries(entry_point.load(), provider)
            except (Exception, SystemExit) as error:
                self.failures[provider] = f"{type(error).__name__}: {error}"

    def list_names(self, kind: Kind) -> list[str]:
        return sorted({entry.name for entry in self.entries if entry.kind == kind})

    def find_conflicts(self) -> dict[tuple[Kind, str], list[str]]:
        """Return the providers of each name that is registered more than once."""
        providers = defaultdict(list)
        for entry in self.entries:
            providers[entry.kind, entry.name].append(entry.provider)
        return {key: names for key, names in providers.items() if len(names) > 1}

    def find_class(self, kind: Kind, name: str) -> type:
        """Return the class of ``kind`` that is registered under ``name``."""
        matches = [entry for entry in self.entries if (entry.kind, entry.name) == (kind, name)]
        if len(matches) > 1:
            providers = " and ".join(entry.provider for entry in matches)
            raise OptionError(
                f"The {kind} {name!r} is provided by both {providers}. "
                "Uninstall one, or pass an instance instead of the name."
            )
        if not matches:
            failure_hint = "".join(
                f" The plugin {provider} failed to load: {failure}."
                for provider, failure in self.failures.items()
            )
            hint = suggest_name(name, self.list_names(kind))
            install_hint = (
                "" if hint.endswith("?") else " One of your own must be installed as a plugin."
            )
            raise OptionError(f"Unknown {kind} {name!r}. {hint}{failure_hint or install_hint}")
        return matches[0].cls


@cache
def get_registry() -> Registry:
    """Return this environment's registry, which is loaded on first use."""
    return Registry(entry_points(group=ENTRY_POINT_GROUP))


def resolve_plugin(kind: Kind, spec: Any, **options: Any) -> Any:
    """Build a plugin from an instance, a class, a name, or a mapping of ``name`` and options."""
    if isinstance(spec, Mapping):
        options = {**spec, **options}
        if "name" not in options:
            raise OptionError(f"The {kind} {dict(spec)!r} needs a 'name'.")
        spec = options.pop("name")
    if isinstance(spec, str):
        spec = get_registry().find_class(kind, spec)
    if isinstance(spec, get_base_class(kind)):
        if not options:
            return spec
        spec, options = type(spec), {**get_plugin_options(spec), **options}
    if not (isinstance(spec, type) and issubclass(spec, get_base_class(kind))):
        raise OptionError(
            f"A {kind} must be a name or a {get_base_class(kind).__name__} instance, not {spec!r}."
        )
    return build_from_options(spec, options, f"the {kind} {get_plugin_name(spec)!r}")


def get_plugin_name(plugin: Any) -> str:
    """Return the ``name`` of a plugin, or its class name if it defines none."""
    cls = plugin if isinstance(plugin, type) else type(plugin)
    return getattr(cls, "name", cls.__name__)


def get_plugin_options(plugin: Any) -> dict[str, Any]:
    fields = attrs.fields(type(plugin)) if attrs.has(type(plugin)) else ()
    return {field.alias: getattr(plugin, field.name) for field in fields if field.init}


def describe_plugin(plugin: Any) -> dict[str, Any]:
    """Return the mapping from which `resolve_plugin` rebuilds a registered plugin."""
    return {"name": get_plugin_name(plugin), **get_plugin_options(plugin)}
