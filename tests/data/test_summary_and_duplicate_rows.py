"""Detection of summary rows and duplicate rows."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

NUMERIC_COLUMNS = ["age", "income", "y"]


def append_summary_rows(table, statistics, label=None, decimals=None):
    rows = table[NUMERIC_COLUMNS].agg(statistics)
    rows = rows if decimals is None else rows.round(decimals)
    return pd.concat([table, rows.assign(site=label)], ignore_index=True)


@pytest.mark.parametrize("suffix", [None, ".csv", ".xlsx"])
@pytest.mark.parametrize(
    ("statistics", "label", "decimals"),
    [
        (["sum"], None, None),
        (["sum"], "Total (n=60)", 0),
        (["sum"], "Gesamt", 2),
        (["mean"], "All", 2),
        (["std"], "SD", 2),
        (["mean", "std"], ["Mittel", "SD"], 2),
        (["count", "mean", "std", "min", "median", "max"], None, None),
    ],
)
def test_summary_rows_are_detected_from_values(
    make_design, assert_same_design, people, tmp_path, suffix, statistics, label, decimals
):
    data = table = append_summary_rows(people, statistics, label, decimals)
    if suffix:
        data = tmp_path / f"a{suffix}"
        (table.to_csv if suffix == ".csv" else table.to_excel)(data, index=False)
    design = make_design(data)
    assert_same_design(design, make_design(people))
    assert design.notes[0].startswith("Left out row") and " 61" in design.notes[0]


def test_summary_row_with_text_label_and_external_response_is_dropped(
    make_design, assert_same_design, people
):
    table = append_summary_rows(people, ["sum"]).astype({"age": object})
    table.loc[60, "age"] = "Gesamt"
    assert_same_design(
        make_design(table.drop(columns="y"), table.y, weights=np.ones(61)), make_design(people)
    )


def test_total_row_in_count_array_is_dropped_unless_keep_rows(make_design):
    X = np.random.default_rng(0).integers(0, 3, (50, 400))
    X, y = np.vstack([X, X.sum(axis=0)]), np.arange(51)
    assert len(make_design(X, y).outcome) == 50
    assert len(make_design(X, y, keep_rows=True).outcome) == 51


@pytest.mark.parametrize("column_count", [1, 2, 3, 30])
def test_summary_and_duplicate_detection_has_no_false_positives(make_design, column_count):
    rng = np.random.default_rng(column_count)
    for n in [8, 15, 40, 200] * 15:
        shape = n, column_count
        for X in (
            rng.normal(size=shape).round(1),
            rng.integers(1, 6, shape),
            rng.binomial(2, 0.05, shape) + np.eye(*shape),
            rng.lognormal(1, 1.5, shape).round(),
        ):
            y = X[:, 0] + rng.logistic(size=n) > X[:, 0].mean()
            assert len(make_design(X, y, missing_values=[]).outcome) == n


def test_factorial_center_point_is_retained(make_design):
    X = np.array([*itertools.product([100.5, 200.0], repeat=5), [150.25] * 5])
    assert len(make_design(X, np.arange(33)).outcome) == 33


@pytest.mark.parametrize("convert", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("duplicates", [range(100), [3, 3, 70]])
@pytest.mark.parametrize("is_binary", [False, True])
def test_duplicate_rows_are_dropped(make_design, convert, duplicates, is_binary):
    rng = np.random.default_rng(0)
    X, y, rows = rng.normal(size=(100, 100)), rng.normal(size=100), [*range(100), *duplicates]
    y = y > 0 if is_binary else y
    design = make_design(convert(X[rows]), y[rows])
    assert np.array_equal(sparse.csc_array(design.X).toarray(), X)
    assert np.array_equal(design.outcome.y, y)
    assert f"Left out {len(duplicates)} rows that repeat" in design.notes[0]
    assert len(make_design(convert(X[rows]), y[rows], keep_rows=True).outcome) == len(rows)


def test_duplicated_table_retains_replicates(make_design, assert_same_design):
    table = pd.DataFrame({"dose": [1, 2, 4] * 10, "y": np.random.default_rng(0).normal(size=30)})
    assert_same_design(make_design(pd.concat([table, table])), make_design(table))


def test_chance_ties_and_repeated_measures_are_retained(make_design, people):
    rng = np.random.default_rng(0)
    assert len(make_design(rng.integers(0, 3, (500, 4)), rng.integers(0, 2, 500)).outcome) == 500
    visits = np.repeat(rng.normal(size=(50, 10)), 4, axis=0)
    assert len(make_design(visits, rng.poisson(1, 200)).outcome) == 200


def test_identifier_is_detected_in_duplicated_table(make_design, assert_same_design, people):
    table = people.assign(id=[f"{1000 + row}X" for row in range(60)])
    assert_same_design(make_design(table), make_design(people))
    table = people.assign(id=[f"P{row}" for row in range(60)])
    assert_same_design(make_design(pd.concat([table, table])), make_design(people))


def test_rounded_mean_and_single_column_sum_are_dropped(make_design, assert_same_design, people):
    table = people[["age", "y"]].assign(visits=np.arange(60) % 7, smoker=1 * people.smoker)
    for summary_row in table.mean().round(1), table[["y"]].sum():
        assert_same_design(
            make_design(pd.concat([table, summary_row.to_frame().T])), make_design(table)
        )
