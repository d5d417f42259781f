"""Spike-and-slab prior with effect heredity for interactions (Chipman, 1996)."""

from collections.abc import Mapping
from functools import lru_cache
from typing import ClassVar, NamedTuple

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Bools, Floats, Ints
from vsusp.priors.base import Problem
from vsusp.priors.tools.learned_odds import LearnedOdds, Parameters

ELIGIBLE_RATE = 0.8
"""An eligible main effect's inclusion probability. At 1, the chains would rarely exclude it."""
INTERACTION_RATE_LABELS = ("all parents eligible", "one is not", "more are not")


@attrs.frozen(kw_only=True)
class Heredity(LearnedOdds):
    """A spike-and-slab under which an interaction is unlikely unless its main effects matter.

    Each main effect is *eligible* for interactions with probability r, and is then included with
    probability 0.8; if not, with probability r. An interaction's probability is one of three, by
    how many of its parents are not eligible. All of these rates are learned.

    The options are those of `SpikeSlab`; ``expected_signals`` counts main effects.
    """

    name: ClassVar[str] = "heredity"
    description: ClassVar[str] = (
        "a spike-and-slab prior with heredity, under which an interaction is far likelier to have "
        "an effect if its main effects do"
    )
    citation: ClassVar[str] = (
        "Chipman, H. (1996). Bayesian variable selection with related predictors. Canadian Journal "
        "of Statistics 24, 17-36."
    )
    needs: ClassVar[frozenset[str]] = frozenset({"interactions"})

    def entries(self, problem: Problem) -> Mapping[str, tuple[str, ...]]:
        main_effects = tuple(problem.names[index] for index in _build_graph(problem).main_effects)
        return {"eligible": main_effects, "interaction_rates": INTERACTION_RATE_LABELS}

    def draw_parameters(self, problem: Problem, rng: Generator) -> Parameters:
        a, b = _compute_beta_shapes(problem, self.inclusion_a, self.inclusion_b)
        rates = rng.beta(a, b, len(a))
        return _pack_parameters(
            rng.random(len(_build_graph(problem).main_effects)) < rates[0], rates
        )

    def log_odds(self, parameters: Parameters, problem: Problem) -> Floats:
        from vsusp.priors.tools.kernels import compute_heredity_log_odds

        rates = parameters["main_rate"], parameters["interaction_rates"], ELIGIBLE_RATE
        return compute_heredity_log_odds(parameters["eligible"], *rates, *_build_graph(problem))

    def update_parameters(
        self, parameters: Parameters, included: Bools, problem: Problem, rng: Generator
    ) -> Parameters:
        """Gibbs updates of each main effect's eligibility indicator, and then of the rates."""
        from vsusp.priors.tools.kernels import update_eligibility

        eligible = np.array(parameters["eligible"])
        rates = parameters["main_rate"], parameters["interaction_rates"], ELIGIBLE_RATE
        noise = rng.logistic(size=len(eligible))
        counts = update_eligibility(eligible, *rates, *_build_graph(problem), included, noise)
        successes, failures = rng.standard_gamma(
            _compute_beta_shapes(problem, self.inclusion_a, self.inclusion_b) + counts
        )
        return _pack_parameters(eligible, successes / (successes + failures))


@lru_cache(maxsize=2)
def _compute_beta_shapes(problem: Problem, a: float, b: float) -> Floats:
    """Beta shapes (2, 4) of r and the three rates, which are low given an ineligible parent."""
    graph = _build_graph(problem)
    expected_fraction = problem.n_variables * a / (a + b) / max(len(graph.main_effects), 1)
    r, count = min(expected_fraction, 0.5) / (1 + ELIGIBLE_RATE), len(graph.interactions)
    return np.array([[a, 1, 1, 1], [a * (1 - r) / r, 3, 10 + count, 30 + 3 * count]], float)


def _pack_parameters(eligible: Bools | Floats, rates: Floats) -> Parameters:
    rates = np.minimum(np.maximum(rates, 1e-100), 1 - 1e-12)
    return {"eligible": eligible * 1.0, "main_rate": rates[0], "interaction_rates": rates[1:]}


class _HeredityGraph(NamedTuple):
    """The bipartite graph from main effects to their interactions, in CSR format.

    ``main_effects`` and ``interactions`` are variable indices. Main effect i has the children
    ``children[indptr[i]:indptr[i + 1]]``, which are indices into ``interactions``.
    """

    main_effects: Ints
    interactions: Ints
    children: Ints
    indptr: Ints


@lru_cache(maxsize=2)
def _build_graph(problem: Problem) -> _HeredityGraph:
    interactions = np.array(sorted(problem.parents), np.int64)
    main_effects = np.delete(np.arange(problem.n_variables), interactions)
    main_index = {main: index for index, main in enumerate(main_effects.tolist())}
    edges = sorted(
        (main_index[parent], child)
        for child, variable in enumerate(interactions.tolist())
        for parent in problem.parents[variable]
        if parent in main_index
    )
    parents, children = np.array(edges, np.int64).reshape(-1, 2).T.copy()
    indptr = np.searchsorted(parents, np.arange(len(main_effects) + 1))
    return _HeredityGraph(main_effects, interactions, children, indptr)
