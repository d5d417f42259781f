import numpy as np
import pytest


@pytest.fixture
def correlated_data():
    """AR(1) columns with correlation 0.9, more of them than the sampler collapses at once."""
    rng = np.random.default_rng(3)
    X = rng.standard_normal((40, 16))
    for j in range(1, 16):
        X[:, j] = 0.9 * X[:, j - 1] + np.sqrt(0.19) * X[:, j]
    return X, 1.2 * X[:, 2] - 0.8 * X[:, 11] + rng.standard_normal(40)


@pytest.fixture
def wide_data():
    rng = np.random.default_rng(4)
    X = rng.standard_normal((50, 300))
    X[:, 1] = X[:, 0] + 0.3 * X[:, 1]
    return X, 2 * X[:, 0] - 1.5 * X[:, 7] + rng.standard_normal(50)
