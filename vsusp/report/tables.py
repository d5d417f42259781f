"""A report's tables, as CSV and JSON."""

import csv
import io
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vsusp import __version__
from vsusp._utils.json_values import to_strict_json
from vsusp.imputation.imputer import compute_missing_fractions
from vsusp.presentation.effect_tables import build_effect_columns
from vsusp.presentation.selection_tables import build_role_column, build_selection_record
from vsusp.report.analysis import Analysis, collect_by_label
from vsusp.results.effects.group_effects import build_group_columns, summarize_component_sds
from vsusp.results.fit.estimates import build_coefficient_table, get_inclusion

NamedColumns = Mapping[str, Any]

_FORMULA_PREFIXES = tuple("=+-@＝＋－＠")


def csv_text(columns: NamedColumns) -> str:
    """Format ``columns`` as CSV, escaped against formula injection in spreadsheets.

    Text that starts like a formula gets a leading apostrophe, and all text is quoted. Numbers
    are written at full precision, and non-finite ones are left empty.
    """
    output = io.StringIO()
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_escape_cell, columns))
    writer.writerows(zip(*map(_escape_column, columns.values()), strict=True))
    return output.getvalue()


def _escape_column(values: Any) -> list[Any]:
    if isinstance(values, np.ndarray) and values.dtype.kind in "fiub" and np.isfinite(values).all():
        return values.tolist()
    return [_escape_cell(value) for value in values]


def _escape_cell(value: Any) -> Any:
    if isinstance(value, str):
        is_formula = value.lstrip().startswith(_FORMULA_PREFIXES) or value.startswith(
            ("\t", "\r", "\n")
        )
        return f"'{value}" if is_formula else value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, int | float):
        return value if math.isfinite(value) else None
    return None if value is None else _escape_cell(str(value))


def build_csv_tables(
    analyses: Sequence[Analysis], evaluations: Mapping[str, Any]
) -> dict[str, NamedColumns]:
    """Build each table, by name. Several fits or rules are stacked, with a label column."""
    selections = collect_by_label(analyses, "answers")
    effects = {
        label: build_effect_columns(selection, max_variables=None)
        for label, selection in selections.items()
    }
    tables = {
        "effects": _stack_tables("rule", effects),
        "coefficients": _stack_tables(
            "fit", {a.name: build_coefficient_table(a.fit) for a in analyses}
        ),
        "variables": _stack_tables("fit", {a.name: _build_variable_table(a) for a in analyses}),
        "models": _stack_tables(
            "rule", {label: _build_submodel_table(s) for label, s in selections.items()}
        ),
    }
    if groups := {a.name: columns for a in analyses if (columns := build_group_columns(a.fit))}:
        tables["clusters"] = _stack_tables("fit", groups)
    if evaluations:
        by_evaluation = {label: evaluation.columns() for label, evaluation in evaluations.items()}
        tables["performance"] = _stack_tables("evaluation", by_evaluation)
    return tables


def _build_variable_table(analysis: Analysis) -> NamedColumns:
    fit = analysis.fit
    columns: dict[str, Any] = {"variable": fit.variable_names, **build_role_column(fit)}
    if (probability := get_inclusion(fit)) is not None:
        columns["inclusion_probability"] = probability
    if fit.design is not None and fit.design.missing is not None:
        columns["missing_share"] = compute_missing_fractions(fit.design)
    for label, selection in analysis.answers.items():
        columns[f"selected_by_{label}"] = np.isin(np.arange(len(fit.variables)), selection.chosen)
    return columns


def _build_submodel_table(selection: Any) -> NamedColumns:
    columns, variables = selection.selected, selection.fit.variables
    is_unshrunk = variables.always[variables.variable_indices[columns]]
    notes = ["", *("for predicting only: see the effects" if flag else "" for flag in is_unshrunk)]
    return {
        "feature": ["(intercept)", *(selection.feature_names[column] for column in columns)],
        "coefficient": np.r_[selection.intercept, selection.coefficients[columns]],
        **({"note": notes} if is_unshrunk.any() else {}),
    }


def _stack_tables(key: str, tables: Mapping[str, NamedColumns]) -> NamedColumns:
    """Concatenate ``tables`` by rows, with their labels in the column ``key``."""
    lengths = {label: len(next(iter(table.values()))) for label, table in tables.items()}
    stacked: dict[str, Any] = {key: [label for label in tables for _ in range(lengths[label])]}
    if len(tables) == 1:
        return {**stacked, **next(iter(tables.values()))}
    for name in dict.fromkeys(name for table in tables.values() for name in table):
        stacked[name] = [
            value
            for label, table in tables.items()
            for value in table.get(name, [None] * lengths[label])
        ]
    return stacked


def format_json(analyses: Sequence[Analysis], comparison: Any, **extra: Any) -> str:
    """Format strict JSON with unescaped names. ``"selected"`` is primary; ``extra`` comes last."""
    document = {
        "vsusp": __version__,
        "selected": analyses[0].answer.selected_names,
        "fits": {analysis.name: _build_record(analysis) for analysis in analyses},
        "comparison": None if comparison is None else comparison.to_dict(),
    }
    return json.dumps(to_strict_json(document | extra), indent=1, allow_nan=False) + "\n"


def _build_record(analysis: Analysis) -> dict[str, Any]:
    fit = analysis.fit
    return {
        "prior": fit.model and fit.model.prior,
        "likelihood": fit.likelihood,
        "observations": fit.design and fit.design.n_observations,
        "variables": len(fit.variables),
        "random_effects": summarize_component_sds(fit),
        "notes": fit.notes,
        "convergence": fit.convergence,
        "model_faults": analysis.check and analysis.check.faults,
        "selections": {
            label: build_selection_record(selection)
            for label, selection in analysis.answers.items()
        },
        "evaluations": {label: result.to_dict() for label, result in analysis.evaluations.items()},
    }
