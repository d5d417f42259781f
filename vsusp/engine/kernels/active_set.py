"""Cholesky updates and downdates for the active set A, whose coefficients are integrated out.

Columns are processed in blocks, called panels. With r the response minus the fit of the inactive
coefficients, the set maintains

    R'R = X_A'X_A + diag(1/v_A)        z = R⁻ᵀ X_A'r        w_j = R⁻ᵀ X_A'x_j for j in the panel

so that ⟨a, b⟩ = a'b − w_a'w_b is the inner product with A integrated out. A triangular factor,
unlike an explicit inverse, stays accurate when duplicate columns have huge variances.
"""

import math
from typing import NamedTuple

import numpy as np

from vsusp._utils.compilation import jit_allocating, jit_helper, jit_inline
from vsusp.arrays import Floats, Ints
from vsusp.engine.kernels.arguments import RegressionData
from vsusp.engine.kernels.vectors import (
    axpy,
    copy,
    dot,
    load_column,
    multiply_transposed,
    prefetch_vector,
)

NORM_TOLERANCE = 1e-14
"""The fraction of a column's squared norm below which ⟨x, x⟩ is rounding error."""

SIZE, WIDTH = range(2)


class ActiveSet(NamedTuple):
    counts: Ints
    """Indexed by SIZE (of the set) and WIDTH (of the panel)."""
    members: Ints
    cholesky: Floats
    """R, in the upper triangle."""
    z: Floats
    residual: Floats
    vectors: Floats
    """The members' columns, at rows `vector_index`; with a Gram matrix, all the columns."""
    vector_index: Ints
    panel: Ints
    panel_vectors: Floats
    panel_vector_index: Ints
    panel_norms: Floats
    w: Floats
    """Shape (member, panel index)."""
    beta: Floats
    """The members' coefficients, valid after `draw_active_coefficients`."""
    cross_products: Floats
    row_scratch: Floats
    scratch: Floats
    index_scratch: Ints


@jit_inline
def has_gram(data: RegressionData) -> bool:
    return data.is_gram_valid[0]


@jit_allocating
def allocate_active_set(capacity: int, width: int, data: RegressionData) -> ActiveSet:
    order, n_rows = capacity + 2, len(data.response)
    return ActiveSet(
        np.zeros(2, np.int64),
        np.empty(capacity, np.int64),
        np.empty((order, order)),
        np.empty(capacity),
        np.empty(n_rows),
        data.matrix if has_gram(data) else np.empty((capacity, n_rows)),
        np.empty(capacity, np.int64),
        np.empty(width, np.int64),
        data.matrix if has_gram(data) else np.empty((width, n_rows)),
        np.empty(width, np.int64),
        np.empty(width),
        np.empty((capacity, width + 8)),  # padded to avoid cache conflict misses
        np.empty(capacity),
        np.empty((order, order)),
        np.empty((2, n_rows)),
        np.empty(order * max(order, width)),
        np.empty(width, np.int64),
    )


@jit_allocating
def grow_active_set(active: ActiveSet, data: RegressionData) -> ActiveSet:
    """Return a copy with capacity for twice the members plus one panel."""
    size, width = active.counts[SIZE], len(active.panel)
    grown = allocate_active_set(2 * size + width, width, data)
    grown.counts[SIZE] = size
    copy(grown.residual, active.residual)
    for slot in range(size):
        grown.members[slot] = active.members[slot]
        grown.vector_index[slot] = active.vector_index[slot]
        grown.z[slot] = active.z[slot]
        copy(grown.cholesky[slot, :size], active.cholesky[slot])
        if not has_gram(data):
            copy(grown.vectors[slot], active.vectors[slot])
    return grown


@jit_inline
def is_near_capacity(active: ActiveSet) -> bool:
    return active.counts[SIZE] + len(active.panel) > len(active.members)


@jit_inline
def uses_residual(data: RegressionData) -> bool:
    return len(data.cross) == 0 or not has_gram(data)


@jit_helper
def load_panel(active: ActiveSet, data: RegressionData, width: int) -> None:
    """Compute w for the first ``width`` columns of ``active.panel``."""
    size = active.counts[SIZE]
    active.counts[WIDTH] = width
    if has_gram(data):
        _gather_from_gram(active, data.gram)
    else:
        for index in range(width):
            vector = active.panel_vectors[index]
            load_column(data.layout, active.panel[index], data.root_weights, vector)
            active.panel_vector_index[index], active.panel_norms[index] = index, dot(vector, vector)
        multiply_transposed(active.vectors[:size], active.panel_vectors[:width], active.scratch)
        for slot in range(size):
            copy(active.w[slot, :width], active.scratch[active.vector_index[slot] * width :])
    for slot in range(size):
        _forward_substitute(active.cholesky, active.w, slot, 0, width)


@jit_helper
def _gather_from_gram(active: ActiveSet, gram: Floats) -> None:
    for index in range(active.counts[WIDTH]):
        j = active.panel[index]
        active.panel_vector_index[index], active.panel_norms[index] = j, gram[j, j]
    for slot in range(active.counts[SIZE]):
        row, source = active.w[slot], gram[active.members[slot]]
        for index in range(active.counts[WIDTH]):
            row[index] = source[np.uint64(active.panel[index])]


