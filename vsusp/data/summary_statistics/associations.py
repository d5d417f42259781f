"""Read GWAS summary statistics and their linkage disequilibrium (LD) matrix."""

import os
import re
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from vsusp.arrays import Floats, Matrix
from vsusp.data.columns.sources import as_table
from vsusp.data.columns.variables import Variables, find_duplicates
from vsusp.data.design.annotations import attach_annotations
from vsusp.data.design.design import Design
from vsusp.data.options.data_options import DataOptions
from vsusp.data.summary_statistics.zscores import MIN_SAMPLE_SIZE, Region
from vsusp.data.tables.labels import make_default_names, to_label
from vsusp.data.tables.table import Table, is_pandas, is_sparse
from vsusp.errors import DataError, OptionError, format_names
from vsusp.options import is_number

COLUMN_ALIASES = {
    "z": ("z", "zscore", "zscores", "zstat", "tstat"),
    "effect": ("beta", "effect", "b", "betahat"),
    "se": ("se", "stderr", "standarderror", "sebeta", "sebetahat"),
    "name": ("snp", "rsid", "id", "variant", "variantid", "markername", "name"),
    "n": ("n", "obsct"),
}
"""The accepted headers of each column, in priority order, ignoring case and punctuation."""
TYPICAL_Z = 5.0
_VARIANT_OPTIONS = ("annotations", "always", "feature_names")


@attrs.frozen(eq=False)
class Associations:
    """Each variant's z-score and, where they were given, its standard error and name."""

    z: Floats
    se: Floats | None = None
    names: tuple[str, ...] = ()
    n: int | None = None


def build_default_prior(n: int, has_annotations: bool) -> dict[str, Any]:
    """A heavy-tailed slab, scaled to the effects that are detectable with sample size ``n``."""
    name = "annotated" if has_annotations else "spike_slab"
    return {"name": name, "slab_shape": 1.0, "slab_scale": TYPICAL_Z**2 / n}


def design_from_zscores(
    z: Any, ld: Any, n: Any = None, se: Any = None, options: DataOptions | None = None
) -> Design:
    """The design of `vsusp.fit_zscores`. Only variant and file ``options`` apply."""
    options = options or DataOptions()
    for field in attrs.fields(DataOptions):
        applies = field.metadata.get("of_file") or field.name in _VARIANT_OPTIONS
        if not applies and getattr(options, field.name) != field.default:
            raise OptionError(f"{field.name} does not apply to associations.", option=field.name)
    associations = _read_associations(z, se, options)
    n = associations.n if n is None else n
    if not (is_number(n) and np.isfinite(n) and n == int(n) and n >= MIN_SAMPLE_SIZE):
        message = (
            f"n must be the number of people in the study, {MIN_SAMPLE_SIZE} or more, not {n!r}."
        )
        raise OptionError(message, option="n")
    ld, labels = _read_ld_matrix(ld)
    if (p := len(associations.z)) != len(ld):
        raise DataError(
            f"There are {p:,} associations, but the LD matrix has {len(ld):,} variants. "
            "Both must list the same variants, in the same order.",
            option="ld",
        )
    _validate_alignment(associations.names, labels, "the associations", "the LD matrix")
    names = options.feature_names or associations.names or labels or make_default_names(p)
    if len(names) != p:
        message = f"feature_names has {len(names):,} names for {p:,} variants."
        raise OptionError(message, option="feature_names")
    if duplicates := find_duplicates(names):
        raise DataError(f"More than one variant is named {format_names(duplicates)}.")
    units = np.ones(p) if associations.se is None else associations.se
    if (
        invalid := np.flatnonzero(~(np.isfinite(associations.z) & np.isfinite(units) & (units > 0)))
    ).size:
        invalid_names = format_names(names[index] for index in invalid)
        raise DataError(
            f"There is no usable association for {invalid_names}: it is "
            "missing or infinite, or its standard error is not positive. Leave such variants out "
            "of both the associations and the LD matrix."
        )
    divisor = np.sqrt(associations.z**2 + n - 2)
    always = Variables.from_columns(names).find_indices(options.always, "always")
    region = Region.from_scores(np.sqrt(n) * associations.z / divisor, ld, names, always)
    # Standard errors give each variant's sd, and so effects in their original units.
    norms = np.sqrt(n) * np.append(units if associations.se is None else 1 / (units * divisor), 1)
    return attach_annotations(
        region.to_design(int(n), options.always, np.zeros(p + 1), norms), options
    )


