"""A `Table` over a data frame. Columns are read in blocks, since per-column access is slow."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from vsusp.arrays import Bools, Ints, Matrix
from vsusp.data.tables.arrow import convert_dictionary, convert_table, is_dictionary_dtype
from vsusp.data.tables.labels import to_column_name
from vsusp.data.tables.table import Table, is_foreign_frame
from vsusp.errors import DataError


class FrameTable(Table):
    """A pandas data frame."""

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, **fields: Any) -> FrameTable:
        keys = frame.columns.tolist()
        names = tuple([key if type(key) is str else to_column_name(key) for key in keys])
        return cls(frame, names, np.arange(1, len(frame) + 1), **fields)

    @cached_property
    def _dtypes(self) -> Any:
        return self.values.dtypes.to_numpy()

    @cached_property
    def is_numeric(self) -> Bools:
        return np.array([dtype.kind in "biuf" for dtype in self._dtypes], bool)

    def get_matrix(self, indices: Ints) -> Matrix:
        block, dtypes = self.values.iloc[:, indices], set(self._dtypes[indices])
        if dtypes and all(isinstance(d, pd.SparseDtype) and d.fill_value == 0 for d in dtypes):
            from scipy.sparse import csc_array

            return csc_array(block.sparse.to_coo())
        if all(isinstance(dtype, np.dtype) for dtype in dtypes):
            common_dtype = np.result_type(np.bool_, *dtypes)
            common_dtype = np.dtype(np.float32) if common_dtype == np.float16 else common_dtype
            return block.to_numpy(float if common_dtype.itemsize >= 8 else common_dtype)
        return block.to_numpy(float, na_value=np.nan)

    def iter_columns(self, indices: Ints) -> Iterable[Any]:
        is_object = np.array([dtype == np.dtype(object) for dtype in self._dtypes[indices]], bool)
        objects = iter(self.values.iloc[:, indices[is_object]].to_numpy().T)
        for index, in_block in zip(indices, is_object, strict=True):
            yield next(objects) if in_block else get_series_values(self.values.iloc[:, index])


def get_series_values(series: pd.Series) -> Any:
    """Return the values of ``series`` as the array or categorical that `read_column` takes."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return series.array
    if is_dictionary_dtype(series.dtype):
        return convert_dictionary(series)
    if isinstance(series.dtype, np.dtype):
        return series.to_numpy()
    return series.to_numpy(object, na_value=None)


def convert_to_pandas(data: Any) -> Any:
    """Convert a polars or Arrow table or column to pandas.

    These libraries list unordered categories by first occurrence, so the categories are sorted.
    """
    if isinstance(data, pa.Table | pa.RecordBatch):
        return convert_table(data)
    if isinstance(data, pa.Array | pa.ChunkedArray) and pa.types.is_dictionary(data.type):
        return pd.Series(convert_dictionary(pd.Series(pd.arrays.ArrowExtensionArray(data))))
    converted = (data.collect() if hasattr(type(data), "collect") else data).to_pandas()
    if isinstance(converted, pd.Series):
        return _sort_categories(converted)
    for index, dtype in enumerate(converted.dtypes):
        if isinstance(dtype, pd.CategoricalDtype):
            converted.isetitem(index, _sort_categories(converted.iloc[:, index]))
    return converted


def _sort_categories(series: pd.Series) -> pd.Series:
    if not isinstance(series.dtype, pd.CategoricalDtype) or series.dtype.ordered:
        return series
    return series.cat.reorder_categories(series.cat.categories.sort_values())


def as_frame(data: Any, one_row: bool) -> pd.DataFrame:
    """Convert a data frame of any library, a mapping of columns or a list of records to pandas."""
    if is_foreign_frame(data):
        data = convert_to_pandas(data)
    if isinstance(data, pd.Series):
        return data.to_frame().T if one_row else data.to_frame(data.name or "x1")
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping) and all(np.ndim(value) == 0 for value in data.values()):
        data = [data]
    try:
        return pd.DataFrame(data)
    except (ValueError, TypeError) as error:
        raise DataError(f"The data do not form a table: {error}.") from None


def transpose_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Transpose ``frame``, taking column names from its index or else from its first column."""
    unlabelled = frame.index.equals(pd.RangeIndex(len(frame)))
    if unlabelled and frame.shape[1] and can_label_rows(frame.iloc[:, 0]):
        frame = frame.iloc[:, 1:].set_axis(pd.Index(frame.iloc[:, 0]))
    values = frame.to_numpy()
    return pd.DataFrame(values.T, frame.columns, frame.index, dtype=values.dtype, copy=False)


def can_label_rows(column: pd.Series) -> bool:
    """Return whether ``column`` can label rows: it is non-numeric, or holds unique integers."""
    if column.dtype.kind not in "biuf":
        return True
    return column.dtype.kind != "b" and column.is_unique and bool((column % 1 == 0).all())
