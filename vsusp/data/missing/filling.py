"""Single imputation of predictors by marginal or conditional means, without the response."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

from vsusp.arrays import Bools, Floats, Ints, Matrix, to_dense
from vsusp.data.columns.predictors import Inputs
from vsusp.data.missing.patterns import (
    MISSING_LABEL,
    find_jointly_missing,
    get_indicator_name,
    select_indicator_columns,
)
from vsusp.data.tables.columns import UNSEEN, Column
from vsusp.data.terms.building import expand_factors
from vsusp.errors import format_names
from vsusp.linalg import matrices
from vsusp.linalg.forward_selection import run_matching_pursuit

MAX_IMPUTED_COLUMNS = 500
"""The cap on multiply imputed columns. In wider data, low-missingness columns keep the mean."""
MAX_PREDICTORS = 15
"""The maximum number of predictors that forward selection chooses for one target."""
MIN_OBSERVED = 4
MAX_IMPUTED_LEVELS = 30


@attrs.frozen(eq=False)
class MissingCells:
    """The missing values of the input columns, which now hold single imputations.

    Attributes:
        fractions: Each input's fraction of missing values.
        mask: A sparse (CSC) mask, of shape (row, input), of the values that are multiply imputed.
        inputs: The filled input columns, if they are needed and differ from the design matrix.
    """

    fractions: Floats
    mask: Matrix
    inputs: Matrix | None = None

    def subset(self, rows: Any) -> Self:
        inputs = None if self.inputs is None else self.inputs[rows]
        return attrs.evolve(self, mask=self.mask[rows], inputs=inputs)


@attrs.frozen
class ImputationModel:
    """The linear regression of an incomplete input on columns of `expand_factors`.

    The fields are stored keys: ``slopes`` are the coefficients, and ``spread`` the residual sd.
    """

    intercept: float
    columns: tuple[int, ...]
    slopes: tuple[float, ...]
    spread: float


@attrs.frozen(eq=False)
class FilledInputs:
    """Singly imputed training inputs, with the state that `Encoder` and `Design` retain."""

    inputs: Inputs
    fill_values: Floats | None = None
    fill_sds: Floats | None = None
    imputation_models: Mapping[str, ImputationModel] = attrs.field(factory=dict)
    limits: Mapping[str, tuple[float, ...]] = attrs.field(factory=dict)
    missing: MissingCells | None = None
    notes: Sequence[str] = ()
    indicated: tuple[str, ...] = ()

    @classmethod
    def from_inputs(
        cls,
        original: Inputs,
        inputs: Inputs,
        transformed: Collection[str] | None,
        exclude: Collection[str],
    ) -> Self:
        """Impute the missing values of the training rows.

        Args:
            original: The inputs as they were read.
            inputs: The same, after `add_missing_levels`.
            transformed: With a formula, the inputs that a function is applied to.
            exclude: The option ``exclude``, which may name missingness indicators.
        """
        fill_values, limits = _compute_fill_values(inputs), dict[str, tuple[float, ...]]()
        for name in set(transformed or ()).intersection(inputs.names).difference(inputs.factors):
            values = inputs.get_column(name).values
            if (observed := values[np.isfinite(values)]).size:
                limits[name] = float(observed.min()), float(observed.max())
        if not original.missing_summary[1].any():
            return cls(inputs, fill_values, _compute_fill_sds(inputs, inputs), limits=limits)
        mask = _build_imputation_mask(inputs)
        is_drawn = np.diff(mask.indptr) > 0
        models = _fit_imputation_models(inputs.fill_missing(fill_values), mask) if mask.nnz else {}
        indicated = tuple(
            name
            for name in _select_indicated(inputs, mask)
            if get_indicator_name(name) not in exclude
        )
        filled = impute_conditional_means(
            inputs.with_indicators(indicated), fill_values, models, limits
        )
        is_expanded = transformed is not None or any(
            len(column.levels) > 2 or is_drawn[inputs.index_by_name[name]]
            for name, column in inputs.factors.items()
        )
        counts = dict(zip(original.names, original.missing_summary[1].tolist(), strict=True))
        fractions = np.array([counts[name] for name in inputs.names]) / len(inputs.rows)
        missing = MissingCells(fractions, mask, filled.values if is_expanded and mask.nnz else None)
        notes = []
        if is_drawn.any():
            incomplete = inputs.format_missing_counts(is_drawn)
            notes.append(f"Used multiple imputation for the missing values in {incomplete}.")
        if (is_mean_filled := ~is_drawn & (inputs.missing_summary[1] > 0)).any():
            incomplete = inputs.format_missing_counts(is_mean_filled)
            notes.append(f"Put the mean in place of missing values in {incomplete}.")
        factors = inputs.factors.items()
        if with_missing_level := [
            name for name, x in factors if counts[name] and MISSING_LABEL in x.levels
        ]:
            notes.append(
                f"In {format_names(with_missing_level)}, missing is a level, {MISSING_LABEL!r}."
            )
        return cls(
            filled,
            fill_values,
            _compute_fill_sds(inputs, filled),
            models,
            limits,
            missing,
            notes,
            indicated,
        )


def add_missing_levels(inputs: Inputs) -> dict[str, Column]:
    """The incomplete factors that are not imputed, each with a level for its missing values.

    They are those that are mostly missing, where a blank usually means "none", and those with too
    many levels.
    """
    counts = {
        name: inputs.missing_summary[1][inputs.index_by_name[name]] for name in inputs.factors
    }
    if not any(counts.values()):
        return {}
    is_drawn = np.diff(_build_imputation_mask(inputs).indptr) > 0
    return {
        name: _add_missing_level(column)
        for name, column in inputs.factors.items()
        if counts[name]
        and column.levels
        and (
            not is_drawn[inputs.index_by_name[name]]
            or 2 * counts[name] >= len(inputs.rows)
            or len(column.levels) > MAX_IMPUTED_LEVELS
            or MISSING_LABEL in column.levels
        )
    }


def _add_missing_level(column: Column) -> Column:
    levels = tuple(dict.fromkeys([*column.levels, MISSING_LABEL]))
    values = np.where(np.isnan(column.values), levels.index(MISSING_LABEL), column.values)
    return attrs.evolve(column, values=values, levels=levels)


def _select_indicated(inputs: Inputs, mask: Matrix) -> tuple[str, ...]:
    """The inputs that get a missingness indicator. A shared pattern prefers a numeric input."""
    columns, missing_mask = compress_mask(mask)
    names = [inputs.names[index] for index in columns]
    available = [
        i for i, name in enumerate(names) if get_indicator_name(name) not in inputs.index_by_name
    ]
    priority = sorted(available, key=lambda index: names[index] in inputs.factors)
    return tuple(names[index] for index in select_indicator_columns(missing_mask, priority))


def _compute_fill_values(inputs: Inputs) -> Floats:
    """Each numeric input's mean. A factor gets its missing level, `UNSEEN` or its mode."""
    fill_values = inputs.compute_fill_values()
    for name, column in inputs.factors.items():
        if MISSING_LABEL in column.levels:
            fill_values[inputs.index_by_name[name]] = column.levels.index(MISSING_LABEL)
        elif column.levels and inputs.missing_summary[1][inputs.index_by_name[name]]:
            fill_values[inputs.index_by_name[name]] = UNSEEN
    return fill_values


