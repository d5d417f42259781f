"""The Poisson likelihood with a log link."""

from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.data.columns.outcome import Outcome
from vsusp.likelihoods.base import Fitted, Units
from vsusp.likelihoods.tools.counts import Counts, draw_poisson, estimate_overall_rate


@attrs.frozen
class Poisson(Counts):
    """y_i ~ Poisson(e^η_i).

    For exposure, give its logarithm as the offset. Weights are frequency weights.
    """

    name: ClassVar[str] = "poisson"
    description: ClassVar[str] = "Poisson regression with a log link"

    def units(self, outcome: Outcome) -> Units:
        rate = estimate_overall_rate(outcome)
        information = rate * np.mean(outcome.weights * np.exp(outcome.offset))
        return Units(float(np.log(rate)), information=float(information))

    def log_density(self, outcome: Outcome, fitted: Fitted) -> Floats:
        from scipy.special import gammaln

        return self.log_kernel(outcome, fitted) - outcome.weights * gammaln(outcome.y + 1)

    def log_kernel(self, outcome: Outcome, fitted: Fitted) -> Floats:
        kernel = outcome.y * fitted.eta
        kernel -= self.mean(fitted)
        return outcome.apply_weights(kernel)

    def derivatives(self, outcome: Outcome, fitted: Fitted) -> tuple[Floats, Floats]:
        mean = self.mean(fitted)
        return outcome.apply_weights(outcome.y - mean), outcome.apply_weights(mean)

    def simulate(self, fitted: Fitted, rng: Generator) -> Floats:
        return draw_poisson(self.mean(fitted), rng)

    def divergence(self, outcome: Outcome, reference: Fitted, eta: Floats) -> Floats:
        log_ratio = np.minimum(eta - reference.eta, 300)
        return outcome.apply_weights(self.mean(reference) * (np.expm1(log_ratio) - log_ratio))

    def newton(self, outcome: Outcome, reference: Fitted, eta: Floats) -> tuple[Floats, Floats]:
        target, mean = self.mean(reference), self.mean(Fitted(eta))
        # Floor the information, or the Newton step is unbounded where mean ≪ target.
        information = np.maximum(mean, target / 30 + 1e-12)
        return eta + (target - mean) / information, outcome.apply_weights(information)
