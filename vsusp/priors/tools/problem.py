"""The dimensions and structure of the data on which a prior may depend."""

from collections.abc import Mapping
from typing import Any, Self

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.data.columns.variables import Variables
from vsusp.errors import OptionError, PluginError, suggest_name
from vsusp.registry import get_plugin_name

_REMEDIES = {
    "annotations": "Pass `annotations`, a table with a row for each variable.",
    "interactions": "Write some in a formula, such as 'y ~ .^2' for every pair.",
}


@attrs.frozen(eq=False)
class Groups:
    """A partition of the variables into groups.

    Attributes:
        labels: The name of each group; none is empty.
        codes: Each variable's index in ``labels``, or -1 where it has no group.
    """

    labels: tuple[str, ...]
    codes: Ints

    @classmethod
    def of(cls, values: Floats, levels: tuple[str, ...] = ()) -> Self:
        """Build one group per distinct value. If ``levels`` is given, ``values`` index into it."""
        is_observed, codes = ~np.isnan(values), np.full(len(values), -1)
        distinct, codes[is_observed] = np.unique(values[is_observed], return_inverse=True)
        return cls(tuple(levels[int(x)] if levels else f"{x:.15g}" for x in distinct), codes)


@attrs.frozen(eq=False)
class Problem:
    """The properties of the data on which a prior may depend, for the shrunk variables only.

    Attributes:
        names: The name of each variable.
        sizes: The number of coefficients that share each variable's variance.
        n_observations: The number of rows.
        information: The Fisher information about one coefficient, in units of 1/σ²: n for
            standardised predictors and a Gaussian outcome, less for a binary one.
        has_noise: False where σ is fixed at 1, so that v is a variance on the link scale.
        left_out: Variables that the prior does not cover: those in ``always``, or constant.
        annotations: Each numeric column of the user's annotations, by name: a value for each
            variable, or NaN where it has none.
        groups: Each categorical column of the annotations, by name.
        parents: The indices of each interaction's parent variables, by its own index. Parents
            in ``left_out`` are omitted.
    """

    names: tuple[str, ...]
    sizes: Ints
    n_observations: int
    information: float
    has_noise: bool = True
    left_out: tuple[str, ...] = ()
    annotations: Mapping[str, Floats] = attrs.field(factory=dict)
    groups: Mapping[str, Groups] = attrs.field(factory=dict)
    parents: Mapping[int, tuple[int, ...]] = attrs.field(factory=dict)

    @classmethod
    def of(cls, variables: Variables, covered: Ints, **facts: Any) -> Self:
        """Build the problem for the ``variables`` at the indices ``covered``."""
        names = np.array(variables.names, object)
        annotations, groups = dict[str, Floats](), dict[str, Groups]()
        if (table := variables.annotations) is not None:
            for name, values in zip(table.names, table.values[covered].T, strict=True):
                if name in table.levels:
                    groups[name] = Groups.of(values, table.levels[name])
                else:
                    annotations[name] = values.copy()
        indices = (
            {name: index for index, name in enumerate(names[covered])} if variables.parents else {}
        )
        parents = {
            indices[child]: tuple(indices[name] for name in parent_names if name in indices)
            for child, parent_names in variables.parents.items()
            if child in indices
        }
        return cls(
            names=tuple(names[covered]),
            sizes=variables.sizes[covered],
            left_out=tuple(np.delete(names, covered)),
            annotations=annotations,
            groups=groups,
            parents=parents,
            **facts,
        )

    @property
    def n_variables(self) -> int:
        return len(self.names)

    def require(self, prior: Any) -> None:
        """Raise an error if this problem lacks any structure in ``prior.needs``."""
        available = {"annotations": self.annotations or self.groups, "interactions": self.parents}
        for requirement in sorted(prior.needs):
            if requirement not in available:
                hint = suggest_name(requirement, available)
                raise PluginError(
                    f"The prior {get_plugin_name(prior)!r} needs {requirement!r}. {hint}"
                )
            if not available[requirement]:
                raise OptionError(
                    f"The prior {get_plugin_name(prior)!r} needs {requirement}. "
                    f"{_REMEDIES[requirement]}"
                )
