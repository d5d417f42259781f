"""Each feature's CPU time at a baseline size, and at ten times the columns or the rows."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import attrs
import pandas as pd

import vsusp
from validation.benchmark.metric import Metrics, time_call
from validation.benchmark.runner import ONE_CORE, BenchmarkRunner
from validation.benchmark.tables import Tables, compute_ratio, format_number
from validation.benchmark.workloads import simulate_regression
from vsusp.data.design.build import build_design
from vsusp.plots.canvas import save_plot
from vsusp.selectors import rules_for

SIZES = {"usual": (200, 300), "columns": (200, 3000), "rows": (2000, 300)}
Task = tuple[str, Callable[[], Any]]


def benchmark_features(bench: BenchmarkRunner) -> Tables:
    for prior in ("spike_slab", "horseshoe"):
        times = {
            size: bench.measure(
                f"features/{prior}/{size}/ours", _time_features, bench, prior, *shape
            )
            for size, shape in SIZES.items()
        }
        rows = []
        for name in times["usual"]:
            baseline, *larger = seconds = [metrics.get(name) for metrics in times.values()]
            if name not in ("failure", "machine", "commit"):
                cells = {
                    f"{n:,} × {p:,}": format_number(s)
                    for (n, p), s in zip(SIZES.values(), seconds, strict=True)
                }
                slowest = None if None in larger else max(larger)
                rows.append(
                    {
                        "Feature": name,
                        **cells,
                        "Growth": format_number(compute_ratio(slowest, baseline)),
                    }
                )
        rows += [
            {"Feature": metrics["failure"]} for metrics in times.values() if "failure" in metrics
        ]
        yield (
            f"Features under `{prior}`: CPU seconds, and the larger growth at ten times the size",
            rows,
        )


def _time_features(bench: BenchmarkRunner, prior: str, n: int, p: int) -> Metrics:
    def time_tasks(n: int, p: int, lengths: dict[str, int], is_warm_up: bool = False) -> Metrics:
        with tempfile.TemporaryDirectory() as directory:
            tasks = _generate_tasks(n, p, prior, lengths, Path(directory))
            return {
                label: time_call(task, _get_cpu_seconds)[1]
                for label, task in tasks
                if not (is_warm_up and label == "Command line")
            }

    time_tasks(
        40, 20, {"burnin": 10, "draws": 30}, is_warm_up=True
    )  # so that imports are not timed
    return (
        time_tasks(n // 5, p // 10, bench.chain_lengths)
        if bench.quick
        else time_tasks(n, p, bench.chain_lengths)
    )


def _get_cpu_seconds() -> float:
    return time.process_time() + os.times().children_user + os.times().children_system


def _generate_tasks(
    n: int, p: int, prior: str, lengths: dict[str, int], directory: Path
) -> Iterator[Task]:
    """Yield (label, task). Chain lengths are fixed, so that every size has as many draws."""
    X, y, _ = simulate_regression(n, p, 31)
    table, options = pd.DataFrame(X).add_prefix("x").assign(y=y), {"random_state": 1, **lengths}
    table.to_csv(directory / "data.csv", index=False)
    table.to_parquet(directory / "data.parquet")
    fits = []
    yield "Fit", lambda: fits.append(vsusp.fit(X, y, prior=prior, **options, **ONE_CORE))

    def copy_fit() -> vsusp.Fit:
        """Copy the fit without its caches, so that the timings are independent."""
        draws = attrs.evolve(fits[0].posterior.coefficients)
        return attrs.evolve(fits[0], posterior=attrs.evolve(fits[0].posterior, coefficients=draws))

    if prior == "spike_slab":
        estimator = vsusp.sklearn.VsuspRegressor(prior, n_jobs=1, **options)
        yield "Estimator", lambda: estimator.fit(X, y)
        flags = [f"--{name}={value}" for name, value in lengths.items()]
        command = [
            Path(sys.executable).with_name("vsusp"),
            "fit",
            directory / "data.csv",
            "-r",
            "y",
        ]
        command += ["--seed=1", "--n-jobs=1", *flags]
        yield "Command line", lambda: subprocess.run(command, check=True, capture_output=True)
        yield "Read CSV", lambda: build_design(directory / "data.csv", "y")
        yield "Read Parquet", lambda: build_design(directory / "data.parquet", "y")
    for rule in rules_for(fits[0]):
        # Refits dominate cross-validated projection, which overheads.py times separately.
        rule_options = {"validate": "posterior"} if rule == "projection" else {}
        if rule != "lasso_cv" or prior == "spike_slab":
            yield (
                f"Rule `{rule}`",
                lambda rule=rule, rule_options=rule_options: copy_fit().select(
                    rule, **rule_options
                ),
            )
    yield "Summary", lambda: copy_fit().summary()
    yield "Table", lambda: copy_fit().to_frame()
    yield "Diagnostics", lambda: copy_fit().diagnostics()
    yield "Prediction", lambda: copy_fit().predict(X)
    yield "Leave-one-out", lambda: copy_fit().loo()
    yield "Plot", lambda: save_plot(directory / "plot.png", lambda ax: copy_fit().plot(ax=ax))
    yield "Report", lambda: copy_fit().report(directory / "report.html")
    yield "Save", lambda: copy_fit().save(directory / "fit.nc")
    yield "Load", lambda: vsusp.load(directory / "fit.nc")
