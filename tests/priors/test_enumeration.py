"""Exact enumeration of a conjugate spike-and-slab posterior against a direct computation."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special

import vsusp
from vsusp.priors import SpikeSlab

SLAB_VARIANCE, NOISE_PRIOR = 0.4, vsusp.NoisePrior(2, 1.5)
PRIOR = SpikeSlab(
    slab_variance=SLAB_VARIANCE, inclusion_a=2, inclusion_b=3, prior_inclusion={"b": 0.8}
)
CANDIDATES = ["a", "pair", "b", "site", "copy"]


def simulate_data(n):
    rng = np.random.default_rng(n)
    table = pd.DataFrame({name: rng.standard_normal(n) for name in ["a", "kept", "b"]})
    table.insert(1, "pair", np.resize(list("uvw"), n))
    table["site"], table["copy"] = np.resize(list("pqrs"), n), table["a"]
    y = table["a"] + table["kept"] + (table["site"] == "q") + rng.standard_normal(n)
    return table, y, rng.uniform(0.5, 2, n)


def fit_model(table, y, weights, **options):
    return vsusp.fit(
        table,
        y,
        prior=PRIOR,
        noise=NOISE_PRIOR,
        always=["kept"],
        factors=["pair", "site"],
        weights=weights,
        standardize=False,
        random_state=0,
        n_jobs=1,
        **options,
    )


def enumerate_models(result, y, weights):
    """Return model probabilities, E[β] and E[σ²], solving each model's normal equations."""
    variables, sqrt_weights = result.variables, np.sqrt(weights)
    X = np.column_stack([result.design.X, np.ones(len(y))]) * sqrt_weights[:, None]
    y, df = np.asarray(y) * sqrt_weights, len(y) - 2 + 2 * NOISE_PRIOR.shape
    unpenalized = [*variables.get_columns(variables.find_indices(["kept"], "")), X.shape[1] - 1]
    log_weights, means, sigma2 = [], [], []
    for bits in itertools.product([0, 1], repeat=len(CANDIDATES)):
        names = list(itertools.compress(CANDIDATES, bits[::-1]))
        columns = [*variables.get_columns(variables.find_indices(names, "")), *unpenalized]
        count = len(columns) - 2
        precision = X[:, columns].T @ X[:, columns] + np.diag([1 / SLAB_VARIANCE] * count + [0, 0])
        mean = np.zeros(X.shape[1])
        mean[columns] = np.linalg.solve(precision, y @ X[:, columns])
        rss = y @ (y - X @ mean) + 2 * NOISE_PRIOR.scale
        pooled_count = len(set(names) - {"b"})
        log_weights.append(
            special.betaln(2 + pooled_count, 3 + 4 - pooled_count)
            + np.log(0.8 if "b" in names else 0.2)
            - (np.linalg.slogdet(precision)[1] + count * np.log(SLAB_VARIANCE) + df * np.log(rss))
            / 2
        )
        means.append(mean[:-1])
        sigma2.append(rss / (df - 2))
    probabilities = special.softmax(log_weights)
    return probabilities, probabilities @ means, probabilities @ sigma2


@pytest.mark.parametrize("n", [8, 40])
def test_enumeration_matches_normal_equations(n):
    table, y, weights = simulate_data(n)
    result = fit_model(table, y, weights)
    probabilities, means, sigma2 = enumerate_models(result, y, weights)
    assert result.metadata["sampler"] == "exact"
    np.testing.assert_allclose(result.posterior.model_probabilities, probabilities, rtol=1e-8)

    bits = np.arange(32)[:, None] >> np.arange(5) & 1
    inclusion = result.posterior.by_variable["inclusion"][
        result.variables.find_indices(CANDIDATES, "")
    ]
    np.testing.assert_allclose(inclusion, probabilities @ bits, rtol=1e-8)

    sqrt_draw_count = np.sqrt(result.draws.n_pooled)
    assert (np.abs(result.coefficients - means) < 4.5 * result.draws.sd / sqrt_draw_count).all()
    assert (
        abs(result.sigma2_draws.mean() - sigma2) < 4.5 * result.sigma2_draws.std() / sqrt_draw_count
    )


def test_fast_sampler_matches_enumerated_inclusion():
    exact, sampled = (
        fit_model(*simulate_data(40), sampler=sampler, draws=2000).posterior.by_variable[
            "inclusion"
        ]
        for sampler in ("exact", "fast")
    )
    np.testing.assert_allclose(sampled, exact, atol=0.02)


@pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")
@pytest.mark.parametrize(("p", "sampler"), [(1, "exact"), (20, "exact"), (21, "fast")])
def test_enumeration_used_up_to_twenty_variables(p, sampler):
    X = np.random.default_rng(0).standard_normal((15, p))
    result = vsusp.fit(X, X[:, 0], prior=SpikeSlab(slab_variance=1e4), draws=50, n_jobs=1)
    assert result.metadata["sampler"] == sampler
    assert result.select("mpm").selected_names == ("x1",)
