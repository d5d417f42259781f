"""The grouped horseshoe prior (Xu, Schmidt, Makalic, Qian and Hopper, 2016)."""

from functools import lru_cache
from typing import Any, ClassVar, Self

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.errors import OptionError, format_names, suggest_name
from vsusp.options import make_validator
from vsusp.priors.base import Effects, Problem, State
from vsusp.priors.horseshoe import Horseshoe
from vsusp.priors.moves import draw_half_cauchy_squared, log_half_cauchy_squared, walk_variances
from vsusp.priors.tools.global_local import LINK_CAP
from vsusp.priors.tools.grouped import GroupedPrior
from vsusp.priors.tools.problem import Groups


@attrs.frozen(kw_only=True)
class GroupedHorseshoe(Horseshoe, GroupedPrior):
    """β_j ~ N(0, σ²τ²g²λ_j²), where the variables of a group share g ~ half-Cauchy(0, 1).

    Ungrouped variables form one additional group. `HalfCauchyScaled` describes the other options.

    Attributes:
        by: The column of the annotations that holds each variable's group, if there are several.
    """

    name: ClassVar[str] = "grouped_horseshoe"
    description: ClassVar[str] = (
        "a grouped horseshoe prior, which shrinks whole groups of small effects hard and leaves "
        "large effects nearly untouched"
    )
    citation: ClassVar[str] = (
        "Xu, Z., Schmidt, D. F., Makalic, E., Qian, G. and Hopper, J. L. (2016). Bayesian grouped "
        "horseshoe regression with application to additive models. AI 2016: Advances in "
        "Artificial Intelligence, 229-240."
    )
    needs: ClassVar[frozenset[str]] = frozenset({"annotations"})

    by: str | None = attrs.field(
        default=None,
        validator=make_validator(lambda value: isinstance(value, str), "a column's name"),
    )

    def resolve(self, problem: Problem) -> Self:
        columns = [*problem.groups, *problem.annotations]
        choices = [self.by] if self.by else list(problem.groups) or columns
        if len(choices) > 1:
            message = (
                f"The annotations have {format_names(choices)}. Set `by` to the one with groups."
            )
            raise OptionError(message, option="by")
        if (by := choices[0]) not in columns:
            message = f"by is {by!r}, which the annotations lack. {suggest_name(by, columns)}"
            raise OptionError(message, option="by")
        if by in problem.annotations and np.nanmax(problem.annotations[by] % 1, initial=0) > 0:
            message = f"The annotation {by!r} holds fractions, but groups need labels or codes."
            raise OptionError(message, option="by")
        return attrs.evolve(super().resolve(problem), by=by)

    def groups(self, problem: Problem) -> Groups:
        return _build_groups(problem, self.by)

    def log_density_group(self, variances: Any) -> Any:
        return log_half_cauchy_squared(variances)

    def link_cap(self, problem: Problem) -> float:
        return LINK_CAP

    def draw(self, problem: Problem, rng: Generator) -> State:
        variances = draw_half_cauchy_squared(len(self.groups(problem).labels), rng)
        return self.scaled(super().draw(problem, rng), variances, problem)

    def initial(self, problem: Problem, rng: Generator) -> State:
        """Start with every g² near 1, so that τ² alone sets the number of unshrunk variables."""
        variances = rng.lognormal(size=len(self.groups(problem).labels))
        return self.scaled(super().initial(problem, rng), variances, problem)

    def update(self, state: State, effects: Effects, problem: Problem, rng: Generator) -> State:
        assert state.scales is not None
        rescaled = Effects(effects.squares / state.scales, effects.sizes)
        updated = super().update(state, rescaled, problem, rng)
        return self._update_centered(
            attrs.evolve(state, local=updated.local, tau2=updated.tau2), problem, rng
        )

    def update_capped(
        self, state: State, effects: Effects, problem: Problem, rng: Generator
    ) -> State:
        return self._update_centered(
            super().update_capped(state, effects, problem, rng), problem, rng
        )

    def _update_centered(self, state: State, problem: Problem, rng: Generator) -> State:
        """Metropolis updates of each g², and then τ², in the centred parameterisation.

        They hold g²λ², and then τ²g², fixed, so no variance changes. Conditional on λ² instead,
        a group's many coefficients would constrain its g² far more tightly.
        """
        assert state.scales is not None
        groups, variances = self.groups(problem), state.other["group_variances"]
        products, counts = state.local * state.scales, np.bincount(groups.codes)

        def log_target_groups(variances: Floats) -> Floats:
            local_terms = np.bincount(groups.codes, np.log1p(products / variances[groups.codes]))
            return log_half_cauchy_squared(variances) - counts / 2 * np.log(variances) - local_terms

        variances = walk_variances(
            variances, log_target_groups, 6 / np.sqrt(1 + counts), rng, steps=4
        )
        local, group_products = products / variances[groups.codes], variances * state.tau2

        def log_target_global(tau2: Floats) -> Floats:
            group_terms = log_half_cauchy_squared(group_products / tau2).sum() - len(
                group_products
            ) * np.log(tau2)
            return self.log_density_global(tau2) + group_terms

        step_size = 6 / np.sqrt(1 + len(group_products))
        (tau2,) = walk_variances(np.array([state.tau2]), log_target_global, step_size, rng, steps=2)
        return self.scaled(
            attrs.evolve(state, local=local, tau2=tau2), group_products / tau2, problem
        )


@lru_cache(maxsize=2)
def _build_groups(problem: Problem, by: str) -> Groups:
    groups = problem.groups.get(by) or Groups.of(problem.annotations[by])
    if groups.codes.min() >= 0:
        return groups
    return Groups((*groups.labels, "(none)"), groups.codes % (len(groups.labels) + 1))
