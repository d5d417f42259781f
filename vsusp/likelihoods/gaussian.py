"""The Gaussian likelihood of linear regression."""

from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.data.columns.outcome import Outcome
from vsusp.errors import format_names
from vsusp.likelihoods.base import Fitted, Likelihood


@attrs.frozen
class Gaussian(Likelihood):
    """y_i ~ N(η_i, σ² / w_i)."""

    name: ClassVar[str] = "gaussian"
    description: ClassVar[str] = "linear regression with normal noise"
    latent_response: ClassVar[bool] = False
    latent_weights: ClassVar[bool] = False
    takes_weights: ClassVar[bool] = True

    @property
    def condenses(self) -> bool:
        return type(self) is Gaussian  # a subclass may transform the response

    def augment(self, outcome: Outcome, fitted: Fitted, rng: Generator) -> tuple[Floats, Floats]:
        return outcome.y, outcome.weights

    def log_density(self, outcome: Outcome, fitted: Fitted) -> Floats:
        variance = fitted.sigma**2 / outcome.weights
        return -0.5 * (np.log(2 * np.pi * variance) + (outcome.y - fitted.eta) ** 2 / variance)

    def derivatives(self, outcome: Outcome, fitted: Fitted) -> tuple[Floats, Floats]:
        precision = outcome.weights / fitted.sigma**2
        gradient = precision * (outcome.y - fitted.eta)
        return gradient, np.broadcast_to(precision, gradient.shape)

    def simulate(self, fitted: Fitted, rng: Generator) -> Floats:
        return rng.normal(fitted.eta, fitted.sigma)

    def describe(self, outcome: Outcome) -> str:
        return f"{format_names(outcome.names)} is modelled by {self.description}."
