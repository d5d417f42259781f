import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.special import log_softmax

from vsusp.evaluation.pareto import smooth_tails


@pytest.mark.parametrize("draw_count", [30, 103, 226, 4000])
def test_smoothing_matches_arviz(draw_count):
    sds = np.array([1e-4, 0.1, 1, 3, 10])[:, None]
    log_weights = sds * np.random.default_rng(draw_count).standard_normal((5, draw_count))
    log_weights -= log_weights.max(axis=1, keepdims=True)
    expected, k = array_stats.psislw(-log_weights, axis=-1)
    np.testing.assert_allclose(smooth_tails(log_weights), k, atol=1e-8)
    np.testing.assert_allclose(log_softmax(log_weights, axis=1), expected, atol=1e-8)


def test_degenerate_weights_are_unsmoothed_with_infinite_k():
    log_weights = np.stack([-1000.0 * np.arange(100), -np.arange(100) / 50])
    k = smooth_tails(log_weights)
    assert k[0] == np.inf
    assert k[1] < 0.7
    np.testing.assert_array_equal(log_weights[0], -1000.0 * np.arange(100))
