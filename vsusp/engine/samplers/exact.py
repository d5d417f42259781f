"""Independent draws from the conjugate posterior, for a prior with fixed variances."""

from functools import partial
from typing import ClassVar

import numpy as np

from vsusp.arrays import BLOCK_ELEMENTS, Bools
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.regression.regression import Regression
from vsusp.engine.samplers.base import Sampler, StepwiseSession, SweepSession
from vsusp.engine.samplers.conjugate import ConjugateRegression
from vsusp.engine.state.batch import Batch
from vsusp.engine.state.chain import Chain, ChainState


class FixedVarianceSampler(Sampler):
    """All draws reuse one Cholesky factorisation."""

    name: ClassVar[str] = "exact"
    is_independent: ClassVar[bool] = True

    @staticmethod
    def is_applicable(problem: StandardizedProblem) -> bool:
        return problem.prior.is_fixed and problem.is_conjugate

    def choose_batch_length(self, state: ChainState) -> int:
        return int(np.clip(BLOCK_ELEMENTS // self.problem.n_columns, 1, 1000))

    def start_session(self, chain: Chain, n_sweeps: int, reversible: bool = False) -> SweepSession:
        return StepwiseSession(chain.state, partial(self._run_sweeps, chain))

    def _run_sweeps(
        self, chain: Chain, state: ChainState, regression: Regression, keep: Bools
    ) -> tuple[ChainState, Batch]:
        problem = self.problem
        if "conditional" not in regression.cache:
            variances = state.prior_state.variances()
            regression.cache["conditional"] = ConjugateRegression.from_regression(
                problem, regression
            ).condition_on(variances)
        beta, sigma2 = regression.cache["conditional"].draw(len(keep), chain.rng)
        chain.n_sweeps += len(keep)
        batch = Batch.from_dense(problem, state, beta[keep], sigma2[keep], state.prior_state.local)
        return state.replace_parameters(beta=beta[-1], sigma2=float(sigma2[-1])), batch
