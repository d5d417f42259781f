"""Detect an exposure that was passed as the offset in place of its logarithm.

For a positive offset o, the model η = α + Xβ + log o + λ (o − log o) nests both interpretations:
λ is 1 if o is on the link scale, and 0 if its logarithm is. The predictors are included because an
exposure is often confounded with them, as person-years are with age.
"""

import re
from collections.abc import Sequence

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.data.columns.auxiliary import ReadModes
from vsusp.data.design.design import Design
from vsusp.errors import DataError, warn
from vsusp.likelihoods.base import Fitted, Likelihood
from vsusp.registry import get_plugin_name

MIN_REJECTION_Z = 4.0
"""The number of standard errors below 1 at which the estimate of λ rejects the offset as given."""
MAX_UNLOGGED_ESTIMATE = 0.35
"""A larger estimate of λ is never attributed to a missing logarithm."""
MIN_CALIBRATION_SLOPE = 0.35
"""The smallest plausible coefficient of an overfitted prior model's linear predictor."""
MAX_ROWS = 50_000
MAX_COLUMNS = 100
MAX_ITERATIONS = 25
RIDGE_PRECISION = 0.1
"""The prior precision of a standardized coefficient, which keeps it finite under separation."""


def validate_offset(design: Design, likelihood: Likelihood, reads: ReadModes) -> None:
    """Raise a `DataError` if the data reject the offset and support its logarithm.

    ``design`` has a prepared outcome. The groups among ``reads`` cluster the standard error.
    """
    offset, description = design.outcome.offset, _describe_offset(design)
    has_identity_link = likelihood.has_noise and likelihood.ratio is None
    rows = np.flatnonzero(offset > 0)
    if has_identity_link or offset.min() < 0 or len(rows) < 5 or np.ptp(offset[rows]) == 0:
        return
    if re.match(r"offset\(\s*(np\.)?log", description) or _is_log_of_decimals(offset[rows]):
        return
    if len(rows) > MAX_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, MAX_ROWS, replace=False))
    design, positive = design.subset(rows), offset[rows]
    groupings = [name for name, kind in reads.items() if kind == "group"]
    estimate, error = _estimate_coefficient(
        design, likelihood, groupings, positive - np.log(positive)
    )
    if not estimate < min(MAX_UNLOGGED_ESTIMATE, 1 - MIN_REJECTION_Z * error):
        return
    message = (
        f"The offset {description + ' ' if description else ''}ranges from {offset.min():g} "
        f"to {offset.max():g} and is implausible for the likelihood "
        f"{get_plugin_name(likelihood)!r}, which adds it to the linear predictor: the data reject "
        f"it by {(1 - estimate) / error:,.0f} standard errors in favor of its logarithm. Pass the "
        "logarithm of the exposure, or the logit of a probability. If the offset is already on the "
        "link scale, subtract its mean, which changes only the intercept."
    )
    # Integers and probabilities are unlikely to be on the link scale.
    if (offset % 1).any() and offset.max() > 1:
        if abs(estimate) > max(3 * error, 0.1):  # an uninformative offset rejects λ = 0 too
            return
        if _may_be_miscalibrated(design, likelihood, groupings):
            warn(message)
            return
    raise DataError(message, option="offset")


def _may_be_miscalibrated(design: Design, likelihood: Likelihood, groupings: Sequence[str]) -> bool:
    """Whether a plausible multiple of the offset explains the data as well as its logarithm."""
    offset = design.outcome.offset
    if np.polyfit(offset, np.log(offset), 1)[0] < MIN_CALIBRATION_SLOPE:
        return False
    # log o is also the offset of this model, so its total coefficient is 1 + estimate.
    estimate, error = _estimate_coefficient(design, likelihood, groupings, np.log(offset), offset)
    return not 1 + estimate > 3 * error


def _describe_offset(design: Design) -> str:
    """The offset's quoted column name or formula term; empty for an array."""
    options = design.encoder.options
    if isinstance(options.offset, str):
        return repr(options.offset)
    term = re.search(r"\boffset\((?:[^()]|\([^()]*\))*\)", options.formula or "")
    return term[0] if term else ""


