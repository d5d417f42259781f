"""The Student-t likelihood as a normal scale mixture (Geweke, 1993)."""

from collections.abc import Mapping
from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.data.columns.outcome import Outcome
from vsusp.errors import format_names
from vsusp.likelihoods.base import Fitted, Likelihood, Units
from vsusp.likelihoods.tools.parameters import LogNormal
from vsusp.options import positive

DF_PRIOR = LogNormal(median=8.0, spread=1.25, above=1.0)
NORMAL_MAD = 0.6745
"""The median absolute deviation of a standard normal."""


@attrs.frozen
class StudentT(Likelihood):
    """y_i = η_i + σ t_i / √w_i, where t_i has Student's distribution with ν degrees of freedom.

    Attributes:
        df: ν. By default it is learned, with log(ν − 1) ~ N(log 8, 1.25²).
    """

    name: ClassVar[str] = "student_t"
    description: ClassVar[str] = "linear regression with Student-t noise, which discounts outliers"
    citation: ClassVar[str] = (
        "Geweke, J. (1993). Bayesian treatment of the independent Student-t linear model. "
        "Journal of Applied Econometrics 8, S19-S40."
    )
    latent_response: ClassVar[bool] = False
    takes_weights: ClassVar[bool] = True

    df: float | None = attrs.field(default=None, validator=positive)

    def units(self, outcome: Outcome) -> Units:
        """The median and the normalised median absolute deviation, which resist outliers."""
        values = outcome.y - outcome.offset
        center = np.median(values)
        scale = np.median(np.sqrt(outcome.weights) * np.abs(values - center)) / NORMAL_MAD
        return Units(float(center), float(scale)) if scale else super().units(outcome)

    def parameter_priors(self) -> Mapping[str, LogNormal]:
        return {} if self.df else {"df": DF_PRIOR}

    def augment(self, outcome: Outcome, fitted: Fitted, rng: Generator) -> tuple[Floats, Floats]:
        df = self._get_df(fitted)
        gammas = rng.standard_gamma((df + 1) / 2, len(outcome))
        return outcome.y, 2 * outcome.weights * gammas / (
            df + _compute_squared_residuals(outcome, fitted)
        )

    def log_density(self, outcome: Outcome, fitted: Fitted) -> Floats:
        from scipy.special import betaln

        df = self._get_df(fitted)
        constant = np.log(outcome.weights / df) / 2 - betaln(df / 2, 0.5)
        return self.log_kernel(outcome, fitted) + constant

    def log_kernel(self, outcome: Outcome, fitted: Fitted) -> Floats:
        df = self._get_df(fitted)
        return -(df + 1) / 2 * np.log1p(_compute_squared_residuals(outcome, fitted) / df) - np.log(
            fitted.sigma
        )

    def derivatives(self, outcome: Outcome, fitted: Fitted) -> tuple[Floats, Floats]:
        df = self._get_df(fitted)
        # An outlier's observed information is negative; this has the same mean and is positive.
        precision = (
            outcome.weights
            * (df + 1)
            / ((df + _compute_squared_residuals(outcome, fitted)) * fitted.sigma**2)
        )
        return precision * (outcome.y - fitted.eta), precision * ((df + 1) / (df + 3))

    def simulate(self, fitted: Fitted, rng: Generator) -> Floats:
        return fitted.eta + fitted.sigma * rng.standard_t(self._get_df(fitted), fitted.eta.shape)

    def scores(self, outcome: Outcome, predicted: Floats) -> dict[str, float]:
        mae = np.average(np.abs(outcome.y - predicted), weights=outcome.weights)
        return {"mae": float(mae), **super().scores(outcome, predicted)}

    def describe(self, outcome: Outcome) -> str:
        return f"{format_names(outcome.names)} is modelled by {self.description}."

    def _get_df(self, fitted: Fitted) -> Any:
        return self.df or fitted.parameters["df"]


def _compute_squared_residuals(outcome: Outcome, fitted: Fitted) -> Floats:
    return outcome.weights * ((outcome.y - fitted.eta) / fitted.sigma) ** 2
