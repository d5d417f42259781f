"""Effects as text, and as the columns of a data frame or a CSV file."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from vsusp._utils.text import (
    Section,
    format_common_precision,
    format_count,
    format_number,
    format_omitted_rows,
    limit_rows,
)
from vsusp.arrays import Floats, Ints
from vsusp.options import proportion
from vsusp.results.effects.effects import (
    Effect,
    Result,
    compute_effect_curve,
    get_fit,
    get_reported_variables,
    get_roles,
    group_by_role,
    iter_effects,
    to_reporting_scale,
)
from vsusp.results.fit import estimates
from vsusp.results.fit.fit_data import FitData

if TYPE_CHECKING:
    import pandas as pd

MAX_VARIABLES = 100
MAX_LEVELS = 4
UNCERTAIN_INCLUSION = (0.1, 0.99)
"""In this range of inclusion probabilities, summaries add the effect conditional on inclusion."""

_ESTIMATE_COLUMNS = ("estimate", "lower", "upper")


def build_effect_columns(
    result: Result, interval: float = 0.95, max_variables: int | None = MAX_VARIABLES
) -> dict[str, list[Any]]:
    """See `Fit.effects`."""
    fit, (reported_indices, forced) = get_fit(result), get_reported_variables(result)
    proportion.check("interval", interval)
    rows = [
        row
        for effect_list in iter_effects(
            result, [*limit_rows(reported_indices, max_variables), *forced], interval
        )
        for row in effect_list
    ]
    role, forced_roles = "candidate" if result is fit else "selected", get_roles(fit)
    columns: dict[str, list[Any]] = {
        "variable": [fit.variable_names[row.variable] for row in rows],
        "comparison": [row.contrast.comparison for row in rows],
        "role": [forced_roles.get(row.variable, role) for row in rows],
        "scale": [fit.likelihood.ratio or "difference"] * len(rows),
    }
    for index, key in enumerate(_ESTIMATE_COLUMNS):
        columns[key] = [to_reporting_scale(fit, row.estimate)[index] for row in rows]
    if (probability := estimates.get_inclusion(fit)) is not None:
        tested = np.where(fit.variables.always, np.nan, probability)
        columns["inclusion_probability"] = [tested[row.variable] for row in rows]
        for index, key in enumerate(_ESTIMATE_COLUMNS):
            columns[f"{key}_if_included"] = [
                to_reporting_scale(fit, row.if_included)[index] for row in rows
            ]
    return columns


def build_effect_frame(result: Result, interval: float, max_variables: int | None) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(build_effect_columns(result, interval, max_variables)).set_index("variable")


def build_curve_frame(result: Result, variable: str, interval: float) -> pd.DataFrame:
    import pandas as pd

    effect_curve = compute_effect_curve(result, variable, interval)
    frame = pd.DataFrame(
        effect_curve.estimate.T,
        pd.Index(effect_curve.values, name=effect_curve.name),
        list(_ESTIMATE_COLUMNS),
    )
    frame.attrs["reference"] = effect_curve.reference
    return frame


def format_estimate(fit: FitData, summary: Floats) -> str:
    """Format ``summary``, given in η, as "mean (lower to upper)" on the reporting scale."""
    if np.isnan(summary).any():
        return "no single effect"
    values = to_reporting_scale(fit, summary)
    # Round a narrow interval to common decimals. A wide one needs significant digits at each limit.
    is_wide = fit.likelihood.ratio and not 0 < np.ptp(summary[1:]) < 1
    return "{} ({} to {})".format(
        *(map(format_number, values) if is_wide else format_common_precision(values))
    )


def format_conditional_estimate(fit: FitData, effect: Effect, probability: Floats | None) -> str:
    """Format the effect conditional on inclusion; empty unless inclusion is uncertain."""
    is_uncertain = (
        probability is not None
        and UNCERTAIN_INCLUSION[0] <= probability[effect.variable] < UNCERTAIN_INCLUSION[1]
    )
    return (
        format_estimate(fit, effect.if_included)
        if is_uncertain and np.isfinite(effect.if_included).all()
        else ""
    )


def format_effect_heading(fit: FitData, interval: float) -> str:
    return f"{fit.likelihood.ratio or 'effect'} ({100 * interval:.10g}% interval)"


def select_largest_effects(effect_list: list[Effect], max_count: int = MAX_LEVELS) -> list[Effect]:
    """The ``max_count`` effects of largest magnitude, in their original order."""
    return [
        effect_list[index]
        for index in sorted(np.argsort([-effect.magnitude for effect in effect_list])[:max_count])
    ]


def build_effect_table(
    result: Result,
    variables: Ints,
    scores: Mapping[str, Any],
    interval: float,
    max_rows: int | None,
    name_heading: str = "variable",
) -> tuple[dict[str, list[Any]], int]:
    """A table of about ``max_rows`` rows for the first ``variables``, and how many it covers.

    ``scores`` have one value per variable, which is shown on its first row.
    """
    fit, lines, count = get_fit(result), list[dict[str, Any]](), 0
    probability = estimates.get_inclusion(fit)
    for effect_list in iter_effects(result, limit_rows(variables, max_rows), interval):
        if max_rows is not None and len(lines) >= max_rows:
            break
        shown = effect_list if max_rows is None else select_largest_effects(effect_list)
        variable = effect_list[0].variable
        for effect in shown:
            line = {name_heading: effect.contrast.label}
            line |= {
                name: values[variable] for name, values in scores.items() if effect is shown[0]
            }
            line |= _build_effect_cells(fit, effect, interval, is_detailed=result is fit)
            if conditional := format_conditional_estimate(fit, effect, probability):
                line["if included"] = conditional
            lines.append(line)
        if omitted_count := len(effect_list) - len(shown):
            lines.append({name_heading: f"  and {format_count(omitted_count, 'smaller effect')}"})
        count += 1
    headings = dict.fromkeys(heading for line in lines for heading in line)
    return {heading: [line.get(heading) for line in lines] for heading in headings}, count


def build_forced_sections(
    result: Result, forced: Ints, interval: float, max_rows: int | None
) -> list[Section]:
    """One table per role for the ``forced`` variables, which are not subject to selection."""
    sections = []
    for role, variables in group_by_role(get_fit(result), forced).items():
        rows, shown_count = build_effect_table(result, variables, {}, interval, max_rows, role)
        sections.append(Section(rows, format_omitted_rows(len(variables) - shown_count)))
    return sections


def format_limit_headings(interval: float) -> list[str]:
    return [f"{100 * level:.10g}%" for level in estimates.get_tail_levels(interval)]


def _build_effect_cells(
    fit: FitData, effect: Effect, interval: float, is_detailed: bool
) -> dict[str, Any]:
    if fit.likelihood.ratio or not is_detailed:
        return {format_effect_heading(fit, interval): format_estimate(fit, effect.estimate)}
    low, high = format_limit_headings(interval)
    return {
        "mean": effect.estimate[0],
        "sd": effect.sd,
        low: effect.estimate[1],
        high: effect.estimate[2],
    }
