"""R-hat, ESS and MCSE against ArviZ."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from vsusp.posterior import diagnostics

STATISTICS = [
    diagnostics.compute_rhat,
    diagnostics.compute_ess_bulk,
    diagnostics.compute_ess_tail,
    diagnostics.compute_ess_mean,
    diagnostics.compute_mcse_mean,
]


@pytest.mark.parametrize("length", [4, 7, 20, 101, 1000])
@pytest.mark.parametrize("chains", [1, 2, 4])
def test_rhat_and_ess_match_arviz(chains, length):
    rng = np.random.default_rng(length)
    noise = rng.normal(size=(chains, length))
    quantities = [
        lfilter([1], [1, -autocorrelation], noise) for autocorrelation in (-0.6, 0, 0.5, 0.9, 0.99)
    ]
    quantities += [noise * (noise > 0), noise + np.arange(chains)[:, None], np.exp(3 * noise)]
    quantities += [1.0 * (noise > 0), np.minimum(noise, 0.5)]
    values = np.array(quantities)
    draws = np.moveaxis(values, 0, 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        expected = [
            array_stats.rhat(values) if chains > 1 else np.nan,
            array_stats.ess(values, method="bulk"),
            array_stats.ess(values, method="tail", prob=(0.05, 0.95)),
            array_stats.ess(values, method="mean"),
            array_stats.mcse(values, method="mean"),
        ]
    varies = np.ptp(values, axis=(1, 2)) > 0
    for statistic, reference in zip(STATISTICS, expected, strict=True):
        np.testing.assert_allclose(statistic(draws), np.where(varies, reference, np.nan))


@pytest.mark.parametrize("statistic", STATISTICS[:4])
def test_rhat_and_ess_are_scale_invariant(statistic):
    draws = np.random.default_rng(0).normal(size=(2, 50, 3))
    np.testing.assert_allclose(statistic(2.0**-700 * draws), statistic(draws))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("draws", [np.ones((2, 50, 1)), np.arange(6.0).reshape(2, 3, 1)])
def test_statistics_are_nan_for_constant_or_short_chains(draws):
    assert np.isnan([statistic(draws) for statistic in STATISTICS]).all()
