"""The default model and rule under dense effects, gross errors and confounding."""

import numpy as np
import pandas as pd
import pytest

import vsusp
from vsusp.errors import DataError, OptionError
from vsusp.likelihoods import Discounted, Robust
from vsusp.presentation.summary_notes import compute_background_fractions, find_outlier_rows
from vsusp.selectors.tools.excess_risk import ExcessRisk
from vsusp.testing import check_likelihood

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.errors.ConvergenceWarning")
FAST_OPTIONS = {"draws": 300, "burnin": 200, "chains": 2, "n_jobs": 1, "random_state": 0}


@pytest.fixture(scope="module")
def dense_case():
    """One large effect, and 299 small ones that explain half of the variance."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1300, 300))
    beta = np.append(1.0, rng.standard_normal(299) * np.sqrt(2 / 299))
    y = X @ beta + rng.standard_normal(1300)
    return vsusp.fit(X[:300], y[:300], **FAST_OPTIONS), X[300:], y[300:]


def test_background_absorbs_small_effects(dense_case):
    fit, X, _ = dense_case
    assert fit.select().selected_names == ("x1",)
    assert compute_background_fractions(fit).mean() == pytest.approx(0.5, abs=0.15)
    assert "spread too thinly" in fit.summary()
    np.testing.assert_allclose(
        fit.predict(X, interval=None).mean, fit.intercept + X @ fit.coefficients, atol=1e-5
    )


def test_compact_predicts_better_than_default_with_dense_effects(dense_case):
    fit, X, y = dense_case
    default, compact = fit.select(), fit.select("compact")
    full_mse, default_mse, compact_mse = (
        np.mean((y - model.intercept - X @ model.coefficients) ** 2)
        for model in (fit, default, compact)
    )
    assert full_mse < compact_mse < default_mse
    assert compact.count < 150
    assert compact.settings["excess_error"] < ExcessRisk(fit).evaluate_subset(default.chosen) / 2
    assert f"takes {compact.count} variables" in default.summary()


def test_compact_matches_closed_form_minimizer(dense_case):
    fit = dense_case[0]
    selection, Z = fit.select("compact", shrinkage=0.3, max_size=6), fit.design.standardized()
    S = 0.7 * Z.T @ Z / len(Z) + 0.3 * np.eye(300)
    mean, projected = (model.coefficients * fit.design.scale for model in (fit, selection))
    np.testing.assert_allclose((S @ (mean - projected))[selection.selected], 0, atol=1e-5)
    loss = (mean - projected) @ S @ (mean - projected) / fit.sigma2_draws.mean()
    assert selection.settings["excess_error"] == pytest.approx(loss, rel=1e-4)
    assert ExcessRisk(fit, 0.3).evaluate_subset(selection.chosen) == pytest.approx(loss, rel=1e-4)


def simulate_sparse_data(seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((150, 40))
    return X, X[:, 0] - X[:, 1] + rng.standard_normal(150)


def test_clean_sparse_data_use_gaussian_without_notes():
    fit = vsusp.fit(*simulate_sparse_data(), **FAST_OPTIONS)
    assert fit.likelihood.name == "gaussian"
    assert fit.select().selected_names == ("x1", "x2")
    assert not fit.select().notes
    assert "spread too thinly" not in fit.summary()


def test_explicit_prior_has_no_background():
    assert not vsusp.fit(
        *simulate_sparse_data(), prior="spike_slab", **FAST_OPTIONS
    ).posterior.components


@pytest.mark.parametrize("outlier", [100.0, -1e9])
def test_gross_errors_are_reported_and_downweighted(outlier, tmp_path):
    X, y = simulate_sparse_data()
    clean = vsusp.fit(np.delete(X, [6, 40], axis=0), np.delete(y, [6, 40]), **FAST_OPTIONS)
    y[[6, 40]] = outlier, 60
    fit = vsusp.fit(X, y, **FAST_OPTIONS)
    assert fit.select().selected_names == ("x1", "x2")
    np.testing.assert_allclose(fit.coefficients, clean.coefficients, atol=0.05)
    assert find_outlier_rows(fit).tolist() == [6, 40]
    fit.save(tmp_path / "fit.nc")
    assert "2 rows (7 and 41)" in vsusp.load(tmp_path / "fit.nc").summary()
    assert vsusp.fit(X, y, likelihood="gaussian", **FAST_OPTIONS).likelihood.name == "gaussian"


def simulate_heavy_tailed_data():
    """Simulate moderately heavy-tailed noise, with a last column that indicates only row 1."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.standard_normal((1500, 8)), np.arange(1500) == 0])
    noise = rng.standard_normal(1500)
    noise[-16:] = np.linspace(5.5, 15, 16) * (-1) ** np.arange(16)
    return X, X[:, 0] - X[:, 1] + noise


