"""Auxiliary columns, which a likelihood or a component reads."""

import attrs
import numpy as np
import pandas as pd
import pytest

import vsusp
from vsusp.data.design.build import DataOptions, build_design
from vsusp.data.design.held_out import build_test_design
from vsusp.likelihoods import Gaussian
from vsusp.results.fit.predictor import encode_rows

READ_MODES = {"site": "category", "entry": "number", "ward": "group"}


@pytest.fixture
def table():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 3)), columns=["x", "y", "entry"])
    return frame.assign(site=list("bbaaccbbaazz"), ward=[7, 8] * 6)


def test_auxiliary_columns_reach_outcome_and_are_not_predictors(table):
    design = build_design(table, "y", DataOptions(split=np.arange(12) < 8), READ_MODES)
    assert design.variables.names == ("x",)
    assert design.outcome.columns["site"].tolist() == [1, 1, 0, 0, 2, 2, 1, 1]
    assert design.held_out.outcome.columns["site"].tolist() == [0, 0, 3, 3]
    assert design.held_out.outcome.columns["entry"].tolist() == table.entry[8:].tolist()


def test_only_group_column_is_optional_in_test_rows(table):
    encoder = build_design(table, "y", reads=READ_MODES).encoder
    new_rows = table[:4].assign(ward=[8, None, 9, None])
    assert build_test_design(encoder, new_rows).outcome.columns["ward"].tolist() == [1, 3, 2, 4]
    assert build_test_design(encoder, new_rows.drop(columns="ward")).outcome.columns[
        "ward"
    ].tolist() == [2, 3, 4, 5]
    with pytest.raises(vsusp.DataError, match="no column 'site'"):
        build_test_design(encoder, new_rows.drop(columns="site"))


def test_colon_crosses_two_columns(table):
    design = build_design(table, "y", reads={"site:ward": "group"})
    assert design.variables.names == ("x", "entry")
    assert design.encoder.auxiliary_columns[0].levels[:3] == ("a:7", "a:8", "b:7")
    assert design.outcome.columns["site:ward"][:4].tolist() == [2, 3, 0, 1]


def test_missing_auxiliary_value_raises_or_is_dropped(table):
    table.loc[[4, 5], "site"] = None
    with pytest.raises(vsusp.DataError, match=r"'site'.* no value in row 5"):
        build_design(table, "y", reads=READ_MODES)
    design = build_design(table, "y", DataOptions(missing="drop"), READ_MODES)
    assert design.encoder.auxiliary_columns[0].levels == ("a", "b", "z")
    assert len(design.outcome.columns["entry"]) == 10


def test_auxiliary_labels_in_file_are_preserved(table, tmp_path):
    table.assign(site=["1.1", "1.10"] * 6).to_csv(tmp_path / "t.csv", index=False)
    assert build_design(tmp_path / "t.csv", "y", reads=READ_MODES).encoder.auxiliary_columns[
        0
    ].levels == (
        "1.1",
        "1.10",
    )


def test_loaded_fit_passes_auxiliary_columns_to_prediction(table, tmp_path):
    @attrs.frozen
    class Stratified(Gaussian):
        @property
        def reads(self):
            return READ_MODES

    fit = vsusp.fit(table, "y", likelihood=Stratified(), random_state=0, n_jobs=1)
    fit.save(tmp_path / "fit.nc")
    _, rows = encode_rows(vsusp.load(tmp_path / "fit.nc"), table[["x", "site"]][:3])
    assert rows.columns["site"].tolist() == [1, 1, 0]
    assert "entry" not in rows.columns
