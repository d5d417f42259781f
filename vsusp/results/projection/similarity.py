"""Correlations between variables, extended to factors and splines by canonical correlations."""

import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.data.design.design import Design
from vsusp.results.projection.projection import compute_whitening


def compute_correlations(design: Design, variables: Ints, with_all: bool = False) -> Floats:
    """The correlations of ``variables`` with each other or, if ``with_all``, with every variable.

    For single columns it is Pearson's. Otherwise its square is the sum of the squared canonical
    correlations divided by the larger rank. So it is invariant to the coding, and near 1 only if
    the two column spaces nearly coincide.
    """
    layout = design.variables
    columns = layout.get_columns(variables)
    others = np.arange(len(layout)) if with_all else variables
    products = (
        design.compute_cross_products(design.standardized(columns)).T
        if with_all
        else design.compute_gram(columns)
    )
    products /= design.n_observations
    sizes, other_sizes = layout.sizes[variables], layout.sizes[others]
    if (other_sizes == 1).all():
        return products
    ranks = np.maximum.outer(
        _whiten_rows(design, variables, products), _whiten_rows(design, others, products.T)
    )
    starts, other_starts = np.cumsum(sizes) - sizes, np.cumsum(other_sizes) - other_sizes
    canonical_squares = np.add.reduceat(np.add.reduceat(products**2, starts), other_starts, axis=1)
    pearson = products[np.ix_(starts, other_starts)]
    return np.where(np.outer(sizes, other_sizes) == 1, pearson, np.sqrt(canonical_squares / ranks))


def _whiten_rows(design: Design, variables: Ints, products: Floats) -> Ints:
    """Whiten each variable's rows of ``products`` in place, and return the variables' ranks."""
    sizes, n = design.variables.sizes[variables], design.n_observations
    ranks, ends = np.ones(len(variables), np.int64), np.cumsum(sizes)
    for index in np.flatnonzero(sizes > 1):
        whitening = compute_whitening(
            design.compute_gram(design.variables.get_columns([variables[index]])), n
        )
        rows, rank = products[ends[index] - sizes[index] : ends[index]], whitening.shape[1]
        rows[:rank], rows[rank:] = np.sqrt(n) * whitening.T @ rows, 0
        ranks[index] = max(rank, 1)
    return ranks
