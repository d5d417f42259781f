"""Prepare an outcome for a likelihood: encode it, check its support, and set its kind."""

import attrs
import numpy as np

from vsusp.data.columns.outcome import Outcome
from vsusp.likelihoods.base import Fitted, Likelihood
from vsusp.likelihoods.tools import responses
from vsusp.registry import get_plugin_name

ETA_SHIFTS = (0.0, 1.0, -1.0, 10.0, -10.0, 1000.0, -1000.0)
"""The values of η at which the density is evaluated, in `Units.scale` from `Units.center`."""


def prepare_outcome(
    likelihood: Likelihood,
    outcome: Outcome,
    training: Outcome | None = None,
    should_validate_support: bool = True,
) -> Outcome:
    """For held-out rows, ``training`` is the prepared training outcome."""
    outcome = likelihood.prepare(outcome, training)
    if should_validate_support:
        _validate_support(likelihood, outcome, training)
    return attach_kind(likelihood, outcome)


def attach_kind(likelihood: Likelihood, outcome: Outcome) -> Outcome:
    return attrs.evolve(outcome, kind=likelihood.classify_outcome(outcome))


def _validate_support(likelihood: Likelihood, outcome: Outcome, training: Outcome | None) -> None:
    """Raise a `DataError` for the first row of a prepared outcome with no finite log density.

    The support may depend on the parameters, so a row is rejected only if it fails at every one of
    `ETA_SHIFTS`.
    """
    if training is not None and not likelihood.independent_rows:
        return
    training = outcome if training is None else training
    rng, is_outside = np.random.default_rng(0), np.ones(len(outcome), bool)
    with np.errstate(all="ignore"):
        units = likelihood.units(training)
        # An invalid response can make these NaN, and with them the density of every valid row.
        center = units.center if np.isfinite(units.center) else 0.0
        scale = units.scale if np.isfinite(units.scale) else 1.0
        for shift in ETA_SHIFTS:
            eta = outcome.offset + center + shift * scale
            fitted = Fitted(eta, scale, likelihood.initial(training, rng))
            is_outside &= ~np.isfinite(likelihood.log_density(outcome, fitted))
            if not is_outside.any():
                return
    responses.validate_rows(
        outcome,
        is_outside,
        0,
        f"That is outside the support of the likelihood {get_plugin_name(likelihood)!r}: its "
        "`log_density` is not finite there. Correct or remove such rows, or choose another "
        "likelihood.",
    )
