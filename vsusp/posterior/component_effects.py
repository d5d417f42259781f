"""Posterior draws of the components' contributions to the linear predictor and coefficients."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints, Matrix, split_blocks, to_dense
from vsusp.data.design.design import Design
from vsusp.posterior.component_draws import ComponentDraws
from vsusp.posterior.draws import CoefficientDraws

MAX_SUMMARY_FLOPS = 2e10
"""Summaries of all coefficients thin the draws to stay within this many operations."""


def compute_effect_draws(
    draws: ComponentDraws, projected: Matrix, squared_norms: Floats, seed: Any = None
) -> Floats:
    """Return Lu as (draw, row), from ``projected`` = LV and each row's ``squared_norms`` ‖L‖².

    The complement of V is drawn with the correct marginal for each row: independently given a
    ``seed``, and otherwise with common random numbers, so that row order changes no prediction.
    """
    sd, coordinates = draws.sd.ravel(), draws.coordinates
    nonzero_draws = slice(None) if sd.all() else np.flatnonzero(sd)
    if not isinstance(projected, np.ndarray):
        used = np.unique(projected.tocsr().indices)
        projected, coordinates = projected[:, used], coordinates[:, used]
    values = (projected @ coordinates[nonzero_draws].T).T.astype(float, copy=False)
    residual_squares = squared_norms - np.asarray((projected * projected).sum(axis=1))
    if (outside_span := np.flatnonzero(residual_squares > 1e-5 * squared_norms)).size:
        if seed is None:
            noise = _draw_stratified_noise(sd[nonzero_draws], draws.component.label)
        else:
            noise = _draw_centered_noise(sd[nonzero_draws], len(outside_span), seed)
        values[:, outside_span] += noise * np.sqrt(residual_squares[outside_span])
    if len(values) == len(sd):
        return values
    total = np.zeros((len(sd), len(squared_norms)))
    total[nonzero_draws] = values
    return total


def _draw_stratified_noise(sd: Floats, label: str) -> Floats:
    """Return one centred column of stratified normal draws, permuted with ``label`` as the seed."""
    from scipy.special import ndtri

    order = np.random.default_rng([*ascii(label).encode()]).permutation(len(sd))
    noise = sd * ndtri((order + 0.5) / len(sd))
    return (noise - sd * noise.sum() / (sd.sum() or 1.0))[:, None]


def _draw_centered_noise(sd: Floats, count: int, seed: Any) -> Floats:
    """Draw centred normal noise, so that the sample mean equals the reported posterior mean."""
    noise = sd[:, None] * np.random.default_rng(seed).standard_normal((len(sd), count))
    return noise - np.outer(sd, noise.sum(axis=0) / (sd.sum() or 1.0)) * (len(sd) > 1)


def project_row_loadings(
    draws: ComponentDraws, design: Design, columns: Any
) -> tuple[Matrix, Floats]:
    """Return LV and ‖L‖² for rows with auxiliary ``columns``. Unseen levels get new effects."""
    loadings = draws.component.loadings(columns)
    squared_norms = np.asarray((loadings * loadings).sum(axis=1))
    training = draws.component.loadings(design.outcome.columns) if draws.by_rows else draws.basis
    effect_count = min(loadings.shape[1], training.shape[1])
    projected = loadings[:, :effect_count] @ training[:, :effect_count].T
    return projected @ draws.basis.T if draws.by_rows else projected, squared_norms


@attrs.frozen(eq=False, slots=False)
class TotalDraws(CoefficientDraws):
    """Total coefficients: the sparse part, in ``matrix``, plus the background coefficients a.

    The sum is dense, so it is computed only for the requested columns or rows.
    """

    background: ComponentDraws
    design: Design

    @cached_property
    def selected(self) -> CoefficientDraws:
        return CoefficientDraws(self.matrix, self.n_chains)

    @property
    def is_sparse(self) -> bool:
        return False

    @cached_property
    def background_mean(self) -> Floats:
        mean = self.background.coordinates.mean(axis=0, dtype=float)
        return self._coefficient_map @ self._compute_effects(mean[None])[0]

    @cached_property
    def mean(self) -> Floats:
        return self.selected.mean + self.background_mean

    @cached_property
    def nonzero_share(self) -> Floats:
        covered = np.diff(self._coefficient_map.indptr) > 0
        return np.maximum(self.selected.nonzero_share, covered * np.mean(self.background.sd > 0))

    @cached_property
    def sd(self) -> Floats:
        return np.concatenate([block.std(axis=0, ddof=1) for block in self._iter_column_blocks()])

    def quantiles(self, levels: Any) -> Floats:
        return np.hstack(
            [CoefficientDraws(block, 1).quantiles(levels) for block in self._iter_column_blocks()]
        )

    def pooled(self, columns: Any = slice(None)) -> Floats:
        """Return joint draws for all columns. For a subset, only the marginals are exact."""
        requested = np.arange(self.n_columns)[columns]
        if len(requested) == self.n_columns:
            return (self.selected.pooled() + self.joint_background)[:, columns]
        return self.selected.pooled(columns) + self._compute_projected_draws(
            self._coefficient_map[requested], requested[:1]
        )

    def row_blocks(self) -> Iterator[Floats]:
        return CoefficientDraws(self.pooled(), self.n_chains).row_blocks()

    def linear(self, X: Matrix) -> Floats:
        return self.selected.linear(X) + self.compute_background_eta(X, np.zeros(self.n_columns))

    def compute_background_eta(self, X: Matrix, origin: Floats) -> Floats:
        """Return (X − origin) a, with axes (draw, row)."""
        spans = split_blocks(X.shape[0], self.n_columns // 16)
        return np.hstack(
            [
                self._compute_projected_draws((to_dense(X[span]) - origin) @ self._coefficient_map)
                for span in spans
            ]
        )

    @cached_property
    def joint_background(self) -> Floats:
        """Joint draws of a, with axes (draw, column)."""
        coordinates, count = self.background.coordinates, self._coefficient_map.shape[1]
        if coordinates.shape[1] == count:
            return self._compute_effects(coordinates) @ self._coefficient_map.T
        noise = _draw_centered_noise(self.background.sd.ravel(), count, 0)
        return (
            noise + self._compute_effects(coordinates - self._project_loadings(noise))
        ) @ self._coefficient_map.T

    def take_draws(self, indices: Ints) -> TotalDraws:
        """Return the pooled draws at ``indices``, whose axes become (chain, draw)."""
        matrix, background = self.matrix[indices.ravel()], self.background.take_draws(indices)
        return TotalDraws(matrix, len(indices), background, self.design)

    @property
    def _coefficient_map(self) -> Matrix:
        return self.background.mixing

    def _iter_column_blocks(self) -> Iterator[Floats]:
        step = int(np.ceil(self.background.coordinates.size * self.n_columns / MAX_SUMMARY_FLOPS))
        thinned = self.take_draws(
            np.arange(0, self.n_pooled, min(step, 1 + self.n_pooled // 400))[None]
        )
        return (thinned.pooled(span) for span in split_blocks(self.n_columns, thinned.n_pooled))

    def _compute_projected_draws(self, loadings: Matrix, seed: Any = 0) -> Floats:
        squared_norms = np.asarray((loadings * loadings).sum(axis=1))
        return compute_effect_draws(
            self.background, self._project_loadings(loadings), squared_norms, seed
        )

    def _project_loadings(self, loadings: Matrix) -> Floats:
        """Return LV."""
        if self.background.by_rows:
            weights = loadings @ self._coefficient_map.T
            X = self.design.X
            center = self.design.center
            used = np.flatnonzero(abs(weights).sum(axis=0))
            spans = (used[span] for span in split_blocks(len(used), X.shape[0]))
            products = (
                weights[:, span] @ (to_dense(X[:, span]) - center[span]).T for span in spans
            )
            loadings = sum(products, np.zeros((loadings.shape[0], X.shape[0])))
        return loadings @ self.background.basis.T

    def _compute_effects(self, coordinates: Floats) -> Floats:
        """Return V × each row of ``coordinates``."""
        values, X, center = coordinates @ self.background.basis, self.design.X, self.design.center
        if not self.background.by_rows:
            return values
        spans = split_blocks(X.shape[1], X.shape[0])
        return (
            np.hstack([values @ (to_dense(X[:, span]) - center[span]) for span in spans])
            @ self._coefficient_map
        )
