"""BLAS-like vector operations, and the loading of standardised columns of X."""

import numpy as np

from vsusp._utils.compilation import jit_helper, jit_inline
from vsusp.arrays import Floats
from vsusp.engine.kernels.arguments import FLOAT32, FLOAT64, INT8, Layout
from vsusp.engine.kernels.intrinsics import prefetch, vector_dots


@jit_inline
def dot(a: Floats, b: Floats) -> float:
    """a'b over the length of ``a``. Both must be contiguous."""
    return vector_dots((a,), (b,))[0]


@jit_helper
def multiply_transposed(left: Floats, right: Floats, out: Floats) -> None:
    """Write left @ right.T to the flat array ``out``, in row-major order.

    With so few rows, BLAS would spend as long packing the operands as multiplying them.
    """
    last, width = len(left) - 1, len(right)
    for i in range(0, len(left), 4):
        left_rows = left[i], left[min(i + 1, last)], left[min(i + 2, last)], left[min(i + 3, last)]
        for j in range(0, width, 3):
            right_rows = right[j], right[min(j + 1, width - 1)], right[min(j + 2, width - 1)]
            block = vector_dots(left_rows, right_rows)
            for a in range(4):
                for b in range(3):
                    out[np.uint64(min(i + a, last) * width + min(j + b, width - 1))] = block[
                        3 * a + b
                    ]


@jit_inline
def axpy(target: Floats, factor: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@jit_inline
def copy(target: Floats, source: Floats) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@jit_inline
def prefetch_vector(vector: Floats) -> None:
    """Prefetch the start of ``vector``, to overlap memory access with computation."""
    for i in range(0, min(len(vector), 640), 8):
        prefetch(vector, i)


@jit_inline
def _load_dense(values: Floats, layout: Layout, j: int, root_weights: Floats, out: Floats) -> None:
    center, scale, stride = layout.center[j], layout.inverse_scale[j], layout.row_stride
    column = values[j * layout.column_stride :]
    if stride == 1:
        for i in range(len(out)):
            out[i] = (column[i] - center) * scale * root_weights[i]
    else:
        for i in range(len(out)):
            out[i] = (column[i * stride] - center) * scale * root_weights[i]


@jit_helper
def load_column(layout: Layout, j: int, root_weights: Floats, out: Floats) -> None:
    """Write column j, centred, scaled and weighted, to ``out``."""
    if layout.materialized_index[j] >= 0:
        column = layout.materialized[layout.materialized_index[j]]
        for i in range(len(out)):
            out[i] = column[i] * root_weights[i]
    elif layout.kind == FLOAT64:
        _load_dense(layout.float64, layout, j, root_weights, out)
    elif layout.kind == FLOAT32:
        _load_dense(layout.float32, layout, j, root_weights, out)
    elif layout.kind == INT8:
        _load_dense(layout.int8, layout, j, root_weights, out)
    else:
        center, scale = layout.center[j], layout.inverse_scale[j]
        for i in range(len(out)):
            out[i] = -center * scale * root_weights[i]
        for entry in range(layout.sparse_starts[j], layout.sparse_starts[j + 1]):
            i = layout.sparse_rows[entry]
            out[i] = (layout.float64[entry] - center) * scale * root_weights[i]
