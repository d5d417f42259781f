"""Gaussian regression under the published priors, on centred data in the units supplied."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from vsusp.api.fit import Fit
from vsusp.arrays import Floats, split_blocks
from vsusp.data.columns.outcome import Outcome
from vsusp.data.design.design import Design
from vsusp.errors import DataError, format_names
from vsusp.likelihoods import Gaussian
from vsusp.linalg.matrices import copy_if_small
from vsusp.model.model import Model, NoisePrior, Sampling
from vsusp.options import positive
from vsusp.priors.base import Prior
from vsusp.priors.horseshoe import Horseshoe
from vsusp.priors.ridge import Ridge
from vsusp.priors.spike_slab import SpikeSlab
from vsusp.reference.inputs import as_finite_array, as_nonnegative_int, build_variables
from vsusp.registry import get_plugin_name
from vsusp.results.fit.prior_draws import PriorDraws


class GaussianFit(Fit):
    """A `Fit` from `fit_ridge`, `fit_horseshoe` or `fit_spike_slab`."""

    @property
    def prior(self) -> str:
        """The prior's name."""
        return get_plugin_name(self.model.prior)  # type: ignore[union-attr]

    @cached_property
    def extra(self) -> Mapping[str, Any]:
        """The horseshoe's ``lambda2`` and ``tau2``, or ``included``, ``omega2`` and ``q``."""
        if self.prior == "horseshoe":
            return PriorDraws(self, lambda2=_draw_local_variances)
        return PriorDraws(self)


def fit_ridge(
    X: Any,
    y: Any,
    *,
    draws: int = 1000,
    chains: int = 4,
    prior_scale: float = 1.0,
    random_state: Any = None,
    feature_names: Sequence[str] | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> GaussianFit:
    """Independent draws under β_j ~ N(0, σ² prior_scale²) and σ² ~ InverseGamma(3/2, 3/2).

    Args:
        X: Finite predictors with axes (row, predictor), without an intercept or constant column.
        y: The response.
        draws: Draws kept from each chain.
        chains: The number of chains.
        prior_scale: The prior standard deviation of each coefficient, in units of σ.
        random_state: A seed or a NumPy generator.
        feature_names: The name of each column; by default x1, x2, ….
        n_jobs: The number of chains run in parallel; by default, one per core.
        progress: Whether to show a progress bar; by default, on a terminal.
    """
    positive.check("prior_scale", prior_scale)
    sampling = _build_sampling(draws, 0, chains, random_state, n_jobs, progress)
    return _fit_gaussian(X, y, feature_names, Ridge(scale=prior_scale), sampling)


def fit_horseshoe(
    X: Any,
    y: Any,
    *,
    draws: int = 1000,
    burnin: int = 1000,
    chains: int = 4,
    random_state: Any = None,
    feature_names: Sequence[str] | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> GaussianFit:
    """Draws under β_j ~ N(0, σ²τ²λ_j²), with τ and each λ_j half-Cauchy(0, 1).

    ``burnin`` sweeps of each chain are discarded first. The rest is as for `fit_ridge`.
    """
    sampling = _build_sampling(draws, burnin, chains, random_state, n_jobs, progress)
    return _fit_gaussian(X, y, feature_names, Horseshoe(global_scale=1.0), sampling)


def fit_spike_slab(
    X: Any,
    y: Any,
    *,
    draws: int = 1000,
    burnin: int = 1000,
    chains: int = 4,
    random_state: Any = None,
    feature_names: Sequence[str] | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> GaussianFit:
    """Draws in which β_j is zero or, with probability q ~ Beta(1, 15), N(0, σ²ω_j²).

    Each ω_j² is InverseGamma(3/2, 3/2). The arguments are those of `fit_horseshoe`.
    """
    sampling = _build_sampling(draws, burnin, chains, random_state, n_jobs, progress)
    prior = SpikeSlab(inclusion_a=1.0, inclusion_b=15.0, slab_shape=1.5, slab_scale=1.5)
    return _fit_gaussian(X, y, feature_names, prior, sampling)


def _build_sampling(
    draws: Any, burnin: Any, chains: Any, random_state: Any, n_jobs: Any, progress: Any
) -> Sampling:
    return Sampling(
        draws=as_nonnegative_int(draws, "draws"),
        burnin=as_nonnegative_int(burnin, "burnin"),
        chains=as_nonnegative_int(chains, "chains"),
        random_state=random_state,
        n_jobs=n_jobs,
        progress=progress,
    )


def _fit_gaussian(
    X: Any, y: Any, feature_names: Any, prior: Prior, sampling: Sampling
) -> GaussianFit:
    X, y = as_finite_array(X, "X", ("row", "predictor")), as_finite_array(y, "y", ("row",))
    if len(X) != len(y) or len(y) < 2:
        raise DataError(
            f"X and y need the same number of rows, two or more, not {len(X):,} and {len(y):,}."
        )
    variables = build_variables(feature_names, X.shape[1])
    design = Design(copy_if_small(X), Outcome(y.copy()), variables)
    if design.is_constant.any():
        names = format_names(np.array(variables.names)[design.is_constant])
        raise DataError(f"X has constant columns: {names}. Remove them; an intercept is added.")
    model = Model(prior, Gaussian(), NoisePrior(1.5, 1.5), standardize=False)
    return GaussianFit.sample(design, model, sampling)


def _draw_local_variances(fit: Fit) -> Floats:
    """Draw λ² from its full conditional given each draw's β, τ and σ; the sampler stores none."""
    assert fit.sigma2_draws is not None
    rng = np.random.default_rng([fit.metadata["seed"], 2])
    variances = (fit.posterior.prior_draws["tau2"] * fit.sigma2_draws).reshape(-1, 1)
    local = np.empty(fit.draws.matrix.shape)
    for block in split_blocks(*local.shape):
        rates = np.square(fit.draws.matrix[block], dtype=float) / (2 * variances[block])
        precisions = draw_precisions(np.maximum(rates.ravel(), 1e-300), rng)
        local[block] = 1 / precisions.reshape(rates.shape)
    return local


def draw_precisions(rates: Floats, rng: Generator) -> Floats:
    """Draw from the density ∝ exp(−rate η) / (1 + η) by rejection sampling.

    The envelope is 1 / (1 + η) up to the boundary b at which rate (1 + b) = 1, and
    exp(−rate η) / (1 + b) beyond it.
    """
    result, pending = np.empty(len(rates)), np.arange(len(rates))
    while count := len(pending):
        rate = rates[pending]
        boundary = np.maximum(1 / rate - 1, 0)
        body_mass = np.log1p(boundary)
        tail_mass = np.exp(-rate * boundary) / (rate * (1 + boundary))
        uniform = rng.random(count) * (body_mass + tail_mass)
        is_body = uniform < body_mass
        value = np.where(
            is_body,
            np.expm1(np.minimum(uniform, body_mass)),
            boundary + rng.standard_exponential(count) / rate,
        )
        acceptance = np.where(is_body, np.exp(-rate * value), (1 + boundary) / (1 + value))
        result[pending] = value
        pending = pending[rng.random(count) >= acceptance]
    return result
