"""The buffer of retained draws, by chain."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from scipy import sparse

from vsusp.arrays import Floats, Ints, Matrix


class SparseRows(NamedTuple):
    """CSR-like rows with an entry count per row, cheap enough to build for every batch."""

    counts: Ints
    indices: Ints
    values: Floats


Record = dict[str, Floats | SparseRows]
"""Retained draws, by parameter name."""


class PendingWrite(NamedTuple):
    """One chain's uncommitted write: its new draw count and its sparse rows."""

    n_draws: int
    ragged: dict[str, list[SparseRows]]


@attrs.define(eq=False)
class DrawBuffer:
    """Dense draws are written in place, so that the largest array is never copied.

    Attributes:
        capacity: The final number of draws per chain.
        count: The number of committed draws per chain.
        dense: Arrays with axes (chain, draw, …).
        ragged: For each chain, chunks of sparse rows.
    """

    n_chains: int
    capacity: int
    count: int = 0
    dense: dict[str, np.ndarray] = attrs.field(factory=dict)
    ragged: dict[str, list[list[SparseRows]]] = attrs.field(factory=dict)

    def write_records(self, chain_index: int, records: Iterable[Record]) -> PendingWrite:
        """Append ``records`` after the committed draws. Thread-safe for distinct chains."""
        start = self.count
        ragged: dict[str, list[SparseRows]] = {}
        for record in records:
            stop = start + len(record["sigma2"])
            for name, values in record.items():
                if isinstance(values, SparseRows):
                    ragged.setdefault(name, []).append(values)
                    continue
                if name not in self.dense:
                    shape = self.n_chains, self.capacity, *values.shape[1:]
                    self.dense.setdefault(name, np.zeros(shape, values.dtype))
                self.dense[name][chain_index, start:stop] = values
            start = stop
        return PendingWrite(start, ragged)

    def commit_writes(self, pending_writes: Sequence[PendingWrite]) -> None:
        """Commit one pending write per chain."""
        for chain_index, pending in enumerate(pending_writes):
            for name, chunks in pending.ragged.items():
                self.ragged.setdefault(name, [[] for _ in pending_writes])[chain_index].extend(
                    chunks
                )
        self.count = pending_writes[0].n_draws

    def with_capacity(self, capacity: int) -> DrawBuffer:
        """Return a copy with space for ``capacity`` draws per chain."""
        dense = {}
        for name, values in self.dense.items():
            dense[name] = np.zeros((len(values), capacity, *values.shape[2:]), values.dtype)
            dense[name][:, : self.count] = values[:, : self.count]
        ragged = {name: [list(chunks) for chunks in chains] for name, chains in self.ragged.items()}
        return DrawBuffer(self.n_chains, capacity, self.count, dense, ragged)

    def compact_rows(self) -> DrawBuffer:
        """Return the same draws, with each chain's sparse rows in one chunk."""
        ragged = {
            name: [[_concatenate_rows(chunks)] for chunks in chains]
            for name, chains in self.ragged.items()
        }
        return attrs.evolve(self, ragged=ragged)

    def clear(self) -> None:
        """Free the arrays too, since a component's rank may change when it is decomposed again."""
        self.count, self.dense, self.ragged = 0, {}, {}

    def thin_by_two(self) -> None:
        for values in self.dense.values():
            for draw in range(self.count // 2):
                values[:, draw] = values[:, 2 * draw + 1]
        is_retained = np.arange(self.count) % 2 == 1
        for chains in self.ragged.values():
            for chain_index, chunks in enumerate(chains):
                counts, indices, values = _concatenate_rows(chunks)
                entry_mask = np.repeat(is_retained, counts)
                chains[chain_index] = [
                    SparseRows(counts[is_retained], indices[entry_mask], values[entry_mask])
                ]
        self.count //= 2

    def get_by_chain(self, name: str) -> Any:
        return self.dense[name][:, : self.count]

    def get_pooled(self, name: str, column_count: int) -> Matrix | None:
        """Return the draws of ``name`` as rows, with the chains concatenated; None if absent."""
        if name in self.dense:
            return self.get_by_chain(name).reshape(-1, column_count)
        if name not in self.ragged:
            return None
        counts, indices, values = _concatenate_rows(
            [chunk for chunks in self.ragged[name] for chunk in chunks]
        )
        indptr = np.append(0, np.cumsum(counts))
        matrix = sparse.csr_array((values, indices, indptr), shape=(len(counts), column_count))
        matrix.sort_indices()
        return matrix


def _concatenate_rows(chunks: Sequence[SparseRows]) -> SparseRows:
    return SparseRows(*map(np.concatenate, zip(*chunks, strict=True)))
