"""A large numeric matrix with a table of row annotations, as in AnnData and PLINK data."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from vsusp.arrays import Bools, Ints, Matrix, split_blocks
from vsusp.data.tables.frames import FrameTable
from vsusp.data.tables.labels import to_column_name
from vsusp.data.tables.table import ArrayTable, Table, as_array, is_sparse, to_canonical_csc
from vsusp.errors import DataError, format_names
from vsusp.linalg import matrices


@attrs.frozen(eq=False, slots=False, kw_only=True)
class AnnotatedTable(Table):
    """The columns of the matrix in ``values``, and then those of the annotations.

    Attributes:
        annotations: A data frame with one row per row of the matrix.
        collision_remedy: The error message's remedy for an annotation named like a matrix column.
        no_call: The sentinel for missing values in an integer matrix, or None if it has none.
    """

    annotations: Any
    collision_remedy: str
    no_call: int | None = None
    returns_copy: bool = attrs.Factory(lambda self: self.no_call is not None, takes_self=True)

    @classmethod
    def from_matrix(
        cls, matrix: Any, names: Sequence[Any], annotations: Any, **fields: Any
    ) -> Self:
        matrix = to_canonical_csc(matrix) if is_sparse(matrix) else as_array(matrix, "the data")
        if matrix.dtype.kind not in "biuf":
            raise DataError(f"The matrix must hold numbers, not {matrix.dtype} values.")
        names = tuple(map(to_column_name, [*names, *annotations.columns]))
        rows, index = np.arange(1, len(annotations) + 1), annotations.index
        return cls(matrix, names, rows, index=index, annotations=annotations, **fields)

    @property
    def ignored_columns(self) -> tuple[str, ...]:
        # A name shared with a matrix column is not ignored, so that `find_columns` raises.
        return tuple(
            name for name in self.names[self.values.shape[1] :] if name not in self._collisions
        )

    @cached_property
    def _collisions(self) -> set[str]:
        """The names that both a matrix column and an annotation have."""
        return set(self.names[self.values.shape[1] :]).intersection(
            self.names[: self.values.shape[1]]
        )

    def find_columns(self, names: Sequence[str]) -> Ints:
        if self._collisions and (ambiguous := sorted(self._collisions.intersection(names))):
            raise DataError(
                f"More than one column is named {format_names(ambiguous)}. {self.collision_remedy}"
            )
        return super().find_columns(names)

    @cached_property
    def is_numeric(self) -> Bools:
        return np.concatenate(
            [np.ones(self.values.shape[1], bool), self._annotation_table.is_numeric]
        )

    def get_matrix(self, indices: Ints) -> Matrix:
        is_annotation = indices >= self.values.shape[1]
        values = self._mask_no_calls(self._matrix_table.get_matrix(indices[~is_annotation]))
        if not is_annotation.any():
            return values
        annotations = self._annotation_table.get_matrix(
            indices[is_annotation] - self.values.shape[1]
        )
        if not is_annotation.all():  # A few covariates must not widen the whole matrix to float64.
            annotations = annotations.astype(np.result_type(values.dtype, np.float32))
        return matrices.interleave_columns(values, annotations, is_annotation)

    def iter_columns(self, indices: Ints) -> Iterable[Any]:
        is_annotation = indices >= self.values.shape[1]
        columns = iter(self._matrix_table.iter_columns(indices[~is_annotation]))
        annotations = iter(
            self._annotation_table.iter_columns(indices[is_annotation] - self.values.shape[1])
        )
        return (
            next(annotations) if flag else self._mask_no_calls(next(columns)[:, None])[:, 0]
            for flag in is_annotation
        )

    def take_rows(self, mask: Bools) -> Self:
        return attrs.evolve(super().take_rows(mask), annotations=self.annotations.iloc[mask])

    @cached_property
    def _matrix_table(self) -> ArrayTable:
        return ArrayTable(self.values, self.names[: self.values.shape[1]], self.rows)

    @cached_property
    def _annotation_table(self) -> FrameTable:
        return FrameTable.from_frame(self.annotations)

    def _mask_no_calls(self, calls: Matrix) -> Matrix:
        if self.no_call is None:
            return calls
        values = calls.astype(np.float32)
        for block in split_blocks(calls.shape[1], len(calls)):
            values[:, block][calls[:, block] == self.no_call] = np.nan
        return values


def from_anndata(data: Any) -> AnnotatedTable:
    """Wrap ``data.X``, with ``var_names`` as column names and ``obs`` as annotations."""
    if (matrix := data.X) is None:
        raise DataError("The AnnData has no X. Set it to the layer that you mean.")
    if data.isbacked:
        matrix = matrix.to_memory() if hasattr(matrix, "to_memory") else matrix[:]
    remedy = "The name is in both var_names and obs. Rename or drop the column of obs."
    return AnnotatedTable.from_matrix(matrix, data.var_names, data.obs, collision_remedy=remedy)
