"""Arrays in a netCDF-4 file. Writing one returns a JSON reference, from which it is read back.

netCDF strings cannot hold every name, so names are written as coordinates for other programs only,
and read back from the manifest.
"""

import errno
import json
import math
import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
import netCDF4
import numpy as np

from vsusp.arrays import Matrix, split_blocks
from vsusp.storage.checksums import (
    CHECKSUMS_ATTRIBUTE,
    VERSION_ATTRIBUTE,
    update_column_crc,
    update_crc,
)
from vsusp.storage.integrity import append_trailer
from vsusp.storage.migrations import FORMAT_VERSION

MANIFEST_PATH = "/vsusp/manifest"

Reference = dict[str, Any]

_CHUNK_ELEMENTS = 2**17
_NETCDF_TYPE = {"bool": "int8", "float16": "float32"}
_NETCDF_LOCK = threading.Lock()  # netCDF is not thread-safe


@attrs.frozen
class Writer:
    """Writes arrays to an open file, and records the CRC-32 of each by its path."""

    _file: Any
    checksums: dict[str, int] = attrs.field(factory=dict)

    def write_coordinate(self, group: str, name: str, values: Sequence[Any]) -> str:
        """Create a labelled dimension, and return its sanitised, unique name."""
        name = self._make_unique_name(group, name)
        if len(values) and isinstance(values[0], str):
            # HDF5 strings can hold neither a NUL nor half of a surrogate pair.
            texts = [re.sub("[\0\ud800-\udfff]", "\ufffd", value) for value in values]
            labels = np.array(texts, object)
        else:
            labels = np.array(values, np.int64)
        dtype = str if labels.dtype == object else np.int64
        self._create_variable(group, name, (name,), labels.shape, dtype)[:] = labels
        self.checksums[f"/{group}/{name}"] = update_crc(labels)
        return name

    def write_array(
        self, group: str, name: str, dimensions: Sequence[str], values: Any
    ) -> Reference:
        """Write a dense array, in blocks, so that a large or memory-mapped one is not copied."""
        values = np.asarray(values)
        dtype = _NETCDF_TYPE.get(values.dtype.name, values.dtype.name)
        chunks = _choose_chunk_shape(values.shape)
        dataset = self._create_variable(
            group, name, dimensions[: values.ndim], values.shape, dtype, chunksizes=chunks,
            fletcher32=True,
        )  # fmt: skip
        path, crc = f"/{group}/{dataset.name}", 0
        for rows in split_blocks(len(values), math.prod(values.shape[1:])):
            dataset[rows] = block = np.ascontiguousarray(values[rows], dtype)
            crc = update_crc(block, crc)
        self.checksums[path] = crc
        order = "F" if np.isfortran(values) else "C"
        return {"path": path, "dtype": values.dtype.name, "order": order}

    def write_matrix(
        self, group: str, name: str, dimensions: Sequence[str], values: Matrix
    ) -> Reference:
        """Write a dense matrix, or the three arrays of a compressed sparse one."""
        if isinstance(values, np.ndarray):
            return self.write_array(group, name, dimensions, values)
        values = values if values.format == "csc" else values.tocsr()
        axes = {"data": "entry", "indices": "entry", "indptr": "pointer"}
        parts = {
            part: self.write_array(
                group, f"{name}_{part}", [f"{name}_{axis}"], getattr(values, part)
            )
            for part, axis in axes.items()
        }
        return {"sparse": values.format, "shape": [int(size) for size in values.shape], **parts}

    def write_dense_view(
        self, group: str, name: str, dimensions: Sequence[str], draws: Matrix, n_chains: int
    ) -> None:
        """Write sparse ``draws`` as a dense (chain, draw, predictor) array, for other programs.

        Each predictor is one compressed chunk. HDF5 reads an unwritten chunk as zeros, so a
        predictor that no draw includes takes no space.
        """
        n_pooled, n_columns = draws.shape
        shape = (n_chains, n_pooled // n_chains, n_columns)
        dataset = self._create_variable(
            group, name, dimensions, shape, "f8", chunksizes=(*shape[:2], 1), compression="zlib",
            complevel=1, shuffle=False, fill_value=0.0,
        )  # fmt: skip
        # The zero fill persists after the sync. The attribute would mark zeros as missing.
        self._file.sync()
        dataset.delncattr("_FillValue")
        by_column, crc = draws.tocsc(), 0
        for index in np.flatnonzero(np.diff(by_column.indptr)).tolist():
            entries = slice(*by_column.indptr[index : index + 2])
            column = np.zeros(n_pooled)
            column[by_column.indices[entries]] = by_column.data[entries]
            dataset[:, :, index] = column.reshape(shape[:2])
            crc = update_column_crc(index, column, crc)
        self.checksums[f"/{group}/{dataset.name}"] = crc

    def write_manifest(self, content: Any) -> None:
        text = np.frombuffer(json.dumps(content).encode("ascii"), np.uint8)
        _, group, name = MANIFEST_PATH.split("/")
        self.write_array(group, name, ["manifest_byte"], text)

    def _create_variable(
        self, path: str, name: str, dimensions: Sequence[str], shape: Any, dtype: Any, **layout: Any
    ) -> Any:
        group = self._file.createGroup(path)
        for dimension, size in zip(dimensions, shape, strict=True):
            if dimension not in group.dimensions:
                group.createDimension(dimension, size)
        if (name,) != tuple(dimensions):
            name = self._make_unique_name(path, name)
        return group.createVariable(name, dtype, tuple(dimensions), chunk_cache=2**21, **layout)

    def _make_unique_name(self, path: str, name: str) -> str:
        """Sanitise ``name`` and make it unique in its group. Plugins may use "beta" or "draw"."""
        group, name = self._file.createGroup(path), re.sub(r"[^\w]", "_", name)
        while name in group.variables or name in group.dimensions:
            name += "_"
        return name


@contextmanager
def open_writer(path: Path, attributes: dict[str, str]) -> Iterator[Writer]:
    """Create a file and yield its `Writer`. Append the checksum trailer on exit."""
    try:
        with _NETCDF_LOCK, netCDF4.Dataset(path, "w") as file:
            file.setncatts({VERSION_ATTRIBUTE: np.int32(FORMAT_VERSION), **attributes})
            yield (writer := Writer(file))
            file.setncattr(CHECKSUMS_ATTRIBUTE, json.dumps(writer.checksums))
    except RuntimeError as error:  # netCDF reports a full disk only as "HDF error"
        raise OSError(errno.EIO, str(error)) from error
    append_trailer(path)


@contextmanager
def open_reader(path: str | os.PathLike[str]) -> Iterator[Reader]:
    """Yield a `Reader` for a file that `verify_file` has accepted."""
    # An absolute path, because netCDF would fetch a name that looks like a URL.
    with _NETCDF_LOCK, netCDF4.Dataset(os.path.abspath(path)) as file:
        file.set_auto_maskandscale(False)
        yield Reader(file)


@attrs.frozen
class Reader:
    """Reads what the references in a manifest point to."""

    _file: Any

    def read_manifest(self) -> Any:
        return json.loads(self._get_dataset(MANIFEST_PATH)[...].tobytes())

    def read_array(self, reference: Reference) -> Any:
        if "sparse" in reference:
            return self._read_sparse(reference)
        dataset, dtype = self._get_dataset(reference["path"]), np.dtype(reference["dtype"])
        if dtype.kind not in "biuf":
            raise ValueError(f"{dataset.name} is not numeric")
        values = np.empty(dataset.shape, dtype, order=reference["order"])
        for rows in split_blocks(len(values), math.prod(values.shape[1:])):
            values[rows] = dataset[rows]
        return values

    def _read_sparse(self, reference: dict[str, Any]) -> Matrix:
        from scipy import sparse

        sparse_class = {"csr": sparse.csr_array, "csc": sparse.csc_array}[reference["sparse"]]
        parts = tuple(self.read_array(reference[part]) for part in ("data", "indices", "indptr"))
        matrix = sparse_class(parts, shape=tuple(reference["shape"]))
        matrix.check_format()  # Compiled code trusts these indices.
        return matrix

    def _get_dataset(self, path: str) -> Any:
        dataset = self._file[path]
        # This also rejects external storage, which HDF5 would read from another file.
        if not dataset.filters()["fletcher32"]:
            raise ValueError(f"{path} has no checksum")
        return dataset


def _choose_chunk_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return chunks of whole rows, about 1 MB each, balanced to minimise padding in the last."""
    chunks: list[int] = []
    for size in reversed(shape):
        max_size = max(1, _CHUNK_ELEMENTS // math.prod(chunks))
        chunks.insert(0, math.ceil(size / math.ceil(size / max_size)) if size else 1)
    return tuple(chunks)
