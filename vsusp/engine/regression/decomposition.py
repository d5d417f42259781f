"""SVD of a component's weighted loadings, SL = U diag(√d) V', and its variance ratio's prior."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np
from scipy import linalg, sparse

from vsusp.arrays import Floats, Ints, Matrix, to_dense
from vsusp.components import Component
from vsusp.engine.kernels.arguments import Spectrum, to_read_only
from vsusp.engine.problem.columns import Columns
from vsusp.engine.problem.metric import Metric
from vsusp.engine.problem.plugin_checks import validate_vector
from vsusp.engine.problem.standardized import StandardizedProblem

MAX_FULL_DECOMPOSITION_SIZE = 6000
"""If both dimensions of L exceed this, the SVD is truncated at `TRUNCATED_RANK`."""
TRUNCATED_RANK = 1500
RANK_TOLERANCE = {np.dtype(float): 1e-12, np.dtype(np.float32): 1e-6}
"""An eigenvalue below this fraction of the largest is treated as zero."""
MIN_FLOAT32_FLOPS = 1e8
"""From this many multiplications for LL', float32 is tried first. It takes half the time."""
RATIO_BIN_COUNT = 512
BlockFactory = Callable[..., Iterator[Floats]]
"""Yields (SL)' in blocks of rows. Takes an optional dtype."""


class GroupLoadings(NamedTuple):
    """Loadings with at most one nonzero entry per row, stored as its column index and its value."""

    group_of_row: Ints
    loadings: Floats
    n_groups: int

    def compute_eta(self, effects: Floats) -> Floats:
        return effects.take(self.group_of_row, axis=-1) * self.loadings

    def sum_by_group(self, values: Floats) -> Any:
        return np.bincount(self.group_of_row, values, self.n_groups)


class Decomposition(NamedTuple):
    """The thin SVD SL = U diag(√d) V' of loadings L under a metric S.

    Attributes:
        directions: U', in float32 where that sufficed. Rows beyond the rank complete the basis.
        eigenvalues: d.
        basis: V', or None if it is computed from L on demand.
        metric: S. Group loadings use only its diagonal weights, which keeps U sparse.
    """

    directions: Matrix
    eigenvalues: Floats
    basis: Matrix | None
    metric: Metric
    groups: GroupLoadings | None = None


def decompose_loadings(
    component: Component, problem: StandardizedProblem, columns: Columns, metric: Metric
) -> Decomposition:
    """Compute the SVD of SL from the eigendecomposition of the smaller of its Gram matrices."""
    if not component.on_predictors:
        loadings = component.loadings(problem.outcome.columns)
        if sparse.issparse(loadings) and np.diff(loadings.tocsr().indptr).max() <= 1:
            return _decompose_groups(loadings, metric)
    effect_count, iter_blocks = _build_weighted_loadings(component, problem, columns, metric)
    if min(effect_count, columns.n_rows) > MAX_FULL_DECOMPOSITION_SIZE:
        return Decomposition(*_compute_randomized_svd(iter_blocks, columns.n_rows), None, metric)
    if effect_count < columns.n_rows / 1.5:
        weighted = np.vstack(list(iter_blocks()))
        eigenvalues, vectors, rank = _compute_eigenpairs(weighted @ weighted.T)
        singular_values = np.sqrt(eigenvalues[:rank, None])
        directions = vectors[:rank] / singular_values @ weighted
        return Decomposition(directions, eigenvalues[:rank], vectors[:rank], metric)
    use_float32 = effect_count * columns.n_rows**2 > MIN_FLOAT32_FLOPS
    if use_float32:
        eigenvalues, vectors, rank = _compute_eigenpairs(
            _accumulate_covariance(iter_blocks(np.float32))
        )
        use_float32 = rank > 0.9 * min(
            effect_count, columns.n_rows
        )  # false for spectral data, e.g.
    if not use_float32:
        eigenvalues, vectors, rank = _compute_eigenpairs(_accumulate_covariance(iter_blocks()))
    basis = None
    if not component.on_predictors:
        basis = np.hstack([vectors[:rank] @ block.T for block in iter_blocks()])
        basis /= np.sqrt(eigenvalues[:rank, None])
    return Decomposition(vectors, eigenvalues[:rank], basis, metric)


def compute_null_eigenvalues(
    component: Component, problem: StandardizedProblem, columns: Columns
) -> Floats:
    """Return d under the null model's Fisher information, which is independent of the tuning."""
    weights = problem.outcome.weights
    if not problem.likelihood.has_noise:
        weights = weights * (problem.units.information / weights.mean())
    effect_count, iter_blocks = _build_weighted_loadings(
        component, problem, columns, Metric(np.sqrt(weights))
    )
    if min(effect_count, columns.n_rows) > MAX_FULL_DECOMPOSITION_SIZE:
        return _compute_randomized_svd(iter_blocks, columns.n_rows)[1]
    if effect_count < columns.n_rows:
        weighted = np.vstack(list(iter_blocks()))
        return np.maximum(np.linalg.eigvalsh(weighted @ weighted.T), 0)
    return np.maximum(linalg.eigvalsh(_accumulate_covariance(iter_blocks(np.float32))), 0)


