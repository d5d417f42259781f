import signal

import attrs
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import vsusp
from vsusp.components.random_intercept import RandomIntercept
from vsusp.data.columns.outcome import Outcome
from vsusp.data.design.build import build_design
from vsusp.data.options.data_options import DataOptions
from vsusp.engine.run.checkpoint import Checkpoint
from vsusp.imputation.imputer import Imputer, build_response_columns
from vsusp.imputation.joining import CommonBasis
from vsusp.imputation.pooling import rank_within_imputations, start_run
from vsusp.model.building import make_model
from vsusp.model.model import Sampling
from vsusp.results.fit.predictor import EncodedRows, compute_mean_eta
from vsusp.results.prediction.folds import map_folds

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")
BASE_OPTIONS = {"prior": "spike_slab", "likelihood": "gaussian", "random_state": 1, "n_jobs": 1}
IMPUTE_OPTIONS = {"missing": "impute", **BASE_OPTIONS}
SHORT_RUN = {"draws": 42, "burnin": 50, "imputations": 4, **IMPUTE_OPTIONS}


def simulate_mar_data(n=300, p=12, seed=0):
    """x1 has coefficient 1, correlates with x2 and is missing at random (MAR) at high y."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    X[:, 0] = 0.6 * X[:, 1] + 0.8 * X[:, 0]
    y = X[:, 0] - X[:, 2] + rng.normal(size=n)
    propensity = y + rng.logistic(size=n)
    X[propensity > np.quantile(propensity, 0.6), 0] = np.nan
    return X, y


def test_interval_coverage_exceeds_mean_imputation():
    coverage_counts = np.zeros(2)
    for seed in range(12):
        X, y = simulate_mar_data(600, seed=seed)
        for index, data in enumerate([X, np.where(np.isnan(X), np.nanmean(X, axis=0), X)]):
            draws = vsusp.fit(data, y, draws=200, **IMPUTE_OPTIONS).pooled_draws()[:, 1]
            coverage_counts[index] += np.quantile(draws, 0.025) <= 0 <= np.quantile(draws, 0.975)
    assert coverage_counts[0] >= 10 and coverage_counts[1] <= 3


def test_fit_converges_despite_between_imputation_variance():
    X, y = simulate_mar_data(3000)
    fit = vsusp.fit(X, y, **IMPUTE_OPTIONS)
    assert fit.converged and set(fit.diagnostics(3).flags) == {"ok"}
    assert "1,000 draws over 20 imputations; converged" in fit.summary()
    draws = fit.coefficient_draws[:, :, 0].reshape(4, 20, 50)
    standard_error = draws.std() / np.sqrt(200)
    assert draws.mean(axis=(0, 2)).std() > 3 * standard_error
    assert abs(draws.mean() - 1) < 3 * draws.std()


def test_ess_detects_disagreement_within_imputations():
    from vsusp.posterior.diagnostics import compute_ess_bulk

    rng = np.random.default_rng(0)
    draws = rng.normal(size=(4, 20, 50, 2))
    draws[..., 0] += 5 * rng.normal(size=(1, 20, 1))
    draws[..., 1] += 5 * rng.normal(size=(4, 20, 1))
    mixed_ess, unmixed_ess = compute_ess_bulk(
        rank_within_imputations(draws.reshape(4, -1, 2), [50] * 20)
    )
    assert mixed_ess > 3000 and unmixed_ess < 400


def test_mostly_missing_null_columns_are_not_selected():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 25))
    y = X[:, 0] + rng.normal(size=500)
    X[:, 1:][rng.random((500, 24)) < 0.9] = np.nan
    assert vsusp.fit(X, y, draws=200, **IMPUTE_OPTIONS).select("mpm").selected_names == ("x1",)


def test_survival_response_columns_are_status_and_cumulative_hazard():
    outcome = Outcome(np.array([[3.0, 1], [1, 1], [2, 0], [3, 1]]), kind="survival")
    expected = [[1, 1.25], [1, 0.25], [0, 0.25], [1, 1.25]]
    assert build_response_columns(outcome) == pytest.approx(np.array(expected))


@pytest.mark.parametrize("likelihood", ["cox", "survival"])
def test_time_dependent_missingness_does_not_attenuate_effect(likelihood):
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(2, 2000, 2))
    time = np.exp(X[:, 0] + noise[:, 0])
    if likelihood == "cox":
        time = rng.exponential(np.exp(-X[:, 0]))
    censoring_time = rng.lognormal(1, 1.5, 2000)
    y = np.column_stack([np.minimum(time, censoring_time), time < censoring_time])
    options = IMPUTE_OPTIONS | {
        "likelihood": likelihood,
        "imputations": 5,
        "draws": 100,
        "burnin": 100,
    }
    expected = vsusp.fit(X, y, **options).coefficients[0]
    X[np.log(y[:, 0]) + noise[:, 1] > 0, 0] = np.nan
    assert vsusp.fit(X, y, **options).coefficients[0] == pytest.approx(expected, abs=0.08)


@pytest.mark.parametrize("likelihood", ["cox", "poisson", "ordinal"])
def test_imputation_with_random_effects_and_non_gaussian_response(likelihood):
    rng = np.random.default_rng(0)
    X, group = rng.normal(size=(400, 4)), np.arange(400) % 20
    eta = 0.7 * X[:, 0] + 0.3 * rng.normal(size=20)[group]
    y = {
        "cox": np.column_stack([rng.exponential(np.exp(-eta)), np.ones(400)]),
        "poisson": rng.poisson(np.exp(eta)),
        "ordinal": np.digitize(eta + rng.logistic(size=400), [-1, 0, 1]),
    }[likelihood]
    X[::3, 0] = np.nan
    options = SHORT_RUN | {"likelihood": likelihood, "burnin": 100, "chains": 2}
    fit = vsusp.fit(X, y, random_effects=group, **options)
    assert fit.coefficients[0] == pytest.approx(0.7, abs=0.25)


def test_fill_values_depend_on_predictors_only():
    X, y = simulate_mar_data()
    options = DataOptions(missing="impute")
    design, permuted_design = build_design(X, y, options), build_design(X, y[::-1], options)
    assert np.array_equal(design.X, permuted_design.X)
    assert np.array_equal(design.encoder.encode(X), design.X)
    is_missing = np.isnan(X[:, 0])
    assert np.corrcoef(design.X[is_missing, 0], X[is_missing, 1])[0, 1] > 0.9


@pytest.mark.parametrize("formula", [None, "y ~ a + bs(b, df=4) + c"])
def test_predictive_intervals_and_model_check_include_imputation_variance(formula):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2000, 3)), columns=[*"abc"])
    table["y"] = 2 * table.a + 2 * table.b + rng.normal(size=2000)
    table.loc[::2, "a"] = table.loc[1::4, "b"] = np.nan
    fit = vsusp.fit(table[:1000], "y", formula=formula, **SHORT_RUN | {"draws": 400})
    assert fit.check().faults == ()
    for rows, new_rows in (table[:1000], None), (table[1000:], table[1000:]):
        prediction = fit.predict(new_rows, include_noise=True, random_state=0)
        coverage = rows.y.between(prediction.lower, prediction.upper).groupby(rows.index % 4).mean()
        assert coverage.to_numpy() == pytest.approx([0.95] * 4, abs=0.045)


def test_fold_imputation_ignores_held_out_response():
    X, y = simulate_mar_data()

    def fit_folds(response):
        fit = vsusp.fit(X, response, **SHORT_RUN)
        return map_folds(fit, lambda fold, held_out: (fold, held_out), 2, 0, 1)[0]

    (fold, held_out), _ = fit_folds(y)
    assert len(fold.metadata["draws_by_imputation"]) == 4
    perturbed_y = y.copy()
    perturbed_y[held_out.outcome.rows - 1] *= -3
    (perturbed_fold, perturbed_held_out), _ = fit_folds(perturbed_y)
    assert np.array_equal(fold.coefficient_draws, perturbed_fold.coefficient_draws)
    assert np.array_equal(held_out.X, perturbed_held_out.X)


def test_missing_factor_values_form_level(tmp_path):
    rng = np.random.default_rng(0)
    shed = rng.choice(["Shed", "Court", None], 300, p=[0.1, 0.05, 0.85])
    table = pd.DataFrame({"shed": shed, "area": rng.normal(size=300)})
    table["y"] = 3 * table.shed.isna() + 2 * table.area + rng.normal(size=300)
    table.loc[:59, "area"] = np.nan
    fit = vsusp.fit(table, "y", **SHORT_RUN)
    assert set(fit.design.encoder.levels["shed"]) == {"Shed", "Court", "(missing)"}
    predicted = fit.predict(pd.DataFrame({"shed": [None, "Shed"], "area": 0.0})).mean
    assert predicted == pytest.approx([3, 0], abs=0.5)
    html = fit.report(tmp_path / "report.html")[0].read_text()
    assert "missing in 20% of the rows, which were imputed" in html
    assert f"missing in {table.shed.isna().mean():.0%} of the rows, which count as a level" in html
    assert pd.read_csv(tmp_path / "report-variables.csv").missing_share[1] == 0.2


def test_scattered_missing_values_in_wide_matrix_use_column_mean():
    X, y = simulate_mar_data(100, 600)
    X[:, 1:][np.random.default_rng(0).random((100, 599)) < 0.03] = np.nan
    design = build_design(X, y, DataOptions(missing="impute"))
    assert set(design.missing.mask.nonzero()[1]) == {0}
    assert design.X[:, 1:600].mean(axis=0) == pytest.approx(np.nanmean(X[:, 1:], axis=0))
    assert "draws_by_imputation" not in vsusp.fit(X[:, 1:], y, **SHORT_RUN).metadata


def test_sparse_imputation_matches_dense():
    X, y = simulate_mar_data()
    dense_fit, sparse_fit = (vsusp.fit(data, y, **SHORT_RUN) for data in (X, sparse.csr_array(X)))
    assert sparse_fit.coefficients == pytest.approx(dense_fit.coefficients, abs=0.02)


@pytest.mark.parametrize("formula", [None, "y ~ log(a) + b * g"])
def test_loaded_imputed_fit_predicts_and_refits_identically(tmp_path, formula):
    X, y = simulate_mar_data()
    g = np.resize(["u", "v", "w", None], 300)
    table = pd.DataFrame({"a": np.exp(X[:, 0]), "b": X[:, 1], "g": g, "y": y})
    fit = vsusp.fit(table, "y", formula=formula, background=True, **SHORT_RUN)
    fit.save(tmp_path / "fit.nc")
    loaded = vsusp.load(tmp_path / "fit.nc")
    assert np.array_equal(loaded.predict(table).mean, fit.predict(table).mean)
    expected, actual = (source.refit(np.arange(200)) for source in (fit, loaded))
    assert np.array_equal(expected.coefficients, actual.coefficients)


@pytest.mark.parametrize("p", [60, 150])
def test_common_basis_preserves_background_predictions(p):
    X, y = simulate_mar_data(80, p)
    y = y + X[:, 3:].sum(axis=1) * 2 / np.sqrt(p)
    design = build_design(X, y, DataOptions(missing="impute"))
    grouped_outcome = attrs.evolve(design.outcome, columns={"g": np.arange(80) % 8})
    design = attrs.evolve(design, outcome=grouped_outcome)
    model = make_model("spike_slab", "gaussian", background=True, components=[RandomIntercept("g")])
    imputer, basis = Imputer(design, y[:, None]), CommonBasis(design, np.array([0]))
    for imputation in imputer.draw(2, np.random.default_rng(0)):
        sampling = Sampling(draws=100, random_state=0, n_jobs=1)
        fit = vsusp.Fit.sample(imputer.complete_design(imputation), model, sampling)
        posterior = basis.transform_posterior(fit.posterior, fit.design)
        transformed = attrs.evolve(fit, posterior=posterior, design=design)
        rows = EncodedRows.from_design(design)
        assert np.std(design.X @ fit.total_draws.background_mean) > 0.1
        assert compute_mean_eta(transformed, rows) == pytest.approx(
            compute_mean_eta(fit, rows), abs=0.01
        )


def test_extend_adds_draws_to_every_imputation():
    fit = vsusp.fit(*simulate_mar_data(), **SHORT_RUN)
    original_draws, extended = fit.coefficient_draws.copy(), fit.extend(8)
    assert extended.metadata["draws_by_imputation"] == [13, 13, 12, 12]
    assert np.array_equal(extended.coefficient_draws[:, :11], original_draws[:, :11])
    assert np.array_equal(fit.extend(8).coefficient_draws, extended.coefficient_draws)
    assert not fit.converged and fit.extend().converged


def test_interrupted_imputation_resumes_from_checkpoint(tmp_path):
    X, y = simulate_mar_data()
    expected = vsusp.fit(X, y, **SHORT_RUN)
    run = start_run(expected.design, expected.model, expected.sampling)
    checkpoint = Checkpoint(tmp_path / "run", run)

    def interrupt_third_imputation(run):
        if len(run.state) == 4:
            checkpoint.save_run(run)
            signal.raise_signal(signal.SIGINT)

    assert run.run_to_completion(interrupt_third_imputation).interrupted
    assert run.posterior.metadata["draws_by_imputation"] == [11, 11]
    restored_run = start_run(expected.design, expected.model, expected.sampling)
    checkpoint.restore_run(restored_run)
    assert len(restored_run.state) == 4
    resumed = vsusp.fit(X, y, checkpoint=tmp_path / "run", **SHORT_RUN)
    assert np.array_equal(resumed.coefficient_draws, expected.coefficient_draws)
