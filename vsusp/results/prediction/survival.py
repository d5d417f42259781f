"""Posterior survival curves with pointwise credible intervals."""

from functools import partial
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.errors import DataError, OptionError, warn
from vsusp.likelihoods import SupportsSurvival
from vsusp.likelihoods.time_to_event.ties import snap_times
from vsusp.registry import get_plugin_name
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.predictor import EncodedRows, encode_rows, get_baseline, iter_fitted_blocks
from vsusp.results.prediction.prediction import (
    compute_interval_limits,
    require_noise,
    validate_interval,
)

if TYPE_CHECKING:
    import pandas as pd


DEFAULT_TIME_COUNT = 50


@attrs.frozen(eq=False)
class SurvivalCurves:
    """The survival function, P(T > time), with axes (row, time).

    Attributes:
        times: The times, in the response's units.
        mean: The posterior mean probability.
        lower: The lower end of each pointwise, equal-tailed interval; None if none was requested.
        upper: The upper end.
        interval: The intervals' probability.
    """

    times: Floats
    mean: Floats
    lower: Floats | None = None
    upper: Floats | None = None
    interval: float | None = None

    def to_frame(self) -> pd.DataFrame:
        """A table indexed by row and time."""
        import pandas as pd

        index = pd.MultiIndex.from_product(
            [range(len(self.mean)), self.times], names=["row", "time"]
        )
        arrays = {"mean": self.mean, "lower": self.lower, "upper": self.upper}
        return pd.DataFrame({k: v.ravel() for k, v in arrays.items() if v is not None}, index)


def predict_survival(
    fit: FitData,
    new: Any,
    times: Any,
    interval: float | None,
    columns: Ints | None = None,
    **supplied: Any,
) -> SurvivalCurves:
    """See `Fit.survival_curve`."""
    likelihood = fit.likelihood
    if not isinstance(likelihood, SupportsSurvival):
        raise OptionError(
            "Survival curves need the likelihood 'survival' or 'cox', not "
            f"{get_plugin_name(likelihood)!r}."
        )
    validate_interval(interval)
    require_noise(fit, "A survival curve")
    times = _resolve_times(fit, times)
    evaluation_times = _align_with_training(fit, times)
    # Bind the full fit first: draws restricted to a submodel's columns do not match the training X.
    baseline = partial(get_baseline, fit)
    fit, rows = encode_rows(fit, new, columns=columns, **supplied)
    _validate_strata(fit, rows)
    curves = np.empty((1 if interval is None else 3, len(rows), len(times)))
    for block, fitted in iter_fitted_blocks(fit, rows):
        fitted = attrs.evolve(fitted, baseline=baseline)
        for index, time in enumerate(evaluation_times):
            draws = likelihood.survival(fitted, time)
            curves[0, block, index] = draws.mean(axis=0)
            if interval is not None:
                curves[1:, block, index] = compute_interval_limits(
                    draws, interval, interpolate=True
                )
    if interval is None:
        return SurvivalCurves(times, curves[0])
    return SurvivalCurves(times, curves[0], curves[1], curves[2], interval)


def _resolve_times(fit: FitData, times: Any) -> Floats:
    if times is None and "outcome" in fit.offers:
        return np.linspace(0, fit.training.outcome.time.max(), DEFAULT_TIME_COUNT)
    values = np.atleast_1d(times)
    if values.ndim != 1 or values.dtype.kind not in "iuf" or not (values >= 0).all():
        raise OptionError(f"times must be numbers, zero or more, not {times!r}.")
    return values.astype(float)


def _align_with_training(fit: FitData, times: Floats) -> Floats:
    """For a step function, snap ``times`` to tied training times and require them in follow-up."""
    if fit.likelihood.independent_rows or "outcome" not in fit.offers:
        return times
    training_times = fit.training.outcome.y[:, :-1]
    times, end = snap_times(times, training_times), training_times.max()
    if (times > end).any():
        raise OptionError(
            f"Follow-up ends at {end:.12g}, so this model says nothing of the time "
            f"{times.max():.12g}. The likelihood 'survival' can look further."
        )
    return times


def _validate_strata(fit: FitData, rows: EncodedRows) -> None:
    for name in (name for name, kind in fit.likelihood.reads.items() if kind == "category"):
        if name not in rows.columns:
            raise DataError(f"The new data have no column {name!r}, which survival curves need.")
        outcome = fit.training.outcome
        event_strata = outcome.columns[name][outcome.status == 1]
        if count := np.count_nonzero(~np.isin(rows.columns[name], event_strata)):
            warn(
                f"For {count:,} of {len(rows):,} rows, no training row with the same {name!r} had "
                "an event. Their curves come from all strata together."
            )
