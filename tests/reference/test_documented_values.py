"""The values that the documentation of the R package VsusP prints for fixed inputs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import vsusp

ROW = np.array([0.01, 0.02, 0.03, 0.3, 0.31, 10, 11])
DRAWS = np.array([ROW, -ROW])
SPIKE_SLAB_DRAWS = [[1, 0, 0], [2, 0, 0], [0, -1, 0], [0, 0, 0]]
X = np.array([[-2, 0], [-1, 1], [0, -1], [1, 0], [2, 1], [0, -1]])
Y = np.array([-3, -1, 0, 1, 3, 0.5])
DOCUMENTED_MEAN = np.array([1.26492510, 0.05655154])


@pytest.mark.parametrize("small_set", ["legacy", "refine"])
def test_s2m_threshold_path(small_set):
    path = vsusp.s2m(DRAWS, [0.1, 0.5], small_set=small_set)
    assert path.counts.tolist() == [4, 2]
    assert path.mode_proportion.tolist() == [1, 1]
    assert_allclose(path.jaccard_previous, [np.nan, 0.5])
    assert path.select(1).selected_names == ("x7", "x6")


def test_s2m_kmeans_matches_exact_path():
    path = vsusp.s2m(DRAWS, [0.1, 0.5], clustering="kmeans", random_state=1)
    assert path.counts.tolist() == [4, 2]


def test_select_fixed_count():
    assert vsusp.select(DRAWS, 2).selected.tolist() == [6, 5]
    assert vsusp.select(DRAWS, 0).selected.tolist() == []


def test_s2m_splits_final_pair_only_with_refine():
    pair = [[0, 0.125, 10]]
    assert vsusp.s2m(pair, [0.1]).counts.tolist() == [1]
    assert vsusp.s2m(pair, [0.1, 0.125], small_set="refine").counts.tolist() == [2, 1]


def test_savs_documented_values():
    assert vsusp.savs(np.eye(2), [0.1, -0.1]).selected.tolist() == []
    assert_allclose(vsusp.savs(np.eye(2), [2, 0]).coefficients, [1.75, 0])
    assert vsusp.savs(X, DOCUMENTED_MEAN).selected.tolist() == [0]


@pytest.mark.parametrize(
    ("penalty", "count", "mse"),
    [
        (0, 2, 0),
        (0.01, 1, 0.002088125),
        (0.1, 1, 0.003016229),
        (1, 1, 0.095826670),
        (10, 0, 2.692702372),
    ],
)
def test_dss_documented_values(penalty, count, mse):
    result = vsusp.dss(X, DOCUMENTED_MEAN, penalty)
    assert result.converged
    assert result.selected.tolist() == list(range(count))
    # The mean is printed to eight decimals, which moves the error by up to 2e-8.
    assert result.diagnostics["mse"] == pytest.approx(mse, abs=3e-8)


def test_spike_slab_documented_values():
    result = vsusp.spike_slab(SPIKE_SLAB_DRAWS)
    assert result.inclusion_probability.tolist() == [0.5, 0.25, 0]
    assert result.mpm.tolist() == result.hppm.tolist() == [0]
    assert vsusp.two_means(SPIKE_SLAB_DRAWS).selected.tolist() == [0]
    assert vsusp.s2m(SPIKE_SLAB_DRAWS, [0.1, 0.5], zero_draws="empty").counts.tolist() == [1, 1]


def test_ridge_example_within_monte_carlo_error():
    fit = vsusp.fit_ridge(X, Y, draws=10_000, chains=2, random_state=8, n_jobs=1)
    documented_sd = np.array([0.2796437, 0.4312693])
    assert (np.abs(fit.coefficients - DOCUMENTED_MEAN) < 4 * documented_sd / np.sqrt(2000)).all()
    assert_allclose(fit.pooled_draws().std(axis=0), documented_sd, rtol=0.1)
    mean, observation = (fit.predict(X[:2], include_noise=noise) for noise in (False, True))
    assert (mean.kind, observation.kind, mean.interval) == ("mean", "observation", 0.95)
    assert_allclose(mean.mean, [-2.444100, -1.122624], atol=0.06)
    assert_allclose(observation.mean, mean.mean)
