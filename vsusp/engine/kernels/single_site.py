"""Random-scan single-site updates: update a term's λ², then draw or integrate out its β."""

import math

import numpy as np

from vsusp._utils.compilation import jit_allocating, jit_helper, jit_inline
from vsusp.arrays import Ints
from vsusp.engine.kernels.active_set import (
    NORM_TOLERANCE,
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
from vsusp.engine.kernels.arguments import (
    SIGMA2,
    SWEEP,
    TAU2,
    KernelState,
    PriorParameters,
    Proposals,
    SweepContext,
)
from vsusp.engine.kernels.local import TermLikelihood, compute_variance, update_local_variance
from vsusp.engine.kernels.vectors import axpy, dot


@jit_inline
def draw_coefficient(
    variance: float, information: float, score: float, context: SweepContext
) -> float:
    """Draw β ~ N(d u, σ² d), with d = v / (1 + v s)."""
    if variance == 0:
        return 0.0
    d = variance / (1 + variance * information)
    sd = math.sqrt(context.state.scales[SIGMA2] * d)
    return d * score + sd * context.rng.standard_normal()


@jit_inline
def is_due(term: int, prior: PriorParameters, proposals: Proposals, state: KernelState) -> bool:
    is_selected = proposals.next_visits[term] < proposals.counters[SWEEP] + 1
    return is_selected | (state.local[term] > prior.visit_threshold)


@jit_inline
def is_in_phase(term: int, phase: int, prior: PriorParameters) -> bool:
    return (phase + term) & (prior.visit_periods[term] - 1) == 0


@jit_inline
def list_scan_columns(columns: Ints, phase: int, context: SweepContext) -> tuple[int, int]:
    """Write this sweep's single-column terms to ``columns``; return the total and due counts.

    Those not due only have β redrawn, so their selection may depend on λ² without a correction.
    """
    _, terms, prior, proposals, _, state, _, _ = context
    count = n_due = 0
    for term in range(len(state.local)):
        due = is_due(term, prior, proposals, state)
        cycle_index = np.uint64((phase + term) & (len(prior.redraw_thresholds) - 1))
        if (due or state.local[term] > prior.redraw_thresholds[cycle_index]) and terms.sizes[
            term
        ] == 1:
            if not is_in_phase(term, phase, prior):
                continue
            columns[count] = terms.first_column[term]
            count, n_due = count + 1, n_due + due
    return count, n_due


@jit_helper
def update_panel(active: ActiveSet, backwards: bool, context: SweepContext) -> None:
    """Update each column of the loaded panel as a single-column term."""
    data, terms, prior, proposals, _, state, _, _ = context
    informations, scores = active.scratch[:1], active.scratch[1:2]
    for index in range(active.counts[WIDTH]):
        column = active.panel[index]
        term = terms.of_column[column]
        if state.local[term] > prior.threshold:
            remove_column(active, data, column, index)
        information, score = compute_information_score(active, data, index)
        score += information * state.beta[column]
        informations[0], scores[0], local = information, score, state.local[term]
        if is_due(term, prior, proposals, state):
            local = update_local_variance(
                TermLikelihood(term, informations, scores), backwards, context
            )
        variance = compute_variance(term, local, state.scales[TAU2], prior)
        if local > prior.threshold:
            add_column(active, data, state.beta, index, variance)
        else:
            value = draw_coefficient(variance, information, score, context)
            set_coefficient(active, state.beta, index, value)


@jit_allocating
def update_factor(term: int, active: ActiveSet, backwards: bool, context: SweepContext) -> None:
    """Update the multi-column ``term``, in the eigenbasis of its information matrix given A."""
    data, terms, prior, _, _, state, _, _ = context
    first, size, beta = terms.first_column[term], terms.sizes[term], state.beta
    for index in range(size - 1, -1, -1):  # the last member is the cheapest to remove
        active.panel[index] = first + index
        if state.local[term] > prior.threshold:
            remove_column(active, data, first + index, active.counts[WIDTH])
    load_panel(active, data, size)
    for index in range(size):
        set_coefficient(active, beta, index, 0.0)
    products, column_scores = np.empty((size, size)), np.empty(size)
    for a in range(size):
        column_scores[a] = compute_information_score(active, data, a)[1]
        for b in range(a + 1):
            products[a, b] = compute_raw_product(active, data, a, b) - compute_explained_product(
                active, a, b
            )
            products[b, a] = products[a, b]
    informations, basis = np.linalg.eigh(products)
    eigenvectors, scores = np.ascontiguousarray(basis.T), np.empty(size)
    for i in range(size):
        informations[i] = max(informations[i], NORM_TOLERANCE * active.panel_norms[i])
        scores[i] = dot(eigenvectors[i], column_scores)

    local = update_local_variance(TermLikelihood(term, informations, scores), backwards, context)
    variance = compute_variance(term, local, state.scales[TAU2], prior)
    if local > prior.threshold:
        for index in range(size):
            add_column(active, data, beta, index, variance)
        return
    values = np.zeros(size)
    for i in range(size):
        coordinate = draw_coefficient(variance, informations[i], scores[i], context)
        axpy(values, coordinate, eigenvectors[i])
    for index in range(size):
        set_coefficient(active, beta, index, values[index])
