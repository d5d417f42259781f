"""Arrow dictionary columns give the design of the equivalent pandas categorical."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from vsusp.data.design.build import build_design
from vsusp.sklearn import VsuspClassifier, VsuspRegressor, VsuspSelector

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")
SHORT_RUN = {"draws": 200, "burnin": 100, "chains": 1, "random_state": 0}
GRADES = ["low", "mid", "high"]
CODES = np.resize([2, 1, 1, 0], 60)


def make_frame(categories, ordered):
    group = pd.Categorical.from_codes(CODES % len(categories), categories, ordered)
    return pd.DataFrame({"group": group, "y": np.random.default_rng(0).normal(size=60)})


def convert_frame(frame, container, directory):
    table = pa.table(frame)
    if "arrow_dtype" in container:
        frame = table.to_pandas(types_mapper=pd.ArrowDtype)
        table = pa.table(frame)
    if "no_metadata" in container:
        table = table.replace_schema_metadata()
    if container.endswith("parquet"):
        parquet.write_table(table, directory / "data.parquet", row_group_size=2)
        return directory / "data.parquet"
    if container.endswith("feather"):
        feather.write_feather(table, directory / "data.feather", chunksize=2)
        return directory / "data.feather"
    return table if container.endswith("table") else frame


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("categories", [GRADES, [10, 20, 30]])
@pytest.mark.parametrize(
    "container",
    [
        *("arrow_dtype", "arrow_dtype_table", "arrow_dtype_parquet", "arrow_dtype_feather"),
        *("table", "parquet", "feather", "no_metadata_parquet"),
    ],
)
def test_dictionary_matches_categorical(
    tmp_path, assert_same_design, container, categories, ordered
):
    frame = make_frame(categories if ordered else sorted(categories), ordered)
    design = build_design(convert_frame(frame, container, tmp_path), "y")
    assert design.X.shape == (60, 2)
    assert_same_design(design, build_design(frame, "y"))


@pytest.mark.parametrize("container", ["table", "parquet", "feather"])
def test_declared_reference_level_is_preserved(tmp_path, container):
    data = convert_frame(make_frame(["placebo", "drug"], False), container, tmp_path)
    assert build_design(data, "y").variables.feature_names == ("group[drug]",)


@pytest.mark.parametrize(
    ("dtype", "expected"), [(pl.Enum(["b", "a"]), "group[a]"), (pl.Categorical, "group[b]")]
)
def test_polars_levels_are_independent_of_row_order(tmp_path, dtype, expected):
    frame = pl.DataFrame({"group": pl.Series(["b", "a"] * 30, dtype=dtype), "y": range(60)})
    frame.write_parquet(tmp_path / "data.parquet")
    frame.write_ipc(tmp_path / "data.feather")
    for data in frame, tmp_path / "data.parquet", tmp_path / "data.feather":
        assert build_design(data, "y").variables.feature_names == (expected,)


def test_chunks_with_different_dictionaries_and_nulls(make_design):
    chunks = [pa.array(values * 10).dictionary_encode() for values in ([7, None, 5], [5, 9, 5])]
    table = pa.table({"group": pa.chunked_array(chunks), "y": np.arange(60.0)})
    design = make_design(table.to_pandas(types_mapper=pd.ArrowDtype), missing="drop")
    assert design.variables.feature_names == ("group[7]", "group[9]")
    assert design.X.sum(axis=0).tolist() == [10, 10] and len(design.outcome) == 50


@pytest.mark.parametrize("container", ["array", "chunked", "arrow_dtype", "polars"])
def test_ordered_response_preserves_level_order(container):
    array = pa.DictionaryArray.from_arrays(CODES, GRADES, ordered=True)
    y = {
        "array": array,
        "chunked": pa.chunked_array([array]),
        "arrow_dtype": pd.Series(pd.arrays.ArrowExtensionArray(array)),
        "polars": pl.Series(array.to_pylist(), dtype=pl.Enum(GRADES)),
    }[container]
    X = np.random.default_rng(0).normal(size=(60, 2))
    for design in build_design(X, y), VsuspRegressor(**SHORT_RUN).fit(X, y).fit_.design:
        assert design.outcome.ordered and design.outcome.labels == tuple(GRADES)


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
@pytest.mark.parametrize("convert", [pa.table, pl.from_pandas, lambda X: pl.from_pandas(X).lazy()])
@pytest.mark.parametrize("expected", [["age", "site"], []])
def test_selector_output_matches_selected_columns(people, convert, output, expected):
    X = people.drop(columns="y")
    y = people.y.to_numpy() if expected else np.random.default_rng(1).normal(size=60)
    selector = VsuspSelector(**SHORT_RUN).set_output(transform=output)
    selected = selector.fit_transform(convert(X), y)
    assert selector.get_feature_names_out().tolist() == expected
    assert selected.shape == (60, len(expected))
    frame = selected if output == "pandas" else selected.to_pandas()
    assert frame.to_dict("list") == X[expected].to_dict("list")


def test_classifier_accepts_arrow_data(people):
    X, y = people.drop(columns="y"), np.where(people.y > 1, "case", "control")
    expected = VsuspClassifier(**SHORT_RUN).fit(X, y)
    model = VsuspClassifier(**SHORT_RUN).fit(pa.table(X), pa.array(y).dictionary_encode())
    assert model.feature_names_in_.tolist() == X.columns.tolist()
    np.testing.assert_allclose(model.predict_proba(pa.table(X)), expected.predict_proba(X))
