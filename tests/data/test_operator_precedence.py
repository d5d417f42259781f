"""Formulas use R's operator precedence; a stored fit keeps the precedence it was fitted with."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vsusp
from vsusp.data.design.build import build_design
from vsusp.data.design.held_out import build_test_design
from vsusp.data.options.data_options import DataOptions

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")

rng = np.random.default_rng(0)
a, b = rng.uniform(0, 6, (2, 60))
s, site = rng.random(60) < 0.5, rng.choice(["a&b", "!c"], 60)
TABLE = pd.DataFrame({"a": a, "b": b, "s": s, "site": site, "y": rng.normal(size=60)})
TABLE["censored"] = censored = rng.random(60) < 0.3


@pytest.mark.parametrize(
    ("term", "name", "expected"),
    [
        ("I(a > 3 & s)", "I((a > 3) & s)", (a > 3) & s),
        ("I((a > 3) & s)", "I((a > 3) & s)", (a > 3) & s),
        ("{s && a > 3}", "s & (a > 3)", (a > 3) & s),
        ("I(a > 3 | b < 2 & s)", "I((a > 3) | (b < 2) & s)", (a > 3) | ((b < 2) & s)),
        ("I(!a > 3 & s)", "I(((a > 3) == 0) & s)", (a <= 3) & s),
        ("I(!(a > 3 & s))", "I(((a > 3) & s) == 0)", ~((a > 3) & s)),
        ("I(site != '!c' & s)", "I((site != '!c') & s)", (site == "a&b") & s),
        ("I((a + b)^2)", "I((a + b) ** 2)", (a + b) ** 2),
        ("log((a / b)^2)", "log((a / b) ** 2)", np.log((a / b) ** 2)),
        ("I(-a^2+b)", "I(-a ^ 2 + b)", b - a**2),
    ],
)
def test_terms_have_r_precedence(term, name, expected):
    design = build_design(TABLE, None, DataOptions(formula=f"y ~ {term}"))
    assert design.variables.names == (name,)
    np.testing.assert_allclose(design.X[:, 0], expected)


def test_response_and_offset_have_r_precedence_after_loading(tmp_path):
    formula = "Surv(b, y > 0 & !censored) ~ a + I(a > 2 & s) + offset(-(a / 9 + s)^2)"
    fit = vsusp.fit(TABLE, formula=formula, draws=10, burnin=10, random_state=0)
    fit.save(tmp_path / "fit.nc")
    for source in fit, vsusp.load(tmp_path / "fit.nc"):
        design = build_test_design(source.design.encoder, TABLE)
        np.testing.assert_array_equal(design.outcome.y[:, 1], (TABLE["y"] > 0) & ~censored)
        np.testing.assert_allclose(design.outcome.offset, -((a / 9 + s) ** 2))
        np.testing.assert_array_equal(design.X[:, 1], (a > 2) & s)


@pytest.mark.parametrize("is_resaved", [False, True])
def test_released_fit_keeps_python_precedence(is_resaved, tmp_path):
    """vsusp 2.0.0 saved the fixture, a fit of this formula to `TABLE`. Never write it again.

    ``y + (y > 2 & censored) ~ I(a > 3 & s) + I((a + b)^2) + offset((a / 9 + (b > 3 | s))^2)``
    """
    fit = vsusp.load(Path(__file__).parents[1] / "storage/version_2/operator_precedence.nc")
    if is_resaved:
        fit.save(tmp_path / "fit.nc")
        fit = vsusp.load(tmp_path / "fit.nc")
    X, offset = np.column_stack([a > s, a + b**2]), a / 9 + (b > 1)
    design = build_test_design(fit.design.encoder, TABLE)
    np.testing.assert_allclose(design.X, X)
    np.testing.assert_allclose(design.outcome.offset, offset)
    np.testing.assert_allclose(design.outcome.y, TABLE["y"] + (TABLE["y"] > censored))
    expected = fit.intercept + X @ fit.coefficients + offset
    np.testing.assert_allclose(fit.predict(TABLE).mean, expected)
