"""Every prior with default options, on nearly noiseless, very small and wide data."""

import subprocess
import sys

import attrs
import numpy as np
import pandas as pd
import pytest

import vsusp
from vsusp.priors import Problem
from vsusp.registry import resolve_plugin

SPARSE_PRIORS = ["horseshoe_plus", "regularized_horseshoe", "r2d2", "dirichlet_laplace", "ssvs"]
PRIORS = [*SPARSE_PRIORS, "lasso"]

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")


def fit_short_chain(*data, **options):
    return vsusp.fit(*data, draws=150, chains=1, n_jobs=1, random_state=1, **options)


def simulate_data(noise_sd=1.0):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((100, 8))
    return X, X[:, :3] @ [2, -1.5, 1] + noise_sd * rng.standard_normal(100)


@pytest.mark.parametrize("prior", PRIORS)
def test_prior_recovers_small_noise_sd(prior):
    fit = fit_short_chain(*simulate_data(1e-3), prior=prior)
    assert np.sqrt(np.median(fit.sigma2_draws)) == pytest.approx(1e-3, rel=0.3)


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize(("n", "p"), [(100, 1), (3, 8)])
def test_prior_fits_minimal_problem_sizes(prior, n, p):
    X, y = simulate_data()
    fit = fit_short_chain(X[:n, :p], y[:n], prior=prior, burnin=50)
    assert fit.coefficient_draws.shape == (1, 150, p)
    assert np.isfinite(fit.predict(X[:5, :p]).upper).all()


@pytest.mark.parametrize("prior", SPARSE_PRIORS)
def test_sparse_prior_recovers_signals_and_factor_in_wide_design(prior):
    rng = np.random.default_rng(2)
    table = pd.DataFrame(rng.standard_normal((80, 400))).add_prefix("x")
    table["site"] = np.resize(list("abcd"), 80)
    y = 2 * table["x7"] - 2 * table["x99"] + 4 * (table["site"] == "b") + rng.standard_normal(80)
    fit = fit_short_chain(table, y, prior=prior, burnin=200)
    assert fit.metadata["sampler"] == "fast"
    assert fit.select("kappa", cutoff=0.9).selected_names == ("x7", "x99", "site")


@pytest.mark.parametrize("name", ["horseshoe", *SPARSE_PRIORS[:-1]])
@pytest.mark.parametrize(("p", "signals"), [(20, 12), (2000, 6)])
def test_expected_signals_matches_effective_size_at_median_scale(name, p, signals):
    problem, rng = Problem(("x",) * p, np.ones(p, int), 150, 150.0), np.random.default_rng(0)
    prior = resolve_plugin("prior", name, expected_signals=signals).resolve(problem)
    tau2 = np.median([prior.draw_global(rng) for _ in range(20_000)])
    ratio = 150 * tau2 * prior.draw_local(1_000_000, rng)
    assert p * np.mean(ratio / (1 + ratio)) == pytest.approx(signals, rel=0.08)


@pytest.mark.parametrize("name", PRIORS)
def test_prior_resolve_is_idempotent(name):
    problem = Problem(tuple("abcdef"), np.ones(6, int), 50, 12.0, has_noise=False)
    resolved = resolve_plugin("prior", name).resolve(problem)
    assert attrs.asdict(resolved.resolve(problem)) == attrs.asdict(resolved)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("horseshoe_plus", {"expected_signals": 2, "global_scale": 1}, "sets the global_scale"),
        ("regularized_horseshoe", {"expected_signals": 2, "global_scale": 1}, "global_scale"),
        ("r2d2", {"expected_signals": 2, "concentration": 0.1}, "sets the concentration"),
        ("dirichlet_laplace", {"concentration": 0}, "concentration must be above 0"),
        ("ssvs", {"expected_signals": 2, "inclusion_b": 3}, "sets the inclusion_b"),
        ("r2d2", {"expected_signals": 8}, "less than the 8 variables"),
        ("lasso", {"penalty": 1, "penalty_rate": 1}, "fixed or learned"),
        ("lasso", {"expected_signals": 2}, "Unknown option 'expected_signals'"),
    ],
)
def test_conflicting_prior_options_rejected(name, options, message):
    with pytest.raises(vsusp.OptionError, match=message):
        fit_short_chain(*simulate_data(), prior={"name": name, **options})


MAIN_MODULE_SCRIPT = """
import attrs, joblib, numpy as np, vsusp
from vsusp.priors import HalfCauchyScaled

@attrs.frozen(kw_only=True)
class Mine(HalfCauchyScaled):
    def draw_local(self, size, rng):
        return rng.pareto(0.5, size)

    def log_density_local(self, local):
        return np.log(0.5) - 1.5 * np.log1p(local)

X = np.random.default_rng(0).standard_normal((40, 6))

def draws(n_jobs):
    options = dict(draws=40, burnin=40, chains=2, random_state=1, n_jobs=n_jobs)
    return vsusp.fit(X[:, 1:], X[:, 0] + X[:, 1], prior=Mine(), **options).coefficient_draws

serial = draws(1)
assert np.array_equal(serial, draws(2))
with joblib.parallel_config(backend="loky"):
    assert np.array_equal(serial, draws(2))
"""


def test_prior_defined_in_main_runs_in_parallel():
    process = subprocess.run(
        [sys.executable, "-c", MAIN_MODULE_SCRIPT], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
