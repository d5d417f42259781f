"""Data augmentation: latent variables, given which each row is normal."""

from typing import ClassVar

from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.data.columns.outcome import Outcome
from vsusp.likelihoods.tools.fitted import Fitted


class Augmentation:
    """The default is no augmentation: the sampler uses only the quadratic surrogate."""

    augments: ClassVar[bool] = False
    """Whether data augmentation is available. Overriding `augment` sets this."""
    latent_response: ClassVar[bool] = True
    """Whether the working response z changes from sweep to sweep."""
    latent_weights: ClassVar[bool] = True
    """Whether the working weights ω change from sweep to sweep."""

    @property
    def condenses(self) -> bool:
        """Whether X'X and X'y are sufficient statistics."""
        return False

    @property
    def conjugate(self) -> bool:
        """Whether the model is Gaussian without data augmentation."""
        return not (self.latent_response or self.latent_weights)

    def augment(self, outcome: Outcome, fitted: Fitted, rng: Generator) -> tuple[Floats, Floats]:
        """Draw latent variables, given which z_i ~ N(η_i, σ² / ω_i), and return z and ω.

        It is optional. Burn-in selects it if it mixes better than the quadratic surrogate.
        """
        raise NotImplementedError
