"""Bayesian variable selection with shrinkage priors."""

import importlib
from typing import Any

__version__ = "3.0.0.dev0"

# Public names are imported lazily, which keeps `import vsusp` fast.
_EXPORTS = {
    "vsusp.errors": [
        "ConvergenceWarning",
        "DataError",
        "OptionError",
        "PluginError",
        "TooLargeError",
        "VsuspError",
        "VsuspWarning",
    ],
    "vsusp.registry": ["hookimpl"],
    "vsusp.model.model": ["NoisePrior"],
    "vsusp.api.fitting": ["fit", "fit_summary", "fit_zscores"],
    "vsusp.evaluation": ["compare"],
    "vsusp.api.fit": ["Fit"],
    "vsusp.api.shrinkage": ["prior_shrinkage"],
    "vsusp.results.fit.diagnostics": ["DiagnosticResult", "diagnostics"],
    "vsusp.plots": [
        "plot_autocorrelation",
        "plot_coefficients",
        "plot_inclusion",
        "plot_trace",
        "plot_tuning",
    ],
    "vsusp.api.loading": ["load"],
    "vsusp.api.external": ["from_draws"],
    "vsusp.selectors.selection": ["Selection"],
    "vsusp.reference.gaussian": ["GaussianFit", "fit_horseshoe", "fit_ridge", "fit_spike_slab"],
    "vsusp.reference.selection": [
        "SelectionResult",
        "SpikeSlabResult",
        "TuningResult",
        "s2m",
        "select",
        "spike_slab",
        "two_means",
    ],
    "vsusp.reference.sparse": ["SparseResult", "dss", "savs"],
}
_SUBMODULES = [
    "backends",
    "components",
    "evaluation",
    "likelihoods",
    "plots",
    "priors",
    "report",
    "selectors",
    "sklearn",
    "study",
    "testing",
]
_MODULE_BY_NAME = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = sorted(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"vsusp.{name}")
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'vsusp' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULE_BY_NAME[name]), name)


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
