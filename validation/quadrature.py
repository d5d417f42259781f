"""Posterior moments for one or two predictors by numerical integration.

This shares no code with the package. The model is the published one: a flat intercept,
σ² ~ InverseGamma(3/2, 3/2) and β_j ~ N(0, σ² v_j) in the units supplied. Given v everything is
conjugate, so only v is integrated, by the trapezoid rule in log v.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special, stats

from validation.result_tables import Tables
from validation.settings import Settings
from validation.study import fit_quietly
from vsusp.posterior.diagnostics import compute_mcse_mean

DRAWS = 4000
STEP = 0.25
LOG_GRID = np.arange(-40, 30, STEP)

_LINEAR = np.array([-3.0, -2, -1, 0, 1, 2, 3])
_ORTHOGONAL = np.array([1.0, -1, -1, 2, -1, -1, 1])
_NOISE = np.array([0.4, -0.9, 0.3, 0.8, -0.5, -0.6, 0.7])

CASES: dict[str, tuple[str, np.ndarray, np.ndarray]] = {
    "horseshoe, weak signal": ("horseshoe", _LINEAR[:, None], 0.15 * _LINEAR + _NOISE),
    "horseshoe, strong signal": ("horseshoe", _LINEAR[:, None], 2 * _LINEAR + _NOISE),
    "horseshoe, five rows": ("horseshoe", _LINEAR[1:6, None], (0.8 * _LINEAR + _NOISE)[1:6]),
    "horseshoe, correlated": (
        "horseshoe",
        np.column_stack([_LINEAR, _LINEAR + 0.5 * _ORTHOGONAL]),
        0.9 * _LINEAR + _NOISE,
    ),
    "spike-and-slab, five rows": ("spike_slab", _LINEAR[1:6, None], (_LINEAR + _NOISE)[1:6]),
    "spike-and-slab, orthogonal": (
        "spike_slab",
        np.column_stack([_LINEAR, _ORTHOGONAL]),
        0.8 * _LINEAR + 0.6 * _ORTHOGONAL + _NOISE,
    ),
    "spike-and-slab, correlated": (
        "spike_slab",
        np.column_stack([_LINEAR, _LINEAR + 0.5 * _ORTHOGONAL]),
        0.9 * _LINEAR + _NOISE,
    ),
}
PUBLISHED_PRIORS = {
    "horseshoe": {"name": "horseshoe", "global_scale": 1.0},
    "spike_slab": {"name": "spike_slab", "inclusion_b": 15.0, "slab_shape": 1.5, "slab_scale": 1.5},
}


def _generate_prior_grid(prior: str, p: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield grid points v, of shape (point, predictor), and their prior quadrature weights."""
    if prior == "horseshoe":

        def compute_mass(log_square: np.ndarray) -> np.ndarray:
            return STEP / (2 * np.pi * np.cosh(log_square / 2))

        conditional = compute_mass(LOG_GRID - LOG_GRID[:, None])
        joint = np.einsum(
            ["t,ta->a", "t,ta,tb->ab"][p - 1], compute_mass(LOG_GRID), *[conditional] * p
        )
        yield np.exp(list(itertools.product(LOG_GRID, repeat=p))), joint.ravel()
        return
    slab = STEP * np.exp(LOG_GRID) * stats.invgamma(1.5, scale=1.5).pdf(np.exp(LOG_GRID))
    for model in itertools.product([False, True], repeat=p):
        model_prior = special.beta(1 + sum(model), 15 + p - sum(model)) / special.beta(1, 15)
        points = itertools.product(
            *(np.exp(LOG_GRID) if is_included else [0.0] for is_included in model)
        )
        masses = itertools.product(*(slab if is_included else [1.0] for is_included in model))
        yield np.array(list(points)), model_prior * np.prod(list(masses), axis=1)


def integrate_posterior(prior: str, X: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """Return the posterior mean of each quantity in `compute_quantities`."""
    X, y, (n, p) = X - X.mean(axis=0), y - y.mean(), X.shape
    v, mass = map(np.concatenate, zip(*_generate_prior_grid(prior, p), strict=True))
    sd_products = np.sqrt(v[:, :, None] * v[:, None, :])
    matrix = np.eye(p) + sd_products * (X.T @ X)
    covariance = sd_products * np.linalg.inv(matrix)
    mean = covariance @ (X.T @ y)
    shape, scale = 1.5 + (n - 1) / 2, 1.5 + (y @ y - mean @ (X.T @ y)) / 2
    weight = mass / np.sqrt(np.linalg.det(matrix)) / scale**shape
    sigma2 = scale / (shape - 1)
    second_moment = mean**2 + sigma2[:, None] * np.diagonal(covariance, axis1=1, axis2=2)
    values = compute_quantities(prior, mean, second_moment, sigma2, v > 0)
    return {name: float(np.average(value, weights=weight)) for name, value in values.items()}


def compute_quantities(
    prior: str, beta: Any, second_moment: Any, sigma2: Any, included: Any
) -> dict[str, Any]:
    values = {"σ²": sigma2}
    for j in range(beta.shape[-1]):
        values |= {f"β{j + 1}": beta[..., j], f"β{j + 1}²": second_moment[..., j]}
        if prior == "spike_slab":
            values[f"β{j + 1} is in"] = included[..., j] * 1.0
    if prior == "spike_slab" and beta.shape[-1] > 1:
        values["both are in"] = included.all(axis=-1) * 1.0
    return values


def compare_with_quadrature(
    case: str, sampler: str, prior: Any = None, **sampling: Any
) -> list[dict[str, Any]]:
    """Return each quantity's integral, its sampled mean, and their difference over the MCSE."""
    name, X, y = CASES[case]
    fit = fit_quietly(
        X,
        y,
        prior=prior or PUBLISHED_PRIORS[name],
        noise={"shape": 1.5, "scale": 1.5},
        standardize=False,
        sampler=sampler,
        **{"draws": DRAWS, "random_state": 1, **sampling},
    )
    beta, rows = fit.coefficient_draws, []
    exact = integrate_posterior(name, X, y)
    for label, draws in compute_quantities(
        name, beta, beta**2, fit.sigma2_draws, beta != 0
    ).items():
        sampled, mcse = float(draws.mean()), float(compute_mcse_mean(draws[:, :, None])[0])
        row = {"quantity": label, "exact": exact[label], "sampled": sampled, "mcse": mcse}
        rows.append({**row, "z": (sampled - exact[label]) / mcse})
    return rows


def run_study(settings: Settings) -> Tables:
    """Run every case on both samplers."""
    sampling = settings.get_sampling_options(draws=DRAWS)
    rows = [
        {"case": case, "sampler": sampler, **row}
        for case in CASES
        for sampler in ("fast", "block")
        for row in compare_with_quadrature(case, sampler, **sampling)
    ]
    return {"quantities": rows, "settings": [{"draws": sampling["draws"]}]}
