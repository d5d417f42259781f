"""The default rule: the median probability model (Barbieri and Berger 2004) with credible sets.

Under a continuous prior, exceedance probabilities replace inclusion probabilities, and stepwise
regression of the posterior mean's fitted values refines the selection.
"""

from typing import Any, ClassVar

import attrs
import numpy as np

from vsusp.arrays import Floats
from vsusp.options import proportion
from vsusp.results.fit.candidates import inclusion_indicators, inclusion_probabilities
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.predictor import compute_centered_eta
from vsusp.results.projection.projection import RANK_TOLERANCE
from vsusp.results.projection.similarity import compute_correlations
from vsusp.selectors.base import Selector
from vsusp.selectors.rules.compact import build_prediction_notes
from vsusp.selectors.rules.mpm import MPM
from vsusp.selectors.selection import Selection
from vsusp.selectors.tools.credible_sets import (
    DUPLICATE_CORRELATION,
    CredibleSetBuilder,
    VariableGroup,
    rank_by_probability,
)
from vsusp.selectors.tools.forward_selection import (
    TIE_TOLERANCE,
    ForwardSelection,
    GramCache,
    find_first_max,
)
from vsusp.selectors.tools.relevance import RelevanceThresholds, compute_critical_values

MIN_SET_PROBABILITY = 0.9
"""Posterior probability from which a credible set contributes its lead variable."""
MIN_SET_CORRELATION = 0.8
"""Minimum absolute correlation between members of a credible set (purity)."""
SET_COVERAGE = 0.95
"""Target coverage of the set formed by a selected variable and its alternatives."""
MIN_UNIQUE_VARIANCE = 0.01
"""Two variables are collinear if their 1 − r² is below this."""
RELEVANCE_OFFSET = 1e-3
"""Added to each relevance probability, so that variables with probability 0 can be ranked."""


@attrs.frozen(kw_only=True)
class Default(Selector):
    """The median probability model, plus the lead of each credible set of correlated variables.

    A variable is relevant in a draw if the draw includes it or, under a continuous prior, if its
    effect exceeds a multiple-testing threshold.

    Attributes:
        cutoff: The probability from which a variable is selected individually.
    """

    name: ClassVar[str] = "default"
    description: ClassVar[str] = (
        "the default rule of vsusp, which keeps each variable that more likely matters than not, "
        "and one representative of any correlated group that almost certainly holds a signal"
    )
    citation: ClassVar[str] = MPM.citation

    cutoff: float = attrs.field(default=0.5, validator=proportion)

    def select(self, fit: FitData) -> Selection:
        if "inclusion" in fit.offers:
            return self._select_by_inclusion(fit)
        return _select_by_z_score(fit) if fit.design is None else self._select_by_relevance(fit)

    def _select_by_inclusion(self, fit: FitData) -> Selection:
        inclusion = inclusion_probabilities(fit)
        probability = np.where(fit.variables.always, 0.0, inclusion)
        selected, notes = self._select_by_cutoff(probability), []
        groups = [
            VariableGroup(np.array([variable]), probability[variable], 1.0) for variable in selected
        ]
        if fit.design is None:
            notes.append(_NO_DESIGN_NOTE)
        else:
            indicators = inclusion_indicators(fit).tocsc()
            builder = CredibleSetBuilder(fit, indicators, probability)
            for group in builder.find_disjoint_sets(MIN_SET_PROBABILITY, MIN_SET_CORRELATION):
                if not np.isin(group.members, selected).any():
                    selected.append(int(group.members[0]))
            # Select proxies for a diffuse signal, unless a background component accounts for it.
            if not selected and fit.total_draws is fit.draws:
                selected = _select_stepwise(fit, [], probability, RelevanceThresholds.from_fit(fit))
                notes += [f"{_DIFFUSE_SIGNAL_NOTE} {_PROXY_NOTE}"] if selected else []
            groups = _build_groups(builder, _drop_collinear(fit, selected, indicators))
        covered = [variable for group in groups for variable in group.members]
        set_probabilities = [
            group.probability if len(group.members) > 1 else probability[group.members[0]]
            for group in groups
        ]
        settings = {
            "cutoff": self.cutoff,
            "expected_false": float(len(groups) - np.sum(set_probabilities)),
            "expected_missed": float(np.delete(probability, covered).sum()),
        }
        return _build_selection(fit, groups, {"inclusion": inclusion}, settings, notes)

    def _select_by_relevance(self, fit: FitData) -> Selection:
        relevance = RelevanceThresholds.from_fit(fit)
        indicators = relevance.compute_indicators(fit)
        probability = indicators.sum(axis=0) / fit.draws.n_pooled
        selected = _select_stepwise(
            fit, self._select_by_cutoff(probability), probability, relevance
        )
        threshold = float(relevance.thresholds.min())
        note = (
            f"Relevance is the posterior probability of an effect beyond {threshold:.1f} standard "
            "errors. It is not an inclusion probability, which this prior does not give."
        )
        groups = _build_groups(CredibleSetBuilder(fit, indicators, probability, selected), selected)
        scores = {"relevance": np.where(fit.variables.always, np.nan, probability)}
        settings = {"cutoff": self.cutoff, "threshold": threshold}
        return _build_selection(fit, groups, scores, settings, [note])

    def _select_by_cutoff(self, probability: Floats) -> list[int]:
        return rank_by_probability(probability)[
            : np.count_nonzero(probability >= self.cutoff)
        ].tolist()


_DIFFUSE_SIGNAL_NOTE = (
    "The predictors clearly carry a signal, but no one variable is more likely in than out."
)
_PROXY_NOTE = "The selection stands for that signal: others might serve as well."
_NO_DESIGN_NOTE = (
    "Without the predictors, a signal that correlated variables share can be missed. "
    "Pass X to vsusp.from_draws."
)


