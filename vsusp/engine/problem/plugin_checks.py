"""Validation of plugin return values, so that a faulty plugin cannot corrupt a chain."""

from typing import Any

import attrs
import numpy as np

from vsusp.arrays import Floats
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.errors import PluginError
from vsusp.priors import State
from vsusp.registry import get_plugin_name


class InvalidReturnError(PluginError):
    """A plugin method returned a value that violates the protocol."""

    def __init__(self, plugin: object, method: str, returned: str) -> None:
        self.plugin, self.detail = get_plugin_name(plugin), f"its `{method}` returned {returned}."
        super().__init__(f"The plugin {self.plugin!r} cannot be used: {self.detail}")

    def with_sweep(self, sweep: int) -> PluginError:
        return PluginError(
            f"The plugin {self.plugin!r} stopped the run at sweep {sweep}: {self.detail}"
        )


def validate_vector(plugin: object, method: str, values: Any, length: int) -> Floats:
    """Return ``values`` as floats, after checking for shape (length,) and no NaN."""
    if np.shape(values) != (length,):
        raise InvalidReturnError(plugin, method, f"shape {np.shape(values)}, not ({length},)")
    values = np.asarray(values, float)
    if length and np.isnan(values.min()):
        raise InvalidReturnError(plugin, method, "NaN")
    return values


def validate_variances(plugin: object, method: str, values: Any, length: int) -> Floats:
    """Like `validate_vector`, and non-negative. Returns a copy clipped at 1e150."""
    values = validate_vector(plugin, method, values, length)
    if length and values.min() < 0:
        raise InvalidReturnError(plugin, method, f"a negative variance, {values.min():.3g}")
    return np.minimum(values, 1e150)


def validate_state(problem: StandardizedProblem, state: Any, method: str) -> State:
    """Validate the `State` returned by the prior's ``method``, and apply ``problem.cap``."""
    prior, n_terms = problem.prior, problem.n_terms
    if not isinstance(state, State):
        raise InvalidReturnError(prior, method, f"a {type(state).__name__}, not a State")
    local = validate_variances(prior, method, state.local, n_terms)
    if not (np.ndim(state.tau2) == 0 and 0 < state.tau2 < np.inf and state.cap > 0):
        raise InvalidReturnError(prior, method, f"tau2 = {state.tau2} and cap = {state.cap}")
    for name, value in state.other.items():
        if np.ndim(value) > 1 or not np.isfinite(value).all():
            raise InvalidReturnError(
                prior, method, f"{name} = {value}, not a finite number or vector"
            )
    return attrs.evolve(
        state,
        local=local,
        tau2=float(state.tau2),
        cap=min(state.cap, problem.cap),
        scales=None
        if state.scales is None
        else validate_variances(prior, method, state.scales, n_terms),
        log_odds=None
        if state.log_odds is None
        else validate_vector(prior, method, state.log_odds, n_terms),
    )
