import numpy as np
import pandas as pd
import pytest

import vsusp


@pytest.fixture(scope="package")
def fit_model():
    """`vsusp.fit` with a spike-and-slab prior, a Gaussian likelihood and a seed as defaults."""

    def fit(*data, **options):
        defaults = {"prior": "spike_slab", "likelihood": "gaussian", "n_jobs": 1, "random_state": 0}
        return vsusp.fit(*data, **defaults | options)

    return fit


@pytest.fixture(scope="package")
def clinic_data():
    """Ten rows from each of 30 clinics. Only dose has an effect; z0 to z9 are clinic-level."""
    rng = np.random.default_rng(1)
    clinic = np.repeat(np.arange(30), 10)
    table = pd.DataFrame(rng.normal(size=(30, 10))[clinic]).add_prefix("z")
    table["dose"], table["other"] = rng.normal(size=(2, 300))
    table["clinic"] = [f"c{code:02}" for code in clinic]
    table["y"] = table.dose + 2 * rng.normal(size=30)[clinic] + rng.normal(size=300)
    return table


@pytest.fixture(scope="package")
def clinic_fit(clinic_data, fit_model):
    return fit_model(clinic_data, "y", random_effects="clinic")
