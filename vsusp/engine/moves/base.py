"""The base class of the moves, and random-walk Metropolis for a scale factor."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import attrs
import numpy as np
from numpy.random import Generator

from vsusp._utils.metropolis import accept_proposal
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.regression.predictor import LinearPredictor
from vsusp.engine.state.chain import ChainState

LogDensity = Callable[[float], float]
"""The log target density as a function of a scale factor, including the Jacobian."""


@attrs.frozen(eq=False)
class Move(ABC):
    """A Markov transition that leaves the posterior invariant."""

    problem: StandardizedProblem
    predictor: LinearPredictor

    @staticmethod
    def is_applicable(problem: StandardizedProblem) -> bool:
        """Whether ``problem`` needs this move. By default, only non-Gaussian likelihoods do."""
        return not problem.likelihood.conjugate

    @property
    def needs_short_blocks(self) -> bool:
        """Whether only this move mixes some parameter, so that it must run every few sweeps."""
        return False

    @abstractmethod
    def __call__(self, state: ChainState, rng: Generator) -> ChainState: ...

    def sum_ratio_log_priors(self, state: ChainState, variance_factor: float) -> float:
        """Return the log prior of all log h, with each h multiplied by ``variance_factor``."""
        designs, ratios = self.predictor.component_designs, state.ratios
        return sum(
            designs[label].compute_log_prior(ratios[label] * variance_factor)
            for label in state.effects
        )


def sample_scale_factor(
    log_target: LogDensity,
    min_step: float,
    rng: Generator,
    step_count: int = 2,
    max_step: float = 1.0,
) -> float:
    """Run random-walk Metropolis on the log factor from 0, with log-uniform step sizes."""
    factor, log_density = 1.0, log_target(1.0)
    for _ in range(step_count):
        step_size = max_step * (min_step / max_step) ** rng.random()
        proposed = factor * np.exp(step_size * rng.standard_normal())
        proposed_log_density = log_target(proposed)
        if accept_proposal(proposed_log_density - log_density, rng):
            factor, log_density = proposed, proposed_log_density
    return float(factor)


def compute_prior_squares(problem: StandardizedProblem, state: ChainState) -> tuple[float, int]:
    """Return Σ β²/v and the number of coefficients that are not exactly zero."""
    variances, beta = state.prior_state.variances(), state.beta
    nonzero_terms = np.flatnonzero(variances)
    shrunk, unshrunk = beta[problem.get_term_columns(nonzero_terms)], beta[problem.unshrunk]
    squares = shrunk**2 @ np.repeat(
        1 / variances[nonzero_terms], problem.prior_problem.sizes[nonzero_terms]
    )
    squares += problem.unshrunk_precisions @ unshrunk**2
    return float(squares), len(shrunk) + problem.n_unshrunk
