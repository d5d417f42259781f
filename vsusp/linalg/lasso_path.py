"""The exact lasso path by LARS (homotopy), with lazily computed rows of the Gram matrix G."""

from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints

GRAM_BATCH_SIZE = 32
"""The number of Gram rows per fetch, since each fetch may need a pass over the data."""
COLLINEARITY_TOL = 1e-10
"""A column cannot enter if 1 − R² of its regression on the active columns is below this."""
MIN_PENALTY_RATIO = 1e-14
"""Knots below this fraction of the largest penalty are rounding error, and are ignored."""


@attrs.frozen(eq=False)
class Knot:
    """The solution at a breakpoint of the path, where the active set changes.

    Attributes:
        penalty: λ.
        active: The indices of the nonzero coefficients.
        values: Their values.
        gradient: The gradient of the squared error, for every coordinate.
    """

    penalty: float
    active: Ints
    values: Floats
    gradient: Floats

    @property
    def solution(self) -> Floats:
        solution = np.zeros(len(self.gradient))
        solution[self.active] = self.values
        return solution


def compute_kkt_violations(solution: Floats, gradient: Floats, penalties: Any) -> Floats:
    """Return each coordinate's violation of the lasso's Karush–Kuhn–Tucker conditions."""
    with np.errstate(invalid="ignore"):
        stationarity = np.abs(gradient + penalties * np.sign(solution))
    return np.where(solution != 0, stationarity, np.maximum(np.abs(gradient) - penalties, 0))


def trace_lasso_path(
    target: Floats, gram: Callable[[Ints], Floats], min_penalty: float = 0.0
) -> Iterator[Knot]:
    """Yield the knots of argmin u'Gu − 2 target'u + λ‖u‖₁, from u = 0 to λ = ``min_penalty``.

    This is LARS with the lasso modification (Efron, Hastie, Johnstone and Tibshirani 2004). The
    path is piecewise linear. The correlations |target − Gu| equal λ/2 on the active set and are
    smaller elsewhere. ``gram`` maps k indices to those rows of G, with shape (k, p).
    """
    correlations = target.copy()
    threshold = max_threshold = float(np.abs(correlations).max(initial=0))
    active_set, min_threshold = _ActiveSet(gram, len(correlations)), min_penalty / 2
    yield Knot(2 * max(threshold, min_threshold), *active_set.get_nonzero(), -2 * correlations)
    if threshold > min_threshold:
        active_set.add_column(int(np.abs(correlations).argmax()), correlations)
    while threshold > min_threshold:
        direction = active_set.compute_direction()
        rate = direction @ active_set.rows
        with np.errstate(divide="ignore", invalid="ignore"):
            to_upper = np.where(
                rate < 1 - COLLINEARITY_TOL, (threshold - correlations) / (1 - rate), np.inf
            )
            to_lower = np.where(
                rate > COLLINEARITY_TOL - 1, (threshold + correlations) / (1 + rate), np.inf
            )
            drop_steps = np.where(
                direction * active_set.signs < 0, -active_set.values / direction, np.inf
            )
        entry_steps = np.where(active_set.is_ineligible, np.inf, np.minimum(to_upper, to_lower))
        step = max(0.0, min(entry_steps.min(), drop_steps.min()))
        if is_last := threshold - step <= max(min_threshold, MIN_PENALTY_RATIO * max_threshold):
            step = threshold - min_threshold
        active_set.values += step * direction
        correlations -= step * rate
        threshold = min_threshold if is_last else threshold - step
        if not is_last and drop_steps.min() <= entry_steps.min():
            active_set.remove_column(int(drop_steps.argmin()))
        elif not is_last and not active_set.add_column(int(entry_steps.argmin()), correlations):
            continue
        yield Knot(2 * threshold, *active_set.get_nonzero(), -2 * correlations)


class _ActiveSet:
    """The active coordinates, their rows of G, and the inverse Cholesky factor of their block."""

    def __init__(self, gram: Callable[[Ints], Floats], size: int) -> None:
        self.gram = gram
        self.row_cache: dict[int, Floats] = {}
        self.active = np.empty(0, np.int64)
        self.values, self.signs = np.empty(0), np.empty(0)
        self.is_ineligible = np.zeros(size, bool)
        self._rows = np.empty((GRAM_BATCH_SIZE, size))
        self._inverse_factor = np.zeros((GRAM_BATCH_SIZE, GRAM_BATCH_SIZE))

    @property
    def rows(self) -> Floats:
        return self._rows[: len(self.active)]

    @property
    def inverse_factor(self) -> Floats:
        return self._inverse_factor[: len(self.active), : len(self.active)]

    def get_nonzero(self) -> tuple[Ints, Floats]:
        is_nonzero = self.values != 0
        return self.active[is_nonzero], self.values[is_nonzero]

    def compute_direction(self) -> Floats:
        return self.inverse_factor.T @ (self.inverse_factor @ self.signs)

    def add_column(self, index: int, correlations: Floats) -> bool:
        """Add column ``index`` with coefficient zero. Return False if it is linearly dependent."""
        row, count = self._fetch_row(index, correlations), len(self.active)
        self.is_ineligible[index] = True
        projection = self.inverse_factor @ row[self.active]
        pivot = row[index] - projection @ projection
        if pivot <= COLLINEARITY_TOL * row[index]:
            return False
        if count == len(self._rows):
            self._rows = np.pad(self._rows, ((0, count), (0, 0)))
            self._inverse_factor = np.pad(self._inverse_factor, (0, count))
        self._rows[count] = row
        self._inverse_factor[count, : count + 1] = np.r_[
            -projection @ self.inverse_factor, 1
        ] / np.sqrt(pivot)
        self.active = np.r_[self.active, index]
        self.values, self.signs = (
            np.r_[self.values, 0],
            np.r_[self.signs, np.sign(correlations[index])],
        )
        return True

    def remove_column(self, index: int) -> None:
        """Remove entry ``index`` of ``active``, whose coefficient has reached zero."""
        self.row_cache[int(self.active[index])] = self.rows[index].copy()
        self.rows[index:-1] = self.rows[index + 1 :]
        self.active = np.delete(self.active, index)
        self.values, self.signs = np.delete(self.values, index), np.delete(self.signs, index)
        block = self.rows[:, self.active]
        scale = np.sqrt(np.diag(block))
        factor = np.linalg.cholesky(block / scale / scale[:, None])
        self.inverse_factor[:] = np.tril(np.linalg.inv(factor)) / scale
        self.is_ineligible[:] = False
        self.is_ineligible[self.active] = True

    def _fetch_row(self, index: int, correlations: Floats) -> Floats:
        """Return row ``index`` of G, prefetching the rows with the largest ``correlations``."""
        if index not in self.row_cache:
            priority = np.where(self.is_ineligible, -1, np.abs(correlations))
            priority[list(self.row_cache)] = -1
            priority[index] = np.inf
            batch = np.argsort(-priority)[: min(GRAM_BATCH_SIZE, np.count_nonzero(priority >= 0))]
            self.row_cache.update(zip(batch.tolist(), self.gram(batch), strict=True))
        return self.row_cache.pop(index)
