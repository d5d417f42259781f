"""The highest posterior probability model."""

from itertools import pairwise
from typing import Any, ClassVar

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.results.fit.candidates import candidates, inclusion_indicators, inclusion_probabilities
from vsusp.results.fit.fit_data import FitData
from vsusp.selectors.base import Selector
from vsusp.selectors.selection import Selection

MAX_LISTED_MODELS = 10
MIN_VISIT_COUNT = 20
"""Below this visit count, a model's frequency has a relative standard error above 1/5."""


@attrs.frozen
class HPPM(Selector):
    """The most probable model: exactly after enumeration, and otherwise the most often visited.

    Ties in the visit count are broken by order of first visit.
    """

    name: ClassVar[str] = "hppm"
    needs: ClassVar[frozenset[str]] = frozenset({"inclusion"})
    description: ClassVar[str] = (
        "the highest posterior probability model, the one set of variables that is most probable "
        "as a whole"
    )

    def select(self, fit: FitData) -> Selection:
        exact = fit.posterior.model_probabilities
        models, probabilities = (
            _find_most_visited(fit) if exact is None else _find_most_probable(fit, exact)
        )
        notes = []
        if (
            exact is None
            and (visit_count := round(probabilities[0] * fit.draws.n_pooled)) < MIN_VISIT_COUNT
        ):
            notes.append(
                f"The most visited model holds only {visit_count} of {fit.draws.n_pooled:,} "
                "draws, so another run may well give another. The rule 'mpm' is steadier."
            )
        if len(probabilities) > 1 and probabilities[1] == probabilities[0]:
            notes.append("Several models tie for first place.")
        top_models = [
            {
                "variables": [fit.variable_names[index] for index in model],
                "probability": probability,
            }
            for model, probability in zip(models, probabilities, strict=True)
        ]
        return Selection(
            fit,
            models[0],
            scores={"inclusion_probability": inclusion_probabilities(fit)},
            settings={
                "probability": probabilities[0],
                "exact": exact is not None,
                "models": top_models,
            },
            notes=tuple(notes),
        )


def count_model_visits(indicators: Any) -> tuple[Ints, Ints]:
    """Return each distinct model's first draw index and draw count, in order of first visit."""
    indicators.sort_indices()
    first_seen: dict[bytes, int] = {}
    first_draws = [
        first_seen.setdefault(indicators.indices[start:stop].tobytes(), draw)
        for draw, (start, stop) in enumerate(pairwise(indicators.indptr))
    ]
    return np.unique(first_draws, return_counts=True)


def _find_most_visited(fit: FitData) -> tuple[list[Ints], list[float]]:
    indicators = inclusion_indicators(fit)
    first_draws, counts = count_model_visits(indicators)
    best = np.argsort(-counts, kind="stable")[:MAX_LISTED_MODELS]
    models = [indicators[[draw]].indices for draw in first_draws[best]]
    return models, (counts[best] / fit.draws.n_pooled).tolist()


def _find_most_probable(fit: FitData, probabilities: Floats) -> tuple[list[Ints], list[float]]:
    count = min(MAX_LISTED_MODELS, len(probabilities))
    top = np.flatnonzero(probabilities >= np.partition(probabilities, -count)[-count])
    best = top[np.argsort(-probabilities[top], kind="stable")[:count]]
    variables = candidates(fit)
    bits = 1 << np.arange(len(variables))
    return [variables[(bitmask & bits) > 0] for bitmask in best], probabilities[best].tolist()
