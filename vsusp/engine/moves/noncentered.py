"""Partially non-centred Metropolis updates of a scale that many terms share.

Conditional on its many small coefficients, such a scale could take only tiny steps.
"""

from functools import partial
from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats, Ints
from vsusp.engine.moves.base import LogDensity, Move, sample_scale_factor
from vsusp.engine.moves.rescale import (
    build_cap_correction,
    compute_global_log_prior,
    compute_uncapped_variances,
)
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.state.chain import ChainState
from vsusp.priors import GlobalLocalPrior
from vsusp.priors.tools.grouped import GroupedPrior

MAX_GROUPS = 8
GROUP_CENTERING_MIDPOINT = 10.0
"""The variance × information at which half of a group's terms are centred."""


class NoncenteredRescale(Move):
    """Multiply a shared scale and its weakly identified coefficients by one factor.

    A term is centred (keeps its coefficient and variance) with probability r / (1 + r), where r is
    its signal-to-noise ratio, which is proportional to its variance. Each slows the scale.
    """

    step_count: ClassVar[int] = 2
    max_step: ClassVar[float] = 1.0
    min_step_scale: ClassVar[float] = 2.0
    """The smallest step size is this over √(1 + the number of centred terms), and at most 1."""

    def rescale_terms(
        self,
        state: ChainState,
        terms: Ints,
        snr: Floats,
        scale_log_prior: LogDensity,
        rng: Generator,
    ) -> tuple[ChainState, float]:
        """Return the new state, and the factor by which the caller must multiply the scale."""
        problem, prior, prior_state = self.problem, self.problem.prior, state.prior_state
        assert isinstance(prior, GlobalLocalPrior)
        is_centered = rng.random(len(terms)) * (1 + snr) > 1
        centered, noncentered, snr = terms[is_centered], terms[~is_centered], snr[~is_centered]
        columns, centered_local = problem.get_term_columns(noncentered), prior_state.local[centered]
        fixed_eta, scaled_eta = self._split_eta(state, columns)
        cap_correction = build_cap_correction(problem, state, noncentered)

        def log_target(factor: float) -> float:
            eta = fixed_eta + factor * scaled_eta
            total = problem.compute_log_likelihood(eta, state.sigma2, state.parameters)
            total += scale_log_prior(factor) + cap_correction(factor)
            total += float(prior.log_density_local(centered_local / factor**2).sum())
            return total - 2 * len(centered) * np.log(factor) - np.log1p(snr * factor**2).sum()

        min_step = min(1.0, self.min_step_scale / np.sqrt(1 + len(centered)))
        factor = sample_scale_factor(log_target, min_step, rng, self.step_count, self.max_step)
        beta, local = state.beta.copy(), prior_state.local.copy()
        beta[columns] *= factor
        local[centered] /= factor**2
        prior_state, eta = attrs.evolve(prior_state, local=local), fixed_eta + factor * scaled_eta
        return state.replace_parameters(prior_state=prior_state, beta=beta, eta=eta), factor

    def _split_eta(self, state: ChainState, columns: Ints) -> tuple[Floats, Floats]:
        """Return η without ``columns`` and their contribution. Multiply by the fewer columns."""
        predictor, beta, eta = self.predictor, state.beta, self.predictor.compute_eta(state)
        if 2 * len(columns) < len(beta):
            scaled_eta = predictor.columns.multiply(beta[columns], columns)
            return eta - scaled_eta, scaled_eta
        others = np.delete(np.arange(len(beta)), columns)
        fixed_eta = predictor.columns.multiply(beta[others], others) + predictor.sum_components(
            state
        )
        return fixed_eta, eta - fixed_eta


class RescaleSmall(NoncenteredRescale):
    """Update the global scale τ."""

    @staticmethod
    def is_applicable(problem: StandardizedProblem) -> bool:
        prior = problem.prior
        learns_tau = isinstance(prior, GlobalLocalPrior) and prior.learns_global
        return learns_tau and Move.is_applicable(problem)

    def __call__(self, state: ChainState, rng: Generator) -> ChainState:
        tau2, terms = state.prior_state.tau2, np.arange(self.problem.n_terms)
        snr = tau2 * state.prior_state.local * self.problem.information
        log_prior = partial(compute_global_log_prior, self.problem, tau2)
        state, factor = self.rescale_terms(state, terms, snr, log_prior, rng)
        prior_state = attrs.evolve(state.prior_state, tau2=tau2 * factor**2)
        return attrs.evolve(state, prior_state=prior_state)


class RescaleGroups(NoncenteredRescale):
    """Update the scales of a few groups, sampled in proportion to their sizes."""

    step_count, max_step, min_step_scale = 3, 2.5, 1.0

    @staticmethod
    def is_applicable(problem: StandardizedProblem) -> bool:
        return isinstance(problem.prior, GroupedPrior)

    def __call__(self, state: ChainState, rng: Generator) -> ChainState:
        problem, prior = self.problem, self.problem.prior
        assert isinstance(prior, GroupedPrior)

        def compute_log_prior(variance: float, factor: float) -> float:
            return prior.log_density_group(variance * factor**2) + 2 * np.log(factor)

        codes = prior.groups(problem.prior_problem).codes
        state = state.replace_parameters(eta=self.predictor.compute_eta(state))
        for group in np.unique(rng.choice(codes, MAX_GROUPS)).tolist():
            variances = state.prior_state.other["group_variances"].copy()
            log_prior = partial(compute_log_prior, variances[group])
            terms = np.flatnonzero(codes == group)
            snr = compute_uncapped_variances(state.prior_state, terms) * problem.information[terms]
            snr /= GROUP_CENTERING_MIDPOINT
            state, factor = self.rescale_terms(state, terms, snr, log_prior, rng)
            variances[group] *= factor**2
            prior_state = prior.scaled(state.prior_state, variances, problem.prior_problem)
            state = attrs.evolve(state, prior_state=prior_state)
        # A conjugate likelihood does not use the cached η.
        return state.replace_parameters() if problem.likelihood.conjugate else state
