"""The negative binomial (NB2) likelihood for overdispersed counts, with a log link."""

from collections.abc import Mapping
from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.data.columns.outcome import Outcome
from vsusp.likelihoods.base import Fitted, Units
from vsusp.likelihoods.tools import logit
from vsusp.likelihoods.tools.counts import Counts, draw_poisson, estimate_overall_rate
from vsusp.likelihoods.tools.parameters import LogNormal
from vsusp.options import positive

DISPERSION_PRIOR = LogNormal(median=0.3, spread=2.0)


@attrs.frozen
class NegativeBinomial(Counts):
    """Counts with mean μ_i = e^η_i and variance μ_i + φ μ_i².

    For exposure, give its logarithm as the offset. Weights are frequency weights.

    Attributes:
        dispersion: φ. By default it is learned, with log φ ~ N(log 0.3, 2²).
    """

    name: ClassVar[str] = "negative_binomial"
    description: ClassVar[str] = "negative binomial regression with a log link"
    citation: ClassVar[str] = logit.POLSON_SCOTT_WINDLE

    dispersion: float | None = attrs.field(default=None, validator=positive)

    def units(self, outcome: Outcome) -> Units:
        y, weights, rate = outcome.y, outcome.weights, estimate_overall_rate(outcome)
        mean = rate * np.exp(outcome.offset)
        moment_estimate = weights @ ((y - mean) ** 2 - mean) / (weights @ mean**2)
        dispersion = self.dispersion or max(float(moment_estimate), 0.0)
        information = np.mean(weights * mean / (1 + dispersion * mean))
        return Units(float(np.log(rate)), information=float(information))

    def parameter_priors(self) -> Mapping[str, LogNormal]:
        return {} if self.dispersion else {"dispersion": DISPERSION_PRIOR}

    def augment(self, outcome: Outcome, fitted: Fitted, rng: Generator) -> tuple[Floats, Floats]:
        a, b, shift = self._to_logit_form(outcome.y, outcome, fitted)
        working, weights = logit.draw_working_response(a, b, fitted.eta + shift, rng)
        return working - shift, weights

    def log_density(self, outcome: Outcome, fitted: Fitted) -> Floats:
        from scipy.special import betaln

        size = 1 / self._get_dispersion(fitted)
        # The beta function dominates the cost, so evaluate it once per distinct count.
        counts, inverse = outcome.unique_values
        log_binomial = -betaln(counts + 1, size) - np.log(counts + size)
        return self.log_kernel(outcome, fitted) + outcome.weights * log_binomial[..., inverse]

    def log_kernel(self, outcome: Outcome, fitted: Fitted) -> Floats:
        a, b, shift = self._to_logit_form(outcome.y, outcome, fitted)
        psi = fitted.eta + shift
        return a * psi - b * logit.softplus(psi)

    def derivatives(self, outcome: Outcome, fitted: Fitted) -> tuple[Floats, Floats]:
        a, b, shift = self._to_logit_form(outcome.y, outcome, fitted)
        return logit.compute_derivatives(a, b, fitted.eta + shift)

    def simulate(self, fitted: Fitted, rng: Generator) -> Floats:
        dispersion = self._get_dispersion(fitted)
        return draw_poisson(rng.gamma(1 / dispersion, dispersion * self.mean(fitted)), rng)

    def divergence(self, outcome: Outcome, reference: Fitted, eta: Floats) -> Floats:
        _, b, shift = self._to_logit_form(self.mean(reference), outcome, reference)
        return logit.compute_divergence(b, reference.eta + shift, eta + shift)

    def newton(self, outcome: Outcome, reference: Fitted, eta: Floats) -> tuple[Floats, Floats]:
        a, b, shift = self._to_logit_form(self.mean(reference), outcome, reference)
        return logit.compute_irls_terms(eta, *logit.compute_derivatives(a, b, eta + shift))

    def projected(self, outcome: Outcome, reference: Fitted, eta: Floats) -> Fitted:
        """Inflate a learned dispersion to match the reference's second moment about the means."""
        if self.dispersion:
            return Fitted(eta)
        dispersion = self._get_dispersion(reference)
        ratio, mean = np.exp(np.minimum(reference.eta - eta, 100)), self.mean(Fitted(eta))
        weights = outcome.weights * (mean / (1 + dispersion * mean)) ** 2
        matched = dispersion * ratio**2 + (ratio - 1) ** 2
        inflated = np.average(matched, axis=-1, weights=weights)
        inflated = inflated[:, None] if eta.ndim > 1 else inflated
        return Fitted(eta, parameters={"dispersion": np.maximum(inflated, dispersion)})

    def _get_dispersion(self, fitted: Fitted) -> Any:
        return self.dispersion or fitted.parameters["dispersion"]

    def _to_logit_form(self, y: Floats, outcome: Outcome, fitted: Fitted) -> tuple[Any, Any, Any]:
        """a, b and ψ − η, for which the likelihood of counts y is e^(aψ) / (1 + e^ψ)^b."""
        dispersion = self._get_dispersion(fitted)
        return outcome.weights * y, outcome.weights * (y + 1 / dispersion), np.log(dispersion)
