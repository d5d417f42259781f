"""The signal adaptive variable selector (Ray and Bhattacharya 2018)."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np

from vsusp.arrays import Floats
from vsusp.options import positive
from vsusp.results.fit.candidates import by_variable
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.magnitudes import Magnitudes
from vsusp.selectors.base import Selector
from vsusp.selectors.selection import Selection


def compute_retained_fraction(magnitude: Floats, term_norm: Floats, penalty: float = 1.0) -> Floats:
    """Return the soft-thresholding factor (1 − penalty / (|β|³ ‖X‖²))₊, from |β| and ‖Xβ‖."""
    with np.errstate(over="ignore", divide="ignore"):
        fraction = 1 - penalty / (magnitude * term_norm * term_norm)
    # The coefficient is zero at equality, so allow for round-off in the norm.
    return np.where(fraction > 8 * np.finfo(float).eps, fraction, 0.0)


@attrs.frozen(kw_only=True)
class SAVS(Selector):
    """Select a variable if |β|³ ‖X‖² exceeds a penalty, for the posterior mean β and centred X.

    Attributes:
        penalty: A value applies the rule in the units supplied, where 1 is the published rule.
            If None, it is applied with 1 to standardised X and β/σ, which is scale-invariant.
    """

    name: ClassVar[str] = "savs"
    needs: ClassVar[frozenset[str]] = frozenset({"design"})
    description: ClassVar[str] = (
        "the signal adaptive variable selector, which sets small posterior means to zero by a "
        "penalty that weakens as a coefficient grows"
    )
    citation: ClassVar[str] = (
        "Ray, P. and Bhattacharya, A. (2018). Signal adaptive variable selector for the "
        "horseshoe prior. arXiv:1810.09004."
    )

    penalty: float | None = attrs.field(default=None, validator=positive)

    def obstacle(self, fit: FitData) -> str | None:
        reason = fit.lacking({"noise"} if self.penalty is None else (), " to be free of units")
        return reason and f"{reason} Or give penalty=1 for the rule in the units supplied."

    def select(self, fit: FitData) -> Selection:
        n = fit.training.n_observations
        settings: dict[str, Any] = {"automatic": self.penalty is None}
        if self.penalty is None:
            magnitudes = Magnitudes.unit_free(fit)
            magnitude = term_sd = magnitudes.of(fit.coefficients)
            scores = {"magnitude": by_variable(fit, magnitude)}
            settings["cutoff"] = n ** (-1 / 3)
        else:
            magnitudes = Magnitudes.as_supplied(fit)
            magnitude = magnitudes.of(fit.coefficients)
            term_sd = Magnitudes.of_terms(fit).of(fit.coefficients)
            scores = {}
            settings["penalty"] = float(self.penalty)
        fraction = compute_retained_fraction(magnitude, term_sd * math.sqrt(n), self.penalty or 1.0)
        scores["kept_share"] = by_variable(fit, fraction)
        return Selection(fit, magnitudes.variables[fraction > 0], scores=scores, settings=settings)
