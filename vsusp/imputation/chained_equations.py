"""The Gibbs steps of multiple imputation by chained equations.

A numeric column is drawn from a Bayesian linear regression, and a factor from a linear
discriminant model. Together they are the conditionals of the general location model.
"""

from collections.abc import Callable
from typing import Self

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats, Ints
from vsusp.linalg.row_compression import GramRoot

CANDIDATE_COUNT = 32
MIN_EIGENVALUE = 0.1
"""In standardised rows: a direction with a smaller sum of squares is treated as constant."""
JITTER = 1e-6

type CandidateLikelihood = Callable[[int, Floats, Ints, Floats, Generator], Floats]
"""The response's log likelihood under shifts of missing values: see `SubstantiveModel`."""


@attrs.frozen(eq=False)
class Equation:
    """The imputation model of one input, as indices into the chain's matrix.

    Attributes:
        targets: A number's column, or the indicators of a factor's non-reference levels.
        is_factor: Whether the targets are indicators.
        missing_rows: The rows to draw.
        predictors: The columns that predict the targets.
        prior_odds: The prior odds that the response also predicts them.
    """

    targets: Ints
    is_factor: bool
    missing_rows: Ints
    predictors: Ints
    prior_odds: float


@attrs.frozen(eq=False)
class _Moments:
    """The count, the mean and the centred cross-products of some rows."""

    row_count: int
    mean: Floats
    scatter: Floats

    @classmethod
    def from_products(cls, products: Floats) -> Self:
        """``products`` are raw cross-products whose last column is the constant 1."""
        row_count = round(products[-1, -1])
        mean = products[-1, :-1] / row_count
        return cls(row_count, mean, products[:-1, :-1] - row_count * np.outer(mean, mean))

    def compute_whitening(self, size: int) -> Floats:
        """A basis in which the first ``size`` columns have the identity as their scatter.

        Directions that are constant on these rows are omitted, since the rows say nothing about
        their coefficients. A factor's level that occurs only where the target is missing is one.
        """
        return GramRoot(self.scatter[:size, :size], atol=MIN_EIGENVALUE).whitening

    def compute_residual_scatter(self, basis: Floats, target_count: int) -> Floats:
        """The scatter of the last ``target_count`` columns after regression on ``basis``."""
        explained = basis.T @ self.scatter[: len(basis), -target_count:]
        residual = self.scatter[-target_count:, -target_count:] - explained.T @ explained
        return residual + JITTER * self.row_count * np.eye(target_count)