def test_rare_indicator_of_outlier_is_not_selected(tmp_path):
    X, y = simulate_heavy_tailed_data()
    y[:3] -= 28, 26, 24
    assert "x9" in vsusp.fit(X, y, likelihood="gaussian", **FAST_OPTIONS).select().selected_names
    fit = vsusp.fit(X, y, **FAST_OPTIONS)
    assert fit.select().selected_names == ("x1", "x2")
    fit.save(tmp_path / "fit.nc")
    summary = vsusp.load(tmp_path / "fit.nc").summary()
    assert "'discounted' was chosen" in summary and "3 rows (1, 2 and 3)" in summary


def test_discounted_likelihood_matches_weighted_least_squares():
    X, y = simulate_sparse_data()
    weights, likelihood = np.ones(150), Discounted([(7, y[6], 30.0), (8, y[7] + 1, 30.0)])
    weights[6] = 30.0**-2
    options = {"prior": {"name": "ridge", "scale": 1e3}, "draws": 4000, "random_state": 1}
    fit = vsusp.fit(X[:, :3], y, likelihood=likelihood, **options)
    weighted_design = np.column_stack([X[:, :3], np.ones(150)]) * np.sqrt(weights)[:, None]
    expected = np.linalg.lstsq(weighted_design, y * np.sqrt(weights))[0][:3]
    np.testing.assert_allclose(fit.coefficients, expected, atol=0.003)


def test_indicator_of_several_outliers_is_selected():
    X, y = simulate_heavy_tailed_data()
    X[:4, -1], y[:4] = 1, y[:4] + 40
    assert vsusp.fit(X, y, **FAST_OPTIONS).select().selected_names == ("x1", "x2", "x9")


def test_robust_likelihood_passes_plugin_checks():
    check_likelihood(Robust(share=0.1))


def simulate_confounded_data():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((200, 30))).add_prefix("c")
    confounder_sum = table.iloc[:, :7].sum(axis=1)
    table["dose"] = confounder_sum + rng.standard_normal(200)
    return table.assign(y=0.15 * confounder_sum + rng.standard_normal(200))


def test_treatment_double_selection_adjusts_for_confounders(tmp_path):
    table = simulate_confounded_data()
    fit = vsusp.fit(table, "y", treatment="dose", **FAST_OPTIONS)
    forced_names = np.array(fit.variable_names)[fit.variables.always]
    assert {"dose", *table.columns[:7]} <= set(forced_names)
    assert len(forced_names) < 12
    X = np.column_stack([table[forced_names], np.ones(200)])
    least_squares = np.linalg.lstsq(X, table["y"])[0][-2]
    assert fit.coefficients[-1] == pytest.approx(least_squares, abs=0.02)
    fit.save(tmp_path / "fit.nc")
    loaded = vsusp.load(tmp_path / "fit.nc")
    assert "as predictors of 'dose'" in loaded.summary()
    np.testing.assert_allclose(loaded.predict(table).mean, fit.predict(table).mean)


def test_treatment_rejects_unknown_or_collinear_column():
    table = simulate_confounded_data()
    with pytest.raises(OptionError, match="treatment names 'dos'"):
        vsusp.fit(table, "y", treatment="dos")
    with pytest.raises(DataError, match="is collinear with 'c0'"):
        vsusp.fit(table.assign(dose=2 * table["c0"]), "y", treatment="dose")
