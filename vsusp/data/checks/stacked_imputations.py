"""Reject multiply imputed data in long format, whose rows are not independent observations."""

from vsusp.data.tables.table import Table
from vsusp.errors import DataError

# The lowercase name of the imputation number: (software, name of its observation ID column).
_LONG_FORMATS = {
    ".imp": ("mice", ".id"),
    "_mi_m": ("Stata", "_mi_id"),
    "_imputation_": ("SAS", None),
    "imputation_": ("SPSS", None),
}
# R's read.csv prefixes "X" to a name that starts with an underscore.
_LONG_FORMATS |= {
    f"x{name}": (software, id_name and f"X{id_name}")
    for name, (software, id_name) in _LONG_FORMATS.items()
    if name.startswith("_")
}


def validate_single_imputation(table: Table) -> None:
    """Raise `DataError` if the training rows in ``table`` stack several imputations.

    A stack of m imputations repeats each observation m times, which understates every posterior
    variance. Excluding the imputation number from the predictors does not change that, so all
    columns are checked.
    """
    for name in table.names:
        if name.lower() not in _LONG_FORMATS:
            continue
        software, id_name = _LONG_FORMATS[name.lower()]
        imputation_count = _count_distinct_values(table, name)
        has_unique_ids = (
            id_name is not None
            and id_name in table.index_by_name
            and _count_distinct_values(table, id_name) == len(table)
        )
        if imputation_count > 1 and not has_unique_ids:
            raise DataError(
                f"Column {name!r} has {imputation_count:,} distinct values, so the table is a "
                f"stack of imputations in {software}'s long format. A fit would count each "
                "observation once per imputation and select null variables. Pass the original "
                "incomplete rows with missing='impute', or only the rows of one imputation."
            )


def _count_distinct_values(table: Table, name: str) -> int:
    import pandas as pd

    return len(pd.factorize(table.get_cells(name))[1])
