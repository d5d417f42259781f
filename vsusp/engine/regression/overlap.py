"""The intersection of two components' column spaces (nested groupings), by principal angles."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from vsusp.arrays import Floats, Ints, Matrix
from vsusp.engine.regression.rotated_design import RotatedDesign

MAX_ELEMENTS = 2**25
MIN_SQUARED_COSINE = 1 - 1e-9
"""A direction lies in a subspace if the squared cosine of their angle exceeds this."""


class Overlap(NamedTuple):
    """Row k of ``directions[0]`` adds to η what gain k times row k of ``directions[1]`` adds.

    Each matrix has orthonormal rows in the basis of its component's effects. Gain k is
    ``unique_gains[gain_indices[k]]``, since groups of equal size have equal gains.
    """

    labels: tuple[str, str]
    directions: tuple[Matrix, Matrix]
    unique_gains: Floats
    gain_indices: Ints


def find_overlap(first: RotatedDesign, second: RotatedDesign) -> Overlap | None:
    """Return the intersection, or None if it is empty or would exceed `MAX_ELEMENTS`."""
    first, second = sorted((first, second), key=lambda rotated: rotated.rank)
    assert first.label is not None and second.label is not None
    labels = first.label, second.label
    if first.groups is not None and second.groups is not None:
        projections = first.directions @ second.directions.T
        (nested,) = np.nonzero((projections * projections).sum(axis=1) > MIN_SQUARED_COSINE)
        first_directions = sparse.eye_array(first.rank, format="csr")[nested]
        second_directions = (
            projections[nested] * first.singular_values[nested, None] / second.singular_values
        ).tocsr()
    elif first.rank * len(first.metric.root_weights) <= MAX_ELEMENTS:
        weighted = second.metric.apply(first.compute_eta(np.diag(1 / first.singular_values)))
        projections = weighted @ second.directions.T
        squared_cosines, vectors = linalg.eigh(projections @ projections.T, weighted @ weighted.T)
        shared = vectors.T[squared_cosines > MIN_SQUARED_COSINE]
        # QR and SVD give a basis of the intersection that is orthogonal in both effect spaces.
        basis, upper = np.linalg.qr((shared / first.singular_values).T)
        second_directions = np.linalg.solve(upper.T, shared @ projections / second.singular_values)
        rotation, singular_values, second_directions = np.linalg.svd(
            second_directions, full_matrices=False
        )
        first_directions = (basis @ rotation).T
        second_directions = singular_values[:, None] * second_directions
    else:
        return None
    gains = np.sqrt((second_directions * second_directions).sum(axis=1))
    if not len(gains):
        return None
    _, unique_indices, gain_indices = np.unique(np.log(gains).round(12), True, True)
    unique_gains = gains[unique_indices]
    return Overlap(
        labels,
        (first_directions, sparse.diags_array(1 / gains) @ second_directions),
        unique_gains,
        gain_indices,
    )
