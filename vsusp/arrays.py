"""Array type aliases, and helpers for blockwise processing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]
type Matrix = Any
"""A two-dimensional NumPy array of any numeric type, or a SciPy sparse array."""

BLOCK_ELEMENTS = 2_000_000


def split_blocks(count: int, item_size: int) -> list[slice]:
    """Split ``range(count)`` into slices of about 16 MB, at ``item_size`` float64s per item."""
    step = max(1, BLOCK_ELEMENTS // max(1, item_size))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def get_column(matrix: Matrix, index: Any) -> Any:
    """Return one column of a dense or sparse ``matrix`` as a dense vector of the same dtype."""
    return (
        matrix[:, index] if isinstance(matrix, np.ndarray) else matrix[:, [index]].toarray()[:, 0]
    )


def to_dense(matrix: Matrix) -> Floats:
    """Convert a dense or sparse ``matrix`` to a float64 array, copying only if necessary."""
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray(), dtype=float)
