"""Row compression of equal-sized groups, whose rows have the same weight at every ratio h."""

from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.engine.problem.columns import Columns
from vsusp.engine.regression.regression import Regression
from vsusp.engine.regression.rotated_design import RotatedDesign
from vsusp.linalg.row_compression import compress_rows


class RowCompression(NamedTuple):
    """Attributes:
    rotated: For each group size, the coordinates of its rows and one row for the residual norm of
        the response. The ``retained_rows`` follow unchanged.
    size_classes: For each group size, its row indices and the orthonormal basis (rank, row).
    """

    rotated: RotatedDesign
    size_classes: Sequence[tuple[Ints, Floats]]
    retained_rows: Ints


def compress_equal_groups(regression: Regression) -> Regression:
    """Return a regression with far fewer rows and the same posterior of β, σ and h, if possible."""
    rotated = regression.rotated
    if "row_compression" not in rotated.cache:
        rotated.cache["row_compression"] = _build_compression(rotated)
    if (compression := rotated.cache["row_compression"]) is None:
        return regression
    if "compressed" not in regression.cache:
        blocks = []
        for rows, basis in compression.size_classes:
            coordinates = basis @ (values := regression.response[rows])
            blocks += [coordinates, [np.linalg.norm(values - coordinates @ basis)]]
        response = np.concatenate([*blocks, regression.response[compression.retained_rows]])
        regression.cache["compressed"] = attrs.evolve(
            regression, rotated=compression.rotated, response=response, cache={}
        )
    return regression.cache["compressed"]


def _build_compression(rotated: RotatedDesign) -> RowCompression | None:
    if rotated.decomposition is None or rotated.groups is None:
        return None
    eigenvalues, column_count = rotated.decomposition.eigenvalues, len(rotated.columns)
    _, class_of_row, counts = np.unique(
        np.log(eigenvalues).round(12), return_inverse=True, return_counts=True
    )
    (large_classes,) = np.nonzero(counts > column_count + 1)
    if np.sum(counts[large_classes] - column_count - 1) < rotated.columns.n_rows / 3:
        return None
    values, size_classes, blocks = rotated.columns[np.arange(column_count)], [], []
    for class_index in large_classes:
        rows = np.flatnonzero(class_of_row == class_index)
        block = np.asarray(values[:, rows], float)  # The rank tolerance assumes float64.
        basis, coordinates = compress_rows(block, np.einsum("ij,ij->i", block, block) + 1e-300)
        size_classes.append((rows, basis))
        blocks += [coordinates, np.zeros((column_count, 1))]
    retained_rows = np.setdiff1d(
        np.arange(rotated.columns.n_rows), np.flatnonzero(np.isin(class_of_row, large_classes))
    )
    row_counts = np.array([len(basis) + 1 for _, basis in size_classes])
    class_eigenvalues = np.array([eigenvalues[rows[0]] for rows, _ in size_classes])
    columns = Columns.from_array(np.hstack([*blocks, values[:, retained_rows]]))
    eigenvalues = np.concatenate(
        [
            class_eigenvalues.repeat(row_counts),
            eigenvalues[retained_rows[retained_rows < rotated.rank]],
        ]
    )
    compressed = attrs.evolve(
        rotated,
        columns=columns,
        root_weights=np.ones(columns.n_rows),
        decomposition=rotated.decomposition._replace(eigenvalues=eigenvalues, groups=None),
        prior=rotated.prior._replace(
            zero_rows=np.column_stack([class_eigenvalues, counts[large_classes] - row_counts])
        ),
    )
    return RowCompression(compressed, size_classes, retained_rows)
