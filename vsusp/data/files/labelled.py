"""Stata, SPSS and SAS files, whose numbers may carry value labels."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from vsusp.data.files.request import ReadRequest
from vsusp.data.tables import numerals
from vsusp.data.tables.labels import to_label
from vsusp.data.tables.missing_markers import MissingMarkers
from vsusp.data.tables.value_labels import LabelledValue, is_nonresponse

ValueLabels = Mapping[Any, str]

MAX_STATA_CODE = 2_147_483_620
"""Larger keys of a Stata label set denote the extended missing values, .a to .z."""
MAX_UNLABELLED_FRACTION = 0.1
"""Unlabelled codes in up to this fraction of the rows are omissions from a factor's labels."""
MIN_RANGE_ROWS = 30
"""The number of unlabelled values needed to estimate the range of a measurement."""

_CONVENTIONAL_MISSING_CODE = re.compile(r"9+[5-9]|77+|88+|99+\.9+")


def read_stata(request: ReadRequest) -> pd.DataFrame:
    # pandas' own conversion rejects duplicate labels, and makes a factor of any labelled column.
    with pd.read_stata(request.path, iterator=True) as reader:
        frame = reader.read(convert_categoricals=False)
        label_sets, set_names = reader.value_labels(), reader._lbllist
    for name, set_name in zip(frame, set_names, strict=True):
        label_set = label_sets.get(set_name, {})
        labels = {int(code): text for code, text in label_set.items() if code <= MAX_STATA_CODE}
        if labels:
            frame[name] = _apply_value_labels(frame[name], labels, None, request)
    return frame


def read_spss(request: ReadRequest) -> pd.DataFrame:
    frame, _ = _call_readstat("read_sav", request)  # User-missing values are read as NaN.
    # Their ranges are reported only with user_missing=True.
    _, metadata = _call_readstat("read_sav", request, metadataonly=True, user_missing=True)
    for name, label_set in metadata.variable_value_labels.items():
        missing_ranges = metadata.missing_ranges.get(name, ())
        labels = {
            code: text
            for code, text in label_set.items()
            if not any(bounds["lo"] <= code <= bounds["hi"] for bounds in missing_ranges)
        }
        measure = metadata.variable_measure.get(name)
        frame[name] = _apply_value_labels(frame[name], labels, measure, request)
    return frame


def read_sas(request: ReadRequest) -> pd.DataFrame:
    # pandas reads only the oldest transport files, and their zeros as 5e-79.
    is_transport = request.path.suffix.lower() == ".xpt"
    return _call_readstat("read_xport" if is_transport else "read_sas7bdat", request)[0]


def _call_readstat(
    function: str, request: ReadRequest, **options: bool
) -> tuple[pd.DataFrame, Any]:
    pyreadstat = request.import_optional("pyreadstat", "pyreadstat")
    return getattr(pyreadstat, function)(request.path, encoding=request.options.encoding, **options)


def _apply_value_labels(
    column: pd.Series, labels: ValueLabels, measure: str | None, request: ReadRequest
) -> Any:
    """Convert a column of codes to a factor, or to a measurement with its missing codes marked.

    A marked code raises an error only when a fit reads its column.

    Args:
        column: The codes.
        labels: The value label of each code that has one.
        measure: SPSS's measurement level: "nominal", "ordinal" or "scale".
        request: Supplies ``missing_values``, and the columns that must be categorical.
    """
    if column.dtype.kind in "mM":
        return column
    markers = MissingMarkers.from_option(request.options.missing_values, str(column.name))
    labels = {code: to_label(text) for code, text in labels.items() if to_label(text)}
    listed = [
        code
        for code in {*labels, *column.dropna().unique().tolist()}
        if markers.is_listed(to_label(code)) or (code in labels and markers.is_listed(labels[code]))
    ]
    column = column.mask(column.isin(listed))
    labels = {code: text for code, text in labels.items() if code not in listed}
    if _is_factor(column.dropna(), labels, measure):
        return _build_factor(column, labels, is_ordered=measure == "ordinal")

    is_categorical = column.name in request.text_columns
    unlabelled = column[~column.isin(list(labels))].dropna().to_numpy()
    cells = {}
    for code in labels.keys() & set(column.dropna().unique().tolist()):
        if is_categorical:
            cells[code] = LabelledValue(to_label(code), (code,), labels[code])
        elif not isinstance(code, str) and _is_missing_code(code, labels, unlabelled):
            cells[code] = LabelledValue(labels[code], (code,), labels[code], is_missing_code=True)
    if not cells:
        return column
    # Cells that share a label compare equal, so each must list all the codes of that label.
    for code, cell in cells.items():
        cell.codes = tuple(sorted(other for other in cells if cells[other] == cells[code]))
    return pd.Series([cells.get(code, code) for code in column.tolist()], column.index, object)


