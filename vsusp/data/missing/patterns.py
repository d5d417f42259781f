"""Missing-value patterns: which columns are missing together, and which patterns are candidates."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Bools, Floats, Ints

MISSING_LABEL = "(missing)"
MIN_INDICATOR_ROWS = 10
"""A missingness indicator needs this many missing rows, and this many observed ones."""
MIN_JOINT_CORRELATION = 0.5
"""Two columns are missing together if their missingness indicators have this correlation."""
MIN_DEVIANCE_DIFFERENCE = 2.0


def get_indicator_name(column_name: str) -> str:
    """The name of the variable that is 1 where a column is missing."""
    return f"{column_name} {MISSING_LABEL}"


def find_jointly_missing(missing_mask: Bools) -> Bools:
    """A symmetric (column, column) mask of distinct columns that are missing together."""
    indicators = missing_mask.astype(np.float32)
    indicators -= indicators.mean(axis=0)
    indicators /= np.maximum(np.linalg.norm(indicators, axis=0), 1e-30)
    is_joint = indicators.T @ indicators >= MIN_JOINT_CORRELATION
    np.fill_diagonal(is_joint, False)
    return is_joint


def select_indicator_columns(missing_mask: Bools, priority: Sequence[int]) -> Ints:
    """The sorted indices of the mask's columns that get an indicator, one per distinct pattern.

    Of columns with an identical pattern, the first in ``priority`` represents them all.
    """
    missing_counts = missing_mask.sum(axis=0)
    is_frequent = (
        np.minimum(missing_counts, len(missing_mask) - missing_counts) >= MIN_INDICATOR_ROWS
    )
    patterns: dict[bytes, int] = {}
    for index in priority:
        if is_frequent[index]:
            patterns.setdefault(missing_mask[:, index].tobytes(), index)
    return np.array(sorted(patterns.values()), np.int64)


def is_caused_by_response(
    indicator: Floats, response: Floats, predictors: Floats, is_presumed: bool
) -> bool:
    """Whether a missingness indicator depends on the predictors only through the response.

    An indicator that precedes the response is independent of the response's other predictors, or
    related to them directly. One that is a consequence of the response is correlated with them
    marginally and independent of them given the response. Conditioning on the second kind would
    attenuate every coefficient. The two independence models are compared by deviance.

    Args:
        indicator: Shape (row,).
        response: Shape (row, k).
        predictors: Shape (row, m), predictors of the response that are observed on both sides of
            the indicator.
        is_presumed: The result if the two models fit equally well, as they do when m is 0.
    """
    row_count = len(indicator)
    constant = np.ones((row_count, 1))
    response, predictors = standardize(response), standardize(predictors)
    score = response[:, -1] - compute_residuals(response[:, -1], np.hstack([constant, predictors]))

    def compute_deviance(added: Floats, conditioning: Floats) -> float:
        """The likelihood-ratio statistic for ``added`` in a linear model of the indicator."""
        reduced = compute_residuals(indicator, conditioning)
        full = compute_residuals(indicator, np.column_stack([conditioning, added]))
        return row_count * float(np.log((reduced @ reduced + 1e-12) / (full @ full + 1e-12)))

    significant = 2 * np.log(row_count)
    if compute_deviance(response, np.column_stack([constant, score])) < significant:
        return False
    margin = -MIN_DEVIANCE_DIFFERENCE if is_presumed else MIN_DEVIANCE_DIFFERENCE
    conditional = compute_deviance(score, np.hstack([constant, response]))
    return bool(conditional < min(compute_deviance(score, constant) - margin, significant))


def is_structurally_missing(
    is_missing: Bools, levels: Floats, response: Floats, predictors: Floats
) -> bool:
    """Whether a factor's blank behaves like a category, such as "none", and not an unknown level.

    An unknown level leaves its effect in the response, as variance and as confounding of the other
    predictors. So two regressions are fitted to the observed rows, without and with the factor, and
    each predicts the missing rows from the other predictors, up to a constant.

    Args:
        is_missing: Shape (row,).
        levels: The factor's level indicators, of shape (row, level).
        response: Shape (row,).
        predictors: The response's other predictors, of shape (row, m).
    """
    others = np.column_stack([standardize(predictors), np.ones(len(response))])
    deviances = []
    for X in others, np.hstack([others, levels]):
        coefficients, _, rank, _ = np.linalg.lstsq(X[~is_missing], response[~is_missing])
        residuals = (response - X @ coefficients)[~is_missing]
        variance = residuals @ residuals / max(len(residuals) - rank, 1) + 1e-12 * response.var()
        errors = (response - others @ coefficients[: others.shape[1]])[is_missing]
        deviances.append(
            (len(errors) - 1) * np.log(variance) + len(errors) * errors.var() / variance
        )
    return bool(deviances[0] - deviances[1] > 2 * np.log(len(response)))


@attrs.frozen(eq=False)
class IndicatorEffects:
    """An approximate spike-and-slab posterior for the indicators' linear effects on the response.

    Attributes:
        estimates: Least-squares effects, of shape (indicator, response column).
        standard_errors: Sandwich (HC3) errors, since incomplete rows have larger residuals.
        log_odds: The posterior log odds that each indicator has an effect.
    """

    estimates: Floats
    standard_errors: Floats
    log_odds: Floats

    @classmethod
    def estimate(
        cls, indicators: Floats, predictors: Floats, response: Floats, prior_odds: float
    ) -> Self:
        """Regress ``response`` on ``indicators`` and ``predictors``; all have rows on axis 0."""
        X = np.column_stack([indicators, standardize(predictors), np.ones(len(response))])
        inverse = np.linalg.pinv(X)
        leverage = np.minimum(np.einsum("ij,ji->i", X, inverse), 0.9)
        residuals = response - X @ (inverse @ response)
        weights = inverse[: indicators.shape[1]]
        estimates = weights @ response
        variances = weights**2 @ (residuals / (1 - leverage[:, None])) ** 2 + np.finfo(float).tiny
        missing_counts = indicators.sum(axis=0)[:, None]
        degrees_of_freedom = np.maximum(np.minimum(missing_counts, len(X) - missing_counts) - 1, 1)
        # A t likelihood, and a slab as wide as the response.
        log_ratio = np.log1p(estimates**2 / variances / degrees_of_freedom) * (
            degrees_of_freedom + 1
        )
        log_factors = (log_ratio - np.log1p(response.var(axis=0) / variances)) / 2
        return cls(estimates, np.sqrt(variances), log_factors.max(axis=1) + np.log(prior_odds))

    def draw(self, rng: Generator) -> tuple[Bools, Floats]:
        """Which indicators have an effect, and the effects, with the shape of ``estimates``."""
        is_included = rng.logistic(size=len(self.log_odds)) < self.log_odds
        return is_included, rng.normal(self.estimates, self.standard_errors) * is_included[:, None]


def standardize(values: Floats) -> Floats:
    """Columns with mean 0 and, unless constant, standard deviation 1."""
    return (values - values.mean(axis=0)) / np.where(np.ptp(values, axis=0), values.std(axis=0), 1)


def compute_residuals(values: Floats, predictors: Floats) -> Floats:
    """The least-squares residuals of ``values`` on the columns of ``predictors``."""
    return values - predictors @ np.linalg.lstsq(predictors, values)[0]
