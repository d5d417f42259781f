"""Designs from the sufficient statistics X'X, X'y and y'y, supplied or computed from tall data."""

from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from vsusp.arrays import Floats, split_blocks, to_dense
from vsusp.data.columns.outcome import Outcome
from vsusp.data.columns.sources import as_table
from vsusp.data.design.build import build_constant_notes
from vsusp.data.design.design import Design
from vsusp.data.options.data_options import DataOptions
from vsusp.data.summary_statistics.ld_mismatch import rejects_in_sample_ld
from vsusp.data.summary_statistics.zscores import (
    LD_TOLERANCE,
    MIN_SAMPLE_SIZE,
    Region,
    build_pseudo_design,
)
from vsusp.data.tables.table import is_pandas
from vsusp.errors import DataError, OptionError, format_names
from vsusp.linalg.matrices import compute_moments
from vsusp.linalg.row_compression import GramRoot, build_pseudo_observations
from vsusp.options import is_number

_TOLERANCE = 1e-6
"""The error allowed in a correlation: that of statistics printed to six or seven digits."""
_REMEDY = "Compute all the statistics from the same centred rows, or use fit_zscores."


def compress_design(design: Design) -> Design:
    """At most p + 2 pseudo-observations with the same Gaussian likelihood as ``design``."""
    center, scale, products = _compute_scaled_products(design)
    norms, correlation = _to_correlation(products)
    total_weight, n = float(design.outcome.weights.sum()), design.n_observations
    root, _ = _compute_root(correlation, n)
    rows, weights = build_pseudo_observations(root, center, norms * scale, total_weight)
    outcome = Outcome(rows[:, -1].copy(), design.outcome.names, weights=weights)
    return attrs.evolve(
        design,
        X=rows[:, :-1].copy(),
        outcome=outcome,
        summarized_count=n,
        missing=None,
        inputs=None,
    )


def _compute_scaled_products(design: Design) -> tuple[Floats, Floats, Floats]:
    """The centre and scale of each column of [X y], and their cross-products in those units."""
    weights, y = design.outcome.weights, design.outcome.y - design.outcome.offset
    y_center, y_norm = compute_moments(y[:, None], weights)
    center = np.append(design.center, y_center)
    scale = np.append(design.scale, y_norm / np.sqrt(design.n_observations) if y_norm[0] else 1)
    is_varying = np.append(~design.is_constant, y_norm > 0)
    # Scaling each block costs a pass over it, and only units near overflow need that.
    may_overflow = bool((np.abs(np.log10(scale)) > 100).any())

    X = design.X if isinstance(design.X, np.ndarray) else design.X.tocsr()
    products = np.zeros((len(center), len(center)))
    for rows in split_blocks(len(y), min(len(center), 1000)):
        block = np.empty((rows.stop - rows.start, len(center)))
        values = X[rows] if isinstance(X, np.ndarray) else to_dense(X[rows])
        np.subtract(values, center[:-1], out=block[:, :-1])
        block[:, -1] = y[rows] - center[-1]
        if may_overflow:
            block /= scale
        if design.outcome.has_weights:
            block *= np.sqrt(weights[rows])[:, None]
        products += block.T @ block
    if not may_overflow:
        products /= scale * scale[:, None]
    return center, scale, np.where(is_varying & is_varying[:, None], products, 0)


def _to_correlation(products: Floats) -> tuple[Floats, Floats]:
    norms = np.sqrt(np.diag(products))
    divisor = np.where(norms > 0, norms, 1)
    return norms, products / divisor / divisor[:, None]


def _compute_root(correlation: Floats, n: int) -> tuple[Floats, Floats]:
    """A matrix R of at most n − 1 rows with R'R = ``correlation``, and all its eigenvalues."""
    size = len(correlation)
    count = min(size + 1, n)
    # Eigenvalues at the level of rounding are zero, which preserves exact collinearity.
    root = GramRoot(correlation, rtol=4 * np.finfo(float).eps * np.sqrt(count))
    factor = np.zeros((size, size))
    factor[:, size - len(root.singular_values) :] = root.factor
    return factor.T[1 - count :], root.eigenvalues


