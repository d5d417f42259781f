"""Metropolis update of σ under the exact likelihood.

For heavy-tailed likelihoods, the surrogate understates the posterior variance of σ.
"""

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.engine.moves.base import Move, compute_prior_squares, sample_scale_factor
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.state.chain import ChainState


class UpdateNoise(Move):
    """Update σ with β, the components' effects and their variances σ²h held fixed."""

    @staticmethod
    def is_applicable(problem: StandardizedProblem) -> bool:
        return problem.likelihood.has_noise and not problem.likelihood.conjugate

    def __call__(self, state: ChainState, rng: Generator) -> ChainState:
        problem = self.problem
        noise_prior = self.problem.model.noise
        eta = self.predictor.compute_eta(state)
        squares, nonzero_count = compute_prior_squares(problem, state)
        power = (
            nonzero_count
            - np.count_nonzero(problem.unshrunk_precisions == 0)
            + 2 * noise_prior.shape
        )

        def log_target(factor: float) -> float:
            sigma2 = state.sigma2 * factor**2
            total = problem.compute_log_likelihood(eta, sigma2, state.parameters)
            total -= power * np.log(factor) + (squares / 2 + noise_prior.scale) / sigma2
            return total + self.sum_ratio_log_priors(state, factor**-2)

        variance_factor = sample_scale_factor(log_target, min(0.3, 1 / np.sqrt(len(eta))), rng) ** 2
        ratios = {label: ratio / variance_factor for label, ratio in state.ratios.items()}
        return attrs.evolve(state, sigma2=state.sigma2 * variance_factor, ratios=ratios, eta=eta)
