"""Search for jointly significant pairs of correlated columns with SimHash (Charikar 2002).

Each bit of a column's signature is the sign of a random projection. Two columns at an angle θ
differ in an expected fraction θ/π of the bits.
"""

import numpy as np

from vsusp._utils.compilation import kernel
from vsusp.arrays import Floats, Ints
from vsusp.engine.kernels.intrinsics import popcount

SIGNATURE_BITS = 256
MAX_DISTANCE = 80
"""A smaller Hamming distance, from a signature or its complement, implies |correlation| ≳ 0.55."""
BLOCK_SIZE = 256
MAX_COLUMN_OFFSET = 200_000
"""Each column is compared with at most this many subsequent columns."""


@kernel
def find_best_pairs(signatures: Ints, z: Floats, start: int, stop: int) -> tuple[Ints, Floats]:
    """For each column in ``start:stop``, return the later column of maximum gain, and its gain.

    The gain is the pair's joint χ² statistic minus the larger marginal z². ``signatures`` has
    shape (4 words, columns), and ``z`` holds each column's z-score.
    """
    n_columns = len(z)
    partners, gains = np.zeros(stop - start, np.int64), np.zeros(stop - start)
    correlations = np.cos(np.pi * (np.arange(SIGNATURE_BITS + 1) + 0.5) / (SIGNATURE_BITS + 1))
    inflations, distances = 1 / (1 - correlations**2), np.empty(BLOCK_SIZE, np.int64)
    for j in range(start, stop):
        w, x, y, v = signatures[0, j], signatures[1, j], signatures[2, j], signatures[3, j]
        for block_start in range(j + 1, min(n_columns, j + MAX_COLUMN_OFFSET), BLOCK_SIZE):
            block = slice(block_start, block_start + BLOCK_SIZE)
            a, b = signatures[0, block], signatures[1, block]
            c, d = signatures[2, block], signatures[3, block]
            max_deviation = 0
            for i in range(len(a)):
                distance = popcount(w ^ a[i]) + popcount(x ^ b[i]) + popcount(y ^ c[i])
                distances[i] = distance = distance + popcount(v ^ d[i])
                max_deviation = max(max_deviation, abs(distance - SIGNATURE_BITS // 2))
            for i in range(len(a) if max_deviation > SIGNATURE_BITS // 2 - MAX_DISTANCE else 0):
                if abs(distances[i] - SIGNATURE_BITS // 2) > SIGNATURE_BITS // 2 - MAX_DISTANCE:
                    z1, z2 = z[j], z[block_start + i]
                    joint = z1 * z1 + z2 * z2 - 2 * correlations[distances[i]] * z1 * z2
                    gain = joint * inflations[distances[i]] - max(z1 * z1, z2 * z2)
                    if gain > gains[j - start]:
                        partners[j - start], gains[j - start] = block_start + i, gain
    return partners, gains
