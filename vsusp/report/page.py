"""Render the report's Jinja template."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from vsusp import __version__
from vsusp._utils import text
from vsusp.posterior import convergence
from vsusp.presentation.summary_notes import build_summary_notes
from vsusp.report import certainty, evidence, findings
from vsusp.report.analysis import Analysis
from vsusp.report.checks import build_model_check_section
from vsusp.report.effects import build_effect_section
from vsusp.report.groups import build_random_effects_section
from vsusp.report.methods import MethodsSection
from vsusp.report.performance import PerformanceTable
from vsusp.results.effects.effects import get_reported_variables
from vsusp.selectors.selection import Selection


def render_page(
    analyses: Sequence[Analysis],
    selections: Mapping[str, Selection],
    performance_tables: Sequence[PerformanceTable],
    methods: MethodsSection,
    title: str | None,
) -> str:
    """Render the HTML. The first analysis is primary; ``selections`` fill the agreement table."""
    primary, fit = analyses[0].answer, analyses[0].fit
    outcome = fit.training.outcome if "rows" in fit.offers else None
    return _load_template().render(
        version=__version__,
        title=title or f"What predicts {findings.get_response_name(fit)}?",
        fit=fit,
        selection=primary,
        analyses=analyses,
        response=findings.get_response_name(fit),
        model=outcome and fit.likelihood.describe(outcome),
        coefficient_meaning=outcome and fit.likelihood.coefficient_meaning(outcome),
        summary_notes=build_summary_notes(fit),
        headline=findings.build_headline(primary),
        findings=findings.build_findings(primary),
        selected_names=[fit.variable_names[index] for index in get_reported_variables(primary)[0]],
        effects=build_effect_section(primary),
        random_effects=build_random_effects_section(fit),
        model_check=build_model_check_section(analyses[0]),
        forest_plot=evidence.build_forest_plot(primary),
        proxies=evidence.find_proxies(primary),
        min_correlation=evidence.MIN_PROXY_CORRELATION,
        agreement=evidence.build_agreement_table(selections, primary),
        rules={
            selection.method: methods.describe_rule(selection) for selection in selections.values()
        },
        performance_tables=performance_tables,
        methods=methods,
        limits=convergence,
    )


@cache
def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("vsusp.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_escape_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=findings.format_signed,
        minus=lambda text: text.replace("-", "−"),
        percent=certainty.format_probability,
        cell=text.format_cell,
        counted=text.format_count,
        in_words=text.join_phrases,
        short=text.truncate_middle,
    )
    return environment.get_template("report.html")


def _escape_text(value: Any) -> Any:
    """Escape bidirectional and invisible control characters in a string that is not `Markup`."""
    is_plain_text = isinstance(value, str) and not isinstance(value, Markup)
    return text.escape_control_characters(value) if is_plain_text else value
