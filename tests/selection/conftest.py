import numpy as np
import pytest

import vsusp
from validation.study import fit_quietly


@pytest.fixture(scope="session")
def quick_fit():
    def fit(X, y, **options):
        return fit_quietly(
            X, y, **{"draws": 300, "burnin": 150, "chains": 2, "random_state": 1, **options}
        )

    return fit


@pytest.fixture(scope="session")
def base_data():
    rng = np.random.default_rng(11)
    X = rng.standard_normal((100, 8))
    return X, X[:, :3] @ [2, -1.5, 1] + rng.standard_normal(100)


@pytest.fixture(scope="session")
def base_fit(quick_fit, base_data):
    return quick_fit(*base_data)


@pytest.fixture(scope="session")
def make_inclusion_fit():
    """Factory of fits in which variable j is included in the first frequencies[j] of the draws."""

    def make_fit(frequencies, **data):
        is_included = np.arange(1000)[:, None] < 1000 * np.array(frequencies) - 0.5
        return vsusp.from_draws(is_included * np.linspace(1, 2, 1000)[:, None], **data)

    return make_fit
