"""Metropolis-within-Gibbs updates that the prior and likelihood plugins implement."""

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.engine.moves.base import Move
from vsusp.engine.problem.plugin_checks import validate_state
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.state.chain import ChainState
from vsusp.priors import Effects


class UpdatePrior(Move):
    """Update the prior's state given β/σ."""

    @staticmethod
    def is_applicable(problem: StandardizedProblem) -> bool:
        return True

    def __call__(self, state: ChainState, rng: Generator) -> ChainState:
        problem, prior = self.problem, self.problem.prior
        squares = problem.design.variables.total(state.beta[:-1] ** 2)[problem.term_variables]
        effects = Effects(squares / state.sigma2, problem.prior_problem.sizes)
        update = prior.update_capped if problem.cap < np.inf else prior.update
        prior_state = update(state.prior_state, effects, problem.prior_problem, rng)
        return attrs.evolve(state, prior_state=validate_state(problem, prior_state, "update"))


class UpdateLikelihood(Move):
    """Update the likelihood's parameters given η and σ."""

    def __call__(self, state: ChainState, rng: Generator) -> ChainState:
        if not state.parameters:
            return state
        problem, eta = self.problem, self.predictor.compute_eta(state)
        fitted = problem.to_fitted(eta, state.sigma2, state.parameters)
        parameters = dict(problem.likelihood.update(problem.outcome, fitted, rng))
        return attrs.evolve(state, parameters=parameters, eta=eta)