def design_from_summary(
    xtx: Any,
    xty: Any,
    yty: float,
    n: int,
    *,
    x_mean: Any = None,
    y_mean: float | None = None,
    feature_names: Sequence[str] | None = None,
    always: Iterable[str] = (),
) -> Design:
    """The design of a Gaussian regression known only by its sufficient statistics.

    Args:
        xtx: X'X of the centred predictors. A data frame also gives their names.
        xty: X'y of the centred predictors and response.
        yty: y'y of the centred response.
        n: The number of observations.
        x_mean: The predictors' means. Without the means, the intercept is that of centred data.
        y_mean: The response's mean.
        feature_names: The predictors' names.
        always: Predictors that are always included, without shrinkage.

    Raises:
        DataError: No data set of ``n`` rows has these statistics.
    """
    if not (is_number(n) and n == int(n) and n >= 2):
        raise OptionError(f"n must be a whole number, 2 or more, not {n!r}.")
    if (x_mean is None) != (y_mean is None):
        raise OptionError("Give both x_mean and y_mean, or neither.")
    table = as_table(xtx, DataOptions(feature_names=feature_names))
    names, p = table.names, len(table.names)
    table.find_columns(names)
    for name, vector in (("xty", xty), ("x_mean", x_mean)):
        if is_pandas(xtx) and is_pandas(vector) and not vector.index.equals(xtx.columns):
            raise DataError(f"The index of {name} and the columns of xtx disagree. Align them.")
    products, center = np.empty((p + 1, p + 1)), np.zeros(p + 1)
    square = table.values.toarray() if hasattr(table.values, "nnz") else table.values
    products[:p, :p] = _to_finite_array(square, "xtx", (p, p))
    products[p, :p] = products[:p, p] = _to_finite_array(xty, "xty", (p,))
    products[p, p] = _to_finite_array(yty, "yty", ())
    if x_mean is not None:
        center[:p] = _to_finite_array(x_mean, "x_mean", (p,))
        center[p] = _to_finite_array(y_mean, "y_mean", ())

    norms, correlation = _validate_correlation(products, names)
    if region := _detect_ld_mismatch(correlation, int(n), names):
        return region.to_design(int(n), always, center, norms)
    root, eigenvalues = _compute_root(correlation, int(n))
    _validate_eigenvalues(eigenvalues, correlation, int(n))
    design = build_pseudo_design(root, center, norms, int(n), names, always)
    return design.with_notes(build_constant_notes(design))


def _to_finite_array(source: Any, name: str, shape: tuple[int, ...]) -> Floats:
    try:
        values = np.asarray(source, float)
    except TypeError, ValueError:
        raise DataError(f"{name} must hold numbers only.") from None
    if values.squeeze().shape != tuple(size for size in shape if size != 1):
        raise DataError(f"{name} must have shape {shape}, not {values.shape}.")
    if not np.isfinite(values).all():
        raise DataError(f"{name} has missing or infinite values.")
    return values.reshape(shape)


def _detect_ld_mismatch(correlation: Floats, n: int, names: Sequence[str]) -> Region | None:
    """The statistics as a `Region` if X'X is rounded or from another sample; else None."""
    if (
        n < MIN_SAMPLE_SIZE
        or np.abs(correlation).max() > 1 + LD_TOLERANCE
        or not correlation.diagonal().all()
    ):
        return None
    region = Region.from_scores(np.sqrt(n) * correlation[-1, :-1], correlation[:-1, :-1], names)
    is_rounded = region.mismatch.spectrum.error > _TOLERANCE * np.sqrt(len(region.used))
    return region if is_rounded or rejects_in_sample_ld(region.mismatch) else None


def _validate_correlation(products: Floats, names: Sequence[str]) -> tuple[Floats, Floats]:
    """The norm of each column of [X y], and their correlations."""
    diagonal = np.diag(products)
    is_invalid = (diagonal < 0) | ((diagonal == 0) & products.any(axis=0))
    if is_invalid[:-1].any():
        invalid_names = format_names(
            names[index] for index in np.flatnonzero(is_invalid[:-1]).tolist()
        )
        raise DataError(
            f"xtx is not positive semi-definite: see its diagonal at {invalid_names}. {_REMEDY}"
        )
    if is_invalid[-1]:
        raise DataError(f"yty must be positive, not {diagonal[-1]:g}. {_REMEDY}")
    norms, correlation = _to_correlation(products)
    if np.abs(correlation - correlation.T).max() > 10 * _TOLERANCE:
        raise DataError(f"xtx is not symmetric. {_REMEDY}")
    return norms, (correlation + correlation.T) / 2


def _validate_eigenvalues(eigenvalues: Floats, correlation: Floats, n: int) -> None:
    """Raise `DataError` unless ``n`` centred rows can produce ``correlation``."""
    tolerance = 2 * _TOLERANCE * np.sqrt(len(eigenvalues))
    if eigenvalues[0] < -tolerance:
        if (smallest := np.linalg.eigvalsh(correlation[:-1, :-1])[0]) < -tolerance:
            raise DataError(
                "xtx is not positive semi-definite: as a correlation matrix it has the "
                f"eigenvalue {smallest:.3g}. {_REMEDY}"
            )
        raise DataError(
            f"xty does not fit xtx and yty: it implies a negative residual variance. {_REMEDY}"
        )
    if (rank := (eigenvalues > tolerance).sum()) >= n:
        raise DataError(f"The statistics have rank {rank}, too high for n = {n}. {_REMEDY}")
