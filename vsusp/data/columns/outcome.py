"""The response, with its weights, offset and auxiliary columns."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, Self

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.data.tables.value_labels import LabelledValue

type OutcomeKind = Literal[
    "continuous", "binary", "binomial", "count", "ordinal", "survival", "multivariate", "other"
]
"""The last two are a plugin's unspecified responses, of several columns and of one."""


@attrs.frozen(eq=False, slots=False)
class Outcome:
    """A numerically encoded response.

    Attributes:
        y: Shape (n,), or one column for each part of (time, event), (start, stop, event) or
            (successes, trials).
        names: The name of each column of ``y``.
        labels: For a categorical response, the label of each code 0, 1, … in ``y``
            (in its last column, for a pair).
        weights: Precision weights: row i has noise variance σ² / weights[i].
        offset: A known term of the linear predictor.
        rows: Each row's number in the user's table, counted from 1, for messages.
        columns: The auxiliary columns that a component or likelihood reads, by name.
        ordered: Whether the labels were declared as ordinal.
        weights_are: "counts" or "relative" if the user specified it, or "unclear" for integer
            weights that do not look like frequency weights.
        labelled_values: For ``labels`` from a Stata or SPSS file, their codes. These are not stored
            with a fit, so `Likelihood.resolve` records what they imply in the likelihood's options.
        kind: What the prepared response is, from `Likelihood.classify_outcome`. Before that, it is
            None, or "binomial" if a formula's ``cbind`` declares it.
    """

    y: Floats
    names: tuple[str, ...] = ("y",)
    labels: tuple[Any, ...] = ()
    weights: Floats = attrs.field(
        default=attrs.Factory(lambda self: np.ones(len(self.y)), takes_self=True)
    )
    offset: Floats = attrs.field(
        default=attrs.Factory(lambda self: np.zeros(len(self.y)), takes_self=True)
    )
    rows: Any = attrs.field(
        default=attrs.Factory(lambda self: np.arange(1, len(self.y) + 1), takes_self=True)
    )
    columns: Mapping[str, Any] = attrs.field(factory=dict)
    ordered: bool = False
    weights_are: str | None = None
    labelled_values: Mapping[str, LabelledValue] = attrs.field(factory=dict)
    kind: OutcomeKind | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def column_count(self) -> int:
        return self.y.shape[1] if self.y.ndim == 2 else 1

    def get_column(self, index: int) -> Floats:
        return self.y[:, index] if self.y.ndim == 2 else self.y

    @property
    def start(self) -> Floats | None:
        """A survival outcome's entry times; None without left truncation."""
        return self.y[:, 0] if self.column_count == 3 else None

    @property
    def time(self) -> Floats:
        """A survival outcome's event or censoring times."""
        return self.y[:, -2]

    @property
    def status(self) -> Floats:
        """A survival outcome's event indicator: 1 for an event, 0 for a censored time."""
        return self.y[:, -1]

    @property
    def successes(self) -> Floats:
        """A binary or binomial outcome's number of successes."""
        return self.get_column(0)

    @cached_property
    def trials(self) -> Floats:
        """A binomial outcome's number of trials; ones for a binary outcome."""
        return self.y[:, 1] if self.column_count == 2 else np.ones(len(self))

    @cached_property
    def unique_values(self) -> tuple[Floats, Ints]:
        """The sorted unique values of ``y``, and each row's index into them."""
        return np.unique(self.y, return_inverse=True)

    @cached_property
    def cache(self) -> dict[Any, Any]:
        """A likelihood's precomputed values for these rows, such as their sort order."""
        return {}

    @cached_property
    def has_weights(self) -> bool:
        return bool((self.weights != 1).any())

    def apply_weights(self, values: Floats) -> Floats:
        """Multiply ``values`` by the row weights; no copy is made if all weights are 1."""
        return values * self.weights if self.has_weights else values

    def subset(self, rows: Any) -> Self:
        return attrs.evolve(
            self,
            y=self.y[rows],
            weights=self.weights[rows],
            offset=self.offset[rows],
            rows=self.rows[rows],
            columns={name: values[rows] for name, values in self.columns.items()},
        )
