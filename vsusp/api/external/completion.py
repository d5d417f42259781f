"""Sample the parameters that external draws lack from their conditional posterior given β."""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np
from numpy.random import Generator

from vsusp._utils.metropolis import accept_proposal
from vsusp.arrays import Floats, split_blocks
from vsusp.data.columns.outcome import Outcome
from vsusp.data.design.design import Design
from vsusp.likelihoods.base import Fitted, Likelihood, Units
from vsusp.model.model import NoisePrior
from vsusp.posterior.draws import CoefficientDraws

_SWEEPS_PER_DRAW, _BURNIN = 10, 200
_NOISE_PRIOR = NoisePrior()

State = Mapping[str, Any]


def draw_missing_parameters(
    draws: CoefficientDraws,
    supplied: Mapping[str, Floats],
    design: Design,
    likelihood: Likelihood,
    rng: Generator,
) -> dict[str, Floats]:
    """Return pooled draws of ``intercept``, ``sigma2`` and the likelihood's parameters.

    Those not in ``supplied`` are sampled given each draw of β, under a flat prior on the intercept
    α and the default weak prior on σ². For a Gaussian outcome the draws are exact. Otherwise each
    takes a few Metropolis-within-Gibbs sweeps, warm-started from the previous draw.
    """
    outcome, units = design.outcome, likelihood.units(design.outcome)
    initial = likelihood.initial(outcome, rng)
    if supplied.keys() >= {"intercept", "sigma2", *initial}:
        return dict(supplied)
    sweep = _run_exact_sweep if likelihood.conjugate and not initial else _run_metropolis_sweep
    state: State
    state, centered_intercept = {"sigma2": units.scale**2, **initial}, units.center
    completed: list[State] = []
    for index, linear in enumerate(_iter_linear_predictors(draws, design)):
        fixed = {name: values[index] for name, values in supplied.items()}
        # The intercept at the centre of the data changes little from one draw to the next.
        state = {**state, "intercept": centered_intercept - linear.mean(), **fixed}
        conditional = _ConditionalPosterior(
            likelihood, outcome, units, linear + outcome.offset, fixed
        )
        for _ in range(1 if sweep is _run_exact_sweep else _SWEEPS_PER_DRAW if index else _BURNIN):
            state = sweep(conditional, state, rng)
        centered_intercept = state["intercept"] + linear.mean()
        completed.append(state)
    return {name: np.array([draw[name] for draw in completed], float) for name in state}


@attrs.frozen(eq=False)
class _ConditionalPosterior:
    """The quantities conditioned on at one draw. ``linear`` is η without the intercept."""

    likelihood: Likelihood
    outcome: Outcome
    units: Units
    linear: Floats
    fixed: State

    def build_fitted(self, state: State) -> Fitted:
        parameters = {
            name: value for name, value in state.items() if name not in ("intercept", "sigma2")
        }
        return Fitted(self.linear + state["intercept"], np.sqrt(state["sigma2"]), parameters)

    def compute_log_density(self, state: State) -> float:
        """Return the unnormalised log posterior density of (α, log σ²)."""
        sigma2 = state["sigma2"] / self.units.scale**2
        log_prior = -_NOISE_PRIOR.shape * np.log(sigma2) - _NOISE_PRIOR.scale / sigma2
        return self.likelihood.log_kernel(self.outcome, self.build_fitted(state)).sum() + log_prior


def _run_exact_sweep(conditional: _ConditionalPosterior, state: State, rng: Generator) -> State:
    """With residuals r, σ² ~ IG(a + (n − 1)/2, b + Σ ω (r − r̄)² / 2) and α ~ N(r̄, σ² / Σ ω)."""
    z, weights = conditional.likelihood.augment(
        conditional.outcome, conditional.build_fitted(state), rng
    )
    residuals = z - conditional.linear
    draws_intercept = "intercept" not in conditional.fixed
    sigma2 = state["sigma2"]
    center = weights @ residuals / weights.sum() if draws_intercept else state["intercept"]
    if "sigma2" not in conditional.fixed:
        rate = (
            _NOISE_PRIOR.scale * conditional.units.scale**2
            + weights @ (residuals - center) ** 2 / 2
        )
        sigma2 = rate / rng.gamma(_NOISE_PRIOR.shape + (len(z) - draws_intercept) / 2)
    intercept = rng.normal(center, np.sqrt(sigma2 / weights.sum())) if draws_intercept else center
    return {"intercept": intercept, "sigma2": sigma2}


def _run_metropolis_sweep(
    conditional: _ConditionalPosterior, state: State, rng: Generator
) -> State:
    """Update the likelihood's parameters, then α and log σ² by random-walk Metropolis."""
    if (fitted := conditional.build_fitted(state)).parameters.keys() - conditional.fixed.keys():
        updated = conditional.likelihood.update(conditional.outcome, fitted, rng)
        state = {**state, **updated, **conditional.fixed}
    free_names = [name for name in ("intercept", "sigma2") if name not in conditional.fixed]
    log_density = conditional.compute_log_density(state) if free_names else 0.0
    for name in free_names:
        # The step size is random, since ``units`` only approximates the posterior sd.
        step = (
            np.exp(rng.uniform(0.5, 2)) * rng.standard_normal() / np.sqrt(len(conditional.outcome))
        )
        if name == "intercept":
            value = state[name] + step * np.sqrt(state["sigma2"] / conditional.units.information)
        else:
            value = state[name] * np.exp(step)
        proposed = {**state, name: value}
        proposed_density = conditional.compute_log_density(proposed)
        if accept_proposal(proposed_density - log_density, rng):
            state, log_density = proposed, proposed_density
    return state


def _iter_linear_predictors(draws: CoefficientDraws, design: Design) -> Iterator[Floats]:
    for block in split_blocks(draws.n_pooled, len(design.outcome)):
        yield from CoefficientDraws(draws.matrix[block], 1).linear(design.X)