def _read_associations(z: Any, se: Any, options: DataOptions) -> Associations:
    if isinstance(z, str | os.PathLike | Mapping) or hasattr(z, "columns"):
        if se is not None:
            raise OptionError("With a table, put the standard errors in a column named se.")
        return _parse_table(as_table(z, attrs.evolve(options, feature_names=(), keep_rows=True)))
    values, names = _read_vector(z, "z")
    if se is None:
        return Associations(values, names=names)
    errors, labels = _read_vector(se, "se")
    if len(errors) != len(values):
        raise DataError(f"There are {len(values):,} effects, but {len(errors):,} standard errors.")
    _validate_alignment(names, labels, "the effects", "se")
    with np.errstate(all="ignore"):
        return Associations(values / errors, errors, names or labels)


def _parse_table(table: Table) -> Associations:
    normalized = {re.sub(r"[\W_]", "", name).lower(): name for name in reversed(table.names)}
    name_by_role = {
        role: next((normalized[alias] for alias in aliases if alias in normalized), None)
        for role, aliases in COLUMN_ALIASES.items()
    }
    numbers = {
        role: table.parse_column(name, "number").values
        for role, name in name_by_role.items()
        if name and role != "name"
    }
    names = _get_labels(table.values.index)
    if name_by_role["name"]:
        names = tuple(
            map(
                to_label,
                *table.iter_columns(table.find_columns([name_by_role["name"]])),
                strict=True,
            )
        )
    sample_sizes = numbers.get("n", np.empty(0))
    n = round(np.nanmedian(sample_sizes)) if np.isfinite(sample_sizes).any() else None
    if "effect" in numbers and "se" in numbers:
        with np.errstate(all="ignore"):
            z = numbers.get("z", numbers["effect"] / numbers["se"])
        return Associations(z, numbers["se"], names, n)
    if "z" not in numbers:
        raise DataError(
            "The associations need a column named z, or two named beta and se. "
            f"The table has {format_names(table.names)}."
        )
    return Associations(numbers["z"], None, names, n)


def _read_vector(source: Any, name: str) -> tuple[Floats, tuple[str, ...]]:
    try:
        values = np.atleast_1d(np.squeeze(np.asarray(source, float)))
    except TypeError, ValueError:
        raise DataError(f"{name} must hold numbers only.") from None
    if values.ndim != 1 or not len(values):
        raise DataError(f"{name} must have one number per variant, not the shape {values.shape}.")
    return values, _get_labels(source.index) if is_pandas(source) else ()


def _read_ld_matrix(source: Any) -> tuple[Matrix, tuple[str, ...]]:
    """The LD matrix and its labels. It keeps its dtype, as few rows of a large one are read."""
    if isinstance(source, str | os.PathLike):
        from vsusp.data.files.square_matrices import read_square_matrix

        source = read_square_matrix(source, "ld")
    try:
        values = source.toarray() if is_sparse(source) else np.asarray(source)
        values = values if values.dtype.kind in "fiu" else values.astype(float)
    except (TypeError, ValueError) as error:
        raise DataError(f"The LD matrix must hold numbers only: {error}.", option="ld") from None
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        raise DataError(f"The LD matrix must be square, not of shape {values.shape}.", option="ld")
    if not is_pandas(source):
        return values, ()
    _validate_alignment(
        _get_labels(source.index), _get_labels(source.columns), "the LD's rows", "its columns"
    )
    return values, _get_labels(source.columns) or _get_labels(source.index)


def _get_labels(index: Any) -> tuple[str, ...]:
    """The labels of ``index``; none if it is integer, as a filtered table's row numbers are."""
    return () if index.dtype.kind in "iu" else tuple(map(to_label, index))


def _validate_alignment(
    one: tuple[str, ...], other: tuple[str, ...], first: str, second: str
) -> None:
    if one and other and one != other:
        index = next(index for index, (a, b) in enumerate(zip(one, other, strict=True)) if a != b)
        raise DataError(
            f"The variants are misaligned: number {index + 1:,} is {one[index]!r} in {first}, but "
            f"{other[index]!r} in {second}. List the same variants in the same order.",
            option="ld",
        )
