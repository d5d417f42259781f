"""Convert Arrow data to pandas, with each dictionary-encoded column as a categorical."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa


def is_dictionary_dtype(dtype: Any) -> bool:
    """Whether a pandas ``dtype`` is backed by an Arrow dictionary."""
    return isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype)


def convert_dictionary(series: pd.Series, preserve_order: bool = False) -> pd.Categorical:
    """Convert a ``series`` that is backed by an Arrow dictionary to a categorical.

    An unordered dictionary usually lists its values by first occurrence. Its categories are sorted
    unless ``preserve_order`` is true, so that the reference level is independent of the row order.
    """
    array = pa.chunked_array(pa.array(series)).combine_chunks()
    # Arrow permits null and duplicate dictionary values; pandas categories must have neither.
    codes, categories = pd.factorize(
        array.dictionary.to_pandas(), sort=not (preserve_order or array.type.ordered)
    )
    indices = array.indices.cast(pa.int64()).fill_null(-1).to_numpy()
    return pd.Categorical.from_codes(np.append(codes, -1)[indices], categories, array.type.ordered)


def convert_table(table: Any, preserve_order: Collection[str] = ()) -> pd.DataFrame:
    """Convert an Arrow table or record batch to a data frame.

    Args:
        table: The Arrow data.
        preserve_order: Names of unordered dictionary columns whose categories are not sorted,
            in addition to those that the schema's metadata records as pandas categoricals.
    """
    columns = (table.schema.pandas_metadata or {}).get("columns", ())
    declared = {
        str(column["name"])
        for column in columns
        if column["pandas_type"] == "categorical" and "[pyarrow]" not in column["numpy_type"]
    }
    declared.update(preserve_order)
    # Without types_mapper, pyarrow cannot parse the metadata of an ArrowDtype dictionary column.
    frame = table.to_pandas(
        types_mapper=lambda dtype: pd.ArrowDtype(dtype) if pa.types.is_dictionary(dtype) else None
    )
    for index, (name, dtype) in enumerate(frame.dtypes.items()):
        if is_dictionary_dtype(dtype):
            frame.isetitem(index, convert_dictionary(frame.iloc[:, index], str(name) in declared))
    return frame
