"""Spectral rotation of a linear mixed model, which makes the marginal covariance diagonal.

With SL = U diag(√d) V', the rows U'Sη are independent, and integrating out the random effects
divides the weight of row i by 1 + h d_i. U's complement compresses to at most one row per column.
"""

from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats, Matrix
from vsusp.engine.kernels.arguments import Spectrum, to_read_only
from vsusp.engine.problem.columns import MAX_COPY_BYTES, Columns
from vsusp.engine.problem.metric import Metric
from vsusp.engine.problem.standardized import MAX_CONDENSED_COLUMNS
from vsusp.engine.regression.decomposition import Decomposition, GroupLoadings
from vsusp.linalg.row_compression import compress_rows

_EMPTY = to_read_only(np.empty(0), float)
NO_SPECTRUM = Spectrum(_EMPTY, 0.0, 1.0, _EMPTY, _EMPTY, _EMPTY.reshape(0, 2))


@attrs.frozen(eq=False, slots=False)
class RotatedDesign:
    """Attributes:
    columns: The rotated columns.
    root_weights: Row multipliers that are not yet applied to ``columns``.
    label: The collapsed (integrated-out) component, if any.
    prior: The prior of its variance ratio h.
    complement_basis: Orthonormal rows that span the columns' projection on the orthogonal
        complement of U; None if that projection stays in the original rows.
    coefficient_map: For few columns, the (effect, column) matrix that maps effects to coefficients.
    cache: Quantities derived from the columns.
    """

    columns: Columns
    root_weights: Floats
    metric: Metric
    label: str | None = None
    decomposition: Decomposition | None = None
    prior: Spectrum = NO_SPECTRUM
    complement_basis: Floats | None = None
    coefficient_map: Floats | None = None
    cache: dict[str, Any] = attrs.field(factory=dict, init=False)

    def __getstate__(self) -> dict[str, Any]:
        # Drop the cache: its read-only views would be unpickled as writeable copies.
        return {**attrs.asdict(self, recurse=False), "cache": {}}

    @classmethod
    def from_weights(cls, columns: Columns, root_weights: Floats) -> Self:
        """Build the unrotated design."""
        return cls(columns, root_weights, Metric(root_weights))

    @classmethod
    def from_decomposition(
        cls, columns: Columns, metric: Metric, decomposition: Decomposition | None, **fields: Any
    ) -> Self:
        n_rows = columns.n_rows
        leading = np.empty((0, n_rows)) if decomposition is None else decomposition.directions
        is_complete = leading.shape[0] == n_rows
        complement: Any = np.empty((0, n_rows)) if is_complete else None
        if _is_tall(columns, leading.shape[0]):
            weighted_columns = np.vstack(
                [metric.apply(values) for _, values in columns.iter_blocks()]
            )
            coordinates = weighted_columns @ leading.T
            squared_norms = np.einsum("ij,ij->i", weighted_columns, weighted_columns)
            outside_span = np.flatnonzero(
                squared_norms - np.einsum("ij,ij->i", coordinates, coordinates)
                > 1e-11 * squared_norms
            )
            remainder = (
                weighted_columns[outside_span]
                if len(outside_span) < len(weighted_columns)
                else weighted_columns
            )
            remainder -= coordinates[outside_span] @ leading
            complement, reduced = compress_rows(remainder, squared_norms[outside_span])
            values = np.hstack([coordinates, np.zeros((len(columns), len(complement)))])
            values[outside_span, coordinates.shape[1] :] = reduced
        else:
            row_count = leading.shape[0] + (0 if is_complete else n_rows)
            use_float32 = (
                leading.dtype == np.float32 or 8 * row_count * len(columns) > MAX_COPY_BYTES
            )
            values = np.empty((len(columns), row_count), np.float32 if use_float32 else float)
            rotation = leading.astype(values.dtype, copy=False)

            def rotate_block(span: slice, block: Floats) -> None:
                weighted = metric.apply(block).astype(values.dtype, copy=False)
                values[span] = _project_rows(weighted, rotation, complement)

            columns.map_blocks(rotate_block)
        ones = np.ones(values.shape[1])
        rotated_columns = Columns.from_array(values)
        return cls(
            rotated_columns,
            ones,
            metric,
            decomposition=decomposition,
            complement_basis=complement,
            **fields,
        )

    @staticmethod
    def is_worth_rotating(columns: Columns, metric: Metric) -> bool:
        """Without a component: whether rotation compresses the rows or S is not diagonal."""
        fits_in_memory = 8 * len(columns) * columns.n_rows <= MAX_COPY_BYTES
        return _is_tall(columns, 0) or (fits_in_memory and len(metric.singular_values) > 0)

    @property
    def is_lossless(self) -> bool:
        """Whether `project_rows` preserves the norm of every vector."""
        return self.complement_basis is None or len(self.root_weights) == len(
            self.metric.root_weights
        )

    @property
    def rank(self) -> int:
        return 0 if self.decomposition is None else len(self.decomposition.eigenvalues)

    @property
    def groups(self) -> GroupLoadings | None:
        return None if self.decomposition is None else self.decomposition.groups

    def compute_surrogate_error(self, ratio: float) -> float:
        """Estimate the surrogate's error, accumulated over the effects, at h = ``ratio``.

        It is their effective degrees of freedom times their mean posterior variance in a row's η.
        """
        degrees_of_freedom = np.sum(1 - 1 / (1 + ratio * self.singular_values**2))
        return float(degrees_of_freedom**2 / np.sum(self.metric.root_weights**2))

    @cached_property
    def singular_values(self) -> Floats:
        """√d."""
        return (
            np.empty(0) if self.decomposition is None else np.sqrt(self.decomposition.eigenvalues)
        )

    def project_rows(self, values: Floats) -> Floats:
        """Rotate ``values``, which hold Sη along the last axis."""
        if self.decomposition is None:
            return values if self.complement_basis is None else values @ self.complement_basis.T
        if (groups := self.groups) is not None:  # Avoids the overhead of scipy.sparse.
            if values.ndim > 1:
                return np.array([self.project_rows(row) for row in values])
            coordinates = groups.sum_by_group(values * self._row_entries)
            if self.complement_basis is not None:
                return np.concatenate([coordinates, values @ self.complement_basis.T])
            return np.concatenate(
                [coordinates, values - coordinates[groups.group_of_row] * self._row_entries]
            )
        return _project_rows(values, self.decomposition.directions, self.complement_basis)

    def compute_eta(self, effects: Floats) -> Floats:
        """Return the contribution to η of ``effects``, along the last axis."""
        if self.groups is not None:
            return self.groups.compute_eta(effects)
        coordinates = (effects * self.singular_values).astype(self.directions.dtype, copy=False)
        return self.metric.apply_inverse(coordinates @ self.directions)

    def transform_gradient(self, gradient: Floats) -> Floats:
        """Convert a gradient in η, along the last axis, to a gradient in the effects."""
        if self.groups is not None and gradient.ndim == 1:
            return self.groups.sum_by_group(gradient * self.groups.loadings)
        return (
            self._project_on_directions(self.metric.transform_gradient(gradient))
            * self.singular_values
        )

    def solve_effects(self, eta: Floats) -> Floats:
        """Invert `compute_eta`."""
        return self._project_on_directions(self.metric.apply(eta)) / self.singular_values

    def _project_on_directions(self, values: Floats) -> Floats:
        return values.astype(self.directions.dtype, copy=False) @ self.directions.T

    def compute_effect_moments(
        self, residuals: Floats, ratios: Floats, sigma2: Floats, precision: float
    ) -> tuple[Floats, Floats]:
        """Return the effects' mean and sd given each row of ``residuals`` (noise σ²/precision)."""
        posterior_precision = np.add.outer(1 / ratios, precision * self.singular_values**2)
        mean = residuals[:, : self.rank] * (precision * self.singular_values)
        mean /= posterior_precision
        return mean, np.sqrt(
            np.divide(sigma2[:, None], posterior_precision, out=posterior_precision),
            out=posterior_precision,
        )

    def draw_ratio(self, rng: Generator) -> float:
        """Draw h from its prior."""
        is_zero = rng.random() < self.prior.cumulative[0]
        return 0.0 if is_zero else float(self.draw_stratified_ratios(0.0, 1, rng)[0])

    def draw_stratified_ratios(self, ratio: float, count: int, rng: Generator) -> Floats:
        """Return ``count`` positive values of h at evenly spaced quantiles of its prior.

        The first is ``ratio`` or, if that is zero, a draw from the prior.
        """
        prior = self.prior
        edges = prior.log_min_ratio + prior.bin_width * np.arange(len(prior.cumulative))
        cdf = (prior.cumulative - prior.cumulative[0]) / (1 - prior.cumulative[0])
        start_quantile = np.interp(np.log(ratio), edges, cdf) if ratio else rng.random()
        ratios = np.exp(np.interp((start_quantile + np.arange(count) / count) % 1, cdf, edges))
        ratios[0] = ratio or ratios[0]
        return ratios

    def compute_log_prior(self, ratio: Any) -> Any:
        """Return the log prior density of log h at each ``ratio``, up to a constant."""
        bins = (np.log(ratio) - self.prior.log_min_ratio) / self.prior.bin_width + 1
        return self._log_densities.take(bins.astype(np.int64), mode="clip")

    @cached_property
    def _log_densities(self) -> Floats:
        return np.pad(self.prior.log_densities, 1, constant_values=-np.inf)

    @cached_property
    def _row_entries(self) -> Floats:
        """For group loadings, the nonzero entry of each row of U."""
        return self.compute_eta(1 / self.singular_values) * self.metric.root_weights

    @cached_property
    def directions(self) -> Matrix:
        """U'."""
        assert self.decomposition is not None
        return self.decomposition.directions[: self.rank]


def _is_tall(columns: Columns, n_leading: int) -> bool:
    return len(columns) <= min(MAX_CONDENSED_COLUMNS, (columns.n_rows - n_leading) / 1.5)


def _project_rows(values: Floats, leading: Matrix, complement: Floats | None) -> Floats:
    coordinates = (values.astype(leading.dtype, copy=False) @ leading.T).astype(
        values.dtype, copy=False
    )
    remainder = values - coordinates @ leading if complement is None else values @ complement.T
    return np.concatenate([coordinates, remainder], axis=-1) if remainder.size else coordinates
