"""Migrate the manifest of an older format to the current one, one version at a time."""

from typing import Any

from vsusp.data.terms.precedence import migrate_formula

FORMAT_VERSION = 3

# The values of the keys that a file of format 1 or 2 may lack.
_ENCODER_DEFAULTS: dict[str, Any] = {
    **{key: {} for key in ("shares", "units", "alleles", "guesses", "limits")},
    **{"spreads": None, "indicated": [], "sides": []},
}
_OPTION_DEFAULTS = {
    **dict.fromkeys(["formula", "missing_values", "weights", "weights_are", "offset"]),
    **dict.fromkeys(["separator", "decimal", "encoding"]),
    **dict.fromkeys(["exclude", "always", "treatment", "factors", "random_effects"], ()),
    **{"missing": "error", "keep_rows": True, "transpose": False},
}


def _migrate_from_v1(manifest: dict[str, Any]) -> None:
    posterior = manifest["posterior"]
    draws = {"matrix": posterior["coefficients"], "chains": posterior["n_chains"]}
    posterior.update(coefficients=draws, entries={}, components={}, log_likelihood=None)
    manifest["variables"]["annotations"] = None
    design = manifest["design"]
    while design is not None:
        design["outcome"]["columns"] = {}
        design["gaps"] = None
        design["variables"], design = "shared", design["held_out"]
    if sampling := manifest.setdefault("sampling", None):
        sampling["imputations"] = 20
    if model := manifest.setdefault("model", None):
        model.update(likelihood="shared", background=False, components=[], chosen=[])


def _migrate_from_v2(manifest: dict[str, Any]) -> None:
    design = manifest["design"]
    while design is not None:
        encoder = design["encoder"] = _ENCODER_DEFAULTS | design["encoder"]
        options = encoder["options"] = _OPTION_DEFAULTS | encoder["options"]
        if options["formula"]:
            options["formula"] = migrate_formula(options["formula"])
        # These need the arrays, so `input_recovery` fills them in after loading.
        design["inputs"] = None
        if encoder["terms"]:
            encoder["terms"]["binary_parts"] = []
        design = design.get("held_out")


_MIGRATIONS = {1: _migrate_from_v1, 2: _migrate_from_v2}


def migrate_manifest(manifest: dict[str, Any], version: int) -> dict[str, Any]:
    """Migrate ``manifest`` in place from ``version`` to `FORMAT_VERSION`, and return it."""
    for source_version in range(version, FORMAT_VERSION):
        _MIGRATIONS[source_version](manifest)
    return manifest
