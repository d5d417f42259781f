"""The variance component protocol: a term Lu in η, where u ~ N(0, σ²h I) and h is learned."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from vsusp.arrays import Floats, Matrix
from vsusp.data.columns.auxiliary import ReadModes
from vsusp.data.design.design import Design
from vsusp.likelihoods.base import Likelihood
from vsusp.priors.base import Problem
from vsusp.priors.moves import log_half_cauchy_squared


class Component:
    """Random effects that share one variance. Subclasses are frozen attrs classes of options.

    Only `loadings` must be implemented. The engine marginalises the effects during variable
    selection, draws them afterwards, and learns their variance ratio h.
    """

    name: ClassVar[str]
    absent: ClassVar[float] = 0.0
    """The prior probability that h is exactly zero."""
    on_predictors: ClassVar[bool] = False
    """Whether L is the standardised candidate matrix / √p, so that u adds to the coefficients."""

    @property
    def label(self) -> str:
        """The component's name in results, which must be unique within a model."""
        return self.name

    @property
    def reads(self) -> ReadModes:
        """The table's columns that `loadings` gets, each as a "number", a "category" or a "group".

        They are excluded from the predictors. Labels are encoded as 0, 1, …, with further codes
        for those unseen in training. A group is a category that new rows may omit.
        """
        return {}

    def check(self, design: Design, likelihood: Likelihood) -> None:
        """Raise an error if this component is not identifiable from ``design``."""

    def loadings(self, columns: Mapping[str, Any]) -> Matrix:
        """The random-effects design matrix L, dense or sparse, with axes (row, effect)."""
        raise NotImplementedError

    def log_density_ratio(self, ratio: Floats) -> Floats:
        """The log prior density of h, up to a constant. By default √h is standard half-Cauchy."""
        return log_half_cauchy_squared(ratio)

    def largest_ratio(self, problem: Problem) -> float:
        """The upper bound of h. On a link scale, the likelihood has none under separation."""
        return 1e8 if problem.has_noise else 5.0**2

    def most_freedom(self, problem: Problem) -> float:
        """The maximum effective degrees of freedom of the effects, which also truncates h."""
        return np.inf
