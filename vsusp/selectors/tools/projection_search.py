"""The forward search of projection predictive selection, with each submodel's KL divergence."""

from collections.abc import Iterator

import numpy as np

from vsusp.likelihoods.base import Fitted
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.predictor import EncodedRows, average_fitted
from vsusp.results.projection.projection import RANK_TOLERANCE, minimize_divergence
from vsusp.selectors.tools.excess_risk import ExcessRisk
from vsusp.selectors.tools.forward_selection import ForwardSelection, GramCache, find_first_max


class ProjectionSearch:
    """Adds variables in the order of `ExcessRisk`, which discounts spurious correlations.

    The initial submodel has the intercept and the variables in ``always``.

    Attributes:
        reference: The reference model's average predictive distribution of the training rows.
        divergence: The current submodel's KL divergence from it, summed over the rows.
    """

    def __init__(self, fit: FitData) -> None:
        self.design, self.likelihood = fit.training, fit.likelihood
        self.reference = average_fitted(fit, EncodedRows.from_fixed_effects(self.design))
        target = self.design.center_values(self.reference.eta - self.design.outcome.offset)
        self.forward = ForwardSelection(
            GramCache(self.design), self.design.compute_cross_products(target)
        )
        self._total_squares = float(target @ target)
        self._eta, self._fit = self.reference.eta, fit
        self._update_projection()

    def iter_steps(self, heredity: bool = False) -> Iterator[int]:
        """Add and yield variables, until all others are linear combinations of them."""
        shrunk_forward = ExcessRisk(self._fit).start_selection(self.forward.gram)
        while (is_eligible := self.forward.compute_gains() >= 0).any():
            best = find_first_max(np.where(is_eligible, shrunk_forward.compute_gains(), -2.0))
            for variable in self._list_with_ancestors(best) if heredity else [best]:
                shrunk_forward.add_variable(variable)
                self.add_variable(variable)
                yield variable

    def add_variable(self, variable: int) -> None:
        self.forward.add_variable(variable)
        self._update_projection()

    def _list_with_ancestors(self, variable: int) -> list[int]:
        """Return ``variable`` after its unselected ancestors, for strong heredity."""
        variables = self.design.variables
        parents = variables.parents.get(variables.names[variable], ())
        parent_indices = [
            variables.names.index(name) for name in parents if name in variables.names
        ]
        ancestors = [
            index for parent in parent_indices for index in self._list_with_ancestors(parent)
        ]
        return [
            index
            for index in dict.fromkeys([*ancestors, variable])
            if index not in self.forward.variables
        ]

    def _update_projection(self) -> None:
        if self.likelihood.projects_linearly:
            rss = max(self._total_squares - self.forward.explained_squares, 0.0)
            self.divergence = rss / (2 * self.reference.sigma**2)
            return
        from scipy.linalg import orth

        outcome = self.design.outcome
        values = self.design.standardized(np.array(self.forward.columns, np.int64))
        values /= np.sqrt(outcome.weights)[:, None]
        basis = orth(np.column_stack([np.ones(len(outcome)), values]), np.sqrt(RANK_TOLERANCE) / 10)
        parameters = {
            name: np.reshape(value, (1, -1)) for name, value in self.reference.parameters.items()
        }
        reference = Fitted(self.reference.eta[None], self.reference.sigma, parameters)
        start = (self._eta - outcome.offset)[None] @ basis
        solution, loss = minimize_divergence(self.likelihood, outcome, reference, basis, start)
        self._eta, self.divergence = outcome.offset + basis @ solution[0], float(loss[0])
