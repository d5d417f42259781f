"""Numba kernels for exact one-dimensional 2-means, by branch and bound over prefix sums."""

import numpy as np

from vsusp._utils.compilation import kernel
from vsusp.arrays import Floats, Ints

BLOCK_SIZE = 4
"""The number of consecutive cuts that one bound prunes."""
TIE_RATIO = 1 - 1e-12
"""Gains within this ratio differ only by rounding."""


@kernel
def compute_prefix_sums(table: Floats) -> Floats:
    """Entry (i, k) is the sum of ``table[i, :k] - table[i, 0]``."""
    row_count, width = table.shape
    sums = np.empty((row_count, width + 1))
    for row in range(row_count):
        total = sums[row, 0] = 0.0
        for column in range(width):
            total += table[row, column] - table[row, 0]
            sums[row, column + 1] = total
    return sums


@kernel
def find_optimal_splits(table: Floats, sums: Floats, index: Ints, sizes: Ints) -> Ints:
    """For each row, the least k that maximises the gain D(k)² / (k (m − k)) among m values.

    D(k) = Σ_{i<k} (mean − x_i), and m times the gain is the between-cluster sum of squares.
    D is concave, so its tangent at zero bounds all lower cuts, and its tangent at the start of a
    block bounds that block. With heavy tails the optimal k is near m, so a descending search
    prunes nearly all other cuts.
    """
    cuts = np.empty(len(index), np.int64)
    for i, row in enumerate(index):
        values, totals, size = table[row], sums[row], sizes[i]
        mean = totals[size] / size
        # Divide D by the range, so that its square neither overflows nor underflows.
        inverse_range = 1 / max(values[size - 1] - values[0], 1e-300)
        gain_threshold, best_cut = 0.0, 0
        for last in range(size - 1, 0, -BLOCK_SIZE):
            if (mean * inverse_range) ** 2 * last < gain_threshold * (size - last):
                break
            first = max(1, last - BLOCK_SIZE + 1)
            slope = max(0.0, mean - (values[first] - values[0]))
            bound = (first * mean - totals[first] + (last - first) * slope) * inverse_range
            if bound**2 < gain_threshold * min(first * (size - first), last * (size - last)):
                continue
            for cut in range(last, first - 1, -1):
                gain = ((cut * mean - totals[cut]) * inverse_range) ** 2 / (cut * (size - cut))
                best_cut = cut if gain >= gain_threshold else best_cut
                gain_threshold = max(gain_threshold, TIE_RATIO * gain)
        # The optimal cut never separates equal values, but one tied with it by rounding might.
        while best_cut < size - 1 and values[best_cut - 1] == values[best_cut]:
            best_cut += 1
        cuts[i] = best_cut
    return cuts