def _compute_fill_sds(inputs: Inputs, filled: Inputs) -> Floats:
    """The approximate sd of each numeric input's observed values; zero for a factor."""
    n = len(inputs.rows)
    sds = matrices.compute_moments(filled.values, np.ones(n))[1] / np.sqrt(
        np.maximum(n - inputs.missing_summary[1], 1)
    )
    sds[[inputs.index_by_name[name] for name in inputs.factors]] = 0
    return sds


def _build_imputation_mask(inputs: Inputs) -> Matrix:
    """A sparse (row, input) mask of the missing values that are multiply imputed."""
    from scipy.sparse import csc_array

    (n, p), counts = inputs.values.shape, inputs.missing_summary[1]
    is_imputed = (counts > 0) & (n - counts >= MIN_OBSERVED)
    is_imputed &= inputs.extremes[0] < inputs.extremes[1]
    if p > MAX_IMPUTED_COLUMNS:
        is_imputed &= counts > max(n / 10, 3 * counts.mean())
    columns = np.flatnonzero(is_imputed)
    columns = np.sort(columns[np.argsort(-counts[columns], kind="stable")[:MAX_IMPUTED_COLUMNS]])
    rows, indices = np.nonzero(~np.isfinite(to_dense(inputs.values[:, columns])))
    return csc_array((np.ones(len(rows), np.int8), (rows, columns[indices])), shape=(n, p))


