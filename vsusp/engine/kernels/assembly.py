"""Conversion between `KernelState` and the collapsed `ActiveSet`, and the update of h."""

import math

from vsusp._utils.compilation import jit_allocating, jit_helper, jit_inline
from vsusp.arrays import Floats
from vsusp.engine.kernels.active_set import (
    SIZE,
    ActiveSet,
    allocate_active_set,
    has_gram,
    uses_residual,
)
from vsusp.engine.kernels.arguments import RATIO, SIGMA2, TAU2, Spectrum, SweepContext
from vsusp.engine.kernels.local import add_included_count, compute_variance
from vsusp.engine.kernels.ratio import update_ratio
from vsusp.engine.kernels.scales import (
    compute_cross_products,
    factorize_precision,
    has_inactive_coefficients,
    rescale_inactive,
)
from vsusp.engine.kernels.vectors import axpy, copy, dot, load_column


@jit_allocating
def build_active_set(context: SweepContext) -> ActiveSet:
    """Build the active set from ``context.state``, removing its coefficients from the fit."""
    data, terms, prior, _, schedule, state, _, _ = context
    data.is_gram_valid[0] = len(data.gram) > 0 and state.scales[RATIO] == 0
    size = len(terms.unshrunk)
    for term in range(len(state.local)):
        size += terms.sizes[term] * (state.local[term] > prior.threshold)
    active = allocate_active_set(size + schedule.panel_width + 16, schedule.panel_width, data)
    active.counts[SIZE] = size
    slot = len(terms.unshrunk)
    copy(active.members[:slot], terms.unshrunk)
    state.n_included[0] = 0
    for term in range(len(state.local)):
        if state.local[term] > prior.threshold:
            add_included_count(term, 1, prior, state)
            for offset in range(terms.sizes[term]):
                active.members[slot] = terms.first_column[term] + offset
                slot += 1

    copy(active.residual, data.response)
    if has_inactive_coefficients(prior):
        for i in range(len(active.residual)):
            active.residual[i] -= data.root_weights[i] * state.fitted[i]
    for slot in range(size):
        column = active.members[slot]
        active.vector_index[slot] = column if has_gram(data) else slot
        if not has_gram(data):
            load_column(data.layout, column, data.root_weights, active.vectors[slot])
        if has_inactive_coefficients(prior):
            vector = active.vectors[active.vector_index[slot]]
            axpy(active.residual, state.beta[column], vector)
        state.beta[column] = 0.0
    compute_cross_products(active, data)
    factorize_precision(state.scales[TAU2], active, terms, prior, state.local)
    rescale_inactive(1.0, active, data, prior, state.beta)
    return active


@jit_inline
def draw_active_coefficients(active: ActiveSet, context: SweepContext) -> None:
    """Draw β_A = R⁻¹(z + σε) into ``active.beta``, by back substitution."""
    size, sigma = active.counts[SIZE], math.sqrt(context.state.scales[SIGMA2])
    beta = active.beta[:size]
    for slot in range(size - 1, -1, -1):
        value = active.z[slot] + sigma * context.rng.standard_normal()
        value -= dot(beta[slot + 1 :], active.cholesky[slot, slot + 1 :])
        beta[slot] = value / active.cholesky[slot, slot]


@jit_helper
def write_back_state(active: ActiveSet, context: SweepContext) -> None:
    """Copy the drawn β_A into ``context.state`` and update its fit. Invalidates ``active``."""
    data, state, beta = context.data, context.state, active.beta[: active.counts[SIZE]]
    for slot in range(len(beta)):
        state.beta[active.members[slot]] = beta[slot]
        if uses_residual(data):
            axpy(active.residual, -beta[slot], active.vectors[active.vector_index[slot]])
    if uses_residual(data):
        for i in range(len(state.fitted)):
            if data.root_weights[i] > 0:
                state.fitted[i] = (data.response[i] - active.residual[i]) / data.root_weights[i]


@jit_helper
def reweight_rows(
    old_ratio: float, new_ratio: float, spectrum: Spectrum, context: SweepContext
) -> None:
    """Change the row weights from those of h = ``old_ratio`` to those of ``new_ratio``."""
    for i in range(len(spectrum.variances)):
        multiplier = math.sqrt(
            (1 + old_ratio * spectrum.variances[i]) / (1 + new_ratio * spectrum.variances[i])
        )
        context.data.root_weights[i] *= multiplier
        context.data.response[i] *= multiplier
    context.state.scales[RATIO] = new_ratio


@jit_helper
def _compute_prior_squares(
    active_beta: Floats, active: ActiveSet, context: SweepContext
) -> tuple[float, int]:
    """Return Σ β²/v and the number of coefficients that are not structurally zero."""
    _, terms, prior, _, _, state, _, _ = context
    total, count, tau2 = 0.0, len(active_beta), state.scales[TAU2]
    for slot in range(len(active_beta)):
        if slot < len(terms.unshrunk):
            total += prior.unshrunk_precisions[slot] * active_beta[slot] ** 2
        else:
            term = terms.of_column[active.members[slot]]
            total += active_beta[slot] ** 2 / compute_variance(term, state.local[term], tau2, prior)
    for column in range(len(state.beta) if has_inactive_coefficients(prior) else 0):
        term = terms.of_column[column]
        if term >= 0 and state.local[term] <= prior.threshold:
            total += state.beta[column] ** 2 / compute_variance(
                term, state.local[term], tau2, prior
            )
            count += 1
    return total, count


@jit_helper
def update_component(active: ActiveSet, spectrum: Spectrum, context: SweepContext) -> bool:
    """Update h and σ given a draw of β_A. Return True if h changed, invalidating ``active``."""
    _, _, prior, _, _, state, _, rng = context
    draw_active_coefficients(active, context)
    beta, old_ratio = active.beta[: active.counts[SIZE]], state.scales[RATIO]
    squares, scratch, rank = active.row_scratch[0], active.row_scratch[1], len(spectrum.variances)
    copy(squares, active.residual)
    for slot in range(len(beta)):
        axpy(squares, -beta[slot], active.vectors[active.vector_index[slot]])
    other_squares, power = dot(squares[rank:], squares[rank:]), prior.noise_power
    for i in range(rank):
        squares[i] *= squares[i] * (1 + old_ratio * spectrum.variances[i])
    if power > 0:
        prior_squares, count = _compute_prior_squares(beta, active, context)
        other_squares, power = other_squares + prior_squares + 2 * prior.noise_scale, power + count
    new_ratio, total_squares = update_ratio(
        old_ratio, squares[:rank], other_squares, power, spectrum, scratch, rng
    )
    if power > 0:
        state.scales[SIGMA2] = total_squares / 2 / rng.standard_gamma(power / 2)
    if new_ratio != old_ratio:
        write_back_state(active, context)
        reweight_rows(old_ratio, new_ratio, spectrum, context)
    return new_ratio != old_ratio
