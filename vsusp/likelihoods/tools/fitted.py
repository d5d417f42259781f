"""The value types of the likelihood protocol."""

from collections.abc import Callable, Mapping
from typing import Any

import attrs

from vsusp.arrays import Floats


@attrs.frozen(eq=False)
class Fitted:
    """The parameters of each row's distribution, in the user's units.

    For one draw, ``eta`` has shape (n,) and the rest are scalars. For many, ``eta`` has shape
    (draws, n) and the rest are scalars or have shape (draws, 1).

    Attributes:
        eta: The linear predictor, with the intercept and any offset.
        sigma: The noise scale; 1 for a likelihood without one.
        parameters: The likelihood's nuisance parameters, such as a dispersion.
        columns: In predictions, the rows' values of the columns in `Likelihood.reads`.
        baseline: In predictions, returns the result of `Likelihood.baseline` for these draws.
    """

    eta: Floats
    sigma: Any = 1.0
    parameters: Mapping[str, Any] = attrs.field(factory=dict)
    columns: Mapping[str, Any] = attrs.field(factory=dict)
    baseline: Callable[[], Any] | None = None


@attrs.frozen
class Units:
    """Approximate null-model estimates on the scale of η, computed before sampling.

    Attributes:
        center: The intercept of a model with no predictors.
        scale: The noise scale of that model; 1 for a likelihood without one.
        information: One row's Fisher information about η in that model, in units of 1/σ².
    """

    center: float = 0.0
    scale: float = 1.0
    information: float = 1.0
