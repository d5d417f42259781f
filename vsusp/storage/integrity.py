"""Verify the integrity of a stored fit without loading it with HDF5 in this process.

HDF5 can crash or hang on a corrupt file. A saved file therefore ends with a trailer: the format
version and a CRC-32 of its bytes. Any program that opens the file for appending truncates the
trailer, and the arrays are then verified individually in a subprocess.
"""

import json
import os
import struct
import subprocess
import sys
import zlib
from typing import BinaryIO

from vsusp.errors import DataError, format_names, warn
from vsusp.storage import checksums
from vsusp.storage.migrations import FORMAT_VERSION

_TRAILER = struct.Struct("<8sII")
_TRAILER_MAGIC = b"vsuspfit"
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_BLOCK_BYTES = 2**20


def append_trailer(path: os.PathLike[str]) -> None:
    with open(path, "r+b") as file:
        crc = _compute_file_crc(file, file.seek(0, os.SEEK_END), FORMAT_VERSION)
        file.write(_TRAILER.pack(_TRAILER_MAGIC, FORMAT_VERSION, crc))


def verify_file(path: str | os.PathLike[str]) -> int:
    """Return the format version. Raise `DataError` for a foreign, corrupt or newer file."""
    version = _verify_trailer(path) or _verify_arrays(path)
    if version > FORMAT_VERSION:
        raise DataError(
            f"{path} has format version {version}, and this vsusp reads up to version "
            f"{FORMAT_VERSION}. Upgrade vsusp to load it."
        )
    return version


def make_corruption_error(path: str | os.PathLike[str], reason: str) -> DataError:
    return DataError(
        f"{path} is damaged or incomplete ({reason}). Copy it again, or save the fit again."
    )


def _verify_trailer(path: str | os.PathLike[str]) -> int | None:
    """Verify the checksum trailer and return its version, or None if the file has no trailer."""
    with open(path, "rb") as file:
        superblock = file.read(48)
        if not superblock.startswith(_HDF5_SIGNATURE) or len(superblock) < 48:
            raise DataError(f"{path} is not a stored fit: it does not begin like a netCDF-4 file.")
        (length,) = struct.unpack_from("<Q", superblock, 28 if superblock[8] >= 2 else 40)
        trailer_size = file.seek(0, os.SEEK_END) - length
        if trailer_size == 0:
            return None
        if trailer_size != _TRAILER.size:
            raise make_corruption_error(path, "it does not have the length that its header gives")
        file.seek(length)
        magic, version, crc = _TRAILER.unpack(file.read())
        if magic != _TRAILER_MAGIC or crc != _compute_file_crc(file, length, version):
            raise make_corruption_error(path, "it does not match its checksum")
    return version


def _verify_arrays(path: str | os.PathLike[str]) -> int:
    command = [sys.executable, "-P", checksums.__file__, os.path.abspath(path)]
    process = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
    if process.returncode:
        raise make_corruption_error(path, "netCDF cannot read all of it")
    version, changed = json.loads(process.stdout.splitlines()[-1])
    if version is None:
        raise DataError(
            f"{path} was not written by Fit.save. For another program's draws, open it with "
            "ArviZ and pass that to vsusp.from_draws."
        )
    if changed and version <= FORMAT_VERSION:
        raise make_corruption_error(path, f"{format_names(changed)} changed after it was saved")
    if version == 1:
        warn(
            f"Another program has opened {path} for writing. It is not damaged, but format "
            "version 1 cannot show whether values were edited. Saving it again ends this warning."
        )
    return version


def _compute_file_crc(file: BinaryIO, length: int, version: int) -> int:
    file.seek(0)
    crc = version
    for start in range(0, length, _BLOCK_BYTES):
        crc = zlib.crc32(file.read(min(_BLOCK_BYTES, length - start)), crc)
    return crc
