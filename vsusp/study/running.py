"""Run a grid's methods on its data sets."""

import logging
import os
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import joblib
from rich.console import Console
from rich.progress import track

from vsusp._utils.json_values import to_strict_json
from vsusp.errors import VsuspWarning, format_names
from vsusp.options import build_from_options, job_count
from vsusp.study.error_counts import Row, count_errors
from vsusp.study.grid import Case, Grid, prefix_errors
from vsusp.study.journal import hash_method, hash_scenario, open_journal
from vsusp.study.methods import BuiltinMethod, FitCache, Method, warm_up_sampler
from vsusp.study.results import Results


def run(
    grid: Grid | Mapping[str, Any] | str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    n_jobs: int = -1,
    progress: bool | None = None,
) -> Results:
    """Run a simulation study.

    Args:
        grid: A `Grid`, a mapping of its options, or the path of a YAML file.
        output: A directory for the tables and the figure. With one, the same call resumes an
            interrupted study.
        n_jobs: The number of data sets run in parallel by joblib. It affects only the timings.
        progress: Whether to show a progress bar; by default, on a terminal.
    """
    job_count.check("n_jobs", n_jobs)
    if not isinstance(grid, Grid):
        grid = (
            build_from_options(Grid, grid, "a grid")
            if isinstance(grid, Mapping)
            else Grid.read(grid)
        )
    methods = grid.checked_methods()
    cases = list(grid.cases())
    min_correlation = grid.least_correlation
    method_hashes = {label: hash_method(method) for label, method in methods.items()}
    scenario_hashes = {id(cell): hash_scenario(cell) for cell in grid.cells.values()}

    def make_key(case: Case, label: str) -> str:
        return (
            f"{case.seed} {min_correlation} {scenario_hashes[id(case.scenario)]} {label} "
            f"{method_hashes[label]}"
        )

    directory = None if output is None else Path(output)
    with open_journal(directory) as journal:
        tasks = []
        # Order by replicate, so that an invalid cell fails early.
        for case in sorted(cases, key=lambda case: case.replicate):
            requested = {
                make_key(case, label): (label, method) for label, method in methods.items()
            }
            if pending := {
                name: item for name, item in requested.items() if name not in journal.rows
            }:
                tasks.append(joblib.delayed(_run_case)(case, pending, min_correlation))
        if n_done := len(cases) - len(tasks):
            logging.getLogger("vsusp").info(
                f"Resuming after {n_done:,} of {len(cases):,} data sets."
            )
        if any(isinstance(method, BuiltinMethod) for method in methods.values()):
            warm_up_sampler()  # Otherwise every worker would compile it at once.
        show_progress = sys.stderr.isatty() if progress is None else progress
        bar_options: Any = {
            "console": Console(stderr=True),
            "transient": True,
            "disable": not show_progress,
        }
        # Warning filters are process-wide, so worker threads would reset each other's.
        with warnings.catch_warnings(action="ignore", category=VsuspWarning):
            finished = joblib.Parallel(n_jobs, return_as="generator_unordered")(tasks)
            for rows in track(finished, "Data sets", len(tasks), **bar_options):
                journal.append(rows)

        records = [
            {"method": label, **case.labels, "replicate": case.replicate, "data_set": index, **row}
            for index, case in enumerate(cases)
            for label in methods
            if (row := journal.rows[make_key(case, label)]) is not None
        ]
        results = Results(records, tuple(grid.factors), min_correlation)
        if directory is not None:
            results.write(directory)
    return results


def _run_case(
    case: Case, methods: Mapping[str, tuple[str, Method]], min_correlation: float
) -> dict[str, Row | None]:
    """Simulate one data set and count each method's errors, under the keys of ``methods``."""
    cell = f" of {format_names(case.labels.values())}" if case.labels else ""
    data, fit_cache, rows = case.draw(), FitCache(), dict[str, Row | None]()
    for key, (label, method) in methods.items():
        with prefix_errors(f"The method {label!r}, on replicate {case.replicate}{cell}"):
            result = method.run(data, fit_cache)
        if result is not None:
            counts = count_errors(result.pop("selected"), data, min_correlation)
            result = to_strict_json({"null": not case.scenario.signals, **counts, **result})
        rows[key] = result
    return rows
