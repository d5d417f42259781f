"""The proportional odds (cumulative logit) likelihood (McCullagh, 1980)."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats, Ints
from vsusp.data.columns.outcome import Outcome
from vsusp.data.design.design import Design
from vsusp.errors import OptionError, format_names
from vsusp.likelihoods.base import Fitted, Likelihood, Units
from vsusp.likelihoods.capabilities.exceedance import SupportsExceedance
from vsusp.likelihoods.tools import logit, responses
from vsusp.likelihoods.tools.class_order import (
    convert_codes_to_labels,
    encode_levels,
    infer_level_order,
    to_levels,
    to_numeric_levels,
    validate_levels,
)
from vsusp.likelihoods.tools.parameters import LogNormal
from vsusp.likelihoods.tools.scores import compute_concordance


@attrs.frozen
class Ordinal(Likelihood, SupportsExceedance):
    """P(y_i ≤ k) = 1 / (1 + e^(η_i − c_k)), with rising cutpoints c: proportional odds.

    The cutpoints sum to zero, since η has an intercept, so the parameters are their increments,
    ``gaps``. Weights are frequency weights.

    Attributes:
        levels: The classes, lowest first. Numbers, value labels and ordered categoricals need none.
    """

    name: ClassVar[str] = "ordinal"
    description: ClassVar[str] = "ordinal logistic regression with proportional odds"
    citation: ClassVar[str] = (
        "McCullagh, P. (1980). Regression models for ordinal data. Journal of the Royal "
        "Statistical Society B 42, 109-142."
    )
    has_noise: ClassVar[bool] = False
    distances: ClassVar[tuple[str, ...]] = ("gaps",)
    takes_weights: ClassVar[bool] = True
    ratio: ClassVar[str] = "odds ratio"
    predicts: ClassVar[str] = "mean class"

    levels: tuple[Any, ...] | None = attrs.field(
        default=None, converter=to_levels, validator=validate_levels
    )

    @property
    def classes(self) -> tuple[Any, ...]:
        if self.levels is None:
            raise OptionError("Without a response, the likelihood 'ordinal' needs its `levels`.")
        return self.levels

    def resolve(self, design: Design) -> Ordinal:
        responses.validate_single_column(design.outcome, self.name)
        if self.levels:
            return attrs.evolve(self, levels=convert_codes_to_labels(self.levels, design.outcome))
        return attrs.evolve(self, levels=infer_level_order(design.outcome))

    def prepare(self, outcome: Outcome, training: Outcome | None = None) -> Outcome:
        responses.validate_single_column(outcome, self.name)
        outcome = attrs.evolve(outcome, y=encode_levels(self.classes, outcome), labels=self.classes)
        if training is None:
            responses.validate_variation(outcome)
        return responses.to_frequency_weights(outcome, should_warn=training is None)

    def units(self, outcome: Outcome) -> Units:
        counts = np.bincount(_get_codes(outcome), outcome.weights, len(self.classes)) + 0.5
        cumulative = np.cumsum(counts)[:-1]
        center = np.mean(np.log((counts.sum() - cumulative) / cumulative))
        center -= np.average(outcome.offset, weights=outcome.weights)
        information = (1 - np.sum((counts / counts.sum()) ** 3)) / 3 * outcome.weights.mean()
        return Units(float(center), information=float(information))

    def parameter_priors(self) -> Mapping[str, LogNormal]:
        """The median is about the cutpoint spacing of equally frequent classes."""
        count = len(self.classes)
        return {"gaps": LogNormal(median=5 / count, spread=1.25)} if count > 2 else {}

    def entries(self, outcome: Outcome) -> Mapping[str, tuple[str, ...]]:
        return {"gaps": tuple(map(str, self.classes[1:-1]))} if len(self.classes) > 2 else {}

    def log_density(self, outcome: Outcome, fitted: Fitted) -> Floats:
        log_constants = np.log(-np.expm1(-np.diff(_compute_padded_cutpoints(fitted))))
        return self.log_kernel(outcome, fitted) + outcome.apply_weights(
            log_constants[..., _get_codes(outcome)]
        )

    def log_kernel(self, outcome: Outcome, fitted: Fitted) -> Floats:
        upper, lower = _compute_class_logits(outcome, fitted)
        return outcome.apply_weights(-logit.softplus(upper) - logit.softplus(lower))

    def derivatives(self, outcome: Outcome, fitted: Fitted) -> tuple[Floats, Floats]:
        upper, lower = map(logit.expit, _compute_class_logits(outcome, fitted))
        information = upper * (1 - upper) + lower * (1 - lower)
        return outcome.apply_weights(lower - upper), outcome.apply_weights(information)

    def simulate(self, fitted: Fitted, rng: Generator) -> Floats:
        return to_numeric_levels(self.classes)[_draw_codes(fitted, rng)]

    def simulate_outcome(self, outcome: Outcome, fitted: Fitted, rng: Generator) -> Outcome:
        return attrs.evolve(outcome, y=_draw_codes(fitted, rng).astype(float), labels=self.classes)

    def mean(self, fitted: Fitted) -> Floats:
        """The expected class score: numeric classes score their value, and others 1, 2, 3, …."""
        values = to_numeric_levels(self.classes)
        increments = zip(np.diff(values), _stack_cutpoints(fitted), strict=True)
        return values[0] + sum(
            increment * logit.expit(fitted.eta - cut) for increment, cut in increments
        )

    def at_least(self, fitted: Fitted, place: int) -> Floats:
        """The exceedance probability P(y ≥ k), for the 0-based class index k = ``place``."""
        return logit.expit(fitted.eta - _compute_padded_cutpoints(fitted)[..., [place]])

    def divergence(self, outcome: Outcome, reference: Fitted, eta: Floats) -> Floats:
        total = np.zeros(())
        for cut, above, adjacent in self._generate_binomial_terms(reference):
            log_normalizer_ratio = logit.softplus(eta - cut) - logit.softplus(reference.eta - cut)
            total = total + adjacent * log_normalizer_ratio - above * (eta - reference.eta)
        return outcome.apply_weights(total)

    def newton(self, outcome: Outcome, reference: Fitted, eta: Floats) -> tuple[Floats, Floats]:
        terms = self._generate_binomial_terms(reference)
        derivatives = [
            logit.compute_derivatives(above, adjacent, eta - cut) for cut, above, adjacent in terms
        ]
        response, weights = logit.compute_irls_terms(eta, *np.sum(derivatives, axis=0))
        return response, outcome.apply_weights(weights)

    def projected(self, outcome: Outcome, reference: Fitted, eta: Floats) -> Fitted:
        """Refit the cutpoints by Newton's method to preserve the marginal class probabilities."""
        updated = []
        for cut in _stack_cutpoints(reference):
            target = logit.expit(reference.eta - cut) @ outcome.weights
            for _ in range(8):
                exceedance = logit.expit(eta - cut)
                derivative = (exceedance * (1 - exceedance)) @ outcome.weights + 1e-12
                step = np.clip((exceedance @ outcome.weights - target) / derivative, -2, 2)
                cut = cut + step[..., None]
            updated.append(cut)
        cuts = np.concatenate(updated, axis=-1)
        gaps = {"gaps": np.maximum(np.diff(cuts), 1e-9)} if len(updated) > 1 else {}
        return Fitted(eta - cuts.mean(axis=-1, keepdims=True), parameters=gaps)

    def scores(self, outcome: Outcome, predicted: Floats) -> dict[str, float]:
        is_observed = np.ones(len(outcome), bool)
        values = to_numeric_levels(self.classes)[_get_codes(outcome)]
        return {
            "concordance": compute_concordance(
                outcome.y, is_observed, predicted, weights=outcome.weights
            ),
            "mae": float(np.average(np.abs(values - predicted), weights=outcome.weights)),
        }

    def strata(self, outcome: Outcome) -> Ints:
        return _get_codes(outcome)

    def shown(self, draws: Mapping[str, Floats]) -> Mapping[str, Floats]:
        """Return the cutpoints in the conventional parameterisation, which has no intercept."""
        if "intercept" not in draws:
            return draws
        cuts = _compute_cutpoints(draws) - draws["intercept"][..., None]
        names = (f"cutpoint[{low}|{high}]" for low, high in pairwise(self.classes))
        return dict(zip(names, np.moveaxis(cuts, -1, 0), strict=True))

    def describe(self, outcome: Outcome) -> str:
        return (
            f"{format_names(outcome.names)} is modelled by {self.description}. From the lowest, "
            f"its classes are {format_names(self.classes, 12)}."
        )

    def coefficient_meaning(self, outcome: Outcome) -> str:
        return (
            "A coefficient is the change in the log odds of being above any given class for one "
            "more unit of its predictor; its exponential is an odds ratio."
        )

    def _generate_binomial_terms(self, fitted: Fitted) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Yield each cutpoint, P(the class above it) and P(either adjacent class)."""
        tails = (self.at_least(fitted, index) for index in range(len(self.classes) + 1))
        masses = (tail - next_tail for tail, next_tail in pairwise(tails))
        for cut, (below, above) in zip(_stack_cutpoints(fitted), pairwise(masses), strict=True):
            yield cut, above, below + above


def _get_codes(outcome: Outcome) -> Ints:
    if "codes" not in outcome.cache:
        outcome.cache["codes"] = outcome.y.astype(np.int64)
    return outcome.cache["codes"]


def _compute_cutpoints(parameters: Mapping[str, Any]) -> Floats:
    gaps = np.atleast_1d(parameters.get("gaps", []))
    cuts = np.concatenate([np.zeros((*gaps.shape[:-1], 1)), np.cumsum(gaps, axis=-1)], axis=-1)
    return cuts - cuts.mean(axis=-1, keepdims=True)


def _stack_cutpoints(fitted: Fitted) -> Floats:
    """Return the cutpoints along axis 0, each broadcastable against η."""
    return _compute_cutpoints(fitted.parameters).T[..., None]


def _compute_padded_cutpoints(fitted: Fitted) -> Floats:
    """Pad the cutpoints with two end points that act as ±∞ but keep `softplus` on its fast path."""
    cuts = _compute_cutpoints(fitted.parameters)
    padding = np.full((*cuts.shape[:-1], 1), 300.0)
    return np.concatenate([cuts[..., :1] - padding, cuts, cuts[..., -1:] + padding], axis=-1)


def _compute_class_logits(outcome: Outcome, fitted: Fitted) -> tuple[Floats, Floats]:
    """Return η − upper cutpoint and lower cutpoint − η, for each row's class."""
    limits, codes = _compute_padded_cutpoints(fitted), _get_codes(outcome)
    lower_cut, upper_cut = limits.take(codes, axis=-1), limits[..., 1:].take(codes, axis=-1)
    return fitted.eta - upper_cut, lower_cut - fitted.eta


def _draw_codes(fitted: Fitted, rng: Generator) -> Ints:
    latent = rng.logistic(fitted.eta)
    return np.sum([latent > cut for cut in _stack_cutpoints(fitted)], axis=0)
