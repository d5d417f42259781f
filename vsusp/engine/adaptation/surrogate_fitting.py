"""Fit the first quadratic surrogate by a stochastic Newton iteration with step halving."""

from collections.abc import Callable, Sequence

import attrs
import numpy as np

from vsusp.arrays import Floats
from vsusp.engine.problem.columns import Columns
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.schemes import SurrogateScheme
from vsusp.engine.state.batch import Batch
from vsusp.engine.state.chain import Chain
from vsusp.engine.state.surrogate import QuadraticSurrogate, repeat_as_draws, sum_moments

MAX_ITERATIONS = 15
SWEEPS_PER_ITERATION = 4
MAX_PROBES = 48


def build_initial_surrogate(problem: StandardizedProblem, chain: Chain) -> QuadraticSurrogate:
    """Expand the log likelihood about the null model."""
    eta = np.zeros((1, len(problem.outcome)))
    return _build_surrogate(problem, [chain], eta, np.array([chain.state.sigma2]), None, None)


def fit_surrogate(
    scheme: SurrogateScheme,
    chains: Sequence[Chain],
    rebuild_scheme: Callable[[SurrogateScheme, QuadraticSurrogate], SurrogateScheme],
) -> SurrogateScheme:
    """Alternate uncorrected sweeps and re-expansion, until the log likelihood stops improving."""
    problem = scheme.problem
    for _ in range(MAX_ITERATIONS):
        center, draw_count = scheme.surrogate.eta, max(2, SWEEPS_PER_ITERATION // len(chains))
        batches = [
            scheme.run_uncorrected_sweeps(chain, draw_count + 1).take(np.arange(draw_count) + 1)
            for chain in chains
        ]
        batch = Batch.concatenate(batches)
        steps = scheme.predictor.compute_batch_eta(batch) - center
        sigma2 = float(np.median(batch.sigma2))

        def compute_log_likelihood(eta: Floats, sigma2: float = sigma2) -> float:
            value = problem.compute_log_likelihood(eta, sigma2, chains[0].state.parameters)
            return value if np.isfinite(value) else -np.inf

        # A draw's log likelihood is below the centre's by half its degrees of freedom.
        baseline, mean_step = compute_log_likelihood(center), steps.mean(axis=0)
        tolerance = (
            2
            + np.mean(scheme.surrogate.metric.apply(steps - mean_step) ** 2)
            * len(mean_step)
            / sigma2
        )
        step_size = next(
            (
                x
                for x in 0.5 ** np.arange(12)
                if compute_log_likelihood(center + x * mean_step) > baseline - tolerance
            ),
            0,
        )
        gain = compute_log_likelihood(center + step_size * mean_step) - baseline
        etas, columns = center + step_size * steps, scheme.predictor.columns
        scheme = rebuild_scheme(
            scheme, _build_surrogate(problem, chains, etas, batch.sigma2, scheme.surrogate, columns)
        )
        if step_size == 1 and gain < tolerance:
            break
    return scheme


def select_probe_columns(
    problem: StandardizedProblem, chains: Sequence[Chain], columns: Columns, gradient: Floats
) -> Floats:
    """Select the columns along which the curvature of a non-separable likelihood is measured.

    These have the largest coefficients, then the largest scores. Stratification can remove most of
    a column's variance, and without this measurement the column would rarely be proposed.
    """
    if problem.likelihood.independent_rows:
        return np.empty((0, len(gradient)))
    magnitudes = np.sum([np.abs(chain.state.beta[:-1]) for chain in chains], axis=0)
    largest = np.argsort(-magnitudes, kind="stable")[
        : min(MAX_PROBES // 2, np.count_nonzero(magnitudes))
    ]
    scores = np.abs(columns.multiply_transposed(gradient)[:-1])
    scores[largest] = np.inf
    return columns[np.argsort(-scores, kind="stable")[:MAX_PROBES]]


def _build_surrogate(
    problem: StandardizedProblem,
    chains: Sequence[Chain],
    etas: Floats,
    sigma2: Floats,
    previous: QuadraticSurrogate | None,
    columns: Columns | None,
) -> QuadraticSurrogate:
    """Update the likelihood's parameters given ``etas``, then expand about those draws."""
    first_chain = chains[0]
    parameters = first_chain.state.parameters
    for step in range(6 if parameters else 0):
        fitted = problem.to_fitted(etas[step % len(etas)], sigma2[step % len(etas)], parameters)
        parameters = dict(problem.likelihood.update(problem.outcome, fitted, first_chain.rng))
    for chain in chains:
        chain.state = attrs.evolve(chain.state, parameters=parameters)
    sums = sum_moments(problem, etas, sigma2, repeat_as_draws(parameters, len(etas)))
    directions = (
        etas[:0]
        if columns is None
        else select_probe_columns(problem, chains, columns, sums["gradient"])
    )
    return QuadraticSurrogate.from_moments(problem, sums, directions, previous)
