"""Posterior means, credible intervals and predictive intervals, computed in blocks of rows."""

from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.errors import OptionError
from vsusp.likelihoods import SupportsExceedance
from vsusp.likelihoods.tools.class_order import to_numeric_levels
from vsusp.options import proportion
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.predictor import EncodedRows, average_fitted, encode_rows, iter_fitted_blocks

if TYPE_CHECKING:
    import pandas as pd


@attrs.frozen(eq=False)
class Prediction:
    """One prediction per row, on the response's scale.

    Attributes:
        mean: The point prediction: a mean, a probability, a relative hazard or a median time.
        lower: The lower end of each row's equal-tailed interval; None if none was requested.
        upper: The upper end.
        interval: The intervals' probability.
        kind: What the intervals cover: the ``"mean"``, or a new ``"observation"``.
        index: The new rows' pandas index, if they had one.
        classes: For an ordinal response, its classes from the lowest.
        probabilities: Their posterior mean probabilities, with axes (row, class).
    """

    mean: Floats
    lower: Floats | None = None
    upper: Floats | None = None
    interval: float | None = None
    kind: str = "mean"
    index: Any = attrs.field(default=None, repr=False)
    classes: tuple[Any, ...] = ()
    probabilities: Floats | None = None

    def to_frame(self) -> pd.DataFrame:
        """A table with the columns ``mean``, any ``lower`` and ``upper``, and any ``P(class)``."""
        import pandas as pd

        limits = {} if self.interval is None else {"lower": self.lower, "upper": self.upper}
        probabilities = () if self.probabilities is None else self.probabilities.T
        by_class = {
            f"P({name})": values for name, values in zip(self.classes, probabilities, strict=True)
        }
        return pd.DataFrame({"mean": self.mean, **limits, **by_class}, self.index)


def predict(
    fit: FitData,
    new: Any = None,
    interval: float | None = 0.95,
    include_noise: bool = False,
    random_state: Any = None,
    offset: Any = None,
    columns: Ints | None = None,
    **supplied: Any,
) -> Prediction:
    """Predict new rows, or the training rows. See `Fit.predict` and `encode_rows`."""
    validate_interval(interval)
    if include_noise:
        require_noise(fit, "include_noise")
    likelihood = fit.likelihood
    fit, rows = encode_rows(fit, new, offset, columns, **supplied)
    if isinstance(likelihood, SupportsExceedance):
        point = _predict_ordinal(fit, likelihood, rows)
    elif interval is None:
        point = Prediction(likelihood.mean(average_fitted(fit, rows)), index=rows.index)
    if interval is None:
        return point

    rng = np.random.default_rng(random_state)
    mean, lower, upper = np.empty((3, len(rows)))
    imputation_sd = (
        rows.compute_imputation_sd() if rows.compute_imputation_sd else np.zeros(len(rows))
    )
    for block, fitted in iter_fitted_blocks(fit, rows):
        mean[block] = likelihood.mean(likelihood.average(fitted))
        if imputation_sd[block].any():
            z = np.random.default_rng(0).standard_normal((len(fitted.eta), 1))
            fitted = attrs.evolve(fitted, eta=fitted.eta + z * imputation_sd[block])
        values = likelihood.simulate(fitted, rng) if include_noise else likelihood.mean(fitted)
        lower[block], upper[block] = compute_interval_limits(
            values, interval, interpolate=not include_noise
        )
    if not isinstance(likelihood, SupportsExceedance):
        point = Prediction(mean, index=rows.index)
    kind = "observation" if include_noise else "mean"
    return attrs.evolve(point, lower=lower, upper=upper, interval=interval, kind=kind)


def _predict_ordinal(fit: FitData, likelihood: SupportsExceedance, rows: EncodedRows) -> Prediction:
    classes = likelihood.classes
    exceedance = np.zeros((len(rows), len(classes) + 1))
    exceedance[:, 0] = 1
    for block, fitted in iter_fitted_blocks(fit, rows):
        for index in range(1, len(classes)):
            exceedance[block, index] = likelihood.at_least(fitted, index).mean(axis=0)
    probabilities = -np.diff(exceedance)
    mean = probabilities @ to_numeric_levels(classes)
    return Prediction(mean, index=rows.index, classes=classes, probabilities=probabilities)


def validate_interval(interval: float | None) -> None:
    if interval is not None:
        proportion.check("interval", interval)


def require_noise(fit: FitData, purpose: str) -> None:
    """Raise `OptionError` if the likelihood has a noise scale but ``fit`` has no draws of it."""
    if fit.likelihood.has_noise and fit.sigma2_draws is None:
        raise OptionError(f"{purpose} needs draws of the noise. Pass sigma2 to from_draws.")


def compute_interval_limits(
    values: Floats, interval: float, interpolate: bool
) -> tuple[Floats, Floats]:
    """Equal-tailed quantiles over draws; order statistics, as counts need, unless interpolated."""
    # NumPy's vectorised sort is several times faster than the partition inside np.quantile.
    ordered = np.array(values.T, dtype=float, order="C")
    ordered.sort(axis=1)
    rank, fraction = divmod((1 - interval) / 2 * (len(values) - 1), 1)
    ascending, descending = ordered[:, int(rank) :], ordered[:, ::-1][:, int(rank) :]
    if not (interpolate and fraction):
        return ascending[:, 0], descending[:, 0]
    weights = np.array([1 - fraction, fraction])
    return ascending[:, :2] @ weights, descending[:, :2] @ weights
