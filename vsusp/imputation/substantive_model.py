"""Substantive-model-compatible imputation (SMC-FCS; Bartlett and others 2015) for survival data.

Given a censored time, a predictor's conditional distribution is far from linear and normal, and
assuming so attenuates its effect. Candidate values are weighted by the fit's likelihood instead.
"""

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats, Ints
from vsusp.data.columns.outcome import Outcome
from vsusp.likelihoods import Fitted, Likelihood

PRIOR_SD = 2.5
"""A weak prior on standardised coefficients, in the likelihood's units, to keep them finite."""
MAX_NEWTON_STEPS = 25


@attrs.define(eq=False)
class SubstantiveModel:
    """A small survival regression, warm-started from each target's last mode and σ."""

    likelihood: Likelihood
    outcome: Outcome
    _warm_starts: dict[int, tuple[Floats, float]] = attrs.field(factory=dict)

    @staticmethod
    def is_supported(likelihood: Likelihood, outcome: Outcome) -> bool:
        """Whether the only auxiliary parameter, if any, is σ, drawn by data augmentation."""
        parameters = likelihood.initial(outcome, np.random.default_rng(0))
        return not parameters and (likelihood.augments or not likelihood.has_noise)

    def compute_log_weights(
        self, target: int, X: Floats, missing_rows: Ints, shifts: Floats, rng: Generator
    ) -> Floats:
        """Draw the parameters, and return each missing row's log likelihood under each shift.

        Coefficients are drawn from the Laplace approximation. ``X`` has standardised columns, then
        a constant and the target. ``shifts`` has shape (candidate, missing row).
        """
        likelihood, outcome = self.likelihood, self.outcome
        units = likelihood.units(outcome)
        beta, sigma = self._warm_starts.get(target, (np.zeros(X.shape[1]), units.scale))
        X, offset = X * units.scale, outcome.offset + units.center
        mode, cholesky = self._find_mode(X, offset, beta, sigma)
        beta = mode + np.linalg.solve(cholesky.T, rng.standard_normal(len(mode)))
        eta, change = offset + X @ beta, shifts * (beta[-1] * units.scale)
        if likelihood.has_noise:
            sigma = max(self._draw_sigma(eta, sigma, rng), 1e-3 * units.scale)
        self._warm_starts[target] = mode, sigma
        if likelihood.independent_rows:
            return likelihood.log_kernel(
                outcome.subset(missing_rows), Fitted(eta[missing_rows] + change, sigma)
            )
        # Given the baseline hazard, a row's events are a Poisson count.
        gradient, expected = (
            values[missing_rows] for values in likelihood.derivatives(outcome, Fitted(eta))
        )
        return (gradient + expected) * change - expected * np.exp(np.minimum(change, 100))

    def _find_mode(
        self, X: Floats, offset: Floats, beta: Floats, sigma: float
    ) -> tuple[Floats, Floats]:
        """The posterior mode by damped Newton steps, and the Cholesky factor of the precision."""
        perturbations = 1e-5 * np.vstack([np.zeros(len(X)), X.T])
        for _ in range(MAX_NEWTON_STEPS):
            # Finite differences of the gradient give the Hessian even where the rows are coupled.
            fitted = Fitted(offset + X @ beta + perturbations, sigma)
            gradients = self.likelihood.derivatives(self.outcome, fitted)[0] @ X
            eigenvalues, eigenvectors = np.linalg.eigh((gradients[0] - gradients[1:]) / 1e-5)
            precision = eigenvectors * (np.maximum(eigenvalues, 0) + PRIOR_SD**-2) @ eigenvectors.T
            step = np.linalg.solve(precision, gradients[0] - beta / PRIOR_SD**2)
            beta = beta + step / max(1.0, 2 * np.abs(step).max())
            if step @ precision @ step < len(beta) and np.abs(step).max() < 0.5:
                break
        return beta, np.linalg.cholesky(precision)

    def _draw_sigma(self, eta: Floats, sigma: float, rng: Generator) -> float:
        """Draw σ given η, by data augmentation of the censored times."""
        errors = self.likelihood.augment(self.outcome, Fitted(eta, sigma), rng)[0] - eta
        return float(np.sqrt(errors @ errors / rng.chisquare(len(eta))))
