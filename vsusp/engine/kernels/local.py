"""Independence Metropolis-Hastings update of a term's λ², with its β and β_A integrated out.

A term is in the low or the high group, and each group has its own proposal distribution. For a
two-group prior they are the spike and the slab. Otherwise they are the two components of a mixture
proposal, and the group is an auxiliary indicator that is drawn first.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from vsusp._utils.compilation import jit_inline
from vsusp._utils.metropolis import accept_proposal
from vsusp.arrays import Floats
from vsusp.engine.kernels.arguments import (
    EXTRA_STEPS,
    HIGH,
    LOW,
    SIGMA2,
    SWEEP,
    TAU2,
    USED,
    KernelState,
    PriorParameters,
    Proposals,
    SweepContext,
)


class TermLikelihood(NamedTuple):
    """A term's information s and score u along each eigenvector of its information matrix."""

    term: int
    informations: Floats
    scores: Floats


class Candidate(NamedTuple):
    """A value of λ² and its log weight, as in `Proposals.log_weights`."""

    local: float
    log_weight: float


@jit_inline
def compute_variance(term: int, local: float, tau2: float, prior: PriorParameters) -> float:
    variance = tau2 * local
    if len(prior.scales):
        variance *= prior.scales[term]
    if prior.inverse_cap == 0:
        return variance
    return variance / (1 + variance * prior.inverse_cap)


@jit_inline
def compute_log_bayes_factor(
    variance: float, information: float, score: float, sigma2: float
) -> float:
    """ℓ(v) = −½ log(1 + v s) + v u² / (2σ² (1 + v s)), relative to v = 0."""
    if variance == 0:
        return 0.0
    inflation = 1 + variance * information
    return 0.5 * (variance * score * score / (sigma2 * inflation) - math.log(inflation))


@jit_inline
def get_prior_log_odds(term: int, prior: PriorParameters, state: KernelState) -> float:
    """The prior log odds of including the excluded ``term``; zero unless the prior is two-group."""
    if not prior.is_two_group:
        return 0.0
    log_odds = prior.term_log_odds[term]
    return prior.log_odds_by_count[state.n_included[0]] if math.isnan(log_odds) else log_odds


@jit_inline
def add_included_count(term: int, change: int, prior: PriorParameters, state: KernelState) -> None:
    if prior.is_two_group and math.isnan(prior.term_log_odds[term]):
        state.n_included[0] += change


@jit_inline
def take_proposal_index(proposals: Proposals) -> int:
    proposals.counters[USED] += 1
    return proposals.counters[USED] - 1


@jit_inline
def get_proposal(
    term: int,
    is_high: bool,
    index: int,
    prior: PriorParameters,
    proposals: Proposals,
    rng: Generator,
) -> Candidate:
    """Return proposal ``index`` of the high or low group, for ``term``."""
    row = HIGH if is_high else LOW
    if not prior.is_two_group:
        return Candidate(proposals.values[row, index], proposals.log_weights[row, index])
    if not is_high:
        return Candidate(prior.threshold, 0.0)
    if prior.tail_powers[term] == 0:
        return Candidate(proposals.values[HIGH, index], 0.0)
    multiplier = (1 - rng.random()) ** prior.tail_powers[term]
    excess = proposals.values[HIGH, index] - prior.threshold
    return Candidate(prior.threshold + multiplier * excess, 0.0)


@jit_inline
def begin_update(
    term: int, prior: PriorParameters, proposals: Proposals, state: KernelState, rng: Generator
) -> tuple[Candidate, bool]:
    """Return the current λ² of ``term`` and whether its group is high. `commit_update` follows."""
    if prior.is_two_group:
        is_high = state.local[term] > prior.threshold
        add_included_count(term, -int(is_high), prior, state)
        return Candidate(state.local[term], 0.0), is_high
    log_weight = proposals.current_log_weights[term]
    is_high = log_weight < 0 and not accept_proposal(log_weight, rng)
    return Candidate(state.local[term], log_weight), is_high


