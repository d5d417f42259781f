import numpy as np
import pandas as pd
import pytest

import vsusp

UNSAFE_NAMES = ["a+b", "größe", "<b>", "=SUM(A1)", "27481", "a/b\n"]


@pytest.fixture(scope="session")
def unsafe_names_table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, len(UNSAFE_NAMES))), columns=UNSAFE_NAMES)
    frame["site"] = rng.choice(["北", "south", "west"], 60)
    frame["y"] = 2 * frame["a+b"] + 3 * (frame["site"] == "北") + rng.normal(size=60)
    frame["w"] = rng.uniform(0.5, 2, 60)
    frame["train"] = np.arange(60) < 45
    return frame


@pytest.fixture(scope="session")
def unsafe_names_fit(unsafe_names_table):
    with pytest.warns(vsusp.ConvergenceWarning):
        return vsusp.fit(
            unsafe_names_table, "y", weights="w", split="train", always=["27481"],
            expected_signals=2, draws=50, burnin=50, chains=2, n_jobs=1, random_state=1,
        )  # fmt: skip
