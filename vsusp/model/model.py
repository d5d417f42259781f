"""The model specification and the sampling options."""

from typing import Any

import attrs
import numpy as np

from vsusp.components import Background, Component
from vsusp.data.columns.auxiliary import ReadModes, merge_read_modes
from vsusp.likelihoods.base import Likelihood
from vsusp.options import (
    at_least,
    describe_option,
    flag,
    is_integer,
    job_count,
    one_of,
    positive,
    seed,
)
from vsusp.priors.base import Prior


@attrs.frozen
class NoisePrior:
    """σ² ~ InverseGamma(shape, scale), in units of the response's variance when standardising."""

    shape: float = attrs.field(default=0.001, validator=positive)
    scale: float = attrs.field(default=1e-8, validator=positive)


@attrs.frozen
class Model:
    """A full probability model.

    Attributes:
        prior: The prior on the shrunk coefficients.
        likelihood: The outcome's distribution.
        components: Further random terms of the linear predictor.
        chosen: The names of the fields that were unset and were selected from the data.
    """

    prior: Prior
    likelihood: Likelihood
    noise: NoisePrior = attrs.field(
        default=NoisePrior(),
        metadata=describe_option("The noise variance's prior, by shape and scale."),
    )
    standardize: bool = attrs.field(
        default=True,
        validator=flag,
        metadata=describe_option(
            "Whether the priors apply to standardised data, or in its own units."
        ),
    )
    unshrunk_sd: float | None = attrs.field(
        default=None,
        validator=positive,
        metadata=describe_option(
            "The prior standard deviation, in units of the noise, of the intercept at the centre "
            "of the data and of each variable kept in always. By default that prior is flat, or "
            "weak where the noise is fixed and a flat one could give an improper posterior."
        ),
    )
    background: bool | None = attrs.field(
        default=None,
        validator=flag,
        metadata=describe_option(
            "Whether every candidate also has a small effect, of a size that is learned. "
            "By default it does, unless a prior is named."
        ),
    )
    components: tuple[Component, ...] = ()
    chosen: tuple[str, ...] = ()

    @property
    def has_background(self) -> bool:
        return self.prior.over_background if self.background is None else self.background

    @property
    def all_components(self) -> tuple[Component, ...]:
        return (Background(), *self.components) if self.has_background else self.components

    @property
    def reads(self) -> ReadModes:
        return merge_read_modes([self.likelihood, *self.components])


@attrs.frozen(kw_only=True)
class Sampling:
    """Options of the MCMC run."""

    draws: int | None = attrs.field(
        default=None,
        validator=at_least(1),
        metadata=describe_option(
            "Draws kept from each chain. Unset, the chains run to convergence."
        ),
    )
    burnin: int | None = attrs.field(
        default=None,
        validator=at_least(0),
        metadata=describe_option(
            "Sweeps discarded at each chain's start, while the sampler is tuned. By default 500 "
            "or, if draws is unset, 200 and as many more as prove necessary."
        ),
    )
    chains: int = attrs.field(
        default=4,
        validator=at_least(1),
        metadata=describe_option("The number of independent chains."),
    )
    thin: int = attrs.field(
        default=1, validator=at_least(1), metadata=describe_option("Sweeps for each draw kept.")
    )
    max_sweeps: int = attrs.field(
        default=128_000,
        validator=at_least(1),
        metadata=describe_option(
            "The cap on each chain's sweeps after burn-in, when draws is unset."
        ),
    )
    imputations: int = attrs.field(
        default=20,
        validator=at_least(2),
        metadata=describe_option(
            "With missing='impute', the completed tables that share the draws."
        ),
    )
    sampler: str = attrs.field(
        default="auto",
        validator=one_of("auto", "fast", "block", "exact"),
        metadata=describe_option(
            "'fast', 'block', 'exact' (independent draws), or 'auto' for the best."
        ),
    )
    keep_local: bool = attrs.field(
        default=False,
        validator=flag,
        metadata=describe_option("Whether to store every draw's local variances."),
    )
    random_state: Any = attrs.field(
        default=None,
        validator=seed,
        metadata=describe_option(
            "A seed or a NumPy generator. A seed gives the same draws at any n_jobs.", no_flag=True
        ),
    )
    n_jobs: int | None = attrs.field(
        default=None,
        validator=job_count,
        metadata=describe_option("Chains that run at once; by default, one a core."),
    )
    progress: bool | None = attrs.field(
        default=None,
        validator=flag,
        metadata=describe_option("Whether to show a progress bar; by default, on a terminal."),
    )

    @property
    def first_burnin(self) -> int:
        """The initial burn-in. It is shorter if ``draws`` is unset, as the run can extend it."""
        if self.burnin is not None:
            return self.burnin
        return 200 if self.draws is None else 500

    def seed(self) -> int:
        """Return an integer ``random_state``, or draw a seed from it or from system entropy."""
        if is_integer(self.random_state):
            return int(self.random_state)
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        return int(np.random.default_rng(self.random_state).integers(2**53))