def _is_log_of_decimals(offset: Floats) -> bool:
    """Whether exp(offset) is a recorded exposure: a number with at most three decimals."""
    if offset.max() > 15:  # exp(offset) is then too inexact to show its decimals
        return False
    scaled = 1000 * np.exp(offset)
    return bool(np.abs(scaled - np.round(scaled)).max() < 1e-4)


def _select_confounders(design: Design, covariate: Floats) -> Ints:
    """The columns most correlated with ``covariate``, as many as the rows can estimate."""
    row_count = len(covariate)
    count = min(MAX_COLUMNS, max(row_count // 3, min(row_count - 4, 10)))
    columns = np.flatnonzero(~design.is_constant)
    products = design.X.T @ (covariate - covariate.mean())
    correlations = np.abs(products[columns]) / design.scale[columns]
    return np.sort(columns[np.argsort(-correlations, kind="stable")[:count]])


def _estimate_coefficient(
    design: Design, likelihood: Likelihood, groupings: Sequence[str], *covariates: Floats
) -> tuple[float, float]:
    """The coefficient of ``covariates[0]`` under the offset log o, and its standard error.

    The model is fitted by Fisher scoring with step halving.
    """
    log_offset, weights = np.log(design.outcome.offset), design.outcome.weights
    outcome = attrs.evolve(design.outcome, offset=log_offset)
    confounders = design.standardized(_select_confounders(design, covariates[0]))
    confounders *= np.sqrt(weights.mean() / weights)[:, None]  # undo the multiplication by √weight
    scale = covariates[0].std() or 1.0
    standardized = [
        (covariate - covariate.mean()) / (covariate.std() or 1.0) for covariate in covariates
    ]
    matrix = np.column_stack([*standardized, np.ones(len(outcome)), confounders])
    penalty = np.repeat([1e-6, RIDGE_PRECISION], [len(covariates) + 1, confounders.shape[1]])

    rng, units = np.random.default_rng(0), likelihood.units(outcome)
    fitted = Fitted(units.center + log_offset, units.scale, likelihood.initial(outcome, rng))
    coefficients = np.zeros(matrix.shape[1])
    with np.errstate(all="ignore"):
        for iteration in range(MAX_ITERATIONS):
            if fitted.parameters and iteration < MAX_ITERATIONS // 2:
                fitted = attrs.evolve(fitted, parameters=likelihood.update(outcome, fitted, rng))
            gradient, information = likelihood.derivatives(outcome, fitted)
            hessian = (matrix.T * information) @ matrix + np.diag(penalty)
            if not np.isfinite(hessian).all():
                return np.nan, np.nan
            step = np.linalg.solve(hessian, gradient @ matrix - penalty * coefficients)
            if np.abs(step).max() < 1e-4:
                break
            current = likelihood.log_kernel(outcome, fitted).sum() - penalty @ coefficients**2 / 2
            for fraction in 0.5 ** np.arange(20):
                proposed = coefficients + fraction * step
                candidate = attrs.evolve(fitted, eta=fitted.eta + fraction * (matrix @ step))
                objective = (
                    likelihood.log_kernel(outcome, candidate).sum() - penalty @ proposed**2 / 2
                )
                if objective >= current:
                    coefficients, fitted = proposed, candidate
                    break

    # The largest of the model-based, sandwich and cluster-robust variances.
    inverse_row = np.linalg.inv(hessian)[0]
    influence = gradient * (matrix @ inverse_row)
    counts = np.ones(len(outcome)) if (weights % 1).any() else weights
    sandwich = influence**2 @ (1 / counts) / (1 - matrix.shape[1] / counts.sum())
    variances = [inverse_row[0], sandwich]
    for codes in (outcome.columns[name] for name in groupings):
        if codes.ndim == 1:
            totals = np.bincount(np.unique(codes, return_inverse=True)[1], influence)
            variances.append(totals @ totals * len(totals) / max(len(totals) - 2, 1))
    return float(coefficients[0] / scale), float(np.sqrt(max(variances)) / scale)
