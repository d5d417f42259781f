"""Likelihoods: the protocol and the built-in outcomes."""

from vsusp.likelihoods.auto import Auto
from vsusp.likelihoods.base import Fitted, Likelihood, Units
from vsusp.likelihoods.capabilities.exceedance import SupportsExceedance
from vsusp.likelihoods.capabilities.survival import SupportsSurvival
from vsusp.likelihoods.cox import Cox
from vsusp.likelihoods.discounted import Discounted
from vsusp.likelihoods.gaussian import Gaussian
from vsusp.likelihoods.logistic import Logistic
from vsusp.likelihoods.negative_binomial import NegativeBinomial
from vsusp.likelihoods.ordinal import Ordinal
from vsusp.likelihoods.poisson import Poisson
from vsusp.likelihoods.robust import Robust
from vsusp.likelihoods.student_t import StudentT
from vsusp.likelihoods.survival import Survival
from vsusp.likelihoods.tools.parameters import LogNormal

BUILT_IN: list[type] = [
    Auto,
    Gaussian,
    Robust,
    Discounted,
    StudentT,
    Logistic,
    Ordinal,
    Poisson,
    NegativeBinomial,
    Cox,
    Survival,
]

__all__ = [
    "Auto",
    "Cox",
    "Discounted",
    "Fitted",
    "Gaussian",
    "Likelihood",
    "LogNormal",
    "Logistic",
    "NegativeBinomial",
    "Ordinal",
    "Poisson",
    "Robust",
    "StudentT",
    "SupportsExceedance",
    "SupportsSurvival",
    "Survival",
    "Units",
]
