"""Top-k selection by posterior median magnitude."""

from typing import ClassVar

import attrs

from vsusp.options import at_least, flag
from vsusp.results.fit.candidates import by_variable, candidates
from vsusp.results.fit.fit_data import FitData
from vsusp.selectors.base import Selector
from vsusp.selectors.rules.s2m import compute_universal_threshold
from vsusp.selectors.selection import Selection
from vsusp.selectors.tools import clustering


@attrs.frozen(kw_only=True)
class Top(Selector):
    """The variables with the largest posterior median magnitudes.

    Attributes:
        count: The number selected, excluding ``always``. By default, the number whose median
            standardised magnitude is over √(2 log p / n).
        standardize: Whether magnitudes are standardised; by default, if the fit has a design.
    """

    name: ClassVar[str] = "top"
    description: ClassVar[str] = "a ranking of the variables by the posterior median of their size"
    citation: ClassVar[str] = clustering.LI_AND_PATI

    count: int | None = attrs.field(default=None, validator=at_least(0))
    standardize: bool | None = attrs.field(default=None, validator=flag)

    def obstacle(self, fit: FitData) -> str | None:
        available = len(candidates(fit))
        if self.count is not None and self.count > available:
            return f"was given count={self.count}, but has {available} to choose from."
        if self.count is None:
            reason = fit.lacking({"design", "noise"}, " to choose its count")
            return reason and f"{reason} Or give a count."
        return fit.lacking({"design"} if self.standardize else (), " to standardise")

    def select(self, fit: FitData) -> Selection:
        magnitudes = clustering.build_magnitudes(fit, self.standardize)
        medians = magnitudes.median()
        count = _count_above_threshold(fit) if self.count is None else int(self.count)
        return Selection(
            fit,
            clustering.rank_variables(magnitudes, medians)[:count],
            scores={"median_magnitude": by_variable(fit, medians)},
            settings={
                "count": count,
                "automatic": self.count is None,
                "standardize": magnitudes.multipliers is not None,
            },
        )


def _count_above_threshold(fit: FitData) -> int:
    magnitudes = clustering.build_magnitudes(fit, standardize=True)
    return int((magnitudes.median() > compute_universal_threshold(magnitudes)).sum())
