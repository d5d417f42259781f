"""A quadratic surrogate of the log likelihood, fitted to posterior draws.

Its gradient and Hessian are the likelihood's, averaged over the draws, on the standardised scale
and in units of σ². Importance weights correct for it, so its accuracy affects only efficiency.
"""

from collections.abc import Mapping
from typing import Any, Self

import attrs
import numpy as np

from vsusp.arrays import Floats
from vsusp.engine.problem.metric import Metric
from vsusp.engine.problem.standardized import StandardizedProblem

MIN_RELATIVE_WEIGHT = 1e-3
"""The minimum weight of a row, as a fraction of the mean weight."""
MIN_RETAINED, MIN_RETAINED_COUPLED = 0.1, 0.005
"""The minimum fraction of information left by a downdate. Coupling is estimated more precisely."""
MAX_LOG_WEIGHT_VARIANCE = 0.04
"""The variance of the log change in row weights above which a new decomposition is worthwhile."""
DIFFERENCE_STEP = 1e-3
INITIAL_DAMPING = 1.01
"""The damping until burn-in has measured the surrogate's error: above 1, so paths are short."""


@attrs.frozen(eq=False)
class GaussianProposal:
    """A normal approximation to the likelihood's parameters given η, in their `Coordinates`.

    Attributes:
        sensitivity: The derivative of the mean with respect to η, of shape (rows, coordinates).
    """

    mean: Floats
    sensitivity: Floats
    covariance_root: Floats


@attrs.frozen(eq=False)
class QuadraticSurrogate:
    """A second-order expansion of the log likelihood in the linear predictor.

    Attributes:
        eta: The expansion point.
        gradient: The gradient with respect to η at that point.
        metric: The negative Hessian.
        effective_rows: The exponent of 1/σ that matches the likelihood's derivative in σ.
        effective_rows_variance: That exponent's excess curvature in log σ over the likelihood's.
        proposal: For a likelihood without σ whose parameters all have known priors.
        damping: c ≥ 1 limits steps to about 1/√c of the surrogate's sd; 1 is undamped.
        uncollapsed_components: Those whose effects are updated under the exact likelihood.
        ratio_prior_corrections: For the other components: see `regression.ratio_correction`.
    """

    eta: Floats
    gradient: Floats
    metric: Metric
    effective_rows: float
    effective_rows_variance: float
    proposal: GaussianProposal | None = None
    damping: float = 1.0
    uncollapsed_components: tuple[str, ...] = ()
    ratio_prior_corrections: Mapping[str, Floats] = attrs.field(factory=dict)

    def updates_all_parameters(self, parameters: Mapping[str, Any]) -> bool:
        """Whether paths mix σ and ``parameters``. If not, these need frequent separate updates."""
        return self.effective_rows_variance <= self.effective_rows / 3 and not (
            parameters and not self.proposal
        )

    @classmethod
    def from_moments(
        cls,
        problem: StandardizedProblem,
        sums: Mapping[str, Any],
        probes: Floats,
        previous: Self | None,
    ) -> Self:
        """Fit to ``sums`` from `sum_moments`. ``probes`` are the most important directions of η."""
        likelihood, mean = problem.likelihood, {k: v / sums["draws"] for k, v in sums.items()}
        weights = np.maximum(
            mean["information"], MIN_RELATIVE_WEIGHT * mean["information"].mean() + 1e-100
        )
        metric, proposal, downdates = Metric(np.sqrt(weights)), None, []
        parameters = {name[1:]: value for name, value in mean.items() if name.startswith(".")}
        if problem.coordinates and not likelihood.has_noise:
            proposal, downdate = _fit_proposal(problem, mean["eta"], mean["coordinates"])
            downdates.append(downdate)
        if not likelihood.independent_rows:
            downdates.append(
                _compute_coupling_downdate(problem, mean["eta"], weights, parameters, probes)
            )
        if downdates:
            min_retained = MIN_RETAINED if likelihood.independent_rows else MIN_RETAINED_COUPLED
            metric = metric.downdate(np.vstack(downdates), min_retained)
        if previous is not None and _is_metric_reusable(previous.metric, metric):
            metric = previous.metric
        noise = (
            _fit_noise_power(problem, mean, parameters, metric)
            if likelihood.has_noise
            else (0.0, 0.0)
        )
        inherited = (
            (previous.damping, previous.uncollapsed_components)
            if previous
            else (INITIAL_DAMPING, ())
        )
        return cls(mean["eta"], mean["gradient"], metric, *noise, proposal, *inherited)


def repeat_as_draws(parameters: Mapping[str, Any], count: int = 1) -> dict[str, Floats]:
    """Repeat each value in ``parameters`` ``count`` times along a new first axis."""
    return {name: np.array([value] * count) for name, value in parameters.items()}


