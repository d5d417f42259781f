"""The one-line ``repr`` and the notebook HTML of fits and selections."""

from collections.abc import Mapping
from html import escape
from typing import Any

from vsusp._utils.text import (
    MAX_ROWS,
    Section,
    escape_control_characters,
    format_cell,
    is_numeric,
    join_phrases,
    truncate_middle,
)
from vsusp.presentation import selection_tables, summary
from vsusp.results.fit.fit_data import FitData
from vsusp.results.projection.selection_data import SelectionData


def format_fit_repr(fit: FitData) -> str:
    # A repr must stay cheap, so it shows only a convergence check already in the metadata.
    warning = (
        "; NOT converged" if not fit.metadata.get("convergence", {}).get("converged", 1) else ""
    )
    return escape_control_characters(
        f"<{type(fit).__name__}: {summary.format_title(fit)}; "
        f"{summary.format_sampling(fit)}{warning}>"
    )


def format_selection_repr(selection: SelectionData) -> str:
    names = join_phrases([truncate_middle(name) for name in selection.finding_names])
    count = (
        f"by {escape_control_characters(selection.method)}, "
        f"{selection_tables.format_selected_count(selection)}"
    )
    return f"<{type(selection).__name__} {count}{': ' if names else ''}{names}>"


def render_fit_html(fit: FitData) -> str:
    return _render_sections(summary.build_sections(fit, 0.95, MAX_ROWS))


def render_selection_html(selection: SelectionData) -> str:
    return _render_sections(selection_tables.build_sections(selection, MAX_ROWS))


def _render_sections(sections: list[Section]) -> str:
    first, *rest = (escape(escape_control_characters(line)) for line in sections[0].lines if line)
    body = "<p>{}</p>".format("<br>".join([f"<strong>{first}</strong>", *rest]))
    for section in sections[1:]:
        body += _render_table(section.columns, section.formats)
        body += "".join(
            f"<p>{escape(escape_control_characters(line))}</p>" for line in section.lines if line
        )
    # The classes stop a notebook from typesetting a name such as $x_1$.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _render_table(columns: Mapping[str, Any], formats: Mapping[str, str]) -> str:
    def render_cell(name: str, heading: str, text: str) -> str:
        alignment = "right" if is_numeric(columns[heading]) else "left"
        return f'<{name} style="text-align:{alignment}">{escape(text)}</{name}>'

    head = "".join(
        render_cell("th", heading, escape_control_characters(heading)) for heading in columns
    )
    cells = [
        [render_cell("td", heading, format_cell(value, formats.get(heading))) for value in values]
        for heading, values in columns.items()
    ]
    body = "".join(f"<tr>{''.join(row)}</tr>" for row in zip(*cells, strict=True))
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>" if body else ""
