"""Selection by thresholding the shrinkage factor κ (Carvalho, Polson and Scott 2010)."""

from typing import ClassVar

import attrs
import numpy as np

from vsusp.options import one_of, proportion
from vsusp.priors import Horseshoe
from vsusp.results.fit.candidates import by_variable, candidates
from vsusp.results.fit.fit_data import FitData
from vsusp.selectors.base import Selector
from vsusp.selectors.selection import Selection

DEFAULT_CUTOFFS = {"unshrunk": 0.95, "weight": 0.5}


@attrs.frozen(kw_only=True)
class Kappa(Selector):
    """Threshold the shrinkage factor κ, which is 0 for no shrinkage and 1 for total shrinkage.

    Neither score is an inclusion probability, and collinear variables divide a score among them.

    Attributes:
        cutoff: A variable is selected if its score is above this. By default it is 0.95 for
            ``"unshrunk"``, since among a few strong signals even a null variable scores above ½,
            and the published ½ for ``"weight"``.
        score: ``"unshrunk"`` is the probability that κ < ½, which is that the data outweigh the
            prior. ``"weight"`` is the posterior mean of 1 − κ, as Carvalho, Polson and Scott use.
    """

    name: ClassVar[str] = "kappa"
    needs: ClassVar[frozenset[str]] = frozenset({"shrinkage"})
    description: ClassVar[str] = (
        "the shrinkage factors, keeping each variable for which the data outweigh the prior"
    )
    citation: ClassVar[str] = Horseshoe.citation
    cutoff: float | None = attrs.field(default=None, validator=proportion)
    score: str = attrs.field(default="unshrunk", validator=one_of(*DEFAULT_CUTOFFS))

    def select(self, fit: FitData) -> Selection:
        means, eligible = fit.posterior.by_variable, candidates(fit)
        scores = {
            "unshrunk": by_variable(fit, means["unshrunk"][eligible]),
            "weight": by_variable(fit, 1 - means["kappa"][eligible]),
        }
        cutoff = self.cutoff or DEFAULT_CUTOFFS[self.score]
        return Selection(
            fit,
            np.flatnonzero(scores[self.score] > cutoff),
            scores={self.score: scores[self.score], **scores},
            settings={"cutoff": cutoff, "score": self.score},
        )
