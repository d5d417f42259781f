"""Low-rank storage of the draws of a component's random effects u."""

from typing import Self

import attrs

from vsusp.arrays import Floats, Ints, Matrix
from vsusp.components import Component


@attrs.frozen(eq=False)
class ComponentDraws:
    """u = V × coordinates, plus prior noise in the orthogonal complement of V.

    The likelihood is constant on that complement, so a draw needs at most one value per row.

    Attributes:
        sd: The prior standard deviation σ√h of each effect, with axes (chain, draw).
        coordinates: One row per pooled draw.
        basis: V', with orthonormal rows. If ``by_rows``, it is T, where V' = TL for the training
            rows' loadings L.
        mixing: For effects on the predictors, the sparse matrix that maps u to coefficients.
    """

    component: Component
    sd: Floats
    coordinates: Floats
    basis: Matrix
    by_rows: bool = False
    mixing: Matrix | None = None

    def take_draws(self, indices: Ints) -> Self:
        """Return the pooled draws at ``indices``, whose axes become (chain, draw)."""
        coordinates = self.coordinates[indices.ravel()]
        return attrs.evolve(self, sd=self.sd.ravel()[indices], coordinates=coordinates)
