"""A random intercept per group, with a half-Cauchy scale (Gelman, 2006)."""

from collections.abc import Mapping
from typing import Any, ClassVar

import attrs
import numpy as np

from vsusp.arrays import Matrix
from vsusp.components.base import Component
from vsusp.data.columns.auxiliary import ReadModes
from vsusp.data.design.design import Design
from vsusp.errors import DataError
from vsusp.likelihoods.base import Likelihood


@attrs.frozen
class RandomIntercept(Component):
    """Rows with the same value of a column share an effect u ~ N(0, σ²h), with √h half-Cauchy.

    Attributes:
        column: The column that names each row's group.
    """

    name: ClassVar[str] = "random_intercept"
    description: ClassVar[str] = "a random intercept for each group"
    citation: ClassVar[str] = (
        "Gelman, A. (2006). Prior distributions for variance parameters in hierarchical models. "
        "Bayesian Analysis 1, 515-534."
    )

    column: str

    @property
    def label(self) -> str:
        return self.column

    @property
    def reads(self) -> ReadModes:
        return {self.column: "group"}

    def check(self, design: Design, likelihood: Likelihood) -> None:
        if likelihood.has_noise and np.bincount(design.outcome.columns[self.column]).max() == 1:
            raise DataError(
                f"Every row has its own {self.column!r}, so a random intercept is not "
                "identifiable from the noise. Name a column whose labels repeat."
            )

    def loadings(self, columns: Mapping[str, Any]) -> Matrix:
        from scipy import sparse

        codes = columns[self.column]
        return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
