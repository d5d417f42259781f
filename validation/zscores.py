"""Credible sets from z-scores, against susie_rss, under LD mismatch and allele flips."""

import os
import re
import subprocess
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import vsusp
from validation.result_tables import Row, Tables
from validation.settings import Settings

SAMPLE_SIZE = 100_000
FIRST_SEED = 5000
"""The method's constants were tuned on lower seeds."""
CASES = (
    "the study's own",
    "the study's, rounded",
    "one allele flipped",
    "a panel",
    "a panel, and a flip",
)


class Region(NamedTuple):
    z: Any
    ld: Any
    causal: Any
    flipped: int | None = None


def normalize_columns(X: Any) -> Any:
    X = X - X.mean(axis=0)
    return X / np.linalg.norm(X, axis=0)


def simulate_zscores(study: Any, rng: np.random.Generator) -> tuple[Any, Any]:
    """Return z and 1 to 3 causal indices, of non-centrality 5 to 15, under the LD of ``study``."""
    causal = rng.choice(study.shape[1], rng.integers(1, 4), replace=False)
    effects = rng.uniform(5, 15, len(causal)) * rng.choice([-1, 1], len(causal))
    return study.T @ (study[:, causal] @ effects + rng.normal(size=len(study))), causal


def sample_real_region(genotypes: Any, p: int, case: str, seed: int) -> Region:
    """Half of the individuals give the study's LD, and the others are the reference panel."""
    rng = np.random.default_rng([seed, p])
    halves = np.array_split(genotypes[rng.permutation(len(genotypes))], 2)
    varying = np.flatnonzero((halves[0].std(axis=0) > 1e-6) & (halves[1].std(axis=0) > 1e-6))
    start = rng.integers(max(1, len(varying) - p))
    study, panel = (normalize_columns(half[:, varying[start : start + p]]) for half in halves)
    z, causal = simulate_zscores(study, rng)
    ld, flipped = np.corrcoef((panel if "panel" in case else study).T), None
    if "rounded" in case:
        z, ld = z.round(2), ld.round(4)
    if "flip" in case:
        flipped = int(rng.choice(np.argsort(-np.abs(z))[:10]))
        z[flipped] *= -1
    return Region(z, ld, causal, flipped)


def simulate_region(p: int, seed: int) -> Region:
    """Simulate the LD of 2,000 individuals with AR(1) variants at ρ = 0.95."""
    rng = np.random.default_rng([seed, p])
    X = np.asfortranarray(rng.normal(size=(2000, p)))
    for column in range(1, p):
        X[:, column] = 0.95 * X[:, column - 1] + np.sqrt(1 - 0.95**2) * X[:, column]
    study = normalize_columns(X)
    z, causal = simulate_zscores(study, rng)
    return Region(z, study.T @ study, causal)


def score_vsusp(region: Region, settings: Settings) -> Row:
    start, options = time.process_time(), settings.get_sampling_options(random_state=1, n_jobs=1)
    try:
        with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
            fit = vsusp.fit_zscores(region.z, region.ld, SAMPLE_SIZE, **options)
            sets = [
                [int(name[1:]) - 1 for name in credible_set.names]
                for credible_set in fit.select("credible_sets").sets
            ]
    except vsusp.DataError:
        return score_sets(region, [], False, time.process_time() - start)
    row = score_sets(region, sets, fit.converged, time.process_time() - start)
    flagged = {int(digits) - 1 for digits in re.findall(r"'x(\d+)'", " ".join(fit.notes))}
    row["others_named"] = len(flagged - {region.flipped})
    return row if region.flipped is None else row | {"flip_named": region.flipped in flagged}


def score_susie_rss(region: Region, rscript: str) -> Row:
    with tempfile.TemporaryDirectory() as directory:
        with open(path := Path(directory, "region"), "wb") as file:
            region.ld.tofile(file)
            region.z.tofile(file)
        script = Path(__file__).parent / "peers" / "susie_rss.R"
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        command = [rscript, str(script), str(SAMPLE_SIZE), str(len(region.z)), str(path)]
        process = subprocess.run(
            command, capture_output=True, text=True, check=True, env=environment
        )
    header, *sets = process.stdout.split("result")[1].split("|")
    members = [list(map(int, text.split())) for text in sets if text.strip()]
    return score_sets(region, members, header.split()[0] == "TRUE", float(header.split()[1]))


def score_sets(region: Region, sets: list[list[int]], converged: bool, seconds: float) -> Row:
    """Count true and false credible sets; a true set contains a causal variant."""
    true_count = sum(bool(np.isin(members, region.causal).any()) for members in sets)
    counts = {"effects": len(region.causal), "true": true_count, "false": len(sets) - true_count}
    return {**counts, "members": sum(map(len, sets)), "finished": converged, "seconds": seconds}


def compare_methods(regions: Any, settings: Settings, **labels: Any) -> list[Row]:
    assert settings.rscript is not None
    rows = [
        (score_vsusp(entry, settings), score_susie_rss(entry, settings.rscript))
        for entry in regions
    ]
    return [
        {**labels, "method": method, "regions": len(rows)}
        | pd.DataFrame(list(entry)).sum().astype(float).to_dict()
        for method, entry in zip(("vsusp", "susie_rss"), zip(*rows, strict=True), strict=True)
    ]


def run_study(settings: Settings) -> Tables:
    table = pd.read_csv(settings.data_directory / "n3finemapping.csv.gz")
    genotypes, accuracy, speed = table.drop(columns=["y1", "y2"]).to_numpy(float), [], []
    score_vsusp(simulate_region(50, 0), settings)  # Loads the kernels.
    for case in CASES:
        seeds = range(FIRST_SEED, FIRST_SEED + settings.get_replicate_count(30))
        regions = (
            sample_real_region(genotypes, (200, 1000)[seed % 2], case, seed) for seed in seeds
        )
        accuracy += compare_methods(regions, settings, ld=case)
    for p, region_count in {1000: 5, 10_000: 0 if settings.quick else 2}.items():
        if region_count:
            regions = (simulate_region(p, FIRST_SEED + seed) for seed in range(region_count))
            speed += compare_methods(regions, settings, variants=p)
    return {"accuracy": accuracy, "speed": speed}
