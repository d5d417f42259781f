"""Projection predictive variable selection (Piironen, Paasiniemi and Vehtari 2020)."""

from functools import partial
from itertools import islice
from typing import Any, ClassVar

import attrs
import numpy as np

from vsusp._utils.text import format_count
from vsusp.arrays import Floats
from vsusp.data.design.design import Design
from vsusp.errors import OptionError, warn
from vsusp.options import at_least, flag, job_count, non_negative, one_of, seed
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.predictor import EncodedRows, iter_fitted_blocks, thin_draws
from vsusp.results.prediction.folds import (
    compute_log_predictive,
    compute_standard_error,
    find_clusters,
    map_folds,
    prepare_test_design,
)
from vsusp.results.projection.projection import project_subsets
from vsusp.selectors.base import Selector
from vsusp.selectors.selection import Selection
from vsusp.selectors.tools.projection_search import ProjectionSearch

MIN_PATH_LENGTH = 15


@attrs.frozen(kw_only=True)
class Projection(Selector):
    """The smallest submodel in a forward search that predicts about as well as the full fit.

    As in `Compact`, each step adds the variable that most reduces the excess prediction risk.

    Attributes:
        validate: How the size is chosen. ``"kfold"`` repeats the fit and the search in each fold.
            ``"test"`` scores the path on ``test``, or on the rows that ``split`` held out.
            ``"posterior"`` needs no new fit or rows: it stops once the submodel is as close to
            the posterior mean as a typical draw is. ``"auto"`` takes a ``test`` that is given,
            else folds where the model can be refitted, else the posterior.
        test: A table with the response, or a pair (X, y).
        folds: The number of folds, or the folds themselves, as for `Fit.cross_validate`.
        size: A number of variables to take from the path, with no validation.
        max_size: The maximum path length. By default, about twice the likely size, and at least 15.
        heredity: Whether an interaction's parents enter before it.
        tolerance: A loss of log predictive density that is accepted even if it exceeds one
            standard error.
        random_state: Seeds the folds and their fits.
        n_jobs: The number of folds run in parallel, through joblib.
    """

    name: ClassVar[str] = "projection"
    needs: ClassVar[frozenset[str]] = frozenset({"design"})
    description: ClassVar[str] = (
        "projection predictive selection, which keeps the smallest model on a forward search that "
        "predicts about as well as the full one"
    )
    citation: ClassVar[str] = (
        "Piironen, J., Paasiniemi, M. and Vehtari, A. (2020). Projective inference in "
        "high-dimensional problems: prediction and feature selection. Electronic Journal of "
        "Statistics 14, 2155-2197."
    )

    validate: str = attrs.field(
        default="auto", validator=one_of("auto", "kfold", "test", "posterior")
    )
    test: Any = attrs.field(default=None, eq=False, repr=False)
    folds: Any = attrs.field(default=5, eq=False)
    size: int | None = attrs.field(default=None, validator=at_least(0))
    max_size: int | None = attrs.field(default=None, validator=at_least(1))
    heredity: bool = attrs.field(default=False, validator=flag)
    tolerance: float = attrs.field(default=2.0, validator=non_negative)
    random_state: Any = attrs.field(default=0, validator=seed)
    n_jobs: int | None = attrs.field(default=None, validator=job_count)

    def __attrs_post_init__(self) -> None:
        if np.isscalar(self.folds) or self.folds is None:
            at_least(2).check("folds", self.folds)
        if self.test is not None and self.validate not in ("auto", "test"):
            raise OptionError(f"test conflicts with validate={self.validate!r}. Give one of them.")
        if self.size is not None and (
            self.max_size or self.test is not None or self.validate != "auto"
        ):
            raise OptionError(
                "size fixes the selection, so leave max_size, test and validate unset."
            )

    def obstacle(self, fit: FitData) -> str | None:
        method = self._resolve_validation(fit)
        if method == "kfold":
            return fit.lacking({"rows", "refitting"}, " to cross-validate")
        if method == "test" and fit.likelihood.has_noise and fit.sigma2_draws is None:
            return "needs draws of the noise to score a test set. Pass sigma2 to vsusp.from_draws."
        return None

    def select(self, fit: FitData) -> Selection:
        method = self._resolve_validation(fit)
        order, divergences, threshold = self._search_path(fit)
        path: dict[str, Any] = {"size": np.arange(len(order) + 1)}
        if method in ("kfold", "test"):
            differences, cluster_ids = self._compute_elpd_differences(fit, order, method)
            path |= {
                "elpd_difference": differences.sum(axis=1),
                "se": compute_standard_error(differences, cluster_ids),
            }
            is_adequate = path["elpd_difference"] >= -np.fmax(path["se"], self.tolerance)
        elif method == "posterior":
            is_adequate = divergences <= threshold
        else:
            is_adequate = path["size"] == len(order)
        path["explained"] = 1 - divergences / (divergences[0] or np.inf)
        path["variable"] = ["", *(fit.variable_names[index] for index in order)]

        size = int(np.argmax(is_adequate)) if is_adequate.any() else len(order)
        notes = []
        if not is_adequate.any() and size == self.max_size:
            notes.append(
                f"The search reached its cap of {format_count(size, 'variable')} before it "
                "predicted as well as the full fit. Raise max_size, or leave it unset."
            )
            warn(notes[-1])
        elif not is_adequate.any():
            # No submodel matches the reference model, so the best submodel is the baseline.
            size = (
                _find_one_se_size(differences, cluster_ids, self.tolerance)
                if "se" in path
                else size
            )
            notes.append("No small model predicts as well as the full fit; this one comes close.")
        if method == "test":
            notes.append("The test rows chose the size, so scores on them are slightly optimistic.")
        settings = {"size": size, "validate": method}
        return Selection(fit, order[:size], settings=settings, path=path, notes=tuple(notes))

    def _resolve_validation(self, fit: FitData) -> str:
        if self.size is not None:
            return "none"
        if self.validate != "auto":
            return self.validate
        if self.test is not None:
            return "test"
        return "kfold" if {"rows", "refitting"} <= fit.offers else "posterior"

    def _search_path(self, fit: FitData) -> tuple[list[int], Floats, float]:
        """Return the entry order, the KL divergence at each size, and that of an average draw."""
        search = ProjectionSearch(fit)
        threshold = _compute_draw_divergence(fit, search)
        order, divergences = [], [search.divergence]
        max_size = self.max_size if self.size is None else self.size
        for variable in islice(search.iter_steps(self.heredity), max_size):
            order.append(variable)
            divergences.append(search.divergence)
            required_size = sum(divergence > threshold for divergence in divergences)
            if max_size is None and len(order) >= max(MIN_PATH_LENGTH, 2 * required_size):
                break
        return order, np.array(divergences), threshold

    def _compute_elpd_differences(
        self, fit: FitData, order: list[int], method: str
    ) -> tuple[Floats, Any]:
        """Return submodel minus reference log predictive density (size, row), and cluster ids."""
        if method == "test":
            test = self.test if isinstance(self.test, tuple) else (self.test,)
            test_design = prepare_test_design(fit, *test)
            return _score_path(fit, order, test_design), find_clusters(fit, test_design.outcome)
        task = partial(_search_and_score, len(order), self.heredity)
        by_fold, test_rows = map_folds(fit, task, self.folds, self.random_state, self.n_jobs)
        return np.hstack(by_fold), find_clusters(fit, fit.training.outcome.subset(test_rows))


