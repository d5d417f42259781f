"""Default results on tall tables with a large factor, and on separable classes."""

import numpy as np
import pandas as pd
import pytest

import vsusp

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")
SAMPLING = {"random_state": 0, "n_jobs": 1}


def test_background_does_not_absorb_strong_effects_beside_a_large_factor():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(3000, 12))).add_prefix("x")
    codes = rng.integers(51, size=3000)
    y = table @ np.linspace(0.25, 0, 12) + 0.15 * rng.normal(size=51)[codes] + rng.normal(size=3000)
    fit = vsusp.fit(table.assign(state=pd.Categorical(codes)), y, **SAMPLING)
    assert fit.posterior.by_variable["inclusion"][0] > 0.99


def test_compact_follows_the_fit_when_classes_separate():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(330, 200)), np.arange(330) % 7 == 0
    X[:, :3] += 12 * y[:, None]
    fit = vsusp.fit(X[:130], y[:130], draws=200, **SAMPLING)
    selection = fit.select("compact")
    assert selection.count and set(selection.selected_names) <= {"x1", "x2", "x3"}
    predicted = selection.predict(X[130:]).mean
    assert -np.mean(np.log(np.where(y[130:], predicted, 1 - predicted))) < 0.05
