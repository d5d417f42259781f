"""Birth, death and redraw of high-leverage columns under the exact likelihood.

A few rows hold nearly all the information about a rare flag, or about a column with an extreme
value. Its log likelihood is then far from quadratic, and often flat on one side. The surrogate
never proposes that side, so its importance weights cannot correct for it.
"""

from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats, Ints
from vsusp.engine.moves.base import Move
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.state.chain import ChainState

MIN_KURTOSIS = 10.0
"""A flag has this kurtosis at a prevalence of 8%."""
MIN_ETA_SHIFT = 0.5
"""The change in a row's η, per standard error of β, from which the surrogate is inaccurate."""
MAX_UPDATED_COLUMNS = 16
CANDIDATE_COUNT = 24
PROPOSAL_SCALES = 4.0 ** -np.arange(4)
"""The proposal for β is an equal mixture of its prior, with the sd multiplied by each of these."""


class LeverageColumn(NamedTuple):
    """A standardised column less its median, on the rows whose likelihood that changes."""

    column: int
    median: float
    rows: Ints
    values: Floats
    problem: StandardizedProblem


@attrs.frozen(eq=False, slots=False)
class UpdateLeverageColumns(Move):
    """Update one term at a time by conditional importance sampling from its prior.

    The intercept moves with β so that η is unchanged at the column's median. The update of a flag
    therefore reads only its carriers, unless the likelihood couples the rows.
    """

    @staticmethod
    def is_applicable(problem: StandardizedProblem) -> bool:
        is_tall = problem.n_terms <= len(problem.outcome)
        return Move.is_applicable(problem) and problem.has_exact_zeros and is_tall

    @property
    def needs_short_blocks(self) -> bool:
        return bool(self._columns)

    def __call__(self, state: ChainState, rng: Generator) -> ChainState:
        if not self._columns:
            return state
        for index in rng.permutation(len(self._columns))[:MAX_UPDATED_COLUMNS]:
            state = self._update_term(self._columns[index], state, rng)
        return state

    @cached_property
    def _columns(self) -> list[LeverageColumn]:
        problem, metric, found = self.problem, self.predictor.metric, []
        assert metric is not None
        singles = problem.first_column[problem.prior_problem.sizes == 1]
        for column in singles[problem.kurtosis[singles] >= MIN_KURTOSIS].tolist():
            values = self.predictor.columns[np.array([column])][0]
            values = values - (median := float(np.median(values)))
            if np.abs(values).max() > MIN_ETA_SHIFT * np.linalg.norm(values * metric.root_weights):
                rows = np.flatnonzero((values != 0) | (not problem.likelihood.independent_rows))
                subproblem = problem.with_outcome(problem.outcome.subset(rows))
                found.append(LeverageColumn(column, median, rows, values[rows], subproblem))
        return found

    def _update_term(self, target: LeverageColumn, state: ChainState, rng: Generator) -> ChainState:
        """Choose among exclusion (index 0) and slab candidates, which include any current value."""
        problem, prior_state = self.problem, state.prior_state
        term, current = problem.term_of_column[target.column], state.beta[target.column]
        assert problem.two_group_prior is not None
        local = problem.two_group_prior.draw_slab(CANDIDATE_COUNT, rng)
        local[0] = prior_state.local[term] or local[0]
        scales = None if prior_state.scales is None else prior_state.scales[term]
        sd = np.sqrt(
            state.sigma2 * attrs.evolve(prior_state, local=local, scales=scales).variances()
        )
        z = rng.choice(PROPOSAL_SCALES, CANDIDATE_COUNT) * rng.standard_normal(CANDIDATE_COUNT)
        z[0] = current / sd[0] if prior_state.local[term] else z[0]
        exponents = z[:, None] ** 2 * (1 - PROPOSAL_SCALES**-2) / 2
        proposal_over_prior = np.mean(np.exp(exponents) / PROPOSAL_SCALES, axis=1)
        log_odds = self._get_prior_log_odds(term, state)
        log_weights = np.append(0.0, log_odds - np.log(CANDIDATE_COUNT * proposal_over_prior))

        candidates, eta = np.append(0.0, sd * z), self.predictor.compute_eta(state)
        steps = candidates - current
        intercepts = state.beta[-1] - steps * target.median
        etas = eta[target.rows] + np.outer(steps, target.values)
        fitted = target.problem.to_fitted(etas, state.sigma2, state.parameters)
        with np.errstate(all="ignore"):
            log_weights += problem.likelihood.log_kernel(target.problem.outcome, fitted).sum(axis=1)
        log_weights -= problem.unshrunk_precisions[-1] * intercepts**2 / (2 * state.sigma2)
        log_weights[~np.isfinite(log_weights)] = -np.inf
        index = np.argmax(log_weights + rng.gumbel(size=len(log_weights)))

        beta, new_local, eta = state.beta.copy(), prior_state.local.copy(), eta.copy()
        beta[target.column], beta[-1] = candidates[index], intercepts[index]
        new_local[term], eta[target.rows] = np.append(0.0, local)[index], etas[index]
        prior_state = attrs.evolve(prior_state, local=new_local)
        return state.replace_parameters(prior_state=prior_state, beta=beta, eta=eta)

    def _get_prior_log_odds(self, term: int, state: ChainState) -> float:
        """The prior log odds that ``term`` is included, given the other terms."""
        inclusion, prior_state = self.problem.inclusion, state.prior_state
        if prior_state.log_odds is not None:
            return float(prior_state.log_odds[term])
        if not inclusion.shared[term]:
            return float(np.log(inclusion.fixed[term] / (1 - inclusion.fixed[term])))
        count = np.count_nonzero(prior_state.local[inclusion.shared]) - (
            prior_state.local[term] > 0
        )
        return float(inclusion.log_odds_by_count()[count])
