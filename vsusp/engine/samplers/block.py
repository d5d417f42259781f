"""Blocked Metropolis-within-Gibbs sampler: update the variances marginally, then draw σ² and β."""

from functools import partial
from typing import ClassVar, NamedTuple

import attrs
import numpy as np

from vsusp._utils.metropolis import accept_proposal
from vsusp.arrays import Bools
from vsusp.engine.kernels.arguments import GLOBAL_ACCEPTED, GLOBAL_PROPOSED, SWEEPS
from vsusp.engine.problem.plugin_checks import validate_variances, validate_vector
from vsusp.engine.regression.regression import Regression
from vsusp.engine.samplers.base import Sampler, StepwiseSession, SweepSession
from vsusp.engine.samplers.conjugate import ConditionalPosterior, ConjugateRegression
from vsusp.engine.state.batch import Batch
from vsusp.engine.state.chain import Chain, ChainState
from vsusp.priors import ScaledPrior, State


class CollapsedState(NamedTuple):
    """The variance parameters, and the conditional posterior of β and σ given them."""

    prior_state: State
    ratio: float
    conditional: ConditionalPosterior


class BlockSampler(Sampler):
    name: ClassVar[str] = "block"

    def start_session(self, chain: Chain, n_sweeps: int, reversible: bool = False) -> SweepSession:
        return StepwiseSession(chain.state, partial(self._run_sweeps, chain, reversible))

    def _run_sweeps(
        self, chain: Chain, reversible: bool, state: ChainState, regression: Regression, keep: Bools
    ) -> tuple[ChainState, Batch]:
        problem, label = self.problem, regression.rotated.label
        current = self._build_collapsed(state.prior_state, regression.get_ratio(state), regression)
        batches = []
        for is_kept in keep:
            order = -1 if reversible and chain.rng.random() < 0.5 else 1
            for step in (self._update_indicators, self._update_global, self._update_ratio)[::order]:
                current = step(current, regression, chain, order)
            beta, sigma2 = current.conditional.draw(1, chain.rng)
            ratios = state.ratios if label is None else {**state.ratios, label: current.ratio}
            state = state.replace_parameters(
                prior_state=current.prior_state,
                beta=beta[0],
                sigma2=float(sigma2[0]),
                ratios=ratios,
            )
            chain.n_sweeps += 1
            rows = np.s_[: int(is_kept)]
            batches.append(
                Batch.from_dense(
                    problem, state, beta[rows], sigma2[rows], current.prior_state.local
                )
            )
        return state, Batch.concatenate(batches)

    def _build_collapsed(
        self, prior_state: State, ratio: float, regression: Regression
    ) -> CollapsedState:
        conjugate = ConjugateRegression.from_regression(self.problem, regression, ratio)
        return CollapsedState(prior_state, ratio, conjugate.condition_on(prior_state.variances()))

    def _update_indicators(
        self, current: CollapsedState, _: Regression, chain: Chain, order: int
    ) -> CollapsedState:
        """Propose to flip each indicator marginally: given β, a point-mass spike is absorbing."""
        problem, prior, rng = self.problem, self.problem.two_group_prior, chain.rng
        if prior is None:
            return current
        log_odds, count = current.prior_state.log_odds, problem.n_terms
        if log_odds is None:
            inclusion = problem.inclusion
            n_included = np.sum(current.prior_state.local[inclusion.shared] > prior.spike)
            probabilities = inclusion.probabilities(inclusion.draw_rate(n_included, rng))
            log_odds = np.log(probabilities) - np.log1p(-probabilities)
        slabs = validate_variances(
            prior, "draw_slab", prior.draw_slabs(problem.prior_problem, rng), count
        )
        for term in range(count)[::order]:
            local = current.prior_state.local.copy()
            is_included = local[term] > prior.spike
            local[term] = prior.spike if is_included else slabs[term]
            log_prior_ratio = -log_odds[term] if is_included else log_odds[term]
            current = _accept_or_reject(
                chain, current, attrs.evolve(current.prior_state, local=local), log_prior_ratio
            )
        chain.statistics.totals[SWEEPS] += 1
        chain.statistics.inclusion_sums[:] += current.prior_state.local > prior.spike
        return current

    def _update_global(
        self, current: CollapsedState, _: Regression, chain: Chain, __: int
    ) -> CollapsedState:
        """Update τ² with β and σ integrated out (Johndrow, Orenstein and Bhattacharya 2020)."""
        prior = self.problem.prior
        if not (isinstance(prior, ScaledPrior) and prior.learns_global):
            return current
        log_step = self.tuning.global_step * chain.rng.standard_normal()
        tau2 = current.prior_state.tau2 * np.exp([0.0, log_step])
        old_log_prior, new_log_prior = validate_vector(
            prior, "log_density_global", prior.log_density_global(tau2), 2
        )
        prior_state = attrs.evolve(current.prior_state, tau2=float(tau2[1]))
        updated = _accept_or_reject(
            chain, current, prior_state, new_log_prior - old_log_prior + log_step
        )
        chain.statistics.totals[GLOBAL_PROPOSED] += 1
        chain.statistics.totals[GLOBAL_ACCEPTED] += updated is not current
        return updated

    def _update_ratio(
        self, current: CollapsedState, regression: Regression, chain: Chain, _: int
    ) -> CollapsedState:
        """Update the component's variance ratio h, given a draw of β."""
        from vsusp.engine.kernels.sweep import draw_ratio

        problem, rotated, power = self.problem, regression.rotated, regression.noise_power
        if rotated.label is None:
            return current
        beta = current.conditional.draw(1, chain.rng)[0][0]
        squares = regression.precision * regression.compute_residuals(beta) ** 2
        variance = np.repeat(current.prior_state.variances(), problem.prior_problem.sizes)
        other_squares = squares[rotated.rank :].sum()
        if power:
            other_squares += np.sum(
                beta[problem.shrunk][variance > 0] ** 2 / variance[variance > 0]
            )
            other_squares += problem.unshrunk_precisions @ beta[problem.unshrunk] ** 2
            other_squares += 2 * regression.noise_scale
            power += np.count_nonzero(variance) + len(problem.unshrunk)
        component_squares = squares[: rotated.rank]
        ratio, _ = draw_ratio(
            current.ratio,
            component_squares,
            other_squares,
            float(power),
            regression.spectrum,
            chain.rng,
        )
        return (
            current
            if ratio == current.ratio
            else self._build_collapsed(current.prior_state, ratio, regression)
        )


def _accept_or_reject(
    chain: Chain, current: CollapsedState, prior_state: State, log_prior_ratio: float
) -> CollapsedState:
    proposed = current.conditional.conjugate.condition_on(prior_state.variances())
    log_ratio = proposed.log_marginal - current.conditional.log_marginal + log_prior_ratio
    accepted = accept_proposal(log_ratio, chain.rng)
    return CollapsedState(prior_state, current.ratio, proposed) if accepted else current
