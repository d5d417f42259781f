"""Log-normal priors and random-walk Metropolis updates for a likelihood's nuisance parameters."""

from collections.abc import Callable, Mapping
from math import sqrt
from typing import Any

import attrs
import numpy as np
from numpy.random import Generator

from vsusp._utils.metropolis import accept_proposal
from vsusp.arrays import Floats
from vsusp.options import positive


@attrs.frozen
class LogNormal:
    """log(θ − above) ~ N(log median, spread²). The entries of a vector are independent."""

    median: float = attrs.field(validator=positive)
    spread: float = attrs.field(validator=positive)
    above: float = 0.0

    def draw(self, rng: Generator, size: int | None = None) -> Any:
        return self.value(rng.standard_normal(size))

    def value(self, place: Any) -> Any:
        """Transform the standard normal z-score ``place`` to θ."""
        return self.above + self.median * np.exp(self.spread * place)

    def place(self, value: Any) -> Any:
        """Transform θ = ``value`` to its z-score under the prior."""
        return np.log((value - self.above) / self.median) / self.spread

    def move(
        self, value: Any, log_likelihood: Callable[[Any], float], n_rows: int, rng: Generator
    ) -> Any:
        """Apply two random-walk Metropolis updates on the log scale to each entry of ``value``.

        The step sizes are log-uniform, between the posterior sd expected from ``n_rows`` and the
        prior sd, so they need no tuning.
        """
        z = self.place(value)
        log_current = log_likelihood(value) - np.sum(z**2) / 2
        min_step = min(1.0, 3 / (self.spread * sqrt(n_rows)))
        for direction in np.eye(len(z)) if np.ndim(z) else [1.0]:
            for max_step in (min(2.0, 3 * min_step), 2.0):
                step_size = min_step * (max_step / min_step) ** rng.random()
                proposed = z + direction * step_size * rng.standard_normal()
                log_proposed = log_likelihood(self.value(proposed)) - np.sum(proposed**2) / 2
                if accept_proposal(log_proposed - log_current, rng):
                    z, log_current = proposed, log_proposed
        return self.value(z)


@attrs.frozen
class ParameterTransform:
    """The map from named parameters to an array (draw, entry) with a standard normal prior.

    Attributes:
        sizes: The length of each parameter that is a vector.
    """

    priors: Mapping[str, LogNormal]
    sizes: Mapping[str, int]

    def __bool__(self) -> bool:
        return bool(self.priors)

    def to_standard_normal(self, parameters: Mapping[str, Floats]) -> Floats:
        return np.column_stack(
            [prior.place(parameters[name]) for name, prior in self.priors.items()]
        )

    def from_standard_normal(self, z: Floats) -> dict[str, Floats]:
        parameters, start = {}, 0
        for name, prior in self.priors.items():
            columns = np.s_[start : start + self.sizes[name]] if name in self.sizes else start
            parameters[name], start = prior.value(z[:, columns]), start + self.sizes.get(name, 1)
        return parameters
