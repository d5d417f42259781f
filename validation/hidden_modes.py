"""Multimodal posteriors that single-site updates cannot explore, against reference values."""

import time
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import stats

from validation import enumeration
from validation.result_tables import Row, Tables
from validation.settings import Settings
from validation.study import fit_quietly
from vsusp.arrays import Floats, Ints

SEED, REPLICATES = 2027, 6
MAX_SWEEPS = 8000
EXPENSIVE_CASE = {"levels": 500}
EXPENSIVE_REPLICATES, EXPENSIVE_MAX_SWEEPS = 2, 1000
MAX_INCLUSION_ERROR = 0.2
MAX_P_VALUE = 1e-12
"""A factor whose test of equal levels has a smaller p-value has inclusion probability 1."""


class SimulatedDesign(NamedTuple):
    """Predictors, the linear predictor, and the variables whose inclusion is scored."""

    X: Any
    eta: Floats
    target_indices: Ints


def simulate_suppressor_pair(binary: bool, rng: Generator, rho: float, p: int) -> SimulatedDesign:
    """Two columns of correlation ``rho`` with opposite effects; eta has a variance of 2."""
    X, indices = rng.standard_normal((600 if binary else 200, p)), rng.choice(p, 2, replace=False)
    X[:, indices[1]] = rho * X[:, indices[0]] + np.sqrt(1 - rho**2) * X[:, indices[1]]
    return SimulatedDesign(X, X[:, indices] @ [1, -1] / np.sqrt(1 - rho), indices)


def simulate_equal_signals(binary: bool, rng: Generator, count: int) -> SimulatedDesign:
    n, magnitude = (500, 1.5) if binary else (100, 2.0)
    X, count = rng.standard_normal((n, 500)), count // 2 if binary else count
    return SimulatedDesign(
        X, X[:, :count] @ rng.choice([-magnitude, magnitude], count), np.arange(count)
    )


def simulate_alternative_subsets(binary: bool, rng: Generator, others: int) -> SimulatedDesign:
    """Three columns have an effect, and three null columns have nearly the same sum."""
    X = rng.standard_normal((4000 if binary else 1000, 120))
    others = others // 2 if binary else others
    X[:, 5] = X[:, :3].sum(axis=1) - X[:, 3:5].sum(axis=1) + 0.1 * X[:, 5]
    effects = np.r_[np.full(3, 0.5), np.zeros(3), rng.choice([-0.6, 0.6], others)]
    return SimulatedDesign(X, X[:, : len(effects)] @ effects, np.arange(len(effects)))


def simulate_factor(binary: bool, rng: Generator, levels: int) -> SimulatedDesign:
    """One factor and ten null columns. The level effects have sd 0.6, or 1 if ``binary``."""
    codes = np.arange(max(1000, 6 * levels)) % levels
    table = pd.DataFrame(rng.standard_normal((len(codes), 10))).add_prefix("x")
    effects = stats.zscore(rng.standard_normal(levels)) * (1.0 if binary else 0.6)
    return SimulatedDesign(
        table.assign(level=pd.Categorical(codes)), effects[codes], np.array([10])
    )


KINDS = {
    simulate_suppressor_pair: "pair",
    simulate_equal_signals: "equal_signals",
    simulate_alternative_subsets: "rivals",
    simulate_factor: "factor",
}
"""Each simulator's label in the stored results."""


def generate_cases() -> Iterator[tuple[Any, dict[str, Any]]]:
    yield from (
        (simulate_suppressor_pair, {"rho": rho, "p": p})
        for rho in (0.9, 0.99, 0.999)
        for p in (50, 2000, 20_000)
    )
    yield from ((simulate_equal_signals, {"count": count}) for count in (18, 22))
    yield from ((simulate_alternative_subsets, {"others": others}) for others in (5, 55))
    yield from ((simulate_factor, {"levels": levels}) for levels in (2, 10, 100, 500))


def compute_reference_inclusion(
    data: SimulatedDesign, y: Floats, binary: bool, rng: Generator
) -> Floats | None:
    if isinstance(data.X, np.ndarray):
        return enumeration.compute_inclusion_probabilities(
            data.X, y, binary, data.target_indices, rng
        )
    if binary:
        test = stats.chi2_contingency(pd.crosstab(data.X["level"], y))
    else:
        test = stats.f_oneway(
            *(y[rows] for rows in data.X.groupby("level", observed=True).indices.values())
        )
    return np.ones(1) if test.pvalue < MAX_P_VALUE else None


def score_replicate(job: tuple[Any, dict[str, Any], bool, int], settings: Settings) -> Row:
    simulate, options, binary, replicate = job
    rng = np.random.default_rng([SEED, zlib.crc32(repr(options).encode()), binary, replicate])
    data = simulate(binary, rng, **options)
    y = (rng.logistic(data.eta) > 0).astype(float) if binary else rng.normal(data.eta)
    setting = ", ".join(f"{name} = {value:,}" for name, value in options.items())
    row = {
        "kind": KINDS[simulate],
        "setting": setting,
        "outcome": "binary" if binary else "Gaussian",
    }
    if (expected := compute_reference_inclusion(data, y, binary, rng)) is None:
        return row | {"known": False}
    start = time.process_time()
    sweeps = EXPENSIVE_MAX_SWEEPS if options == EXPENSIVE_CASE else MAX_SWEEPS
    fit = fit_quietly(
        data.X, y, random_state=rng, **settings.get_sampling_options(max_sweeps=sweeps)
    )
    seconds, estimated = time.process_time() - start, fit.posterior.by_variable["inclusion"]
    is_wrong = np.abs(estimated[data.judged] - expected).max() > MAX_INCLUSION_ERROR
    return row | {
        "known": True,
        "converged": int(fit.converged),
        "wrong": int(is_wrong),
        "misled": int(is_wrong and fit.converged),
        "seconds": seconds,
    }


def run_study(settings: Settings) -> Tables:
    """Return the table ``cells``: counts of data sets, and the median CPU seconds."""
    jobs = [
        (simulate, options, binary, replicate)
        for simulate, options in generate_cases()
        for binary in (False, True)
        for replicate in range(
            settings.get_replicate_count(
                EXPENSIVE_REPLICATES if options == EXPENSIVE_CASE else REPLICATES
            )
        )
    ]
    fits = pd.DataFrame(
        settings.map(score_replicate, jobs[:: 18 if settings.quick else 1], settings)
    )
    counts = dict.fromkeys(("known", "converged", "wrong", "misled"), "sum")
    cells = fits.groupby(["kind", "setting", "outcome"], sort=False)
    table = cells.agg(counts | {"seconds": "median"}).assign(data_sets=cells.size())
    limits = {
        "max_sweeps": MAX_SWEEPS,
        "dear_sweeps": EXPENSIVE_MAX_SWEEPS,
        "wrong": MAX_INCLUSION_ERROR,
    }
    return {"cells": table.fillna(0).reset_index().to_dict("records"), "settings": [limits]}
