"""Selection by marginal credible intervals that exclude zero."""

from typing import ClassVar

import attrs
import numpy as np

from vsusp.arrays import Floats
from vsusp.options import proportion
from vsusp.results.fit.candidates import by_variable, candidates
from vsusp.results.fit.fit_data import FitData
from vsusp.selectors.base import Selector
from vsusp.selectors.selection import Selection


@attrs.frozen(kw_only=True)
class Interval(Selector):
    """Every variable whose equal-tailed credible interval excludes zero.

    A factor is tested jointly, by the credible ellipsoid of the same level about its mean.

    Attributes:
        level: The probability of the interval.
    """

    name: ClassVar[str] = "interval"
    description: ClassVar[str] = (
        "credible intervals, keeping each variable whose interval excludes zero"
    )

    level: float = attrs.field(default=0.95, validator=proportion)

    def select(self, fit: FitData) -> Selection:
        variables, draws = candidates(fit), fit.draws
        columns = fit.variables.starts[variables]
        tail = (1 - self.level) / 2
        lower, upper = draws.quantiles([tail, 1 - tail])[:, columns]
        excludes_zero = (lower > 0) | (upper < 0)
        distance = np.abs(draws.mean[columns]) / np.where(draws.sd > 0, draws.sd, np.inf)[columns]
        for index in np.flatnonzero(fit.variables.sizes[variables] > 1):
            values = draws.pooled(fit.variables.get_columns([variables[index]]))
            distance[index], excludes_zero[index] = _test_credible_ellipsoid(values, self.level)
            lower[index] = upper[index] = np.nan
        scores = {"sds_from_zero": distance, "lower": lower, "upper": upper}
        return Selection(
            fit,
            variables[excludes_zero],
            scores={label: by_variable(fit, values) for label, values in scores.items()},
            settings={"level": float(self.level)},
        )


def _test_credible_ellipsoid(values: Floats, level: float) -> tuple[float, bool]:
    """Return zero's Mahalanobis distance, and whether it is outside the ``level`` ellipsoid."""
    mean, sd = values.mean(axis=0), values.std(axis=0)
    sd[sd == 0] = np.inf
    scaled, origin = (values - mean) / sd, -mean / sd
    precision = np.linalg.pinv(scaled.T @ scaled / len(values), rtol=1e-12, hermitian=True)
    squared_distance = origin @ precision @ origin
    is_closer = (np.sum(scaled @ precision * scaled, axis=1) < squared_distance) & values.any(
        axis=1
    )
    return float(np.sqrt(np.maximum(squared_distance, 0))), bool(is_closer.mean() > level)
