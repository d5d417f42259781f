"""Empirical false discovery rates and credible-set coverage, against their nominal levels."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from validation.result_tables import Row, Tables, estimate_mean, estimate_proportion
from validation.settings import Settings
from validation.study import fit_quietly
from vsusp.arrays import Floats
from vsusp.study import Scenario, Simulated
from vsusp.study.error_counts import count_errors

FDR_LEVELS = (0.05, 0.1, 0.2)
SET_LEVELS = (0.9, 0.95)
SEED, REPLICATES = 7, 100
SAMPLING = {"draws": 1000, "burnin": 200, "chains": 2}
SIMULATED_DESIGNS = {
    "independent": {},
    "AR(1) 0.9": {"columns": "ar1", "rho": 0.9},
    "blocks 0.98": {"columns": "blocks", "rho": 0.98},
}


def simulate_phenotype(genotypes: Floats, rng: np.random.Generator) -> Simulated:
    """Simulate 1 to 5 normal effects at random variants, which explain 20% of the variance."""
    signal_count, p = rng.integers(1, 6), genotypes.shape[1]
    coefficients = np.zeros(p)
    coefficients[rng.choice(p, signal_count, replace=False)] = rng.standard_normal(signal_count)
    signal = genotypes @ coefficients
    y = signal + 2 * signal.std() * rng.standard_normal(len(signal))
    return Simulated(genotypes, y, coefficients)


def score_replicate(draw: Callable[[np.random.Generator], Simulated], seed: list[int]) -> Row:
    """Return the error counts at each FDR level, and whether each credible set covers a signal."""
    rng = np.random.default_rng(seed)
    data = draw(rng)
    fit = fit_quietly(data.X, data.y, random_state=rng, **SAMPLING)
    signal_names = {fit.variable_names[j] for j in np.flatnonzero(data.coefficients)}
    fdr_counts = {}
    for level in FDR_LEVELS:
        selection = fit.select("fdr", level=level)
        expected = {"expected": selection.settings["expected_rate"]}
        fdr_counts[level] = count_errors(selection.selected, data) | expected
    sets = {
        level: [
            (
                not signal_names.isdisjoint(credible_set.names),
                credible_set.probability,
                len(credible_set.names),
            )
            for credible_set in fit.select("credible_sets", level=level).sets
        ]
        for level in SET_LEVELS
    }
    return {"lists": fdr_counts, "sets": sets}


def run_study(settings: Settings) -> Tables:
    """Return the tables ``fdr`` and ``coverage``, on simulated designs and real genotypes."""
    base_scenario = {"n": 120, "p": 200, "signals": 8, "smallest": 0.2, "positions": "random"}
    designs = {
        label: Scenario(**base_scenario, **options).draw
        for label, options in SIMULATED_DESIGNS.items()
    }
    genotypes = pd.read_csv(settings.data_directory / "n3finemapping.csv.gz").drop(
        columns=["y1", "y2"]
    )
    designs["genotypes"] = partial(simulate_phenotype, genotypes.to_numpy(float))
    replicates = settings.get_replicate_count(REPLICATES)
    tables: Tables = {"fdr": [], "coverage": []}
    for index, (design, draw) in enumerate(designs.items()):
        seeds = [[SEED, index, replicate] for replicate in range(replicates)]
        results = settings.map(partial(score_replicate, draw), seeds)
        for level in FDR_LEVELS:
            fdr_counts = pd.DataFrame([result["lists"][level] for result in results])
            tables["fdr"].append(
                {"design": design, "level": level, "data_sets": replicates}
                | estimate_mean(
                    "realised", fdr_counts["swamping"] / fdr_counts["size"].clip(lower=1)
                )
                | {"expected": fdr_counts["expected"].mean(), "size": fdr_counts["size"].mean()}
            )
        for level in SET_LEVELS:
            sets = np.array(
                [credible_set for result in results for credible_set in result["sets"][level]]
            )
            tables["coverage"].append(
                {"design": design, "level": level, "sets": len(sets)}
                | estimate_proportion("coverage", sets[:, 0])
                | {"expected": sets[:, 1].mean(), "mean_size": sets[:, 2].mean()}
            )
    return tables
