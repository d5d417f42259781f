"""Workbook layouts and the file formats of statistical packages."""

import sys

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import xlwt

from vsusp import DataError

SITES = {1: "Oslo", 2: "Köln", 3: "New York"}


@pytest.fixture
def coded_people(people):
    codes = people.site.map({name: code for code, name in SITES.items()})
    return people.assign(site=codes, smoker=people.smoker.astype(float))


@pytest.mark.parametrize("suffix", [".dta", ".sav"])
def test_value_labels_are_levels(make_design, people, coded_people, tmp_path, suffix):
    write = pyreadstat.write_dta if suffix == ".dta" else pyreadstat.write_sav
    labels = {"site": {**SITES, 8: "Oslo", 9: "refused"}, "age": {-9: "refused"}}
    table = coded_people.copy()
    table.loc[0, "age"], table.loc[1, "site"] = -9, 9
    write(table, path := tmp_path / f"a{suffix}", variable_value_labels=labels)
    with pytest.raises(DataError, match="'age' has -9"):
        make_design(path)
    design = make_design(path, missing_values=[-9, 9], missing="drop")
    expected = make_design(people[2:])
    assert design.variables.feature_names == expected.variables.feature_names
    assert np.array_equal(design.X, expected.X)


@pytest.mark.parametrize("name", ["5.xpt", "8.xpt", "a.sas7bdat", "a.feather", "a.ods", "a.xls"])
def test_statistical_package_formats_give_same_design(
    make_design, assert_same_design, people, tmp_path, name
):
    table, path = people.assign(smoker=people.smoker.astype(float)), tmp_path / name
    if path.suffix == ".xpt":
        pyreadstat.write_xport(table, path, file_format_version=int(path.stem))
    elif path.suffix == ".sas7bdat":
        pyreadstat.write_sas7bdat(table, path)
    elif path.suffix == ".xls":
        sheet = (book := xlwt.Workbook()).add_sheet("people")
        for (row, column), cell in np.ndenumerate(np.vstack([table.columns, table])):
            sheet.write(row, column, cell)
        book.save(path)
    elif path.suffix == ".ods":
        table.to_excel(path, engine="odf")
    else:
        table.to_feather(path)
    assert_same_design(make_design(path), make_design(people))


def test_missing_dependency_error_shows_install_command(
    make_design, coded_people, tmp_path, monkeypatch
):
    pyreadstat.write_sav(coded_people, path := tmp_path / "a.sav")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(DataError, match="pip install pyreadstat"):
        make_design(path)


def test_factor_in_merged_cells_is_expanded(make_design, assert_same_design, people, tmp_path):
    table = people.sort_values(["site", "smoker"]).set_index(["site", "smoker", "age"])
    table.to_excel(path := tmp_path / "a.xlsx")
    assert openpyxl.load_workbook(path).active.merged_cells.ranges
    assert_same_design(make_design(path), make_design(table.reset_index()))


@pytest.mark.parametrize("groups", ["AABBC", "AAABB", "ABCCD"])
def test_two_row_header_from_pandas(make_design, assert_same_design, people, tmp_path, groups):
    table = people.set_axis(pd.MultiIndex.from_arrays([list(groups), people.columns]), axis=1)
    table.to_excel(path := tmp_path / "a.xlsx")
    assert_same_design(make_design(path), make_design(people))


def test_two_row_header_with_merged_cells(make_design, people, tmp_path):
    sheet = (book := openpyxl.Workbook()).active
    sheet.append(["A survey"])
    sheet.append(["site", "Before", None, "After", None, "y"])
    sheet.append([None, "age", "income", "age", "smoker", None])
    for row in people[["site", "age", "income", "age", "smoker", "y"]].to_numpy().tolist():
        sheet.append(row)
    for cell_range in "A1:F1", "A2:A3", "B2:C2", "D2:E2", "F2:F3":
        sheet.merge_cells(cell_range)
    book.save(path := tmp_path / "a.xlsx")
    design = make_design(path)
    assert design.variables.names == ("site", "Before age", "income", "After age", "smoker")
    assert np.array_equal(design.outcome.y, people.y)
