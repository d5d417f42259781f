"""Credible sets of correlated variables, as in fine-mapping (Wang et al. 2020)."""

from typing import ClassVar

import attrs
import numpy as np

from vsusp.options import is_number, make_validator, proportion
from vsusp.results.fit.candidates import inclusion_indicators, inclusion_probabilities
from vsusp.results.fit.fit_data import FitData
from vsusp.selectors.base import Selector
from vsusp.selectors.selection import Selection
from vsusp.selectors.tools.credible_sets import CredibleSetBuilder


@attrs.frozen(kw_only=True)
class CredibleSets(Selector):
    """Disjoint credible sets that each contain at least one signal, from the joint draws.

    The selection has each set's most probable member, and names the others as its alternatives.

    Attributes:
        level: The coverage: the minimum posterior probability that a set contains a signal.
        min_correlation: The purity: the minimum absolute correlation between two members of a set.
    """

    name: ClassVar[str] = "credible_sets"
    needs: ClassVar[frozenset[str]] = frozenset({"design", "inclusion"})
    description: ClassVar[str] = (
        "credible sets, which are small groups of correlated variables that each hold at least one "
        "signal with a stated probability"
    )
    citation: ClassVar[str] = (
        "Wang, G., Sarkar, A., Carbonetto, P. and Stephens, M. (2020). A simple new approach to "
        "variable selection in regression, with application to genetic fine mapping. Journal of "
        "the Royal Statistical Society B 82, 1273-1300."
    )

    level: float = attrs.field(default=0.95, validator=proportion)
    min_correlation: float = attrs.field(
        default=0.5, validator=make_validator(lambda r: is_number(r) and 0 <= r <= 1, "from 0 to 1")
    )

    def select(self, fit: FitData) -> Selection:
        probability = inclusion_probabilities(fit)
        candidate_probability = np.where(fit.variables.always, 0.0, probability)
        builder = CredibleSetBuilder(fit, inclusion_indicators(fit), candidate_probability)
        groups = builder.find_disjoint_sets(self.level, self.min_correlation)
        sets = tuple(group.to_credible_set(fit) for group in groups)
        return Selection(
            fit,
            [group.members[0] for group in groups],
            scores={"inclusion": probability},
            settings=attrs.asdict(self),
            sets=sets,
            alternatives={
                group_set.names[0]: group_set.names[1:] for group_set in sets if group_set.names[1:]
            },
        )
