"""The prior protocol: normal scale mixtures β_j ~ N(0, σ² v_j), with a prior on the variances v."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats, Ints
from vsusp.priors.tools.problem import Problem


@attrs.frozen(eq=False)
class Effects:
    """Sufficient statistics of the coefficients: each variable's Σ (β/σ)² and number of terms."""

    squares: Floats
    sizes: Ints


@attrs.frozen(eq=False)
class State:
    """The current values of a prior's hyperparameters in one chain.

    Attributes:
        local: Each variable's local variance λ².
        tau2: The global variance τ².
        cap: A soft upper bound c² on the variances: 1/v = 1/(τ²λ²) + 1/c².
        other: Any further parameters, each a scalar or a vector. They are stored and diagnosed
            with the draws.
        scales: A multiplier of each variable's λ², such as its group's variance.
        log_odds: Under a two-group prior, each variable's current log odds of inclusion, where
            they depend on the state.
    """

    local: Floats
    tau2: float = 1.0
    cap: float = np.inf
    other: Mapping[str, Any] = attrs.field(factory=dict)
    scales: Floats | None = None
    log_odds: Floats | None = None

    def variances(self) -> Floats:
        uncapped = self.tau2 * (self.local if self.scales is None else self.local * self.scales)
        return uncapped if self.cap == np.inf else uncapped / (1 + uncapped / self.cap)


class Prior(ABC):
    """A prior for the block sampler. Subclasses are frozen attrs classes of their options.

    `GlobalLocalPrior` and `TwoGroupPrior` are simpler to implement and support the fast sampler.
    """

    name: ClassVar[str]
    sparse: ClassVar[bool] = False
    """Whether most variances are near zero, in which case the fast sampler is preferred."""
    needs: ClassVar[frozenset[str]] = frozenset()
    """The required structure of the `Problem`: "annotations" (including groups), "interactions"."""
    reported: ClassVar[tuple[str, ...]] = ()
    """The parameters in `State.other` that a fit's summary lists."""

    @property
    def is_fixed(self) -> bool:
        """Whether the state is constant, so that a Gaussian fit needs no Markov chain."""
        return False

    @property
    def over_background(self) -> bool:
        """Whether a model with this prior has the `Background` component by default."""
        return False

    def resolve(self, problem: Problem) -> Self:
        """Return this prior with every data-dependent default set."""
        return self

    def entries(self, problem: Problem) -> Mapping[str, tuple[str, ...]]:
        """Labels for the entries of the vectors in `State.other`. By default they are numbered."""
        return {}

    def link_cap(self, problem: Problem) -> float:
        """The soft upper bound c² on the variances without a noise scale; infinite for no bound.

        Under separation the likelihood does not bound the coefficients, and the horseshoe
        posterior has no mean. With a finite bound, `update_capped` is called instead of `update`.
        """
        return np.inf

    def update_capped(
        self, state: State, effects: Effects, problem: Problem, rng: Generator
    ) -> State:
        """As `update`, under the bound that `link_cap` returned."""
        raise NotImplementedError

    @abstractmethod
    def draw(self, problem: Problem, rng: Generator) -> State:
        """Draw a state from the prior."""

    def initial(self, problem: Problem, rng: Generator) -> State:
        """Draw a chain's initial state."""
        return self.draw(problem, rng)

    @abstractmethod
    def update(self, state: State, effects: Effects, problem: Problem, rng: Generator) -> State:
        """Apply an MCMC transition that leaves p(state | coefficients) invariant."""
