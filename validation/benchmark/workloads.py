"""The benchmark's data: public tables, and simulated designs built without a second copy of X."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vsusp.arrays import Floats

FILES = {
    "prostate": ("prostate.csv", ["lpsa"], []),
    "diabetes64": ("diabetes64.csv", ["y"], []),
    "eyedata": ("eyedata.csv", ["y"], []),
    "riboflavin": ("riboflavin.csv.gz", ["y"], []),
    "n3finemapping": ("n3finemapping.csv.gz", ["y1"], ["y2"]),
    "wheat": ("wheat.csv.gz", ["yield_env1"], ["yield_env2", "yield_env4", "yield_env5", "fold"]),
    "colon": ("colon.csv.gz", ["y"], []),
    "biochemists": ("biochemists.csv", ["art"], []),
    "dlbcl": ("dlbcl.csv.gz", ["time", "event"], ["ident"]),
}
"""Each table's file, response, and columns that are not predictors."""
SIMULATED = {"tall": (5000, 200, 1), "wide": (200, 2000, 1), "wide, fresh seed": (200, 2000, 2718)}


def standardize_columns(values: Floats) -> Floats:
    return (values - values.mean(axis=0)) / values.std(axis=0)


@cache
def load_dataset(directory: Path, name: str) -> tuple[Floats, Any]:
    """Return standardised X and the response, which is also standardised if Gaussian."""
    if name in SIMULATED:
        X, y, _ = simulate_regression(*SIMULATED[name])
        return standardize_columns(X), standardize_columns(y)
    file, response, excluded = FILES[name]
    table = pd.read_csv(directory / file)
    if "train" in table:
        table = table[table.pop("train") == "T"]
    X = pd.get_dummies(table.drop(columns=response + excluded), drop_first=True).to_numpy(float)
    X, y = np.ascontiguousarray(standardize_columns(X)), table[response].to_numpy(float).squeeze()
    if name == "colon":
        return X, y - 1
    if name == "dlbcl":
        # A log-normal time cannot be zero.
        return X, (np.maximum(y[:, 0], y[y[:, 0] > 0, 0].min() / 2), y[:, 1])
    return X, y if name == "biochemists" else standardize_columns(y)


def simulate_regression(
    n: int, p: int, seed: int, kind: str = "chain", signals: int = 10
) -> tuple[Any, ...]:
    """Return X, y with unit noise, and the indices of signals of magnitude 0.25 to 1.5.

    Columns are AR(1) with ρ = 0.5 (``"chain"``), in blocks of ten correlated at 0.99
    (``"blocks"``), or independent int8 allele counts (``"genotypes"``).
    """
    rng = np.random.default_rng(seed)
    if kind == "genotypes":
        frequencies, X = rng.uniform(0.1, 0.5, p), np.empty((n, p), np.int8)
        for row in X:
            row[:] = (rng.random((2, p)) < frequencies).sum(axis=0)
    else:
        X = rng.standard_normal((n, p))
        for rows in np.array_split(X, 1 + n // 5000):
            _correlate_columns(rows, kind)
    signal_indices = rng.choice(p, signals, replace=False)
    effects = rng.choice([-1, 1], signals) * np.linspace(0.25, 1.5, signals)
    return X, X[:, signal_indices] @ effects + rng.standard_normal(n), signal_indices


def _correlate_columns(X: Floats, kind: str) -> None:
    if kind == "chain":
        for j in range(1, X.shape[1]):
            X[:, j] = 0.5 * X[:, j - 1] + np.sqrt(0.75) * X[:, j]
        return
    # The symmetric square root of an equicorrelation matrix.
    blocks = X.reshape(len(X), -1, 10)
    blocks[:] = 0.1 * blocks + (np.sqrt(1 + 9 * 0.99) - 0.1) * blocks.mean(axis=2, keepdims=True)
