"""R-hat, ESS and MCSE (Vehtari et al., 2021) of draws with axes (chain, draw, quantity).

Each is NaN for a constant quantity, or with fewer than `MIN_DRAWS` draws. The results equal those
of ArviZ, which takes longer to import than a small fit takes to run.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from vsusp.arrays import Floats

MIN_DRAWS = 4


def compute_rhat(draws: Floats) -> Floats:
    """Return the larger of bulk and folded rank-normalised split R-hat; NaN for one chain."""
    if len(draws) < 2:
        return np.full(draws.shape[2], np.nan)
    return _apply_statistic(_estimate_rhat, draws)


def compute_ess_bulk(draws: Floats) -> Floats:
    """Return the ESS of the rank-normalised draws."""
    return _apply_statistic(lambda x: _estimate_ess(_rank_normalize(_split_chains(x))), draws)


def compute_ess_tail(draws: Floats) -> Floats:
    """Return the smaller ESS of the 5% and 95% quantiles."""

    def estimate_tail_ess(values: Floats) -> Floats:
        quantiles = np.quantile(values, (0.05, 0.95), axis=(1, 2), keepdims=True)
        return np.minimum(*(_estimate_ess(_split_chains(1.0 * (values <= q))) for q in quantiles))

    return _apply_statistic(estimate_tail_ess, draws)


def compute_ess_mean(draws: Floats) -> Floats:
    """Return the ESS of the mean. Dividing by the range prevents underflow of the variances."""
    return _apply_statistic(
        lambda x: _estimate_ess(_split_chains(x / np.ptp(x, axis=(1, 2), keepdims=True))), draws
    )


def compute_mcse_mean(draws: Floats) -> Floats:
    """Return the Monte Carlo standard error of the mean."""
    return draws.std(axis=(0, 1), ddof=1, dtype=float) / np.sqrt(compute_ess_mean(draws))


def _apply_statistic(statistic: Callable[[Floats], Floats], draws: Floats) -> Floats:
    """Apply ``statistic`` to the non-constant quantities, with axes (quantity, chain, draw)."""
    result = np.full(draws.shape[2], np.nan)
    if draws.shape[1] >= MIN_DRAWS and (varies := np.ptp(draws, axis=(0, 1)) > 0).any():
        with np.errstate(divide="ignore", invalid="ignore"):
            result[varies] = statistic(np.moveaxis(draws, 2, 0)[varies].astype(float))
    return result


def _estimate_rhat(values: Floats) -> Floats:
    halves = _split_chains(values)
    folded = np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True))
    ratios = [np.divide(*_estimate_variances(_rank_normalize(x))) for x in (halves, folded)]
    return np.sqrt(np.fmax(*ratios))


def _estimate_ess(values: Floats) -> Floats:
    """Estimate ESS by Geyer's initial monotone sequence. A constant's is the number of draws."""
    _, n_chains, n = values.shape
    fft_length = 1 << (2 * n - 1).bit_length()
    spectrum = np.fft.rfft(values - values.mean(axis=2, keepdims=True), fft_length)
    covariance = np.fft.irfft(np.mean(np.abs(spectrum) ** 2, axis=1), fft_length)[:, :n] / n
    total, within = _estimate_variances(values)
    correlation = 1 - (within[:, None] - covariance) / total[:, None]
    correlation[:, 0] = 1
    pair_count = max(1, (n - 1) // 2)
    even = correlation[:, : 2 * pair_count : 2]
    pairs = even + correlation[:, 1 : 2 * pair_count : 2]
    # The sum stops at the first pair that is not positive, of which only the even lag counts.
    stops = np.column_stack([pairs[:, :-1] <= 0, np.ones(len(pairs), bool)]).argmax(axis=1)
    is_summed, stop = np.arange(pair_count) < stops[:, None], (np.arange(len(pairs)), stops)
    summed = np.sum(np.minimum.accumulate(pairs, axis=1), 1, where=is_summed)
    last = np.where(pairs[stop] >= 0, even[stop], np.maximum(even[stop], 0))
    autocorrelation_time = np.maximum(2 * summed - 1 + last, 1 / np.log10(n_chains * n))
    return n_chains * n / np.where(total > 0, autocorrelation_time, 1)


def _split_chains(values: Floats) -> Floats:
    half = values.shape[2] // 2
    return np.concatenate([values[:, :, :half], values[:, :, -half:]], axis=1)


def _rank_normalize(values: Floats) -> Floats:
    scores = np.empty(values.shape)
    for score, quantity in zip(scores, values, strict=True):
        _, inverse, counts = np.unique(quantity.ravel(), return_inverse=True, return_counts=True)
        ranks = np.cumsum(counts) - (counts - 1) / 2
        score.flat = ndtri((ranks - 3 / 8) / (quantity.size + 1 / 4))[inverse]
    return scores


def _estimate_variances(values: Floats) -> tuple[Floats, Floats]:
    """Return the pooled variance estimate var⁺ and the within-chain variance W."""
    n, within = values.shape[2], values.var(axis=2, ddof=1).mean(axis=1)
    return within * (n - 1) / n + values.mean(axis=2).var(axis=1, ddof=1), within
