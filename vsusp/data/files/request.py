"""The argument that every file reader takes."""

import importlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import attrs

from vsusp.data.options.data_options import DataOptions
from vsusp.errors import DataError


@attrs.define
class ReadRequest:
    """A file to read, with the notes and decimal mark that its reader fills in.

    Attributes:
        path: The file.
        options: How to read it.
        text_columns: Columns to read as strings, even if they look numeric.
        notes: Messages about what the reader omitted or inferred.
        decimal: The decimal mark, if the options or the file determine it.
    """

    path: Path
    options: DataOptions = attrs.field(factory=DataOptions)
    text_columns: Collection[str] = ()
    notes: list[str] = attrs.field(factory=list)
    decimal: str | None = None

    @property
    def name(self) -> str:
        return self.path.name

    def import_optional(self, module: str, package: str) -> Any:
        """Import ``module``, or raise a `DataError` that names the ``package`` to install."""
        try:
            return importlib.import_module(module)
        except ImportError:
            raise DataError(
                f"Reading {self.name!r} needs one more package: pip install {package}"
            ) from None
