"""Options of the beta-binomial or fixed Bernoulli prior on the inclusion indicators."""

from collections.abc import Mapping
from typing import Any, Self

import attrs
import numpy as np

from vsusp.errors import OptionError, suggest_name
from vsusp.options import is_number, make_validator, positive
from vsusp.priors.base import Problem
from vsusp.priors.tools.signals import resolve_expected_signals, validate_exclusive_options
from vsusp.priors.tools.two_group import Inclusion, TwoGroupPrior


def _are_probabilities(value: Any) -> bool:
    values = value.values() if isinstance(value, Mapping) else [value]
    return all(is_number(probability) and 0 < probability < 1 for probability in values)


@attrs.frozen(kw_only=True)
class InclusionOptions(TwoGroupPrior):
    """A two-group prior with a shared inclusion probability q ~ Beta(a, b).

    Attributes:
        expected_signals: The prior mean model size, which sets ``inclusion_b``. By default it is
            min(5, p/11), or p/(p + 1) for p < 10.
        inclusion_a: The first shape of q's prior.
        inclusion_b: The second.
        prior_inclusion: Fixed probabilities in place of q: by variable name, or one for all.
    """

    expected_signals: float | None = attrs.field(default=None, validator=positive)
    inclusion_a: float = attrs.field(default=1.0, validator=positive)
    inclusion_b: float | None = attrs.field(default=None, validator=positive)
    prior_inclusion: Mapping[str, float] | float | None = attrs.field(
        default=None,
        hash=False,
        validator=make_validator(
            _are_probabilities,
            "a probability strictly between 0 and 1, or such probabilities by variable name "
            "(for certainty, use `always` or `exclude`)",
        ),
    )

    def __attrs_post_init__(self) -> None:
        validate_exclusive_options(self, "inclusion_b")
        if not isinstance(self.prior_inclusion, Mapping):
            validate_exclusive_options(self, "prior_inclusion")

    def resolve(self, problem: Problem) -> Self:
        for name in self._get_named_probabilities().keys() - problem.names - set(problem.left_out):
            hint = suggest_name(name, problem.names)
            raise OptionError(
                f"prior_inclusion names {name!r}, which is not a predictor. {hint}",
                option="prior_inclusion",
            )
        signals = resolve_expected_signals(
            self.expected_signals or self.usual_signals(problem), problem
        )
        b = self.inclusion_b or self.inclusion_a * (problem.n_variables - signals) / signals
        return attrs.evolve(self, inclusion_b=b, expected_signals=None)

    def usual_signals(self, problem: Problem) -> float:
        """The default ``expected_signals``. A near-uniform q would inflate the nulls' inclusion."""
        return min(5.0, problem.n_variables / (1 + min(problem.n_variables, 10)))

    def inclusion(self, problem: Problem) -> Inclusion:
        assert self.inclusion_b is not None, "resolve the prior first"
        if by_name := self._get_named_probabilities():
            fixed = np.array([by_name.get(name, np.nan) for name in problem.names])
        else:
            fixed = np.full(problem.n_variables, self.prior_inclusion or np.nan)
        return Inclusion(fixed, self.inclusion_a, self.inclusion_b)

    def _get_named_probabilities(self) -> dict[str, float]:
        probabilities = self.prior_inclusion if isinstance(self.prior_inclusion, Mapping) else {}
        return {str(name): probability for name, probability in probabilities.items()}
