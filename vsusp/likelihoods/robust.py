"""A contaminated normal likelihood (Box and Tiao, 1968), with Student-t outliers."""

from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.data.columns.outcome import Outcome
from vsusp.errors import format_names
from vsusp.likelihoods.base import Fitted, Likelihood, Units
from vsusp.likelihoods.student_t import StudentT
from vsusp.options import is_number, make_validator, proportion

OUTLIER_SCALE = 5.0
"""The outlier component is Student-t with 2 degrees of freedom and scale `OUTLIER_SCALE` × σ."""


@attrs.frozen
class Robust(Likelihood):
    """y_i = η_i − shift + σe_i/√w_i, where e_i is standard normal except for outliers.

    Unlike `StudentT`, it gives inliers full weight, so it loses no efficiency on normal noise.

    Attributes:
        share: The prior probability that a row is an outlier (the contamination fraction).
        shift: The mean of skewed noise minus its centre, in the response's units.
            With it, η is still the mean of the response.
    """

    name: ClassVar[str] = "robust"
    description: ClassVar[str] = "linear regression with normal noise that discounts outliers"
    citation: ClassVar[str] = (
        "Box, G. E. P. and Tiao, G. C. (1968). A Bayesian approach to some outlier problems. "
        "Biometrika 55, 119-129."
    )
    latent_response: ClassVar[bool] = False
    takes_weights: ClassVar[bool] = True

    share: float = attrs.field(default=0.02, validator=proportion)
    shift: float = attrs.field(default=0.0, validator=make_validator(is_number, "a number"))

    def units(self, outcome: Outcome) -> Units:
        units = StudentT().units(outcome)
        return attrs.evolve(units, center=units.center + self.shift)

    def log_density(self, outcome: Outcome, fitted: Fitted) -> Floats:
        return self.log_kernel(outcome, fitted) + np.log(outcome.weights) / 2

    def log_kernel(self, outcome: Outcome, fitted: Fitted) -> Floats:
        normal, outlier, _ = self._compute_mixture_terms(outcome, fitted)
        return np.log(normal + outlier) - np.log(fitted.sigma)

    def derivatives(self, outcome: Outcome, fitted: Fitted) -> tuple[Floats, Floats]:
        normal, outlier, t_denominator = self._compute_mixture_terms(outcome, fitted)
        # An outlier's observed information may be negative; its EM weight is positive.
        precision = (
            (normal + outlier * 3 / t_denominator)
            / (normal + outlier)
            * outcome.weights
            / fitted.sigma**2
        )
        return precision * (outcome.y + self.shift - fitted.eta), precision

    def augment(self, outcome: Outcome, fitted: Fitted, rng: Generator) -> tuple[Floats, Floats]:
        normal, outlier, t_denominator = self._compute_mixture_terms(outcome, fitted)
        is_outlier = rng.random(len(outcome)) * (normal + outlier) < outlier
        weights = outcome.weights.copy()
        weights[is_outlier] *= (
            2 * rng.standard_gamma(1.5, is_outlier.sum()) / t_denominator[is_outlier]
        )
        return outcome.y + self.shift, weights

    def simulate(self, fitted: Fitted, rng: Generator) -> Floats:
        noise = rng.standard_normal(fitted.eta.shape)
        is_outlier = rng.random(fitted.eta.shape) < self.share
        noise[is_outlier] = OUTLIER_SCALE * rng.standard_t(2, is_outlier.sum())
        return fitted.eta - self.shift + fitted.sigma * noise

    def discounted(self, outcome: Outcome, fitted: Fitted) -> Floats:
        normal, outlier, _ = self._compute_mixture_terms(outcome, fitted)
        return outlier / (normal + outlier)

    def describe(self, outcome: Outcome) -> str:
        return f"{format_names(outcome.names)} is modelled by {self.description}."

    def _compute_mixture_terms(
        self, outcome: Outcome, fitted: Fitted
    ) -> tuple[Floats, Floats, Floats]:
        """Return the normal and outlier terms of e's density, and 2·OUTLIER_SCALE² + e²."""
        squares = (outcome.y + self.shift - fitted.eta) ** 2 * (outcome.weights / fitted.sigma**2)
        t_denominator = np.minimum(squares, 1e150) + 2 * OUTLIER_SCALE**2
        normal = (1 - self.share) / np.sqrt(2 * np.pi) * np.exp(np.maximum(squares / -2, -700))
        return (
            normal,
            self.share * OUTLIER_SCALE**2 / (t_denominator * np.sqrt(t_denominator)),
            t_denominator,
        )
