"""Table types, column names, and encoding of new rows consistently with the training rows."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import vsusp
from vsusp import DataError, OptionError
from vsusp.data.design.held_out import build_test_design
from vsusp.storage.schema import ENCODER

SHORT_RUN = {"draws": 200, "burnin": 100, "chains": 2, "n_jobs": 1, "random_state": 0}
pytestmark = pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table.convert_dtypes(),
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
        lambda table: table.astype({"site": "category"}),
        lambda table: table.astype(object),
        lambda table: table.astype(str),
        lambda table: table.to_dict("list"),
        lambda table: table.to_dict("records"),
        lambda table: table.to_records(index=False),
        pl.from_pandas,
        lambda table: pl.from_pandas(table).lazy().cast({"site": pl.Categorical}),
    ],
)
def test_table_types_give_same_design(make_design, assert_same_design, people, convert):
    assert_same_design(make_design(convert(people)), make_design(people))
    assert np.array_equal(
        make_design(people).encoder.encode(convert(people)), make_design(people).X
    )


def test_prediction_matches_columns_by_name(people):
    fit = vsusp.fit(people, "y", **SHORT_RUN)
    batch = fit.predict(people).mean
    shuffled = people[people.columns[::-1]].assign(extra="text").drop(columns="y")
    np.testing.assert_allclose(fit.predict(shuffled).mean, batch)
    for row in people.iloc[[5]], people.iloc[5], people.iloc[5].to_dict():
        np.testing.assert_allclose(fit.predict(row).mean, batch[[5]])
    one_level = people.site == "Köln"
    np.testing.assert_allclose(fit.predict(people[one_level]).mean, batch[one_level])


@pytest.mark.parametrize(
    ("modify", "message"),
    [
        (lambda table: table.drop(columns="income"), "no column 'income'"),
        (lambda table: table.assign(site="n/a"), r"missing or infinite values in 'site' \(60\)"),
        (lambda table: table.assign(age="old"), "'age' has 'old' in row 1"),
        (lambda table: table.rename(columns={"y": "age"}), "named 'age'"),
    ],
)
def test_incompatible_new_data_error_names_column(make_design, people, modify, message):
    with pytest.raises(DataError, match=message):
        make_design(people).encoder.encode(modify(people))


def test_imputation_uses_training_rows_only(make_design, people):
    table = people.convert_dtypes().assign(train=np.arange(60) < 40)
    table.loc[[0, 50], ["age", "site"]] = pd.NA
    design = make_design(table, missing="impute", split="train")
    modal_level, *other_levels = design.encoder.levels["site"]
    assert modal_level == people.site[1:40].mode()[0]
    for row in design.X[0], design.held_out.X[10]:
        assert row[0] == pytest.approx(people.age[1:40].mean())
        assert row[2:4] == pytest.approx(
            [np.mean(people.site[1:40] == level) for level in other_levels]
        )


def test_column_names_are_preserved(people):
    names = ["a+b", "glu^2", 27481, "größe", "$x_1$", "<b>", "=SUM(A1)", " two  spaces"]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 8)), columns=names)
    fit = vsusp.fit(table, people.y, always=[27481], **SHORT_RUN)
    assert fit.feature_names == tuple(map(str, names))
    assert "27481" in fit.select().selected_names
    with pytest.raises(DataError, match="named '<b>'"):
        vsusp.fit(table.rename(columns={"a+b": "<b>"}), people.y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude": "agee"}, "exclude names 'agee'.*Did you mean 'age'"),
        ({"always": ["sight"]}, "always names 'sight'"),
        ({"always": "age", "exclude": "age"}, "both always and exclude"),
        ({"weights": "wt"}, "no column 'wt' for the weights"),
        ({"split": "site"}, "a split must be 'train' or 'test'"),
        ({"split": pd.Series([True, False] * 30, name="is_test")}, "suggests the opposite"),
        ({"response": "Y"}, "Did you mean 'y'.*transpose=True"),
    ],
)
def test_options_incompatible_with_table_raise(make_design, people, options, message):
    with pytest.raises((DataError, OptionError), match=message):
        make_design(people, **options)


def test_encoder_json_round_trip(replace_cell, make_design, assert_same_design, people):
    table = replace_cell(people, "age", None).assign(y=people.y > 0, w=2.0)
    design = make_design(table, missing="impute", weights="w", offset="income", always="site")
    stored = json.loads(json.dumps(ENCODER.write(design.encoder, None, None), allow_nan=False))
    restored = build_test_design(ENCODER.read(stored, None, {}), table)
    assert_same_design(restored, design)
    assert restored.outcome.labels == (False, True)
    assert np.array_equal(restored.outcome.weights, design.outcome.weights)
    assert np.array_equal(restored.variables.always, design.variables.always)
    with pytest.raises(ValueError, match="does not match its columns"):
        ENCODER.read({**stored, "fill": [1.0]}, None, {})


@pytest.mark.parametrize(
    "labels", [[4, 3, 2, 1, 0], [0.5, 1.0, 1.5, 2.0, 2.5], [("a", k) for k in "pqrst"]]
)
def test_non_string_column_labels(make_design, people, labels):
    table = people.set_axis(pd.Index(labels), axis=1)
    age, income, site, smoker, y = labels
    design = make_design(table, y, exclude=smoker, always=[site], offset=income)
    expected = make_design(people, exclude="smoker", always="site", offset="income")
    assert np.array_equal(design.X, expected.X)
    assert design.variables.always.tolist() == [False, True]
    assert np.array_equal(design.outcome.offset, people.income)
    assert np.array_equal(design.encoder.encode(table.iloc[:, ::-1]), design.X)
    assert np.array_equal(make_design(table, (age, smoker)).outcome.y[:, 1], people.smoker)
