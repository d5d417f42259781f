"""The default selection under model misspecification, and with few predictors."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

import vsusp
from validation.accuracy import SUSIE, select_susie
from validation.result_tables import Row, Tables, estimate_mean, estimate_proportion
from validation.settings import Settings
from validation.study import fit_quietly, load_grid
from vsusp.arrays import Floats
from vsusp.study import Scenario, Simulated
from vsusp.study.error_counts import count_errors

FILES = ("wheat.csv.gz", "mice.csv.gz", "n3finemapping.csv.gz", "eyedata.csv")
SEED, REPLICATES = 2028, 60
MAX_SWEEPS = 8000
OUTLIER_FRACTIONS = (0.0, 0.01, 0.03, 0.05)
CLEAN_SCENARIO = Scenario(n=200, p=500, columns="ar1", rho=0.5, signals=8, smallest=0.2, largest=1)
SMALL_TABLES = ((6, 0.185), (6, 0.3), (2, 0.185), (2, 0.3), (0, 1.0))
"""The number of effects among ten candidates, and their magnitude."""
TREATMENT_EFFECT = 0.5
BASELINE_MODEL = {"prior": "spike_slab", "likelihood": "gaussian"}


def compare_with_susie(settings: Settings) -> Tables:
    """Return the tables ``truths`` and ``cells``. Requires R."""
    assert settings.rscript is not None
    grid = load_grid("wrong_model", settings).adding(
        {SUSIE: partial(select_susie, settings.rscript)}
    )
    results = vsusp.study.run(grid, n_jobs=settings.jobs)
    return {"truths": results.by("truth"), "cells": results.cells}


def _score_outliers(replicate: int, settings: Settings) -> list[Row]:
    """Count errors with each of `OUTLIER_FRACTIONS` of the responses shifted by 10 to 30 sds."""
    rng, rows = np.random.default_rng([SEED, 0, replicate]), []
    data = CLEAN_SCENARIO.draw(rng)
    shifts = data.y.std() * rng.uniform(10, 30, len(data.y)) * rng.choice([-1, 1], len(data.y))
    for fraction in OUTLIER_FRACTIONS:
        y = data.y + shifts * (np.arange(len(shifts)) < fraction * len(shifts))
        rows.append({"share": fraction, **_count_errors_by_model(data, y, replicate, settings)})
    return rows


def _score_small_tables(replicate: int, settings: Settings) -> list[Row]:
    rows = []
    for index, (signals, magnitude) in enumerate(SMALL_TABLES):
        scenario = Scenario(n=200, p=10, signals=signals, smallest=magnitude, largest=magnitude)
        data = scenario.draw(np.random.default_rng([SEED, 1, index, replicate]))
        rows.append(
            {
                "signals": signals,
                "size": magnitude,
                **_count_errors_by_model(data, data.y, replicate, settings),
            }
        )
    return rows


def _count_errors_by_model(data: Simulated, y: Floats, seed: int, settings: Settings) -> Row:
    errors, options = {}, settings.get_sampling_options(random_state=seed, max_sweeps=MAX_SWEEPS)
    for name, model in {"default": {}, "textbook": BASELINE_MODEL}.items():
        counts = count_errors(fit_quietly(data.X, y, **model, **options).select().selected, data)
        errors[name] = counts["masking"] + counts["swamping"]
    return errors


def _score_treatment(replicate: int, settings: Settings) -> list[Row]:
    """Seven of 70 columns are confounders: strong for the treatment, weak for the response."""
    rng, rows = np.random.default_rng([SEED, 2, replicate]), []
    X = rng.standard_normal((200, 70))
    dose = 0.6 * X[:, :7].sum(axis=1) + rng.standard_normal(len(X))
    table = pd.DataFrame(X).add_prefix("x").assign(dose=dose)
    y = rng.normal(TREATMENT_EFFECT * dose + 0.1 * X[:, :7].sum(axis=1) + X[:, 7:10] @ [1, -1, 1])
    for option in ("always", "treatment"):
        fit = fit_quietly(
            table, y, **settings.get_sampling_options(random_state=replicate), **{option: "dose"}
        )
        draws = fit.pooled_draws()[:, fit.feature_names.index("dose")] - TREATMENT_EFFECT
        lower, upper = np.quantile(draws, [0.025, 0.975])
        rows.append({"option": option, "covers": lower < 0 < upper, "bias": draws.mean()})
    return rows


def run_robustness_studies(settings: Settings) -> Tables:
    """Return the tables ``gross_errors``, ``small_tables`` and ``treatment``."""

    def run_grouped(
        task: Callable[..., list[Row]], replicates: int, *keys: str
    ) -> list[tuple[Row, pd.DataFrame]]:
        results = settings.map(task, range(settings.get_replicate_count(replicates)), settings)
        table = pd.DataFrame([row for rows in results for row in rows])
        return [
            ({**dict(zip(keys, labels, strict=True)), "data_sets": len(rows)}, rows)
            for labels, rows in table.groupby(list(keys), sort=False)
        ]

    def summarize_errors(task: Callable[..., list[Row]], replicates: int, *keys: str) -> list[Row]:
        return [
            labels
            | estimate_mean("default", rows["default"])
            | estimate_mean("textbook", rows["textbook"])
            for labels, rows in run_grouped(task, replicates, *keys)
        ]

    return {
        "gross_errors": summarize_errors(_score_outliers, REPLICATES, "share"),
        "small_tables": summarize_errors(_score_small_tables, 3 * REPLICATES, "signals", "size"),
        "treatment": [
            labels
            | estimate_proportion("coverage", rows["covers"])
            | estimate_mean("bias", rows["bias"])
            for labels, rows in run_grouped(_score_treatment, 3 * REPLICATES, "option")
        ],
    }
