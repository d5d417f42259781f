"""Prior and posterior summaries of shrinkage factors κ and the effective model size Σ(1 − κ)."""

from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from vsusp._utils.text import (
    MAX_ROWS,
    escape_control_characters,
    format_count,
    format_number,
    format_table,
)
from vsusp.arrays import Floats
from vsusp.results.fit.estimates import get_tail_levels

if TYPE_CHECKING:
    import pandas as pd


@attrs.frozen(eq=False, repr=False)
class PriorShrinkageData:
    """The distribution of shrinkage that a prior implies.

    Attributes:
        name: The prior's name.
        n_coefficients: The number of coefficients that it covers.
        kappa: Draws of one variable's shrinkage factor.
        effective: Draws of the effective number of coefficients.
    """

    name: str
    n_coefficients: int
    kappa: Floats
    effective: Floats

    def summary(self) -> str:
        """The effective number of coefficients and the probability that κ < ½, as text."""
        return (
            f"The {escape_control_characters(self.name)} prior on "
            f"{format_count(self.n_coefficients, 'coefficient')}\n"
            f"Effective number: {_format_median_interval(self.effective, 0.9)}\n"
            f"Chance that a variable escapes shrinkage (κ < ½): {np.mean(self.kappa < 0.5):.3f}"
        )

    def __repr__(self) -> str:
        return self.summary()


@attrs.frozen(eq=False, repr=False)
class ShrinkageData:
    """The shrinkage factors of a fit. Arrays have one value per variable, except ``effective``.

    Attributes:
        names: The variables.
        kappa: The posterior mean of κ: 0 for a forced-in variable, 1 for a constant one.
        unshrunk: The probability that κ < ½, which is that the data outweigh the prior.
        median: The posterior median of κ. It and the limits need the local variances, which a
            two-group prior keeps always and others with ``keep_local=True``; otherwise None.
        lower: The lower limit of κ's interval.
        upper: The upper limit.
        interval: The probability of each interval.
        effective: Posterior draws of the effective number of shrunk coefficients.
        prior: The same quantities under the prior.
    """

    names: tuple[str, ...]
    kappa: Floats
    unshrunk: Floats
    median: Floats | None
    lower: Floats | None
    upper: Floats | None
    interval: float
    effective: Floats
    prior: PriorShrinkageData

    def to_frame(self) -> pd.DataFrame:
        """One row per variable, by increasing κ."""
        import pandas as pd

        return pd.DataFrame(self._build_columns()).set_index("variable")

    def summary(self, *, most: int | None = MAX_ROWS) -> str:
        """The effective number of coefficients and the ``most`` least shrunk variables, as text."""
        columns = self._build_columns()
        return (
            f"Effective number of coefficients, of {self.prior.n_coefficients:,}\n"
            f"  before the data: {_format_median_interval(self.prior.effective, self.interval)}\n"
            f"  after:           {_format_median_interval(self.effective, self.interval)}\n\n"
            + format_table(columns, max_rows=most, formats=dict.fromkeys(columns, ".3f"))
        )

    def __repr__(self) -> str:
        return self.summary()

    def _build_columns(self) -> dict[str, Any]:
        order = np.argsort(self.kappa, kind="stable")
        columns = {"variable": np.array(self.names, object)[order]}
        for name in ("kappa", "median", "lower", "upper", "unshrunk"):
            if (values := getattr(self, name)) is not None:
                columns[name] = values[order]
        return columns


def _format_median_interval(draws: Floats, interval: float) -> str:
    median, lower, upper = map(format_number, np.quantile(draws, [0.5, *get_tail_levels(interval)]))
    return f"median {median}, {100 * interval:g}% interval {lower} to {upper}"
