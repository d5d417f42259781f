"""Forward selection by the posterior excess prediction risk, with a penalty on model size."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import ClassVar

import attrs
import numpy as np

from vsusp._utils.text import format_count, join_phrases
from vsusp.options import at_least, non_negative, proportion
from vsusp.results.fit.fit_data import FitData
from vsusp.selectors.base import Selector
from vsusp.selectors.rules.dss import DSS
from vsusp.selectors.selection import Selection
from vsusp.selectors.tools.excess_risk import ExcessRisk
from vsusp.selectors.tools.projection_search import ProjectionSearch

SIZE_PENALTY = 0.75
"""Penalty per variable on the sum of squared errors, in units of the noise variance."""
MAX_EXCESS_RISK = 0.05
"""Relative increase in expected squared error from which a selection gets a prediction note."""


@attrs.frozen(kw_only=True)
class Compact(Selector):
    """Forward selection that minimises the excess prediction risk over the posterior mean.

    The objective is prediction: a selected variable may be a proxy for others or a diffuse signal.

    Attributes:
        tolerance: The search stops once the expected squared error exceeds the fit's by this
            fraction of the noise variance, or when no larger model can offset its size penalty.
        shrinkage: Intensity with which the predictors' correlations are shrunk towards zero. By
            default it is estimated, up to 0.1.
        max_size: The maximum number of variables that the search adds.
    """

    name: ClassVar[str] = "compact"
    needs: ClassVar[frozenset[str]] = frozenset({"design", "noise"})
    description: ClassVar[str] = (
        "a forward search for the fewest variables that are expected to predict new rows about as "
        "well as the full model"
    )
    citation: ClassVar[str] = DSS.citation

    tolerance: float = attrs.field(default=0.03, validator=non_negative)
    shrinkage: float | None = attrs.field(default=None, validator=proportion)
    max_size: int = attrs.field(default=500, validator=at_least(1))

    def select(self, fit: FitData) -> Selection:
        return self.search(fit, ExcessRisk(fit, self.shrinkage))

    def search(self, fit: FitData, excess: ExcessRisk) -> Selection:
        """Minimise ``excess`` plus the size penalty along its forward selection path."""
        penalty = SIZE_PENALTY / fit.training.n_observations
        path = _iter_path(fit, excess)
        order, risks = list[int](), [next(path)[1]]
        objectives, steps = [*risks], islice(path, self.max_size)
        # Risk is non-negative, so stop once the size penalty alone exceeds the minimum objective.
        while risks[-1] > self.tolerance and penalty * (len(order) + 1) < min(objectives):
            if (step := next(steps, None)) is None:
                break
            order.append(step[0])
            risks.append(step[1])
            objectives.append(step[1] + penalty * len(order))
        size, notes = int(np.argmin(objectives)), []
        if size == self.max_size and risks[size] > self.tolerance:
            notes.append(f"The search stopped at max_size, {format_count(size, 'variable')}.")
        names = ["", *(fit.variable_names[index] for index in order)]
        return Selection(
            fit,
            order[:size],
            settings={"size": size, "excess_error": risks[size], "shrinkage": excess.shrinkage},
            path={
                "size": np.arange(len(names)),
                "excess_error": np.array(risks),
                "variable": names,
            },
            notes=tuple(notes),
            correlation_shrinkage=excess.shrinkage,
        )


def _iter_path(fit: FitData, excess: ExcessRisk) -> Iterator[tuple[int, float]]:
    """Yield each added variable and the excess risk after it, starting with -1 for no variable.

    The quadratic risk uses the fit's information, which vanishes as the classes separate. On a link
    scale, the risk is therefore at least twice the mean KL divergence of the projection.
    """
    if fit.likelihood.projects_linearly:
        yield from chain([(-1, excess.evaluate_subset(()))], excess.iter_steps())
        return
    search, scale = ProjectionSearch(fit), 2 / fit.training.outcome.weights.sum()
    yield -1, max(excess.evaluate_subset(()), scale * search.divergence)
    for variable, risk in excess.iter_steps():
        search.add_variable(variable)
        yield variable, max(risk, scale * search.divergence)


def build_prediction_notes(fit: FitData, selected: Sequence[int]) -> list[str]:
    """Recommend `Compact` if the risk of ``selected`` exceeds its risk by `MAX_EXCESS_RISK`."""
    if fit.lacking(Compact.needs):
        return []
    excess_risk = ExcessRisk(fit)
    if (selected_risk := excess_risk.evaluate_subset(selected)) < MAX_EXCESS_RISK:
        return []
    compact = Compact().search(fit, excess_risk)
    if (1 + selected_risk) / (1 + compact.settings["excess_error"]) < 1 + MAX_EXCESS_RISK:
        return []
    return [
        "This answer says what matters, and alone it is expected to predict clearly worse than the "
        f"fit. To predict, use the rule 'compact', which takes "
        f"{format_count(compact.count, 'variable')}: {join_phrases(compact.selected_names, 20)}."
    ]
