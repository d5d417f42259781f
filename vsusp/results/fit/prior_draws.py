"""Draws of the prior's parameters, converted to dense arrays on first access."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from vsusp.arrays import Floats, to_dense
from vsusp.priors.tools.two_group import TwoGroupPrior
from vsusp.registry import resolve_plugin
from vsusp.results.fit.candidates import candidates
from vsusp.results.fit.fit_data import FitData


class PriorDraws(Mapping[str, Any]):
    """Named arrays with axes (chain, draw), (chain, draw, entry) or (chain, draw, variable)."""

    def __init__(self, fit: FitData, **deferred: Callable[[Any], Any]) -> None:
        self._fit, self._values = fit, dict(fit.posterior.prior_draws)
        self._values.pop("effective", None)  # a shrinkage summary, not a parameter
        self._deferred = {**_get_local_loaders(fit), **deferred}

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            pooled = self._deferred[name](self._fit)
            self._values[name] = pooled.reshape(self._fit.draws.n_chains, -1, pooled.shape[1])
        return self._values[name]

    def __contains__(self, name: object) -> bool:
        return name in self._values or name in self._deferred

    def __iter__(self) -> Iterator[str]:
        return iter({**self._values, **self._deferred})

    def __len__(self) -> int:
        return len({**self._values, **self._deferred})

    def __repr__(self) -> str:
        return f"PriorDraws({', '.join(self)})"


def _get_local_loaders(fit: FitData) -> dict[str, Callable[[FitData], Any]]:
    if fit.posterior.local is None:
        return {}
    if "inclusion" not in fit.posterior.by_variable:
        return {"lambda2": _load_local_variances}
    is_two_group = fit.model is not None and isinstance(fit.model.prior, TwoGroupPrior)
    return {
        "included": _load_inclusion_mask,
        **({"omega2": _draw_slab_variances} if is_two_group else {}),
    }


def _load_local_variances(fit: FitData) -> Floats:
    return to_dense(fit.posterior.local)


def _load_inclusion_mask(fit: FitData) -> Any:
    return (fit.posterior.local > 0).toarray() | fit.variables.always


def _draw_slab_variances(fit: FitData) -> Floats:
    """ω², the slab variance minus the spike's; drawn from the prior for excluded variables."""
    assert fit.model is not None
    resolved = {
        key: value for key, value in fit.metadata["resolved_prior"].items() if key != "name"
    }
    prior = resolve_plugin("prior", fit.model.prior, **resolved)
    variances = _load_local_variances(fit)
    excluded = (variances == 0) & np.isin(np.arange(len(fit.variables)), candidates(fit))
    rng = np.random.default_rng([fit.metadata["seed"], 2])
    variances[excluded] = prior.draw_slab(int(excluded.sum()), rng)
    return np.maximum(variances - prior.spike, 0)
