"""`Table`, the common interface to all inputs: named columns of equal length."""

import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from vsusp.arrays import Bools, Ints, Matrix, get_column
from vsusp.data.tables.columns import Column, ExpectedKind, read_column
from vsusp.data.tables.missing_markers import MissingMarkers, MissingValues
from vsusp.errors import DataError, format_names


@attrs.frozen(eq=False, slots=False)
class Table(ABC):
    """Named columns of equal length, read a block at a time.

    Attributes:
        values: The array or data frame.
        names: The name of each column.
        rows: Each row's number in the user's table, counted from 1.
        has_names: Whether the user supplied the names.
        decimal: The decimal mark of numbers in text, where it is known.
        missing_values: The markers of missing values.
        index: The pandas index that other pandas arguments must share.
        notes: Messages about what was omitted in reading.
        n_input_rows: The row count before filtering, which externally supplied arrays must match.
        alleles: For genotypes, the allele that each column counts.
        returns_copy: Whether `get_matrix` always returns a new array, which the caller may mutate.
    """

    values: Any
    names: tuple[str, ...]
    rows: Ints
    has_names: bool = True
    decimal: str | None = None
    missing_values: MissingValues = None
    index: Any = None
    notes: tuple[str, ...] = ()
    n_input_rows: int = attrs.field(default=attrs.Factory(len, takes_self=True))
    alleles: Mapping[str, str] = attrs.field(factory=dict)
    returns_copy: bool = False

    def __len__(self) -> int:
        return len(self.rows)

    @property
    @abstractmethod
    def is_numeric(self) -> Bools:
        """A mask of the columns with a numeric dtype, which `get_matrix` can read."""

    @property
    def ignored_columns(self) -> tuple[str, ...]:
        """Row metadata columns, which are predictors only if an option names them."""
        return ()

    @abstractmethod
    def get_matrix(self, indices: Ints) -> Matrix:
        """Return numeric columns in their common dtype, with NaN if missing; a view if possible."""

    @abstractmethod
    def iter_columns(self, indices: Ints) -> Iterable[Any]:
        """Yield each column in ``indices`` as a one-dimensional array."""

    def take_rows(self, mask: Bools) -> Self:
        """Select the rows in ``mask``."""
        if mask.all():
            return self
        return attrs.evolve(self, values=self.values[mask], rows=self.rows[mask])

    @cached_property
    def index_by_name(self) -> Mapping[str, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    def find_columns(self, names: Sequence[str]) -> Ints:
        """Return the indices of existing columns. Raise `DataError` if a name is duplicated."""
        if len(self.index_by_name) < len(self.names):
            counts = Counter(self.names)
            if duplicates := [name for name in dict.fromkeys(names) if counts[name] > 1]:
                raise DataError(
                    f"More than one column is named {format_names(duplicates)}. "
                    "Give each its own name."
                )
        return np.fromiter(map(self.index_by_name.__getitem__, names), np.int64, len(names))

    def get_markers(self, name: str) -> MissingMarkers:
        return MissingMarkers.from_option(self.missing_values, name)

    def parse_values(self, name: str, cells: Any, expected: ExpectedKind = None) -> Column:
        """Parse ``cells``, one per row, with this table's decimal mark and missing markers."""
        return read_column(name, cells, self.rows, self.decimal, self.get_markers(name), expected)

    def get_cells(self, name: str) -> Any:
        return next(iter(self.iter_columns(self.find_columns([name]))))

    def parse_column(self, name: str, expected: ExpectedKind = None) -> Column:
        return self.parse_values(name, self.get_cells(name), expected)


class ArrayTable(Table):
    """A NumPy array or a CSC matrix."""

    @property
    def is_numeric(self) -> Bools:
        return np.full(len(self.names), self.values.dtype.kind in "biuf")

    def get_matrix(self, indices: Ints) -> Matrix:
        if not len(indices) or (np.diff(indices) != 1).any():
            return self.values[:, indices]
        is_all_columns = len(indices) == len(self.names)
        return self.values if is_all_columns else self.values[:, indices[0] : indices[-1] + 1]

    def iter_columns(self, indices: Ints) -> Iterable[Any]:
        return (get_column(self.values, index) for index in indices)


def is_sparse(data: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(data)


def to_canonical_csc(matrix: Any) -> Any:
    """Convert a sparse ``matrix`` to CSC with sorted indices and no duplicate entries."""
    from scipy.sparse import csc_array

    matrix = csc_array(matrix)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def is_anndata(data: Any) -> bool:
    anndata = sys.modules.get("anndata")
    return anndata is not None and isinstance(data, anndata.AnnData)


def is_pandas(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series)


def is_foreign_frame(data: Any) -> bool:
    """Return whether ``data`` is a non-pandas, possibly lazy, table such as a polars frame."""
    return hasattr(type(data), "collect") or hasattr(type(data), "to_pandas")


def as_array(data: Any, description: str) -> Any:
    """Convert ``data`` to an array, preserving numbers among strings. Masked cells become NaN."""
    if isinstance(data, np.ndarray) and type(data).__name__ == "MaskedArray":
        data = data.astype(float if data.dtype.kind in "biuf" else object).filled(np.nan)  # type: ignore[attr-defined]
    try:
        array = data if isinstance(data, np.memmap) else np.asarray(data)
    except ValueError:
        raise DataError(f"The rows of {description} differ in length.") from None
    if array.dtype.kind in "US":
        return np.asarray(data, dtype=object)
    if array.dtype.kind == "f" and array.dtype.itemsize not in (4, 8):
        return array.astype(np.float32 if array.dtype.itemsize < 4 else float)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
