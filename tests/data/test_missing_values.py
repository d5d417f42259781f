import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from vsusp import DataError, OptionError, VsuspWarning
from vsusp.storage.schema import ENCODER


def insert_code(table, name, code, rows=(6, 20)):
    return table.assign(**{name: table[name].mask(table.index.isin(rows), code)})


@pytest.mark.parametrize("code", [-999, -99, -9, 999, 9999, -99.9])
@pytest.mark.parametrize("name", ["age", "y"])
def test_sentinel_code_raises_until_listed(make_design, assert_same_design, people, name, code):
    people = people.assign(y=people.y + 10)
    table = insert_code(people, name, code)
    with pytest.raises(DataError, match=rf"'{name}' has {code} in 2 .* row 7.*missing_values"):
        make_design(table)
    for missing_values in [code], code, [str(code)], {name: [code]}:
        assert_same_design(
            make_design(table, missing_values=missing_values, missing="drop"),
            make_design(people.drop([6, 20])),
        )
    for no_codes in [], {name: []}:
        assert len(make_design(table, missing_values=no_codes).outcome) == 60


def test_unlisted_second_sentinel_is_detected(make_design, people):
    table = insert_code(insert_code(people, "age", -99), "age", -999, [1])
    with pytest.raises(DataError, match="has -999"):
        make_design(table)
    with pytest.raises(DataError, match="has -99 "):
        make_design(table, missing_values=[-999], missing="drop")


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_genotype_no_call_sentinel(make_design, convert):
    X = np.random.default_rng(0).integers(0, 3, (40, 6), dtype=np.int8)
    X[3, 2] = -127
    with pytest.raises(DataError, match=r"has -127 in 1 of 40 rows \(first in row 4\)"):
        make_design(convert(X), np.arange(40))
    design = make_design(convert(X), np.arange(40), missing_values=[-127], missing="impute")
    assert design.X[3, 2] == pytest.approx(np.delete(X[:, 2], 3).mean())
    assert design.X.dtype == np.float32


@pytest.mark.parametrize(
    "values",
    [
        range(40, 100),
        range(-9, 51),
        [95, 96, 97, 98, 99] * 12,
        [*[1, 2] * 29, 3, 99],
        [0, 999] * 30,
    ],
)
def test_plausible_nines_are_not_sentinels(make_design, people, values):
    assert make_design(people.assign(x=list(values))).X[:, -1].tolist() == list(values)


def test_skewed_count_maximum_is_not_sentinel(make_design):
    rng = np.random.default_rng(0)
    X = np.round(rng.lognormal(3, 2, (20, 20_000)))
    assert (X.max(axis=0) == 999).any()
    assert make_design(X, rng.normal(size=20)).X.shape == X.shape


def test_new_rows_use_training_missing_codes(make_design, people):
    design = make_design(
        insert_code(people, "age", -999), missing_values={"age": -999}, missing="impute"
    )
    encoder = ENCODER.read(ENCODER.write(design.encoder, None, None), None, {})
    assert encoder.encode(people.assign(age=-999))[0, 0] == design.X[6, 0]
    with pytest.warns(VsuspWarning, match="'income' has -999"):
        encoder.encode(insert_code(people, "income", -999))


@pytest.mark.parametrize("suffix", [None, ".csv", ".xlsx"])
def test_na_string_can_be_factor_level(make_design, people, tmp_path, suffix):
    data = table = people.replace("Oslo", "NA").astype({"age": object})
    table.loc[2, "age"] = "NA"
    if suffix:
        data = tmp_path / f"a{suffix}"
        (table.to_csv if suffix == ".csv" else table.to_excel)(data, index=False)
    assert "pass missing_values without it" in make_design(data, missing="impute").notes[0]
    design = make_design(data, missing_values=[], missing="drop")
    assert design.encoder.levels["site"][0] == "NA"
    assert np.array_equal(design.X, make_design(people.drop(2)).X)
    assert "'NA' is a level" in make_design(data, missing_values=[-9], missing="drop").notes[0]


def test_listed_label_is_missing_in_factor(make_design, assert_same_design, people):
    table = insert_code(people, "site", "unknown")
    for data in table, table.astype({"site": "category"}):
        assert_same_design(
            make_design(data, missing_values="unknown", missing="drop"),
            make_design(people.drop([6, 20])),
        )
    with pytest.raises(OptionError, match="Did you mean 'site'"):
        make_design(table, missing_values={"sight": ["unknown"]})


def test_minus_nine_minimum_in_wide_integer_matrix_is_not_sentinel(make_design):
    rng = np.random.default_rng(0)
    X = np.round(rng.gamma(2, 200, (70, 3000)) - 30)
    assert (X.min(axis=0) == -9).any()
    assert make_design(X, rng.normal(size=70)).X.shape == X.shape
