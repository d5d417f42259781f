"""The base class of spike-and-slab priors with learned, variable-specific inclusion odds."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import attrs
from numpy.random import Generator

from vsusp.arrays import Bools, Floats
from vsusp.errors import OptionError
from vsusp.priors.base import Effects, Problem, State
from vsusp.priors.spike_slab import SpikeSlab
from vsusp.registry import get_plugin_name

Parameters = Mapping[str, Any]


@attrs.frozen(kw_only=True)
class LearnedOdds(SpikeSlab):
    """A spike-and-slab whose inclusion indicators are independent given custom hyperparameters.

    These are named scalars or vectors, and are stored with the draws. The slab and its options
    are those of `SpikeSlab`.
    """

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.prior_inclusion is not None:
            raise OptionError(
                f"The prior {get_plugin_name(self)!r} learns each variable's probability of "
                "inclusion, so it cannot take prior_inclusion.",
                option="prior_inclusion",
            )

    @abstractmethod
    def draw_parameters(self, problem: Problem, rng: Generator) -> Parameters:
        """Draw the hyperparameters from their prior."""

    @abstractmethod
    def log_odds(self, parameters: Parameters, problem: Problem) -> Floats:
        """Each variable's prior log odds of inclusion."""

    @abstractmethod
    def update_parameters(
        self, parameters: Parameters, included: Bools, problem: Problem, rng: Generator
    ) -> Parameters:
        """Apply an MCMC transition that leaves p(parameters | included) invariant."""

    @property
    def fixed_slab(self) -> None:
        """None, because exact enumeration cannot marginalise the hyperparameters."""

    def draw(self, problem: Problem, rng: Generator) -> State:
        parameters = self.draw_parameters(problem, rng)
        log_odds = self.log_odds(parameters, problem)
        included = rng.logistic(size=problem.n_variables) < log_odds
        state = self.draw_at(included.astype(float), problem, rng)
        return attrs.evolve(state, other=parameters, log_odds=log_odds)

    def initial(self, problem: Problem, rng: Generator) -> State:
        """Draw a sparse model, and update the hyperparameters once conditional on it."""
        state = attrs.evolve(
            super().initial(problem, rng), other=self.draw_parameters(problem, rng)
        )
        return self.update_odds(state, problem, rng)

    def update(self, state: State, effects: Effects, problem: Problem, rng: Generator) -> State:
        return self.update_odds(super().update(state, effects, problem, rng), problem, rng)

    def update_odds(self, state: State, problem: Problem, rng: Generator) -> State:
        """The part of `update` that the fast sampler also calls every few sweeps."""
        parameters = self.update_parameters(state.other, state.local > 0, problem, rng)
        return attrs.evolve(state, other=parameters, log_odds=self.log_odds(parameters, problem))
