"""Overheads outside the sampler, each relative to a baseline of unavoidable work."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import vsusp
from validation.benchmark.lasso import Workload
from validation.benchmark.metric import Metrics, measure_min_time, time_call
from validation.benchmark.runner import ONE_CORE, BenchmarkRunner
from validation.benchmark.tables import Tables, compare_with_target, compute_ratio, format_number
from validation.benchmark.workloads import simulate_regression
from vsusp.api.fitting import fit_design
from vsusp.data.design.build import build_design
from vsusp.model.building import parse_options
from vsusp.results.prediction.folds import map_folds

LONG_FITS = {
    "Gaussian": ("gaussian", (1000, 20_000)),
    "binary": ("binomial", (1000, 10_000)),
    "survival": ("cox", (200, 2000)),
}
GROUP_SIZES = {10: 200, 100: 50, 1000: 20, 10_000: 5}


def benchmark_overheads(bench: BenchmarkRunner) -> Tables:
    cases = [
        (
            "S2M, ten thresholds, eyedata",
            "sorting the magnitudes",
            _time_s2m,
            ["eyedata"],
            None,
            12,
        ),
        ("S2M, ten thresholds, wide", "sorting the magnitudes", _time_s2m, ["wide"], None, 12),
        ("Projection, diabetes64", "its fits", _time_projection, ["spike_slab"], None, 1.5),
        (
            "Projection, diabetes64, horseshoe",
            "its fits",
            _time_projection,
            ["horseshoe"],
            None,
            1.5,
        ),
        *((f"One core, {name}", "two cores", _time_cores, [name], 1.8, None) for name in LONG_FITS),
        *(
            (f"{groups:,} groups of {size} rows", "no groups", _time_groups, [f"{groups}"], None, 3)
            for groups, size in GROUP_SIZES.items()
        ),
        ("`vsusp fit` on prostate", "its fit", _time_command, [], None, None),
        ("`import vsusp`", "`import scipy.linalg`", _time_import, ["import vsusp"], None, 1.5),
        (
            "Importing `fit`",
            "`import scipy.linalg`",
            _time_import,
            ["from vsusp import fit"],
            None,
            None,
        ),
        (
            "Read, diagnose, report and save riboflavin",
            "its default fit",
            _time_io_and_diagnostics,
            [],
            None,
            0.5,
        ),
    ]
    rows = []
    for label, baseline_label, task, args, min_ratio, max_ratio in cases:
        key = "/".join(["overheads", TASK_KEYS[task], *args, "ours"])
        metrics = bench.measure(key, task, bench, *args)
        seconds, baseline = metrics.get("seconds"), metrics.get("base")
        rows.append(
            {"Task": label, "Seconds": metrics.get("failure") or format_number(seconds)}
            | {"Against": baseline_label, "Its seconds": format_number(baseline)}
            | compare_with_target(compute_ratio(seconds, baseline), min_ratio, max_ratio)
        )
    yield "Around the fit", rows


def _time_s2m(bench: BenchmarkRunner, name: str) -> Metrics:
    fit = vsusp.fit_horseshoe(
        *bench.load_data(name), random_state=1, **ONE_CORE, **bench.chain_lengths
    )
    draws = np.array(fit.pooled_draws(), float)
    magnitudes = np.abs(draws)
    thresholds = np.linspace(0.05, 1, 10) * np.median(magnitudes.max(axis=1))
    return {
        "seconds": measure_min_time(lambda: vsusp.s2m(draws, thresholds), 5),
        "base": measure_min_time(lambda: np.sort(magnitudes, axis=1), 5),
    }


def _time_projection(bench: BenchmarkRunner, prior: str) -> Metrics:
    options = ONE_CORE | (bench.chain_lengths if bench.quick else {})
    fit = vsusp.fit(*bench.load_data("diabetes64"), prior=prior, random_state=1, **options)
    fit.select("projection", size=1)  # so that imports are not timed
    _, refit_seconds = time_call(
        lambda: map_folds(fit, lambda *_: None, folds=5, random_state=0, n_jobs=1)
    )
    return {
        "seconds": time_call(lambda: fit.select("projection", n_jobs=1))[1],
        "base": refit_seconds,
    }


def _time_cores(bench: BenchmarkRunner, name: str) -> Metrics:
    """Time default fits on one core and on two; each takes over five seconds on one."""
    family, shape = LONG_FITS[name]
    X, y = Workload(family, None, (60, 40) if bench.quick else shape).simulate_data(1)
    lengths = bench.chain_lengths | {"thin": 1 if bench.quick else 3}
    vsusp.fit(X[:50, :30], y[:50], burnin=50, draws=10, progress=False)

    def time_fit(cores: int) -> float:
        options = {"random_state": 1, "n_jobs": cores, "progress": False, **lengths}
        return time_call(lambda: vsusp.fit(X, y, **options))[1]

    return {"seconds": time_fit(1), "base": time_fit(2), "cores": os.cpu_count()}


def _time_groups(bench: BenchmarkRunner, group_count: str) -> Metrics:
    """Time a default fit of 50 predictors, with and without a random intercept."""
    row_count = 200 if bench.quick else int(group_count) * GROUP_SIZES[int(group_count)]
    (X, y, _), rng = simulate_regression(row_count, 50, 1), np.random.default_rng(1)
    group = rng.integers(min(int(group_count), row_count // 5), size=row_count)
    y, options = y + rng.standard_normal(row_count)[group], {"random_state": 1, **ONE_CORE}
    options |= bench.chain_lengths if bench.quick else {}
    return {
        "seconds": measure_min_time(lambda: vsusp.fit(X, y, random_effects=group, **options), 2),
        "base": measure_min_time(lambda: vsusp.fit(X, y, **options), 2),
    }


def _time_command(bench: BenchmarkRunner) -> Metrics:
    file = bench.data_directory / "prostate.csv"
    command = [sys.executable, "-m", "vsusp", "fit", file, "-r", "lpsa", "--exclude=train"]
    return {
        "seconds": measure_min_time(
            lambda: subprocess.run(command, check=True, capture_output=True)
        ),
        "base": measure_min_time(lambda: vsusp.fit(file, "lpsa", exclude="train", progress=False)),
    }


def _time_import(_: BenchmarkRunner, statement: str) -> Metrics:
    def time_process(code: str) -> float:
        return measure_min_time(lambda: subprocess.run([sys.executable, "-c", code], check=True))

    return {"seconds": time_process(statement), "base": time_process("import scipy.linalg")}


def _time_io_and_diagnostics(bench: BenchmarkRunner) -> Metrics:
    options = {"random_state": 1, **ONE_CORE, **(bench.chain_lengths if bench.quick else {})}
    design, read_seconds = time_call(
        lambda: build_design(bench.data_directory / "riboflavin.csv.gz", "y")
    )
    fit, fit_seconds = time_call(lambda: fit_design(design, *parse_options(options)))
    with tempfile.TemporaryDirectory() as directory:
        timings = {
            "reading": read_seconds,
            "diagnostics": time_call(fit.diagnostics)[1],
            "report": time_call(lambda: fit.report(Path(directory, "report.html")))[1],
            "saving": time_call(lambda: fit.save(Path(directory, "fit.nc")))[1],
        }
    return {"seconds": sum(timings.values()), "base": fit_seconds, **timings}


TASK_KEYS = {
    _time_s2m: "s2m",
    _time_projection: "projection",
    _time_cores: "cores",
    _time_groups: "groups",
    _time_command: "command",
    _time_import: "start",
    _time_io_and_diagnostics: "chores",
}
"""Each task's part of its key in results/benchmark.json."""
