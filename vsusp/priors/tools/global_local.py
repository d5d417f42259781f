"""Global-local shrinkage priors: v_j = τ² λ_j², with i.i.d. local variances λ_j²."""

from abc import abstractmethod
from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.priors.base import Effects, Prior, Problem, State
from vsusp.priors.moves import MIN_VARIANCE, update_variances

LINK_CAP = 5.0**2
"""The bound c², far above any plausible effect of a standardised predictor on a link scale."""


class ScaledPrior(Prior):
    """A prior whose global variance τ² the engine may update. Without overrides, τ² is 1."""

    def draw_global(self, rng: Generator) -> float:
        """Draw τ² from its prior."""
        return 1.0

    def log_density_global(self, tau2: Floats) -> Floats | None:
        """The log density of τ², up to a constant; None where τ² is fixed."""
        return None

    @property
    def learns_global(self) -> bool:
        return self.log_density_global(np.ones(1)) is not None

    def update_global(self, state: State, effects: Effects, rng: Generator) -> State:
        """Metropolis update of τ², given the local variances and the coefficients."""
        if not self.learns_global:
            return state
        is_nonzero = state.local > 0
        squares = np.sum(
            effects.squares[is_nonzero] / _scale_local(state)[is_nonzero], keepdims=True
        )
        size = np.sum(effects.sizes[is_nonzero], keepdims=True)

        def log_prior(tau2: Floats) -> Floats:
            log_density = self.log_density_global(tau2)
            assert log_density is not None
            return log_density + _compute_log_cap_factors(state, effects, tau2=tau2).sum()

        tau2 = update_variances(np.array([state.tau2]), squares, size, log_prior, rng)
        return attrs.evolve(state, tau2=float(tau2[0]))


class GlobalLocalPrior(ScaledPrior):
    """Subclasses implement the sampler and log density of λ², and of τ² if it is learned."""

    sparse: ClassVar[bool] = True

    @abstractmethod
    def draw_local(self, size: int, rng: Generator) -> Floats:
        """Draw ``size`` independent λ² from the prior."""

    @abstractmethod
    def log_density_local(self, local: Floats) -> Floats:
        """The log density of λ², with its normalising constant."""

    def draw(self, problem: Problem, rng: Generator) -> State:
        local = np.maximum(self.draw_local(problem.n_variables, rng), MIN_VARIANCE)
        return State(local, self.draw_global(rng))

    def initial(self, problem: Problem, rng: Generator) -> State:
        """Draw from the prior, and reduce τ² so that only a few variables are unshrunk."""
        state = self.draw(problem, rng)
        if not self.learns_global:
            return state
        fifth_largest = np.sort(state.local)[-min(5, problem.n_variables)]
        sparse_tau2 = rng.lognormal() / (problem.information * fifth_largest)
        tau2 = np.array([min(state.tau2, sparse_tau2)])
        in_support = np.isfinite(self.log_density_global(tau2))  # type: ignore[arg-type]
        return attrs.evolve(state, tau2=float(tau2[0])) if in_support.all() else state

    def update(self, state: State, effects: Effects, problem: Problem, rng: Generator) -> State:
        """Metropolis updates that need only the densities. Override with Gibbs updates if known."""
        return self.update_capped(state, effects, problem, rng)

    def link_cap(self, problem: Problem) -> float:
        """No bound if the prior has further parameters, which `update_capped` does not update."""
        state = self.draw(problem, np.random.default_rng(0))
        return np.inf if state.other or state.cap < np.inf else LINK_CAP

    def update_capped(
        self, state: State, effects: Effects, problem: Problem, rng: Generator
    ) -> State:
        def log_prior(local: Floats) -> Floats:
            return self.log_density_local(local) + _compute_log_cap_factors(
                state, effects, local=local
            )

        squares = effects.squares / (state.tau2 * _scale_local(state, local=1.0))
        local = update_variances(state.local, squares, effects.sizes, log_prior, rng)
        return self.update_global(attrs.evolve(state, local=local), effects, rng)


def _scale_local(state: State, local: Any = None) -> Any:
    local = state.local if local is None else local
    return local if state.scales is None else local * state.scales


def _compute_log_cap_factors(
    state: State, effects: Effects, local: Any = None, tau2: Any = None
) -> Floats:
    """The log of √(1 + τ²λ²/c²) per coefficient, the cap's factor in the conditional density."""
    if state.cap == np.inf:
        return np.zeros(1)
    tau2 = state.tau2 if tau2 is None else tau2
    return effects.sizes / 2 * np.log1p(_scale_local(state, local) * (tau2 / state.cap))
