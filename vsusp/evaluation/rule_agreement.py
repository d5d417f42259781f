"""A table of which variables each selection rule selects."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from vsusp.errors import OptionError
from vsusp.evaluation.rule_labels import resolve_labeled_rules
from vsusp.results.assessment.agreement_data import AgreementData
from vsusp.results.fit.fit_data import FitData
from vsusp.selectors.apply import apply_rule, rules_for
from vsusp.selectors.selection import Selection

DEFAULT_RULES = ("default", "mpm", "fdr", "s2m", "savs", "dss", "interval")
"""Rules that need no option and no further fitting."""


class Agreement(AgreementData):
    """Which rules chose which variables; see `AgreementData`."""

    def plot(self, **options: Any) -> Any:
        """Draw the table; see `vsusp.plots.plot_agreement`."""
        from vsusp.plots.evaluation import plot_agreement

        return plot_agreement(self, **options)


def agreement(selections: Mapping[str, Selection]) -> Agreement:
    """Tabulate labelled selections, which may come from different fits, by variable name."""
    if not selections:
        raise OptionError("An agreement table needs at least one selection.")
    name_lists = [selection.finding_names for selection in selections.values()]
    names = tuple(
        name for name, _ in Counter(n for selected in name_lists for n in selected).most_common()
    )
    is_selected = np.array(
        [[name in selected for name in names] for selected in map(set, name_lists)], bool
    )
    return Agreement(tuple(map(str, selections)), names, is_selected.T)


def agreement_of_rules(fit: FitData, rules: Any = None) -> Agreement:
    """Apply rules to one fit and tabulate them. See `Fit.agreement`."""
    if rules is None:
        compatible = rules_for(fit)
        rules = [name for name in DEFAULT_RULES if name in compatible]
    return agreement(
        {label: apply_rule(fit, rule) for label, rule in resolve_labeled_rules(rules, fit).items()}
    )
