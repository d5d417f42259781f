"""A random effect with a known kinship covariance: the animal model (Henderson, 1975)."""

from collections.abc import Mapping
from typing import Any, ClassVar

import attrs
import numpy as np

from vsusp.arrays import Floats
from vsusp.components.base import Component
from vsusp.data.columns.auxiliary import ReadModes
from vsusp.data.design.design import Design
from vsusp.data.grouping.kinship import KINSHIP
from vsusp.errors import DataError
from vsusp.likelihoods.base import Likelihood


@attrs.frozen(eq=False)
class Kinship(Component):
    """Effects whose covariance is σ²hK, for a given K that is scaled to a mean diagonal of 1.

    Attributes:
        root: R with orthogonal columns, such that K = RR'. It is computed from ``kinship``.
    """

    name: ClassVar[str] = "kinship"
    description: ClassVar[str] = "a random effect whose covariance is a given kinship matrix"
    citation: ClassVar[str] = (
        "Henderson, C. R. (1975). Best linear unbiased estimation and prediction under a "
        "selection model. Biometrics 31, 423-447."
    )

    root: Floats = attrs.field(repr=False)

    @property
    def reads(self) -> ReadModes:
        return {KINSHIP: "group"}

    def check(self, design: Design, likelihood: Likelihood) -> None:
        variances, indices = np.sum(self.root**2, axis=0), design.outcome.columns[KINSHIP]
        is_identity = len(variances) == len(self.root) and np.ptp(variances) < 1e-6 * variances[0]
        if likelihood.has_noise and is_identity and np.bincount(indices).max() == 1:
            raise DataError(
                "The kinship matrix is proportional to the identity, so its variance is not "
                "identifiable from the noise variance. Leave `kinship` unset.",
                option="kinship",
            )

    def loadings(self, columns: Mapping[str, Any]) -> Floats:
        """Build L from each row's index in K, or from its kinship with every individual in K.

        The last column, 0 in training, is a new individual's conditional sd given those in K.
        """
        values, (count, rank) = columns[KINSHIP], self.root.shape
        variances = np.einsum("ij,ij->j", self.root, self.root)
        scale = np.sqrt(variances.sum() / count)
        loadings = np.zeros((len(values), rank + 1))
        is_new = np.ones(len(values), bool) if values.ndim == 2 else values >= count
        if values.ndim == 2:
            loadings[:, :-1] = values @ self.root / variances / scale
        else:
            loadings[~is_new, :-1] = self.root[values[~is_new]] / scale
        loadings[is_new, -1] = np.sqrt(np.maximum(1 - np.sum(loadings[is_new] ** 2, axis=1), 0))
        return loadings
