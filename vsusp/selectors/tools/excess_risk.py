"""A submodel's excess prediction risk over the posterior mean, computed without refitting."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from vsusp.data.design.design import Design
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.magnitudes import noise_variances
from vsusp.results.fit.predictor import compute_centered_eta
from vsusp.results.projection.projection import compute_whitening, shrink_gram
from vsusp.selectors.tools.forward_selection import ForwardSelection, GramCache, find_first_max

MAX_SHRINKAGE = 0.1
"""Upper bound on the intensity: a few true correlations matter among thousands of null ones."""
MAX_SAMPLED_COLUMNS = 200


def estimate_correlation_shrinkage(design: Design) -> float:
    """Estimate the shrinkage intensity of the correlation matrix (Schäfer and Strimmer 2005)."""
    varying = np.flatnonzero(~design.is_constant)
    if len(varying) < 2:
        return 0.0
    columns = np.sort(np.random.default_rng(0).permutation(varying)[:MAX_SAMPLED_COLUMNS])
    n = design.n_observations
    r2 = (design.compute_gram(columns)[np.triu_indices(len(columns), 1)] / n) ** 2
    sampling_variance = np.mean((1 - r2) ** 2) / n
    return float(min(sampling_variance / max(r2.mean(), sampling_variance, 1e-300), MAX_SHRINKAGE))


class ExcessRisk:
    """(β̄ − b)'S(β̄ − b) / σ², minimised over b supported on a subset of the variables.

    β̄ is the posterior mean, and S the predictors' correlation matrix, shrunk so that a spuriously
    correlated column gains little. Every subset includes the variables in ``always``.
    """

    def __init__(self, fit: FitData, shrinkage: float | None = None) -> None:
        design, n = fit.training, fit.training.n_observations
        self.shrinkage = estimate_correlation_shrinkage(design) if shrinkage is None else shrinkage
        self._design = design
        beta = np.where(design.is_constant, 0.0, fit.coefficients * design.scale)
        self._cross = (1 - self.shrinkage) * design.compute_cross_products(
            compute_centered_eta(fit)
        )
        self._cross += self.shrinkage * n * beta
        self._total_squares = float(beta @ self._cross)
        self._fit = fit

    @cached_property
    def _noise_squares(self) -> float:
        return self._design.n_observations * float(noise_variances(self._fit).mean())

    def start_selection(self, gram: GramCache) -> ForwardSelection:
        """Return a forward selection of the posterior mean's fitted values under S."""
        return ForwardSelection(gram, self._cross, shrinkage=self.shrinkage)

    def evaluate_subset(self, variables: Iterable[int]) -> float:
        layout = self._design.variables
        columns = layout.get_columns(layout.prepend_always(variables))
        gram = shrink_gram(self._design.compute_gram(columns), self.shrinkage)
        explained = self._cross[columns] @ compute_whitening(gram, self._design.n_observations)
        return self._compute_risk(float(explained @ explained))

    def iter_steps(self) -> Iterator[tuple[int, float]]:
        """Yield each variable that forward selection adds, and the excess risk after it."""
        forward = self.start_selection(GramCache(self._design))
        while (gains := forward.compute_gains()).max() > 0:
            forward.add_variable(best := find_first_max(gains))
            yield best, self._compute_risk(forward.explained_squares)

    def _compute_risk(self, explained_squares: float) -> float:
        return max(self._total_squares - explained_squares, 0.0) / self._noise_squares
