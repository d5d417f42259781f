"""Spike-and-slab prior with annotation-dependent inclusion odds (Carbonetto and Stephens, 2013)."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import ClassVar, NamedTuple, Self

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Bools, Floats, Ints
from vsusp.errors import OptionError
from vsusp.options import positive
from vsusp.priors.base import Problem
from vsusp.priors.moves import reflected
from vsusp.priors.tools.learned_odds import LearnedOdds, Parameters

MAX_WEIGHTS = 200
MAX_DISTINCT_VALUES = 65
"""Z-scores are rounded to multiples of 1/8 in [−4, 4]."""
WEIGHT_GRID = np.linspace(-4, 4, 161)
"""The support of a weight, in prior standard deviations. Entry `ZERO_INDEX` is 0."""
ZERO_INDEX = len(WEIGHT_GRID) // 2
_LOG_SLAB = -(WEIGHT_GRID**2) / 2 - np.log(np.exp(-(WEIGHT_GRID**2) / 2).sum() - 1)
_LOG_SLAB[ZERO_INDEX] = -np.inf


@attrs.frozen(kw_only=True)
class Annotated(LearnedOdds):
    """A spike-and-slab whose log odds of inclusion are a weighted sum of the annotations.

    A weight is the change in log odds per standard deviation of a numeric annotation, or for a
    category. Its own spike-and-slab prior limits the cost of uninformative annotations. The mean
    odds have the prior of q / (1 − q) in `SpikeSlab`, whose options this prior shares.

    Attributes:
        weight_sd: The slab sd of a numeric annotation's weight. That of a category is twice this.
    """

    name: ClassVar[str] = "annotated"
    description: ClassVar[str] = (
        "a spike-and-slab prior, under which each variable's odds of having an effect are learned "
        "from its annotations"
    )
    citation: ClassVar[str] = (
        "Carbonetto, P. and Stephens, M. (2013). Integrated enrichment analysis of variants and "
        "pathways in genome-wide association studies indicates central role for IL-2 signaling "
        "genes in type 1 diabetes, and cytokine signaling genes in Crohn's disease. PLoS Genetics "
        "9, e1003770."
    )
    needs: ClassVar[frozenset[str]] = frozenset({"annotations"})
    reported: ClassVar[tuple[str, ...]] = ("annotation_weights",)

    weight_sd: float = attrs.field(default=1.0, validator=positive)

    def resolve(self, problem: Problem) -> Self:
        _encode_annotations(problem, self.weight_sd)
        return super().resolve(problem)

    def entries(self, problem: Problem) -> Mapping[str, tuple[str, ...]]:
        return {"annotation_weights": _encode_annotations(problem, self.weight_sd).names}

    def draw_parameters(self, problem: Problem, rng: Generator) -> Parameters:
        assert self.inclusion_b is not None, "resolve the prior first"
        spacings = _encode_annotations(problem, self.weight_sd).spacings
        probabilities = rng.beta(1, len(spacings)) * np.exp(_LOG_SLAB)
        probabilities[ZERO_INDEX] += 1 - probabilities.sum()
        weights = spacings * (
            rng.choice(len(WEIGHT_GRID), len(spacings), p=probabilities) - ZERO_INDEX
        )
        odds = rng.standard_gamma(self.inclusion_a) / rng.standard_gamma(self.inclusion_b)
        return {"mean_odds": odds, "annotation_weights": weights}

    def log_odds(self, parameters: Parameters, problem: Problem) -> Floats:
        _, relative_odds = _encode_annotations(problem, self.weight_sd).evaluate_weights(
            parameters["annotation_weights"]
        )
        return np.log(np.maximum(parameters["mean_odds"] * relative_odds, 1e-300))

    def update_parameters(
        self, parameters: Parameters, included: Bools, problem: Problem, rng: Generator
    ) -> Parameters:
        """Overrelaxed Gibbs updates of each weight and then of the mean odds, by data augmentation.

        Since 1/(1 + o) = ∫ exp(−u (1 + o)) du, an exponential auxiliary u per variable reduces the
        likelihood to o^included exp(−u o). A gamma auxiliary does the same for the mean's prior.
        """
        from scipy.special import gammainc, gammaincinv

        from vsusp.priors.tools.kernels import update_annotation_weights

        assert self.inclusion_b is not None, "resolve the prior first"
        encoded, mean_odds = _encode_annotations(problem, self.weight_sd), parameters["mean_odds"]
        (indices, odds) = encoded.evaluate_weights(parameters["annotation_weights"])
        active = included.nonzero()[0]
        auxiliary = rng.standard_exponential(len(odds)) / (1 / mean_odds + odds)  # u × mean odds
        tables = encoded.codes, encoded.log_factors, encoded.factors, _LOG_SLAB
        uniforms, normals = rng.random(len(indices)), rng.standard_normal(len(indices) + 1)
        update_annotation_weights(indices, odds, auxiliary, active, *tables, uniforms, normals)
        rate = rng.standard_gamma(self.inclusion_a + self.inclusion_b) / (1 + mean_odds)
        rate, shape = rate + auxiliary @ odds / mean_odds, self.inclusion_a + len(active)
        mean_odds = (
            gammaincinv(shape, reflected(gammainc(shape, mean_odds * rate), normals[-1])) / rate
        )
        return {
            "mean_odds": mean_odds,
            "annotation_weights": encoded.spacings * (indices - ZERO_INDEX),
        }


class _EncodedAnnotations(NamedTuple):
    """The discretised annotations. Axis 0 of every array indexes the weights.

    Attributes:
        spacings: The change in each weight between adjacent points of `WEIGHT_GRID`.
        codes: The index of each variable's value among the annotation's distinct values.
        log_factors: The contribution to the log odds, with axes (weight, value, grid point).
    """

    names: tuple[str, ...]
    spacings: Floats
    codes: Ints
    log_factors: Floats
    factors: Floats

    def evaluate_weights(self, weights: Floats) -> tuple[Ints, Floats]:
        """Return the indices of ``weights`` in `WEIGHT_GRID`, and each variable's relative odds."""
        from vsusp.priors.tools.kernels import compute_relative_odds

        grid_indices = ZERO_INDEX + np.rint(weights / self.spacings).astype(np.int64)
        return grid_indices, compute_relative_odds(grid_indices, self.codes, self.log_factors)


