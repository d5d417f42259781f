"""The scheme for a Gaussian likelihood, which needs no approximation or augmentation."""

import numpy as np

from vsusp.arrays import Bools, Floats
from vsusp.engine.problem.metric import Metric
from vsusp.engine.regression.predictor import LinearPredictor
from vsusp.engine.regression.rotated_design import RotatedDesign
from vsusp.engine.samplers import Sampler
from vsusp.engine.schemes.base import Scheme
from vsusp.engine.state.batch import Batch
from vsusp.engine.state.chain import Chain


class DirectScheme(Scheme):
    name = "direct"

    def __init__(self, sampler: Sampler, predictor: LinearPredictor) -> None:
        problem = sampler.problem
        fitted = problem.to_fitted(np.zeros(len(problem.outcome)), 1.0, {})
        working = problem.likelihood.augment(problem.outcome, fitted, np.random.default_rng(0))
        self._response, root_weights = problem.standardize_working_response(*working)
        predictor = predictor.with_metric(predictor.metric or Metric(root_weights), problem)
        super().__init__(sampler, predictor)

    def compute_response(self, rotated: RotatedDesign) -> tuple[Floats, float]:
        return self._response, self.problem.design.n_observations

    def update_block(self, chain: Chain, keep: Bools, is_burn_in: bool) -> Batch:
        return self.run_sweeps(chain, keep)
