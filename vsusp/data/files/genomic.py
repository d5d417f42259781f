"""Read PLINK genotypes and AnnData files, preserving their compact dtypes."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from vsusp.data.files.request import ReadRequest
from vsusp.data.tables.annotated_matrix import AnnotatedTable, from_anndata
from vsusp.errors import DataError

_NO_CALL = -127


def read_plink(request: ReadRequest) -> AnnotatedTable:
    """Read each variant as the dosage of its first allele, annotated with the .fam columns."""
    reader = request.import_optional("bed_reader", "bed-reader")
    for suffix in (".bim", ".fam"):
        if not (sidecar := request.path.with_suffix(suffix)).is_file():
            raise DataError(f"{request.name!r} needs {sidecar.name!r} in the same directory.")
    # bed_reader never interprets a Path as a URL.
    with reader.open_bed(request.path, num_threads=1) as bed:
        calls, names = bed.read(dtype="int8"), _build_variant_names(bed)
        samples = {
            "fid": bed.fid,
            "iid": bed.iid,
            "sex": pd.Series(bed.sex).map({1: "male", 2: "female"}).array,
            "phenotype": _decode_phenotype(bed.pheno),
        }
        alleles = dict(zip(names, bed.allele_1.tolist(), strict=True))
    no_call = _NO_CALL if calls.min(initial=0) == _NO_CALL else None
    annotations = pd.DataFrame(samples, samples["iid"])
    remedy = (
        "The name is both a variant ID and a column of the .fam file. "
        f"Rename the variant in {request.path.with_suffix('.bim').name!r}."
    )
    return AnnotatedTable.from_matrix(
        calls, names, annotations, collision_remedy=remedy, no_call=no_call, alleles=alleles
    )


def _build_variant_names(bed: Any) -> list[str]:
    """Return variant IDs, with chromosome:position:alleles for those that are "." or duplicated."""
    counts = Counter(ids := bed.sid.tolist())
    loci = zip(bed.chromosome, bed.bp_position, bed.allele_2, bed.allele_1, strict=True)
    return [
        name if name != "." and counts[name] == 1 else ":".join(map(str, locus))
        for name, locus in zip(ids, loci, strict=True)
    ]


def _decode_phenotype(texts: Any) -> Any:
    """By PLINK's rule, -9 is missing, and 0, 1 and 2 alone mean missing, control and case."""
    values = pd.to_numeric(pd.Series(texts), errors="coerce").replace(-9, np.nan)
    if values.dropna().isin([0, 1, 2]).all():
        values = values.map({1: "control", 2: "case"})
    return values.array


def read_anndata(request: ReadRequest) -> AnnotatedTable:
    # Backed, so that raw is never loaded.
    data = request.import_optional("anndata", "anndata").read_h5ad(request.path, backed="r")
    try:
        return from_anndata(data)
    finally:
        data.file.close()
