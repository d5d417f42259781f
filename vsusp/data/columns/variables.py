"""The mapping between a design's columns and its variables."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from vsusp.arrays import Bools, Floats, Ints
from vsusp.errors import OptionError, suggest_name


def find_duplicates(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


@attrs.frozen(eq=False)
class Annotations:
    """Prior information on each variable.

    Attributes:
        names: The name of each annotation.
        values: Shape (variable, annotation), with NaN where missing.
        levels: The labels of each categorical annotation, whose ``values`` are level codes.
    """

    names: tuple[str, ...]
    values: Floats
    levels: Mapping[str, tuple[str, ...]]


@attrs.frozen(eq=False, slots=False)
class Variables:
    """The units of selection. Each is one column or, like a factor, several adjacent columns.

    Attributes:
        names: One name per variable, as the user typed it.
        feature_names: One name per column.
        sizes: The number of columns of each variable.
        always: Whether each variable is always included, without shrinkage.
        parents: For an interaction, the names of the variables that it is built from.
        annotations: Prior information on each variable, for an annotation-informed prior.
    """

    names: tuple[str, ...]
    feature_names: tuple[str, ...]
    sizes: Ints
    always: Bools
    parents: Mapping[str, tuple[str, ...]] = attrs.field(factory=dict)
    annotations: Annotations | None = None

    @classmethod
    def from_columns(cls, names: Sequence[str]) -> Self:
        """One variable for each column."""
        count = len(names)
        return cls(tuple(names), tuple(names), np.ones(count, np.int64), np.zeros(count, bool))

    def mark_always(self, names: Sequence[str], option: str = "always") -> Self:
        """A copy in which the named variables are always included."""
        if not names:
            return self
        always = self.always.copy()
        always[self.find_indices(names, option)] = True
        return attrs.evolve(self, always=always)

    def subset(self, indices: Ints) -> Self:
        """The variables at ``indices``, without parents or annotations."""
        names = tuple(self.names[index] for index in indices)
        features = tuple(self.feature_names[index] for index in self.get_columns(indices))
        return type(self)(names, features, self.sizes[indices], self.always[indices])

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def starts(self) -> Ints:
        """The index of each variable's first column."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def variable_indices(self) -> Ints:
        """The variable index of each column."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def get_columns(self, variables: Iterable[int]) -> Ints:
        """The column indices of ``variables``, in the order given."""
        indices = np.fromiter(variables, np.int64)
        sizes = self.sizes[indices]
        return np.repeat(self.starts[indices] - np.cumsum(sizes) + sizes, sizes) + np.arange(
            sizes.sum()
        )

    def prepend_always(self, variables: Iterable[int] = ()) -> Ints:
        """The indices of the always-included variables, followed by the other ``variables``."""
        others = [variable for variable in variables if not self.always[variable]]
        return np.array([*np.flatnonzero(self.always), *others], np.int64)

    def total(self, by_column: Any) -> Any:
        """Sum the last axis of a dense array over each variable's columns."""
        if len(self.names) == len(self.feature_names):
            return by_column
        return np.add.reduceat(by_column, self.starts, axis=-1)

    def find_indices(self, names: Iterable[str], option: str) -> Ints:
        """The indices of the named variables. The error for an unknown name cites ``option``."""
        index_by_name = {name: index for index, name in enumerate(self.names)}
        indices = []
        for name in map(str, names):
            if name not in index_by_name:
                raise OptionError(
                    f"{option} names {name!r}, which is not a predictor. "
                    + suggest_name(name, self.names),
                    option=option,
                )
            indices.append(index_by_name[name])
        return np.array(indices, np.int64)
