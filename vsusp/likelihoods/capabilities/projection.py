"""Kullback-Leibler projection of a fit's draws onto a submodel."""

from typing import ClassVar

import numpy as np

from vsusp.arrays import Floats
from vsusp.data.columns.outcome import Outcome
from vsusp.likelihoods.tools.fitted import Fitted


class Projection:
    """The default is least squares on η."""

    has_noise: ClassVar[bool]
    projects_linearly: ClassVar[bool] = True
    """Whether one Newton step is exact. Overriding `newton` clears this."""

    def divergence(self, outcome: Outcome, reference: Fitted, eta: Floats) -> Floats:
        """Each row's Kullback-Leibler divergence from ``reference`` to it with another η.

        The default is exact for normal noise. For a scale mixture of normals, it is the
        divergence of the response together with its latent variables.
        """
        return outcome.weights * (reference.eta - eta) ** 2 / (2 * reference.sigma**2)

    def newton(self, outcome: Outcome, reference: Fitted, eta: Floats) -> tuple[Floats, Floats]:
        """The IRLS working response and weights at ``eta`` for minimising `divergence`."""
        return reference.eta, outcome.weights

    def projected(self, outcome: Outcome, reference: Fitted, eta: Floats) -> Fitted:
        """The distribution at a projected ``eta``, with σ² inflated by the projection error."""
        if not self.has_noise:
            return Fitted(eta, reference.sigma, reference.parameters)
        excess_variance = np.mean(outcome.weights * (reference.eta - eta) ** 2, -1)
        excess_variance = excess_variance[..., None] if eta.ndim > 1 else excess_variance
        return Fitted(eta, np.sqrt(reference.sigma**2 + excess_variance), reference.parameters)
