"""Metropolis-Hastings and Hamiltonian Monte Carlo updates of uncollapsed random effects.

The surrogate's error accumulates over the effects, so a joint draw from it would be rejected.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from vsusp._utils.metropolis import accept_proposal
from vsusp.arrays import Floats
from vsusp.engine.moves.base import Move, sample_scale_factor
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.regression.rotated_design import RotatedDesign
from vsusp.engine.state.chain import ChainState
from vsusp.engine.state.surrogate import compute_derivatives, repeat_as_draws

RANDOM_WALK_SCALE = 2.4


class UpdateEffects(Move):
    """Update the effects, by group if they are conditionally independent, else by HMC; then h."""

    @staticmethod
    def is_applicable(problem: StandardizedProblem) -> bool:
        return bool(problem.model.all_components) and Move.is_applicable(problem)

    def __call__(self, state: ChainState, rng: Generator) -> ChainState:
        for label, rotated in self.predictor.uncollapsed_designs.items():
            is_separable = self.problem.likelihood.independent_rows and rotated.groups is not None
            if label in state.effects:
                update = self._update_by_group if is_separable else self._update_by_hmc
                state = self._interweave_ratio(
                    label, rotated, update(label, rotated, state, rng), rng
                )
        return state

    def _update_by_group(
        self, label: str, rotated: RotatedDesign, state: ChainState, rng: Generator
    ) -> ChainState:
        """Take a Metropolis-Hastings step from a Newton proposal, then a random walk for tails."""
        problem, sigma2, ratio = self.problem, state.sigma2, state.ratios[label]
        groups, effects = rotated.groups, state.effects[label]
        assert groups is not None
        fixed_eta = self.predictor.compute_eta(state) - groups.compute_eta(effects)

        def compute_log_density(eta: Floats, effects: Floats) -> Floats:
            fitted = problem.to_fitted(eta, sigma2, state.parameters)
            log_likelihood = groups.sum_by_group(
                problem.likelihood.log_kernel(problem.outcome, fitted)
            )
            return log_likelihood - effects**2 / (2 * sigma2 * ratio)

        def build_proposal(effects: Floats) -> tuple[Floats, Floats, Floats]:
            """Return the log density at ``effects``, and the Newton proposal's mean and sd."""
            eta = fixed_eta + groups.compute_eta(effects)
            gradient, information = self._compute_derivatives(eta, state)
            precision = (
                np.maximum(groups.sum_by_group(information * groups.loadings**2), 0) + 1 / ratio
            )
            step = (rotated.transform_gradient(gradient) - effects / ratio) / precision
            return compute_log_density(eta, effects), effects + step, np.sqrt(sigma2 / precision)

        log_density, mean, sd = build_proposal(effects)
        noise = rng.standard_normal((2, len(sd)))
        proposed = mean + sd * noise[0]
        proposed_log_density, reverse_mean, reverse_sd = build_proposal(proposed)
        log_proposal_ratio = (
            noise[0] ** 2 - ((effects - reverse_mean) / reverse_sd) ** 2
        ) / 2 + np.log(sd / reverse_sd)
        log_ratio = proposed_log_density - log_density + log_proposal_ratio
        accepted = accept_proposal(log_ratio, rng, len(sd))
        effects = np.where(accepted, proposed, effects)
        log_density = np.where(accepted, proposed_log_density, log_density)

        proposed = (
            effects
            + RANDOM_WALK_SCALE
            * np.sqrt(sigma2 / (rotated.singular_values**2 + 1 / ratio))
            * noise[1]
        )
        proposed_log_density = compute_log_density(
            fixed_eta + groups.compute_eta(proposed), proposed
        )
        accepted = accept_proposal(proposed_log_density - log_density, rng, len(sd))
        effects = np.where(accepted, proposed, effects)
        return state.replace_parameters(
            effects={**state.effects, label: effects}, eta=fixed_eta + groups.compute_eta(effects)
        )

    def _update_by_hmc(
        self, label: str, rotated: RotatedDesign, state: ChainState, rng: Generator
    ) -> ChainState:
        """Take one HMC step, with a leapfrog integrator that is exact if the surrogate is."""
        problem, sigma2, ratio = self.problem, state.sigma2, state.ratios[label]
        effects, eta = state.effects[label], self.predictor.compute_eta(state)
        sd = np.sqrt(sigma2 / (rotated.singular_values**2 + 1 / ratio))

        def compute_energy(effects: Floats, eta: Floats, momentum: Floats) -> Any:
            log_likelihood = problem.compute_log_likelihood(eta, sigma2, state.parameters)
            return (momentum @ momentum + effects @ effects / (sigma2 * ratio)) / 2 - log_likelihood

        def compute_force(effects: Floats, eta: Floats) -> Floats:
            gradient = rotated.transform_gradient(self._compute_derivatives(eta, state)[0])
            return (gradient - effects / ratio) * sd / sigma2

        step_count = int(np.ceil(rotated.compute_surrogate_error(ratio) ** 0.25))
        angle, momentum = rng.uniform(0.7, 1.8) / step_count, rng.standard_normal(len(sd))
        initial_energy, kick = compute_energy(effects, eta, momentum), np.tan(angle / 2)
        for step_index in range(step_count):
            momentum += compute_force(effects, eta) * (2 * kick if step_index else kick)
            step = np.sin(angle) * sd * momentum
            effects, eta = effects + step, eta + rotated.compute_eta(step)
        momentum += compute_force(effects, eta) * kick
        if not accept_proposal(initial_energy - compute_energy(effects, eta, momentum), rng):
            return state
        return state.replace_parameters(effects={**state.effects, label: effects}, eta=eta)

    def _compute_derivatives(self, eta: Floats, state: ChainState) -> tuple[Floats, Floats]:
        parameters = repeat_as_draws(state.parameters)
        by_draw = compute_derivatives(self.problem, eta[None], np.array([state.sigma2]), parameters)
        return by_draw[0][0], by_draw[1][0]

    def _interweave_ratio(
        self, label: str, rotated: RotatedDesign, state: ChainState, rng: Generator
    ) -> ChainState:
        """Update h by interweaving (ASIS, Yu and Meng 2011): centred, then non-centred."""
        ratio, effects = state.ratios[label], state.effects[label]
        proposed = effects @ effects / state.sigma2 / rng.chisquare(len(effects))
        log_ratio = rotated.compute_log_prior(proposed) - rotated.compute_log_prior(ratio)
        if accept_proposal(log_ratio, rng):
            ratio = float(proposed)
        component_eta = rotated.compute_eta(effects)
        fixed_eta = self.predictor.compute_eta(state) - component_eta

        def log_target(factor: float) -> float:
            arguments = fixed_eta + factor * component_eta, state.sigma2, state.parameters
            return self.problem.compute_log_likelihood(*arguments) + rotated.compute_log_prior(
                ratio * factor**2
            )

        min_step = len(effects) ** -0.5
        factor = sample_scale_factor(log_target, min_step, rng, max_step=5 * min_step)
        return state.replace_parameters(
            ratios={**state.ratios, label: ratio * factor**2},
            effects={**state.effects, label: factor * effects},
            eta=fixed_eta + factor * component_eta,
        )
