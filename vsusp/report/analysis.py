"""The input of a report: a fit with its selections and evaluations."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any

import attrs

from vsusp.errors import OptionError, VsuspWarning
from vsusp.evaluation import Evaluation, evaluate, loo
from vsusp.evaluation.psis import MIN_DRAWS
from vsusp.evaluation.rule_labels import label_items
from vsusp.registry import get_plugin_name, resolve_plugin
from vsusp.results.assessment.model_check import ModelCheck, check_model, find_unmet_requirement
from vsusp.results.fit.fit_data import FitData
from vsusp.selectors.apply import apply_rule, find_incompatibility
from vsusp.selectors.selection import Selection

# Inexpensive rules with different criteria, in order of preference, to compare with one selection.
COMPARISON_RULES = ("mpm", "fdr", "interval", "savs", "s2m")
MAX_COMPARED_RULES = 5
# The limit on draws × rows: PSIS-LOO evaluates every such pair, and sorts each row's weights.
MAX_LOO_ELEMENTS = 20_000_000


@attrs.frozen(eq=False, slots=False)
class Analysis[AnyFit: FitData]:
    """One fit, with its selections and evaluations.

    Attributes:
        fit: The fit.
        selections: Selections by label. The first is primary; with none, the default rule is used.
        evaluations: Results of `Fit.loo`, `Fit.cross_validate` or `Fit.evaluate`, by label.
        name: The fit's label among several; by default, the name of its prior.
    """

    fit: AnyFit
    selections: Mapping[str, Selection] = attrs.field(factory=dict)
    evaluations: Mapping[str, Evaluation] = attrs.field(factory=dict)
    name: str = attrs.field(
        default=attrs.Factory(
            lambda self: get_plugin_name(self.fit.model.prior) if self.fit.model else "draws",
            takes_self=True,
        )
    )

    @classmethod
    def of(cls, fit: AnyFit, selections: Any = (), evaluations: Any = ()) -> Analysis:
        """Build an analysis from the arguments of `Fit.report`, applying any rules among them."""

        def to_selection(request: Any) -> Selection:
            return request if isinstance(request, Selection) else apply_rule(fit, request)

        get_method = attrgetter("method")
        return cls(
            fit,
            label_items(selections, to_selection, get_method),
            label_items(evaluations, _validate_evaluation, get_method),
        )

    def __attrs_post_init__(self) -> None:
        for label, selection in self.selections.items():
            if not isinstance(selection, Selection) or selection.fit is not self.fit:
                raise OptionError(f"The selection {label!r} must come from this fit's select().")

    @property
    def answer(self) -> Selection:
        """The primary selection: the first of `answers`."""
        return next(iter(self.answers.values()))

    @cached_property
    def answers(self) -> Mapping[str, Selection]:
        """``selections``, or the default rule's selection if there are none."""
        return self.selections or {"default": apply_rule(self.fit)}

    @cached_property
    def check(self) -> ModelCheck | None:
        """The goodness-of-fit check, or None if the fit does not support one."""
        return None if find_unmet_requirement(self.fit) else check_model(self.fit)

    def evaluated(self) -> Analysis:
        """Add a held-out or PSIS-LOO evaluation if there is none. The model is never refitted."""
        fit = self.fit
        if self.evaluations or fit.lacking({"rows", "noise"}):
            return self
        if fit.training.held_out is not None:
            evaluations = {"test": self._evaluate_held_out()}
        elif MIN_DRAWS <= fit.draws.n_pooled <= MAX_LOO_ELEMENTS / fit.training.n_observations:
            # The page reports high Pareto k values next to the estimate.
            with warnings.catch_warnings(action="ignore", category=VsuspWarning):
                evaluations = {"loo": loo(fit)}
        else:
            return self
        return attrs.evolve(self, selections=self.answers, evaluations=evaluations)

    def _evaluate_held_out(self) -> Evaluation:
        """Score the full model and each selection's submodel on the held-out rows."""
        full = evaluate(self.fit)
        submodels = {
            label: attrs.evolve(evaluate(selection.projected).first, size=selection.count)
            for label, selection in self.answers.items()
        }
        return attrs.evolve(full, models={**full.models, **submodels})

    def with_second_opinions(self) -> dict[str, Selection]:
        """Return `answers` plus the selections of inexpensive rules that support this fit."""
        selections = dict(self.answers)
        used_rules = {selection.method for selection in selections.values()}
        for name in COMPARISON_RULES:
            is_needed = name not in used_rules and len(selections) < MAX_COMPARED_RULES
            if (
                is_needed
                and find_incompatibility(resolve_plugin("selector", name), self.fit) is None
            ):
                selections.setdefault(name, apply_rule(self.fit, name))
        return selections


def _validate_evaluation(value: Any) -> Evaluation:
    if not isinstance(value, Evaluation):
        raise OptionError(
            f"evaluations must be results such as that of fit.cross_validate(), not {value!r}."
        )
    return value


def to_analysis_list(analyses: Analysis | Sequence[Analysis]) -> list[Analysis]:
    analysis_list = [analyses] if isinstance(analyses, Analysis) else list(analyses)
    if not analysis_list or len({analysis.name for analysis in analysis_list}) < len(analysis_list):
        names = [analysis.name for analysis in analysis_list]
        raise OptionError(f"A report needs analyses with different names, not {names!r}.")
    return analysis_list


def collect_by_label(analyses: Sequence[Analysis], attribute: str) -> dict[str, Any]:
    """Merge each analysis's ``attribute``; with several analyses, prefix labels by their names."""
    return {
        f"{analysis.name}: {label}" if len(analyses) > 1 else label: result
        for analysis in analyses
        for label, result in getattr(analysis, attribute).items()
    }
