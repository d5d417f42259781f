"""Multiple-proposal update of a variance ratio h that may be zero, with its effects and β's scale.

Random effects attenuate marginal effects on a link scale, so a larger h implies larger conditional
coefficients. For p ≫ n, a categorical response identifies that direction weakly, and the surrogate
does not capture it.
"""

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.engine.moves.base import Move
from vsusp.engine.moves.effects import UpdateEffects
from vsusp.engine.moves.rescale import build_rescaled_log_prior, should_rescale_tau
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.regression.rotated_design import RotatedDesign
from vsusp.engine.state.chain import ChainState
from vsusp.engine.state.surrogate import compute_derivatives, repeat_as_draws

MAX_CANDIDATES = 12
MAX_CANDIDATE_ELEMENTS = 2**14
"""Limits rows × candidates, down to three candidates. With few rows, the update runs twice."""
LOGIT_ATTENUATION = 0.35
"""Under a logit link, effects are attenuated by about √(1 + 0.35 h) (Zeger and others 1988)."""


class UpdateRatio(Move):
    """Draw h from zero and a stratified sample of its prior, in proportion to the posterior.

    Each effect keeps its z-score under a Gaussian approximation from one Newton step.
    """

    @staticmethod
    def is_applicable(problem: StandardizedProblem) -> bool:
        return UpdateEffects.is_applicable(problem)

    def __call__(self, state: ChainState, rng: Generator) -> ChainState:
        budget = MAX_CANDIDATE_ELEMENTS // len(self.problem.outcome)
        rounds, count = 1 + (budget >= 2 * MAX_CANDIDATES), int(np.clip(budget, 3, MAX_CANDIDATES))
        for label, rotated in [*self.predictor.component_designs.items()] * rounds:
            needs_update = (
                label in self.predictor.uncollapsed_components or rotated.coefficient_map is None
            )
            if rotated.prior.cumulative[0] and needs_update:
                state = self._update_component(label, rotated, state, count, rng)
        return state

    def _update_component(
        self, label: str, rotated: RotatedDesign, state: ChainState, count: int, rng: Generator
    ) -> ChainState:
        problem, sigma2, other_effects = self.problem, state.sigma2, dict(state.effects)
        ratio, zero_probability = state.ratios[label], rotated.prior.cumulative[0]
        ratios = np.roll(
            np.append(rotated.draw_stratified_ratios(ratio, count - 1, rng), 0.0), not ratio
        )
        attenuation = (
            0.0 if problem.likelihood.has_noise else LOGIT_ATTENUATION * rng.choice([0, 0.7, 1, 1])
        )
        divisors = np.sqrt(1 + attenuation * ratios)
        factors = divisors / divisors[0]
        fixed_eta = self.predictor.sum_components(state, label)
        current_effects = other_effects.pop(label, None)
        selected_eta = self.predictor.columns.multiply(state.beta)
        etas, sigma2s = np.outer(factors, selected_eta) + fixed_eta, np.full(count, sigma2)
        parameters = repeat_as_draws(state.parameters, count)

        # Marginally over the effects, each candidate's likelihood is near that at attenuated η.
        attenuated = (
            (selected_eta / divisors[0] + fixed_eta)[None],
            sigma2s[:1],
            repeat_as_draws(state.parameters),
        )
        gradient, information = (
            by_draw[0] for by_draw in compute_derivatives(problem, *attenuated)
        )
        information_ratio = np.maximum(information, 0).sum() / np.sum(
            rotated.metric.root_weights**2
        )
        precision_ratios = 1 + np.outer(
            ratios * information_ratio / divisors, rotated.singular_values**2
        )
        variances = ratios[:, None] / precision_ratios
        means = variances * rotated.transform_gradient(gradient)
        sds = np.sqrt(sigma2 * variances)
        noise = (
            rng.standard_normal(rotated.rank)
            if current_effects is None
            else (current_effects - means[0]) / sds[0]
        )
        effects = means + sds * noise
        etas += rotated.compute_eta(effects)
        z_scores = np.where(ratios[:, None] > 0, effects / np.sqrt(sigma2 * ratios[:, None]), noise)
        fitted = problem.to_fitted_draws(etas, sigma2s, parameters)
        log_densities = problem.likelihood.log_kernel(problem.outcome, fitted).sum(axis=1)
        log_densities -= np.sum(np.log(precision_ratios) + z_scores**2, axis=1) / 2
        log_densities += np.log(
            np.where(ratios > 0, (1 - zero_probability) / (count - 1), zero_probability)
        )
        if attenuation:
            log_densities += [*map(build_rescaled_log_prior(problem, state), factors)]

        index = int(np.argmax(np.nan_to_num(log_densities, nan=-np.inf) + rng.gumbel(size=count)))
        prior_state = state.prior_state
        return state.replace_parameters(
            prior_state=attrs.evolve(
                prior_state,
                tau2=prior_state.tau2 * factors[index] ** (2 * should_rescale_tau(problem)),
            ),
            beta=factors[index] * state.beta,
            ratios={**state.ratios, label: float(ratios[index])},
            effects={**other_effects, label: effects[index]} if ratios[index] else other_effects,
            eta=etas[index],
        )
