"""Schemes, which reduce a likelihood to the Gaussian regressions that the samplers require."""

from vsusp.engine.schemes.base import Scheme
from vsusp.engine.schemes.direct import DirectScheme
from vsusp.engine.schemes.latent import LatentScheme
from vsusp.engine.schemes.surrogate import SurrogateScheme

__all__ = ["DirectScheme", "LatentScheme", "Scheme", "SurrogateScheme"]
