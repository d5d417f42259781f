import contextlib
import json
import pickle

import formulaic
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import sparse

from vsusp import DataError, OptionError, VsuspError
from vsusp.data.design.held_out import build_test_design
from vsusp.likelihoods import Logistic
from vsusp.storage.schema import ENCODER

RHS_FORMULAS = [
    "age * site",
    "site + site:age",
    "age:site",
    "site * smoker * income",
    "site / age",
    "(age + income + site)**2 - age:income",
    "np.log(income) + I(age**2) + {age / income}",
    "scale(age):center(income)",
    "poly(age, 3) * site",
    "bs(age, df=5) + income",
]


def scale_and_add_intercept(X):
    return np.column_stack([np.ones(len(X)), X / np.abs(X).max(axis=0)])


@pytest.mark.parametrize("rhs", RHS_FORMULAS)
def test_terms_span_formulaic_column_space(make_design, people, rhs):
    actual = scale_and_add_intercept(make_design(people, formula=rhs).X)
    expected = scale_and_add_intercept(
        np.asarray(formulaic.model_matrix(rhs, people), float)[:, 1:]
    )
    assert actual.shape == expected.shape
    rank = np.linalg.matrix_rank
    assert rank(actual) == rank(np.hstack([actual, expected]), tol=1e-9) == actual.shape[1]


@pytest.mark.parametrize(
    "rhs", [*RHS_FORMULAS, "cr(age, df=4)", "scale(log(age)) + bs(age, knots=[45, 55])"]
)
def test_formula_encoding_survives_serialization(make_design, people, rhs):
    design = make_design(people, None, formula=f"y ~ {rhs}")
    stored = ENCODER.read(
        json.loads(json.dumps(ENCODER.write(design.encoder, None, None))), None, {}
    )
    for encoder in design.encoder, stored, pickle.loads(pickle.dumps(design.encoder)):
        np.testing.assert_allclose(encoder.encode(people.iloc[[7]]), design.X[[7]], atol=1e-12)
        assert encoder.variables.feature_names == design.variables.feature_names
    assert np.isfinite(stored.encode(people.assign(age=120))).all()


def test_term_is_one_variable_with_parents(make_design, people):
    variables = make_design(
        people, formula="age * site + poly(income, 2)", always="age:site"
    ).variables
    assert variables.names == ("age", "site", "poly(income, 2)", "age:site")
    assert variables.sizes.tolist() == [1, 2, 2, 2]
    assert variables.parents == {"age:site": ("age", "site")}
    assert variables.always.tolist() == [False, False, False, True]


def test_dot_expands_to_columns_without_role(make_design, people):
    table = people.assign(id=[f"P{k}" for k in range(60)], w=1.0)
    design = make_design(table, None, formula="log(income) ~ . - smoker", weights="w", exclude="y")
    assert design.variables.names == ("age", "site")
    np.testing.assert_allclose(design.outcome.y, np.log(people.income))
    np.testing.assert_allclose(
        build_test_design(design.encoder, people).outcome.y, design.outcome.y
    )


def test_quoted_names_and_r_syntax(make_design, people):
    table = people.rename(columns={"age": "age.years", "income": "a+b ~", "y": "the y"})
    table["ward"] = [1, 2, 3] * 20
    formula = "`the y` ~ . + log(`a+b ~`) + I(2 * age.years^2) + factor(ward) + I(site == 'Oslo')"
    design = make_design(table, None, formula=formula)
    columns = dict(zip(design.variables.feature_names, design.X.T, strict=True))
    np.testing.assert_allclose(columns["log(`a+b ~`)"], np.log(people.income))
    np.testing.assert_allclose(columns["I(2 * age.years ^ 2)"], 2 * people.age**2)
    assert np.array_equal(columns["I(site == 'Oslo')"], people.site == "Oslo")
    assert {"a+b ~", "ward[2]", "ward[3]"} < set(columns)


def test_survival_response_and_offset_terms(make_design, people):
    design = make_design(people, None, formula="Surv(age, smoker) ~ . + offset(log(income))")
    assert design.outcome.names == ("age", "smoker")
    assert design.variables.names == ("site", "y")
    np.testing.assert_allclose(design.outcome.offset, np.log(people.income))
    np.testing.assert_allclose(design.encoder.compute_offset(people[:2]), design.outcome.offset[:2])


def test_formula_preserves_sparsity(make_design):
    X = sparse.random_array((40, 5), density=0.5, random_state=0).toarray()
    design = make_design(sparse.csr_array(X), np.arange(40), formula=". + x1:x2")
    assert np.array_equal(design.X.toarray(), np.column_stack([X, X[:, 0] * X[:, 1]]))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ agee", "Did you mean 'age'"),
        ("y ~ lg(age)", "Did you mean 'log'"),
        ("y ~ log(age - 50)", "not finite in row 2, where age is 48.7"),
        ("log(y) ~ age", "not finite in row"),
        ("y ~ log(site)", "holds categories"),
        ("y ~ age - 1", "always has an intercept"),
        ("y ~ age + y", "also among"),
        ("y ~ age +", "Cannot read"),
        ("y ~ `age", "backtick"),
        ("y ~ poly(floor(age / 25), 3)", "degree 3 needs 4 distinct values, and there are 2"),
        ("y ~ bs(age, knots=[5])", "knots must lie between"),
        ("y ~ C(site, Sum)", r"C\(column, Treatment"),
        ("y ~ C(site, Treatment('Olso'))", "Did you mean 'Oslo'"),
        ("Surv(age) ~ site", r"Write Surv\(time, event\)"),
        ("y ~ 1", "no predictors"),
        ("scale(y) ~ age", "response cannot be"),
        ("y ~ poly(age, 1000000000)", "from 1 to 50"),
        ("y ~ (age + income + site)**1000000000", "expands to over"),
        ("y ~ I(age * 9**9**9**9)", "not finite"),
    ],
)
def test_invalid_formula_error_names_cause(make_design, people, formula, message):
    with pytest.raises((DataError, OptionError), match=message):
        make_design(people, None, formula=formula)


