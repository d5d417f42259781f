import numpy as np
import pandas as pd
import pytest

from vsusp.data.design.build import DataOptions, build_design


@pytest.fixture
def people():
    """Two numeric predictors, a three-level factor and a boolean; y depends on age and site."""
    rng = np.random.default_rng(0)
    n = 60
    table = pd.DataFrame(
        {
            "age": rng.normal(50, 10, n).round(1),
            "income": rng.normal(3000, 900, n).round(2),
            "site": rng.permutation(["Oslo"] * 26 + ["Köln"] * 18 + ["New York"] * 16),
            "smoker": rng.random(n) < 0.4,
        }
    )
    signal = 0.2 * (table.age - 50) + 3 * (table.site == "Köln")
    return table.assign(y=(signal + rng.normal(size=n)).round(3))


@pytest.fixture(scope="session")
def make_design():
    return lambda data, response="y", **options: build_design(
        data, response, DataOptions(**options)
    )


@pytest.fixture(scope="session")
def assert_same_design():
    def assert_designs_equal(actual, expected):
        assert actual.variables.feature_names == expected.variables.feature_names
        np.testing.assert_allclose(actual.X, expected.X, rtol=1e-13)
        np.testing.assert_allclose(actual.outcome.y, expected.outcome.y, rtol=1e-13)

    return assert_designs_equal


@pytest.fixture(scope="session")
def replace_cell():
    def replace_value(table, name, value):
        table = table.astype({name: object})
        table.loc[6, name] = value
        return table

    return replace_value


@pytest.fixture(scope="session")
def compute_cross_products():
    def compute_from_design(design):
        """The weighted, centred [X y]'[X y], with the offset subtracted from y."""
        outcome = design.outcome
        Xy = np.column_stack([design.X, outcome.y - outcome.offset])
        Xy = Xy - np.average(Xy, axis=0, weights=outcome.weights)
        return Xy.T @ (Xy * outcome.weights[:, None])

    return compute_from_design