@lru_cache(maxsize=2)
def _encode_annotations(problem: Problem, weight_sd: float) -> _EncodedAnnotations:
    weight_count = len(problem.annotations) + sum(
        len(groups.labels) for groups in problem.groups.values()
    )
    if weight_count > MAX_WEIGHTS:
        sizes = {name: len(groups.labels) for name, groups in problem.groups.items()}
        largest = max(sizes, key=sizes.__getitem__, default=None)
        raise OptionError(
            f"The annotations would need {weight_count:,} weights, and the limit is {MAX_WEIGHTS}. "
            "Remove annotations"
            + (f"; {largest!r} has {sizes[largest]:,} categories." if largest else ".")
        )
    encoded = []
    for name, column, relative_sd in _generate_columns(problem):
        values, inverse = np.unique(column, return_inverse=True)
        if len(values) > 1:
            padded = np.pad(values, (0, MAX_DISTINCT_VALUES - len(values)))
            sd = relative_sd * weight_sd
            encoded.append((name, sd, inverse.astype(np.uint8), np.outer(padded, sd * WEIGHT_GRID)))
    if not encoded:
        raise OptionError("No annotation differs between the variables to select from.")
    names, sds, codes, products = zip(*encoded, strict=True)
    log_factors = np.clip(products, -300, 300)
    return _EncodedAnnotations(
        names,
        WEIGHT_GRID[ZERO_INDEX + 1] * np.array(sds),
        np.array(codes),
        log_factors,
        np.exp(log_factors),
    )


def _generate_columns(problem: Problem) -> Iterator[tuple[str, Floats, float]]:
    """Yield each weight's name, column and relative prior sd. Missing values are mean-imputed."""
    for name, column in problem.annotations.items():
        is_observed = ~np.isnan(column)
        distinct_count = len(np.unique(column[is_observed]))
        if distinct_count == 2:
            yield name, _center_column(column == column[is_observed].max(), is_observed), 2.0
        elif distinct_count > 2:
            # Winsorise, so that one outlier cannot dominate the inclusion odds.
            z_scores = np.clip(
                _center_column(column, is_observed) / column[is_observed].std(), -4, 4
            )
            yield name, np.round(8 * z_scores) / 8, 1.0
    for name, groups in problem.groups.items():
        # Missing is a category of its own. With exactly two categories, one weight suffices.
        first = int(len(groups.labels) == 2 and groups.codes.min() >= 0)
        for code, label in list(enumerate(groups.labels))[first:]:
            yield f"{name}[{label}]", (groups.codes == code).astype(float), 2.0


def _center_column(column: Floats | Bools, is_observed: Bools) -> Floats:
    return np.where(is_observed, column - column[is_observed].mean(), 0.0)
