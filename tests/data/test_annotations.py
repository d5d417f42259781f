"""Annotation tables in every supported format reach the prior from every interface."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import vsusp
from vsusp.cli import main
from vsusp.data.design.build import DataOptions, build_design
from vsusp.sklearn import VsuspRegressor

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")
SHORT_RUN = {"draws": 50, "burnin": 50, "chains": 2, "random_state": 0}
NAMES = ["age", "007", "NA", "dose"]
ANNOTATIONS = pd.DataFrame({"name": NAMES, "cost": [1.5, 2, np.nan, 4], "kind": list("uvvu")})
EXPECTED_VALUES = [[1.5, 0], [2, 1], [np.nan, 1], [4, 0]]


@pytest.fixture
def table():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 5)), columns=[*NAMES, "y"])
    return table.assign(y=table["y"] + 2 * table["age"])


def build_annotated_design(table, annotations):
    return build_design(table, "y", DataOptions(annotations=annotations))


@pytest.mark.parametrize(
    "annotations",
    [
        ANNOTATIONS,
        ANNOTATIONS.assign(name=[f" {name} " for name in NAMES]),
        ANNOTATIONS[::-1].set_index("name"),
        ANNOTATIONS[["cost", "kind", "name"]].iloc[[2, 0, 3, 1]],
        ANNOTATIONS.drop(columns="name").to_dict("list"),
        pd.concat([pd.DataFrame({"name": ["other"], "cost": [9], "kind": ["a"]}), ANNOTATIONS]),
    ],
)
@pytest.mark.parametrize("from_file", [False, True])
def test_annotation_rows_are_matched_to_variables(table, annotations, from_file, tmp_path):
    if from_file:
        frame, annotations = pd.DataFrame(annotations), tmp_path / "known.csv"
        frame.to_csv(annotations, index=frame.index.name is not None)
    design = build_annotated_design(table, annotations)
    actual = design.variables.annotations
    assert (actual.names, actual.levels, design.notes) == (
        ("cost", "kind"),
        {"kind": ("u", "v")},
        (),
    )
    np.testing.assert_array_equal(actual.values, EXPECTED_VALUES)


def test_annotation_names_may_be_numeric(table, tmp_path):
    (tmp_path / "known.csv").write_text("id,score\n04,4\n02,2\n01,1\n03,3\n")
    design = build_annotated_design(
        table.set_axis(["01", "02", "03", "04", "y"], axis=1), tmp_path / "known.csv"
    )
    assert design.variables.annotations.values.ravel().tolist() == [1, 2, 3, 4]


def test_unannotated_variable_is_noted(table):
    design = build_annotated_design(table, ANNOTATIONS[:3])
    assert "no row for 'dose'" in design.notes[0]
    assert np.isnan(design.variables.annotations.values[3]).all()


@pytest.mark.parametrize(
    ("annotations", "message"),
    [
        (ANNOTATIONS.assign(name=list("abcd")), "rows are named 'a', 'b', 'c'"),
        (pd.concat([ANNOTATIONS, ANNOTATIONS[:1]]), "'age' has more than one row"),
        (np.eye(3), "3 rows for 4 variables"),
        (ANNOTATIONS[["name"]], "no column beside"),
        ("absent.csv", "no file 'absent.csv'"),
    ],
)
def test_invalid_annotation_table_raises(table, annotations, message):
    with pytest.raises(vsusp.DataError, match=f"In the annotations: .*{message}"):
        build_annotated_design(table, annotations)


def test_annotations_persist_in_storage_and_folds(table, tmp_path):
    fit = vsusp.fit(table, "y", annotations=ANNOTATIONS, **SHORT_RUN)
    assert fit.model.prior.name == "annotated" and "background" in fit.posterior.components
    fit.save(tmp_path / "fit.nc")
    loaded = vsusp.load(tmp_path / "fit.nc")
    np.testing.assert_array_equal(loaded.design.variables.annotations.values, EXPECTED_VALUES)
    assert loaded.posterior.entries["annotation_weights"] == ("cost", "kind[v]")
    np.testing.assert_array_equal(loaded.refit(slice(None)).coefficients, fit.coefficients)
    np.testing.assert_array_equal(loaded.predict(table).mean, fit.predict(table).mean)
    assert "default" in loaded.cross_validate(["default"], folds=2).summary()


def test_checkpoint_with_different_annotations_is_not_resumed(table, tmp_path):
    options = {**SHORT_RUN, "checkpoint": tmp_path / "run"}
    vsusp.fit(table, "y", annotations=ANNOTATIONS, **options)
    with pytest.warns(vsusp.VsuspWarning, match="other data or options"):
        vsusp.fit(table, "y", annotations=ANNOTATIONS.assign(cost=[4, 3, 2, 1]), **options)


def test_annotated_fit_is_equal_across_interfaces(table, tmp_path):
    table.to_csv(tmp_path / "data.csv", index=False)
    ANNOTATIONS.to_csv(tmp_path / "known.csv", index=False)
    expected = vsusp.fit(table, "y", annotations=ANNOTATIONS, **SHORT_RUN).coefficients
    estimator = VsuspRegressor(annotations=ANNOTATIONS, **SHORT_RUN).fit(table[NAMES], table["y"])
    np.testing.assert_allclose(estimator.fit_.coefficients, expected)

    spec = {
        "data": {"file": "data.csv", "response": "y", "annotations": "known.csv"},
        "sampling": {"draws": 50, "burnin": 50, "chains": 2},
        "seed": 0,
    }
    (tmp_path / "spec.yaml").write_text(json.dumps(spec))
    flags = [
        "-r",
        "y",
        "--draws",
        "50",
        "--burnin",
        "50",
        "--chains",
        "2",
        "--seed",
        "0",
    ]
    commands = {
        "a": ["run", tmp_path / "spec.yaml"],
        "b": ["fit", tmp_path / "data.csv", "--annotations", tmp_path / "known.csv", *flags],
        "c": ["run", tmp_path / "a" / "resolved.yaml"],
    }
    for output_directory, command in commands.items():
        result = CliRunner().invoke(
            main, [*map(str, command), "-o", str(tmp_path / output_directory)]
        )
        assert result.exit_code == 0, result.output
        (fit_path,) = (tmp_path / output_directory).rglob("*.nc")
        np.testing.assert_allclose(vsusp.load(fit_path).coefficients, expected)
