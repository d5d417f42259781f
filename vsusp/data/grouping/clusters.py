"""The auxiliary columns of the options ``random_effects`` and ``kinship``."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

from vsusp.arrays import Floats
from vsusp.data.columns.auxiliary import AuxiliaryColumn, ReadModes
from vsusp.data.columns.outcome import Outcome
from vsusp.data.grouping.kinship import KINSHIP, KinshipMatrix, validate_new_index
from vsusp.data.options.data_options import DataOptions
from vsusp.data.options.groupings import GroupLabels, as_groupings, expand_nesting
from vsusp.data.tables.table import Table
from vsusp.errors import DataError, OptionError, format_names


def get_grouping_columns(options: DataOptions, formula_groupings: Sequence[str] = ()) -> ReadModes:
    """The columns that may hold group labels, as far as is known before the table is read."""
    names = [
        name for name in (*options.random_effects, *formula_groupings) if isinstance(name, str)
    ]
    names += [expand_nesting(name)[-1] for name in names] + [options.kinship_id or ""]
    return dict.fromkeys(filter(None, names), "group")


@attrs.frozen(eq=False)
class Clusters:
    """The grouping structure of the training rows.

    Attributes:
        groupings: The name of each grouping factor with a random intercept.
        auxiliary_columns: The columns of those factors, and of any kinship matrix.
        supplied: The values of auxiliary columns that are passed separately from the table.
    """

    groupings: tuple[str, ...]
    auxiliary_columns: tuple[AuxiliaryColumn, ...]
    supplied: Mapping[str, Any]
    kinship_root: Floats | None

    @classmethod
    def from_table(
        cls, table: Table, options: DataOptions, formula_groupings: Sequence[str]
    ) -> Self:
        auxiliary, supplied, root = dict[str, AuxiliaryColumn](), dict[str, Any](), None
        for entry in (*options.random_effects, *formula_groupings):
            if isinstance(entry, GroupLabels):
                # As in fit(table, "y", random_effects=table["clinic"]).
                inputs = (entry.name,) if entry.name in table.index_by_name else ()
                auxiliary[entry.name] = AuxiliaryColumn(entry.name, "group", inputs)
                supplied[entry.name] = entry.values
                continue
            for name in [entry] if entry in table.index_by_name else expand_nesting(entry):
                auxiliary[name] = AuxiliaryColumn.from_table(name, "group", table, "random_effects")
        groupings = tuple(auxiliary)
        if options.kinship is not None:
            if KINSHIP in auxiliary:
                raise OptionError(f"With a kinship matrix, no grouping can be named {KINSHIP!r}.")
            matrix = KinshipMatrix.from_source(options.kinship)
            auxiliary[KINSHIP], supplied[KINSHIP] = matrix.match_rows(table, options.kinship_id)
            root = matrix.compute_root()
        elif options.kinship_id is not None:
            raise OptionError("kinship_id needs a kinship matrix.", option="kinship_id")
        return cls(groupings, tuple(auxiliary.values()), supplied, root)

    def validate_groupings(self, outcome: Outcome) -> None:
        """Reject groupings whose variances are not identifiable from the training rows."""
        seen = dict[bytes, str]()
        for name in self.groupings:
            _, first, codes = np.unique(outcome.columns[name], True, True)
            if len(first) < 2:
                message = f"{name!r} has only one group, and a random intercept needs two or more."
            elif (duplicate := seen.setdefault(first[codes].tobytes(), name)) != name:
                message = f"{duplicate!r} and {name!r} make the same groups. Keep one of them."
            else:
                continue
            raise DataError(message, option="random_effects")


def collect_supplied_values(
    table: Table,
    auxiliary: Sequence[AuxiliaryColumn],
    random_effects: Any = None,
    kinship: Any = None,
) -> dict[str, Any]:
    """The auxiliary values that are passed separately from the new rows, by column name."""
    groups = {column.name: column for column in auxiliary if column.reading == "group"}
    supplied = dict[str, Any]()
    if kinship is not None:
        if KINSHIP not in groups:
            raise OptionError("This fit has no kinship matrix.", option="kinship")
        supplied[KINSHIP] = KinshipMatrix.from_source(kinship).align_cross_kinship(
            groups[KINSHIP], table
        )
    elif KINSHIP in groups:
        validate_new_index(groups[KINSHIP], table)
    names, entries = [name for name in groups if name != KINSHIP], as_groupings(random_effects)
    for entry in entries:
        name = entry.name if isinstance(entry, GroupLabels) else None
        if name is not None and name not in names and len(entries) == len(names):
            name = names[entries.index(entry)]
        if name not in names or name in supplied:
            raise OptionError(
                f"random_effects must give the new rows' labels for {format_names(names)}."
                if names
                else "This fit has no random intercepts.",
                option="random_effects",
            )
        supplied[name] = entry.values
    return supplied
