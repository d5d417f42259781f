"""The base class of two-group (spike-and-slab) priors, with beta-binomial inclusion."""

from abc import abstractmethod
from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Bools, Floats, Ints
from vsusp.priors.base import Problem, State
from vsusp.priors.tools.global_local import ScaledPrior


@attrs.frozen(eq=False)
class Inclusion:
    """The prior on the inclusion indicators.

    Attributes:
        fixed: Each variable's own prior probability, or NaN where it shares the rate q.
        a, b: The shared rate is q ~ Beta(a, b).
    """

    fixed: Floats
    a: float = 1.0
    b: float = 1.0

    @property
    def shared(self) -> Bools:
        return np.isnan(self.fixed)

    def log_odds_by_count(self) -> Floats:
        """Entry k: a shared-rate variable's prior log odds, given k other such inclusions."""
        count = self.shared.sum()
        others = np.arange(count)
        return np.log(self.a + others) - np.log(self.b + count - 1 - others)

    def draw_rate(self, n_included: Any, rng: Generator) -> Floats:
        """Draw q, given that ``n_included`` of the shared-rate variables are included."""
        return rng.beta(self.a + n_included, self.b + self.shared.sum() - n_included)

    def probabilities(self, rate: Floats | float) -> Floats:
        return np.where(self.shared, rate, self.fixed)


class TwoGroupPrior(ScaledPrior):
    """λ_j² is `spike` for an excluded variable, and a larger draw from the slab otherwise.

    The shared rate q is not part of the state: the samplers integrate it out or redraw it.
    """

    sparse: ClassVar[bool] = True

    @property
    def spike(self) -> float:
        """The local variance of an excluded variable; zero makes its coefficient exactly zero."""
        return 0.0

    @property
    def fixed_slab(self) -> float | None:
        """The slab's local variance if it is constant, which allows exact enumeration."""
        return None

    @abstractmethod
    def draw_slab(self, size: int, rng: Generator) -> Floats:
        """Draw ``size`` independent λ² from the slab, each above `spike`."""

    def tail_powers(self, sizes: Ints) -> Floats:
        """The exponent of the uniform multiplier of the slab variance, for terms of these sizes.

        Many coefficients identify their variance precisely, so their slab needs a heavy lower tail.
        """
        return np.zeros(len(sizes))

    def draw_slabs(self, problem: Problem, rng: Generator) -> Floats:
        """Draw each variable's λ² conditional on its inclusion."""
        excess = self.draw_slab(problem.n_variables, rng) - self.spike
        return self.spike + excess * (1 - rng.random(len(excess))) ** self.tail_powers(
            problem.sizes
        )

    @abstractmethod
    def inclusion(self, problem: Problem) -> Inclusion:
        """The prior on inclusion."""

    def draw(self, problem: Problem, rng: Generator) -> State:
        inclusion = self.inclusion(problem)
        return self.draw_at(
            inclusion.probabilities(rng.beta(inclusion.a, inclusion.b)), problem, rng
        )

    def initial(self, problem: Problem, rng: Generator) -> State:
        """Draw a random model of about two variables."""
        return self.draw_at(2 / (problem.n_variables + 2), problem, rng)

    def draw_at(self, probabilities: Floats | float, problem: Problem, rng: Generator) -> State:
        """Draw a state from the prior, given the inclusion ``probabilities``."""
        included = rng.random(problem.n_variables) < probabilities
        local = np.where(included, self.draw_slabs(problem, rng), self.spike)
        return State(local, self.draw_global(rng))
