"""Options for reading data and building the design matrix."""

from collections.abc import Iterable
from typing import Any

import attrs

from vsusp.data.options.groupings import as_groupings
from vsusp.data.tables.labels import to_column_name
from vsusp.data.tables.missing_markers import MissingValues, as_missing_values
from vsusp.errors import OptionError
from vsusp.options import describe_option, flag, is_integer, make_validator, one_of

_string_validator = make_validator(lambda value: isinstance(value, str), "text")


def _is_encoding(value: Any) -> bool:
    try:
        "a".encode(value)
    except LookupError, TypeError, ValueError:
        return False
    return True


def _as_column_names(value: Any) -> tuple[str, ...]:
    if value is None:
        return ()
    names = [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
    if any(isinstance(name, list | dict | set) for name in names) or isinstance(value, dict):
        raise OptionError("Columns must be given as one name or a flat list of names.")
    return tuple(map(to_column_name, names))


@attrs.frozen(kw_only=True)
class DataOptions:
    """The options of `vsusp.fit` that concern the data."""

    # A "role" option takes one value per row, or a column name that is then not a predictor.
    # An "of_file" option can be overridden when a file of new rows is read.

    formula: str | None = attrs.field(
        default=None,
        validator=_string_validator,
        metadata=describe_option("Terms such as 'y ~ . + a:b + log(c)'; by default, every column."),
    )
    exclude: tuple[str, ...] = attrs.field(
        default=(),
        converter=_as_column_names,
        metadata=describe_option("Columns that are not predictors."),
    )
    always: tuple[str, ...] = attrs.field(
        default=(),
        converter=_as_column_names,
        metadata=describe_option("Variables that stay in, unshrunk."),
    )
    treatment: tuple[str, ...] = attrs.field(
        default=(),
        converter=_as_column_names,
        metadata=describe_option(
            "Variables whose effects are estimated. Their own predictors stay in too."
        ),
    )
    factors: tuple[str, ...] = attrs.field(
        default=(),
        converter=_as_column_names,
        metadata=describe_option("Columns to read as categories even where they hold numbers."),
    )
    missing: str = attrs.field(
        default="error",
        validator=one_of("error", "drop", "impute"),
        metadata=describe_option(
            "For missing or infinite predictors: 'error', 'drop' (the row) or 'impute' (several "
            "times, pooled into one fit)."
        ),
    )
    missing_values: MissingValues = attrs.field(
        default=None,
        converter=as_missing_values,
        metadata=describe_option(
            "What counts as missing besides a blank, such as -999. Among words it replaces the "
            "usual markers, so that NA can be a level.",
            of_file=True,
        ),
    )
    keep_rows: bool = attrs.field(
        default=False,
        validator=flag,
        metadata=describe_option(
            "Whether to keep rows that copy an earlier one or total those above."
        ),
    )
    weights: Any = attrs.field(
        default=None,
        metadata=describe_option("Precision weights; for classes and counts, repeats.", role=True),
    )
    weights_are: str | None = attrs.field(
        default=None,
        validator=one_of("counts", "relative"),
        metadata=describe_option(
            "For classes, counts and hazards, whether weights are 'counts' of observations or, "
            "like a survey's, 'relative'. By default the table shows which."
        ),
    )
    offset: Any = attrs.field(
        default=None, metadata=describe_option("A known term of the linear predictor.", role=True)
    )
    split: Any = attrs.field(
        default=None,
        metadata=describe_option(
            "True or 'train' to fit a row, false or 'test' not to.", role=True
        ),
    )
    random_effects: tuple[str, ...] = attrs.field(
        default=(),
        converter=as_groupings,
        metadata=describe_option(
            "Columns whose groups, such as clinics, each get a random intercept; a/b nests b in a."
        ),
    )
    kinship: Any = attrs.field(
        default=None,
        metadata=describe_option(
            "The covariance between the rows' individuals: a matrix, or its file."
        ),
    )
    kinship_id: str | None = attrs.field(
        default=None,
        validator=_string_validator,
        metadata=describe_option(
            "The column with each row's label in the kinship matrix, if unclear."
        ),
    )
    annotations: Any = attrs.field(
        default=None,
        metadata=describe_option(
            "What is known of the variables, for the prior to learn from: a table or its file, "
            "with a row for each variable."
        ),
    )
    transpose: bool = attrs.field(
        default=False,
        validator=flag,
        metadata=describe_option("Whether variables are in rows, not columns.", of_file=True),
    )
    feature_names: tuple[str, ...] = attrs.field(
        default=(),
        converter=_as_column_names,
        metadata=describe_option("Names for the columns of an array.", no_flag=True),
    )
    sheet: str | int | None = attrs.field(
        default=None,
        validator=make_validator(
            lambda value: isinstance(value, str) or (is_integer(value) and value > 0),
            "a name, or a position counted from 1",
        ),
        metadata=describe_option("The worksheet, by name or counted from 1.", of_file=True),
    )
    separator: str | None = attrs.field(
        default=None,
        validator=make_validator(
            lambda value: isinstance(value, str) and len(value) == 1 and value not in '"\r\n',
            "one character",
        ),
        metadata=describe_option(
            "The delimiter of a text file; by default it is found.", of_file=True
        ),
    )
    decimal: str | None = attrs.field(
        default=None,
        validator=make_validator(lambda value: value in (".", ","), "'.' or ','"),
        metadata=describe_option(
            "The decimal mark, '.' or ',', where it is unclear.", of_file=True
        ),
    )
    encoding: str | None = attrs.field(
        default=None,
        validator=make_validator(_is_encoding, "a text encoding, such as 'cp1250'"),
        metadata=describe_option(
            "The encoding of a text file, such as cp1250. By default it is detected.", of_file=True
        ),
    )

    def for_new_data(self) -> DataOptions:
        """Return a copy without the options that apply only to the training rows."""
        array_roles = [role for role in ROLES if not isinstance(getattr(self, role), str)]
        cleared: dict[str, Any] = dict.fromkeys([*array_roles, *TABLE_OPTIONS, "split", "sheet"])
        return attrs.evolve(self, feature_names=(), **cleared)


TABLE_OPTIONS = ("kinship", "annotations")
"""The options whose value is a second table or its path."""
ROLES = [field.name for field in attrs.fields(DataOptions) if field.metadata.get("role")]