@pytest.mark.parametrize(
    "template",
    [
        "open({path!r}, 'w')",
        "I(__import__('pathlib').Path({path!r}).touch())",
        "np.save({path!r}, age)",
        "I(age.tofile({path!r}))",
        "I([open({path!r}, 'w') for _ in age])",
        "I((lambda: open({path!r}, 'w'))())",
        "poly(age, degree=open({path!r}, 'w'))",
    ],
)
def test_formula_does_not_execute_code(make_design, people, tmp_path, template):
    code = template.format(path=str(tmp_path / "touched"))
    for formula in f"y ~ {code}", f"{code} ~ age", f"y ~ age + offset({code})":
        with pytest.raises(OptionError):
            make_design(people, None, formula=formula)
    stored = ENCODER.write(make_design(people, formula="log(age)").encoder, None, None)
    stored["terms"] |= {"terms": [[code]], "widths": {code: 1}}
    with pytest.raises(OptionError):
        ENCODER.read(stored, None, {})
    assert not list(tmp_path.iterdir())


ATOMS = st.sampled_from(["age", "site", "smoker", "`income`", ".", "1", "2", "0", "'Oslo'", "y"])
FORMULAS = st.recursive(
    ATOMS,
    lambda inner: (
        st.builds(
            "{}{}{}".format, inner, st.sampled_from([*"+-*:/^|~,>`", "**", "==", " %in% "]), inner
        )
        | st.builds(
            "{}({})".format,
            st.sampled_from(["", "I", "C", "log", "poly", "bs", "cr", "scale", "offset"]),
            inner,
        )
    ),
    max_leaves=5,
)


@settings(
    max_examples=300,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(rhs=FORMULAS)
@pytest.mark.filterwarnings("error")
def test_arbitrary_formula_gives_design_or_vsusp_error(make_design, people, rhs):
    design = None
    with contextlib.suppress(VsuspError):
        design = make_design(people, None, formula=f"y ~ {rhs}")
    if design is not None:
        assert design.X.shape == (60, len(design.variables.feature_names))
        np.testing.assert_allclose(design.encoder.encode(people[:5]), design.X[:5], atol=1e-12)


def test_polynomial_requires_more_distinct_values_than_degree(make_design, people):
    table = people.assign(dose=[0.1, 0.2, 0.3] * 20)
    assert make_design(table, formula="poly(dose, 2)").n_columns == 2
    with pytest.raises(DataError, match="there are 3"):
        make_design(table, formula="poly(dose, 3)")


@pytest.mark.parametrize("clip", [np.maximum, np.minimum])
def test_spline_is_continuous_with_ties_at_boundary(make_design, people, clip):
    design = make_design(people.assign(age=clip(people.age, 50)), formula="bs(age, df=5)")
    basis = design.encoder.encode({"age": [50 - 1e-6, 50, 50 + 1e-6]})
    assert np.ptp(basis, axis=0).max() < 1e-4
    assert np.linalg.matrix_rank(scale_and_add_intercept(design.X)) == 6


def test_cbind_response_is_successes_and_failures(make_design, people):
    table = people.assign(won=np.arange(60) % 4, lost=np.arange(60) % 7 + 1)
    design = make_design(table, None, formula="cbind(won, lost) ~ .")
    assert np.array_equal(design.outcome.y.T, [table.won, table.won + table.lost])
    assert "lost" not in design.variables.names
    assert "'won' out of 'won + lost'" in Logistic().describe(Logistic().prepare(design.outcome))
    with pytest.raises(DataError, match=r"cbind\(won, lost\)"):
        Logistic().prepare(make_design(table, None, formula="won + lost ~ age").outcome)


@pytest.mark.parametrize(
    "term",
    [
        "C(site, Treatment('Köln'))",
        'C(site, contr.treatment(base="Köln"))',
        "relevel(as.factor(site), ref = 'Köln')",
    ],
)
def test_formula_sets_reference_level(make_design, people, term):
    assert make_design(people, formula=term).variables.feature_names == (
        "site[New York]",
        "site[Oslo]",
    )


def test_formula_accepts_python_keywords_as_column_names(make_design, people):
    table = people.set_axis(["lambda", "in.come", "class", "if", "yield"], axis=1)
    design = make_design(
        table, None, formula="yield ~ . - if - lambda + log(lambda) + sqrt(in.come)"
    )
    assert design.variables.names[:2] == ("in.come", "class")
    np.testing.assert_allclose(design.X[:, -2:].T, [np.log(people.age), np.sqrt(people.income)])
