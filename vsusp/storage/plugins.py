"""Serialise a fit's prior, likelihood and components as a name and options, never as code."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from vsusp import registry
from vsusp._utils.json_values import to_jsonable
from vsusp.components import Component
from vsusp.errors import OptionError, VsuspError
from vsusp.likelihoods.base import Likelihood
from vsusp.priors.base import Prior


class UnavailablePlugin:
    """A placeholder for a plugin that cannot be rebuilt. It raises an error only when used."""

    kind: str

    def __init__(self, record: Mapping[str, Any], reason: str, arrays: Mapping[str, Any]) -> None:
        self.record, self.reason, self.arrays = record, reason, arrays
        vars(self).update(name=str(record["name"]), options=dict(record["options"]))
        if "has_noise" in record:
            vars(self).update(has_noise=bool(record["has_noise"]))

    def __repr__(self) -> str:
        return f"<unavailable {self.kind} {self.record['name']!r}>"

    def _raise_unavailable(self, *_: Any, **__: Any) -> NoReturn:
        raise OptionError(
            f"This needs the stored fit's {self.kind} {self.record['name']!r}, "
            f"which is not available here. {self.reason}"
        )


class UnavailablePrior(UnavailablePlugin, Prior):
    """A prior from a plugin that is not available here."""

    kind = "prior"
    resolve = draw = update = UnavailablePlugin._raise_unavailable


class UnavailableLikelihood(UnavailablePlugin, Likelihood):
    """A likelihood from a plugin that is not available here."""

    kind = "likelihood"
    prepare = units = augment = mean = log_density = simulate = UnavailablePlugin._raise_unavailable


class UnavailableComponent(UnavailablePlugin, Component):
    """A component from a plugin that is not available here."""

    kind = "component"
    loadings = UnavailablePlugin._raise_unavailable

    @property
    def label(self) -> str:
        return str(self.record["label"])


_PLACEHOLDERS = {
    cls.kind: cls for cls in (UnavailablePrior, UnavailableLikelihood, UnavailableComponent)
}


def get_array_options(plugin: Any) -> Mapping[str, Any]:
    """Return a component's array-valued options, which are stored outside its JSON record."""
    if isinstance(plugin, UnavailablePlugin):
        return plugin.arrays
    options = registry.get_plugin_options(plugin) if isinstance(plugin, Component) else {}
    return {name: value for name, value in options.items() if isinstance(value, np.ndarray)}


def encode_plugin(kind: registry.Kind, plugin: Any) -> Mapping[str, Any]:
    """Return the JSON record of ``plugin``."""
    if isinstance(plugin, UnavailablePlugin):
        return plugin.record
    # An unregistered subclass inherits its parent's name, and must not be loaded as the parent.
    is_registered = any(entry.cls is type(plugin) for entry in registry.get_registry().entries)
    options, arrays = registry.get_plugin_options(plugin), get_array_options(plugin)
    return {
        "name": registry.get_plugin_name(plugin),
        "options": to_jsonable({name: options[name] for name in options if name not in arrays}),
        "registered": is_registered,
        **({"has_noise": plugin.has_noise} if kind == "likelihood" else {}),
        **({"label": plugin.label} if kind == "component" else {}),
    }


def decode_plugin(kind: registry.Kind, record: Mapping[str, Any], arrays: Any = ()) -> Any:
    """Rebuild the plugin that ``record`` describes, or return a placeholder."""
    placeholder, arrays = _PLACEHOLDERS[kind], dict(arrays)
    if not record["registered"]:
        return placeholder(record, "Its class was not part of an installed plugin.", arrays)
    try:
        return registry.resolve_plugin(
            kind, {**record["options"], **arrays, "name": record["name"]}
        )
    except (VsuspError, TypeError, ValueError) as error:
        return placeholder(record, str(error), arrays)
