"""A goodness-of-fit test of variance draws against their density, by tail probabilities."""

from collections.abc import Callable

import numpy as np

from vsusp.arrays import Floats
from vsusp.priors.moves import MIN_VARIANCE
from vsusp.testing.checks import require

QUANTILE_LEVELS = 1 / (1 + np.exp(-np.linspace(-7, 7, 57)))
"""The quantile levels of the comparison, out to 0.001 in each tail."""
N_QUADRATURE_POINTS = 400
"""Midpoint-rule nodes between adjacent quantiles, on the log scale."""
MAX_Z = 6.0
"""The limit on |z|, with a false-positive rate below one in a million."""


def require_matching_density(
    draws: Floats, log_density: Callable[[Floats], Floats], kind: str, *, normalized: bool
) -> None:
    """Require the empirical survival function of ``draws`` to match that of ``log_density``.

    Upper-tail probabilities are unaffected by draws that underflow. ``kind`` is "local" or
    "global". If ``normalized``, the density must also integrate to 1.
    """
    draws = np.sort(np.maximum(draws, MIN_VARIANCE))
    quantiles = np.unique(draws[(QUANTILE_LEVELS * len(draws)).astype(int)])
    # Also check that the density has negligible mass outside the range of the draws.
    outer = draws[0] * 1e-12, draws[0], draws[-1], draws[-1] * 1e12
    edges = np.union1d(quantiles, np.maximum(outer, MIN_VARIANCE))
    steps = np.diff(np.log(edges))[:, None] / N_QUADRATURE_POINTS
    log_x = np.log(edges[:-1, None]) + steps * (np.arange(N_QUADRATURE_POINTS) + 0.5)
    with np.errstate(all="ignore"):
        values = np.asarray(log_density(np.exp(log_x.ravel())))
    require(
        values.shape == (log_x.size,) and (values < np.inf).all(),
        f"log_density_{kind}() must return one value for each variance, and never NaN or +inf.",
    )
    log_mass = values.reshape(log_x.shape) + log_x
    masses = (np.exp(log_mass - (0 if normalized else log_mass.max())) * steps).sum(axis=1)
    tail_mass = np.cumsum(masses[::-1])[::-1]
    empirical = 1 - np.searchsorted(draws, edges[:-1], "right") / len(draws)

    rescaled = tail_mass * empirical[0] / tail_mass[0]
    z = np.abs(_compute_z_scores(rescaled, empirical, len(draws)))
    worst = np.argmax(z)
    require(
        z[worst] < MAX_Z,
        f"draw_{kind}() and log_density_{kind}() describe different distributions: "
        f"{empirical[worst]:.2%} of the draws exceed {edges[worst]:.3g}, where the density puts "
        f"{rescaled[worst]:.2%}. Compare their shapes and scales (NumPy takes a scale, not a "
        "rate). Both are of the variance, so a density of the standard deviation needs a Jacobian.",
    )
    require(
        not normalized or np.abs(_compute_z_scores(tail_mass, empirical, len(draws))).max() < MAX_Z,
        f"log_density_{kind}() has the right shape but integrates to "
        f"{tail_mass[0] / empirical[0]:.3g}, not 1. "
        "The fast sampler needs its normalising constant.",
    )


def _compute_z_scores(expected: Floats, empirical: Floats, n_draws: int) -> Floats:
    # The added variance covers quadrature error, and edges with only a few draws beyond them.
    return (empirical - expected) / np.sqrt(
        empirical * (1 - empirical) / n_draws + (10 / n_draws) ** 2
    )
