"""The container of a selection: selected variables, scores, credible sets and submodel."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.errors import PluginError
from vsusp.posterior.draws import CoefficientDraws
from vsusp.results.fit.candidates import inclusion_probabilities
from vsusp.results.fit.fit_data import FitData
from vsusp.results.projection.projection import project_posterior


def _to_indices(values: Any) -> Ints:
    array = np.asarray(values)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise PluginError(
            "A Selection takes a flat list of integer indices, such as "
            f"np.flatnonzero(mask), not {array.dtype} values of shape {array.shape}."
        )
    return array.astype(np.int64)


@attrs.frozen
class CredibleSet:
    """Correlated variables of which at least one has an effect, with the given probability."""

    names: tuple[str, ...]
    probability: float
    min_correlation: float


@attrs.frozen(eq=False, slots=False, repr=False)
class SelectionData:
    """The selected variables, the evidence for them, and their projected submodel.

    Attributes:
        fit: The fit that the rule was applied to.
        chosen: The indices of the selected variables in ``fit.variable_names``.
        method: The rule's name.
        scores: The rule's evidence, as named arrays with one value per variable.
        settings: The values that the rule used, given or tuned, as plain JSON values.
        path: The rule's tuning path, as named columns of equal length; the first is what is tuned.
        sets: Credible sets: groups of correlated variables, each likely to contain a signal.
        alternatives: For a selected variable, the highly correlated ones that could replace it.
        notes: Caveats on this selection, as sentences.
        correlation_shrinkage: If given, the submodel is projected for new rows, whose correlations
            are taken to be the training correlations times one minus this value.
    """

    fit: FitData
    chosen: Ints = attrs.field(converter=_to_indices)
    method: str = ""
    scores: Mapping[str, Floats] = attrs.field(factory=dict)
    settings: Mapping[str, Any] = attrs.field(factory=dict)
    path: Mapping[str, Any] = attrs.field(factory=dict)
    sets: tuple[CredibleSet, ...] = ()
    alternatives: Mapping[str, tuple[str, ...]] = attrs.field(factory=dict)
    notes: tuple[str, ...] = ()
    correlation_shrinkage: float | None = None

    @property
    def selected(self) -> Ints:
        """The indices of the selected columns, including every column of a selected factor."""
        return self.fit.variables.get_columns(self.chosen)

    @property
    def selected_names(self) -> tuple[str, ...]:
        """The name of each selected variable."""
        return tuple(self.fit.variable_names[index] for index in self.chosen)

    @property
    def finding_names(self) -> tuple[str, ...]:
        """The selected variables without the forced-in ones (``always``), which no rule tests."""
        tested = self.chosen[~self.fit.variables.always[self.chosen]]
        return tuple(self.fit.variable_names[index] for index in tested)

    @property
    def count(self) -> int:
        """The number of selected variables."""
        return len(self.chosen)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The name of every column, selected or not."""
        return self.fit.feature_names

    @cached_property
    def inclusion_probability(self) -> Floats | None:
        """Each column's posterior inclusion probability; None under a continuous prior."""
        if "inclusion" not in self.fit.offers:
            return None
        return inclusion_probabilities(self.fit)[self.fit.variables.variable_indices]

    @property
    def median_abs(self) -> Floats:
        """The posterior median of each column's |β|, in the user's units."""
        return self.fit.draws.median_abs

    @cached_property
    def projected(self) -> FitData:
        """The submodel: the posterior projected onto the selected columns.

        Without the predictors no projection is possible, and the other columns are set to zero.
        """
        if self.fit.design is None:
            return _restrict_to_columns(self.fit, self.selected)
        return project_posterior(self.fit, self.selected, self.correlation_shrinkage)

    @property
    def coefficients(self) -> Floats:
        """The submodel's coefficients, for prediction; zero for the columns not selected.

        Here a forced-in variable is also a proxy for omitted ones. `effects` gives its own effect.
        """
        return self.projected.coefficients

    @property
    def intercept(self) -> float:
        """The submodel's intercept."""
        return self.projected.intercept


def _restrict_to_columns(fit: FitData, columns: Ints) -> FitData:
    from scipy import sparse

    subset = sparse.csr_array(fit.draws.pooled(columns))
    matrix = sparse.csr_array(
        (subset.data, columns[subset.indices], subset.indptr), shape=fit.draws.matrix.shape
    )
    draws = CoefficientDraws(matrix, fit.draws.n_chains)
    posterior = attrs.evolve(fit.posterior, coefficients=draws, by_variable={}, local=None)
    return attrs.evolve(fit, posterior=posterior)