def _is_factor(codes: pd.Series, labels: ValueLabels, measure: str | None) -> bool:
    """Return whether the labels name categories, as opposed to a few points of a scale."""
    unlabelled = codes[~codes.isin(list(labels))]
    if unlabelled.empty:
        return not codes.empty
    categories = [
        code
        for code, text in labels.items()
        if not (is_nonresponse(text) or _is_conventional_missing_code(code, labels))
    ]
    if len(categories) < 2:
        return False
    if measure == "nominal":
        return True
    if measure == "scale" and unlabelled.between(min(categories), max(categories)).all():
        return False
    are_rare = len(unlabelled) <= MAX_UNLABELLED_FRACTION * len(codes)
    return unlabelled.nunique() <= len(categories) / (1 if are_rare else 2)


def _build_factor(column: pd.Series, labels: ValueLabels, is_ordered: bool) -> pd.Categorical:
    """Build a factor with levels in code order. An unlabelled code is a level of its own."""
    observed = sorted(column.dropna().unique().tolist())
    codes_by_level: dict[str, list[Any]] = {}
    for code in observed:
        text = to_label(code)
        level = labels.get(code, f"{text} (unlabelled)" if text in labels.values() else text)
        codes_by_level.setdefault(level, []).append(code)
    levels, indices = [], dict[Any, int]()
    for index, (level, codes) in enumerate(codes_by_level.items()):
        is_missing = codes[0] in labels and (
            is_nonresponse(level) or _is_conventional_missing_code(codes[0], labels)
        )
        levels.append(LabelledValue(level, tuple(codes), labels.get(codes[0], ""), is_missing))
        indices |= dict.fromkeys(codes, index)
    return pd.Categorical.from_codes(
        column.map(indices).fillna(-1).astype(int), pd.Index(levels, dtype=object), is_ordered
    )


def _is_conventional_missing_code(code: Any, labels: ValueLabels) -> bool:
    """Return whether ``code`` is like 97 or 888, or negative outside a scale such as -3 to 3."""
    if isinstance(code, str) or numerals.is_range(labels[code]):
        return False
    if code < 0:
        return -code not in labels
    return bool(_CONVENTIONAL_MISSING_CODE.fullmatch(to_label(code)))


def _is_missing_code(code: float, labels: ValueLabels, values: Any) -> bool:
    """Return whether a labelled ``code`` is off the scale of the unlabelled ``values``.

    The label's wording decides only in English. The code's position decides in any language.
    """
    if is_nonresponse(labels[code]):
        return True
    if not len(values) or numerals.is_range(labels[code]):
        return False
    if _is_conventional_missing_code(code, labels):
        return bool(values.min() >= 0 if code < 0 else code > values.max())
    distinct = np.unique(values).astype(float)
    if len(values) < MIN_RANGE_ROWS or len(distinct) < 3:
        return False
    return bool(code - distinct[-1] > max(2 * np.diff(distinct).max(), np.ptp(distinct) / 2))
