"""Effect magnitudes (a norm over each variable's coefficients) and the noise variance."""

from collections.abc import Iterator, Mapping
from typing import Self

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints, split_blocks, to_dense
from vsusp.likelihoods.base import Fitted
from vsusp.results.fit.candidates import candidates
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.predictor import EncodedRows, compute_mean_eta


def noise_variances(fit: FitData) -> Floats:
    """For each pooled draw, the variance of one row's noise on the scale of the linear predictor.

    That is σ² for a Gaussian outcome, and otherwise σ² over the Fisher information in a row of
    unit weight. The fit must offer ``"design"`` and ``"noise"``.
    """
    outcome = fit.training.outcome
    if not fit.likelihood.has_noise:
        return np.full(fit.draws.n_pooled, outcome.weights.sum() / _compute_information(fit))
    information = fit.likelihood.units(outcome).information if "outcome" in fit.offers else 1.0
    return np.ravel(fit.sigma2_draws) / information  # type: ignore[arg-type]


def _compute_information(fit: FitData) -> float:
    """Total Fisher information about η at the posterior mean; well-predicted rows add little."""
    design = fit.training
    parameters = {
        name: draws.mean(axis=(0, 1)) for name, draws in fit.posterior.likelihood_draws.items()
    }
    fitted = Fitted(compute_mean_eta(fit, EncodedRows.from_design(design)), parameters=parameters)
    return float(fit.likelihood.derivatives(design.outcome, fitted)[1].sum())


@attrs.frozen(eq=False)
class Magnitudes:
    """The magnitude of each candidate's effect. Every result has one entry per candidate.

    Attributes:
        fit: The fit.
        variables: The candidates' indices among the fit's variables.
        multipliers: The scale factors from a single column's |β| to its magnitude; None means 1.
        factors: For a candidate with several columns, by its index in ``variables``, the columns
            and the matrix R for which its magnitude is ‖Rβ‖.
    """

    fit: FitData
    variables: Ints
    multipliers: Floats | None
    factors: Mapping[int, tuple[Ints, Floats]]

    @classmethod
    def as_supplied(cls, fit: FitData) -> Self:
        """|β| in the user's units, and the Euclidean norm of a factor's coefficients."""
        variables = candidates(fit)
        factors = {
            index: (columns, np.eye(len(columns)))
            for index, columns in _iter_factors(fit, variables)
        }
        return cls(fit, variables, None, factors)

    @classmethod
    def unit_free(cls, fit: FitData) -> Self:
        """The standard deviation of a variable's term Xβ, over that of the noise.

        It depends neither on any units nor on how a factor is coded. For independent columns its
        standard error is about 1/√n. The fit must offer ``"design"``; if it does not offer
        ``"noise"``, magnitudes are in the units of the response.
        """
        return cls.of_terms(
            fit, float(noise_variances(fit).mean()) ** 0.5 if "noise" in fit.offers else 1
        )

    @classmethod
    def of_terms(cls, fit: FitData, unit: float = 1.0) -> Self:
        """The standard deviation of a variable's term Xβ, in multiples of ``unit``."""
        design, variables = fit.training, candidates(fit)
        multipliers = design.scale / unit
        factors = {}
        for index, columns in _iter_factors(fit, variables):
            root = np.linalg.qr(design.standardized(columns), mode="r")
            factors[index] = columns, root * multipliers[columns] / np.sqrt(design.n_observations)
        return cls(fit, variables, multipliers[fit.variables.starts[variables]], factors)

    def of(self, coefficients: Floats) -> Floats:
        """The magnitudes of dense coefficients, whose last axis is the fit's columns."""
        result = self._scale_first_columns(coefficients)
        for index, (columns, root) in self.factors.items():
            result[..., index] = np.linalg.norm(coefficients[..., columns] @ root.T, axis=-1)
        return result

    def row_blocks(self) -> Iterator[Floats]:
        """Yield new arrays with axes (draw, candidate), for blocks of consecutive draws."""
        matrix = self.fit.draws.matrix
        # Blocks of an eighth of the usual size stay in the CPU cache while a rule processes them.
        for block in split_blocks(matrix.shape[0], 8 * matrix.shape[1]):
            yield self.of(to_dense(matrix[block]))

    def nonzero(self) -> Floats:
        """For sparse draws, each draw's nonzero magnitudes in any order, padded with zeros."""
        draws, starts = self.fit.draws, self.fit.variables.starts[self.variables]
        single = np.delete(np.arange(len(starts)), list(self.factors))
        entries = draws.matrix[:, starts[single]]
        values, counts = np.abs(entries.data), np.diff(entries.indptr)
        if self.multipliers is not None:
            values = values * self.multipliers[single][entries.indices]
        packed = np.zeros((draws.n_pooled, counts.max()))
        packed[np.arange(counts.max()) < counts[:, None]] = values
        return np.column_stack([packed, *map(self._compute_factor_draws, self.factors)])

    def median(self) -> Floats:
        """The posterior median of each magnitude."""
        result = self._scale_first_columns(self.fit.draws.median_abs)
        for index in self.factors:
            result[index] = np.median(self._compute_factor_draws(index))
        return result

    def _compute_factor_draws(self, index: int) -> Floats:
        columns, root = self.factors[index]
        return np.linalg.norm(self.fit.draws.pooled(columns) @ root.T, axis=1)

    def _scale_first_columns(self, by_column: Floats) -> Floats:
        if len(self.variables) < by_column.shape[-1]:
            by_column = by_column.take(self.fit.variables.starts[self.variables], axis=-1)
        result = np.abs(by_column, order="C")
        if self.multipliers is not None:
            result *= self.multipliers
        return result


def _iter_factors(fit: FitData, variables: Ints) -> Iterator[tuple[int, Ints]]:
    for index in np.flatnonzero(fit.variables.sizes[variables] > 1):
        yield int(index), fit.variables.get_columns([variables[index]])
