"""Multiple-flip Metropolis-Hastings moves, between modes that single-site updates cannot connect.

A pair with opposing effects is added or deleted jointly, or a subset replaces an alternative one.
"""

import numpy as np

from vsusp._utils.compilation import jit_allocating, jit_helper
from vsusp._utils.metropolis import accept_proposal
from vsusp.arrays import Floats, Ints
from vsusp.engine.kernels.active_set import (
    WIDTH,
    ActiveSet,
    add_column,
    compute_explained_product,
    compute_information_score,
    compute_raw_product,
    load_panel,
    remove_column,
    set_coefficient,
)
from vsusp.engine.kernels.arguments import SIGMA2, TAU2, SweepContext
from vsusp.engine.kernels.local import (
    Candidate,
    add_included_count,
    begin_update,
    commit_update,
    compute_log_bayes_factor,
    compute_variance,
    get_prior_log_odds,
    get_proposal,
    take_proposal_index,
)
from vsusp.engine.kernels.single_site import draw_coefficient

LOCAL, LOG_WEIGHT = range(2)


@jit_helper
def _compute_log_marginal(
    products: Floats, columns: Ints, values: Floats, context: SweepContext
) -> float:
    """The log posterior of the λ² in ``values``, with β integrated out by Gaussian elimination.

    ``products`` has ⟨x_a, x_b⟩ in its lower triangle and ⟨x_a, r⟩ in its last column. On return,
    each row holds these with the later columns integrated out.
    """
    _, terms, prior, _, _, state, _, _ = context
    total, n_included = 0.0, state.n_included[0]
    for i in range(len(columns) - 1, -1, -1):
        term, local = terms.of_column[columns[i]], values[i, LOCAL]
        total += values[i, LOG_WEIGHT]
        if local > prior.threshold:
            total += get_prior_log_odds(term, prior, state)
            add_included_count(term, 1, prior, state)
        variance = compute_variance(term, local, state.scales[TAU2], prior)
        products[i, i] = max(products[i, i], 0.0)
        total += compute_log_bayes_factor(
            variance, products[i, i], products[i, -1], state.scales[SIGMA2]
        )
        for a in range(i):
            multiplier = products[i, a] * variance / (1 + variance * products[i, i])
            products[a, -1] -= multiplier * products[i, -1]
            for b in range(a + 1):
                products[a, b] -= multiplier * products[i, b]
    state.n_included[0] = n_included
    return total


@jit_allocating
def flip_columns(columns: Ints, active: ActiveSet, context: SweepContext) -> None:
    """Propose a λ² from the opposite group for all ``columns``, and accept or reject jointly."""
    data, terms, prior, proposals, _, state, _, rng = context
    count = len(columns)
    values, products = np.empty((count, 2)), np.empty((count, count + 1))
    new_values = values.copy()
    for i in range(count):
        term, active.panel[i] = terms.of_column[columns[i]], columns[i]
        if state.local[term] > prior.threshold:
            remove_column(active, data, columns[i], active.counts[WIDTH])
        current, is_high = begin_update(term, prior, proposals, state, rng)
        proposal = get_proposal(
            term, not is_high, take_proposal_index(proposals), prior, proposals, rng
        )
        values[i, LOCAL], values[i, LOG_WEIGHT] = current
        new_values[i, LOCAL], new_values[i, LOG_WEIGHT] = proposal
    load_panel(active, data, count)
    for i in range(count):
        set_coefficient(active, state.beta, i, 0.0)
    for a in range(count):
        products[a, a], products[a, count] = compute_information_score(active, data, a)
        for b in range(a):
            products[a, b] = compute_raw_product(active, data, a, b) - compute_explained_product(
                active, a, b
            )

    new_products = products.copy()
    log_ratio = _compute_log_marginal(
        new_products, columns, new_values, context
    ) - _compute_log_marginal(products, columns, values, context)
    if accept_proposal(log_ratio, rng):
        values, products = new_values, new_products
    beta = np.empty(count)
    for i in range(count):
        term, local = terms.of_column[columns[i]], values[i, LOCAL]
        commit_update(term, Candidate(local, values[i, LOG_WEIGHT]), prior, proposals, state)
        variance, score = compute_variance(term, local, state.scales[TAU2], prior), products[i, -1]
        for j in range(i):
            score -= products[i, j] * beta[j]
        beta[i] = draw_coefficient(variance, products[i, i], score, context)
        if local > prior.threshold:
            add_column(active, data, state.beta, i, variance)
        else:
            set_coefficient(active, state.beta, i, beta[i])
