"""The clustering backend protocol: split each of a batch of sorted rows into two clusters."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats, Ints


@attrs.frozen(eq=False)
class SortedRows:
    """Rows of ascending values, each a prefix of a row in a table that is sorted only once.

    Iteration yields the rows. The methods are vectorised over all rows.

    Attributes:
        table: Every draw's sorted magnitudes.
        sums: Prefix sums: ``sums[i, k]`` is the sum of ``table[i, :k] - table[i, 0]``.
        index: The row of ``table`` of which each of these rows is a prefix.
        sizes: The number of values in each of these rows.
    """

    table: Floats
    sums: Floats
    index: Ints
    sizes: Ints

    @classmethod
    def of(cls, table: Floats, zeros: int = 0) -> Self:
        """Build from a row-sorted ``table``, prepending ``zeros`` zeros to each row."""
        from vsusp.backends.kernels import compute_prefix_sums

        table = np.ascontiguousarray(table, float)
        row_count, width = len(table), zeros + table.shape[1]
        if not zeros:
            return cls(
                table, compute_prefix_sums(table), np.arange(row_count), np.full(row_count, width)
            )
        # The OS allocates zeroed pages lazily, and most of these are never accessed.
        padded, sums = np.zeros((row_count, width)), np.zeros((row_count, width + 1))
        padded[:, zeros:], sums[:, zeros + 1 :] = table, np.cumsum(table, axis=1)
        return cls(padded, sums, np.arange(row_count), np.full(row_count, width))

    def __len__(self) -> int:
        return len(self.index)

    def __iter__(self) -> Iterator[Floats]:
        return (self.table[row, :size] for row, size in zip(self.index, self.sizes, strict=True))

    def at(self, positions: Any) -> Floats:
        """Return each row's value at the column indices ``positions``."""
        return self.table[self.index, positions]

    def count_up_to(self, limits: Floats) -> Ints:
        """Count each row's values that are at most ``limits``, by vectorised binary search."""
        low, high = np.zeros_like(self.sizes), self.sizes
        while (undecided := low < high).any():
            middle = np.minimum((low + high) // 2, self.sizes - 1)
            within = self.at(middle) <= limits
            low = np.where(undecided & within, middle + 1, low)
            high = np.where(undecided & ~within, middle, high)
        return low

    def means(self, cuts: Ints) -> tuple[Floats, Floats]:
        """The mean of each row's first ``cuts`` values, and of the rest."""
        minimum, lower_sum = self.at(0), self.sums[self.index, cuts]
        upper_sum = self.sums[self.index, self.sizes] - lower_sum
        return minimum + lower_sum / cuts, minimum + upper_sum / (self.sizes - cuts)

    def prefixes(self, which: Any, sizes: Ints) -> Self:
        """Return the rows that ``which`` indexes, truncated to ``sizes``."""
        return type(self)(self.table, self.sums, self.index[which], sizes)


class Backend(ABC):
    """A two-cluster algorithm in one dimension. Subclasses are frozen attrs classes of options."""

    name: ClassVar[str]

    @abstractmethod
    def cut(self, rows: SortedRows, rng: Generator) -> Ints:
        """The size of each row's lower cluster, from 1 to the row's size minus 1.

        Every row has at least two distinct values, and ties must be in the same cluster.
        """
