"""Projection predictive inference: draw-by-draw projection onto a submodel's columns.

Each projection minimises the Kullback-Leibler divergence over the training rows (Goutis and Robert
1998), which for Gaussian noise is least squares. Only the fixed effects are projected: a submodel
keeps the reference model's random effects.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from vsusp.arrays import Floats, Ints, split_blocks
from vsusp.data.columns.outcome import Outcome
from vsusp.data.design.design import Design
from vsusp.likelihoods.base import Fitted, Likelihood
from vsusp.linalg.row_compression import GramRoot
from vsusp.posterior.draws import CoefficientDraws
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.predictor import (
    EncodedRows,
    compute_centered_moments,
    compute_eta_at_center,
    compute_fitted_draws,
    get_column_draws,
    replace_draws,
    take_draws,
    thin_draws,
)

RANK_TOLERANCE = 1e-10
"""Eigenvalues below this fraction of a standardised column's variance are treated as zero."""
MAX_NEWTON_DRAWS = 400
"""The number of draws kept when each needs its own Newton iteration."""


def project_posterior[AnyFit: FitData](
    fit: AnyFit, columns: Any, shrinkage: float | None = None
) -> AnyFit:
    """The posterior projected onto ``columns`` and an intercept, with zeros elsewhere.

    The noise variance increases by what the omitted columns explained. Linearly dependent columns
    get the minimum-norm solution. With ``shrinkage``, the loss is the squared error of η on new
    rows, whose correlations are taken to be the training correlations times 1 − ``shrinkage``.
    """
    return next(project_subsets(fit, [columns], shrinkage))


def project_subsets[AnyFit: FitData](
    fit: AnyFit, subsets: Sequence[Any], shrinkage: float | None = None
) -> Iterator[AnyFit]:
    """Yield `project_posterior` for each of ``subsets``, sharing the passes over the data."""
    design = fit.training
    subsets = [np.unique(np.asarray(columns, np.int64)) for columns in subsets]
    subsets = [columns[~design.is_constant[columns]] for columns in subsets]
    if fit.likelihood.projects_linearly or shrinkage is not None:
        return _project_least_squares(fit, design, subsets, shrinkage or 0.0)
    thinned_fit = thin_draws(fit, MAX_NEWTON_DRAWS)
    return (_project_newton(thinned_fit, design, columns) for columns in subsets)


def shrink_gram(gram: Floats, shrinkage: float) -> Floats:
    """Linear shrinkage of Z'Z towards its diagonal: scale correlations by 1 − ``shrinkage``."""
    return (1 - shrinkage) * gram + shrinkage * np.diag(np.diag(gram))


def compute_whitening(gram: Floats, n_observations: int) -> Floats:
    """The whitening matrix W, such that ZW is an orthonormal basis of span(Z), from Z'Z."""
    return GramRoot(gram, atol=RANK_TOLERANCE * n_observations).whitening


def minimize_divergence(
    likelihood: Likelihood, outcome: Outcome, reference: Fitted, basis: Floats, start: Floats
) -> tuple[Floats, Floats]:
    """Minimise each draw's KL divergence over η = offset + basis · c by damped Newton steps.

    Args:
        likelihood: Supplies the divergence and its Newton steps.
        outcome: The training outcome.
        reference: Distributions with axes (draw, row).
        basis: Independent, well-scaled columns.
        start: The initial value of c, with axes (draw, column).

    Returns:
        The optimal c of each draw, and its divergence.
    """

    def evaluate(coefficients: Floats) -> tuple[Floats, Floats]:
        eta = outcome.offset + coefficients @ basis.T
        with np.errstate(over="ignore", invalid="ignore"):
            return eta, likelihood.divergence(outcome, reference, eta).sum(axis=-1)

    current = start
    eta, loss = evaluate(current)
    for _ in range(50):
        response, weights = likelihood.newton(outcome, reference, eta)
        weighted = basis.T * np.broadcast_to(weights, eta.shape)[:, None, :]
        hessian = weighted @ basis
        if not likelihood.independent_rows:
            hessian = 1e-3 * hessian + _approximate_hessian(
                likelihood, outcome, reference, basis, eta
            )
        # Add a ridge: under separation most weights vanish, and the Hessian becomes singular.
        ridge = 1e-12 * np.trace(hessian, axis1=1, axis2=2)[:, None, None]
        hessian += ridge * np.eye(basis.shape[1])
        step = np.linalg.solve(hessian, weighted @ (response - eta)[:, :, None])[:, :, 0]
        tolerance = 1e-9 * (1 + np.abs(loss))
        for _ in range(40):
            eta, new_loss = evaluate(current + step)
            is_worse = ~(new_loss <= loss + tolerance)
            if not is_worse.any():
                break
            step[is_worse] /= 2
        converged = (loss - new_loss <= 100 * tolerance).all()
        current, loss = current + step, new_loss
        if converged:
            break
    return current, loss


