"""Bayesian false discovery rate control (Newton et al. 2004)."""

from typing import ClassVar

import attrs
import numpy as np

from vsusp.errors import format_names
from vsusp.options import proportion
from vsusp.results.fit.candidates import candidates, inclusion_probabilities
from vsusp.results.fit.fit_data import FitData
from vsusp.selectors.base import Selector
from vsusp.selectors.selection import Selection
from vsusp.selectors.tools.credible_sets import rank_by_probability


@attrs.frozen(kw_only=True)
class FalseDiscoveryRate(Selector):
    """The largest set whose posterior expected false discovery rate is at most ``level``.

    Under a continuous prior no coefficient is zero, so no discovery is false and there is no rate
    to control. Such a fit is rejected.

    Attributes:
        level: The maximum posterior expected proportion of false discoveries.
    """

    name: ClassVar[str] = "fdr"
    needs: ClassVar[frozenset[str]] = frozenset({"inclusion"})
    description: ClassVar[str] = (
        "Bayesian false discovery rate control, which keeps the most probable variables while the "
        "expected share of false ones stays within a stated level"
    )
    citation: ClassVar[str] = (
        "Newton, M. A., Noueiry, A., Sarkar, D. and Ahlquist, P. (2004). Detecting differential "
        "gene expression with a semiparametric hierarchical mixture method. Biostatistics 5, "
        "155-176."
    )

    level: float = attrs.field(default=0.05, validator=proportion)

    def select(self, fit: FitData) -> Selection:
        probability, eligible = inclusion_probabilities(fit), candidates(fit)
        order = eligible[rank_by_probability(probability[eligible])]
        order = order[probability[order] > 0]
        expected_false = np.concatenate([[0.0], np.cumsum(1 - probability[order])])
        max_false = (self.level + 1e-12) * np.arange(len(expected_false))
        count = int(np.flatnonzero(expected_false <= max_false)[-1])
        selected = order[:count]
        settings = {
            "level": self.level,
            "expected_false": float(expected_false[count]),
            "expected_rate": float(expected_false[count] / max(count, 1)),
        }
        notes = []
        if improbable := [fit.variable_names[j] for j in selected if probability[j] < 0.5]:
            notes.append(
                "More likely false than true, and kept only because the rest of the list is so "
                f"certain: {format_names(improbable)}."
            )
        scores = {"inclusion": probability}
        return Selection(fit, selected, scores=scores, settings=settings, notes=tuple(notes))
