"""CRC-32 checksums of array values, independent of their layout on disk.

Run as a script on a file, this prints the format version and the arrays whose checksums differ.
It does not import vsusp, so that it starts quickly.
"""

import faulthandler
import json
import math
import sys
import zlib
from typing import Any

import netCDF4
import numpy as np

VERSION_ATTRIBUTE = "vsusp_format_version"
CHECKSUMS_ATTRIBUTE = "vsusp_checksums"

_READ_TIMEOUT = 20
"""Seconds per read, after which HDF5 is assumed to hang on a corrupt file."""
_BLOCK_ELEMENTS = 2**21


def update_crc(values: np.ndarray, crc: int = 0) -> int:
    """Update the running ``crc`` with ``values``, the next rows of an array."""
    if values.dtype == object:
        return zlib.crc32("".join(f"{text}\0" for text in values).encode(), crc)
    return zlib.crc32(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data, crc)


def update_column_crc(index: int, column: np.ndarray, crc: int) -> int:
    """Update the running ``crc`` with a ``column`` and its ``index``, unless it is all zero."""
    return update_crc(column, update_crc(np.array([index], np.int64), crc)) if column.any() else crc


def _compute_dataset_crc(dataset: Any) -> int:
    by_column, crc = dataset.filters()["zlib"], 0  # Only the view of sparse draws is compressed.
    shape = dataset.shape[::-1] if by_column else dataset.shape
    step = max(1, _BLOCK_ELEMENTS // max(1, math.prod(shape[1:])))
    for start in range(0, shape[0], step):
        faulthandler.dump_traceback_later(_READ_TIMEOUT, exit=True)
        if not by_column:
            crc = update_crc(dataset[start : start + step], crc)
            continue
        block = dataset[..., start : start + step]
        for offset in np.flatnonzero(block.any(axis=(0, 1))):
            crc = update_column_crc(start + int(offset), block[..., offset], crc)
    return crc


def _find_changed_arrays(path: str) -> tuple[int | None, list[str]]:
    faulthandler.dump_traceback_later(_READ_TIMEOUT, exit=True)
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        if VERSION_ATTRIBUTE not in file.ncattrs():
            return None, []
        if (version := int(file.getncattr(VERSION_ATTRIBUTE))) == 1:
            # Version 1 has no CRCs, but reading an array verifies HDF5's Fletcher-32 checksums.
            for group in file.groups.values():
                for dataset in group.variables.values():
                    if dataset.filters()["fletcher32"]:
                        _compute_dataset_crc(dataset)
            return version, []
        recorded = json.loads(file.getncattr(CHECKSUMS_ATTRIBUTE))
        return version, [
            name for name, crc in recorded.items() if _compute_dataset_crc(file[name]) != crc
        ]


if __name__ == "__main__":
    print(json.dumps(_find_changed_arrays(sys.argv[1])))
