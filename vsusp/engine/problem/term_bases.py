"""The prior covariance of a multi-column variable: its coefficients are A b, with b independent.

A factor's levels are exchangeable, so the prior is invariant to the reference level. Any other
term, such as a spline, is isotropic in its column space, as under Zellner's g-prior. In both cases
the term's total prior variance equals that of one standardised column.
"""

import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.data.design.design import Design


def compute_term_basis(design: Design, variable: int) -> tuple[Ints, Floats]:
    """Return the columns of ``variable``, and A for them, standardised; constant ones get zeros."""
    columns = design.variables.get_columns([variable])
    is_varying = ~design.is_constant[columns]
    varying = columns[is_varying]
    correlation = design.compute_gram(varying) / design.n_observations
    if design.variables.names[variable] in design.encoder.terms.exchangeable_names:
        # Each coefficient is the difference between its own level's effect and the reference's.
        covariance = (np.eye(len(varying)) + 1) * np.outer(
            design.scale[varying], design.scale[varying]
        )
        root = np.linalg.cholesky(covariance)
    else:
        eigenvalues, vectors = np.linalg.eigh(correlation)
        is_nonzero = eigenvalues > 1e-10 * eigenvalues[-1]
        root = vectors[:, is_nonzero] / np.sqrt(eigenvalues[is_nonzero]) @ vectors[:, is_nonzero].T
    basis = np.zeros((len(columns), len(columns)))
    basis[np.ix_(is_varying, is_varying)] = root / np.sqrt(np.sum(root * (correlation @ root)))
    return columns, basis
