"""Choose the default likelihood of a continuous response: Gaussian, unless outliers dominate.

The choice is made before sampling, from the residuals of a robust pilot regression: forward
screening of the columns, with a redescending M-estimator and a MAD scale.
"""

import numpy as np

from vsusp.arrays import BLOCK_ELEMENTS, Floats, split_blocks
from vsusp.data.design.design import Design
from vsusp.likelihoods.base import Likelihood
from vsusp.likelihoods.discounted import Discounted
from vsusp.likelihoods.gaussian import Gaussian
from vsusp.likelihoods.robust import Robust
from vsusp.likelihoods.student_t import NORMAL_MAD

MIN_ROWS = 20
OUTLIER_Z = 5.0
"""Residuals beyond this many standard deviations are outliers."""
MIN_SEPARATION_RATIO = 1.8
"""An outlier this many times the next smaller residual is a gross error, not part of a tail."""
GROSS_ERROR_Z = 20.0
"""A residual beyond this many standard deviations is a gross error, even without a separation."""
MIN_ERROR_INFLATION, MIN_TAIL_INFLATION = 1.1, 4.0
"""The variance inflation by gross errors, or by a tail, that rules out `Gaussian`. A tail is part
of the predictive distribution, and downweighting a mild one reduces accuracy."""
MAX_ROUNDS, MAX_COLUMNS_PER_ROUND = 3, 20


def choose_continuous_likelihood(design: Design) -> Likelihood:
    """Return `Gaussian`, `Discounted` for isolated gross errors, or `Robust` for heavy tails."""
    if len(design.outcome) < MIN_ROWS or (pilot := _compute_pilot_residuals(design)) is None:
        return Gaussian()
    residuals, scale = pilot
    abs_z = np.sort(np.abs(residuals)) / scale
    (breaks,) = np.nonzero(
        (abs_z[1:] > OUTLIER_Z) & (abs_z[1:] > MIN_SEPARATION_RATIO * abs_z[:-1])
    )
    max_tail_z = abs_z[breaks[0]] if len(breaks) else abs_z[-1]
    inlier_variance, tail_variance, total_variance = (
        np.mean(abs_z[abs_z <= x] ** 2) for x in (OUTLIER_Z, max_tail_z, np.inf)
    )
    if tail_variance < MIN_TAIL_INFLATION * inlier_variance:
        is_error = np.abs(residuals) / scale > min(max_tail_z, GROSS_ERROR_Z)
        clean_variance = np.mean((residuals[~is_error] / scale) ** 2)
        if total_variance < MIN_ERROR_INFLATION * clean_variance:
            return Gaussian()
        # `Robust` would downweight a mild tail too, and its outlier indicators would mix slowly.
        if clean_variance > MIN_ERROR_INFLATION * inlier_variance and not _is_explained_by_column(
            design, np.sign(residuals) * is_error
        ):
            rows, y = design.outcome.rows[is_error], design.outcome.y[is_error]
            factors = np.abs(residuals[is_error]) / scale
            return Discounted(tuple(zip(rows.tolist(), y.tolist(), factors.tolist(), strict=True)))
    outlier_fraction = float(np.clip(np.mean(abs_z > OUTLIER_Z), 0.001, 0.25))
    return Robust(
        outlier_fraction, _estimate_skew_shift(residuals, design.outcome.weights, scale, max_tail_z)
    )


def _is_explained_by_column(design: Design, signs: Floats) -> bool:
    """Whether a column indicates two or more of the rows with nonzero ``signs``: a real effect."""
    return bool(np.max(design.compute_cross_products(signs) ** 2) > 1.5 * len(signs))


def _estimate_skew_shift(
    residuals: Floats, weights: Floats, scale: float, max_tail_z: float
) -> float:
    """The mean shift due to a skewed tail; 0 if the outliers' signs are balanced (sign test)."""
    is_retained = np.abs(residuals) <= max_tail_z * scale
    outlier_signs = np.sign(residuals[is_retained & (np.abs(residuals) > OUTLIER_Z * scale)])
    imbalance, count = abs(outlier_signs.sum()), len(outlier_signs)
    if imbalance <= 2 * np.sqrt(count) and imbalance < max(count, 1):
        return 0.0
    return float(
        np.average((residuals / np.sqrt(weights))[is_retained], weights=weights[is_retained])
    )


def _compute_pilot_residuals(design: Design) -> tuple[Floats, float] | None:
    """Return weighted residuals and their robust standard deviation; None if most are zero."""
    outcome = design.outcome
    sqrt_weights, y = np.sqrt(outcome.weights), outcome.y - outcome.offset
    y = (y - np.median(y)) * sqrt_weights
    if not (response_sd := _estimate_mad_scale(y)):
        return None
    stride = 1 + len(y) // max(20_000, BLOCK_ELEMENTS // design.n_columns)
    subsample = design if stride == 1 else design.subset(slice(None, None, stride))
    columns = np.empty(0, np.int64)
    residuals: Floats = y[::stride]
    threshold = np.sqrt(2 * np.log(design.n_columns + 1) * len(residuals))
    for _ in range(MAX_ROUNDS):
        scores = np.abs(
            subsample.compute_cross_products(
                np.clip(residuals / max(_estimate_mad_scale(residuals), 1e-6 * response_sd), -2, 2)
            )
        )
        scores[columns] = 0
        new_count = min(
            MAX_COLUMNS_PER_ROUND, len(residuals) // 5 - len(columns), np.sum(scores > threshold)
        )
        columns = np.append(columns, np.argsort(-scores, kind="stable")[:new_count])
        basis = np.column_stack(
            [sqrt_weights[::stride], design.standardized(columns, np.s_[::stride])]
        )
        coefficients, residuals = _fit_m_estimator(
            basis, y[::stride], residuals, 1e-6 * response_sd
        )
        if not new_count:
            break
    row_blocks = split_blocks(len(y), len(columns))
    fitted = np.concatenate(
        [design.standardized(columns, rows) @ coefficients[1:] for rows in row_blocks]
    )
    residuals = y - fitted - coefficients[0] * sqrt_weights
    # In-sample residuals understate the scale, and the smallest ones most.
    correction = 1 + 1.5 * (len(columns) + 1) * stride / len(y)
    return residuals, max(correction * _estimate_mad_scale(residuals), 1e-6 * response_sd)


def _fit_m_estimator(
    basis: Floats, y: Floats, residuals: Floats, min_scale: float
) -> tuple[Floats, Floats]:
    """Return the coefficients and residuals of a redescending M-estimator, fitted by IRLS."""
    for _ in range(4):
        with np.errstate(over="ignore"):
            weights = 1 / (
                1 + (residuals / (3.5 * max(_estimate_mad_scale(residuals), min_scale))) ** 4
            )
        weighted = basis.T * weights
        coefficients = np.linalg.lstsq(weighted @ basis, weighted @ y, 1e-10)[0]
        residuals = y - basis @ coefficients
    return coefficients, residuals


def _estimate_mad_scale(residuals: Floats) -> float:
    return float(np.median(np.abs(residuals)) / NORMAL_MAD)
