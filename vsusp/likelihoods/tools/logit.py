"""The logit kernel e^(aψ) / (1 + e^ψ)^b of the binomial and negative binomial likelihoods."""

import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats

POLSON_SCOTT_WINDLE = (
    "Polson, N. G., Scott, J. G. and Windle, J. (2013). Bayesian inference for logistic models "
    "using Pólya-Gamma latent variables. Journal of the American Statistical Association 108, "
    "1339-1349."
)


def softplus(psi: Floats) -> Floats:
    """log(1 + e^ψ); several times faster than ``np.logaddexp``."""
    if np.max(psi, initial=0) < 700:
        return np.log1p(np.exp(psi))
    return np.maximum(psi, 0) + np.log1p(np.exp(-np.abs(psi)))


def expit(psi: Floats) -> Floats:
    """1 / (1 + e^−ψ)."""
    return 1 / (1 + np.exp(np.minimum(-psi, 700)))


def compute_derivatives(a: Floats, b: Floats, psi: Floats) -> tuple[Floats, Floats]:
    """The gradient of the log kernel in ψ, and the information (negative second derivative)."""
    p = expit(psi)
    expected = b * p
    return a - expected, expected * (1 - p)


def draw_working_response(
    a: Floats, b: Floats, psi: Floats, rng: Generator
) -> tuple[Floats, Floats]:
    """Pólya-Gamma augmentation: draw ω ~ PG(b, ψ), and return z = (a − b/2)/ω ~ N(ψ, 1/ω) and ω."""
    from vsusp.likelihoods.tools.polya_gamma import draw_polya_gamma

    omega = draw_polya_gamma(b, psi, rng)
    return (a - b / 2) / omega, omega


def compute_divergence(b: Floats, reference: Floats, psi: Floats) -> Floats:
    """The Kullback-Leibler divergence between binomials of b trials, by their log odds."""
    return b * (softplus(psi) - softplus(reference) - expit(reference) * (psi - reference))


def compute_irls_terms(eta: Floats, gradient: Floats, information: Floats) -> tuple[Floats, Floats]:
    """The IRLS working response and weights at ``eta``."""
    # Floor the information, or the Newton step is unbounded where it vanishes.
    weights = np.maximum(information, np.maximum(np.abs(gradient) / 30, 1e-12))
    return eta + gradient / weights, weights
