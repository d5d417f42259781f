"""Read CmdStan's CSV output, one file per chain."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vsusp.arrays import Floats
from vsusp.errors import DataError, format_names, warn

_END_OF_WARMUP = "# Adaptation terminated"


def read_chains(paths: Sequence[str | os.PathLike[str]]) -> tuple[list[str], Floats]:
    """The column names, and the draws after warm-up with axes (chain, draw, column)."""
    headers, chains = zip(*(_read_chain(Path(path)) for path in paths), strict=True)
    for path, header, chain in zip(paths, headers, chains, strict=True):
        if header != headers[0]:
            raise DataError(f"{path} and {paths[0]} have different columns. Pass one run's files.")
        if len(chain) != len(chains[0]):
            raise DataError(
                f"{path} has {len(chain):,} draws and {paths[0]} has {len(chains[0]):,}. "
                "Leave out a chain that did not finish."
            )
    return headers[0], np.stack(chains)


def _read_chain(path: Path) -> tuple[list[str], Floats]:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise DataError(
            f"{path} is not UTF-8 text, so not a CmdStan CSV file. "
            "Open an ArviZ file with arviz.from_netcdf, and pass the result."
        ) from error
    comments = "\n".join(line for line in lines if line.startswith("#"))
    settings = dict(re.findall(r"^#\s*(\w+) *= *(\S+)", comments, re.MULTILINE))
    rows = [index for index, line in enumerate(lines) if _is_data_line(line)]
    header = [name.strip().strip('"') for name in lines[rows.pop(0)].split(",")] if rows else []
    if not any(name.endswith("__") for name in header):
        raise DataError(
            f"{path} is not a CmdStan CSV file: its comma-separated header should have 'lp__', "
            f"but has {format_names(name[:40] for name in header) or 'nothing'}. "
            "Read any other table of draws with pandas, and pass the DataFrame."
        )
    if settings.get("method") == "optimize":
        raise DataError(f"{path} holds an optimum, not draws. Run CmdStan with method=sample.")
    if settings.get("method") == "variational":
        rows = rows[1:]  # The first row is the approximation's mean.
    warmup_ends = [index for index, line in enumerate(lines) if line.startswith(_END_OF_WARMUP)]
    if warmup_ends:
        rows = [index for index in rows if index > warmup_ends[0]]
    elif settings.get("save_warmup") in ("1", "true") and settings.get("engaged") in ("1", "true"):
        rows = []
    if not rows:
        raise DataError(f"{path} has no draws after warm-up.")
    values = np.empty((len(rows), len(header)))
    for row, index in enumerate(rows):
        location, value_count = f"Line {index + 1:,} of {path}", lines[index].count(",") + 1
        if value_count != len(header) or (warmup_ends and index == len(lines) - 1):
            raise DataError(
                f"{location} is not a whole draw: it has {value_count} values for {len(header)} "
                "columns, or no line end. If the run was cut short there, delete that line."
            )
        try:
            values[row] = np.loadtxt([lines[index]], delimiter=",", quotechar='"', comments=None)
        except ValueError as error:
            detail = str(error).replace("row 0, ", "")
            raise DataError(f"{location} has a value that is not a number: {detail}") from error
    counts = {name: int(value) for name, value in settings.items() if value.isdecimal()}
    if len(rows) < (expected_count := counts.get("num_samples", 0) // (counts.get("thin") or 1)):
        warn(
            f"{path} has {len(rows):,} draws, but its run was set to make {expected_count:,}. "
            "The run was cut short, or is still going."
        )
    return header, values


def _is_data_line(line: str) -> bool:
    """Whether ``line`` is neither blank nor a comment. A leading #N/A value is not a comment."""
    return bool(line.strip()) and not re.match(r"#(\s|[^,]*$)", line)
