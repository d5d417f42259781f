"""Data augmentation: latent variables, drawn before every sweep, make the likelihood Gaussian.

The weights change with every sweep, so no rotation can be reused and the components' effects stay
fixed. With probability `SURROGATE_PROBABILITY`, a block uses the surrogate, which collapses them.
"""

from typing import NamedTuple

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Bools, Floats
from vsusp.engine.problem.plugin_checks import (
    InvalidReturnError,
    validate_variances,
    validate_vector,
)
from vsusp.engine.regression.regression import Regression
from vsusp.engine.regression.rotated_design import RotatedDesign
from vsusp.engine.schemes.surrogate import SurrogateScheme
from vsusp.engine.state.batch import Batch
from vsusp.engine.state.chain import Chain, ChainState
from vsusp.likelihoods import Fitted

MAX_BLOCK_SWEEPS = 8
SURROGATE_PROBABILITY = 0.125


class WorkingData(NamedTuple):
    """√ω z and √ω, for the working response z and the weights ω."""

    response: Floats
    root_weights: Floats


class LatentScheme(SurrogateScheme):
    name = "latent"

    @property
    def is_rao_blackwellized(self) -> bool:
        return not self.predictor.component_designs

    def get_block_length(self, state: ChainState) -> int:
        return min(self.sampler.choose_batch_length(state), MAX_BLOCK_SWEEPS)

    def update_block(self, chain: Chain, keep: Bools, is_burn_in: bool) -> Batch:
        if self.predictor.component_designs and chain.rng.random() < SURROGATE_PROBABILITY:
            return super().update_block(chain, keep, False)
        problem, columns, state = self.problem, self.predictor.columns, chain.state
        eta = self.predictor.compute_eta(state)
        fixed_eta = self.predictor.sum_components(state)
        retained_etas = []
        chain.state = attrs.evolve(state, fitted=eta - fixed_eta)
        session = self.sampler.start_session(chain, len(keep))
        noise_terms = self.compute_noise_terms(state, state.effects, len(eta))
        for keep_sweep in keep[:, None]:
            working = self._draw_working_data(
                problem.to_fitted(eta, state.sigma2, state.parameters), chain.rng
            )
            rotated = RotatedDesign.from_weights(columns, working.root_weights)
            response = working.response - working.root_weights * fixed_eta
            session.run_sweeps(Regression(rotated, response, *noise_terms), keep_sweep)
            state = session.state
            eta = fixed_eta + (
                columns.multiply(state.beta) if state.fitted is None else state.fitted
            )
            if keep_sweep[0]:
                retained_etas.append(eta)
        chain.state, batch = state.replace_parameters(eta=eta), session.get_draws()
        etas = np.reshape(retained_etas, (len(retained_etas), len(eta)))
        log_likelihood = self._sum_log_density(problem.likelihood.log_kernel, batch, etas)
        return attrs.evolve(
            batch,
            effects=self.repeat_effects(state, len(retained_etas)),
            log_likelihood=log_likelihood,
        )

    def _draw_working_data(self, fitted: Fitted, rng: Generator) -> WorkingData:
        problem = self.problem
        likelihood = self.problem.likelihood
        outcome = self.problem.outcome
        response, weights = likelihood.augment(outcome, fitted, rng)
        response = validate_vector(likelihood, "augment", response, len(outcome))
        weights = validate_variances(likelihood, "augment", weights, len(outcome))
        if not np.isfinite(response).all():
            raise InvalidReturnError(likelihood, "augment", "an infinite working response")
        return WorkingData(*problem.standardize_working_response(response, weights))
