import tracemalloc

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from click.testing import CliRunner
from scipy import sparse

import vsusp
from vsusp.cli import main
from vsusp.data.design.build import build_design
from vsusp.data.options.data_options import DataOptions
from vsusp.sklearn import VsuspRegressor, VsuspSelector

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")
SHORT_RUN = {"prior": "spike_slab", "draws": 100, "burnin": 100, "random_state": 1, "n_jobs": 1}
rng = np.random.default_rng(0)
GENOTYPES = rng.integers(0, 3, (120, 8), dtype=np.int8)
Y = (2 * GENOTYPES[:, 2] + rng.normal(size=120)).round(3)
NAMES = [f"rs{number}" for number in range(8)]


def write_bed(path, calls=GENOTYPES, **properties):
    variant_count = calls.shape[1]
    defaults = {"sid": [f"rs{x}" for x in range(variant_count)], "allele_1": ["A"] * variant_count}
    defaults |= {"pheno": np.resize(Y, len(calls)), "sex": np.resize([1, 2], len(calls))}
    to_bed(path, calls, defaults | properties)
    return path


def test_plink_genotypes_keep_names_and_int8_dtype(tmp_path):
    fit = vsusp.fit(write_bed(tmp_path / "a.bed"), "phenotype", always="sex", **SHORT_RUN)
    assert fit.variable_names == (*NAMES, "sex") and fit.design.X.dtype == np.int8
    assert np.array_equal(fit.design.X[:, :8], GENOTYPES)
    fit.save(tmp_path / "fit.nc")
    loaded = vsusp.load(tmp_path / "fit.nc")
    assert loaded.predict(tmp_path / "a.bed").mean == pytest.approx(fit.predict().mean)
    with pytest.raises(vsusp.DataError, match="another allele of 'rs1'"):
        loaded.predict(write_bed(tmp_path / "b.bed", allele_1=[*"AGAAAAAA"]))


def test_missing_genotype_calls_are_missing_values(tmp_path):
    calls = GENOTYPES.copy()
    calls[:5, 2] = -127
    path = write_bed(tmp_path / "a.bed", calls)
    with pytest.raises(vsusp.DataError, match=r"'rs2' \(5\)"):
        build_design(path, Y)
    assert np.array_equal(build_design(path, Y, DataOptions(missing="drop")).X, GENOTYPES[5:])
    command = f"fit {path} -r phenotype --missing impute --seed 1 --draws 100 --n-jobs 1"
    assert "Selected: rs2" in CliRunner().invoke(main, command.split()).stdout


def test_genotype_peak_memory_is_below_float64(tmp_path):
    calls = np.random.default_rng(0).integers(0, 3, (3000, 8000), dtype=np.int8)
    calls[::97, ::3] = -127
    path = write_bed(tmp_path / "a.bed", calls)
    tracemalloc.start()
    design = build_design(path, "phenotype", DataOptions(missing="impute"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert design.X.dtype == np.float32 and peak < 6 * calls.size


def test_plink_phenotype_codes_and_unnamed_variants(tmp_path):
    loci = {"chromosome": ["7"] * 8, "bp_position": range(8), "allele_2": ["G"] * 8}
    ids, status = [".", "same", "same", *NAMES[3:]], [0, -9, *[1, 2] * 59]
    design = build_design(write_bed(tmp_path / "a.bed", sid=ids, pheno=status, **loci), "phenotype")
    assert design.variables.names[:4] == ("7:0:G:A", "7:1:G:A", "7:2:G:A", "rs3")
    assert len(design.outcome) == 118 and set(design.outcome.labels) == {"case", "control"}


def test_malformed_plink_files_raise(tmp_path):
    path = write_bed(tmp_path / "a.bed")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(vsusp.DataError, match="as PLINK genotypes"):
        build_design(path, Y)
    path.with_suffix(".fam").unlink()
    with pytest.raises(vsusp.DataError, match=r"needs 'a\.fam'"):
        build_design(path, Y)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_anndata_and_h5ad_match_matrix_fit(tmp_path, convert):
    anndata = pytest.importorskip("anndata")
    obs = pd.DataFrame({"y": Y, "leak": Y, "age": np.arange(120.0)}, [f"c{x}" for x in range(120)])
    data = anndata.AnnData(convert(GENOTYPES.astype(np.float32)), obs, pd.DataFrame(index=NAMES))
    data.write_h5ad(tmp_path / "a.h5ad")
    reference = vsusp.fit(data.X, Y, **SHORT_RUN)
    for source in data, tmp_path / "a.h5ad":
        fit = vsusp.fit(source, "y", **SHORT_RUN)
        assert fit.variable_names == tuple(NAMES)
        assert np.array_equal(fit.coefficients, reference.coefficients)
        X = build_design(source, "y", DataOptions(always="age")).X
        assert (X.shape[1], X.dtype, sparse.issparse(X)) == (
            9,
            np.float32,
            convert is not np.asarray,
        )
    assert fit.predict(data[:5, ::-1]).mean == pytest.approx(reference.predict().mean[:5])
    estimator = VsuspRegressor(likelihood="gaussian", **SHORT_RUN).fit(data, Y)
    assert estimator.predict(data) == pytest.approx(reference.predict().mean)
    assert list(VsuspSelector(**SHORT_RUN).fit_transform(data, Y).var_names) == ["rs2"]
