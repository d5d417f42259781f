"""The GLM lasso, by IRLS and scikit-learn's coordinate descent on a working set."""

import warnings

import attrs
import numpy as np

from vsusp.arrays import Bools, Floats, Ints
from vsusp.data.design.design import Design
from vsusp.likelihoods.base import Fitted, Likelihood

MIN_WORKING_SET_GROWTH = 100
"""Columns considered for the working set per KKT check, so that few passes over X are needed."""


@attrs.frozen(eq=False)
class LassoSolutions:
    """Lasso solutions in the original units, one per penalty, on the working set ``columns``."""

    columns: Ints
    coefficients: Floats
    intercepts: Floats


@attrs.frozen(eq=False)
class LassoSolver:
    """Minimises −(log likelihood)/n + λ Σ |b_j| over standardised b, at a fixed noise scale.

    The intercept and the variables in ``always`` are not penalised.
    """

    design: Design
    likelihood: Likelihood
    sigma: float

    def compute_max_penalty(self) -> float:
        """Return λ_max, the smallest λ at which every penalised coefficient is zero."""
        _, eta = self._solve_working_set(self._unpenalized, [np.inf], None)
        return float(self._compute_abs_gradient(eta).max())

    def solve(self, penalties: Floats, previous: LassoSolutions | None = None) -> LassoSolutions:
        """Solve at decreasing ``penalties``, warm-started from the last of ``previous``."""
        columns = self._unpenalized
        if previous is not None:
            columns = np.union1d(columns, previous.columns[previous.coefficients[-1] != 0])
        while True:
            solutions, eta = self._solve_working_set(columns, penalties, previous)
            kkt_ratio = (self._compute_abs_gradient(eta) / penalties).max(axis=1)
            kkt_ratio[columns] = 0
            if kkt_ratio.max() <= 1 + 1e-6:
                return solutions
            violators = np.argsort(-kkt_ratio)[: max(MIN_WORKING_SET_GROWTH, len(columns))]
            columns = np.union1d(columns, violators[kkt_ratio[violators] > 0.7])

    @property
    def _unpenalized(self) -> Ints:
        variables = self.design.variables
        return variables.get_columns(np.flatnonzero(variables.always))

    def _compute_abs_gradient(self, eta: Floats) -> Floats:
        """Return the absolute gradient of the loss, shape (column, penalty)."""
        design = self.design
        score, _ = self.likelihood.derivatives(design.outcome, Fitted(eta, self.sigma))
        gradient = np.abs(
            design.compute_cross_products((score / np.sqrt(design.outcome.weights)).T)
        )
        gradient[self._unpenalized] = 0
        return gradient / design.n_observations

    def _solve_working_set(
        self, columns: Ints, penalties: Floats | list[float], previous: LassoSolutions | None
    ) -> tuple[LassoSolutions, Floats]:
        """Return the solutions restricted to ``columns``, and their η, shape (penalty, row)."""
        design, outcome = self.design, self.design.outcome
        center, scale = design.center[columns], design.scale[columns]
        values = design.standardized(columns) / np.sqrt(outcome.weights)[:, None]
        values = np.column_stack([np.ones(len(values)), values])
        is_unpenalized = np.r_[True, np.isin(columns, self._unpenalized)]
        current: Floats = np.zeros(len(is_unpenalized))
        if previous is None:
            current[0] = self.likelihood.units(outcome).center
        else:
            is_active = previous.coefficients[-1] != 0
            current[1 + np.searchsorted(columns, previous.columns[is_active])] = (
                previous.coefficients[-1, is_active]
            )
            current[0] = previous.intercepts[-1] + current[1:] @ center
            current[1:] *= scale
        path = []
        for penalty in penalties:
            for _ in range(1 if self.likelihood.conjugate else 25):
                current, last = (
                    self._solve_irls_step(values, is_unpenalized, current, penalty),
                    current,
                )
                if np.abs(current - last).max() < 1e-3:
                    break
            path.append(current)
        standardized = np.array(path)
        beta = standardized[:, 1:] / scale
        solutions = LassoSolutions(columns, beta, standardized[:, 0] - beta @ center)
        return solutions, outcome.offset + standardized @ values.T

    def _solve_irls_step(
        self, values: Floats, is_unpenalized: Bools, current: Floats, penalty: float
    ) -> Floats:
        """Minimise the penalised quadratic approximation at ``current``."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import lasso_path

        outcome, eta = self.design.outcome, values @ current
        score, information = self.likelihood.derivatives(
            outcome, Fitted(outcome.offset + eta, self.sigma)
        )
        sqrt_weights = np.sqrt(np.maximum(information, 1e-5 * np.mean(information)))
        sqrt_weights = np.broadcast_to(sqrt_weights, eta.shape)
        unpenalized = values[:, is_unpenalized] * sqrt_weights[:, None]
        residualized = np.column_stack(
            [
                values[:, ~is_unpenalized] * sqrt_weights[:, None],
                sqrt_weights * eta + score / sqrt_weights,
            ]
        )
        projection = np.linalg.lstsq(unpenalized, residualized)[0]
        residualized = np.asfortranarray(residualized - unpenalized @ projection)
        updated = np.zeros_like(current)
        if not is_unpenalized.all():
            with warnings.catch_warnings():
                # It fails to converge only at penalties far below the cross-validated optimum.
                warnings.simplefilter("ignore", ConvergenceWarning)
                updated[~is_unpenalized] = lasso_path(
                    residualized[:, :-1],
                    residualized[:, -1],
                    alphas=np.array([penalty * self.design.n_observations / len(eta)]),
                    coef_init=current[~is_unpenalized],
                    precompute=False,
                    check_input=False,
                    tol=1e-6,
                )[1][:, 0]
        updated[is_unpenalized] = projection[:, -1] - projection[:, :-1] @ updated[~is_unpenalized]
        return updated
