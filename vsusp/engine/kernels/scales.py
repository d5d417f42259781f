"""Joint update of τ and σ, with β_A integrated out and the inactive coefficients non-centred.

The inactive coefficients' fit is σf. Multiplying τ by g multiplies f by g, so with ι = 1/σ and
M = I + X_A diag(v_A) X_A', the log target in (log τ², log ι) is

    N log ι − b₀ι² − ½ (ιy − gf)' M⁻¹ (ιy − gf) − ½ log|M| + log prior of log τ²
"""

import math

import numpy as np
from numpy.random import Generator

from vsusp._utils.compilation import jit_helper, jit_inline
from vsusp._utils.metropolis import accept_proposal
from vsusp.arrays import Floats
from vsusp.engine.kernels.active_set import NORM_TOLERANCE, SIZE, ActiveSet, has_gram, uses_residual
from vsusp.engine.kernels.arguments import (
    GLOBAL_ACCEPTED,
    GLOBAL_PROPOSED,
    LATTICE,
    LATTICE_POINTS_PER_STEP,
    SIGMA2,
    TAU2,
    KernelState,
    PriorParameters,
    RegressionData,
    SweepContext,
    Terms,
)
from vsusp.engine.kernels.local import compute_variance
from vsusp.engine.kernels.vectors import axpy, copy, dot, multiply_transposed


@jit_inline
def has_inactive_coefficients(prior: PriorParameters) -> bool:
    """False under a point-mass spike, and when every term is always active."""
    return prior.threshold > 0


@jit_helper
def compute_cross_products(active: ActiveSet, data: RegressionData) -> None:
    """Write the upper triangle of B'B, for B = [X_A, y, y − r], to ``active.cross_products``."""
    size, y = active.counts[SIZE], data.response
    cross_products = active.cross_products
    for a in range(size + 2):
        cross_products[a, size + 1] = 0.0
    if has_gram(data):
        for a in range(size):
            for b in range(a, size):
                cross_products[a, b] = data.gram[active.members[a], active.members[b]]
    else:
        multiply_transposed(active.vectors[:size], active.vectors[:size], active.scratch)
        for a in range(size):
            for b in range(a, size):
                cross_products[a, b] = active.scratch[
                    active.vector_index[a] * size + active.vector_index[b]
                ]
    cross_products[size, size] = dot(y, y)
    if not uses_residual(data):
        for a in range(size):
            cross_products[a, size] = data.cross[active.members[a]]
        return
    inactive_fit = active.row_scratch[0]
    for i in range(len(y)):
        inactive_fit[i] = y[i] - active.residual[i]
    for a in range(size):
        vector = active.vectors[active.vector_index[a]]
        cross_products[a, size] = dot(vector, y)
        cross_products[a, size + 1] = dot(vector, inactive_fit)
    cross_products[size, size + 1] = dot(y, inactive_fit)
    cross_products[size + 1, size + 1] = dot(inactive_fit, inactive_fit)


@jit_helper
def factorize_precision(
    tau2: float, active: ActiveSet, terms: Terms, prior: PriorParameters, local: Floats
) -> float:
    """Recompute the Cholesky factor R at ``tau2``, and return ½ log|M|.

    The two columns after R become R⁻ᵀX_A'y and R⁻ᵀX_A'(y − r), and the 2 × 2 Schur complement below
    them holds the inner products of y and y − r under M⁻¹.
    """
    size, cholesky, cross_products = active.counts[SIZE], active.cholesky, active.cross_products
    end = size + 2
    half_log_determinant = 0.0
    for i in range(end):
        row = cholesky[i, i:end]
        copy(row, cross_products[i, i:])
        for k in range(min(i, size)):
            axpy(row, -cholesky[k, i], cholesky[k, i:])
        if i < size:
            pivot = max(row[0], NORM_TOLERANCE * cross_products[i, i])
            if i < len(terms.unshrunk):
                pivot += prior.unshrunk_precisions[i]
            else:
                term = terms.of_column[active.members[i]]
                variance = compute_variance(term, local[term], tau2, prior)
                half_log_determinant += 0.5 * math.log(1 + variance * pivot)
                pivot += 1 / variance
            row[0] = pivot
            inverse = 1 / math.sqrt(pivot)
            for j in range(len(row)):
                row[j] *= inverse
    return half_log_determinant


@jit_inline
def _compute_noise_mode(power: float, quadratic: float, linear: float) -> float:
    """The ι that maximises ι^power exp(−½ quadratic ι² + linear ι)."""
    root = math.sqrt(linear * linear + 4 * quadratic * power)
    return (linear + root) / (2 * quadratic) if linear >= 0 else 2 * power / (root - linear)


@jit_helper
def _draw_inverse_sigma(power: float, quadratic: float, linear: float, rng: Generator) -> float:
    """Draw ι with density ∝ ι^(power − 1) exp(−½ quadratic ι² + linear ι), by rejection."""
    mode = _compute_noise_mode(power - 1, quadratic, linear)
    while True:
        # Both envelopes are always valid. The cutoff is not 0, where rounding would decide.
        if linear > -0.1 * math.sqrt(quadratic):
            iota = mode + rng.standard_normal() / math.sqrt(quadratic)
            log_ratio = (
                (power - 1) * (math.log(iota / mode) - iota / mode + 1) if iota > 0 else -np.inf
            )
        else:
            iota = rng.standard_gamma(power) * mode / (power - 1)
            log_ratio = -0.5 * quadratic * (iota - mode) ** 2
        # Negated so that NaN ends the loop and reaches the caller's finiteness check.
        if not log_ratio < -rng.standard_exponential():
            return iota


