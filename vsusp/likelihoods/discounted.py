"""A Gaussian likelihood with fixed variance inflation for prespecified outliers."""

from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.data.columns.outcome import Outcome
from vsusp.likelihoods.base import Fitted, Units
from vsusp.likelihoods.gaussian import Gaussian
from vsusp.likelihoods.student_t import StudentT
from vsusp.options import is_number, make_validator


def _to_tuples(value: Any) -> Any:
    return tuple(map(_to_tuples, value)) if isinstance(value, list | tuple) else value


def _is_error_entry(entry: Any) -> bool:
    is_triple = isinstance(entry, tuple) and len(entry) == 3
    return is_triple and all(map(is_number, entry)) and entry[2] >= 1


@attrs.frozen
class Discounted(Gaussian):
    """y_i ~ N(η_i, c_i²σ² / w_i), where c_i is 1 unless the row is listed.

    Unlike `Robust`, it has no latent outlier indicators, so it is as fast as `Gaussian`.

    Attributes:
        errors: Each outlier's 1-based row number, response and c. The response distinguishes it
            from the row with that number in another table.
    """

    name: ClassVar[str] = "discounted"
    description: ClassVar[str] = "linear regression with normal noise that discounts gross errors"

    errors: tuple[tuple[int, float, float], ...] = attrs.field(
        default=(),
        converter=_to_tuples,
        validator=make_validator(
            lambda errors: isinstance(errors, tuple) and all(map(_is_error_entry, errors)),
            "a list of (row, response, factor of 1 or more)",
        ),
    )

    def units(self, outcome: Outcome) -> Units:
        return StudentT().units(outcome)

    def augment(self, outcome: Outcome, fitted: Fitted, rng: Generator) -> tuple[Floats, Floats]:
        return super().augment(self._reweight_outcome(outcome), fitted, rng)

    def log_density(self, outcome: Outcome, fitted: Fitted) -> Floats:
        return super().log_density(self._reweight_outcome(outcome), fitted)

    def derivatives(self, outcome: Outcome, fitted: Fitted) -> tuple[Floats, Floats]:
        return super().derivatives(self._reweight_outcome(outcome), fitted)

    def discounted(self, outcome: Outcome, fitted: Fitted) -> Floats:
        return np.broadcast_to(1.0 * (self._compute_sd_factors(outcome) > 1), fitted.eta.shape)

    def _reweight_outcome(self, outcome: Outcome) -> Outcome:
        return attrs.evolve(
            outcome, weights=outcome.weights / self._compute_sd_factors(outcome) ** 2
        )

    def _compute_sd_factors(self, outcome: Outcome) -> Floats:
        factors = np.ones(len(outcome))
        for row, response, factor in self.errors:
            factors[(outcome.rows == row) & (outcome.y == response)] = factor
        return factors
