"""Predictive performance metrics for point predictions."""

from typing import Any

import numpy as np

from vsusp.arrays import Bools, Floats
from vsusp.likelihoods.time_to_event.ties import merge_tied_times

LARGER_IS_BETTER = frozenset({"auc", "concordance"})


def compute_rmse(y: Floats, predicted: Floats, weights: Floats) -> float:
    return float(np.sqrt(np.average((y - predicted) ** 2, weights=weights)))


def compute_log_loss(successes: Floats, failures: Floats, probability: Floats) -> float:
    """The mean negative log likelihood per trial."""
    epsilon = np.finfo(float).eps
    probability = np.clip(probability, epsilon, 1 - epsilon)
    total = successes @ np.log(probability) + failures @ np.log1p(-probability)
    return float(-total / (successes.sum() + failures.sum()))


def compute_auc(successes: Floats, failures: Floats, predicted: Floats) -> float:
    """The area under the ROC curve (Mann-Whitney statistic), counting a tie as ½."""
    rank = np.unique(predicted, return_inverse=True)[1]
    positives, negatives = np.bincount(rank, successes), np.bincount(rank, failures)
    pairs = positives.sum() * negatives.sum()
    return float(positives @ (np.cumsum(negatives) - negatives / 2) / pairs) if pairs else np.nan


def compute_poisson_deviance(y: Floats, predicted: Floats, weights: Floats) -> float:
    """The mean Poisson deviance. It needs no dispersion, so it compares any two count models."""
    from scipy.special import kl_div

    return float(2 * np.average(kl_div(y, predicted), weights=weights))


def compute_concordance(
    time: Any, event: Bools, predicted: Floats, entry: Any = None, weights: Floats | None = None
) -> float:
    """Harrell's C: the fraction of comparable pairs whose predicted order is correct.

    A row censored at the time of an event is taken to survive it. Tied predictions count as ½. A
    row is compared only with events after its ``entry``.
    """
    weights = np.ones(len(time)) if weights is None else weights
    rank = np.unique(predicted, return_inverse=True)[1]
    if entry is not None:  # a row with the opposite weight cancels it before it enters
        time, event = np.append(time, entry), np.append(event, np.zeros_like(event))
        rank, weights = np.tile(rank, 2), np.append(weights, -weights)
    if time.dtype.kind == "f":
        time = merge_tied_times(time)
    time_rank = 2 * np.unique(time, return_inverse=True)[1] + ~event
    stride = len(rank) + 1
    twice_concordant = pairs = 0.0
    # Radix divide and conquer: count each pair at the highest bit where its time ranks differ.
    for bit in range(int(time_rank.max()).bit_length()):
        later = (time_rank >> bit) & 1 == 1
        block = (time_rank >> (bit + 1)) * stride
        keys, earlier = (block + rank)[later], event & ~later
        order, start, key = np.argsort(keys), block[earlier], (block + rank)[earlier]
        indices = np.searchsorted(keys[order], [start, key, key + 1, start + stride])
        first, below, at_most, last = np.append(0, np.cumsum(weights[later][order]))[indices]
        pairs += weights[earlier] @ (last - first)
        twice_concordant += weights[earlier] @ (2 * last - at_most - below)
    return float(twice_concordant / (2 * pairs)) if pairs > 1e-6 else np.nan
