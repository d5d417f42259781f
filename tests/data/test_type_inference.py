"""Column type inference: numbers, units, missing-value markers, dates and factor levels."""

import datetime

import numpy as np
import pandas as pd
import pytest

from vsusp import DataError
from vsusp.storage.schema import ENCODER


@pytest.mark.parametrize(
    "values",
    [
        [f"P{number}" for number in range(60)],
        pd.Categorical([f"P{number}" for number in range(60)]),
        [f"{number // 10}_{number % 10}" for number in range(60)],
        [f"P{number}" for number in [*range(58), 0, 1]],
        pd.date_range("2024-01-01", periods=60),
        pd.date_range("2024-01-01", periods=60, tz="UTC"),
        pd.to_timedelta(range(60), unit="D"),
        [datetime.date(2024, 1, 1 + day % 3) for day in range(60)],
        ["2024-01-05", "2024-02-05"] * 30,
        ["05/01/2024", "5 Jan 2024"] * 30,
    ],
)
def test_identifier_and_date_columns_are_dropped_with_note(
    make_design, assert_same_design, people, values
):
    design = make_design(people.assign(extra=values))
    assert_same_design(design, make_design(people))
    assert design.notes[0].startswith("Left out 'extra'")


@pytest.mark.parametrize("name", ["age", "y"])
def test_text_in_numeric_column_raises(replace_cell, make_design, people, name):
    with pytest.raises(DataError, match=f"'{name}' has 'fifty' in row 7"):
        make_design(replace_cell(people, name, "fifty"))


@pytest.mark.parametrize("marker", ["n/a", "NA", "", ".", "?", "#DIV/0!", None, pd.NA])
def test_default_marker_in_numeric_column_is_missing(
    replace_cell, make_design, assert_same_design, people, marker
):
    assert_same_design(
        make_design(replace_cell(people, "age", marker), missing="drop"),
        make_design(people.drop(6)),
    )


def test_none_and_declared_na_are_factor_levels(make_design, people):
    assert "None" in make_design(people.replace("Oslo", "None")).encoder.levels["site"]
    declared = people.replace("Oslo", "NA").astype({"site": "category"})
    assert np.array_equal(
        make_design(declared).encoder.encode(declared.astype(str)), make_design(people).X
    )


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "−2", "3e2"], [1234.5, -2, 300]),
        (["1.234,5", "2,25", "7"], [1234.5, 2.25, 7]),
        (["1 234", "(2.5)", "3-"], [1234, -2.5, -3]),
        (["$1,200.50", "-$3", "0"], [1200.5, -3, 0]),
        (["12%", "7.5 %", "0%"], [12, 7.5, 0]),
        (["$1,200.50", " $-   ", "$ (3.00)"], [1200.5, 0, -3]),
        (["75 kg", "80.5kg", "62 KG"], [75, 80.5, 62]),
        (["1 year", "2 years", "30 years"], [1, 2, 30]),
        (["CHF 10", "CHF 1’250.50", "CHF -"], [10, 1250.5, 0]),
        (["₹10", "₹7.5", "₹300"], [10, 7.5, 300]),
        (["-3,5 °C", "20 °C", "1,25 °C"], [-3.5, 20, 1.25]),
        (["24.1 kg/m²", "30 kg/m²", "19 kg/m²"], [24.1, 30, 19]),
        (["75 kg", "160 lb", "80 kg"], "'160 lb' in row 2, among values in kg"),
        (["CHF 10", "EUR 12", "CHF 9"], "in one unit"),
        (["1,234", "999", "5"], "decimal mark is unclear"),
        (["12%", "0.3", "5%"], "in one unit"),
        (["1.5", "2.5", "3,5"], "'3,5' in row 3"),
    ],
)
def test_formatted_number_parsing(make_design, cells, expected):
    table = {"x": cells, "y": [1, 2, 3]}
    if isinstance(expected, str):
        with pytest.raises(DataError, match=expected):
            make_design(table)
    else:
        assert make_design(table).X[:, 0].tolist() == expected


def test_unit_suffix_is_parsed_in_new_rows(make_design, assert_same_design, people):
    with_units = people.assign(age=people.age.map("{} kg".format))
    design = make_design(with_units)
    assert_same_design(design, make_design(people))
    encoder = ENCODER.read(ENCODER.write(design.encoder, None, None), None, {})
    for new_rows in with_units[:1], people[:1]:
        assert np.array_equal(encoder.encode(new_rows), design.X[:1])
    with pytest.raises(DataError, match="'age' is in lb, but the training rows were in kg"):
        encoder.encode(people.assign(age="160 lb"))


@pytest.mark.parametrize("marker", ["<1.1", "ND"])
@pytest.mark.parametrize("count", [3, 40, 54])
def test_detection_limit_marker_raises_until_listed(make_design, people, marker, count):
    table = people.assign(lab=[marker] * count + people.age[count:].tolist())
    with pytest.raises(DataError, match=f"'lab' has '{marker}' in row 1.*missing_values"):
        make_design(table)
    assert np.array_equal(
        make_design(table, missing_values=marker, missing="drop").X[:, -1], people.age[count:]
    )


@pytest.mark.parametrize(
    "levels",
    [
        ["0", "1", "2", "3+"],
        [0, 1, "2 or more"],
        ["0", "1-2", "≥3"],
        ["1A", "1B", "2A"],
        ["3A", "4A", "5A"],
        ["1st", "2nd", "3rd"],
        ["1 day", "1 week", "2 weeks"],
        ["5 mg", "10 mg", "placebo"],
        ["LOT 1", "LOT 2", "LOT 3"],
    ],
)
def test_few_labels_with_digits_form_factor(make_design, people, levels):
    design = make_design(people.assign(group=(levels * 20)[:60]))
    assert set(design.encoder.levels["group"]) == set(map(str, levels))
