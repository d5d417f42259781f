"""Gram products of the per-variable terms Z_j β̄_j of the posterior mean, for DSS."""

import numpy as np

from vsusp.arrays import Floats, Ints, split_blocks
from vsusp.results.fit.candidates import candidates
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.predictor import compute_centered_moments, compute_xbeta_draws
from vsusp.results.projection.projection import compute_whitening

GRAM_COLUMNS = 500
"""Z'Z is precomputed if the column count is at most clip(n, this, 4 × this)."""


class Contributions:
    """Products under H = Z'Z/n, for standardised Z with the always-included columns regressed out.

    Vectors have one entry for each of `columns`, in standardised units. For many columns H is not
    formed, and each product with it is a matrix-free pass over the data.

    Attributes:
        variables: The candidates whose posterior mean is not zero.
        columns: The candidates' columns that are not zero in every draw.
        mean: The posterior mean.
        target_products: The H-inner product of each variable's term with the posterior mean.
    """

    def __init__(self, fit: FitData) -> None:
        self.fit, self.design = fit, fit.training
        column_variable, is_varying = fit.variables.variable_indices, ~self.design.is_constant
        is_nonzero = (fit.draws.nonzero_share > 0) | (fit.coefficients != 0)
        self.columns = np.flatnonzero(
            is_varying & np.isin(column_variable, candidates(fit)) & is_nonzero
        )
        self.scale = self.design.scale[self.columns]
        self.mean = fit.coefficients[self.columns] * self.scale
        self._nonzero = np.flatnonzero(self.mean)
        self.variables, self._starts, self._term_index = np.unique(
            column_variable[self.columns[self._nonzero]], return_index=True, return_inverse=True
        )
        self._precompute_gram(np.flatnonzero(is_varying & fit.variables.always[column_variable]))
        self._mean_product = self.multiply_gram(self.mean[None])
        self.target_products = self.sum_by_term(self._mean_product)[0]

    def _precompute_gram(self, always: Ints) -> None:
        design, n = self.design, self.design.n_observations
        n_rows, width = design.X.shape[0], len(self.columns)
        self._always, self._basis = always, compute_whitening(design.compute_gram(always), n)
        self._gram = None
        if width <= np.clip(n_rows, GRAM_COLUMNS, 4 * GRAM_COLUMNS):
            products = design.compute_gram(np.r_[self.columns, always])
            self._gram, always_cross = products[:width, :width] / n, products[:width, width:]
        else:
            always_cross = self._multiply_transpose(design.standardized(always))
        self._always_loadings = always_cross @ self._basis / np.sqrt(n)

    def multiply_gram(self, vectors: Floats) -> Floats:
        """Return Hv for each row v of ``vectors``."""
        if self._gram is not None:
            products: Floats = vectors @ self._gram
        else:
            slices = split_blocks(len(vectors), self.design.X.shape[0])
            products = np.hstack(
                [
                    self._multiply_transpose(self._multiply_design(vectors[block]))
                    for block in slices
                ]
            ).T
            products /= self.design.n_observations
        return products - vectors @ self._always_loadings @ self._always_loadings.T

    def sum_by_term(self, gram_products: Floats) -> Floats:
        """Given rows Hv, return the H-inner product of v with each term, shape (row, term)."""
        return np.add.reduceat((gram_products * self.mean)[:, self._nonzero], self._starts, axis=1)

    def compute_gram_rows(self, terms: Ints) -> Floats:
        """Return the H-inner products of ``terms`` with all terms, shape (len(terms), term)."""
        vectors = np.zeros((len(terms), len(self.columns)))
        vectors[:, self._nonzero] = self._term_index == terms[:, None]
        return self.sum_by_term(self.multiply_gram(vectors * self.mean))

    def compute_residual(self, fractions: Floats) -> Floats:
        """Return β̄ − γ, where γ scales each term of β̄ by a row of ``fractions``."""
        residual = np.zeros((len(fractions), len(self.columns)))
        residual[:, self._nonzero] = 1 - fractions[:, self._term_index]
        return residual * self.mean

    def project_deviations(self, gram_products: Floats) -> Floats:
        """Given rows Hv, return v'H(β − β̄) for each draw β, shape (row, draw)."""
        directions = np.zeros((len(gram_products), self.design.n_columns))
        directions[:, self.columns] = gram_products * self.scale
        products = compute_xbeta_draws(self.fit, directions)
        return (products - products.mean(axis=0)).T

    def compute_variances(self) -> tuple[Floats, Floats]:
        """Return β'Hβ and (β − β̄)'H(β − β̄) for each draw β."""
        cross, squares = compute_centered_moments(self.fit, self._always, about_mean=True)
        error = (squares - np.sum((cross @ self._basis) ** 2, axis=1)) / self.design.n_observations
        signal = (
            error + 2 * self.project_deviations(self._mean_product)[0] + self.target_products.sum()
        )
        return np.maximum(signal, 0), np.maximum(error, 0)

    def _multiply_design(self, vectors: Floats) -> Floats:
        """Zv for each row v, with axes (observation, row)."""
        used = np.flatnonzero(vectors.any(axis=0))
        total = np.zeros((self.design.X.shape[0], len(vectors)))
        for block in split_blocks(len(used), len(total)):
            total += self.design.standardized(self.columns[used[block]]) @ vectors[:, used[block]].T
        return total

    def _multiply_transpose(self, fitted: Floats) -> Floats:
        """Z'f for each column f."""
        if not fitted.size:
            return np.zeros((len(self.columns), 0))
        if 2 * len(self.columns) > self.design.n_columns:
            return self.design.compute_cross_products(fitted)[self.columns]
        slices = split_blocks(len(self.columns), len(fitted))
        return np.vstack(
            [self.design.standardized(self.columns[block]).T @ fitted for block in slices]
        )