def _select_by_z_score(fit: FitData) -> Selection:
    """Threshold posterior mean / sd, the only scale-invariant statistic without a design."""
    draws = fit.draws
    with np.errstate(divide="ignore", invalid="ignore"):
        squared_z = np.nan_to_num((draws.mean / draws.sd) ** 2, posinf=np.inf)
    z_scores, bounds = np.sqrt(fit.variables.total(squared_z)), compute_critical_values(fit)
    threshold = float(bounds.min())
    note = f"Selected are the variables whose mean is over {threshold:.1f} posterior sd from zero."
    return Selection(
        fit,
        np.flatnonzero(z_scores > bounds),
        scores={"z_score": z_scores},
        settings={"cutoff": threshold},
        notes=(note, _NO_DESIGN_NOTE),
    )


def _drop_collinear(fit: FitData, selected: list[int], indicators: Any) -> list[int]:
    """Drop each variable collinear with an earlier one, unless the draws include them jointly.

    Duplicates barely lower a model's probability, so several can each exceed the cutoff.
    """
    retained: list[int] = []
    variables = np.array(selected, np.int64)
    correlations = np.abs(compute_correlations(fit.training, variables))
    for variable, row in zip(selected, correlations, strict=True):
        is_collinear = (row**2 > 1 - MIN_UNIQUE_VARIANCE) & np.isin(variables, retained)
        if is_collinear.any():
            included = indicators[:, [variable, *variables[is_collinear]]].toarray()
            if (
                included.all(axis=1).mean() < MIN_SET_PROBABILITY
                or row[is_collinear].min() > DUPLICATE_CORRELATION
            ):
                continue
        retained.append(variable)
    return retained


def _select_stepwise(
    fit: FitData, selected: list[int], probability: Floats, relevance: RelevanceThresholds
) -> list[int]:
    """Refine ``selected`` by stepwise regression of the posterior mean's fitted values.

    Marginal coefficients mislead when columns are correlated: a signal can be divided among many
    small coefficients, and two large coefficients can cancel.
    """
    design, target = fit.training, compute_centered_eta(fit)
    cross_products = design.compute_cross_products(target)
    selected = _eliminate_backward(fit, selected, cross_products, relevance)

    forward = ForwardSelection(GramCache(design), cross_products, selected)
    total_squares = target @ target
    while True:
        gains, rss = forward.compute_gains(), total_squares - forward.explained_squares
        degrees_of_freedom = max(1, design.n_observations - len(forward.columns) - 1)
        # The submodel's error variance includes the signal that it omits.
        noise_variance = (
            relevance.noise_variance
            + np.maximum(rss - np.maximum(gains, 0), 0) / degrees_of_freedom
        )
        scores = gains / noise_variance / relevance.critical_values**2
        if scores.max() <= 1:
            break
        # Weight by relevance: among thousands of columns, the largest gain is often spurious.
        best = find_first_max(np.where(scores > 1, scores * (probability + RELEVANCE_OFFSET), 0))
        # Duplicate columns differ in relevance by Monte Carlo error alone, so take the first.
        best = find_first_max(np.where(scores <= scores[best] * (1 + TIE_TOLERANCE), scores, 0))
        forward.add_variable(best)
        selected.append(best)
    return _eliminate_backward(fit, selected, cross_products, relevance)


def _eliminate_backward(
    fit: FitData, selected: list[int], cross_products: Floats, relevance: RelevanceThresholds
) -> list[int]:
    """Backward elimination, last variable first, while a partial z-score is below its threshold."""
    design, retained = fit.training, list(selected)
    columns = fit.variables.get_columns(fit.variables.prepend_always(selected))
    column_variable, cross = fit.variables.variable_indices[columns], cross_products[columns]
    ridge = RANK_TOLERANCE * design.n_observations * np.eye(len(columns))
    gram = design.compute_gram(columns) + ridge
    is_active = np.ones(len(columns), bool)
    while True:
        inverse = np.linalg.inv(gram[np.ix_(is_active, is_active)])
        beta = inverse @ cross[is_active]
        for variable in reversed(retained):
            block = np.flatnonzero(column_variable[is_active] == variable)
            rss_increase = beta[block] @ np.linalg.solve(inverse[np.ix_(block, block)], beta[block])
            if rss_increase < relevance.noise_variance * relevance.thresholds[variable] ** 2:
                retained.remove(variable)
                is_active &= column_variable != variable
                break
        else:
            return retained


def _build_groups(builder: CredibleSetBuilder, selected: list[int]) -> list[VariableGroup]:
    """Build disjoint credible sets, each led by one of ``selected``."""
    groups, assigned = [], list(selected)
    for variable in selected:
        groups.append(builder.build_set(variable, assigned, SET_COVERAGE, MIN_SET_CORRELATION))
        assigned += groups[-1].members.tolist()
    return groups


def _build_selection(
    fit: FitData,
    groups: list[VariableGroup],
    scores: dict[str, Floats],
    settings: dict[str, float],
    notes: list[str],
) -> Selection:
    sets = tuple(group.to_credible_set(fit) for group in groups if len(group.members) > 1)
    selected = [int(group.members[0]) for group in groups]
    if (prediction_notes := build_prediction_notes(fit, selected)) and not selected:
        notes = [*notes, _DIFFUSE_SIGNAL_NOTE]
    return Selection(
        fit,
        selected,
        scores=scores,
        settings=settings,
        sets=sets,
        alternatives={group_set.names[0]: group_set.names[1:] for group_set in sets},
        notes=(*notes, *prediction_notes),
    )
