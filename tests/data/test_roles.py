"""The response, weights, offset and split."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import vsusp
from vsusp import DataError, VsuspWarning
from vsusp.data.design.held_out import build_test_design

SHORT_RUN = {"draws": 200, "burnin": 100, "chains": 2, "n_jobs": 1, "random_state": 0}
pytestmark = pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")


def test_missing_response_is_equivalent_to_dropped_row(people):
    table = people.copy()
    table.loc[[2, 9], ["y", "age", "site"]] = [np.nan, np.nan, "Paris"]
    with pytest.warns(VsuspWarning, match="Left out 2 rows with no value of 'y'") as caught:
        fit = vsusp.fit(table, "y", **SHORT_RUN)
    assert caught[0].filename == __file__
    expected = vsusp.fit(people.drop([2, 9]), "y", **SHORT_RUN)
    assert np.array_equal(fit.coefficient_draws, expected.coefficient_draws)
    assert fit.design.outcome.rows[:3].tolist() == [1, 2, 4]


@pytest.mark.parametrize("role", ["response", "weights", "offset"])
def test_mismatched_indexes_raise(make_design, people, role):
    arguments = {"response": "y", role: people.income[::-1].rename("other")}
    with pytest.raises(DataError, match=f"indexes of the data and the {role} disagree"):
        make_design(people, **arguments)


def test_response_column_is_excluded_from_predictors(make_design, assert_same_design, people):
    assert_same_design(make_design(people, people.y), make_design(people))
    assert_same_design(make_design(people, people[["y"]]), make_design(people))
    assert "both named 'y'" in make_design(people, people.y + np.arange(60)).notes[0]


@pytest.mark.parametrize(
    ("name", "transform"),
    [("y", np.exp), ("y", np.negative), ("y", lambda y: y > 0), ("site", lambda x: x == "Köln")],
)
def test_source_of_derived_response_is_excluded_from_predictors(
    make_design, people, name, transform
):
    design = make_design(people, transform(people[name]))
    assert name not in design.variables.names and "computed from it" in design.notes[0]
    assert name not in make_design(people, transform(people[name]), formula="~ .").variables.names


def test_categorical_response_keeps_training_coding(make_design, people):
    table = people.assign(y=np.where(people.y > 1, "yes", "no"))
    design = make_design(table)
    assert design.outcome.labels == ("no", "yes")
    assert build_test_design(design.encoder, table[table.y == "yes"]).outcome.y.all()
    with pytest.raises(DataError, match="'maybe'"):
        build_test_design(design.encoder, table.assign(y="maybe"))
    pair = make_design(people, ("age", "smoker")).outcome
    assert (pair.names, pair.labels, pair.y.shape) == (("age", "smoker"), (False, True), (60, 2))


@pytest.mark.parametrize("labels", [(True, False), ("T", "F"), ("Train", "test"), (1, 0)])
def test_split_column_defines_held_out_rows(make_design, assert_same_design, people, labels):
    design = make_design(people.assign(part=[labels[0]] * 40 + [labels[1]] * 20), split="part")
    assert_same_design(design, make_design(people[:40]))
    assert_same_design(design.held_out, build_test_design(design.encoder, people[40:]))
    assert design.subset([0, 1]).held_out is None


def test_weights_and_offset_columns_are_not_predictors(make_design, people):
    table = people.assign(w=[0.0, 2.0] + [1.0] * 58)
    design = make_design(table, weights="w", offset="income")
    assert design.variables.names == ("age", "site", "smoker")
    assert design.notes == ("Left out 1 row of weight zero.",)
    assert design.outcome.weights[0] == 2
    assert np.array_equal(design.outcome.offset, people.income[1:])
    assert np.array_equal(design.encoder.compute_offset(people), people.income)


def test_polars_response_aligns_by_index_with_sorted_labels(make_design, people):
    series = pl.Series("answer", ["yes", "no"] * 30, dtype=pl.Categorical)
    for response in series, series.to_frame():
        outcome = make_design(people[::-1], response).outcome
        assert (outcome.names, outcome.labels, outcome.y[0]) == (("answer",), ("no", "yes"), 1)


@pytest.mark.parametrize("input_format", ["structured", "timedelta", "text", "formula"])
def test_survival_response_input_formats(make_design, people, input_format):
    X, days = people[["income"]].set_axis(range(100, 160)), people.age.to_numpy()
    died, duration = people.smoker.to_numpy(), pd.to_timedelta(days, unit="D")
    design = {
        "structured": lambda: make_design(X, np.rec.fromarrays([died, days], names="event,time")),
        "timedelta": lambda: make_design(X.assign(t=duration, e=died), ("t", "e")),
        "text": lambda: make_design(X.assign(t=duration.astype(str), e=died), ("t", "e")),
        "formula": lambda: make_design(
            X.assign(t=duration, status=np.where(died, 2, np.arange(60) % 2)),
            None,
            formula="Surv(t, status == 2) ~ .",
        ),
    }[input_format]()
    np.testing.assert_allclose(design.outcome.y, np.column_stack([days, died]))
    assert design.variables.names == ("income",)
