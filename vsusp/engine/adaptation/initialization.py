"""Overdispersed initial states from the lasso path, and restarts of chains in minor modes."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from vsusp.arrays import BLOCK_ELEMENTS, Ints
from vsusp.engine.adaptation.residual import PartialRegression
from vsusp.engine.adaptation.submodel import (
    estimate_log_posterior,
    find_included_terms,
    fit_submodel,
)
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.regression.regression import Regression
from vsusp.engine.schemes import Scheme
from vsusp.engine.state.chain import Chain
from vsusp.linalg.lasso_path import trace_lasso_path

MAX_INITIAL_COLUMNS = 120


def initialize_overdispersed(scheme: Scheme, chains: Sequence[Chain]) -> None:
    """Start every second chain from a dense lasso solution; the others stay near the null model.

    Chains that all start from the null model agree even when they all miss the same mode.
    """
    if len(chains) < 2 or not scheme.problem.prior.sparse or scheme.sampler.is_independent:
        return
    regression = scheme.build_regression(chains[0].state, 0)
    supports = _find_lasso_supports(scheme.problem, regression)
    for chain, terms in zip(chains[1::2], supports * len(chains), strict=False):
        if len(terms):
            chain.state = fit_submodel(terms, chain.state, scheme.problem, regression, chain.rng)


def include_columns(columns: Ints, scheme: Scheme, chain: Chain) -> None:
    """Add the terms of ``columns`` to the current model of ``chain``."""
    problem, state = scheme.problem, chain.state
    terms = np.union1d(find_included_terms(problem, state), problem.term_of_column[columns])
    regression = scheme.build_regression(state, 0)
    fitted_state = fit_submodel(terms, state, problem, regression, chain.rng)
    chain.state = scheme.draw_state_effects(fitted_state, regression, chain)


def reinitialize_stuck_chains(scheme: Scheme, chains: Sequence[Chain]) -> bool:
    """Move chains whose models have far lower posterior probability to the best chain's state.

    Return whether the first chain moved, since the mode search starts from it.
    """
    if not scheme.problem.prior.sparse:
        return False
    states = [chain.state for chain in chains]
    regression = scheme.build_regression(states[0], 0)
    log_posteriors = np.array(
        [estimate_log_posterior(scheme.problem, regression, state) for state in states]
    )
    # One model represents each mode, and log posteriors within a mode vary with the model size.
    model_sizes = [len(find_included_terms(scheme.problem, state)) for state in states]
    stuck = np.flatnonzero(
        log_posteriors < log_posteriors.max() - 10 - 3 * np.sqrt(max(model_sizes))
    )
    for index in stuck.tolist():
        chains[index].state = states[int(log_posteriors.argmax())]
    return 0 in stuck


def _find_lasso_supports(problem: StandardizedProblem, regression: Regression) -> list[Ints]:
    """Return the terms of two small-penalty lasso solutions, after marginal screening."""
    max_size = min(
        MAX_INITIAL_COLUMNS, int(0.7 * problem.design.n_observations) - len(problem.unshrunk)
    )
    if len(problem.shrunk) <= max_size:
        return [np.arange(problem.n_terms)]
    partial_regression = PartialRegression(regression, 0.0, problem.unshrunk)
    scores = partial_regression.columns.multiply_transposed(
        partial_regression.response * partial_regression.root_weights
    )
    screened_count = int(
        np.clip(2 * BLOCK_ELEMENTS // len(partial_regression.response), 4 * max_size, 4000)
    )
    screened = problem.shrunk[
        np.argsort(-np.abs(scores[problem.shrunk]), kind="stable")[:screened_count]
    ]
    vectors, path = partial_regression[screened], []
    for knot in islice(
        trace_lasso_path(scores[screened], lambda indices: vectors[indices] @ vectors.T),
        2 * max_size,
    ):
        path.append(np.unique(problem.term_of_column[screened[knot.active]]))
        if problem.prior_problem.sizes[path[-1]].sum() >= max_size:
            break
    return [path[-1], path[2 * len(path) // 3]] if path else []
