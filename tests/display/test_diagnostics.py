import numpy as np
import pytest
from scipy.signal import lfilter

import vsusp


def test_ess_and_mcse_match_ar1_closed_form():
    rho, draw_count = 0.6, 4 * 5000
    draws = lfilter([1], [1, -rho], np.random.default_rng(0).normal(size=(4, 5000, 2)), axis=1)
    result = vsusp.diagnostics(draws * [1, 1e-20], feature_names=["a", "tiny"])
    ess = draw_count * (1 - rho) / (1 + rho)
    np.testing.assert_allclose(result.ess_bulk, ess, rtol=0.15)
    mcse = np.array([1, 1e-20]) / np.sqrt((1 - rho**2) * ess)
    np.testing.assert_allclose(result.mcse_mean, mcse, rtol=0.1)
    assert result.feature_names == ("a", "tiny") and result.flags == ("ok", "ok")


def test_high_rhat_is_flagged_and_listed_first():
    draws = np.random.default_rng(1).normal(size=(4, 500, 30))
    draws[0, :, 27] += 2
    draws[:, :, 3] = 5
    result = vsusp.diagnostics(draws)
    assert result.rhat[27] > 1.1 and "high R-hat" in result.flags[27]
    assert result.summary().splitlines()[3].startswith("x28 ")
    assert result.flags[3] == "constant; unavailable"
    assert result.to_frame().loc["x4"].drop("flags").isna().all()


def test_rhat_unavailable_for_single_chain():
    result = vsusp.diagnostics(np.random.default_rng(2).normal(size=(1, 2000, 1)))
    assert np.isnan(result.rhat[0]) and result.ess_bulk[0] > 1000
    assert result.flags == ("one chain; R-hat unavailable",)


def test_fit_diagnostics_match_array_diagnostics(horseshoe_fit):
    result = vsusp.diagnostics(horseshoe_fit)
    names = [f"beta[{name}]" for name in horseshoe_fit.feature_names]
    assert result.feature_names == (*names, "intercept", "sigma2")
    stacked = [
        horseshoe_fit.coefficient_draws,
        horseshoe_fit.intercept_draws,
        horseshoe_fit.sigma2_draws,
    ]
    np.testing.assert_allclose(
        result.to_frame().iloc[:, :4], _compute_statistics(np.dstack(stacked))
    )
    assert "tau2" in horseshoe_fit.diagnostics().feature_names


def _compute_statistics(draws):
    return vsusp.diagnostics(draws).to_frame().iloc[:, :4]


def test_fit_diagnostics_cover_top_variables(wide_fit):
    names = wide_fit.diagnostics(most=2).feature_names
    assert names[:4] == ("beta[x78]", "beta[x4322]", "intercept", "sigma2")


@pytest.mark.parametrize(
    ("draws", "names", "message"),
    [
        (np.ones((10, 2)), None, r"\(chain, draw, predictor\)"),
        (np.ones((2, 3, 2)), None, "four draws"),
        (np.full((2, 5, 1), np.nan), None, "finite"),
        (np.full((2, 5, 1), "a"), None, "numbers"),
        ([np.ones((5, 1)), np.ones((6, 1))], None, "same shape"),
        (np.ones((2, 5, 2)), ["a"], "feature_names"),
        (np.ones((2, 5, 2)), ["a", "a"], "feature_names"),
    ],
)
def test_diagnostics_rejects_invalid_draws(draws, names, message):
    with pytest.raises(vsusp.DataError, match=message):
        vsusp.diagnostics(draws, feature_names=names)
