"""Preambles above a header, text encodings, and warnings from file-reading libraries."""

import warnings

import numpy as np
import openpyxl
import pandas as pd
import pytest

from vsusp.data.files import read_table

PREAMBLES = {
    "single cells": [[f"Note {number} on the survey"] for number in range(250)],
    "indented cells": [[None, f"Note {number} on the survey"] for number in range(250)],
    "keys and values": [["Study:", "Diet"], ["Year:", 2021], ["Contact:", "A. Berg"]],
    "codebook": [[f"v{number}", "An item", "score"] for number in range(250)],
    "mixed widths": [["Diet"], ["Source", "registry", "final"], ["Year", 2021], ["Do not edit"]],
}


def write_rows(path, rows):
    if path.suffix == ".xlsx":
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        workbook.save(path)
    else:
        lines = (",".join("" if cell is None else str(cell) for cell in row) for row in rows)
        path.write_text("\n".join(lines), encoding="utf-8")
    return path


def get_rows(table):
    return [table.columns.tolist(), *table.to_numpy(object).tolist()]


@pytest.mark.parametrize("suffix", [".xlsx", ".csv"])
@pytest.mark.parametrize("preamble", PREAMBLES)
@pytest.mark.parametrize("column_count", [4, 5])
def test_header_is_found_below_preamble(people, tmp_path, suffix, preamble, column_count):
    table = people.iloc[:, :column_count]
    path = write_rows(tmp_path / f"a{suffix}", PREAMBLES[preamble] + get_rows(table))
    pd.testing.assert_frame_equal(read_table(path), table, check_dtype=False)


@pytest.mark.parametrize("suffix", [".xlsx", ".csv"])
def test_header_with_numeric_names_is_found_below_preamble(people, tmp_path, suffix):
    table = people.rename(columns={"age": "2019", "income": "2020"})
    path = write_rows(tmp_path / f"a{suffix}", PREAMBLES["single cells"] + get_rows(table))
    pd.testing.assert_frame_equal(read_table(path), table, check_dtype=False)


def test_preamble_with_commas_is_skipped(people, tmp_path):
    preamble = "Diet, exercise, and sleep\nAges, incomes, sites, habits, scores, and more\nFinal\n"
    (path := tmp_path / "a.csv").write_bytes((preamble + people.to_csv(index=False)).encode())
    pd.testing.assert_frame_equal(read_table(path), people)


@pytest.mark.parametrize("separator", [";", "\t", " "])
def test_commas_in_preamble_do_not_determine_separator(people, tmp_path, separator):
    content = "A note, with commas\n" * 90 + people.to_csv(index=False, sep=separator)
    (path := tmp_path / "a.txt").write_bytes(content.encode())
    pd.testing.assert_frame_equal(read_table(path), people)


def test_text_only_data_row_is_not_header(tmp_path):
    rows = [["site", "2019"], ["north", 1], ["south", "unknown"], *[["west", 2]] * 9]
    table = read_table(write_rows(tmp_path / "a.csv", [["Title"], *rows]))
    assert table.columns.tolist() == ["site", "2019"]
    assert len(table) == 11


VOCABULARIES = {
    "German": ("cp1252", "Alter Größe Stadt", "Köln München Berlin Düsseldorf"),
    "French": ("cp1252", "âge durée région", "Rhône Bretagne Isère"),
    "Spanish": ("cp1252", "edad año región", "Málaga León Logroño"),
    "Finnish": ("cp1252", "ikä pituus kunta", "Jyväskylä Hämeenlinna Espoo"),
    "units": ("cp1252", "area_m² dose_µg storage", "4°C 20°C 37°C"),
    "Russian": ("cp1251", "возраст рост город", "Москва Казань Пермь Омск"),
    "Ukrainian": ("cp1251", "вік зріст місто", "Київ Львів Одеса"),
    "Chinese": ("gbk", "年龄 身高 城市", "北京 上海 广州 深圳"),
    "Chinese beyond GB2312": ("gbk", "年龄 體重 姓名", "王喆 李玥 张堃"),
}


@pytest.mark.parametrize("language", VOCABULARIES)
@pytest.mark.parametrize("row_count", [4, 30, 500])
@pytest.mark.parametrize("has_text_column", [True, False])
def test_encoding_is_detected(tmp_path, language, row_count, has_text_column):
    legacy_encoding, names, levels = VOCABULARIES[language]
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(50, 9, (row_count, 3)).round(1), columns=names.split())
    if has_text_column:
        table[table.columns[-1]] = np.resize(levels.split(), row_count)
    for encoding in (legacy_encoding, "utf-8", "utf-16"):
        table.to_csv(path := tmp_path / "a.csv", index=False, encoding=encoding)
        result = read_table(path)
        pd.testing.assert_frame_equal(result, table)
        if encoding != "cp1252":
            assert bool(result.attrs["vsusp_notes"]) == (encoding in ("cp1251", "gbk"))
        elif has_text_column and row_count > 4:
            assert not result.attrs["vsusp_notes"]


def test_encoding_option_overrides_detection(tmp_path):
    (path := tmp_path / "a.csv").write_bytes("город,y\nМосква,1\nКазань,2\n".encode("koi8_r"))
    table = read_table(path, encoding="koi8_r")
    assert table["город"].tolist() == ["Москва", "Казань"]
    assert not table.attrs["vsusp_notes"]


@pytest.mark.filterwarnings("error")
def test_merged_cells_load_without_deprecation_warning(tmp_path):
    workbook = openpyxl.Workbook()
    for row in ["site", "y"], ["north", 1], [None, 2], ["south", 4]:
        workbook.active.append(row)
    workbook.active.merge_cells("A2:A3")
    workbook.save(path := tmp_path / "a.xlsx")
    assert read_table(path)["site"].tolist() == ["north", "north", "south"]


def test_library_warnings_propagate(people, tmp_path, monkeypatch):
    def read_with_warning(*args, **kwargs):
        warnings.warn("The default will change.", DeprecationWarning, stacklevel=1)
        return read_csv(*args, **kwargs)

    read_csv = pd.read_csv
    monkeypatch.setattr(pd, "read_csv", read_with_warning)
    people.to_csv(path := tmp_path / "a.csv", index=False)
    with pytest.warns(DeprecationWarning, match="default will change"):
        read_table(path)


@pytest.mark.filterwarnings("error")
def test_mixed_types_in_long_file_do_not_warn(tmp_path):
    (path := tmp_path / "a.csv").write_text("x,y\n" + "1,2\n" * 300_000 + "?,3\n")
    assert len(read_table(path, keep_rows=True)) == 300_001
