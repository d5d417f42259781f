"""The report's table of effects, and its plots of nonlinear effects."""

from itertools import islice
from typing import Any

from vsusp.presentation.effect_tables import (
    format_conditional_estimate,
    format_estimate,
    select_largest_effects,
)
from vsusp.presentation.plot_data import build_curve_plot
from vsusp.report.figures import build_svg_figure
from vsusp.report.findings import MAX_FINDINGS
from vsusp.results.effects.effects import (
    get_reported_variables,
    group_by_role,
    iter_effects,
    iter_transformed_inputs,
)
from vsusp.results.fit.estimates import get_inclusion
from vsusp.selectors.selection import Selection

MAX_EFFECTS = 8
MAX_CURVES = 12


def build_effect_section(selection: Selection) -> dict[str, Any]:
    fit, (selected, unshrunk) = selection.fit, get_reported_variables(selection)
    probability = get_inclusion(fit)

    def build_rows(variables: Any) -> list[dict[str, Any]]:
        return [
            {
                "name": fit.variable_names[contrasts[0].variable],
                "effects": [
                    (
                        row.contrast.comparison,
                        format_estimate(fit, row.estimate),
                        format_conditional_estimate(fit, row, probability),
                    )
                    for row in select_largest_effects(contrasts, MAX_EFFECTS)
                ],
                "n_omitted": max(0, len(contrasts) - MAX_EFFECTS),
            }
            for contrasts in iter_effects(selection, variables[:MAX_FINDINGS], 0.95)
        ]

    selected_rows, role_indices = build_rows(selected), group_by_role(fit, unshrunk)
    return {
        "ratio": fit.likelihood.ratio,
        "selected": selected_rows,
        "has_conditional": any(
            conditional for item in selected_rows for _, _, conditional in item["effects"]
        ),
        "treatments": build_rows(role_indices["treatment"]),
        "adjusted": build_rows(role_indices["adjusted for"]),
        "n_omitted": sum(len(item[MAX_FINDINGS:]) for item in (selected, *role_indices.values())),
        "curves": [
            build_svg_figure(build_curve_plot(selection, name))
            for name in islice(iter_transformed_inputs(selection), MAX_CURVES)
        ],
    }