def build_ratio_prior(
    component: Component,
    problem: StandardizedProblem,
    get_eigenvalues: Callable[[], Floats],
    rank: int,
) -> Spectrum:
    """Discretise the prior of the variance ratio h on equal bins of log h.

    The bins run from a value indistinguishable from zero to the component's largest ratio, or to
    its largest effective degrees of freedom Σ hd / (1 + hd), found by bisection.
    """
    prior_problem = problem.prior_problem
    min_ratio, max_ratio = 1e-4 / prior_problem.information, component.largest_ratio(prior_problem)
    if (max_df := component.most_freedom(prior_problem)) < rank:
        low, high, eigenvalues = min_ratio, max_ratio, get_eigenvalues()
        while high > 1.001 * low:
            middle = np.sqrt(low * high)
            exceeds_max_df = np.sum(middle * eigenvalues / (1 + middle * eigenvalues)) > max_df
            low, high = (low, middle) if exceeds_max_df else (middle, high)
        max_ratio = max(high, 10 * min_ratio)
    bin_width = float(np.log(max_ratio / min_ratio) / RATIO_BIN_COUNT)
    midpoints = min_ratio * np.exp(bin_width * (np.arange(RATIO_BIN_COUNT) + 0.5))
    plugin_output = component.log_density_ratio(midpoints)
    log_densities = validate_vector(
        component, "log_density_ratio", plugin_output, RATIO_BIN_COUNT
    ) + np.log(midpoints)
    masses = np.exp(log_densities - log_densities.max())
    cumulative = np.cumsum([component.absent, *(1 - component.absent) * masses / masses.sum()])
    arrays = to_read_only(log_densities, float), to_read_only(cumulative, float)
    return Spectrum(to_read_only(np.empty(0), float), float(np.log(min_ratio)), bin_width, *arrays)


def _build_weighted_loadings(
    component: Component, problem: StandardizedProblem, columns: Columns, metric: Metric
) -> tuple[int, BlockFactory]:
    """Return the number of effects and a function that yields (SL)' in blocks."""
    if not component.on_predictors:
        weighted = metric.apply(to_dense(component.loadings(problem.outcome.columns)).T)
        return len(weighted), lambda dtype=float: iter([weighted.astype(dtype, copy=False)])
    scaled = attrs.evolve(metric, root_weights=metric.root_weights / np.sqrt(problem.n_terms))

    def iter_blocks(dtype: Any = float) -> Iterator[Floats]:
        for _, values in columns.iter_blocks(problem.shrunk):
            yield scaled.apply(values).astype(dtype, copy=False)

    return len(problem.shrunk), iter_blocks


def _accumulate_covariance(row_blocks: Iterator[Floats]) -> Floats:
    """Return the lower triangle of SLL'S', accumulated in place."""
    total = None
    for block in row_blocks:
        syrk = linalg.get_blas_funcs("syrk", [block])
        total = syrk(1.0, block.T, float(total is not None), total, lower=True, overwrite_c=True)
    assert total is not None
    return total


def _decompose_groups(loadings: Any, metric: Metric) -> Decomposition:
    """Decompose group loadings, whose columns are orthogonal because no row has two entries."""
    weighted = sparse.csr_array(loadings.T * metric.root_weights)
    eigenvalues = np.asarray((weighted * weighted).sum(axis=1))
    nonempty = np.flatnonzero(eigenvalues)
    directions = sparse.diags_array(eigenvalues[nonempty] ** -0.5) @ weighted[nonempty]
    basis = sparse.eye_array(len(eigenvalues), format="csr")[nonempty]
    entries = sparse.coo_array(loadings @ basis.T)
    groups = GroupLoadings(
        np.zeros(entries.shape[0], np.int64), np.zeros(entries.shape[0]), len(nonempty)
    )
    groups.group_of_row[entries.row], groups.loadings[entries.row] = (entries.col, entries.data)
    diagonal_metric = Metric(metric.root_weights)
    return Decomposition(directions.tocsr(), eigenvalues[nonempty], basis, diagonal_metric, groups)


def _compute_randomized_svd(iter_blocks: BlockFactory, n_rows: int) -> tuple[Floats, Floats]:
    """Return U' and d by fixed-seed subspace iteration (Halko, Martinsson and Tropp 2011)."""
    subspace = np.random.default_rng(0).standard_normal((n_rows, TRUNCATED_RANK), np.float32)
    for _ in range(2):
        subspace = np.linalg.qr(
            sum(block.T @ (block @ subspace) for block in iter_blocks(np.float32))
        )[0]
    eigenvalues, vectors, rank = _compute_eigenpairs(
        _accumulate_covariance(block @ subspace for block in iter_blocks(np.float32))
    )
    return vectors[:rank] @ subspace.T, eigenvalues[:rank]


def _compute_eigenpairs(matrix: Any) -> tuple[Floats, Floats, int]:
    """From a lower triangle, return decreasing eigenvalues, eigenvectors as rows, and the rank."""
    values, vectors = linalg.eigh(matrix, driver="evd", overwrite_a=True, check_finite=False)
    rank = int(np.count_nonzero(values > RANK_TOLERANCE[values.dtype] * values[-1]))
    return values[::-1].astype(float), np.ascontiguousarray(vectors.T[::-1]), rank