@jit_inline
def commit_update(
    term: int,
    candidate: Candidate,
    prior: PriorParameters,
    proposals: Proposals,
    state: KernelState,
) -> None:
    add_included_count(term, int(candidate.local > prior.threshold), prior, state)
    state.local[term], proposals.current_log_weights[term] = candidate.local, candidate.log_weight


@jit_inline
def _compute_log_target(
    candidate: Candidate, likelihood: TermLikelihood, prior: PriorParameters, state: KernelState
) -> float:
    """The sum of the log weight, ℓ over the eigenvectors, and the log selection probability ρ.

    A kernel applied with probability ρ(λ²) leaves π invariant if the kernel leaves πρ invariant.
    """
    variance = compute_variance(likelihood.term, candidate.local, state.scales[TAU2], prior)
    log_target = candidate.log_weight
    if candidate.local <= prior.visit_threshold:
        log_target += prior.log_visit_rates[likelihood.term]
    for i in range(len(likelihood.scores)):
        log_target += compute_log_bayes_factor(
            variance, likelihood.informations[i], likelihood.scores[i], state.scales[SIGMA2]
        )
    return log_target


@jit_inline
def _is_strong_signal(likelihood: TermLikelihood, state: KernelState) -> bool:
    """Whether the term's |z-score| exceeds 3, or it has several columns."""
    return len(likelihood.scores) > 1 or (
        likelihood.scores[0] ** 2 > 9 * likelihood.informations[0] * state.scales[SIGMA2]
    )


@jit_inline
def update_local_variance(
    likelihood: TermLikelihood, backwards: bool, context: SweepContext
) -> float:
    """Update λ² within its group and then between groups; in reverse order if ``backwards``."""
    _, _, prior, proposals, schedule, state, statistics, rng = context
    term, index = likelihood.term, take_proposal_index(proposals)
    current, is_high = begin_update(term, prior, proposals, state, rng)
    log_target = _compute_log_target(current, likelihood, prior, state)

    # The mixing of τ is limited by that of the signals' λ², so these get additional steps.
    needs_extra_steps = len(proposals.lattice) > 0 or len(likelihood.scores) > 1
    if (
        is_high
        and needs_extra_steps
        and current.local > prior.threshold
        and _is_strong_signal(likelihood, state)
    ):
        statistics.totals[EXTRA_STEPS] += schedule.extra_steps
        for _ in range(schedule.extra_steps):
            proposal = get_proposal(
                term, True, take_proposal_index(proposals), prior, proposals, rng
            )
            if proposal.local > prior.threshold:
                new_log_target = _compute_log_target(proposal, likelihood, prior, state)
                if accept_proposal(new_log_target - log_target, rng):
                    current, log_target = proposal, new_log_target

    for is_flip in (backwards, not backwards):
        if not (is_flip or is_high) and prior.is_two_group:
            continue
        if backwards and not is_flip:
            index = take_proposal_index(proposals)
        proposal = get_proposal(term, is_high != is_flip, index, prior, proposals, rng)
        new_log_target = _compute_log_target(proposal, likelihood, prior, state)
        if is_flip:
            log_ratio = log_target - new_log_target if is_high else new_log_target - log_target
            odds = math.exp(min(log_ratio + get_prior_log_odds(term, prior, state), 200.0))
            period = prior.visit_periods[term]
            statistics.inclusion_sums[term] += (
                odds / (1 + odds) if period == 1 else -period / (1 + odds)
            )
            accepted = rng.random() * odds < 1 if is_high else rng.random() < odds
            is_high = is_high != accepted
        else:
            accepted = accept_proposal(new_log_target - log_target, rng)
        if accepted:
            current, log_target = proposal, new_log_target

    commit_update(term, current, prior, proposals, state)
    if proposals.mean_waits[term] > 0:
        wait = proposals.mean_waits[term] * rng.standard_exponential()
        proposals.next_visits[term] = proposals.counters[SWEEP] + 1 + wait
    return current.local
