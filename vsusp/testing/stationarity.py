"""A sequential two-sample rank test that an MCMC kernel leaves a known distribution invariant.

Many short chains each start from an exact draw. Under a correct kernel they are stationary and
mutually independent, so the standard errors are valid however slowly the kernel mixes. Statistics
are transformed to ranks among exact draws, which are bounded even for heavy tails. A flagged
statistic must be confirmed on a new, larger set of chains (Gandy and Scott, 2020).
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice

import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.testing.checks import require

Statistics = Mapping[str, float | Floats]
"""Test statistics by name. The entries of an array are ranked jointly and then averaged."""
Trajectory = Callable[[Generator], Iterator[Statistics]]
"""Yields the statistics of a fresh exact draw, and then those after each step from it."""

SCREENING_Z, CONFIRMATION_Z = 3.0, 4.0
"""The two stages' limits on z. Their joint false-positive rate is about 1e-7 per statistic."""
EXACT_DRAWS_PER_CHAIN = 15


def find_nonstationary_statistics(
    trajectory: Trajectory, n_chains: int, n_steps: int, rng: Generator
) -> list[str]:
    """Describe each statistic whose distribution the kernel changes, in descending order of |z|."""
    first = _compute_z_scores(trajectory, n_chains, n_steps, rng)
    flagged = [key for key, score in first.items() if abs(score) > SCREENING_Z]
    if not flagged:
        return []
    second = _compute_z_scores(trajectory, 3 * n_chains, n_steps, rng)
    confirmed = [key for key in flagged if second[key] * np.sign(first[key]) > CONFIRMATION_Z]
    phrases = {"level": ("too low", "too high"), "spread": ("too narrow", "too wide")}
    ranked = sorted(((second[key], *key) for key in confirmed), key=lambda row: -abs(row[0]))
    return [f"{name} is {phrases[aspect][z > 0]} (z = {z:.1f})" for z, name, aspect in ranked]


def _compute_z_scores(
    trajectory: Trajectory, n_chains: int, n_steps: int, rng: Generator
) -> dict[tuple[str, str], float]:
    """Compute z-scores for each statistic's location (mean rank) and scale (mean absolute rank)."""
    exact = [next(trajectory(rng)) for _ in range(EXACT_DRAWS_PER_CHAIN * n_chains)]
    paths = [list(islice(trajectory(rng), n_steps + 1)) for _ in range(n_chains)]
    scores = {}
    for name in exact[0]:
        exact_values = np.array([np.ravel(draw[name]) for draw in exact])
        chain_values = np.array([[np.ravel(draw[name]) for draw in path] for path in paths])
        require(not np.isnan(chain_values).any(), f"{name} became NaN.")
        reference = np.sort(exact_values, axis=None)
        expected = _compute_centered_ranks(exact_values, reference)
        observed = _compute_centered_ranks(chain_values, reference)
        scores[name, "level"] = _compute_drift_z(observed.mean(axis=-1), expected.mean(axis=-1))
        scores[name, "spread"] = _compute_drift_z(
            abs(observed).mean(axis=-1), abs(expected).mean(axis=-1)
        )
    return scores


def _compute_centered_ranks(values: Floats, reference: Floats) -> Floats:
    left, right = (np.searchsorted(reference, values, side) for side in ("left", "right"))
    return (left + right) / (2 * len(reference)) - 0.5


def _compute_drift_z(paths: Floats, exact: Floats) -> float:
    """Compare the means of ``paths`` (chains, 1 + steps) with the mean of the ``exact`` draws.

    Each chain's initial value is a control variate.
    """
    start, later = paths[:, 0] - exact.mean(), paths[:, 1:].mean(axis=1) - exact.mean()
    coefficient = np.clip(start @ later / (start @ start), 0, 1) if start.any() else 0.0
    drift = later - coefficient * start
    # A nearly constant statistic can have zero sample variance, if no chain visits its rare value.
    variance_floor = np.ptp(exact) ** 2 / (4 * len(drift) ** 2) + 1e-18
    variance = drift.var(ddof=1) / len(drift) + (1 - coefficient) ** 2 * exact.var() / len(exact)
    return float(drift.mean() / np.sqrt(variance + variance_floor))
