"""The core of a likelihood: the distribution of the response, given the linear predictor η."""

from abc import ABC, abstractmethod
from typing import ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.data.columns.auxiliary import ReadModes
from vsusp.data.columns.outcome import Outcome, OutcomeKind
from vsusp.data.design.design import Design
from vsusp.errors import OptionError
from vsusp.likelihoods.capabilities.augmentation import Augmentation
from vsusp.likelihoods.capabilities.exceedance import SupportsExceedance
from vsusp.likelihoods.capabilities.parameters import NuisanceParameters
from vsusp.likelihoods.capabilities.projection import Projection
from vsusp.likelihoods.capabilities.scoring import Scoring
from vsusp.likelihoods.capabilities.survival import SupportsSurvival
from vsusp.likelihoods.capabilities.wording import Wording
from vsusp.likelihoods.tools import responses
from vsusp.likelihoods.tools.fitted import Fitted, Units
from vsusp.priors.base import Prior
from vsusp.registry import get_plugin_name

_FLAGS_IMPLIED_BY_OVERRIDE = {
    "augment": ("augments", True),
    "newton": ("projects_linearly", False),
    "average": ("averages_linearly", False),
}


class Likelihood(Augmentation, NuisanceParameters, Projection, Scoring, Wording, ABC):
    """An outcome's distribution. Subclasses are frozen attrs classes of their options.

    `log_density` and `simulate` are required; `derivatives` and `log_kernel` are optimisations.
    The other defaults, here and in the mixins, assume one continuous response with additive noise.
    """

    name: ClassVar[str]
    has_noise: ClassVar[bool] = True
    """Whether σ is a parameter. If not, it is fixed at 1."""
    has_intercept: ClassVar[bool] = True
    """False if the likelihood is invariant to adding a constant to every η."""
    independent_rows: ClassVar[bool] = True
    """False if one row's term of `log_density` depends on the η of others."""
    takes_weights: ClassVar[bool] = False
    """Whether the methods use ``outcome.weights``. If not, weights raise an error."""

    def __init_subclass__(cls) -> None:
        """Set the flag that an overridden method implies, unless the subclass declares it."""
        super().__init_subclass__()
        for method, (flag, value) in _FLAGS_IMPLIED_BY_OVERRIDE.items():
            owner = next(base for base in cls.__mro__ if vars(base).keys() & {method, flag})
            if flag not in vars(owner):
                setattr(cls, flag, value)

    # Density and simulation

    @abstractmethod
    def log_density(self, outcome: Outcome, fitted: Fitted) -> Floats:
        """The log density of each row, in the shape of ``fitted.eta``."""

    def log_kernel(self, outcome: Outcome, fitted: Fitted) -> Floats:
        """`log_density` up to terms free of η and σ. Override it where those terms are costly."""
        return self.log_density(outcome, fitted)

    def derivatives(self, outcome: Outcome, fitted: Fitted) -> tuple[Floats, Floats]:
        """Each row's gradient of `log_density` in η, and its information (negative curvature).

        They are used only in proposals, so an error affects efficiency and not correctness. The
        default uses central finite differences.
        """
        step = 1e-3 * fitted.sigma
        left, center, right = (
            self.log_kernel(outcome, attrs.evolve(fitted, eta=fitted.eta + shift))
            for shift in (-step, 0.0, step)
        )
        gradient, curvature = (right - left) / (2 * step), (2 * center - right - left) / step**2
        # The squared score has the same expectation; use it where the log density is not concave.
        return gradient, np.where(curvature > 1e-4 * gradient**2, curvature, gradient**2)

    @abstractmethod
    def simulate(self, fitted: Fitted, rng: Generator) -> Floats:
        """Draw responses of unit weight, in the shape of ``fitted.eta``."""

    def simulate_outcome(self, outcome: Outcome, fitted: Fitted, rng: Generator) -> Outcome:
        """Return the prepared ``outcome`` with a response simulated from one draw, ``fitted``."""
        by_row = Fitted(fitted.eta, fitted.sigma / np.sqrt(outcome.weights), fitted.parameters)
        return attrs.evolve(outcome, y=np.asarray(self.simulate(by_row, rng), float))

    def mean(self, fitted: Fitted) -> Floats:
        """The prediction on the response scale (the inverse link). It must increase with η."""
        return fitted.eta

    # Response validation and encoding

    @property
    def reads(self) -> ReadModes:
        """The table's columns to put in ``outcome.columns``, as "number", "category" or "group".

        They are excluded from the predictors. Labels are encoded as 0, 1, …, with further codes
        for those unseen in training. A group is a category that new rows may omit.
        """
        return {}

    def resolve(self, design: Design) -> Likelihood:
        """Return the likelihood to fit, with every data-dependent default set."""
        return self

    def check(self, design: Design, prior: Prior) -> None:
        """Raise an error if this likelihood does not support ``design`` or ``prior``."""
        if design.summarized_count is not None and not self.conjugate:
            raise OptionError(
                f"The likelihood {get_plugin_name(self)!r} needs the rows themselves: X'X and X'y "
                "summarise a Gaussian outcome only."
            )
        if not self.takes_weights and design.outcome.has_weights:
            raise OptionError(
                f"The likelihood {get_plugin_name(self)!r} does not take weights. Leave `weights` "
                "unset."
            )
        if self.has_noise and design.outcome.weights_are in ("counts", "relative"):
            raise OptionError(
                f"The likelihood {get_plugin_name(self)!r} takes weights as precisions, which are "
                "neither counts nor sampling weights. Leave `weights_are` unset.",
                option="weights_are",
            )

    def prepare(self, outcome: Outcome, training: Outcome | None = None) -> Outcome:
        """Validate and encode the response, once per fit.

        For held-out rows, ``training`` is the prepared training outcome, whose encoding they use.
        """
        responses.validate_numeric_column(outcome, get_plugin_name(self), continuous=self.has_noise)
        if training is None:
            responses.validate_variation(outcome)
            if self.has_noise:
                responses.warn_if_categorical(outcome, get_plugin_name(self))
        return outcome

    def classify_outcome(self, outcome: Outcome) -> OutcomeKind:
        """The `Outcome.kind` of the result of `prepare`."""
        if isinstance(self, SupportsSurvival):
            return "survival"
        if isinstance(self, SupportsExceedance):
            return "ordinal"
        if outcome.column_count > 1:
            return "binomial" if self.predicts == "probability" else "multivariate"
        if self.has_noise:
            return "continuous"
        return "binary" if self.predicts == "probability" else "other"

    def units(self, outcome: Outcome) -> Units:
        """The location and scale that make the default priors invariant to the response's units."""
        if not self.has_noise:
            return Units()
        values = outcome.y - outcome.offset
        center = np.average(values, weights=outcome.weights)
        scale = np.sqrt(np.mean(outcome.weights * (values - center) ** 2))
        return Units(float(center), float(scale) or 1.0)