@jit_helper
def _forward_substitute(cholesky: Floats, w: Floats, slot: int, start: int, stop: int) -> None:
    """Solve row ``slot`` of R'w = b for panel indices ``start:stop``, unrolled by four rows."""
    row = w[slot, start:stop]
    for i in range(0, slot - 3, 4):
        a, b, c, d = w[i, start:], w[i + 1, start:], w[i + 2, start:], w[i + 3, start:]
        fa, fb = cholesky[i, slot], cholesky[i + 1, slot]
        fc, fd = cholesky[i + 2, slot], cholesky[i + 3, slot]
        for index in range(len(row)):
            row[index] -= fa * a[index] + fb * b[index] + fc * c[index] + fd * d[index]
    for i in range(slot - slot % 4, slot):
        axpy(row, -cholesky[i, slot], w[i, start:])
    inverse = 1 / cholesky[slot, slot]
    for index in range(len(row)):
        row[index] *= inverse


@jit_inline
def compute_raw_product(active: ActiveSet, data: RegressionData, a: int, b: int) -> float:
    """x_a'x_b for panel indices ``a`` and ``b``."""
    if has_gram(data):
        return data.gram[active.panel[a], active.panel[b]]
    return dot(active.panel_vectors[a], active.panel_vectors[b])


@jit_inline
def compute_explained_product(active: ActiveSet, a: int, b: int) -> float:
    """w_a'w_b for panel indices ``a`` and ``b``."""
    total = 0.0
    for slot in range(active.counts[SIZE]):
        total += active.w[slot, a] * active.w[slot, b]
    return total


@jit_inline
def compute_information_score(
    active: ActiveSet, data: RegressionData, index: int
) -> tuple[float, float]:
    """The information ⟨x, x⟩ and score ⟨x, r⟩ of the inactive column at panel ``index``."""
    squared_norm = active.panel_norms[index]
    if uses_residual(data):
        score = dot(active.panel_vectors[active.panel_vector_index[index]], active.residual)
        if has_gram(data) and index + 1 < active.counts[WIDTH]:
            prefetch_vector(active.panel_vectors[active.panel_vector_index[index + 1]])
    else:
        score = data.cross[active.panel[index]]
    explained = 0.0
    for slot in range(active.counts[SIZE]):
        entry = active.w[slot, np.uint64(index)]
        explained += entry * entry
        score -= entry * active.z[slot]
    return max(squared_norm - explained, NORM_TOLERANCE * squared_norm), score


@jit_inline
def set_coefficient(active: ActiveSet, beta: Floats, index: int, value: float) -> None:
    """Set β of the inactive column at panel ``index`` to ``value``, and update r and z."""
    change = value - beta[active.panel[index]]
    if change != 0:
        beta[active.panel[index]] = value
        axpy(active.residual, -change, active.panel_vectors[active.panel_vector_index[index]])
        for slot in range(active.counts[SIZE]):
            active.z[slot] -= change * active.w[slot, np.uint64(index)]


@jit_helper
def add_column(
    active: ActiveSet, data: RegressionData, beta: Floats, index: int, variance: float
) -> None:
    """Append the column at panel ``index`` to R. Only w at later indices remains valid."""
    set_coefficient(active, beta, index, 0.0)
    information, score = compute_information_score(active, data, index)
    slot, width = active.counts[SIZE], active.counts[WIDTH]
    for i in range(slot):
        active.cholesky[i, slot] = active.w[i, index]
    active.cholesky[slot, slot] = math.sqrt(information + 1 / variance)
    active.z[slot] = score / active.cholesky[slot, slot]
    active.members[slot] = active.panel[index]
    active.vector_index[slot] = active.panel[index] if has_gram(data) else slot
    if not has_gram(data):
        copy(active.vectors[slot], active.panel_vectors[index])
    for j in range(index + 1, width):
        active.w[slot, j] = compute_raw_product(active, data, index, j)
    _forward_substitute(active.cholesky, active.w, slot, index + 1, width)
    active.counts[SIZE] += 1


@jit_inline
def _apply_givens_rotation(upper: Floats, lower: Floats, cosine: float, sine: float) -> None:
    for i in range(len(upper)):
        upper[i], lower[i] = (
            cosine * upper[i] + sine * lower[i],
            cosine * lower[i] - sine * upper[i],
        )


@jit_helper
def remove_column(active: ActiveSet, data: RegressionData, column: int, start: int) -> None:
    """Delete ``column`` from R, leaving its β at zero. w remains valid from index ``start``."""
    last, width = active.counts[SIZE] - 1, active.counts[WIDTH]
    cholesky, z = active.cholesky, active.z
    slot = last
    while active.members[slot] != column:
        slot -= 1
    freed = active.vector_index[slot]
    for i in range(last + 1):
        for j in range(max(slot, i - 1), last):
            cholesky[i, j] = cholesky[i, j + 1]
    # Deleting a column of R leaves it upper Hessenberg; Givens rotations zero the subdiagonal.
    for i in range(slot, last):
        inverse = 1 / math.sqrt(cholesky[i, i] ** 2 + cholesky[i + 1, i] ** 2)
        cosine, sine = cholesky[i, i] * inverse, cholesky[i + 1, i] * inverse
        _apply_givens_rotation(cholesky[i, i:last], cholesky[i + 1, i:last], cosine, sine)
        _apply_givens_rotation(active.w[i, start:width], active.w[i + 1, start:width], cosine, sine)
        z[i], z[i + 1] = cosine * z[i] + sine * z[i + 1], cosine * z[i + 1] - sine * z[i]
        active.members[i] = active.members[i + 1]
        active.vector_index[i] = active.vector_index[i + 1]
    active.counts[SIZE] = last
    if not has_gram(data):
        copy(active.vectors[freed], active.vectors[last])
        for i in range(last):
            if active.vector_index[i] == last:
                active.vector_index[i] = freed
