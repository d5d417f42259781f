"""Predictors for simulations: multivariate normal, or subsampled from the user's table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats, to_dense
from vsusp.data.columns.sources import as_table
from vsusp.data.design.build import build_design
from vsusp.data.options.data_options import DataOptions
from vsusp.errors import OptionError
from vsusp.options import build_from_options


def simulate_predictors(
    n: int, p: int, structure: str, rho: float, block_size: int, rng: Generator
) -> Floats:
    """Draw (n, p) standard normals: independent, AR(1), equicorrelated or block-equicorrelated."""
    X = rng.standard_normal((n, p))
    if structure == "ar1":
        for j in range(1, p):
            X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    elif structure != "independent":
        group = np.arange(p) // (block_size if structure == "blocks" else p)
        return mix_components(X, rng.standard_normal((n, group[-1] + 1))[:, group], rho)
    return X


def mix_components(individual: Floats, shared: Floats, fraction: float) -> Floats:
    """Combine two unit-variance arrays so that ``shared`` has ``fraction`` of the unit variance."""
    return np.sqrt(fraction) * shared + np.sqrt(1 - fraction) * individual


def standardize_columns(X: Floats) -> Floats:
    """Scale each column to mean 0 and standard deviation 1; a constant column becomes zeros."""
    return (X - X.mean(axis=0)) / np.where(np.ptp(X, axis=0) > 0, X.std(axis=0, ddof=1), np.inf)


class EmpiricalPredictors:
    """The standardised non-constant columns of the user's table, encoded as in `vsusp.fit`.

    Args:
        source: A path, table or matrix, or a mapping of ``file`` and options for reading it.
    """

    def __init__(self, source: Any) -> None:
        arguments = dict(source) if isinstance(source, Mapping) else {"file": source}
        if "file" not in arguments:
            raise OptionError("X needs a 'file' beside the options for reading it.", option="X")
        data = arguments.pop("file")
        options = build_from_options(DataOptions, {"keep_rows": True, **arguments}, "X")
        row_count = len(as_table(data, options, text_columns=options.factors))
        design = build_design(data, np.arange(float(row_count)), options)
        self.values = standardize_columns(
            np.asarray(to_dense(design.X), float)[:, ~design.is_constant]
        )

    def sample_rows(self, n: int, rng: Generator) -> Floats:
        """Sample ``n`` rows without replacement, in their original order."""
        row_count = len(self.values)
        return (
            self.values if n == row_count else self.values[np.sort(rng.choice(row_count, n, False))]
        )

    def sample_column_window(self, p: int, rng: Generator) -> slice:
        """Sample a slice of ``p`` adjacent columns, which preserves their correlations."""
        start = rng.integers(self.values.shape[1] - p + 1)
        return slice(start, start + p)
