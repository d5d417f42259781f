import numpy as np
import pandas as pd
import pytest

import vsusp
from vsusp.likelihoods import BUILT_IN
from vsusp.study import Scenario


def simulate_data(**options):
    return Scenario(**options).draw(np.random.default_rng(0))


def compute_residuals(data):
    return data.y - data.X @ data.coefficients


@pytest.mark.parametrize(
    ("columns", "expected"),
    [("ar1", [0.8, 0.64, 0.512]), ("equal", [0.8, 0.8, 0.8]), ("blocks", [0.8, 0, 0])],
)
def test_predictor_correlation_structures(columns, expected):
    X = simulate_data(n=20_000, p=4, signals=1, columns=columns, rho=0.8, block=2).X
    np.testing.assert_allclose(np.cov(X.T)[0], [1, *expected], atol=0.04)


@pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")
@pytest.mark.parametrize("name", [each.name for each in BUILT_IN if each.name != "auto"])
def test_fit_recovers_simulated_coefficients(name):
    data = simulate_data(n=1500, p=4, signals=2, smallest=0.5, largest=0.5, outcome=name)
    options = {"draws": 100, "burnin": 100, "chains": 1, "random_state": 0}
    fit = vsusp.fit(data.X, data.y, prior="spike_slab", likelihood=name, **options)
    np.testing.assert_allclose(fit.coefficients, data.coefficients, atol=0.2)


def test_scenario_uses_likelihood_parameters_and_intercept():
    options = {"outcome": "negative_binomial", "parameters": {"dispersion": 2}}
    y = simulate_data(n=50_000, p=2, signals=0, intercept=np.log(3), **options).y
    assert (y.mean(), y.var()) == pytest.approx((3, 3 + 2 * 3**2), rel=0.06)


def test_polygenic_effect_lies_in_column_space():
    data = simulate_data(n=2000, p=50, signals=2, polygenic=2, noise=1e-6)
    effects, residual_ss, *_ = np.linalg.lstsq(data.X, compute_residuals(data))
    assert compute_residuals(data).std() == pytest.approx(2) and residual_ss[0] < 1e-6
    assert np.count_nonzero(data.coefficients) == 2 and np.abs(effects).min() > 1e-5


def test_kinship_correlates_predictors_and_residuals():
    data = simulate_data(n=3000, p=3, signals=1, related=2, family=2, relatedness=0.6, noise=1e-6)
    assert data.known["kinship"][:3, :3].tolist() == [[1, 0.6, 0], [0.6, 1, 0], [0, 0, 1]]
    for values in (data.X[:, 2], compute_residuals(data) / 2):
        np.testing.assert_allclose(np.cov(values[::2], values[1::2])[0], [1, 0.6], atol=0.12)


def test_clusters_correlate_predictors_and_residuals():
    data = simulate_data(
        n=50_000, p=2, signals=1, clusters=1000, cluster_effect=2, cluster_share=0.3
    )
    table = pd.DataFrame({"x": data.X[:, 1], "e": compute_residuals(data)})
    between_variance = table.groupby(data.known["random_effects"]).mean().var()
    assert list(between_variance) == pytest.approx([0.3 + 0.7 / 50, 4 + 1 / 50], rel=0.15)


def test_latent_confounder_correlates_nulls_with_response():
    data = simulate_data(n=20_000, p=3, signals=0, hidden=1, hidden_effect=2, hidden_share=0.25)
    np.testing.assert_allclose(np.abs(np.cov(data.y, data.X.T)[0]), [5, 1, 1, 1], rtol=0.06)


def test_gross_error_count_matches_fraction():
    assert (
        np.sum(
            np.abs(compute_residuals(simulate_data(n=1000, p=2, signals=1, gross_errors=0.03))) > 7
        )
        == 30
    )


def test_supplied_predictors_are_standardized_and_subsampled():
    X = np.random.default_rng(1).gamma(2, size=(40, 12))
    X[:, 0] = 7
    full_data = simulate_data(X=X, signals=2, related=1)
    expected = (X - X.mean(axis=0))[:, 1:] / X[:, 1:].std(axis=0, ddof=1)
    np.testing.assert_allclose(full_data.X, expected)
    np.testing.assert_allclose(full_data.known["kinship"], expected @ expected.T / 11)
    subsample = simulate_data(X=X, n=10, p=3, signals=2).X
    rows, columns = np.nonzero(np.isin(full_data.X, subsample))
    assert len(set(rows)) == 10 and np.ptp(columns) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"p": 20}, "needs n"),
        ({"n": 20, "p": 5}, "only 5 predictors"),
        ({"n": 20, "p": 20, "rho": 0.5}, "rho needs columns"),
        ({"X": np.eye(12), "n": 13}, "X has 12 rows"),
        ({"X": np.eye(12), "columns": "ar1"}, "cannot go with X"),
        ({"n": 20, "p": 20, "outcome": "student_t", "parameters": {"dff": 3}}, "mean 'df'"),
    ],
)
def test_scenario_rejects_invalid_options(options, message):
    with pytest.raises(vsusp.OptionError, match=message):
        Scenario(**options)
