"""The listing of installed plugins that ``vsusp plugins`` prints."""

import json
from typing import Any

import attrs

from vsusp import registry
from vsusp._utils.json_values import to_strict_json
from vsusp._utils.text import escape_control_characters


def build_catalog() -> dict[str, Any]:
    """List the installed plugins with their options, load failures and name conflicts."""
    installed = registry.get_registry()
    catalog: dict[str, Any] = {f"{kind}s": [] for kind in registry.KINDS}
    for entry in sorted(installed.entries, key=lambda entry: entry.name):
        summary = (entry.cls.__doc__ or "").strip().partition("\n")[0].replace("`", "")
        summary = summary or getattr(entry.cls, "description", "")
        fields = attrs.fields(entry.cls) if attrs.has(entry.cls) else ()
        catalog[f"{entry.kind}s"].append(
            {
                "name": entry.name,
                "provider": entry.provider,
                "summary": summary,
                "options": {field.alias: _get_default(field) for field in fields if field.init},
            }
        )
    conflicts = [
        {"kind": kind, "name": name, "providers": providers}
        for (kind, name), providers in installed.find_conflicts().items()
    ]
    return {**catalog, "failures": installed.failures, "conflicts": conflicts}


def format_catalog(catalog: dict[str, Any]) -> str:
    """Format the result of `build_catalog` for a terminal."""
    lines = []
    for kind in registry.KINDS:
        lines.append(f"{kind.capitalize()}s")
        width = max((len(entry["name"]) for entry in catalog[f"{kind}s"]), default=0)
        for entry in catalog[f"{kind}s"]:
            options = [f"{name}={json.dumps(value)}" for name, value in entry["options"].items()]
            provider = "" if entry["provider"] == "vsusp" else f"from {entry['provider']}"
            details = [*filter(None, [entry["summary"], ", ".join(options), provider])] or [""]
            names = [entry["name"], *[""] * (len(details) - 1)]
            lines += [
                f"  {label:{width}}  {detail}" for label, detail in zip(names, details, strict=True)
            ]
        lines.append("")
    lines += [
        f"Failed to load {plugin}: {reason}" for plugin, reason in catalog["failures"].items()
    ]
    lines += [
        f"Conflict: the {conflict['kind']} {conflict['name']!r} is provided by "
        f"{' and '.join(conflict['providers'])}. Uninstall one."
        for conflict in catalog["conflicts"]
    ]
    return "\n".join(map(escape_control_characters, lines)).rstrip()


def _get_default(field: attrs.Attribute[Any]) -> Any:
    if field.default is attrs.NOTHING:
        return "(required)"
    return None if hasattr(field.default, "factory") else to_strict_json(field.default)
