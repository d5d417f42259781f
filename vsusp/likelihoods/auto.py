"""The default likelihood, which is selected from the type of the response."""

from typing import Any, ClassVar, NoReturn

import attrs
import numpy as np

from vsusp.data.columns.outcome import Outcome
from vsusp.data.design.design import Design
from vsusp.errors import DataError, OptionError, format_names, warn
from vsusp.likelihoods.base import Likelihood
from vsusp.likelihoods.cox import Cox
from vsusp.likelihoods.gaussian import Gaussian
from vsusp.likelihoods.logistic import Logistic
from vsusp.likelihoods.ordinal import Ordinal
from vsusp.likelihoods.tools import responses
from vsusp.likelihoods.tools.noise_choice import MIN_ROWS, choose_continuous_likelihood

MIN_COUNT_QUANTILE_RATIO = 2.5
"""The minimum ratio of the 95th percentile to the median in a response detected as counts."""
MAX_TOP_VALUE_FREQUENCY = 0.02
"""A maximum in more than this fraction of the rows indicates a class or a ceiling, not counts."""


@attrs.frozen
class Auto(Likelihood):
    """The likelihood that suits the response: numbers, classes, or a time with a status.

    Attributes:
        event: The class that is modelled, or the status that marks an event.
    """

    name: ClassVar[str] = "auto"

    event: str | int | float | bool | None = attrs.field(
        default=None, validator=responses.validate_label
    )

    def resolve(self, design: Design) -> Likelihood:
        outcome = design.outcome
        if design.summarized_count is not None:
            return Gaussian()
        if outcome.kind == "binomial":
            return Logistic(self.event)
        if outcome.column_count > 1:
            _validate_status_column(outcome)
            return Cox(self.event).resolve(design)
        classes, name = responses.find_classes(outcome)[0], format_names(outcome.names)
        if len(classes) == 2 < len(outcome) or (outcome.labels and len(classes) <= 2):
            return Logistic(self.event).resolve(design)
        if self.event is not None:
            raise OptionError(f"event needs two classes or a status, and {name} is neither.")
        if outcome.ordered:
            return Ordinal().resolve(design)
        if outcome.labelled_values:
            raise DataError(
                f"The response {name} has {len(classes):,} labelled classes "
                f"({format_names(classes, 5)}), and its file does not declare them ordinal. If "
                "their codes give their order, name the likelihood 'ordinal'. Otherwise fit each "
                "class against the rest.",
                option="likelihood",
                advice={"likelihood": "ordinal"},
            )
        if outcome.labels:
            raise DataError(
                f"The response {name} has {len(classes):,} classes ({format_names(classes, 5)}) "
                "in no stated order, and one set of coefficients cannot tell them all apart. Fit "
                "each class against the rest or, if they do have an order, name the likelihood "
                "'ordinal' and list them in its option `levels`.",
                option="likelihood",
            )
        if _is_count_response(outcome):
            warn(
                f"The response {name} looks like counts, but is fitted as continuous. The "
                "likelihood 'negative_binomial' gives rate ratios, and often has more power. If "
                "the response is continuous, name 'gaussian'."
            )
        return choose_continuous_likelihood(design)

    def _raise_unresolved(self, *_: Any, **__: Any) -> NoReturn:
        raise OptionError("The likelihood 'auto' is resolved only by a fit. Name another one.")

    prepare = mean = log_density = simulate = _raise_unresolved


def _is_count_response(outcome: Outcome) -> bool:
    """Whether the response is nonnegative integers that include 0 to 3 and are right-skewed."""
    y = outcome.y
    if len(y) < MIN_ROWS or responses.is_invalid_count(y).any() or not np.isin(range(4), y).all():
        return False
    has_rare_maximum = np.sum(y == y.max()) <= max(1, MAX_TOP_VALUE_FREQUENCY * len(y))
    return bool(
        has_rare_maximum and np.quantile(y, 0.95) >= MIN_COUNT_QUANTILE_RATIO * np.median(y)
    )


def _validate_status_column(outcome: Outcome) -> None:
    could_be_counts = outcome.column_count == 2 and not (
        outcome.labels
        or responses.is_invalid_count(outcome.y).any()
        or (outcome.successes > outcome.trials).any()
    )
    if could_be_counts or len(responses.find_classes(outcome)[0]) > responses.MAX_CLASSES:
        raise DataError(
            f"The response {format_names(outcome.names)} does not look like a time and then a "
            "status. For (successes, trials), name the likelihood 'logistic'. Several responses "
            "need a fit each.",
            option="likelihood",
        )
