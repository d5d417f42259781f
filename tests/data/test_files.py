import contextlib
import gzip
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from vsusp import DataError, OptionError
from vsusp.data.files import read_table


def to_csv(table, **options):
    return table.to_csv(index=False, **options)


def to_r_table(table, separator):
    return table.set_axis(range(1, 61)).to_csv(sep=separator, index_label=False)


CSV_DIALECTS = {
    "semicolons and decimal commas": lambda t: to_csv(t, sep=";", decimal=","),
    "semicolons and decimal points": lambda t: to_csv(t, sep=";"),
    "quoted decimal commas": lambda t: to_csv(t, decimal=","),
    "tabs": lambda t: to_csv(t, sep="\t"),
    "pipes": lambda t: to_csv(t, sep="|"),
    "spaces after commas": lambda t: to_csv(t).replace(",", ", "),
    "byte-order mark": lambda t: "\ufeff" + to_csv(t),
    "CRLF": lambda t: to_csv(t, lineterminator="\r\n"),
    "CR": lambda t: to_csv(t, lineterminator="\r"),
    "everything quoted": lambda t: to_csv(t, quoting=1),
    "title": lambda t: "Survey, wave 2\n\n" + to_csv(t),
    "padded title": lambda t: "Survey,,,,\nExported:,2024-01-01,,,\n,,,,\n" + to_csv(t),
    "comments": lambda t: "# a, b, c, d, e\n# f\n" + to_csv(t),
    "separator line": lambda t: "sep=;\n" + to_csv(t, sep=";"),
    "blank rows": lambda t: to_csv(t).replace("\n", "\n\n,,,,\n", 5),
    "trailing delimiter": lambda t: to_csv(t).replace("\n", ",\n"),
    "trailing delimiter on rows": lambda t: to_csv(t).replace("\n", ",\n").replace(",\n", "\n", 1),
    "write.csv": lambda t: t.to_csv(),
    "write.table": lambda t: to_r_table(t, " "),
    "write.table with tabs": lambda t: to_r_table(t, "\t"),
    "thousands": lambda t: to_csv(t.assign(income=t.income.map("{:,.2f}".format))),
    "footnote": lambda t: to_csv(t) + "\nSource: a survey\n",
    "group headings": lambda t: "Person,,Habits,,\n" + to_csv(t),
    "totals": lambda t: to_csv(t) + "Total,180000,,,70\n",
}


@pytest.mark.parametrize("dialect", CSV_DIALECTS)
def test_csv_dialects_give_same_design(make_design, assert_same_design, people, tmp_path, dialect):
    path = tmp_path / "people.csv"
    path.write_bytes(CSV_DIALECTS[dialect](people).encode())
    design = make_design(path)
    assert_same_design(design, make_design(people))
    assert bool(design.notes) == (dialect in ("footnote", "totals"))


@pytest.mark.parametrize("name", ["a.csv.gz", "a.tsv.bz2", "a.xlsx", "a.parquet"])
def test_compressed_and_binary_formats_give_same_design(
    make_design, assert_same_design, people, tmp_path, name
):
    path = tmp_path / name
    if name.endswith("xlsx"):
        with pd.ExcelWriter(path) as book:
            people.to_excel(book, startrow=3, startcol=1)
            book.book.active["A1"] = "A title"
    elif name.endswith("parquet"):
        people.to_parquet(path)
    else:
        people.to_csv(path, index=False, sep="\t" if "tsv" in name else ",")
    design = make_design(str(path))
    assert_same_design(design, make_design(people))
    assert not design.notes
    np.testing.assert_allclose(design.encoder.encode(path), design.X)