class ChainedEquations:
    """Standardised columns whose missing values are redrawn in turn.

    Args:
        values: Shape (row, column), with initial values in place of the missing ones.
        response: The indices of the columns that represent the response.
        indicators: The indices of the missingness indicators that predict the response.
        likelihood: If given, it replaces the response's columns in a numeric input's regression.
    """

    def __init__(
        self,
        values: Floats,
        response: Ints,
        indicators: Ints,
        likelihood: CandidateLikelihood | None,
        rng: Generator,
    ) -> None:
        self._center, sd = values.mean(axis=0), values.std(axis=0)
        self._scale = np.where(np.ptp(values, axis=0) > 0, sd, 1.0)
        self._values = np.column_stack(
            [(values - self._center) / self._scale, np.ones(len(values))]
        )
        self._products = self._values.T @ self._values
        self._response, self._indicators = response, indicators
        self._likelihood, self._rng = likelihood, rng

    def get_imputed(self, equation: Equation) -> Floats:
        """The current values of the missing rows: numbers in the user's units, or level codes."""
        targets = equation.targets
        values = self._values[np.ix_(equation.missing_rows, targets)]
        values = values * self._scale[targets] + self._center[targets]
        return (
            (values @ np.arange(1, len(targets) + 1)).round()
            if equation.is_factor
            else values[:, 0]
        )

    def replace_columns(self, columns: Ints, values: Floats) -> None:
        """Overwrite complete columns with values in the user's units."""
        self._values[:, columns] = (values - self._center[columns]) / self._scale[columns]
        self._products[:, columns] = self._values.T @ self._values[:, columns]
        self._products[columns] = self._products[:, columns].T

    def update(self, equation: Equation) -> None:
        """Draw the equation's parameters given the observed rows, and then its missing values."""
        targets, rows = equation.targets, self._values[equation.missing_rows]
        order = np.concatenate([equation.predictors, self._response, targets, [-1]])
        missing = rows[:, order]
        observed = _Moments.from_products(
            self._products[np.ix_(order, order)] - missing.T @ missing
        )
        if observed.row_count < 2:
            return
        size = len(equation.predictors)
        bases = (
            observed.compute_whitening(size),
            observed.compute_whitening(size + len(self._response)),
        )
        log_odds = _compute_log_bayes_factor(observed, *bases, len(targets))
        uses_response = self._rng.logistic() < log_odds + np.log(equation.prior_odds)
        basis = bases[int(uses_response)]
        if equation.is_factor:
            drawn = self._draw_levels(observed, basis, missing, targets)
        elif uses_response and self._likelihood is not None:
            drawn = self._resample_by_likelihood(equation, observed, bases[0], self._likelihood)
        else:
            scores = (missing[:, : len(basis)] - observed.mean[: len(basis)]) @ basis
            coefficients, intercept, sd = self._draw_regression(observed, basis)
            noise = sd * self._rng.standard_normal(len(rows))
            drawn = (intercept + scores @ coefficients + noise)[:, None]
        previous = rows.T @ rows[:, targets]
        rows[:, targets] = drawn
        self._values[equation.missing_rows] = rows
        self._products[:, targets] += rows.T @ drawn - previous
        self._products[targets] = self._products[:, targets].T

    def _draw_regression(self, moments: _Moments, basis: Floats) -> tuple[Floats, float, float]:
        """Draw the coefficients, intercept and noise sd of the last column on a whitened basis."""
        rng, rank = self._rng, basis.shape[1]
        residual = moments.compute_residual_scatter(basis, 1)[0, 0]
        sd = np.sqrt(residual / rng.chisquare(max(moments.row_count - rank - 1, 1)))
        coefficients = basis.T @ moments.scatter[: len(basis), -1] + sd * rng.standard_normal(rank)
        intercept = moments.mean[-1] + sd * rng.standard_normal() / np.sqrt(moments.row_count)
        return coefficients, intercept, sd

    def _draw_levels(
        self, observed: _Moments, basis: Floats, missing: Floats, targets: Ints
    ) -> Floats:
        """Standardised indicators of levels, drawn by linear discriminant analysis."""
        rng, size, count = self._rng, len(basis), len(targets)
        center, scale = self._center[targets], self._scale[targets]
        counts = np.round(observed.row_count * (observed.mean[-count:] * scale + center))
        counts = np.append(observed.row_count - counts.sum(), counts)
        sums = (basis.T @ observed.scatter[:size, -count:] * scale).T
        sums = np.vstack([-sums.sum(axis=0), sums])
        levels = np.flatnonzero(counts > 0)
        counts, means = counts[levels], sums[levels] / counts[levels, None]
        within = (1 + JITTER) * np.eye(basis.shape[1]) - means.T @ sums[levels]
        eigenvalues, eigenvectors = np.linalg.eigh(within)
        variances = np.maximum(eigenvalues, JITTER) / max(observed.row_count - len(levels), 1)
        sphering = eigenvectors / np.sqrt(variances)
        means = means @ sphering + rng.standard_normal(means.shape) / np.sqrt(counts[:, None])
        scores = (missing[:, :size] - observed.mean[:size]) @ basis @ sphering
        logits = scores @ means.T - np.sum(means**2, axis=1) / 2 + np.log(rng.gamma(counts))
        codes = levels[np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)]
        return ((codes[:, None] == np.arange(1, count + 1)) - center) / scale

    def _resample_by_likelihood(
        self, equation: Equation, observed: _Moments, basis: Floats, likelihood: CandidateLikelihood
    ) -> Floats:
        """Conditional importance resampling among the current value and response-free proposals.

        The proposal's regression uses all rows, in the directions that ``basis`` identifies.
        """
        rng, rows, (target,) = self._rng, equation.missing_rows, equation.targets
        scores = self._values[:, equation.predictors] @ basis * np.sqrt(observed.row_count)
        columns = np.column_stack([scores, self._values[:, [target, -1]]])
        moments = _Moments.from_products(columns.T @ columns)
        whitening = moments.compute_whitening(scores.shape[1])
        coefficients, intercept, sd = self._draw_regression(moments, whitening)
        mean = intercept + (scores[rows] - moments.mean[:-1]) @ whitening @ coefficients
        candidates = mean + sd * rng.standard_normal((CANDIDATE_COUNT, len(rows)))
        candidates[0] = self._values[rows, target]
        X = self._values[:, np.concatenate([self._indicators, equation.predictors, [-1, target]])]
        log_weights = likelihood(target, X, rows, candidates - candidates[0], rng)
        selected = np.argmax(log_weights + rng.gumbel(size=candidates.shape), axis=0)
        return candidates[selected, np.arange(len(rows)), None]


def _compute_log_bayes_factor(
    moments: _Moments, reduced: Floats, full: Floats, target_count: int
) -> float:
    """For the basis ``full`` against ``reduced``, under the unit-information prior."""
    log_determinants = [
        np.linalg.slogdet(moments.compute_residual_scatter(basis, target_count))[1]
        for basis in (reduced, full)
    ]
    wilks_lambda, count = np.exp(log_determinants[1] - log_determinants[0]), moments.row_count
    degrees_of_freedom = max(count - reduced.shape[1] - 1, 1)
    penalty = (full.shape[1] - reduced.shape[1]) * target_count * np.log(1 + count)
    return (
        float(-degrees_of_freedom * np.log((1 + count * wilks_lambda) / (1 + count)) - penalty) / 2
    )
