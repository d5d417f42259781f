"""The results of a simulation study, as tables, text and files."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from vsusp import __version__
from vsusp._utils.atomic import atomic_path, write_text
from vsusp._utils.text import format_table
from vsusp.errors import OptionError, suggest_name
from vsusp.report.tables import csv_text
from vsusp.study import error_counts
from vsusp.study.error_counts import Row, to_columns

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

TABLES = ("overall", "cells", "records")
_SUMMARY_COLUMNS = (
    "errors",
    "errors_se",
    "masking",
    "swamping",
    "fdp",
    "exact",
    "empty",
    "converged",
)


@attrs.frozen(eq=False, repr=False)
class Results:
    """The selection errors of each method. A table is a list of rows, and each row a dict.

    Attributes:
        records: A row for each method on each data set.
        factors: The names of the grid's factors.
        match: The minimum absolute correlation with a signal for a true positive.
    """

    records: list[Row]
    factors: tuple[str, ...]
    match: float

    @property
    def overall(self) -> list[Row]:
        """A row for each method: errors on data with signals, and ``empty`` on null data."""
        return error_counts.summarize_methods(self.records)

    @property
    def cells(self) -> list[Row]:
        """A row for each method in each cell."""
        return self.by(*self.factors)

    def by(self, *factors: str) -> list[Row]:
        """Summarise each method at each combination of the levels of ``factors``."""
        for name in set(factors) - set(self.factors):
            raise OptionError(f"There is no factor {name!r}. {suggest_name(name, self.factors)}")
        return error_counts.summarize_groups(self.records, ["method", *factors])

    def against(self, baseline: str) -> list[Row]:
        """Return each method's paired error ratio to ``baseline``, with its standard error."""
        if baseline not in (labels := {record["method"] for record in self.records}):
            raise OptionError(f"There is no method {baseline!r}. {suggest_name(baseline, labels)}")
        return error_counts.compute_error_ratios(self.records, baseline)

    def to_frame(self, name: str = "cells") -> pd.DataFrame:
        """The table ``"overall"``, ``"cells"`` or ``"records"``."""
        import pandas as pd

        if name not in TABLES:
            raise OptionError(f"There is no table {name!r}. {suggest_name(name, TABLES)}")
        return pd.DataFrame(getattr(self, name))

    def summary(self) -> str:
        """The main columns of `overall`, as text."""
        columns = to_columns(self.overall)
        names = [name for name in ("method", *_SUMMARY_COLUMNS, "seconds") if name in columns]
        count = len({record["data_set"] for record in self.records})
        proxies = f" and correlates with none at {self.match:g} or more" if self.match < 1 else ""
        return (
            f"{format_table({name: columns[name] for name in names}, max_rows=None)}\n\n"
            f"{count:,} data sets. Errors are signals missed (masking) plus false selections "
            f"(swamping).\nA selected column is false if it is no signal{proxies}."
        )

    def json(self) -> str:
        header = {"vsusp": __version__, "match": self.match}
        return json.dumps(header | {"overall": self.overall, "cells": self.cells}, indent=1)

    def plot(self) -> Figure:
        """Plot each method's false negatives and false positives, in one panel per cell."""
        from vsusp.study.figure import plot_errors_by_cell

        return plot_errors_by_cell(self.cells, self.factors)

    def files(self, folder: str | os.PathLike[str]) -> Sequence[Path]:
        """List the files that `write` creates in the directory ``folder``."""
        names = [*(f"{name}.csv" for name in TABLES), "study.json", "study.png"]
        return [Path(folder, name) for name in names]

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write each table as CSV, the two summaries as JSON, and the figure."""
        *tables, summaries, figure = self.files(folder)
        for path in tables:
            write_text(path, csv_text(to_columns(getattr(self, path.stem))))
        write_text(summaries, self.json() + "\n")
        with atomic_path(figure) as temporary:
            self.plot().savefig(temporary, dpi=150)

    def __repr__(self) -> str:
        return self.summary()
