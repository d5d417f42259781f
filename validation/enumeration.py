"""Inclusion probabilities under the default prior, by enumerating subsets of candidate columns.

It shares no code with the package. Each model's marginal likelihood is estimated by importance
sampling around its mode, with no background component. Columns are standardised.
"""

from itertools import product

import numpy as np
from numpy.random import Generator
from scipy import stats
from scipy.special import betaln, expit, logsumexp

from vsusp.arrays import Floats, Ints

MAX_ENUMERATED = 6
MIN_WALD_STATISTIC = 45.0
"""The Wald χ², given the other candidates, required of a candidate that is not enumerated."""
MIN_LOG_ODDS = 20.0
"""The log odds by which the best model must exceed the background-only model."""
DRAWS = 250
SLAB_DF = 8
TAU2_GRID = np.geomspace(1e-3, 1e5, 80)


def compute_inclusion_probabilities(
    X: Floats, y: Floats, binary: bool, candidates: Ints, rng: Generator
) -> Floats | None:
    """Return one per candidate; None if `MIN_WALD_STATISTIC` or `MIN_LOG_ODDS` is not met."""
    X, p = (X - X.mean(axis=0)) / X.std(axis=0), X.shape[1]
    beta, information, _ = _find_mode(X[:, candidates], y, binary, np.full(len(candidates), 1e-4))
    wald = beta[:-1] ** 2 / np.linalg.inv(information).diagonal()[:-1]
    enumerated, fixed = np.split(np.argsort(wald), [MAX_ENUMERATED])
    models = np.array(list(product([False, True], repeat=len(enumerated))))
    sizes = len(fixed) + models.sum(axis=1)
    log_masses = betaln(1 + sizes, p / 5 - 1 + p - sizes) - betaln(1, p / 5 - 1 + p)
    log_masses += [
        _estimate_log_evidence(X[:, candidates[[*fixed, *enumerated[model]]]], y, binary, rng)
        for model in models
    ]
    if (
        wald[fixed] < MIN_WALD_STATISTIC
    ).any() or log_masses.max() < _compute_background_log_evidence(X, y, binary) + MIN_LOG_ODDS:
        return None
    probabilities = np.ones(len(candidates))
    probabilities[enumerated] = np.exp(log_masses - logsumexp(log_masses)) @ models
    return probabilities


def _compute_log_likelihood(
    eta: Floats, y: Floats, binary: bool, variance: Floats | float
) -> Floats:
    if binary:
        return np.sum(y * eta - np.logaddexp(0, eta), axis=-1)
    return -(np.sum((y - eta) ** 2, axis=-1) / variance + len(y) * np.log(variance)) / 2


def _find_mode(X: Floats, y: Floats, binary: bool, ridge: Floats) -> tuple[Floats, Floats, float]:
    """Return the ridge estimate (intercept last), its information matrix and σ², by IRLS."""
    X, ridge, beta = np.c_[X, np.ones(len(y))], np.r_[ridge, 0.0], np.zeros(len(ridge) + 1)
    for _ in range(8 if binary else 1):
        mean = expit(X @ beta) if binary else X @ beta
        information = X.T * (mean * (1 - mean) if binary else 1.0) @ X + np.diag(ridge)
        beta += np.linalg.solve(information, X.T @ (y - mean) - ridge * beta)
    variance = 1.0 if binary else (np.sum((y - X @ beta) ** 2) + ridge @ beta**2) / len(y)
    return beta, information / variance, variance


def _estimate_log_evidence(X: Floats, y: Floats, binary: bool, rng: Generator) -> float:
    """Log marginal likelihood by importance sampling; the intercept and log σ² have flat priors."""
    column_count, ridge = X.shape[1], np.full(X.shape[1], 1e-4)
    for _ in range(3):
        beta, information, variance = _find_mode(X, y, binary, ridge)
        ridge = 1 / (
            0.3 + np.sum(beta[:-1] ** 2) / max(column_count, 1) / variance * np.ones(column_count)
        )
    log_variance_sd = 0.0 if binary else np.sqrt(2.5 / len(y))
    variance_noise = rng.standard_normal(DRAWS)
    noise = rng.standard_normal((DRAWS, column_count + 1))
    variance_ratio = np.exp(log_variance_sd * variance_noise)
    cholesky = np.linalg.cholesky(np.linalg.inv(information))
    draws = beta + np.sqrt(variance_ratio[:, None]) * noise @ cholesky.T
    log_proposal = stats.norm.logpdf(noise).sum(axis=1) - np.log(cholesky.diagonal()).sum()
    log_proposal -= (column_count + 1) / 2 * np.log(variance_ratio)
    if not binary:
        log_proposal += stats.norm.logpdf(variance_noise) - np.log(log_variance_sd)
    shape, scale = (3.0, 1.5) if binary else (1.0, 0.25)
    log_tau2_prior = -shape * np.log(TAU2_GRID) - scale / TAU2_GRID
    slab_variances = np.outer(TAU2_GRID, variance * variance_ratio)
    log_slab = (
        -(SLAB_DF + 1)
        / 2
        * np.log1p(draws[:, :-1] ** 2 / (SLAB_DF * slab_variances[..., None])).sum(2)
    )
    log_slab += column_count * (stats.t.logpdf(0, SLAB_DF) - np.log(slab_variances) / 2)
    log_prior = logsumexp(log_slab + (log_tau2_prior - logsumexp(log_tau2_prior))[:, None], axis=0)
    log_likelihood = _compute_log_likelihood(
        draws[:, :-1] @ X.T + draws[:, -1:], y, binary, variance * variance_ratio
    )
    return float(logsumexp(log_likelihood + log_prior - log_proposal) - np.log(DRAWS))


def _compute_background_log_evidence(X: Floats, y: Floats, binary: bool) -> float:
    """Laplace approximation for the background-only model, maximised over its variance ratio."""
    loadings, log_evidences = X / np.sqrt(X.shape[1]), []
    if len(X) < X.shape[1]:
        eigenvalues, eigenvectors = np.linalg.eigh(loadings @ loadings.T)
        loadings = eigenvectors * np.sqrt(np.abs(eigenvalues))
    for ratio in np.geomspace(0.01, 6.25 if binary else 100, 5):
        ridge = np.full(loadings.shape[1], 1 / ratio)
        beta, information, variance = _find_mode(loadings, y, binary, ridge)
        log_likelihood = _compute_log_likelihood(
            loadings @ beta[:-1] + beta[-1], y, binary, variance
        )
        log_prior = -(ridge @ beta[:-1] ** 2 / variance + len(ridge) * np.log(ratio * variance)) / 2
        log_evidences.append(log_likelihood + log_prior - np.linalg.slogdet(information)[1] / 2)
    return float(max(log_evidences))
