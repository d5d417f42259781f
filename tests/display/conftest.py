import warnings

import numpy as np
import pandas as pd
import pytest

import vsusp

UNSAFE_NAMES = [
    "<img src=x onerror=alert(1)>",
    "=SUM(A1)",
    "$x_1$",
    "</style><script>document.title='ran'</script>",
    "größe рост",
    "\x1b[2J\u202eevil",
    "$\\bad{$",
    '"><b>{{ 7 * 7 }}' + "long" * 40,
]


@pytest.fixture(scope="session")
def quick_fit():
    def fit(*data, **options):
        options = {"draws": 150, "burnin": 100, "chains": 2, "random_state": 1, **options}
        with warnings.catch_warnings(action="ignore", category=vsusp.VsuspWarning):
            return vsusp.fit(*data, n_jobs=1, **options)

    return fit


@pytest.fixture(scope="session")
def table():
    """Signals a, b and c, with b scaled by 1,000; ``copy`` is a near duplicate of a."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(120, 6)), columns=["d", "c", "b", "a", "e", "f"])
    frame["site"] = rng.choice(["north", "south", "west"], 120, p=[0.5, 0.3, 0.2])
    signal = 3 * frame.a - 2 * frame.b + frame.c + 2.5 * (frame.site == "west")
    frame["price"] = 20 + signal + rng.normal(size=120)
    return frame.assign(b=frame.b * 1000, copy=frame.a + 0.3 * rng.normal(size=120))


@pytest.fixture(scope="session")
def fit(quick_fit, table):
    return quick_fit(table, "price", draws=None, chains=4)


@pytest.fixture(scope="session")
def horseshoe_fit(quick_fit, table):
    return quick_fit(table, "price", prior="horseshoe", draws=60)


@pytest.fixture(scope="session")
def unsafe_names_fit(quick_fit):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(80, 8)), columns=UNSAFE_NAMES)
    frame["@level"] = rng.choice(["<i>", "-1+1"], 80)
    signal = frame[UNSAFE_NAMES].to_numpy() @ np.linspace(3, -3, 8) + 4 * (frame["@level"] == "<i>")
    frame["</title><u>"] = signal + 0.2 * rng.normal(size=80)
    frame["<hr>constant"] = 1.0
    return quick_fit(frame, "</title><u>")


@pytest.fixture(scope="session")
def wide_fit(quick_fit):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(60, 5000))
    return quick_fit(X, 3 * X[:, 4321] - 2 * X[:, 77] + 0.5 * rng.normal(size=60), draws=60)


@pytest.fixture(scope="session")
def null_fit(quick_fit):
    rng = np.random.default_rng(3)
    return quick_fit(rng.normal(size=(100, 8)), rng.normal(size=100))
