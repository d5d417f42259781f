"""The results of a run, formatted as terminal text or JSON."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs

from vsusp._utils.text import escape_control_characters, format_count, format_table, join_phrases
from vsusp.evaluation import Agreement, Evaluation, agreement, compare
from vsusp.presentation.selection_tables import format_selection_summary
from vsusp.presentation.summary import describe_outcome
from vsusp.presentation.summary_notes import build_summary_notes
from vsusp.report.analysis import Analysis, collect_by_label
from vsusp.report.tables import format_json
from vsusp.results.effects.effects import get_reported_variables
from vsusp.results.effects.group_effects import format_component_sds


@attrs.frozen(eq=False, slots=False)
class RunResults:
    """The results of every prior. The first prior's first rule gives the primary selection.

    Attributes:
        analyses: Each fit, with its selections and evaluations.
        named_groups: Sets of variables whose joint inclusion probabilities are requested.
        group_threshold: The minimum effect magnitude for those; by default, any non-zero effect.
        seed: The seed that reproduces the run.
        interrupted: Whether Ctrl-C ended the run early.
    """

    analyses: Sequence[Analysis]
    named_groups: Mapping[str, list[str]] = attrs.field(factory=dict)
    group_threshold: float | None = None
    seed: int | None = None
    interrupted: bool = False

    @cached_property
    def performance(self) -> dict[str, Evaluation]:
        """For each evaluation method, one table of all the models that it scored."""
        tables = {}
        for method in self.analyses[0].evaluations:
            by_fit = {
                a.name: a.evaluations[method] for a in self.analyses if method in a.evaluations
            }
            tables[method] = (
                compare(by_fit) if len(self.analyses) > 1 else next(iter(by_fit.values()))
            )
        return tables

    @property
    def comparison(self) -> Evaluation | None:
        """The comparison of the priors under the first evaluation method; None for one prior."""
        return next(iter(self.performance.values()), None) if len(self.analyses) > 1 else None

    @cached_property
    def agreement(self) -> Agreement | None:
        selections = collect_by_label(self.analyses, "answers")
        return agreement(selections) if len(selections) > 1 else None

    @cached_property
    def group_probabilities(self) -> dict[str, list[Any]]:
        """Table columns of the probability that any, and all, of a group's variables are active."""
        kinds, threshold = ("any", "all"), self.group_threshold
        rows = [
            (a.name, name, *(a.fit.group_probability(members, kind, threshold) for kind in kinds))
            for a in self.analyses
            for name, members in self.named_groups.items()
        ]
        headings = ("prior", "group", *kinds)
        return {name: [row[index] for row in rows] for index, name in enumerate(headings) if rows}

    def to_text(self) -> str:
        """Format the primary selection, each fit and its rules, agreement and performance."""
        primary = self.analyses[0].answer
        adjusted_for = [
            primary.fit.variable_names[index] for index in get_reported_variables(primary)[1]
        ]
        selected = ", ".join(primary.finding_names) or "no variable"
        sections = [
            escape_control_characters(
                f"Selected: {selected}"
                + f" (adjusted for {join_phrases(adjusted_for)})" * bool(adjusted_for)
            )
        ]
        for analysis in self.analyses:
            sections.append(_format_heading(analysis))
            for label, selection in analysis.answers.items():
                # The heading already defines the event.
                sections.append(
                    format_selection_summary(
                        attrs.evolve(selection, method=label), 20, describe_outcome=False
                    )
                )
        if self.agreement is not None:
            sections.append(self.agreement.summary())
        if self.group_probabilities:
            groups = format_table(
                self.group_probabilities, max_rows=None, formats={"any": ".3f", "all": ".3f"}
            )
            sections.append(f"The probability that any, and that all, of a group matter\n{groups}")
        sections += [evaluation.summary() for evaluation in self.performance.values()]
        return "\n\n".join(sections)

    def to_json(self) -> str:
        """Format the report's JSON, with the run's agreement, groups, seed and interruption."""
        rows = zip(*self.group_probabilities.values(), strict=True)
        return format_json(
            self.analyses,
            self.comparison,
            agreement=self.agreement and self.agreement.to_dict(),
            groups=[dict(zip(self.group_probabilities, row, strict=True)) for row in rows],
            seed=self.seed,
            interrupted=self.interrupted,
        ).rstrip()


def _format_heading(analysis: Analysis) -> str:
    fit = analysis.fit
    details = [f"{fit.likelihood.name} likelihood", format_count(fit.draws.n_pooled, "draw")]
    if fit.design is not None:
        details.insert(1, format_count(fit.design.n_observations, "row"))
    details.append("converged" if fit.converged else "NOT converged")
    lines = [
        f"== {analysis.name}: {', '.join(details)}",
        *describe_outcome(fit),
        *format_component_sds(fit),
    ]
    lines += build_summary_notes(fit)
    return "\n".join(map(escape_control_characters, lines))
