"""The lasso (Tibshirani 1996) with a K-fold cross-validated penalty, as a baseline."""

from typing import Any, ClassVar

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints, to_dense
from vsusp.data.design.design import Design
from vsusp.data.summary_statistics.cross_products import compress_design
from vsusp.likelihoods.base import Fitted, Likelihood
from vsusp.likelihoods.gaussian import Gaussian
from vsusp.options import at_least, one_of, seed
from vsusp.registry import get_plugin_name, get_plugin_options
from vsusp.results.fit.fit_data import FitData
from vsusp.results.prediction.folds import assign_folds
from vsusp.selectors.base import Selector
from vsusp.selectors.selection import Selection
from vsusp.selectors.tools.lasso import LassoSolutions, LassoSolver

PENALTY_BATCHES = np.geomspace(1, 1e-4, 100).reshape(10, 10)
"""Ratios λ/λ_max in batches. The path ends with a batch one standard error above the minimum."""


@attrs.frozen(kw_only=True)
class LassoCV(Selector):
    """The support of a lasso regression of the response, at a cross-validated penalty.

    The draws are not used. Columns are standardised, and a factor is selected if any level is.

    Attributes:
        penalty: ``"min"`` for the minimum cross-validated error, or ``"1se"`` for the largest
            penalty within one standard error of that.
        folds: The number of folds.
        random_state: Seeds the folds.
    """

    name: ClassVar[str] = "lasso_cv"
    needs: ClassVar[frozenset[str]] = frozenset({"design", "rows"})
    description: ClassVar[str] = (
        "the lasso with a cross-validated penalty, a baseline that does not use the posterior"
    )
    citation: ClassVar[str] = (
        "Tibshirani, R. (1996). Regression shrinkage and selection via the lasso. Journal of the "
        "Royal Statistical Society B 58, 267-288."
    )

    penalty: str = attrs.field(default="1se", validator=one_of("min", "1se"))
    folds: int = attrs.field(default=10, validator=at_least(2))
    random_state: Any = attrs.field(default=0, validator=seed)

    def obstacle(self, fit: FitData) -> str | None:
        likelihood = _fix_likelihood_parameters(fit)
        parameters = likelihood.initial(fit.training.outcome, np.random.default_rng(0))
        if isinstance(likelihood, Gaussian) or not (likelihood.has_noise or parameters):
            return None
        return (
            f"cannot fit the likelihood {get_plugin_name(likelihood)!r}, whose scale or shape "
            "it would have to estimate too."
        )

    def select(self, fit: FitData) -> Selection:
        design, likelihood = fit.training, _fix_likelihood_parameters(fit)
        sigma = likelihood.units(design.outcome).scale
        solver = LassoSolver(_compress_if_tall(design, likelihood), likelihood, sigma)
        max_penalty = solver.compute_max_penalty() * (1 + 1e-9) or 1.0
        test_rows = assign_folds(fit, self.folds, np.random.default_rng(self.random_state))
        folds = [_Fold(design, likelihood, sigma, rows) for rows in test_rows]
        fold_sizes = np.array([len(rows) for rows in test_rows])

        errors, fits = np.empty((len(folds), 0)), list[LassoSolutions]()
        for ratios in PENALTY_BATCHES:
            fits.append(solver.solve(max_penalty * ratios, fits[-1] if fits else None))
            errors = np.hstack(
                [errors, [fold.compute_errors(max_penalty * ratios) for fold in folds]]
            )
            error = np.average(errors, axis=0, weights=fold_sizes)
            se = np.sqrt(
                np.average((errors - error) ** 2, axis=0, weights=fold_sizes) / (len(folds) - 1)
            )
            best = int(np.argmin(error))
            saturated = np.count_nonzero(fits[-1].coefficients[-1]) >= 0.8 * design.n_observations
            if saturated or error[-1] > error[best] + se[best]:
                break
        if self.penalty == "1se":
            best = int(np.argmax(error <= error[best] + se[best]))

        effects = [
            _compute_effect_norms(design, batch.columns, beta)
            for batch in fits
            for beta in batch.coefficients
        ]
        path = {
            "penalty": PENALTY_BATCHES.ravel()[: len(error)],
            "error": error,
            "se": se,
            "count": np.array([np.count_nonzero(effect) for effect in effects]),
        }
        return Selection(
            fit,
            np.flatnonzero(effects[best]),
            scores={"lasso_effect": effects[best]},
            settings={"choice": self.penalty, "penalty": float(path["penalty"][best])},
            path=path,
        )


def _fix_likelihood_parameters(fit: FitData) -> Likelihood:
    """Return the likelihood with its settable parameters fixed at their posterior medians."""
    if fit.likelihood.has_noise and fit.model and "likelihood" in fit.model.chosen:
        return Gaussian()  # Least squares, even if 'auto' resolved to a robust likelihood.
    options, draws = get_plugin_options(fit.likelihood), fit.posterior.likelihood_draws
    fixed = {name: float(np.median(draws[name])) for name in draws.keys() & options.keys()}
    return type(fit.likelihood)(**options | fixed) if fixed else fit.likelihood


@attrs.define(eq=False)
class _Fold:
    """One fold's warm-start state. It stores no copy of X, so that many folds fit in memory."""

    design: Design
    likelihood: Likelihood
    sigma: float
    test_rows: Ints
    compressed: Design | None = None
    warm_start: LassoSolutions | None = None

    def compute_errors(self, penalties: Floats) -> Floats:
        """Return the test rows' mean squared error (Gaussian) or log loss at each penalty."""
        design, training = self.design, self.compressed
        if training is None:
            train_rows = np.delete(np.arange(len(design.outcome)), self.test_rows)
            training = _compress_if_tall(design.subset(train_rows), self.likelihood)
            self.compressed = training if training.summarized_count else None
        self.warm_start = solutions = LassoSolver(training, self.likelihood, self.sigma).solve(
            penalties, self.warm_start
        )

        def sum_loss(subset: Design) -> Floats:
            outcome, values = subset.outcome, to_dense(subset.X[:, solutions.columns])
            eta = outcome.offset + solutions.intercepts[:, None] + solutions.coefficients @ values.T
            if isinstance(self.likelihood, Gaussian):
                return np.sum(outcome.weights * (outcome.y - eta) ** 2, axis=1)
            return -self.likelihood.log_density(outcome, Fitted(eta)).sum(axis=1)

        if self.likelihood.independent_rows:
            return sum_loss(design.subset(self.test_rows)) / len(self.test_rows)
        # Cross-validated partial likelihood (Verweij and van Houwelingen 1993).
        return (sum_loss(design) - sum_loss(training)) / len(self.test_rows)


def _compress_if_tall(design: Design, likelihood: Likelihood) -> Design:
    """Reduce a tall Gaussian design to pseudo-observations with the same cross-products."""
    is_tall = design.n_observations > 4 * (design.n_columns + 2)
    return compress_design(design) if is_tall and isinstance(likelihood, Gaussian) else design


def _compute_effect_norms(design: Design, columns: Ints, beta: Floats) -> Floats:
    """Return the Euclidean norm of each variable's standardised coefficients."""
    variables = design.variables
    squares = (beta * design.scale[columns]) ** 2
    # Coordinate descent leaves round-off residue on duplicates of an active column.
    squares[squares < 1e-8 * squares.max(initial=0)] = 0
    return np.sqrt(np.bincount(variables.variable_indices[columns], squares, len(variables)))
