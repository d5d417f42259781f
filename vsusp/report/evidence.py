"""The report's forest plot, correlated proxy variables, and agreement between rules."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from vsusp._utils.text import join_phrases, truncate_middle
from vsusp.evaluation import Agreement, agreement
from vsusp.presentation.effect_tables import format_estimate, select_largest_effects
from vsusp.report.certainty import EvidenceMeasure, choose_evidence_measure
from vsusp.report.findings import MAX_FINDINGS
from vsusp.results.effects.effects import get_reported_variables, get_roles, iter_effects
from vsusp.results.fit import estimates
from vsusp.results.projection.similarity import compute_correlations
from vsusp.selectors.selection import Selection

MAX_ROWS = 25
MIN_PROXY_CORRELATION = 0.8
MAX_PROXIES = 4


@attrs.frozen
class ForestPlotRow:
    """A variable's largest effect. ``mean``, ``lower`` and ``upper`` alone are per predictor sd."""

    name: str
    comparison: str
    estimate: str
    role: str
    selected: bool
    probability: float | None
    mean: float
    lower: float
    upper: float


@attrs.frozen
class ForestPlot:
    """Estimates and credible intervals on a common axis."""

    rows: list[ForestPlotRow]
    measure: EvidenceMeasure
    axis_min: float
    axis_max: float
    max_omitted_probability: float | None

    def to_css_offset(self, value: float) -> str:
        """Convert ``value`` to its offset along the axis, as a CSS percentage."""
        return f"{100 * (value - self.axis_min) / (self.axis_max - self.axis_min):.1f}%"


def build_forest_plot(selection: Selection) -> ForestPlot:
    fit = selection.fit
    order = np.concatenate(get_reported_variables(fit))
    selected, role_names = get_reported_variables(selection)[0], get_roles(fit)
    selected_first = order[np.argsort(~np.isin(order, selected), kind="stable")]
    shown = order[np.isin(order, selected_first[:MAX_ROWS])]
    inclusion, metric, rows = estimates.get_inclusion(fit), choose_evidence_measure(selection), []
    for variable, contrasts in zip(shown, iter_effects(fit, shown, 0.95), strict=True):
        (largest,), name = select_largest_effects(contrasts, 1), fit.variable_names[variable]
        rows.append(
            ForestPlotRow(
                name,
                "" if largest.contrast.label == name else largest.contrast.comparison,
                format_estimate(fit, largest.estimate),
                role_names.get(variable, ""),
                variable in selected,
                None if variable in role_names else metric.get_probability(variable),
                *np.nan_to_num(largest.estimate * largest.contrast.scale),
            )
        )
    axis_min = min(0.0, *(min(row.lower, row.mean) for row in rows))
    axis_max = max(0.0, *(max(row.upper, row.mean) for row in rows))
    margin = 0.03 * (axis_max - axis_min) or 1.0
    max_omitted = None
    if inclusion is not None and len(shown) < len(order):
        max_omitted = float(np.delete(inclusion * ~fit.variables.always, shown).max())
    return ForestPlot(rows, metric, axis_min - margin, axis_max + margin, max_omitted)


@attrs.frozen
class Proxies:
    """The unselected variables most correlated with ``name``, of ``count`` above the threshold."""

    name: str
    correlations: list[tuple[str, float]]
    count: int


def find_proxies(selection: Selection) -> list[Proxies]:
    fit, names = selection.fit, selection.fit.variable_names
    order = get_reported_variables(selection)[0][:MAX_FINDINGS]
    if "design" not in fit.offers or not len(order):
        return []
    proxies, matrix = [], compute_correlations(fit.training, order, with_all=True)
    for variable, correlation in zip(order, matrix, strict=True):
        correlation[selection.chosen] = 0
        correlated = np.flatnonzero(np.abs(correlation) >= MIN_PROXY_CORRELATION)
        top = correlated[np.argsort(-np.abs(correlation[correlated]), kind="stable")][:MAX_PROXIES]
        if len(correlated):
            pairs = [(names[other], float(correlation[other])) for other in top]
            proxies.append(Proxies(names[variable], pairs, len(correlated)))
    return proxies


def build_agreement_table(
    selections: Mapping[str, Selection], primary: Selection
) -> dict[str, Any] | None:
    """Build the variable-by-rule table of selections; None for fewer than two rules."""
    if len(selections) < 2:
        return None
    comparison = agreement(selections)
    return {
        "rules": list(zip(comparison.rules, comparison.chosen.sum(axis=0), strict=True)),
        "rows": list(zip(comparison.names[:MAX_ROWS], comparison.chosen, strict=False)),
        "total": len(comparison.names),
        "summary": _describe_agreement(comparison, primary),
    }


def _describe_agreement(comparison: Agreement, primary: Selection) -> str:
    """Describe in a sentence how many rules select the variables of ``primary``."""
    n_rules, sizes = len(comparison.rules), comparison.chosen.sum(axis=0)
    votes = dict(zip(comparison.names, comparison.votes, strict=True))
    if not (selected := primary.finding_names):
        return ""
    support = {name: votes[name] for name in selected}
    subject = (
        join_phrases([*map(truncate_middle, selected)])
        if len(selected) <= 3
        else "each of these variables"
    )
    if all(count == n_rules for count in support.values()):
        ways = "Both ways" if n_rules == 2 else f"All {n_rules} ways"
        return f"{ways} of choosing that were tried keep {subject}."
    if disputed := [name for name, count in support.items() if 2 * count <= n_rules]:
        names = join_phrases([*map(truncate_middle, disputed)], 4)
        sentence = f"Of {n_rules} ways of choosing, half or more leave out {names}."
        if with_proxies := [
            truncate_middle(name) for name in disputed if primary.alternatives.get(name)
        ]:
            sentence += (
                f" That is to be expected of {join_phrases(with_proxies, 4)}, whose evidence is "
                "shared with close relatives: most rules judge one variable at a time."
            )
        return sentence
    min_size = f"only {sizes.min():,}" if sizes.min() else "nothing"
    caveat = f", though the strictest keeps {min_size}" if sizes.min() < len(selected) else ""
    return f"Of {n_rules} ways of choosing, most keep {subject}{caveat}."
