"""Metropolis scale moves: multiply coefficients and their prior scale by one factor."""

from typing import Any

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats, Ints
from vsusp.engine.moves.base import LogDensity, Move, compute_prior_squares, sample_scale_factor
from vsusp.engine.problem.plugin_checks import validate_vector
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.state.chain import ChainState
from vsusp.priors import ScaledPrior, State


class RescaleAll(Move):
    """Rescale all of η, the direction that separation or heavy censoring leaves unidentified.

    σ is rescaled if the likelihood has one; otherwise each component's h is, and τ if it is
    learned. The parameters in the likelihood's `distances` are rescaled too.
    """

    def __call__(self, state: ChainState, rng: Generator) -> ChainState:
        problem, eta = self.problem, self.predictor.compute_eta(state)
        rescales_sigma = problem.likelihood.has_noise
        log_prior = build_rescaled_log_prior(problem, state)

        def log_target(factor: float) -> float:
            sigma2_factor, variance_factor = (
                (factor**2, 1.0) if rescales_sigma else (1.0, factor**2)
            )
            parameters = _rescale_parameters(problem, state, factor)
            total = _compute_log_joint(
                problem, factor * eta, state.sigma2 * sigma2_factor, parameters
            )
            return total + log_prior(factor) + self.sum_ratio_log_priors(state, variance_factor)

        factor = sample_scale_factor(
            log_target, min(0.3, 3 / np.sqrt(problem.prior_problem.information)), rng
        )
        if factor == 1:
            return attrs.evolve(state, eta=eta)
        variance_factor, prior_state = factor**2, state.prior_state
        return ChainState(
            attrs.evolve(prior_state, tau2=prior_state.tau2 * variance_factor)
            if should_rescale_tau(problem)
            else prior_state,
            factor * state.beta,
            state.sigma2 * variance_factor if rescales_sigma else state.sigma2,
            _rescale_parameters(problem, state, factor),
            {
                label: h if rescales_sigma else h * variance_factor
                for label, h in state.ratios.items()
            },
            {label: factor * effects for label, effects in state.effects.items()},
            factor * eta,
            None if state.fitted is None else factor * state.fitted,
        )


def should_rescale_tau(problem: StandardizedProblem) -> bool:
    """Whether τ is rescaled together with all coefficients."""
    prior, has_noise = problem.prior, problem.likelihood.has_noise
    return not has_noise and isinstance(prior, ScaledPrior) and prior.learns_global


def build_rescaled_log_prior(problem: StandardizedProblem, state: ChainState) -> LogDensity:
    """Return the log prior, by scale factor, of β and of σ or τ if either is rescaled."""
    if problem.likelihood.has_noise:
        return _build_sigma_log_prior(problem, state)
    return (_build_tau_log_prior if should_rescale_tau(problem) else _build_beta_log_prior)(
        problem, state
    )


def _rescale_parameters(
    problem: StandardizedProblem, state: ChainState, factor: float
) -> dict[str, Any]:
    scaled_names, parameters = problem.likelihood.distances, state.parameters
    return {
        name: factor * value if name in scaled_names else value
        for name, value in parameters.items()
    }


def _compute_log_joint(
    problem: StandardizedProblem, eta: Floats, sigma2: float, parameters: dict[str, Any]
) -> float:
    """Return the log likelihood plus the log prior of the logarithms of its `distances`."""
    likelihood = problem.likelihood
    if not (scaled_names := parameters.keys() & likelihood.distances):
        return problem.compute_log_likelihood(eta, sigma2, parameters)
    priors, fitted = likelihood.parameter_priors(), problem.to_fitted(eta, sigma2, parameters)
    squares = sum(
        np.sum(priors[name].place(parameters[name]) ** 2) for name in sorted(scaled_names)
    )
    return float(likelihood.log_density(problem.outcome, fitted).sum() - squares / 2)


def _build_sigma_log_prior(problem: StandardizedProblem, state: ChainState) -> LogDensity:
    """Return the log prior when β and σ are rescaled, so that β/σ is fixed."""
    noise_prior = problem.model.noise
    flat_count = np.count_nonzero(problem.unshrunk_precisions == 0)
    power, scale = flat_count - 2 * noise_prior.shape, noise_prior.scale / state.sigma2
    return lambda factor: power * np.log(factor) - scale / factor**2


def _build_tau_log_prior(problem: StandardizedProblem, state: ChainState) -> LogDensity:
    """Return the log prior when β and τ are rescaled, so that β/τ is fixed."""
    cap_correction = build_cap_correction(problem, state, np.arange(problem.n_terms))
    squares = problem.unshrunk_precisions @ state.beta[problem.unshrunk] ** 2
    return lambda factor: (
        compute_global_log_prior(problem, state.prior_state.tau2, factor)
        + cap_correction(factor)
        + problem.n_unshrunk * np.log(factor)
        - squares * factor**2 / 2
    )


def compute_global_log_prior(problem: StandardizedProblem, tau2: float, factor: float) -> float:
    """Return the log prior of log τ, with τ multiplied by ``factor``."""
    prior = problem.prior
    assert isinstance(prior, ScaledPrior)
    log_density = prior.log_density_global(np.array([tau2 * factor**2]))
    return validate_vector(prior, "log_density_global", log_density, 1)[0] + 2 * np.log(factor)


def compute_uncapped_variances(prior_state: State, terms: Ints) -> Floats:
    scales = 1.0 if prior_state.scales is None else prior_state.scales[terms]
    return prior_state.tau2 * scales * prior_state.local[terms]


def build_cap_correction(
    problem: StandardizedProblem, state: ChainState, terms: Ints
) -> LogDensity:
    """Return the log prior of ``terms`` rescaled with their scale. It is constant without a cap."""
    if (cap := state.prior_state.cap) == np.inf:
        return lambda _: 0.0
    beta, sizes = state.beta[problem.get_term_columns(terms)], problem.prior_problem.sizes[terms]
    squares = beta @ beta / (state.sigma2 * cap)
    cap_ratios = compute_uncapped_variances(state.prior_state, terms) / cap
    return lambda factor: float(sizes @ np.log1p(cap_ratios * factor**2) - squares * factor**2) / 2


def _build_beta_log_prior(problem: StandardizedProblem, state: ChainState) -> LogDensity:
    """Return the log prior when only β is rescaled, at fixed prior variances."""
    squares, count = compute_prior_squares(problem, state)
    return lambda factor: count * np.log(factor) - squares * factor**2 / 2
