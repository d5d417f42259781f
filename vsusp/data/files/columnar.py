"""Read Parquet and Feather files, with dictionary-encoded columns as categoricals."""

import base64

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import feather, parquet

from vsusp.data.files.request import ReadRequest
from vsusp.data.tables.arrow import convert_table


def read_feather(request: ReadRequest) -> pd.DataFrame:
    """Read a Feather (Arrow IPC) file."""
    return _convert_file_table(feather.read_table(request.path))


def read_parquet(request: ReadRequest) -> pd.DataFrame:
    """Read a Parquet file, restoring the dictionary types of the writer's Arrow schema."""
    with parquet.ParquetFile(request.path) as file:
        table, metadata = file.read(), file.metadata.metadata or {}
    if encoded_schema := metadata.get(b"ARROW:schema"):
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(encoded_schema)))
        for index, (stored, decoded) in enumerate(zip(schema, table.schema, strict=False)):
            # pyarrow restores only dictionaries of strings. Others lose their category order when
            # they are written, so their categories are ascending.
            if pa.types.is_dictionary(stored.type) and not pa.types.is_dictionary(decoded.type):
                column = table.column(index).combine_chunks()
                categories = column.unique().drop_null().sort()
                restored = pa.DictionaryArray.from_arrays(
                    pc.index_in(column, categories), categories, ordered=stored.type.ordered
                )
                table = table.set_column(index, decoded.name, restored)
    return _convert_file_table(table)


def _convert_file_table(table: pa.Table) -> pd.DataFrame:
    """Convert ``table``, preserving the stored category order, which may be an R factor's levels.

    The exception is a polars ``Categorical``, whose order is that of first occurrence.
    """
    preserve_order = [
        field.name
        for field in table.schema
        if not any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ())
    ]
    return convert_table(table, preserve_order)