def _approximate_hessian(
    likelihood: Likelihood, outcome: Outcome, reference: Fitted, basis: Floats, eta: Floats
) -> Floats:
    """Finite-difference Hessian at the mean draw, which coupled rows' weights overestimate."""
    steps = 1e-5 / np.abs(basis).max(axis=0)
    perturbed = eta.mean(axis=0) + np.vstack([basis.T * steps[:, None], np.zeros(len(basis))])
    response, weights = likelihood.newton(outcome, likelihood.average(reference), perturbed)
    gradients = (weights * (perturbed - response)) @ basis
    return (gradients[:-1] - gradients[-1]) / steps[:, None]


def _project_least_squares[AnyFit: FitData](
    fit: AnyFit, design: Design, subsets: Sequence[Ints], shrinkage: float
) -> Iterator[AnyFit]:
    union = np.unique(np.concatenate(subsets))
    gram = design.compute_gram(union)
    cross, squares = compute_centered_moments(fit, union)
    eta_at_center, likelihood_draws = compute_eta_at_center(fit), fit.posterior.likelihood_draws
    target = (1 - shrinkage) * cross
    if shrinkage:
        target += shrinkage * get_column_draws(fit, union) * design.scale[union] * np.diag(gram)
    for columns in subsets:
        indices = np.searchsorted(union, columns)
        subset_gram = gram[np.ix_(indices, indices)]
        whitening = compute_whitening(shrink_gram(subset_gram, shrinkage), design.n_observations)
        solution = target[:, indices] @ whitening @ whitening.T
        beta = solution / design.scale[columns]
        sigma2 = fit.sigma2_draws
        if sigma2 is not None and fit.likelihood.has_noise:
            residual_squares = np.maximum(
                squares
                - np.sum(solution * (2 * cross[:, indices] - solution @ subset_gram), axis=1),
                0,
            )
            sigma2 = sigma2 + residual_squares.reshape(sigma2.shape) / design.n_observations
        yield _build_submodel(fit, design, columns, beta, eta_at_center, sigma2, likelihood_draws)


def _project_newton[AnyFit: FitData](fit: AnyFit, design: Design, columns: Ints) -> AnyFit:
    outcome, likelihood, draw_count = design.outcome, fit.likelihood, fit.draws.n_pooled
    whitening = compute_whitening(design.compute_gram(columns), design.n_observations) * np.sqrt(
        len(outcome)
    )
    centered = design.standardized(columns) / np.sqrt(outcome.weights)[:, None]
    basis = np.column_stack([np.ones(len(outcome)), centered @ whitening])
    pseudoinverse = np.linalg.pinv(basis)
    solution, variances = np.empty((draw_count, basis.shape[1])), np.empty(draw_count)
    reference_draws = fit.posterior.likelihood_draws
    likelihood_draws = {
        name: np.empty((draw_count, draws[0, 0].size)) for name, draws in reference_draws.items()
    }
    for block in split_blocks(draw_count, basis.size):
        subset = take_draws(fit, np.arange(draw_count)[None, block])
        reference = compute_fitted_draws(subset, EncodedRows.from_fixed_effects(design))
        start = (reference.eta - outcome.offset) @ pseudoinverse.T
        solution[block], _ = minimize_divergence(likelihood, outcome, reference, basis, start)
        result = likelihood.projected(
            outcome, reference, outcome.offset + solution[block] @ basis.T
        )
        solution[block, 0] = (
            (result.eta - outcome.offset) @ pseudoinverse[0] * likelihood.has_intercept
        )
        variances[block] = np.ravel(result.sigma) ** 2
        for name, values in likelihood_draws.items():
            values[block] = np.reshape(result.parameters[name], (-1, values.shape[1]))
    beta = solution[:, 1:] @ whitening.T / design.scale[columns]
    sigma2 = None if fit.sigma2_draws is None else variances.reshape(fit.sigma2_draws.shape)
    likelihood_draws = {
        name: values.reshape(reference_draws[name].shape)
        for name, values in likelihood_draws.items()
    }
    return _build_submodel(fit, design, columns, beta, solution[:, 0], sigma2, likelihood_draws)


def _build_submodel[AnyFit: FitData](
    fit: AnyFit,
    design: Design,
    columns: Ints,
    beta: Floats,
    eta_at_center: Floats,
    sigma2: Floats | None,
    likelihood_draws: Any,
) -> AnyFit:
    """A fit from draws of the coefficients ``beta`` and of η at the centre of the data."""
    from scipy.sparse import csr_array

    draw_count, column_count = beta.shape
    matrix = csr_array(
        (beta.ravel(), np.tile(columns, draw_count), column_count * np.arange(draw_count + 1)),
        shape=(draw_count, design.n_columns),
    )
    chains = fit.draws.n_chains
    intercept = (eta_at_center - beta @ design.center[columns]).reshape(chains, -1)
    return replace_draws(fit, CoefficientDraws(matrix, chains), intercept, sigma2, likelihood_draws)
