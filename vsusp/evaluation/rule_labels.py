"""Resolve, label and validate the rules passed to an evaluation, before any fitting."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from vsusp.errors import OptionError
from vsusp.registry import get_plugin_name, resolve_plugin
from vsusp.results.fit.fit_data import FitData
from vsusp.selectors.apply import find_incompatibility
from vsusp.selectors.base import Selector
from vsusp.selectors.selection import Selection


def resolve_labeled_rules(rules: Any, fit: FitData) -> dict[str, Selector]:
    """Resolve one rule, a list or a mapping to rules by label, each compatible with ``fit``."""
    labeled = label_items(rules, _resolve_rule, get_plugin_name)
    for rule in labeled.values():
        if reason := find_incompatibility(rule, fit):
            raise OptionError(f"The rule {get_plugin_name(rule)!r} {reason}")
    return labeled


def _resolve_rule(choice: Any) -> Selector:
    if isinstance(choice, Selection):
        raise OptionError(
            f"Pass the rule, such as {choice.method!r}, and not the selection that it made. "
            "For the agreement of finished selections, use vsusp.evaluation.agreement."
        )
    if isinstance(choice, int):
        raise OptionError(f"{choice} is not a rule. For a number of folds, pass folds={choice}.")
    return resolve_plugin("selector", choice)


def label_items(
    source: Any, convert: Callable[[Any], Any], get_label: Callable[[Any], str]
) -> dict[str, Any]:
    """Convert an item, list or mapping to a dict. A mapping with a ``"name"`` key is one item."""
    if isinstance(source, Mapping) and "name" not in source:
        return {str(label): convert(item) for label, item in source.items()}
    items = [convert(item) for item in (source if isinstance(source, list | tuple) else [source])]
    return dict(zip(make_unique_labels(map(get_label, items)), items, strict=True))


def make_unique_labels(names: Iterable[str]) -> list[str]:
    """Append " (2)", " (3)", … to repeated ``names``."""
    seen: Counter[str] = Counter()
    labels = []
    for name in names:
        seen[name] += 1
        labels.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return labels