def compress_mask(mask: Matrix) -> tuple[Ints, Bools]:
    """The indices of the non-empty columns of a CSC ``mask``, and those columns as dense."""
    columns = np.flatnonzero(np.diff(mask.indptr))
    return columns, mask[:, columns].toarray() > 0


def _fit_imputation_models(filled: Inputs, mask: Matrix) -> dict[str, ImputationModel]:
    """Regress each incomplete numeric input on inputs that are not missing jointly with it."""
    columns, is_missing = compress_mask(mask)
    X, models = expand_factors(filled), dict[str, ImputationModel]()
    is_unavailable = np.zeros((len(filled.names), len(columns)), bool)
    is_unavailable[columns] = find_jointly_missing(is_missing) | np.eye(len(columns), dtype=bool)
    is_numeric = np.array([filled.names[column] not in filled.factors for column in columns])
    if not is_numeric.any():
        return models
    columns, is_missing = columns[is_numeric], is_missing[:, is_numeric]
    targets = np.searchsorted(filled.input_indices, columns)
    is_excluded = is_unavailable[:, is_numeric][filled.input_indices]
    predictor_sets = select_predictors(X, to_dense(X[:, targets]), ~is_missing, is_excluded)
    for column, target, predictors, is_observed in zip(
        columns, targets, predictor_sets, ~is_missing.T, strict=True
    ):
        if predictors:
            values = to_dense(X[:, [*predictors, target]])[is_observed]
            center, scale = values.mean(axis=0), values.std(axis=0)
            values = (values - center) / scale
            beta = np.linalg.lstsq(values[:, :-1], values[:, -1])[0]
            residual_sd = float(scale[-1] * np.std(values[:, -1] - values[:, :-1] @ beta))
            beta *= scale[-1] / scale[:-1]
            intercept = float(center[-1] - center[:-1] @ beta)
            models[filled.names[column]] = ImputationModel(
                intercept, tuple(predictors), tuple(beta.tolist()), residual_sd
            )
    return models


def impute_conditional_means(
    inputs: Inputs,
    fill_values: Floats,
    models: Mapping[str, ImputationModel],
    limits: Mapping[str, Sequence[float]],
) -> Inputs:
    """Impute the predictions of ``models``, clipped to ``limits``, or else ``fill_values``."""
    names = [name for name in models if inputs.missing_summary[1][inputs.index_by_name[name]]]
    filled = inputs.fill_missing(fill_values, is_last_use=not names)
    if not names:
        return filled
    X, columns = expand_factors(filled), [inputs.index_by_name[name] for name in names]
    values = to_dense(inputs.values[:, columns])
    for name, column in zip(names, values.T, strict=True):
        model, is_missing = models[name], ~np.isfinite(column)
        predicted = model.intercept + to_dense(X[:, list(model.columns)])[is_missing] @ model.slopes
        low, high = limits.get(name, (-np.inf, np.inf))
        column[is_missing] = np.clip(predicted, low, high)
    return attrs.evolve(inputs, values=matrices.replace_columns(filled.values, columns, values))


def select_predictors(
    X: Matrix, targets: Floats, is_observed: Bools, is_excluded: Bools | None = None
) -> list[list[int]]:
    """For each target, select columns of ``X`` by forward selection on its observed rows.

    Columns are added while the extended BIC improves. ``is_excluded``, of shape (column, target),
    marks those that are ineligible.
    """
    row_counts = np.maximum(is_observed.sum(axis=0), 1)
    min_r_squared = 1 - (row_counts * X.shape[1] ** 2.0) ** (-1 / row_counts)
    max_sizes = np.clip(row_counts // 5, 1, MAX_PREDICTORS) * (row_counts >= MIN_OBSERVED)
    return run_matching_pursuit(X, targets, is_observed, min_r_squared, max_sizes, is_excluded)
