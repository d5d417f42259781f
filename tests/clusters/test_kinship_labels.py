"""Matching a kinship matrix by integer labels, and by the IDs in PLINK's .rel.id file."""

import gzip

import numpy as np
import pandas as pd
import pytest

from vsusp import DataError
from vsusp.data.columns.sources import as_table
from vsusp.data.design.build import DataOptions, build_design
from vsusp.data.grouping.clusters import collect_supplied_values

ROW_COUNT = 30
RNG = np.random.default_rng(0)
K = np.cov(RNG.normal(size=(ROW_COUNT, 100))).round(6)
TABLE = pd.DataFrame(RNG.normal(size=(ROW_COUNT, 3)), columns=["x", "v", "y"])
ORDER = RNG.permutation(ROW_COUNT)
IDS = np.array([f"p{number}" for number in range(ROW_COUNT)])


def assert_row_covariance(data, kinship, individuals, **options):
    """Assert that the rows of the design have the covariance of ``individuals`` in K."""
    design = build_design(data, "y", DataOptions(kinship=kinship, **options))
    root = design.kinship_root[design.outcome.columns["kinship"]]
    np.testing.assert_allclose(root @ root.T, K[np.ix_(individuals, individuals)], atol=1e-9)
    return design


@pytest.mark.parametrize("individuals", [ORDER, ORDER[:20], np.arange(ROW_COUNT)])
def test_default_labels_match_index(individuals):
    assert_row_covariance(TABLE.iloc[individuals], pd.DataFrame(K), individuals)


@pytest.mark.parametrize("individuals", [ORDER, np.arange(ROW_COUNT)])
def test_matrix_with_permuted_rows_is_matched_by_label(individuals):
    assert_row_covariance(TABLE.iloc[individuals], pd.DataFrame(K).iloc[ORDER[::-1]], individuals)


def test_default_labels_match_id_column():
    table = TABLE.assign(id=range(ROW_COUNT)).iloc[ORDER].reset_index(drop=True)
    assert_row_covariance(table, pd.DataFrame(K), ORDER, kinship_id="id")
    assert_row_covariance(table, pd.DataFrame(K).rename_axis("id"), ORDER)
    with pytest.raises(DataError, match=r"'id' holds in another order.*kinship_id"):
        build_design(table, "y", DataOptions(kinship=pd.DataFrame(K)))


def test_default_labels_match_by_position_if_index_differs():
    assert_row_covariance(TABLE.set_axis(2 * ORDER), pd.DataFrame(K), np.arange(ROW_COUNT))


def test_repeated_index_is_ambiguous():
    with pytest.raises(DataError, match=r"index repeats.*kinship_id"):
        build_design(TABLE.set_axis(ORDER // 2), "y", DataOptions(kinship=pd.DataFrame(K)))


def test_row_labels_alone_are_matched():
    assert_row_covariance(TABLE.assign(id=IDS).iloc[ORDER], pd.DataFrame(K, IDS), ORDER)


def test_new_rows_are_matched_by_label():
    auxiliary_columns = assert_row_covariance(
        TABLE.iloc[ORDER], pd.DataFrame(K), ORDER
    ).encoder.auxiliary_columns
    new_rows = as_table(TABLE.iloc[ORDER[:5]], DataOptions())
    for kinship in pd.DataFrame(K), pd.DataFrame(K).iloc[np.sort(ORDER[:5])], K[ORDER[:5]]:
        result = collect_supplied_values(new_rows, auxiliary_columns, kinship=kinship)["kinship"]
        np.testing.assert_array_equal(result, K[ORDER[:5]])


def test_default_index_of_new_rows_not_used_as_labels(fit_model):
    fit = fit_model(TABLE.iloc[ORDER], "y", kinship=pd.DataFrame(K))
    expected = fit.predict().mean[np.argsort(ORDER)]
    np.testing.assert_allclose(fit.predict(TABLE).mean, expected, atol=1e-6)
    with pytest.raises(DataError, match="index 0 to 4 may be mere row numbers"):
        fit.predict(TABLE[:5])
    result = fit.predict(TABLE[:5], kinship=pd.DataFrame(K))
    np.testing.assert_allclose(result.mean, expected[:5], atol=1e-6)


def write_plink_files(directory, id_lines, shape="triangle", suffix=".rel"):
    rows = {
        "triangle": [row[: index + 1] for index, row in enumerate(K)],
        "square": K,
        "square0": np.tril(K),
    }[shape]
    content = "".join("\t".join(map(str, row)) + "\n" for row in rows).encode()
    path = directory / f"study{suffix}"
    path.write_bytes(gzip.compress(content) if suffix.endswith(".gz") else content)
    (directory / "study.rel.id").write_text("\n".join(id_lines) + "\n")
    return path


@pytest.mark.parametrize("suffix", [".rel", ".rel.gz"])
@pytest.mark.parametrize("shape", ["triangle", "square", "square0"])
@pytest.mark.parametrize(
    "id_lines",
    [[f"0\t{iid}" for iid in IDS], ["#FID\tIID", *(f"0\t{iid}" for iid in IDS)], ["#IID", *IDS]],
    ids=["PLINK 1", "PLINK 2", "PLINK 2 without FID"],
)
def test_plink_matrix_is_matched_by_iid(tmp_path, id_lines, shape, suffix):
    path = write_plink_files(tmp_path, id_lines, shape, suffix)
    TABLE.assign(person=IDS).iloc[ORDER].to_csv(data := tmp_path / "data.csv", index=False)
    assert_row_covariance(data, path, ORDER)
    assert_row_covariance(data, tmp_path / "study.rel.id", ORDER)


def test_iids_shared_between_families_are_matched_with_fid(tmp_path):
    table = TABLE.assign(fid=np.arange(ROW_COUNT) // 3, iid=np.arange(ROW_COUNT) % 3)
    path = write_plink_files(tmp_path, table.fid.astype(str) + "\t" + table.iid.astype(str))
    design = assert_row_covariance(table.iloc[ORDER], path, ORDER)
    assert design.variables.names == ("x", "v")


def test_id_file_size_mismatch_is_rejected(tmp_path):
    path = write_plink_files(tmp_path, ["#IID", *IDS[1:]])
    with pytest.raises(DataError, match=r"'study.rel.id' lists 29 individuals, but the 30 rows"):
        build_design(TABLE.assign(IID=IDS), "y", DataOptions(kinship=path))
