"""False negatives (masking), false positives (swamping) and their Monte Carlo summaries."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from vsusp.results.prediction.risks import compute_wilson_interval
from vsusp.study.predictors import standardize_columns
from vsusp.study.scenarios import Simulated

Row = dict[str, Any]

_AVERAGED_COLUMNS = ("expected_false", "converged", "seconds")
RESERVED_COLUMNS = (
    *("method", "data_set", "replicate", "null", "size", "data_sets", "errors", "masking"),
    *("swamping", "fdp", "false_share", "exact", "empty", *_AVERAGED_COLUMNS),
)
"""The column names of the results, which a factor cannot use."""


def count_errors(selected: Iterable[int], data: Simulated, min_correlation: float = 1.0) -> Row:
    """Count the false negatives (``masking``) and false positives (``swamping``) in ``selected``.

    A column also matches each signal whose absolute correlation with it is ``min_correlation``
    or more.
    """
    indices, signals = np.unique(np.fromiter(selected, int)), np.flatnonzero(data.coefficients)
    matches = indices[:, None] == signals
    if min_correlation < 1:
        products = standardize_columns(data.X[:, indices]).T @ standardize_columns(
            data.X[:, signals]
        )
        matches |= np.abs(products) >= min_correlation * (len(data.X) - 1)
    masking, swamping = (int(np.sum(~matches.any(axis))) for axis in (0, 1))
    return {"masking": masking, "swamping": swamping, "size": len(indices)}


def estimate_proportion(name: str, events: Any) -> Row:
    """Estimate the proportion of true ``events``, with its Wilson score interval."""
    lower, upper = map(float, compute_wilson_interval(np.mean(events), len(events)))
    return {name: float(np.mean(events)), f"{name}_lower": lower, f"{name}_upper": upper}


def estimate_mean(name: str, values: Any) -> Row:
    """Estimate the mean of ``values``, with its standard error if there are at least two."""
    se = float(np.std(values, ddof=1) / np.sqrt(len(values))) if len(values) > 1 else None
    return {name: float(np.mean(values)), f"{name}_se": se}


def summarize_errors(records: Sequence[Row]) -> Row:
    """Average rows of `count_errors`. An empty selection has a false discovery proportion of 0."""
    masking, swamping, size = (
        np.array([record[key] for record in records]) for key in ("masking", "swamping", "size")
    )
    return {
        "data_sets": len(records),
        **estimate_mean("errors", masking + swamping),
        "masking": float(masking.mean()),
        "swamping": float(swamping.mean()),
        **estimate_mean("fdp", swamping / np.maximum(size, 1)),
        "false_share": float(swamping.sum() / max(size.sum(), 1)),
        **estimate_proportion("exact", masking + swamping == 0),
        **estimate_proportion("empty", size == 0),
        **_average_columns(records, _AVERAGED_COLUMNS),
    }


def summarize_groups(records: Iterable[Row], keys: Sequence[str]) -> list[Row]:
    """Apply `summarize_errors` to each combination of ``keys``, in order of first appearance."""
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for record in records:
        groups.setdefault(tuple(record[key] for key in keys), []).append(record)
    return [
        {**dict(zip(keys, labels, strict=True)), **summarize_errors(group)}
        for labels, group in groups.items()
    ]


def summarize_methods(records: Sequence[Row]) -> list[Row]:
    """Summarise each method's errors on non-null data, and its empty selections on null data."""
    rows: dict[str, Row] = {}
    for summary in summarize_groups(records, ["method", "null"]):
        row = rows.setdefault(summary["method"], {"method": summary["method"]})
        if summary.pop("null"):
            row["null_data_sets"] = summary["data_sets"]
            row |= {key: value for key, value in summary.items() if key.startswith("empty")}
        else:
            row |= {key: value for key, value in summary.items() if not key.startswith("empty")}
    for method, row in rows.items():
        method_records = [record for record in records if record["method"] == method]
        row |= _average_columns(method_records, ["converged", "seconds"])
    return list(rows.values())


def compute_error_ratios(records: Sequence[Row], baseline: str) -> list[Row]:
    """Compute each method's total errors over those of ``baseline``, paired on non-null data sets.

    The standard error is by the delta method. The ratio is None if ``baseline`` has no errors.
    """
    errors: dict[str, dict[Any, int]] = {}
    for record in records:
        if not record["null"]:
            count = record["masking"] + record["swamping"]
            errors.setdefault(record["method"], {})[record["data_set"]] = count
    reference, rows = errors.pop(baseline, {}), []
    for method, counts in errors.items():
        pairs = [(count, reference[key]) for key, count in counts.items() if key in reference]
        method_errors, baseline_errors = np.reshape(pairs, (-1, 2)).T
        ratio = se = None
        if baseline_errors.any():
            ratio = float(method_errors.sum() / baseline_errors.sum())
            se = estimate_mean(
                "gap", (method_errors - ratio * baseline_errors) / baseline_errors.mean()
            )["gap_se"]
        rows.append({"method": method, "ratio": ratio, "ratio_se": se})
    return rows


def _average_columns(records: Sequence[Row], keys: Iterable[str]) -> Row:
    """Average each of ``keys`` over the records that have it; None if no record does."""
    values = {key: [item[key] for item in records if item.get(key) is not None] for key in keys}
    return {key: float(np.mean(item)) if item else None for key, item in values.items()}


def to_columns(rows: Sequence[Row]) -> dict[str, list[Any]]:
    headings = dict.fromkeys(key for row in rows for key in row)
    return {key: [row.get(key) for row in rows] for key in headings}
