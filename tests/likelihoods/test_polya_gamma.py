import numpy as np
import pytest

from vsusp.likelihoods.tools import polya_gamma as module
from vsusp.likelihoods.tools.polya_gamma import draw_polya_gamma

DRAW_COUNT = 100_000


def log_cosh(x):
    return x + np.log1p(np.exp(-2 * x)) - np.log(2)


def compute_max_z_score(draws, shape, tilt):
    """Return the largest |z| of the empirical Laplace transform against the exact one."""
    # The evaluation points span the scale of the distribution.
    s = np.array([0.03, 0.3, 1.0])[:, None] / draws.std()
    s = np.minimum(s, 300 / draws.mean())
    log_exact = shape * (log_cosh(abs(tilt) / 2) - log_cosh(np.sqrt(tilt**2 + 2 * s) / 2))
    ratios = np.exp(-s * draws - log_exact)
    return np.max(np.abs(ratios.mean(axis=1) - 1) / ratios.std(axis=1)) * np.sqrt(len(draws))


def draw_sample(shape, tilt, seed=0):
    shapes, tilts = np.full(DRAW_COUNT, float(shape)), np.full(DRAW_COUNT, float(tilt))
    return draw_polya_gamma(shapes, tilts, np.random.default_rng(seed))


@pytest.mark.parametrize("shape", [0.05, 1, 2.7, 30, 60, 1e5])
@pytest.mark.parametrize("tilt", [0, -2, 9, 2000])
def test_polya_gamma_matches_laplace_transform(shape, tilt):
    assert compute_max_z_score(draw_sample(shape, tilt), shape, tilt) < 4


def test_laplace_transform_detects_one_percent_shape_error():
    assert compute_max_z_score(draw_sample(2.7 * 1.01, 0), 2.7, 0) > 4


def test_thinning_matches_levy_density_within_envelope():
    x = np.geomspace(1e-4, 30, 300)
    k = np.arange(1, 400)[:, None]
    series = np.exp(-2 * np.pi**2 * k * (k - 1) * x).sum(axis=0)
    density_ratio = (series - 1 / np.sqrt(8 * np.pi * x)) / np.sqrt(x)
    assert 0 < density_ratio.min() < density_ratio.max() < module.ENVELOPE
    for sqrt_x, threshold in zip(np.sqrt(x), density_ratio, strict=True):
        assert module._is_jump_accepted.py_func(sqrt_x, threshold - 1e-8)
        assert not module._is_jump_accepted.py_func(sqrt_x, threshold + 1e-8)


def test_polya_gamma_terminates_on_nonfinite_tilt():
    draws = draw_polya_gamma(np.ones(2), np.array([np.nan, np.inf]), np.random.default_rng(0))
    assert np.isnan(draws[0])
