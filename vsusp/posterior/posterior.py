"""The posterior draws of a run, with their summaries and metadata."""

from collections.abc import Mapping
from typing import Any

import attrs

from vsusp.arrays import Floats
from vsusp.posterior.component_draws import ComponentDraws
from vsusp.posterior.draws import CoefficientDraws


@attrs.frozen(eq=False)
class Posterior:
    """Draws in the user's units. Externally sampled ones may have only the coefficients.

    Attributes:
        coefficients: The coefficient draws, excluding any background.
        intercept: Axes (chain, draw).
        sigma2: Axes (chain, draw); all ones for a likelihood without a noise scale.
        prior_draws: The prior's global parameters (``tau2``, ``cap``, ``q`` and its own) and the
            effective number of coefficients (``effective``), with axes (chain, draw) or, for a
            vector, (chain, draw, entry).
        likelihood_draws: The likelihood's own parameters, with the same axes.
        by_variable: Posterior means, one per variable: ``kappa``, the shrinkage factor;
            ``unshrunk``, the probability that κ < ½; and, for a two-group prior, ``inclusion``,
            which is Rao-Blackwellised or exact where it can be, and its Monte Carlo standard
            error, ``inclusion_error``.
        local: Local variances λ², with axes (pooled draw, variable). They are stored
            for a two-group prior, as a sparse matrix of the included variables' values, and
            otherwise on request. Variables that the prior does not cover have zero.
        model_probabilities: After enumeration, the exact probability of every model. Bit i of the
            index says whether the i-th shrunk variable is included.
        metadata: The run's settings, timing and diagnostics, as JSON values.
        entries: The labels of each vector parameter's entries, by the parameter's name.
        components: The draws of each component, by its label.
        log_likelihood: Up to a constant, with axes (chain, draw), unless the outcome is Gaussian.
    """

    coefficients: CoefficientDraws
    intercept: Floats | None = None
    sigma2: Floats | None = None
    prior_draws: Mapping[str, Floats] = attrs.field(factory=dict)
    likelihood_draws: Mapping[str, Floats] = attrs.field(factory=dict)
    by_variable: Mapping[str, Floats] = attrs.field(factory=dict)
    local: Any = None
    model_probabilities: Floats | None = None
    metadata: Mapping[str, Any] = attrs.field(factory=dict)
    entries: Mapping[str, tuple[str, ...]] = attrs.field(factory=dict)
    components: Mapping[str, ComponentDraws] = attrs.field(factory=dict)
    log_likelihood: Floats | None = None
