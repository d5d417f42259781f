"""Adapt options that name columns to the column subsets that scikit-learn's ``RFE`` fits.

``RFE`` refits a clone with unchanged parameters on fewer and fewer columns. An option may then name
an eliminated column or, as an array's names ``x1``, ``x2``, … are positional, a different one.
"""

import inspect
from collections.abc import Mapping, Sequence
from types import FrameType
from typing import Any

from vsusp.data.options.data_options import DataOptions
from vsusp.errors import OptionError

# Options that have no effect once their column is eliminated, and options that require it.
_OPTIONAL_COLUMNS = ("exclude", "factors")
_REQUIRED_COLUMNS = ("always", "treatment", "random_effects")
_REQUIRED_SINGLE_COLUMNS = ("offset", "split", "kinship_id")


def _find_selector_frame(estimator: Any) -> FrameType | None:
    """The stack frame in which one of scikit-learn's selectors is fitting ``estimator``.

    scikit-learn tells an estimator neither that it is being used to rank columns nor which columns
    remain. Without those, an eliminated column could not be distinguished from a misspelt name.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_qualname in ("RFE._fit", "RFECV.fit", "SelectFromModel.fit"):
            variables = frame.f_locals
            clones = variables.get("estimator"), getattr(variables["self"], "estimator_", None)
            if any(clone is estimator for clone in clones):
                return frame
    return None


def is_fitted_by_selector(estimator: Any) -> bool:
    """Whether ``RFE``, ``RFECV`` or ``SelectFromModel`` is fitting ``estimator``."""
    return _find_selector_frame(estimator) is not None


def find_rfe_subset(estimator: Any) -> tuple[Any, Sequence[int]] | None:
    """The full ``X`` and the remaining column indices if ``RFE`` is fitting ``estimator``."""
    frame = _find_selector_frame(estimator)
    if frame is None or not frame.f_code.co_qualname.startswith("RFE"):
        return None
    variables = frame.f_locals
    if frame.f_code.co_qualname == "RFECV.fit":  # The final refit, after the elimination.
        return variables["X"], variables["self"].get_support(indices=True).tolist()
    return variables["X"], variables["features"].tolist()


def remap_column_options(
    settings: Mapping[str, Any], new_names: Mapping[str, str | None]
) -> dict[str, Any]:
    """Return ``settings`` with column names replaced by their names in the current subset.

    Args:
        settings: Keyword arguments of `vsusp.fit`.
        new_names: The current name of each original column, or None if it was eliminated.

    Raises:
        OptionError: An option requires an eliminated column, or cannot be remapped.
    """

    def remap_names(option: str, names: Sequence[str]) -> list[str]:
        remapped = [new_names.get(name, name) for name in names]
        if None in remapped and option in _REQUIRED_COLUMNS + _REQUIRED_SINGLE_COLUMNS:
            raise OptionError(
                f"RFE eliminated column {names[remapped.index(None)]!r}, which {option} requires. "
                "Use SelectFromModel or VsuspSelector, which fit all columns at once.",
                option=option,
            )
        return [name for name in remapped if name is not None]

    if settings.get("formula") and any(new not in (old, None) for old, new in new_names.items()):
        raise OptionError(
            "formula names an array's columns by position, which RFE changes. Pass a data frame.",
            option="formula",
        )
    result = dict(settings)
    for option in (*_OPTIONAL_COLUMNS, *_REQUIRED_COLUMNS, "feature_names"):
        if option in settings:
            names = getattr(DataOptions(**{option: settings[option]}), option)
            result[option] = remap_names(option, names)
    for option in _REQUIRED_SINGLE_COLUMNS:
        if isinstance(settings.get(option), str):
            (result[option],) = remap_names(option, [settings[option]])
    if isinstance(by_column := settings.get("missing_values"), Mapping):
        result["missing_values"] = {
            new_name: codes
            for name, codes in by_column.items()
            for new_name in remap_names("missing_values", [name])
        }
    return result
