"""Decoupled shrinkage and selection (Hahn and Carvalho 2015), by an adaptive lasso path."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, ClassVar

import attrs
import numpy as np

from vsusp.arrays import Floats
from vsusp.linalg.lasso_path import Knot, compute_kkt_violations, trace_lasso_path
from vsusp.options import non_negative, proportion
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.magnitudes import noise_variances
from vsusp.selectors.base import Selector
from vsusp.selectors.selection import Selection
from vsusp.selectors.tools.contributions import Contributions

KNOT_BATCH_SIZE = 50
"""Knots of the lasso path evaluated per batch. The stopping rule is tested after each batch."""


@attrs.frozen(kw_only=True)
class DSS(Selector):
    """The sparse γ that minimises ‖Xβ̄ − Xγ‖²/n + λ Σ |γ_j|/|β̄_j|, for the posterior mean β̄.

    X is centred, a factor's coefficients shrink together, and ``always`` is not penalised.

    Attributes:
        penalty: λ, in the squared units of the linear predictor. If None, select the smallest
            model whose interval for the variation explained reaches the mean for γ = β̄. It is
            empty only if also ‖Xβ‖ ≤ ‖Xβ − Xβ̄‖ with probability at least (1 − level) / 2.
        level: The probability of that interval.
    """

    name: ClassVar[str] = "dss"
    needs: ClassVar[frozenset[str]] = frozenset({"design"})
    description: ClassVar[str] = (
        "decoupled shrinkage and selection, which looks for a small model that predicts almost "
        "as the posterior mean does"
    )
    citation: ClassVar[str] = (
        "Hahn, P. R. and Carvalho, C. M. (2015). Decoupling shrinkage and selection in Bayesian "
        "linear models: a posterior summary perspective. Journal of the American Statistical "
        "Association 110, 435-448."
    )

    penalty: float | None = attrs.field(default=None, validator=non_negative)
    level: float = attrs.field(default=0.9, validator=proportion)

    def obstacle(self, fit: FitData) -> str | None:
        reason = fit.lacking({"noise"} if self.penalty is None else (), " to choose its size")
        return reason and f"{reason} Or give a penalty."

    def select(self, fit: FitData) -> Selection:
        contributions = Contributions(fit)
        settings: dict[str, Any] = {"automatic": self.penalty is None}
        path: dict[str, Any] = {}
        if self.penalty == 0:
            term_count = len(contributions.variables)
            knot = Knot(0.0, np.arange(term_count), np.ones(term_count), np.zeros(term_count))
        elif self.penalty is not None:
            for knot in trace_lasso_path(  # noqa: B007
                contributions.target_products, contributions.compute_gram_rows, self.penalty
            ):
                pass
        else:
            variation = _UnexplainedVariation(contributions, self.level)
            knot, path = _search_path(
                trace_lasso_path(contributions.target_products, contributions.compute_gram_rows),
                variation,
            )
            settings |= {"level": float(self.level), "full_explained": 1 - variation.threshold}
        penalty = knot.penalty if self.penalty is None else float(self.penalty)
        solution = knot.solution
        scale = 2 * np.abs(contributions.target_products).max(initial=0) or 1.0
        gram_products = contributions.multiply_gram(contributions.compute_residual(solution[None]))
        gradient = -2 * contributions.sum_by_term(gram_products)[0]
        settings |= {
            "size": len(knot.active),
            "penalty": penalty,
            "optimality_error": float(
                compute_kkt_violations(solution, gradient, penalty).max(initial=0) / scale
            ),
        }
        retained_fraction = np.where(fit.variables.always, np.nan, 0.0)
        retained_fraction[contributions.variables] = solution
        return Selection(
            fit,
            contributions.variables[knot.active],
            scores={"kept_share": retained_fraction},
            settings=settings,
            path=path,
        )


class _UnexplainedVariation:
    """The fraction 1 − ρ² of the variation that a sparse γ leaves unexplained in each draw β.

    ρ² = ‖Xβ‖² / (‖Xβ‖² + nσ² + ‖Xβ − Xγ‖²). The complement retains precision when σ is small.
    """

    def __init__(self, contributions: Contributions, level: float) -> None:
        self.contributions, self.tail_probability = contributions, (1 - level) / 2
        self.noise_variance = noise_variances(contributions.fit)
        self.signal_variance, self.error_variance = contributions.compute_variances()
        full_fractions = self._compute_fractions(self.error_variance)
        # Where nearly every draw is empty, the mean lies outside even the full model's interval.
        self.threshold = float(
            max(full_fractions.mean(), np.quantile(full_fractions, self.tail_probability))
        )
        # At small R² the empty model's ρ² is near the full one's, even for a significant signal.
        self.allows_empty = (
            np.mean(self.signal_variance <= self.error_variance) >= self.tail_probability
        )

    def summarize_solutions(self, solutions: Floats) -> Floats:
        """Return the posterior mean, lower and upper limits of 1 − ρ², shape (solution, 3)."""
        residual = self.contributions.compute_residual(solutions)
        gram_products = self.contributions.multiply_gram(residual)
        squared_bias = np.sum(gram_products * residual, axis=1, keepdims=True)
        errors = (
            self.error_variance
            + 2 * self.contributions.project_deviations(gram_products)
            + squared_bias
        )
        fractions = self._compute_fractions(np.maximum(errors, 0))
        return np.c_[
            fractions.mean(axis=1),
            np.quantile(fractions, [self.tail_probability, 1 - self.tail_probability], axis=1).T,
        ]

    def _compute_fractions(self, errors: Floats) -> Floats:
        return (self.noise_variance + errors) / (
            self.signal_variance + self.noise_variance + errors
        )


def _search_path(
    path: Iterator[Knot], variation: _UnexplainedVariation
) -> tuple[Knot, dict[str, Any]]:
    """Return the smallest knot that meets ``variation.threshold``, and the best fit per size."""
    rows: dict[int, tuple[float, ...]] = {}
    best: Knot | None = None
    while batch := list(islice(path, KNOT_BATCH_SIZE)):
        statistics = variation.summarize_solutions(np.array([knot.solution for knot in batch]))
        for knot, (mean, lower, upper) in zip(batch, statistics, strict=True):
            size = len(knot.active)
            rows[size] = size, 1 - mean, 1 - upper, 1 - lower, knot.penalty
            is_adequate = lower <= variation.threshold and (size > 0 or variation.allows_empty)
            if is_adequate and (best is None or size <= len(best.active)):
                best = knot
        if best is not None and size >= 2 * len(best.active):
            break
    columns = map(np.array, zip(*sorted(rows.values()), strict=True))
    names = ["size", "explained", "explained_lower", "explained_upper", "penalty"]
    return best or knot, dict(zip(names, columns, strict=True))
