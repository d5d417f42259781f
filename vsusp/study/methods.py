"""The methods that a study compares: a vsusp fit and rule, or an external function."""

import os
import time
import warnings
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import attrs
import numpy as np

from vsusp._utils.json_values import to_jsonable
from vsusp.api.fit import Fit
from vsusp.api.fitting import fit
from vsusp.data.options.data_options import DataOptions
from vsusp.errors import OptionError, PluginError, VsuspWarning
from vsusp.model.building import parse_options
from vsusp.model.model import Model, Sampling
from vsusp.options import get_option_names
from vsusp.registry import get_plugin_name, resolve_plugin
from vsusp.selectors.base import Selector
from vsusp.study.scenarios import Simulated

MethodResult = dict[str, Any]
"""The column indices under ``"selected"``, and any other values to record."""
FitCache = dict[str, tuple[Fit, float]]
"""One data set's fits by their options, each with its CPU time in seconds."""


def _get_cpu_time() -> float:
    """Return the CPU seconds of this process and its terminated child processes."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


@cache
def warm_up_sampler() -> None:
    """Compile or load the kernels once per process, so that no method's timing includes that."""
    X = np.random.default_rng(0).standard_normal((20, 3))
    options: Any = {"draws": 4, "burnin": 4, "chains": 1, "n_jobs": 1, "progress": False}
    with warnings.catch_warnings(action="ignore", category=VsuspWarning):
        fit(X[:, 1:], X[:, 0], random_state=0, **options).select()


@attrs.frozen(eq=False)
class BuiltinMethod:
    """A rule applied to a fit with ``options``. Methods with equal options share a fit.

    Attributes:
        known_keys: The keys of `Simulated.known` that are passed to the fit (``told`` in a grid).
    """

    rule: Selector
    options: Mapping[str, Any]
    known_keys: tuple[str, ...]

    @classmethod
    def from_options(cls, definition: Mapping[str, Any]) -> BuiltinMethod:
        """Build the plugins and validate the options, so that a typo fails before any fit."""
        options = {name: value for name, value in definition.items() if value is not None}
        rule = resolve_plugin("selector", options.pop("rule", "default"))
        known_keys = options.pop("told", ())
        for kind in ("prior", "likelihood"):
            if kind in options:
                options[kind] = resolve_plugin(kind, options[kind])
        data_keys = get_option_names(DataOptions)
        fit_keys = {*data_keys, *get_option_names(Model), *get_option_names(Sampling)}
        if "selector" in options:
            raise OptionError("Unknown option 'selector'. Did you mean 'rule'?")
        for name in options.keys() & set(get_option_names(type(rule))) - fit_keys:
            example = f"{{name: {get_plugin_name(rule)}, {name}: …}}"
            raise OptionError(f"The option {name!r} belongs to the rule: write rule: {example}.")
        parse_options(
            {k: v for k, v in options.items() if k not in data_keys}, "rule", "told", *data_keys
        )
        return cls(
            rule, options, (known_keys,) if isinstance(known_keys, str) else tuple(known_keys)
        )

    @property
    def implementations(self) -> list[Any]:
        """The classes of the rule, prior and likelihood, for `hash_method`."""
        plugins = [self.options[kind] for kind in ("prior", "likelihood") if kind in self.options]
        return [type(plugin) for plugin in (self.rule, *plugins)]

    def run(self, data: Simulated, fit_cache: FitCache) -> MethodResult:
        warm_up_sampler()
        serialized = to_jsonable(dict(sorted(self.options.items())))
        key = repr((self.implementations[1:], serialized, self.known_keys))
        # Unconverged fits are counted in the results instead of each raising a warning.
        with warnings.catch_warnings(action="ignore", category=VsuspWarning):
            if key not in fit_cache:
                start = _get_cpu_time()
                defaults = {"n_jobs": 1, "progress": False, "keep_rows": True}
                known = {name: data.known[name] for name in self.known_keys if name in data.known}
                options = {**defaults, "random_state": data.seed, **self.options, **known}
                fit_cache[key] = fit(data.X, data.y, **options), _get_cpu_time() - start
            (fitted, seconds), start = fit_cache[key], _get_cpu_time()
            selection = fitted.select(self.rule)
        return {
            "selected": selection.selected,
            "expected_false": selection.settings.get("expected_false"),
            "converged": fitted.converged,
            "seconds": seconds + _get_cpu_time() - start,
        }


@attrs.frozen(eq=False)
class ExternalMethod:
    """A function from a data set to column indices or a `MethodResult`; None skips the data set."""

    function: Callable[[Simulated], Any]
    known_keys: tuple[str, ...] = ()

    @property
    def implementations(self) -> list[Any]:
        return [getattr(self.function, "func", self.function)]

    def run(self, data: Simulated, fit_cache: FitCache) -> MethodResult | None:
        # Pass copies, since the other methods use the same data set afterwards.
        data_copy, start = attrs.evolve(data, X=data.X.copy(), y=data.y.copy()), _get_cpu_time()
        if (output := self.function(data_copy)) is None:
            return None
        result = dict(output) if isinstance(output, Mapping) else {"selected": output}
        selected, p = np.asarray(result.get("selected")), data.X.shape[1]
        if selected.ndim != 1 or (
            selected.size
            and (selected.dtype.kind not in "iu" or not set(selected) <= set(range(p)))
        ):
            raise PluginError(
                f"A function must return column indices, from 0 to {p - 1}, such as "
                "np.flatnonzero(mask), or a mapping with those as 'selected'."
            )
        return {"seconds": _get_cpu_time() - start, **result}


Method = BuiltinMethod | ExternalMethod


def build_method(definition: Any, shared_options: Mapping[str, Any]) -> Method:
    """Build a method from a grid's ``definition``; ``shared_options`` are defaults for its fit."""
    if isinstance(definition, Mapping | None):
        return BuiltinMethod.from_options({**shared_options, **(definition or {})})
    if not callable(definition) or isinstance(definition, type):
        raise OptionError(
            f"A method is a mapping such as {{prior: horseshoe, rule: s2m}}, not {definition!r}."
        )
    return ExternalMethod(definition)
