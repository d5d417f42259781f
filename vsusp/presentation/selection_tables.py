"""A selection as text, as a data frame and as JSON."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from vsusp._utils.json_values import to_strict_json
from vsusp._utils.text import (
    Section,
    escape_control_characters,
    format_cell,
    format_count,
    format_omitted_rows,
    format_sections,
    join_phrases,
)
from vsusp.arrays import Ints
from vsusp.presentation.effect_tables import (
    build_effect_columns,
    build_effect_table,
    build_forced_sections,
)
from vsusp.results.effects.effects import get_reported_variables, get_roles
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.predictor import get_column_draws
from vsusp.results.projection.selection_data import SelectionData

if TYPE_CHECKING:
    import pandas as pd


_MAX_NAMES = 8
_MIN_SHIFT_SD = 0.25
"""The difference between submodel and full coefficients, in posterior sds, that gets a note."""


def collect_scores(selection: SelectionData) -> dict[str, Any]:
    """The rule's scores and any inclusion probabilities, with one value per variable."""
    columns = {label: np.asarray(values) for label, values in selection.scores.items()}
    probability = selection.inclusion_probability
    if probability is not None and not {"inclusion", "inclusion_probability"} & set(columns):
        columns["inclusion_probability"] = probability[selection.fit.variables.starts]
    return columns


def build_selection_frame(selection: SelectionData) -> pd.DataFrame:
    """One row per variable. A factor's coefficient is NaN; a forced-in one's is the full fit's."""
    import pandas as pd

    variables = selection.fit.variables
    submodel, full = (
        result.coefficients[variables.starts] for result in (selection, selection.fit)
    )
    coefficients = np.where(variables.always, full, submodel)
    columns = {
        "selected": np.isin(np.arange(len(variables)), selection.chosen),
        **build_role_column(selection.fit),
        **collect_scores(selection),
        "coefficient": np.where(variables.sizes == 1, coefficients, np.nan),
    }
    return pd.DataFrame(columns, index=pd.Index(variables.names, name="variable"))


def build_role_column(fit: FitData) -> dict[str, list[str]]:
    """The column that distinguishes forced-in variables from candidates; empty without any."""
    forced_roles = get_roles(fit)
    column = [forced_roles.get(variable, "candidate") for variable in range(len(fit.variables))]
    return {"role": column} if forced_roles else {}


def build_proxy_notes(selection: SelectionData) -> list[str]:
    """A note on forced-in variables whose submodel coefficient is a proxy for omitted variables."""
    fit, variables = selection.fit, selection.fit.variables
    columns = variables.get_columns(np.flatnonzero(variables.always))
    if not len(columns):
        return []
    shift = np.abs(selection.coefficients - fit.coefficients)[columns]
    shifted = columns[shift > _MIN_SHIFT_SD * get_column_draws(fit, columns).std(axis=0)]
    if not len(indices := np.unique(variables.variable_indices[shifted])):
        return []
    names = [escape_control_characters(variables.names[index]) for index in indices]
    return [
        f"To predict, the small model lets {join_phrases(names, 3)} stand in for "
        "variables that were left out. So quote the table of effects, not its coefficients."
    ]


def build_selection_record(selection: SelectionData) -> dict[str, Any]:
    """A JSON record whose size scales with the number selected, not the number of predictors."""
    names, chosen = selection.selected_names, selection.chosen
    coefficients = selection.coefficients
    table = build_effect_columns(selection, max_variables=None)
    return to_strict_json(
        {
            "method": selection.method,
            "selected": names,
            "count": selection.count,
            "intercept": selection.intercept,
            "coefficients": {
                selection.feature_names[column]: coefficients[column]
                for column in selection.selected
            },
            "effects": [
                dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)
            ],
            "scores": {
                label: dict(zip(names, values[chosen], strict=True))
                for label, values in collect_scores(selection).items()
            },
            "settings": selection.settings,
            "path": selection.path,
            "sets": [attrs.asdict(group) for group in selection.sets],
            "alternatives": selection.alternatives,
            "notes": [*selection.notes, *build_proxy_notes(selection)],
        }
    )


def format_selection_summary(
    selection: SelectionData, max_rows: int | None, *, describe_outcome: bool = True
) -> str:
    """Format `build_sections` as text."""
    return format_sections(build_sections(selection, max_rows, describe_outcome=describe_outcome))


def format_selected_count(selection: SelectionData) -> str:
    """The number of selected candidates, with forced-in variables counted separately."""
    always = selection.fit.variables.always
    forced_count = int(always[selection.chosen].sum())
    text = f"{selection.count - forced_count:,} of {format_count(int(np.sum(~always)), 'variable')}"
    return text + (f", adjusted for {forced_count:,} more" if forced_count else "")


def build_sections(
    selection: SelectionData, max_rows: int | None, *, describe_outcome: bool = True
) -> list[Section]:
    """The summary's sections: heading, effects, forced-in variables, credible sets and notes.

    Args:
        selection: The selection.
        max_rows: The number of rows shown; None shows all.
        describe_outcome: Whether to state which of the response's labels is modelled.
    """
    fit, scores = selection.fit, collect_scores(selection)
    settings = "; ".join(
        f"{name.replace('_', ' ')}: {format_setting(name, value)}"
        for name, value in selection.settings.items()
        if np.isscalar(value)
    )
    tested, forced = get_reported_variables(selection)
    order = _sort_by_score(tested, scores)
    score_columns = {label.replace("_", " "): values for label, values in scores.items()}
    rows, shown_count = build_effect_table(selection, order, score_columns, 0.95, max_rows)
    sets = selection.sets[:max_rows]
    set_columns = {
        "probability that one matters": [group.probability for group in sets],
        "least correlation": [group.min_correlation for group in sets],
        "set": [_format_set_members(group.names) for group in sets],
    }
    notes = [
        f"{name} could be replaced by "
        f"{join_phrases([*map(escape_control_characters, others)], _MAX_NAMES, 'or')}."
        for name, others in list(selection.alternatives.items())[:max_rows]
        if others
    ]
    if describe_outcome and "outcome" in fit.offers and fit.training.outcome.labels:
        notes.append(fit.likelihood.describe(fit.training.outcome))
    return [
        Section(lines=[f"{selection.method} selects {format_selected_count(selection)}", settings]),
        Section(rows, format_omitted_rows(len(tested) - shown_count)),
        *build_forced_sections(selection, forced, 0.95, max_rows),
        Section(set_columns, format_omitted_rows(len(selection.sets) - len(sets))),
        Section(lines=[*notes, *selection.notes, *build_proxy_notes(selection)]),
    ]


def format_setting(name: str, value: Any) -> str:
    """Format ``value``. Expected error counts are rounded, given their Monte Carlo error."""
    if not isinstance(value, float):
        return format_cell(value)
    return format_cell(round(value, 3) if name.startswith("expected_") else value, ".4g")


def _sort_by_score(chosen: Ints, scores: Mapping[str, Any]) -> Ints:
    first_score = next(iter(scores.values()), None)
    if first_score is None or first_score.dtype.kind != "f":
        return chosen
    return chosen[np.argsort(-first_score[chosen], kind="stable")]


def _format_set_members(names: tuple[str, ...]) -> str:
    suffix = f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
    return ", ".join(map(escape_control_characters, names[:_MAX_NAMES])) + suffix
