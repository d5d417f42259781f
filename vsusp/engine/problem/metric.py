"""The Fisher information of the linear predictor, as a diagonal matrix with a low-rank downdate."""

from typing import Self

import attrs
import numpy as np

from vsusp.arrays import Floats


@attrs.frozen(eq=False)
class Metric:
    """The square root S of the information S'S about η. Every method acts on the last axis.

    S = (I − Q diag(1 − singular_values) Q') diag(root_weights).

    Attributes:
        directions: Q', with orthonormal rows.
        singular_values: The factor by which the downdate scales each direction.
    """

    root_weights: Floats
    directions: Floats = attrs.field(factory=lambda: np.empty((0, 0)))
    singular_values: Floats = attrs.field(factory=lambda: np.empty(0))

    def downdate(self, vectors: Floats, min_fraction: float) -> Self:
        """Subtract V'V, for V = ``vectors``; each direction retains at least ``min_fraction``."""
        if not len(vectors):
            return self
        _, norms, directions = np.linalg.svd(vectors / self.root_weights, full_matrices=False)
        is_large = norms**2 > 0.02
        singular_values = np.sqrt(np.maximum(1 - norms[is_large] ** 2, min_fraction))
        return type(self)(self.root_weights, directions[is_large], singular_values)

    def apply(self, eta: Floats) -> Floats:
        """Sη."""
        return self._scale_directions(eta * self.root_weights, self.singular_values)

    def apply_inverse(self, values: Floats) -> Floats:
        """S⁻¹t."""
        return self._scale_directions(values, 1 / self.singular_values) / self.root_weights

    def apply_transpose(self, values: Floats) -> Floats:
        """S't."""
        return self._scale_directions(values, self.singular_values) * self.root_weights

    def transform_gradient(self, gradient: Floats) -> Floats:
        """Convert ``gradient`` with respect to η into the gradient with respect to Sη."""
        return self._scale_directions(gradient / self.root_weights, 1 / self.singular_values)

    def compute_retained_norms(self, directions: Floats) -> Floats:
        """Return the norm of each unit vector in ``directions`` after the downdate."""
        return np.linalg.norm(self._scale_directions(directions, self.singular_values), axis=-1)

    def _scale_directions(self, values: Floats, factors: Floats) -> Floats:
        if not len(factors):
            return values
        return values + (values @ self.directions.T * (factors - 1)) @ self.directions
