"""The median probability model (Barbieri and Berger 2004)."""

from typing import ClassVar

import attrs
import numpy as np

from vsusp.options import proportion
from vsusp.results.fit.candidates import inclusion_probabilities
from vsusp.results.fit.fit_data import FitData
from vsusp.selectors.base import Selector
from vsusp.selectors.selection import Selection


@attrs.frozen(kw_only=True)
class MPM(Selector):
    """Every variable whose inclusion probability is at least one half.

    Attributes:
        cutoff: The minimum posterior inclusion probability.
    """

    name: ClassVar[str] = "mpm"
    needs: ClassVar[frozenset[str]] = frozenset({"inclusion"})
    description: ClassVar[str] = (
        "the median probability model, which keeps each variable whose inclusion probability "
        "reaches a cutoff, one half by default"
    )
    citation: ClassVar[str] = (
        "Barbieri, M. M. and Berger, J. O. (2004). Optimal predictive model selection. "
        "Annals of Statistics 32, 870-897."
    )

    cutoff: float = attrs.field(default=0.5, validator=proportion)

    def select(self, fit: FitData) -> Selection:
        probability = inclusion_probabilities(fit)
        return Selection(
            fit,
            np.flatnonzero(probability >= self.cutoff),
            scores={"inclusion_probability": probability},
            settings={"cutoff": float(self.cutoff)},
        )