@jit_helper
def _compute_cap_correction(
    tau2: float, multiplier2: float, terms: Terms, prior: PriorParameters, state: KernelState
) -> float:
    """The part of the inactive coefficients' log prior that, under a cap, does not scale with τ."""
    if prior.inverse_cap == 0:
        return 0.0
    total, product = 0.0, 1.0
    for term in range(len(state.local)):
        if state.local[term] <= prior.threshold:
            scale = prior.scales[term] if len(prior.scales) else 1.0
            for _ in range(terms.sizes[term]):
                product *= 1 + tau2 * scale * state.local[term] * prior.inverse_cap
                if product > 1e100:
                    total, product = total + math.log(product), 1.0
    squares = dot(state.beta, state.beta) * multiplier2
    return 0.5 * (total + math.log(product) - squares * prior.inverse_cap)


@jit_helper
def _run_scale_steps(
    steps: int, draws_sigma: bool, active: ActiveSet, context: SweepContext
) -> None:
    """Take ``steps`` random-walk Metropolis steps of τ² on the lattice; draw σ if ``draws_sigma``.

    Each proposal rescales ι in proportion to its conditional mode.
    """
    data, terms, prior, proposals, _, state, statistics, rng = context
    size, cholesky, power = active.counts[SIZE], active.cholesky, prior.noise_power
    old_tau2, old_sigma2 = state.scales[TAU2], state.scales[SIGMA2]
    tau2, iota, index = old_tau2, 1 / math.sqrt(old_sigma2), proposals.counters[LATTICE]
    mode, log_target, accepted = 1.0, 0.0, True
    # Attempt 0 evaluates the current state.
    for attempt in range(steps + 1):
        new_tau2, new_index, new_log_target = tau2, index, 0.0
        if attempt > 0:
            offset = LATTICE_POINTS_PER_STEP * rng.standard_normal()
            new_index += math.ceil(offset) if offset > 0 else math.floor(offset)
            if not 0 <= new_index < len(proposals.lattice):
                continue
            new_tau2 = proposals.lattice[new_index]
        new_log_target -= factorize_precision(new_tau2, active, terms, prior, state.local)
        multiplier2 = new_tau2 / (old_tau2 * old_sigma2)
        quadratic = max(cholesky[size, size], 0.0) + 2 * prior.noise_scale
        linear = math.sqrt(multiplier2) * cholesky[size, size + 1]
        new_mode = _compute_noise_mode(power, quadratic, linear) if power > 0 else 1.0
        new_iota = iota * new_mode / mode if attempt > 0 else iota
        if steps > 0:
            new_log_target += power * math.log(new_iota) + proposals.lattice_log_prior[new_index]
            new_log_target += new_iota * (linear - 0.5 * quadratic * new_iota)
            new_log_target -= 0.5 * multiplier2 * cholesky[size + 1, size + 1]
            new_log_target += _compute_cap_correction(new_tau2, multiplier2, terms, prior, state)
        accepted = attempt == 0 or accept_proposal(new_log_target - log_target, rng)
        if accepted:
            tau2 = new_tau2
            iota = new_iota
            index = new_index
            mode = new_mode
            log_target = new_log_target
        statistics.totals[GLOBAL_PROPOSED] += attempt > 0
        statistics.totals[GLOBAL_ACCEPTED] += attempt > 0 and accepted
    if not accepted:
        factorize_precision(tau2, active, terms, prior, state.local)
    multiplier = math.sqrt(tau2 / (old_tau2 * old_sigma2))
    if power > 0 and draws_sigma:
        quadratic = max(cholesky[size, size], 0.0) + 2 * prior.noise_scale
        iota = _draw_inverse_sigma(power, quadratic, multiplier * cholesky[size, size + 1], rng)
    proposals.counters[LATTICE] = index
    state.scales[TAU2], state.scales[SIGMA2] = tau2, 1 / iota**2
    rescale_inactive(multiplier / iota, active, data, prior, state.beta)


@jit_inline
def update_scales(active: ActiveSet, steps: int, backwards: bool, context: SweepContext) -> None:
    data, _, prior, proposals, _, state, _, rng = context
    steps = steps if len(proposals.lattice) else 0
    if steps > 0 or has_inactive_coefficients(prior):
        if backwards and prior.noise_power > 0:
            compute_cross_products(active, data)
            _run_scale_steps(0, True, active, context)
        compute_cross_products(active, data)
        _run_scale_steps(steps, not backwards, active, context)
    elif prior.noise_power > 0:
        explained = dot(active.z[: active.counts[SIZE]], active.z)
        scale = max(dot(data.response, data.response) - explained, 0.0) / 2 + prior.noise_scale
        state.scales[SIGMA2] = scale / rng.standard_gamma(prior.noise_power / 2)


@jit_helper
def rescale_inactive(
    multiplier: float, active: ActiveSet, data: RegressionData, prior: PriorParameters, beta: Floats
) -> None:
    """Scale the inactive β by ``multiplier``; update r and z. Call `factorize_precision` first."""
    size = active.counts[SIZE]
    for slot in range(size):
        active.z[slot] = active.cholesky[slot, size] - multiplier * active.cholesky[slot, size + 1]
    if has_inactive_coefficients(prior):
        for i in range(len(active.residual)):
            active.residual[i] += (1 - multiplier) * (data.response[i] - active.residual[i])
        for j in range(len(beta)):
            beta[j] *= multiplier