def _thin_for_scoring(fit: FitData) -> FitData:
    """Thin ``fit`` to 50-400 draws; predictions vary less between draws as the rows increase."""
    return thin_draws(fit, int(np.clip(2_000_000 // fit.training.X.shape[0], 50, 400)))


def _compute_draw_divergence(fit: FitData, search: ProjectionSearch) -> float:
    """Return the mean KL divergence between a draw's predictions and the average prediction."""
    design, thinned_fit = fit.training, _thin_for_scoring(fit)
    total = 0.0
    for rows, fitted in iter_fitted_blocks(thinned_fit, EncodedRows.from_fixed_effects(design)):
        outcome, eta = design.outcome.subset(rows), search.reference.eta[rows]
        total += float(fit.likelihood.divergence(outcome, fitted, eta).sum())
    return total / thinned_fit.draws.n_pooled


def _find_one_se_size(differences: Floats, cluster_ids: Any, tolerance: float) -> int:
    """Return the smallest size within one standard error, or ``tolerance``, of the best ELPD."""
    from_best = differences - differences[np.argmax(differences.sum(axis=1))]
    margins = np.fmax(compute_standard_error(from_best, cluster_ids), tolerance)
    return int(np.argmax(from_best.sum(axis=1) >= -margins))


def _search_and_score(length: int, heredity: bool, fit: FitData, test_design: Design) -> Floats:
    order = list(islice(ProjectionSearch(fit).iter_steps(heredity), length))
    # A fold has fewer rows, so its search may reach the rank sooner.
    return _score_path(fit, order, test_design)[np.minimum(np.arange(length + 1), len(order))]


def _score_path(fit: FitData, order: list[int], test_design: Design) -> Floats:
    thinned_fit, variables = _thin_for_scoring(fit), fit.variables
    subsets = [
        variables.get_columns(variables.prepend_always(order[:n])) for n in range(len(order) + 1)
    ]
    submodel_lpd = np.array(
        [
            compute_log_predictive(model, test_design)
            for model in project_subsets(thinned_fit, subsets)
        ]
    )
    return submodel_lpd - compute_log_predictive(thinned_fit, test_design)
