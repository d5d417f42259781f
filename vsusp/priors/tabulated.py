"""A lookup table with piecewise Chebyshev interpolation, for an expensive log density."""

from collections.abc import Callable

import numpy as np

from vsusp.arrays import Floats

MIN_LOG_X, MAX_LOG_X = -350.0, 50.0
"""The range of log x that the table covers. It starts below `MIN_VARIANCE`."""
BINS_PER_UNIT = 4
DEGREE = 5
BLOCK_SIZE = 8192
"""The number of values evaluated per block, so that temporaries fit in the CPU cache."""


class Tabulated:
    """A smooth function of a variance x, as a piecewise polynomial in log x.

    The bins have equal width, so lookup takes constant time. Outside them, ``exact`` is called.

    Args:
        exact: The function, which takes a one-dimensional array of log x.
    """

    def __init__(self, exact: Callable[[Floats], Floats]) -> None:
        self._exact = exact
        nodes = (np.polynomial.chebyshev.chebpts1(DEGREE + 1) + 1) / 2
        bins = np.arange((MAX_LOG_X - MIN_LOG_X) * BINS_PER_UNIT)
        log_x = MIN_LOG_X + (bins[:, None] + nodes) / BINS_PER_UNIT
        values = exact(log_x.ravel()).reshape(log_x.shape)
        self._coefficients = np.linalg.solve(np.vander(nodes), values.T)

    def __call__(self, x: Floats) -> Floats:
        """Evaluate the function at each positive ``x``."""
        values = np.log(x).ravel()
        for start in range(0, len(values), BLOCK_SIZE):
            values[start : start + BLOCK_SIZE] = self._interpolate(
                values[start : start + BLOCK_SIZE]
            )
        return values.reshape(np.shape(x))

    def _interpolate(self, log_x: Floats) -> Floats:
        in_range = (log_x >= MIN_LOG_X) & (log_x < MAX_LOG_X - 1)
        offset = (np.where(in_range, log_x, 0.0) - MIN_LOG_X) * BINS_PER_UNIT
        bin_index = offset.astype(np.intp)
        offset -= bin_index
        values = self._coefficients[0].take(bin_index)
        for coefficients in self._coefficients[1:]:
            values *= offset
            values += coefficients.take(bin_index)
        if not in_range.all():
            values[~in_range] = self._exact(log_x[~in_range])
        return values