def sum_moments(
    problem: StandardizedProblem, eta: Floats, sigma2: Floats, parameters: Mapping[str, Floats]
) -> dict[str, Any]:
    """Sum over draws, on the first axis, the statistics that determine a `QuadraticSurrogate`."""
    gradient, information = compute_derivatives(problem, eta, sigma2, parameters)
    by_draw = {"eta": eta, "gradient": gradient, "information": information, "sigma2": sigma2}
    by_draw |= {f".{name}": values for name, values in parameters.items()}
    if coordinates := problem.coordinates:
        by_draw["coordinates"] = coordinates.to_standard_normal(parameters)
    return {"draws": len(eta), **{name: values.sum(axis=0) for name, values in by_draw.items()}}


def compute_derivatives(
    problem: StandardizedProblem, eta: Floats, sigma2: Floats, parameters: Mapping[str, Floats]
) -> tuple[Floats, Floats]:
    """Return the gradient and information in η, of shape (draws, rows), multiplied by σ²."""
    fitted, unit = problem.to_fitted_draws(eta, sigma2, parameters), problem.units.scale
    gradient, information = problem.likelihood.derivatives(problem.outcome, fitted)
    return gradient * (unit * sigma2[:, None]), information * (unit**2 * sigma2[:, None])


def _is_metric_reusable(old: Metric, new: Metric) -> bool:
    log_ratio = 2 * np.log(new.root_weights / old.root_weights)
    weights = np.maximum(old.root_weights, new.root_weights) ** 2
    is_similar = (
        np.abs(np.log(old.compute_retained_norms(new.directions) / new.singular_values)) < 0.2
        if len(new.singular_values)
        else True
    )
    return bool(
        np.average(log_ratio**2, weights=weights) < MAX_LOG_WEIGHT_VARIANCE and np.all(is_similar)
    )


def _fit_noise_power(
    problem: StandardizedProblem,
    mean: Mapping[str, Any],
    parameters: Mapping[str, Any],
    metric: Metric,
) -> tuple[float, float]:
    """Return `effective_rows` and its variance, by finite differences in log σ."""
    residual_squares = np.sum(metric.transform_gradient(mean["gradient"]) ** 2) / mean["sigma2"]
    low, middle, high = (
        problem.compute_log_likelihood(mean["eta"], mean["sigma2"] * np.exp(2 * step), parameters)
        for step in (-0.05, 0.0, 0.05)
    )
    effective_rows = max(residual_squares - (high - low) / 0.1, len(problem.unshrunk) + 2.0)
    return effective_rows, max(
        2 * residual_squares + (low - 2 * middle + high) / 0.05**2, effective_rows / 4
    )


def _fit_proposal(
    problem: StandardizedProblem, eta: Floats, center: Floats
) -> tuple[GaussianProposal, Floats]:
    """Fit by the outer product of scores; also return the implied downdate of η's information."""
    coordinates, count = problem.coordinates, len(center)
    parameters = coordinates.from_standard_normal(
        center + DIFFERENCE_STEP * np.vstack([np.eye(count), -np.eye(count)])
    )
    etas, variances = np.broadcast_to(eta, (2 * count, len(eta))), np.ones(2 * count)
    fitted = problem.to_fitted_draws(etas, variances, parameters)
    log_densities = problem.likelihood.log_density(problem.outcome, fitted)
    gradients = compute_derivatives(problem, etas, variances, parameters)[0]
    scores, mixed_partials = (
        (values[:count] - values[count:]) / (2 * DIFFERENCE_STEP)
        for values in (log_densities, gradients)
    )
    # A frequency weight w multiplies both the score and the information by w, not w².
    root = np.linalg.cholesky(
        np.linalg.inv(scores / problem.outcome.weights @ scores.T + np.eye(count))
    )
    proposal = GaussianProposal(center, mixed_partials.T @ root @ root.T, root)
    return proposal, root.T @ mixed_partials


def _compute_coupling_downdate(
    problem: StandardizedProblem,
    eta: Floats,
    weights: Floats,
    parameters: Mapping[str, Any],
    probes: Floats,
) -> Floats:
    """Return V, where V'V is the diagonal minus the full information along ``probes``."""
    probes = np.vstack([probes, eta])
    probes = probes[probes.std(axis=1) > 1e-8]
    probes = probes / probes.std(axis=1, keepdims=True)
    count = len(probes) + 1
    etas = eta + DIFFERENCE_STEP * np.vstack([probes, np.zeros(len(eta))])
    gradients, information = compute_derivatives(
        problem, etas, np.ones(count), repeat_as_draws(parameters, count)
    )
    excess = probes * information[-1] + (gradients[:-1] - gradients[-1]) / DIFFERENCE_STEP
    if not problem.likelihood.has_intercept:  # the scheme fixes the mean of η separately
        excess -= np.outer(probes @ information[-1], information[-1]) / information[-1].sum()
    products = excess @ probes.T
    eigenvalues, vectors = np.linalg.eigh((products + products.T) / 2)
    is_large = eigenvalues > 1e-3 * weights.sum()
    # Rescale to be the same fraction of the draw-averaged weights as of the information at `eta`.
    excess *= np.sqrt(weights / np.maximum(information[-1], MIN_RELATIVE_WEIGHT * weights))
    return (vectors[:, is_large] / np.sqrt(eigenvalues[is_large])).T @ excess
