"""Background and random-intercept fits against quadrature of the same linear mixed model."""

import attrs
import numpy as np
import pytest
from scipy import sparse, special

import vsusp
from vsusp.components import Background
from vsusp.engine.run.draw_buffer import DrawBuffer
from vsusp.posterior.diagnostics import compute_mcse_mean
from vsusp.priors import SpikeSlab

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")
NULL_MODEL_PRIOR = SpikeSlab(slab_variance=1.0, prior_inclusion=1e-12)
SHAPES = [(60, 12), (30, 34), (20, 60)]


@attrs.frozen
class UnconstrainedBackground(Background):
    def most_freedom(self, problem):
        return np.inf

    def largest_ratio(self, problem):
        return 20.0


def simulate_data(n, p):
    rng = np.random.default_rng(p)
    X = rng.normal(3, 2, (n + 3, p)) + rng.standard_normal((n + 3, 1))
    return X[:n], X[:n] @ rng.normal(0, 0.25 / p**0.5, p) + rng.standard_normal(n), X[n:]


def compute_quadrature_moments(X, y, X_new):
    """Return the posterior mean and variance of η at ``X_new``, and P(h = 0), on a grid of h."""
    (n, p), Z, Z_new = X.shape, (X - X.mean(0)) / X.std(0), (X_new - X.mean(0)) / X.std(0)
    y_centered, grid = y - y.mean(), np.geomspace(1e-4 / n, 20, 400)
    prior = np.sqrt(grid) / (1 + grid)
    log_weights, means, variances = [], [], []
    for h, mass in zip([0, *grid], [1, *prior / prior.sum()], strict=True):
        precision = np.linalg.inv(np.eye(n) + h / p * Z @ Z.T)
        quadratic_form, gain = y_centered @ precision @ y_centered, h / p * Z_new @ Z.T
        log_weights.append(
            np.log(mass) + (np.linalg.slogdet(precision)[1] - (n - 1) * np.log(quadratic_form)) / 2
        )
        means.append(y.mean() + gain @ precision @ y_centered)
        unit_variance = (
            h / p * np.sum(Z_new**2, axis=1) - np.sum(gain @ precision * gain, axis=1) + 1 / n
        )
        variances.append(unit_variance * quadratic_form / (n - 3))
    weights = special.softmax(log_weights)
    mean = weights @ means
    return mean, weights @ (variances + (means - mean) ** 2), weights[0]


@pytest.mark.parametrize("shape", SHAPES)
def test_background_predictions_match_quadrature(shape):
    X, y, X_new = simulate_data(*shape)
    options = {
        "prior": NULL_MODEL_PRIOR,
        "likelihood": "gaussian",
        "draws": 3000,
        "random_state": 1,
    }
    fit = vsusp.fit(X, y, components=[UnconstrainedBackground()], **options)
    mean, variance, null_probability = compute_quadrature_moments(X, y, X_new)
    eta = fit.intercept_draws[:, :, None] + fit.coefficient_draws @ X_new.T
    draws = np.dstack([eta, (eta - mean) ** 2, fit.posterior.components["background"].sd == 0])
    z_scores = (draws.mean(axis=(0, 1)) - [*mean, *variance, null_probability]) / compute_mcse_mean(
        draws
    )
    assert np.abs(z_scores).max() < 4.5
    predicted = fit.predict(X_new, interval=0.9)
    widths = np.diff(np.quantile(eta, [0.05, 0.95], axis=(0, 1)), axis=0)[0]
    np.testing.assert_allclose(predicted.upper - predicted.lower, widths, rtol=0.08)


@pytest.mark.parametrize("convert_matrix", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("shape", SHAPES)
def test_background_coefficient_accessors_agree(shape, convert_matrix, tmp_path):
    X, y, X_new = simulate_data(*shape)
    fit = vsusp.fit(
        convert_matrix(X), y, prior="spike_slab", background=True, draws=300, random_state=1
    )
    fit.save(tmp_path / "fit.nc")
    for candidate in (fit, vsusp.load(tmp_path / "fit.nc")):
        assert np.abs(candidate.coefficients - candidate.draws.mean).max() > 1e-4
        for interval in (None, 0.9):
            predicted = candidate.predict(X_new, interval=interval).mean
            np.testing.assert_allclose(predicted, fit.intercept + X_new @ fit.coefficients)
        np.testing.assert_allclose(
            candidate.pooled_draws().mean(axis=0), fit.coefficients, atol=1e-9
        )
        np.testing.assert_allclose(
            candidate.to_frame()["sd"], fit.pooled_draws().std(axis=0), rtol=0.3
        )


@pytest.mark.parametrize("prior", [NULL_MODEL_PRIOR, "horseshoe"])
def test_random_intercepts_few_group_sizes_match_quadrature(prior):
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(125), np.resize([2, 3], 125) + 4 * (np.arange(125) > 121))
    X, Z = rng.standard_normal((len(group), 2)), np.eye(125)[group]
    X[:, 1] += rng.standard_normal(125)[group]
    y = rng.normal(X @ [0.0, 0.5] + 0.6 * rng.standard_normal(125)[group])
    options = {"likelihood": "gaussian", "always": "x2", "draws": 2000, "random_state": 1}
    if prior == "horseshoe":
        prior = {"name": prior, "global_scale": 1e-9}
    fit = vsusp.fit(X, y, prior=prior, random_effects=group, **options)

    eigenvalues, eigenvectors = np.linalg.eigh(Z @ Z.T)
    X_fixed, y = eigenvectors.T @ np.column_stack([X[:, 1], np.ones(len(y))]), eigenvectors.T @ y
    log_weights, moments = [], []
    for h in np.geomspace(1e-3, 10, 300):
        weighted = X_fixed.T / (1 + h * eigenvalues)
        beta = np.linalg.solve(weighted @ X_fixed, weighted @ y)
        quadratic_form = np.sum((y - X_fixed @ beta) ** 2 / (1 + h * eigenvalues))
        log_determinant = np.log1p(h * eigenvalues).sum() + np.linalg.slogdet(weighted @ X_fixed)[1]
        log_weights.append(
            np.log(np.sqrt(h) / (1 + h))
            - (log_determinant + (len(y) - 2) * np.log(quadratic_form)) / 2
        )
        moments.append([beta[0], quadratic_form / (len(y) - 4), h * quadratic_form / (len(y) - 4)])
    group_sd = fit.posterior.components["group"].sd
    draws = np.dstack([fit.coefficient_draws[:, :, 1], fit.sigma2_draws, group_sd**2])
    z_scores = (
        draws.mean(axis=(0, 1)) - special.softmax(log_weights) @ moments
    ) / compute_mcse_mean(draws)
    assert np.abs(z_scores).max() < 4.5


def test_draw_buffer_accepts_new_effect_rank_after_clear():
    buffer = DrawBuffer(n_chains=1, capacity=2)
    for rank in (5, 3):
        buffer.clear()
        buffer.commit_writes(
            [buffer.write_records(0, [{"sigma2": np.ones(2), "effects": np.ones((2, rank))}])]
        )
    assert buffer.get_by_chain("effects").shape == (1, 2, 3)
