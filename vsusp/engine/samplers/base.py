"""The abstract base classes of samplers and their sweep sessions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar

from vsusp.arrays import Bools, Floats
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.regression.regression import Regression
from vsusp.engine.samplers.tuning import tune_global_step
from vsusp.engine.state.batch import Batch
from vsusp.engine.state.chain import Chain, ChainState
from vsusp.engine.state.tuning import Tuning


class SweepSession(ABC):
    """A sequence of sweeps from a chain's state, which is not modified. No effects are drawn."""

    @property
    @abstractmethod
    def state(self) -> ChainState:
        """The state after the last sweep. Its arrays are valid until the next sweep."""

    @abstractmethod
    def run_sweeps(self, regression: Regression, keep: Bools) -> None:
        """Run one sweep per entry of ``keep``, recording those where it is True."""

    @abstractmethod
    def restart(self) -> None:
        """Reset to the state in which the session started."""

    @abstractmethod
    def get_draws(self) -> Batch:
        """Return the recorded draws."""


class StepwiseSession(SweepSession):
    """A session that needs no setup, defined by a transition function between states."""

    def __init__(
        self,
        start: ChainState,
        transition: Callable[[ChainState, Regression, Bools], tuple[ChainState, Batch]],
    ) -> None:
        self._start = start
        self._state = start
        self._transition = transition
        self._batches = list[Batch]()

    @property
    def state(self) -> ChainState:
        return self._state

    def run_sweeps(self, regression: Regression, keep: Bools) -> None:
        self._state, batch = self._transition(self._state, regression, keep)
        self._batches.append(batch)

    def restart(self) -> None:
        self._state = self._start

    def get_draws(self) -> Batch:
        return Batch.concatenate(self._batches)


class Sampler(ABC):
    """A transition kernel for β, the variances, σ and a component's h. Chains share an instance."""

    name: ClassVar[str]
    requirements: ClassVar[str] = ""
    """The conditions of `is_applicable`, for error messages."""
    is_independent: ClassVar[bool] = False
    """Whether the draws are independent, so that burn-in and thinning are unnecessary."""
    uses_flip_sets: ClassVar[bool] = False
    """Whether it proposes multiple-flip moves on `Tuning.flip_sets`."""
    uses_dense_algebra: ClassVar[bool] = True
    """Whether it holds all of X in double precision."""

    def __init__(self, problem: StandardizedProblem, tuning: Tuning) -> None:
        self.problem, self.tuning = problem, tuning

    @staticmethod
    def is_applicable(problem: StandardizedProblem) -> bool:
        """Whether it can sample the posterior of ``problem``."""
        return True

    @staticmethod
    def is_recommended(problem: StandardizedProblem) -> bool:
        """Whether ``sampler="auto"`` may choose it, given that it is applicable."""
        return True

    @abstractmethod
    def start_session(self, chain: Chain, n_sweeps: int, reversible: bool = False) -> SweepSession:
        """Set up a session of ``n_sweeps``. If ``reversible``, they satisfy detailed balance."""

    def choose_batch_length(self, state: ChainState) -> int:
        """Return the number of sweeps per session. `Prior.update` runs between sessions."""
        return 1

    def compute_exact_probabilities(
        self, regression: Regression
    ) -> tuple[Floats | None, Floats | None]:
        """Return the exact inclusion and model probabilities, or None where unavailable."""
        return None, None

    @classmethod
    def build_initial_tuning(cls, problem: StandardizedProblem, chains: Sequence[Chain]) -> Tuning:
        return Tuning()

    def adapt_tuning(self, chains: Sequence[Chain]) -> Tuning:
        """Return the next stage's tuning, from the statistics of ``chains`` in the last one."""
        return tune_global_step(self.tuning, chains)
