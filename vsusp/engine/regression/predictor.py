"""The linear predictor η of the training rows: Xβ plus each component's random effects."""

from collections.abc import Mapping
from functools import cached_property
from itertools import combinations, starmap
from typing import Any, Self

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.components import Component
from vsusp.engine.problem.columns import Columns
from vsusp.engine.problem.metric import Metric
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.regression.decomposition import (
    build_ratio_prior,
    compute_null_eigenvalues,
    decompose_loadings,
)
from vsusp.engine.regression.overlap import Overlap, find_overlap
from vsusp.engine.regression.rotated_design import RotatedDesign
from vsusp.engine.state.batch import Batch
from vsusp.engine.state.chain import ChainState


@attrs.frozen(eq=False, slots=False)
class LinearPredictor:
    """The terms of η, with their rotated designs under one metric.

    Attributes:
        columns: The standardised columns.
        rotated_designs: One per component or, without components, one for the columns alone.
        uncollapsed_components: Labels of the components whose effects are too many and too
            uncertain to draw from the quadratic surrogate.
    """

    columns: Columns
    metric: Metric | None = None
    rotated_designs: tuple[RotatedDesign, ...] = ()
    uncollapsed_components: tuple[str, ...] = ()

    @cached_property
    def component_designs(self) -> Mapping[str, RotatedDesign]:
        """Each component's rotated design, by label."""
        return {
            rotated.label: rotated for rotated in self.rotated_designs if rotated.label is not None
        }

    @property
    def uncollapsed_designs(self) -> Mapping[str, RotatedDesign]:
        return {
            label: rotated
            for label, rotated in self.component_designs.items()
            if label in self.uncollapsed_components
        }

    @cached_property
    def overlaps(self) -> list[Overlap]:
        overlaps = starmap(find_overlap, combinations(self.component_designs.values(), 2))
        return [shared for shared in overlaps if shared is not None]

    def __getstate__(self) -> dict[str, Any]:
        # Pickle the overlaps, or every remote task would recompute them.
        return {**vars(self), "overlaps": self.overlaps}

    def with_metric(
        self,
        metric: Metric,
        problem: StandardizedProblem,
        uncollapsed_components: tuple[str, ...] = (),
    ) -> Self:
        if metric is self.metric:
            return (
                self
                if uncollapsed_components == self.uncollapsed_components
                else attrs.evolve(self, uncollapsed_components=uncollapsed_components)
            )
        designs = [
            self._build_design(component, metric, problem)
            for component in problem.model.all_components
        ]
        if not designs and RotatedDesign.is_worth_rotating(self.columns, metric):
            designs = [RotatedDesign.from_decomposition(self.columns, metric, None)]
        unrotated = RotatedDesign.from_weights(self.columns, metric.root_weights)
        return type(self)(
            self.columns, metric, tuple(designs or [unrotated]), uncollapsed_components
        )

    def _build_design(
        self, component: Component, metric: Metric, problem: StandardizedProblem
    ) -> RotatedDesign:
        decomposition = decompose_loadings(component, problem, self.columns, metric)
        label = component.label

        def get_eigenvalues() -> Floats:
            if problem.likelihood.conjugate:
                return decomposition.eigenvalues
            return compute_null_eigenvalues(component, problem, self.columns)

        if label in self.component_designs:
            prior = self.component_designs[label].prior
        else:
            prior = build_ratio_prior(
                component, problem, get_eigenvalues, len(decomposition.eigenvalues)
            )
        coefficient_map = None
        if component.on_predictors and decomposition.basis is not None:
            coefficient_map = np.zeros((len(decomposition.eigenvalues), len(self.columns)))
            coefficient_map[:, problem.shrunk] = decomposition.basis / np.sqrt(problem.n_terms)
        fields = {"label": label, "prior": prior, "coefficient_map": coefficient_map}
        return RotatedDesign.from_decomposition(
            self.columns, decomposition.metric, decomposition, **fields
        )

    def convert_state(self, state: ChainState, previous: LinearPredictor) -> ChainState:
        """Convert the effects of ``state`` from the bases of ``previous`` to this predictor's."""
        if previous.rotated_designs is self.rotated_designs:
            return state
        return state.replace_parameters(
            effects={
                label: self.component_designs[label].solve_effects(
                    previous.component_designs[label].compute_eta(effects)
                )
                for label, effects in state.effects.items()
            }
        )

    def sum_components(self, state: ChainState, excluded_label: str | None = None) -> Floats:
        contributions = (
            self.component_designs[label].compute_eta(effects)
            for label, effects in state.effects.items()
            if label != excluded_label
        )
        return sum(contributions, np.zeros(self.columns.n_rows))

    def compute_eta(self, state: ChainState) -> Floats:
        if state.eta is not None:
            return state.eta
        return self.columns.multiply(state.beta) + self.sum_components(state)

    def compute_batch_eta(
        self, batch: Batch, coefficients: tuple[Floats, Ints | None] | None = None
    ) -> Floats:
        """Return η as (draw, row). ``coefficients`` are the batch's own, if already computed."""
        (beta, columns) = coefficients or batch.to_dense_coefficients()
        remaining_effects = dict(batch.effects)
        for label, rotated in self.component_designs.items():
            if rotated.coefficient_map is not None:  # Fold the effects into β: one pass over X.
                total = remaining_effects.pop(label) @ rotated.coefficient_map
                total[:, slice(None) if columns is None else columns] += beta
                beta, columns = total, None
        eta = self.columns.multiply(beta, columns)
        for label, effects in remaining_effects.items():
            nonzero_draws = np.flatnonzero(batch.ratios[label])
            for draw, values in zip(
                nonzero_draws,
                self.component_designs[label].compute_eta(effects[nonzero_draws]),
                strict=True,
            ):
                eta[draw] += values
        return eta
