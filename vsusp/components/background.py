"""The polygenic term of the Bayesian sparse linear mixed model (Zhou et al., 2013)."""

from typing import ClassVar

import attrs

from vsusp.components.base import Component
from vsusp.priors.base import Problem


@attrs.frozen
class Background(Component):
    """Every candidate gets a further effect a_j ~ N(0, σ²h/p), on the standardised scale.

    Without it, many small effects or related rows cause false positives.
    """

    name: ClassVar[str] = "background"
    description: ClassVar[str] = "a background of many small effects, whose size is learned"
    citation: ClassVar[str] = (
        "Zhou, X., Carbonetto, P. and Stephens, M. (2013). Polygenic modeling with Bayesian "
        "sparse linear mixed models. PLoS Genetics 9, e1003264."
    )
    absent: ClassVar[float] = 0.5
    on_predictors: ClassVar[bool] = True

    def largest_ratio(self, problem: Problem) -> float:
        """Without a noise scale, η's scale is weakly identified, and large h inflates effects."""
        return super().largest_ratio(problem) if problem.has_noise else 2.5**2

    def most_freedom(self, problem: Problem) -> float:
        """Half the number of variables, so an effect's variance is near its sampling variance.

        Counting columns would let a factor of many levels pay for absorbing a detectable effect.
        """
        return problem.n_variables / 2
