"""Shrinkage factors κ and the effective number of nonzero coefficients."""

import numpy as np
import pandas as pd
import pytest

import vsusp
from vsusp.priors import Horseshoe, Ridge

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")
N = 60
INFORMATION = np.array([N, N, N, N, N / 2])
"""The two columns of the factor share the variance of one variable."""


def fit_model(prior, **options):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((N, 5)), columns=["kept", "a", "b", "c", "d"])
    table.insert(0, "constant", 1.0)
    table["site"] = np.resize(list("pqr"), N)
    y = 2 * table["b"] + 0.3 * table["a"] + rng.standard_normal(N)
    options = {"draws": 300, "chains": 2, "n_jobs": 1, "random_state": 0, **options}
    return vsusp.fit(table, y, prior=prior, always=["kept"], **options)


def test_fixed_ridge_shrinkage_matches_closed_form():
    shrinkage, kappa = fit_model(Ridge(scale=0.2)).shrinkage(), 1 / (1 + INFORMATION * 0.2**2)
    np.testing.assert_allclose(shrinkage.kappa, [1, 0, *kappa])
    np.testing.assert_allclose(shrinkage.effective, (1 - kappa) @ [1, 1, 1, 1, 2])
    np.testing.assert_allclose(shrinkage.prior.effective, (1 - kappa) @ [1, 1, 1, 1, 2])
    assert shrinkage.lower is None


@pytest.mark.parametrize("prior", ["regularized_horseshoe", "spike_slab", "ssvs"])
def test_shrinkage_intervals_match_posterior_quantiles(prior):
    result = fit_model(prior, keep_local=True)
    posterior, shrinkage = result.posterior, result.shrinkage(interval=0.8)
    local = posterior.local if prior == "regularized_horseshoe" else posterior.local.toarray()
    local = np.maximum(local[:, 2:], result.metadata["resolved_prior"].get("spike_variance", 0))
    variance = local * np.reshape(posterior.prior_draws.get("tau2", 1), (-1, 1))
    variance /= 1 + variance / np.reshape(posterior.prior_draws.get("cap", np.inf), (-1, 1))
    kappa = 1 / (1 + INFORMATION * variance)
    np.testing.assert_allclose(shrinkage.kappa[2:], kappa.mean(axis=0), atol=1e-6)
    quantiles = np.array([shrinkage.lower, shrinkage.median, shrinkage.upper])
    for values, level in zip(quantiles[:, 2:], [0.1, 0.5, 0.9], strict=True):
        assert (values >= np.quantile(kappa, level, axis=0, method="lower") - 1e-6).all()
        assert (values <= np.quantile(kappa, level, axis=0, method="higher") + 1e-6).all()
    np.testing.assert_array_equal(quantiles[:, :2], [[1, 0]] * 3)
    assert list(shrinkage.to_frame().index[:2]) == ["kept", "b"]
    assert "80% interval" in shrinkage.summary()


def test_loaded_fit_reproduces_shrinkage_summary(tmp_path):
    result = fit_model("r2d2", keep_local=True)
    result.save(tmp_path / "fit.nc")
    assert vsusp.load(tmp_path / "fit.nc").shrinkage().summary() == result.shrinkage().summary()


def test_horseshoe_prior_shrinkage_distribution():
    # For τ√n and λ both standard half-Cauchy, κ is symmetric about ½.
    fixed_scale = vsusp.prior_shrinkage(Horseshoe(global_scale=0.1), 100, 50)
    assert np.mean(fixed_scale.kappa < 0.5) == pytest.approx(0.5, abs=0.02)
    assert np.median(fixed_scale.effective) == pytest.approx(25, rel=0.06)
    elicited = vsusp.prior_shrinkage("horseshoe", 100, 50, expected_signals=4)
    assert np.median(elicited.effective) == pytest.approx(4, rel=0.15)


def test_kappa_selector_applies_cutoff():
    result = fit_model("horseshoe")
    shrinkage = result.shrinkage()
    assert result.select("kappa", cutoff=0.99).selected_names == ("kept", "b")
    by_weight = result.select("kappa", score="weight", cutoff=0.6)
    np.testing.assert_array_equal(by_weight.chosen, np.flatnonzero(shrinkage.kappa < 0.4))
    assert next(iter(by_weight.scores)) == "weight"


def test_shrinkage_rejects_invalid_arguments():
    with pytest.raises(vsusp.OptionError, match="draws made elsewhere"):
        vsusp.from_draws(np.random.default_rng(0).standard_normal((50, 3))).shrinkage()
    with pytest.raises(vsusp.OptionError, match="interval must be"):
        fit_model(Ridge(scale=1)).shrinkage(90)
    with pytest.raises(vsusp.OptionError, match="p must be a whole number"):
        vsusp.prior_shrinkage("horseshoe", 100, 0)
