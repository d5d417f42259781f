"""Name collisions between an annotation column and a gene or variant."""

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed

from vsusp import DataError

COUNT_MATRIX = np.random.default_rng(0).integers(0, 3, (40, 3), dtype=np.int8)
Y = np.random.default_rng(1).normal(size=40)


def test_obs_column_colliding_with_gene_name_raises(tmp_path, make_design):
    anndata = pytest.importorskip("anndata")
    obs = pd.DataFrame({"y": Y, "CD4": -Y}, [f"cell{index}" for index in range(40)])
    data = anndata.AnnData(COUNT_MATRIX, obs, pd.DataFrame(index=["CD3", "CD4", "CD8"]))
    data.write_h5ad(tmp_path / "cells.h5ad")
    for source in data, tmp_path / "cells.h5ad":
        for response in "y", "CD4":
            with pytest.raises(DataError, match=r"named 'CD4'.*Rename or drop the column of obs"):
                make_design(source, response)
        assert make_design(source, exclude="CD4").variables.names == ("CD3", "CD8")
    data.obs = data.obs.rename(columns={"CD4": "CD4_protein"})
    np.testing.assert_array_equal(make_design(data).X, COUNT_MATRIX)


def test_fam_column_colliding_with_variant_name_raises(tmp_path, make_design):
    to_bed(tmp_path / "study.bed", COUNT_MATRIX, {"sid": ["rs1", "sex", "rs3"], "pheno": Y})
    with pytest.raises(DataError, match=r"named 'sex'.*Rename the variant in 'study\.bim'"):
        make_design(tmp_path / "study.bed", "phenotype")