def test_workbook_sheet_selection(make_design, assert_same_design, people, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        people[:30].to_excel(book, sheet_name="early", index=False)
        people.to_excel(book, sheet_name="all", index=False)
    assert "Read sheet 'early' of 'early', 'all'" in make_design(path).notes[0]
    assert_same_design(make_design(path, sheet="all"), make_design(people))
    assert_same_design(make_design(path, sheet=2), make_design(people))
    with pytest.raises(OptionError, match="Did you mean 'early'"):
        make_design(path, sheet="erly")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("level", ["Köln", "é", "€5 zone", "“ß”"])
@pytest.mark.parametrize("row_count", [4, 60])
def test_spreadsheet_export_encodings_are_detected(
    make_design, assert_same_design, people, tmp_path, encoding, level, row_count
):
    table = people.assign(site=[level, "Oslo"] * 30)[:row_count]
    (path := tmp_path / "a.csv").write_bytes(to_csv(table).encode(encoding))
    assert_same_design(make_design(path), make_design(table))


def test_explicit_encoding_option(make_design, assert_same_design, people, tmp_path):
    table = people.replace("Köln", "Łódź")
    (path := tmp_path / "a.csv").write_bytes(to_csv(table).encode("cp1250"))
    assert_same_design(make_design(path, encoding="cp1250"), make_design(table))
    with pytest.raises(DataError, match=r"not utf-8 text.*encoding"):
        make_design(path, encoding="utf-8")


@pytest.mark.parametrize("leading_integer_count", [0, 150, 1500])
@pytest.mark.parametrize("separator", ["\t", ";"])
def test_ambiguous_thousands_separator_raises(
    make_design, tmp_path, separator, leading_integer_count
):
    values = [*(700 + k % 200 for k in range(leading_integer_count)), 4391, 4837, 877]
    lines = ["x,y", *(f"{f'{x:,}'.replace(',', '.')},{y}" for y, x in enumerate(values))]
    (path := tmp_path / "a.txt").write_text("\n".join(lines).replace(",", separator))
    with pytest.raises(DataError, match=rf"Line {leading_integer_count + 2} .*'4.391'.*decimal"):
        make_design(path)
    assert make_design(path, decimal=",").X[:, 0].tolist() == values
    path.write_text(path.read_text() + f"\n0.5{separator}1")
    assert make_design(path).X[-4:, 0].tolist() == [4.391, 4.837, 877, 0.5]


@pytest.mark.parametrize(
    ("opening_line", "closing_line"), [(3, 53), (120, 170), (7, 8), (120, 999)]
)
def test_unclosed_quote_raises(make_design, people, tmp_path, opening_line, closing_line):
    lines = to_csv(pd.concat([people] * 3)).splitlines()
    for line_number, replacement in (opening_line, r'\1"\2'), (closing_line, r'\1\2"'):
        if line_number <= len(lines):
            lines[line_number - 1] = re.sub(
                "^([^,]*,[^,]*,)([^,]*)", replacement, lines[line_number - 1]
            )
    (path := tmp_path / "a.csv").write_text("\n".join(lines), encoding="utf-8")
    with pytest.raises(DataError, match=f"Line {opening_line} .* quote that is not closed"):
        make_design(path)


@pytest.mark.parametrize("column_index", [0, 2, 5])
def test_multiline_cell_is_parsed(make_design, assert_same_design, people, tmp_path, column_index):
    table = people.copy()
    table.insert(
        column_index, "note", [f'Seen {k} times,\n"twice", at 5\'10"\nend' for k in range(60)]
    )
    table.to_csv(path := tmp_path / "a.csv", index=False)
    assert_same_design(make_design(path), make_design(people))


def test_ambiguous_decimal_mark_raises(make_design, tmp_path):
    (path := tmp_path / "a.csv").write_text("x;y\n1.234;1\n999;2\n2.500;4\n")
    with pytest.raises(DataError, match=r"Line 2.*'1.234'.*decimal"):
        make_design(path)
    assert make_design(path, decimal=",").X[:, 0].tolist() == [1234, 999, 2500]
    assert make_design(path, decimal=".").X[:, 0].tolist() == [1.234, 999, 2.5]


def test_duplicate_column_name_raises(make_design, tmp_path):
    (path := tmp_path / "a.csv").write_text("a,b,a,y\n1,2,3,4\n2,3,5,5\n")
    with pytest.raises(DataError, match="named 'a'"):
        make_design(path)
    assert make_design(path, exclude="a").variables.names == ("b",)


def test_numeric_looking_levels_are_preserved(make_design, tmp_path):
    (path := tmp_path / "a.csv").write_text("zone,y\n01,1\n02,2\nX,4\n01,3\n")
    (new_path := tmp_path / "new.csv").write_text("zone\n02\n")
    assert make_design(path, factors="zone").encoder.encode(new_path).tolist() == [[1, 0]]


@pytest.mark.parametrize("index_label", ["gene", ""])
@pytest.mark.parametrize("has_mixed_types", [False, True])
def test_transposed_table_requires_transpose_option(
    make_design, assert_same_design, people, tmp_path, index_label, has_mixed_types
):
    table = people if has_mixed_types else people[["age", "income", "y"]]
    transposed = table.set_axis([f"s{number}" for number in range(60)]).T
    transposed.to_csv(path := tmp_path / "a.csv", index_label=index_label)
    with pytest.raises(DataError, match="transpose=True"):
        make_design(path)
    assert_same_design(make_design(path, transpose=True), make_design(table))
    assert_same_design(make_design(transposed, transpose=True), make_design(table))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"a,y\n", "no rows below"),
        ("a.csv", b"a,b,y\n1,2,3\n4,5,6\n1,000,2,3\n7,8,9\n", "Line 4 .* 4 fields"),
        ("a.csv", b"a,y\n" + b"1,2\n" * 2000 + b"1,2,3\n", "Expected 2 fields"),
        ("a.csv", b"a,b,y\n" + b"1,2,3\n" * 200 + b'"1,2\n', "quotes"),
        ("a.csv.gz", gzip.compress(b"a,y\n1,2\n" * 50)[:-12], "Cannot read"),
        ("a.xlsx", b"a,y\n1,2\n", "as an Excel workbook"),
        ("a.parquet", b"PAR1", "as Parquet"),
        ("a.xls", b"", "as an Excel workbook"),
        ("a.dta", b"a,y\n1,2\n", "as a Stata file"),
        ("a.sav", b"a,y\n1,2\n", "as an SPSS file"),
        ("a.pkl", b"", "Save it as"),
        ("a.rds", b"", r"is an R file.*write.csv\(readRDS\('a.rds'\)"),
        ("a.rda", b"", r"is an R file.*write.csv\(get\(load\('a.rda'\)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_read_table_rejects_malformed_file(tmp_path, name, content, message):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_table(path)


def test_read_table_rejects_nonexistent_file(tmp_path):
    with pytest.raises(DataError, match="no file"):
        read_table(tmp_path / "absent.csv")


CELL_VALUES = st.sampled_from(
    [
        *("y", "a", "b", "", " ", "NA", "1", "2", "0", "1.5", "2,5", "1,234", "1e999", "9" * 400),
        *(
            "true",
            "False",
            "Total",
            "#",
            '"',
            '"a\nb"',
            "2024-01-01",
            "5%",
            "(1)",
            "ü",
            "\0",
            "\ufeff",
        ),
    ]
)
CSV_CONTENTS = st.builds(
    lambda rows, separator, header: (
        header.replace(",", separator) + "\n".join(map(separator.join, rows))
    ).encode(),
    st.integers(1, 4).flatmap(
        lambda k: st.lists(st.lists(CELL_VALUES, min_size=k, max_size=k + 1), max_size=8)
    ),
    st.sampled_from(",;\t "),
    st.sampled_from(["", "a,y\n", "y,a,b\n", ",a,b,y\n"]),
)


@settings(
    max_examples=300,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    content=CSV_CONTENTS | CSV_CONTENTS | st.binary(max_size=40),
    missing=st.sampled_from(["error", "drop", "impute"]),
    transpose=st.booleans(),
)
@pytest.mark.filterwarnings("error")
def test_arbitrary_file_gives_finite_design_or_data_error(
    make_design, tmp_path, content, missing, transpose
):
    (path := tmp_path / "a.csv").write_bytes(content)
    with contextlib.suppress(DataError):
        design = make_design(path, missing=missing, transpose=transpose)
        assert np.isfinite(design.standardized()).all() and np.isfinite(design.outcome.y).all()
        assert design.X.shape == (len(design.outcome), len(design.variables.feature_names))


@pytest.mark.parametrize("value", [0.5, np.nan])
def test_wide_file_with_and_without_missing_values(
    make_design, assert_same_design, tmp_path, value
):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 600))).rename(columns={0: "y"})
    table.iloc[3, 7] = value
    table.to_csv(path := tmp_path / "a.csv")
    assert_same_design(make_design(path, missing="drop"), make_design(table, missing="drop"))


@pytest.mark.parametrize("column_index", [2, 600])
@pytest.mark.parametrize("level", ["a", "a, b"])
def test_wide_r_file_with_text_and_missing_values(
    make_design, assert_same_design, tmp_path, level, column_index
):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 600)).round(6)).rename(
        columns={0: "y"}
    )
    table.iloc[3, 7:10] = table.iloc[4, -1] = np.nan
    table.insert(column_index, "site", [level, "NA", "c"] * 4)
    content = table.to_csv(quoting=2).replace('""', "NA").replace("NA,", '"",', 1)
    (path := tmp_path / "a.csv").write_text(content)
    assert_same_design(make_design(path, missing="impute"), make_design(table, missing="impute"))
    design = make_design(path, missing="impute", missing_values=[])
    assert set(design.encoder.levels["site"]) == {level, "NA", "c"}


def test_wide_file_rejects_offsetting_ragged_rows(tmp_path):
    rows = [["1.5"] * width for width in [600] * 150 + [601, 599]]
    (path := tmp_path / "a.csv").write_text("\n".join(map(",".join, rows)))
    with pytest.raises(DataError, match="Expected 600 fields"):
        read_table(path)
