"""Candidate variables, their inclusion indicators and posterior inclusion probabilities."""

from typing import Any

import numpy as np

from vsusp.arrays import Bools, Floats, Ints
from vsusp.results.fit.fit_data import FitData


def get_varying_mask(fit: FitData) -> Bools:
    """Whether each variable has a column that is not constant."""
    return np.ones(len(fit.variables), bool) if fit.design is None else fit.design.is_varying


def candidates(fit: FitData) -> Ints:
    """The indices of the variables subject to selection: neither forced in nor constant."""
    return np.flatnonzero(get_varying_mask(fit) & ~fit.variables.always)


def by_variable(fit: FitData, values: Floats) -> Floats:
    """Expand ``values`` from one per candidate to one per variable, with NaN for the others."""
    expanded = np.full(len(fit.variables), np.nan)
    expanded[candidates(fit)] = values
    return expanded


def inclusion_indicators(fit: FitData) -> Any:
    """The inclusion indicators, as a boolean CSR array with axes (pooled draw, variable).

    The fit must offer ``"inclusion"``. Only candidates have nonzero entries.
    """
    from scipy import sparse

    variable_index: Ints
    source, variable_index = fit.posterior.local, np.arange(len(fit.variables))
    if not sparse.issparse(source):
        source, variable_index = fit.draws.matrix, fit.variables.variable_indices
    draw, column = source.nonzero()
    variable = variable_index[column]
    is_candidate = np.isin(variable, candidates(fit))
    entries = np.ones(is_candidate.sum(), bool), (draw[is_candidate], variable[is_candidate])
    return sparse.csr_array(entries, shape=(fit.draws.n_pooled, len(fit.variables)))


def inclusion_probabilities(fit: FitData) -> Floats:
    """Each variable's posterior inclusion probability: 1 if forced in, 0 if constant.

    The fit must offer ``"inclusion"``. The sampler's Rao-Blackwellised or exact values are
    preferred to the frequencies in the draws.
    """
    probability = fit.posterior.by_variable.get("inclusion")
    if probability is None:
        probability = inclusion_indicators(fit).sum(axis=0) / fit.draws.n_pooled
    return np.where(get_varying_mask(fit), np.where(fit.variables.always, 1.0, probability), 0.0)
