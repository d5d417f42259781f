"""Blocked Gibbs update of the effects that two components share, with η unchanged.

The likelihood identifies only the sum of nested effects (a clinic's and its patients'), so updating
one component at a time would mix very slowly.
"""

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.engine.moves.base import Move
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.regression.overlap import Overlap
from vsusp.engine.state.chain import ChainState

CANDIDATE_COUNT = 64


class UpdateSharedEffects(Move):
    """Draw both ratios h given only the summed effects, then the effects given their sums."""

    @staticmethod
    def is_applicable(problem: StandardizedProblem) -> bool:
        return len(problem.model.all_components) > 1

    def __call__(self, state: ChainState, rng: Generator) -> ChainState:
        for overlap in self.predictor.overlaps:
            if state.effects.keys() >= set(overlap.labels):
                state = self._update_overlap(overlap, state, rng)
        return state

    def _update_overlap(self, overlap: Overlap, state: ChainState, rng: Generator) -> ChainState:
        labels, directions, sigma2 = overlap.labels, overlap.directions, state.sigma2
        gains = overlap.unique_gains[overlap.gain_indices]
        effects = [state.effects[label] for label in labels]
        shared = [basis @ u for basis, u in zip(directions, effects, strict=True)]
        sums, ratios = gains * shared[0] + shared[1], [state.ratios[label] for label in labels]
        # Multiple proposals, exchangeable with the current ratios; Gumbel-max selects one.
        proposal_sd = 8 * (0.4 / np.sqrt([len(u) for u in effects])) ** rng.random(2)
        steps = proposal_sd * rng.standard_normal((CANDIDATE_COUNT, 2))
        candidates = ratios * np.exp(steps - steps[0])
        variances = candidates[:, :1] * overlap.unique_gains**2 + candidates[:, 1:]
        squares = np.bincount(overlap.gain_indices, sums**2) / sigma2
        log_densities = (
            -(np.log(variances) @ np.bincount(overlap.gain_indices) + (1 / variances) @ squares) / 2
        )
        for label, u, coordinates, ratio in zip(labels, effects, shared, candidates.T, strict=True):
            log_densities += self.predictor.component_designs[label].compute_log_prior(ratio)
            if unshared_count := len(u) - len(coordinates):
                log_densities -= (
                    unshared_count * np.log(ratio)
                    + (u @ u - coordinates @ coordinates) / sigma2 / ratio
                ) / 2
        ratios = candidates[np.argmax(log_densities + rng.gumbel(size=CANDIDATE_COUNT))].tolist()

        regression_weight = ratios[0] / (gains**2 * ratios[0] + ratios[1])
        noise = np.sqrt(sigma2 * regression_weight * ratios[1]) * rng.standard_normal(len(sums))
        step = regression_weight * gains * sums + noise - shared[0]
        updated = effects[0] + step @ directions[0], effects[1] - (gains * step) @ directions[1]
        return attrs.evolve(
            state,
            ratios={**state.ratios, **dict(zip(labels, ratios, strict=True))},
            effects={**state.effects, **dict(zip(labels, updated, strict=True))},
        )
