"""The conjugate normal-inverse-gamma posterior of β and σ², given the prior variances."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.linalg import solve_triangular

from vsusp.arrays import Floats, Ints
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.regression.regression import Regression


class ConjugateRegression:
    """The working response `y` and the terms' columns `X`, with unshrunk columns projected out."""

    def __init__(
        self,
        problem: StandardizedProblem,
        regression: Regression,
        ratio: float,
        terms: Ints | None = None,
    ) -> None:
        """Integrate out the component at h = ``ratio``. ``terms`` defaults to all terms."""
        self.problem = problem
        self.noise_power = regression.noise_power
        self.noise_scale = regression.noise_scale
        terms = np.arange(problem.n_terms) if terms is None else terms
        self.sizes = problem.prior_problem.sizes[terms]
        self.shrunk = problem.get_term_columns(terms)
        (response, root_weights) = regression.apply_weights(ratio)
        columns = regression.rotated.columns
        n_unshrunk = len(problem.unshrunk)
        # The unshrunk coefficients' prior enters as pseudo-observations, zero if it is flat.
        prior_rows = np.diag(np.sqrt(problem.unshrunk_precisions))
        unshrunk = (columns[problem.unshrunk] * root_weights).T
        basis, self._qr_upper = np.linalg.qr(np.vstack([unshrunk, prior_rows]))
        residuals = np.zeros((len(basis), len(self.shrunk) + 1))
        residuals[:-n_unshrunk, :-1] = (columns[self.shrunk] * root_weights).T
        residuals[:-n_unshrunk, -1] = response
        self._projections = basis.T @ residuals
        residuals -= basis @ self._projections
        self.X, self.y = np.ascontiguousarray(residuals[:, :-1]), residuals[:, -1].copy()

    @classmethod
    def from_regression(
        cls, problem: StandardizedProblem, regression: Regression, ratio: float = 0.0
    ) -> ConjugateRegression:
        """Return the instance for all terms, cached on ``regression`` until ``ratio`` changes."""
        cached = regression.cache.get("conjugate")
        if cached is None or cached[0] != ratio:
            regression.cache["conjugate"] = cached = ratio, cls(problem, regression, ratio)
        return cached[1]

    @cached_property
    def gram(self) -> Floats:
        return self.X.T @ self.X

    @cached_property
    def cross(self) -> Floats:
        return self.y @ self.X

    @cached_property
    def row_gram(self) -> Floats:
        return self.X @ self.X.T

    def condition_on(self, variances: Floats) -> ConditionalPosterior:
        """Return the posterior given ``variances``, of shape (terms,)."""
        return ConditionalPosterior(self, np.repeat(variances, self.sizes))

    def draw_unshrunk(self, shrunk: Floats, sigma: Floats, rng: Generator) -> Floats:
        """Draw the unshrunk coefficients given ``shrunk``; return β of shape (draws, p + 1)."""
        problem = self.problem
        rotated_beta = self._projections[:, -1] - shrunk @ self._projections[:, :-1].T
        rotated_beta += sigma[:, None] * rng.standard_normal(rotated_beta.shape)
        beta = np.zeros((len(shrunk), problem.n_columns + 1))
        beta[:, self.shrunk] = shrunk
        beta[:, problem.unshrunk] = _solve_lower(
            self._qr_upper.T, rotated_beta.T, transposed=True
        ).T
        return beta

    def compute_log_marginal(self, log_determinant: Any, quadratic_form: Any) -> Any:
        """The log marginal likelihood from log|M| and y'M⁻¹y, for M = I + X diag(v) X'."""
        power, scale = self.noise_power, self.noise_scale
        return -0.5 * (
            log_determinant
            + (power * np.log(quadratic_form + 2 * scale) if power else quadratic_form)
        )

    def draw_sigma2(self, quadratic_form: Floats, rng: Generator) -> Floats:
        """Draw σ² given the variances, for each value of y'M⁻¹y in ``quadratic_form``."""
        power, scale = self.noise_power, self.noise_scale
        if not power:
            return np.ones(len(quadratic_form))
        return (quadratic_form + 2 * scale) / rng.chisquare(power, len(quadratic_form))


class ConditionalPosterior:
    """The posterior given D = diag(v), by Cholesky of the smaller of I + D½X'XD½ and I + XDX'."""

    def __init__(self, conjugate: ConjugateRegression, variances: Floats) -> None:
        self.conjugate = conjugate
        X, y = conjugate.X, conjugate.y
        self.nonzero = nonzero = np.flatnonzero(variances)
        self.sd = sd = np.sqrt(variances[nonzero])
        self.is_wide = len(nonzero) > len(y)
        all_nonzero = len(nonzero) == len(variances)
        if not self.is_wide and len(variances) <= len(y):
            gram = conjugate.gram if all_nonzero else conjugate.gram[np.ix_(nonzero, nonzero)]
            matrix = sd[:, None] * gram * sd
        elif self.is_wide and variances.min() == variances.max():
            matrix = variances[0] * conjugate.row_gram
        else:
            scaled = (X if all_nonzero else X[:, nonzero]) * sd
            matrix = scaled @ scaled.T if self.is_wide else scaled.T @ scaled
        # The relative jitter matters only where the identity would be lost to rounding.
        matrix.flat[:: len(matrix) + 1] += 1 + 1e-14 * matrix.diagonal()
        self.cholesky = np.linalg.cholesky(matrix)
        self.whitened = _solve_lower(
            self.cholesky, y if self.is_wide else sd * conjugate.cross[nonzero]
        )
        squares = float(self.whitened @ self.whitened)
        self.quadratic_form = squares if self.is_wide else max(float(y @ y) - squares, 0.0)
        log_determinant = 2 * np.log(self.cholesky.diagonal()).sum()
        self.log_marginal = float(
            conjugate.compute_log_marginal(log_determinant, self.quadratic_form)
        )

    def draw(self, n_draws: int, rng: Generator) -> tuple[Floats, Floats]:
        """Return independent draws of β, of shape (n_draws, p + 1), and of σ²."""
        conjugate, X = self.conjugate, self.conjugate.X
        sigma2 = conjugate.draw_sigma2(np.full(n_draws, self.quadratic_form), rng)
        sigma = np.sqrt(sigma2)
        noise = sigma[:, None] * rng.standard_normal((n_draws, len(self.nonzero)))
        shrunk = np.zeros((n_draws, X.shape[1]))
        if self.is_wide:  # Bhattacharya, Chakraborty and Mallick (2016)
            shrunk[:, self.nonzero] = self.sd * noise
            simulated = shrunk @ X.T + sigma[:, None] * rng.standard_normal((n_draws, len(X)))
            solution = _solve_lower(
                self.cholesky, _solve_lower(self.cholesky, (conjugate.y - simulated).T), True
            )
            shrunk[:, self.nonzero] += self.sd**2 * (solution.T @ X)[:, self.nonzero]
        else:
            shrunk[:, self.nonzero] = (
                self.sd * _solve_lower(self.cholesky, (self.whitened + noise).T, True).T
            )
        return conjugate.draw_unshrunk(shrunk, sigma, rng), sigma2


def _solve_lower(lower: Floats, right: Floats, transposed: bool = False) -> Floats:
    return solve_triangular(lower, right, trans=int(transposed), lower=True, check_finite=False)
