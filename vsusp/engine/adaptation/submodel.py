"""Conjugate fits and marginal likelihoods of submodels, with all other coefficients at zero."""

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats, Ints
from vsusp.engine.problem.plugin_checks import validate_variances
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.regression.regression import Regression
from vsusp.engine.samplers.conjugate import ConjugateRegression
from vsusp.engine.state.chain import ChainState
from vsusp.priors import ScaledPrior

MIN_INCLUDED_SNR = 5.0
"""Under a continuous prior, a term counts as included above this variance × information."""
MAX_TERMS = 400


def find_included_terms(problem: StandardizedProblem, state: ChainState) -> Ints:
    """Return the terms that ``state`` includes, limited to the `MAX_TERMS` largest."""
    prior_state = state.prior_state
    snr = prior_state.variances() * problem.prior_problem.information
    is_included = (
        snr > MIN_INCLUDED_SNR
        if problem.two_group_prior is None
        else prior_state.local > problem.two_group_prior.spike
    )
    terms = np.flatnonzero(is_included)
    return np.sort(terms[np.argsort(-snr[terms], kind="stable")[:MAX_TERMS]])


def estimate_log_posterior(
    problem: StandardizedProblem, regression: Regression, state: ChainState
) -> float:
    """Approximate the log posterior probability of the model of ``state``, up to a constant."""
    terms, ratio = find_included_terms(problem, state), regression.get_ratio(state)
    conjugate = ConjugateRegression(problem, regression, ratio, terms)
    total = conjugate.condition_on(state.prior_state.variances()[terms]).log_marginal
    total -= np.log1p(ratio * regression.spectrum.variances).sum() / 2
    model_sizes = np.arange(len(terms))
    return total + np.log((model_sizes + 1) / (problem.n_terms - model_sizes + 1)).sum()


def fit_submodel(
    terms: Ints,
    state: ChainState,
    problem: StandardizedProblem,
    regression: Regression,
    rng: Generator,
) -> ChainState:
    """Return a state that includes only ``terms``, with variances and σ fitted to their effects."""
    prior, prior_state = problem.prior, state.prior_state
    conjugate = ConjugateRegression(problem, regression, regression.get_ratio(state), terms)
    variances = np.full(len(terms), 1e4 / problem.prior_problem.information)
    for _ in range(3):
        beta, sigma2 = conjugate.condition_on(variances).draw(4, rng)
        squares = problem.design.variables.total(beta[:, :-1] ** 2)[
            :, problem.term_variables[terms]
        ]
        variances = np.mean(squares / sigma2[:, None], axis=0) / conjugate.sizes + 1e-100
    tau2 = prior_state.tau2
    if problem.two_group_prior is None:
        local = np.minimum(prior_state.local, 1 / (tau2 * problem.prior_problem.information))
        local[terms] = variances / tau2
    else:
        if isinstance(prior, ScaledPrior) and prior.learns_global:
            tau2 = _choose_supported_tau2(prior, float(variances.mean()), tau2)
        # Only values drawn from the prior are guaranteed to lie in its support.
        slabs = validate_variances(
            prior, "draw_slab", problem.two_group_prior.draw_slab(64, rng), 64
        )
        local = np.full(problem.n_terms, float(problem.two_group_prior.spike))
        local[terms] = slabs[np.abs(np.log(slabs * tau2 / variances[:, None])).argmin(axis=1)]
    prior_state = attrs.evolve(prior_state, local=local, tau2=tau2)
    return state.replace_parameters(prior_state=prior_state, beta=beta[0], sigma2=float(sigma2[0]))


def _choose_supported_tau2(prior: ScaledPrior, requested: float, fallback: float) -> float:
    log_density: Floats = prior.log_density_global(np.array([requested]))  # type: ignore[assignment]
    return requested if np.isfinite(log_density[0]) else fallback
