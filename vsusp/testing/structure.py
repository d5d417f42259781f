"""The variables, groups, annotations and interactions on which priors are checked."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from vsusp.data.columns.variables import Variables
from vsusp.data.design.annotations import read_annotations
from vsusp.data.tables.labels import make_default_names
from vsusp.errors import OptionError

N_VARIABLES, MIN_VARIABLES = 7, 5
_GROUP_LABELS = "abaacbb"
ALWAYS_INDEX, FACTOR_INDEX = 2, 3
"""The indices of the unshrunk (``always``) variable and of a three-column factor."""


def make_test_variables(
    names: Sequence[str] | None = None,
    groups: Sequence[Any] | None = None,
    annotations: Any = None,
    parents: Mapping[str, Sequence[str]] | None = None,
) -> Variables:
    """Make the variables that `prior_checks` describes, plus one unshrunk variable."""
    shrunk_names = list(make_default_names(N_VARIABLES) if names is None else names)
    if len(set(shrunk_names)) < max(len(shrunk_names), MIN_VARIABLES):
        raise OptionError(f"The checks need {MIN_VARIABLES} names or more, each given once.")
    count, shrunk = len(shrunk_names), Variables.from_columns(shrunk_names)
    if groups is None and annotations is None:
        groups = list(_GROUP_LABELS * count)[:count]
        annotations = {"score": np.cos(np.arange(count)), "flag": np.arange(count) % 3 == 0}
    sources = [
        annotations,
        None if groups is None else {"name": shrunk_names, "group": list(groups)},
    ]
    tables = [read_annotations(source, shrunk)[0] for source in sources if source is not None]
    merged = attrs.evolve(
        tables[0],
        names=tuple(name for table in tables for name in table.names),
        values=np.insert(
            np.hstack([table.values for table in tables]), ALWAYS_INDEX, np.nan, axis=0
        ),
        levels={name: levels for table in tables for name, levels in table.levels.items()},
    )
    if parents is None:
        parents = {shrunk_names[-2]: shrunk_names[:2], shrunk_names[-1]: shrunk_names[1:3]}
    shrunk.find_indices(
        [name for child, parent_names in parents.items() for name in (child, *parent_names)],
        "parents",
    )
    all_names = (*shrunk_names[:ALWAYS_INDEX], "(always)", *shrunk_names[ALWAYS_INDEX:])
    indices = np.arange(count + 1)
    sizes = np.where(indices == FACTOR_INDEX, 3, 1)
    columns = tuple(f"column{index + 1}" for index in range(sizes.sum()))
    parents_by_child = {child: tuple(parent_names) for child, parent_names in parents.items()}
    return Variables(all_names, columns, sizes, indices == ALWAYS_INDEX, parents_by_child, merged)
