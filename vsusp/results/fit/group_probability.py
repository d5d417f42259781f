"""The joint posterior inclusion probability of a group of variables."""

from collections.abc import Iterable

import numpy as np

from vsusp.errors import OptionError
from vsusp.options import one_of, positive
from vsusp.results.fit.candidates import candidates, inclusion_indicators
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.magnitudes import Magnitudes

REDUCTIONS = {"any": np.any, "all": np.all}


def compute_group_probability(
    fit: FitData, names: Iterable[str] | str, kind: str = "any", threshold: float | None = None
) -> float:
    """The probability that any, or all, of ``names`` are included. See `Fit.group_probability`."""
    one_of(*REDUCTIONS).check("kind", kind)
    group = np.unique(
        fit.variables.find_indices([names] if isinstance(names, str) else names, "The group")
    )
    if not len(group):
        raise OptionError("The group is empty. Name at least one variable.")
    candidate_indices = candidates(fit)
    is_candidate = np.isin(group, candidate_indices)
    indices = np.searchsorted(candidate_indices, group[is_candidate])

    weights = None
    if threshold is not None:
        positive.check("threshold", threshold)
        if not {"design", "noise"} <= fit.offers:
            raise OptionError(
                "threshold is relative to the noise. Pass X and y to vsusp.from_draws."
            )
        blocks = Magnitudes.unit_free(fit).row_blocks()
        included = np.vstack([block[:, indices] > threshold for block in blocks])
    elif "inclusion" not in fit.offers:
        raise OptionError(
            "This prior does not mark each variable as in or out of the model. Give a "
            "threshold, the smallest effect that matters in noise standard deviations (such as "
            "0.1), or fit with prior='spike_slab'."
        )
    elif (weights := fit.posterior.model_probabilities) is not None:
        included = (np.arange(len(weights))[:, None] & (1 << indices)) > 0
    else:
        included = inclusion_indicators(fit)[:, group[is_candidate]].toarray()

    # Non-candidates are in every model if forced in, and in none if constant.
    fixed = fit.variables.always[group[~is_candidate]]
    included = np.hstack([included, np.broadcast_to(fixed, (len(included), len(fixed)))])
    return float(np.average(REDUCTIONS[kind](included, axis=1), weights=weights))
