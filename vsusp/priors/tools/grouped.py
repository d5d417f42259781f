"""Grouped global-local priors: v_j = τ² g² λ_j², where the variables of a group share g²."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import attrs

from vsusp.arrays import Floats
from vsusp.priors.base import Problem, State
from vsusp.priors.tools.global_local import GlobalLocalPrior
from vsusp.priors.tools.problem import Groups


class GroupedPrior(GlobalLocalPrior):
    """The g² are independent; the engine may update each jointly with its group's coefficients."""

    @abstractmethod
    def groups(self, problem: Problem) -> Groups:
        """Return a partition that assigns every variable to a group."""

    @abstractmethod
    def log_density_group(self, variances: Any) -> Any:
        """The log density of each g², up to a constant."""

    def scaled(self, state: State, variances: Floats, problem: Problem) -> State:
        """Return ``state`` with the group variances g² set to ``variances``."""
        other = {**state.other, "group_variances": variances}
        return attrs.evolve(state, other=other, scales=variances[self.groups(problem).codes])

    def entries(self, problem: Problem) -> Mapping[str, tuple[str, ...]]:
        return {"group_variances": self.groups(problem).labels}
