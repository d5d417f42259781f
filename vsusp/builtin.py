"""Register the built-in plugins through the same hooks as third-party ones."""

from vsusp import backends, components, likelihoods, priors, selectors
from vsusp.registry import hookimpl


@hookimpl
def vsusp_priors() -> list[type]:
    return priors.BUILT_IN


@hookimpl
def vsusp_likelihoods() -> list[type]:
    return likelihoods.BUILT_IN


@hookimpl
def vsusp_components() -> list[type]:
    return components.BUILT_IN


@hookimpl
def vsusp_selectors() -> list[type]:
    return selectors.BUILT_IN


@hookimpl
def vsusp_backends() -> list[type]:
    return backends.BUILT_IN
