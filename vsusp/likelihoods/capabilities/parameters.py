"""A likelihood's nuisance parameters: their priors, updates and reported form."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.data.columns.outcome import Outcome
from vsusp.likelihoods.tools.fitted import Fitted
from vsusp.likelihoods.tools.parameters import LogNormal


class NuisanceParameters:
    """The default is none. For a positive parameter, `parameter_priors` is sufficient."""

    log_density: Callable[[Outcome, Fitted], Floats]
    distances: ClassVar[tuple[str, ...]] = ()
    """The names in `parameter_priors` that are on the scale of η, and are rescaled with it."""

    def parameter_priors(self) -> Mapping[str, LogNormal]:
        """The prior of each learned nuisance parameter, such as a dispersion."""
        return {}

    def entries(self, outcome: Outcome) -> Mapping[str, tuple[str, ...]]:
        """For each parameter that is a vector, the labels of its entries."""
        return {}

    def initial(self, outcome: Outcome, rng: Generator) -> dict[str, Any]:
        """Draw the nuisance parameters from their prior."""
        sizes = {name: len(labels) for name, labels in self.entries(outcome).items()}
        priors = self.parameter_priors().items()
        return {name: prior.draw(rng, sizes.get(name)) for name, prior in priors}

    def update(self, outcome: Outcome, fitted: Fitted, rng: Generator) -> Mapping[str, Any]:
        """Metropolis update of the nuisance parameters, with latent variables integrated out."""
        parameters = dict(fitted.parameters)
        for name, prior in self.parameter_priors().items():

            def log_likelihood(value: Any, name: str = name) -> float:
                proposed = Fitted(fitted.eta, fitted.sigma, {**parameters, name: value})
                return float(self.log_density(outcome, proposed).sum())

            parameters[name] = prior.move(parameters[name], log_likelihood, len(outcome), rng)
        return parameters

    def shown(self, draws: Mapping[str, Floats]) -> Mapping[str, Floats]:
        """Transform draws of the intercept and nuisance parameters to their conventional form."""
        return draws
