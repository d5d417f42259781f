"""A design's typed terms, and the inputs that it keeps."""

import attrs
import numpy as np
import pandas as pd
import pytest

from vsusp.data.design.build import DataOptions, build_design
from vsusp.storage.input_recovery import recover_inputs

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": RNG.uniform(1, 9, 90),
        "z": RNG.normal(size=90),
        "flag": RNG.integers(2, size=90),
        "site": RNG.choice(list("abc"), 90),
        "y": RNG.normal(size=90),
    }
)
FORMULA = "y ~ z + site + bs(x, df=4) + flag:site + z:site"


@pytest.fixture(scope="module")
def design():
    return build_design(TABLE, None, DataOptions(formula=FORMULA))


def describe_terms(design):
    return {x.name: (x.kind, x.inputs, x.prior_covariance, x.parents) for x in design.encoder.terms}


def test_formula_terms_are_typed(design):
    assert describe_terms(design) == {
        "z": ("linear", ("z",), "isotropic", ()),
        "site": ("factor", ("site",), "exchangeable", ()),
        "bs(x, df=4)": ("transform", ("x",), "isotropic", ()),
        "flag:site": ("interaction", ("flag", "site"), "exchangeable", ("site",)),
        "z:site": ("interaction", ("z", "site"), "isotropic", ("z", "site")),
    }


def test_table_and_dot_formula_give_same_terms():
    plain = build_design(TABLE, "y")
    formula = build_design(TABLE, None, DataOptions(formula="y ~ ."))
    assert describe_terms(plain) == describe_terms(formula)
    np.testing.assert_array_equal(plain.X, formula.X)


def test_design_keeps_only_inputs_that_are_not_columns(design):
    assert design.inputs.shape == (90, 3)
    for name in ("x", "z", "flag"):
        np.testing.assert_array_equal(
            design.subset(slice(5, 20)).get_input(name), TABLE[name][5:20]
        )


def test_numeric_matrix_has_no_term_objects_or_second_copy():
    design = build_design(TABLE[["x", "z"]].to_numpy(), TABLE.y.to_numpy())
    assert design.inputs is None and not design.encoder.terms.derived


def test_old_formats_recover_inputs_and_prior_covariances(design):
    formula = attrs.evolve(design.encoder.fitted_formula, binary_parts=())
    encoder = attrs.evolve(design.encoder, fitted_formula=formula)
    recovered = recover_inputs(design.replace(encoder=encoder, inputs=None))
    assert describe_terms(recovered) == describe_terms(design)
    np.testing.assert_allclose(recovered.get_input("x"), TABLE.x, atol=0.01)
