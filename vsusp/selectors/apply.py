"""Apply a selection rule: check its requirements, run it and validate its result."""

from typing import Any

import attrs
import numpy as np

from vsusp.errors import OptionError, PluginError, format_names, suggest_name
from vsusp.registry import get_plugin_name, get_registry, resolve_plugin
from vsusp.results.fit.candidates import get_varying_mask
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.requirements import REQUIREMENTS
from vsusp.selectors.base import Selector
from vsusp.selectors.selection import Selection


def apply_rule(fit: FitData, choice: Any = "default", /, **options: Any) -> Selection:
    """Return the rule's validated selection, sorted, with ``always`` and without constants."""
    rule = resolve_plugin("selector", choice, **options)
    name = get_plugin_name(rule)
    if reason := find_incompatibility(rule, fit):
        compatible = format_names(rules_for(fit), max_count=30)
        hint = f" Rules that fit these draws: {compatible}." if compatible else ""
        raise OptionError(f"The rule {name!r} {reason}{hint}")
    selection = rule.select(fit)
    if error := _find_selection_error(selection, fit):
        raise PluginError(f"The rule {name!r} returned {error}.")
    is_selected = fit.variables.always.copy()
    is_selected[selection.chosen] = True
    is_selected &= get_varying_mask(fit)
    return attrs.evolve(
        selection, chosen=np.flatnonzero(is_selected), method=selection.method or name
    )


def find_incompatibility(rule: Selector, fit: FitData) -> str | None:
    """Return why ``rule`` cannot use ``fit``, as text to follow "The rule 'name' ", or None."""
    if unknown := sorted(set(rule.needs) - set(REQUIREMENTS)):
        raise PluginError(
            f"The rule {get_plugin_name(rule)!r} needs {unknown[0]!r}, which no fit offers. "
            + suggest_name(unknown[0], REQUIREMENTS)
        )
    return fit.lacking(rule.needs) or rule.obstacle(fit)


def rules_for(fit: FitData) -> list[str]:
    """The registered rules that can use a fit at their defaults."""
    names = []
    for name in get_registry().list_names("selector"):
        try:
            if find_incompatibility(resolve_plugin("selector", name), fit) is None:
                names.append(name)
        except Exception:
            # A rule with a required option, or a broken one, must not hide the others.
            continue
    return names


def _find_selection_error(selection: object, fit: FitData) -> str | None:
    if not isinstance(selection, Selection):
        return f"{type(selection).__name__}, not a Selection"
    variable_count, indices = len(fit.variables), selection.chosen
    if selection.fit is not fit:
        return "a Selection of another fit"
    if len(out_of_range := indices[(indices < 0) | (indices >= variable_count)]):
        return f"index {out_of_range[0]}, but the fit's variables are 0 to {variable_count - 1}"
    if len(np.unique(indices)) < len(indices):
        return "the same variable twice"
    for label, values in selection.scores.items():
        if (shape := np.shape(values)) != (variable_count,):
            return f"scores[{label!r}] of shape {shape}, not one per variable ({variable_count},)"
    shapes = {label: np.shape(values) for label, values in selection.path.items()}
    if len(set(shapes.values())) > 1 or any(len(shape) != 1 for shape in shapes.values()):
        return f"a path whose columns are not of one length: {shapes}"
    return None
