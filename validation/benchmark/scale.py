"""Large and difficult fits, each in a new process to isolate its peak memory."""

import re
import signal
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import attrs
import numpy as np

import vsusp
from validation.benchmark.metric import Metrics, measure_min_time, time_call
from validation.benchmark.runner import ONE_CORE, BenchmarkRunner
from validation.benchmark.sampling import format_convergence
from validation.benchmark.tables import (
    Tables,
    compare_with_target,
    compute_ratio,
    format_number,
    format_status,
)
from validation.benchmark.workloads import load_dataset, simulate_regression


@attrs.frozen
class Case:
    """A fit to convergence, interrupted by SIGINT after ``timeout`` seconds."""

    label: str
    n: int
    p: int
    timeout: float
    kind: str = "chain"
    prior: str | None = "spike_slab"
    signals: int = 10


WARM_UP = {"burnin": 2, "draws": 4, "chains": 1}
CASES = {
    "p10k": Case("1,000 × 10,000", 1000, 10_000, 20),
    "p100k": Case("1,000 × 100,000", 1000, 100_000, 120),
    "p10k_default": Case("1,000 × 10,000, no prior named", 1000, 10_000, 20, prior=None),
    "p100k_default": Case("1,000 × 100,000, no prior named", 1000, 100_000, 120, prior=None),
    "p100k_horseshoe": Case("1,000 × 100,000, horseshoe", 1000, 100_000, 90, prior="horseshoe"),
    "genotypes": Case("1,000 × 30,000, int8 genotypes", 1000, 30_000, 30, "genotypes"),
    "n5k": Case("5,000 × 200", 5000, 200, 10),
    "n1m": Case("1,000,000 × 200", 1_000_000, 200, 30),
    "wheat": Case("wheat, 599 × 1,279", 599, 1279, 20, "wheat"),
    "signals": Case("1,000 × 2,000, 200 signals", 1000, 2000, 20, signals=200),
    "blocks": Case("500 × 2,000, blocks at 0.99", 500, 2000, 20, "blocks"),
}


def benchmark_scale(bench: BenchmarkRunner) -> Tables:
    runs = {
        name: bench.measure(f"scale/{name}/ours", _measure_in_subprocess, bench, case)
        for name, case in CASES.items()
    }
    rows = [
        {
            "Fit": CASES[name].label,
            **format_convergence(run),
            "Converged": format_status(run.get("converged", False if run.get("stopped") else None))
            + (", at the time limit" if run.get("stopped") else ""),
            "Signals found, false": run.get("found", ""),
            "Peak MB": format_number(run.get("peak")),
            "X, MB": format_number(run.get("size")),
            "Sweep, ms": format_number(compute_ratio(run.get("sweep"), 1e-3)),
            "Sweep ÷ streaming X": format_number(
                compute_ratio(run.get("sweep"), run.get("stream"))
            ),
        }
        for name, run in runs.items()
    ]
    yield "Large and hard fits, under `spike_slab` unless stated", rows

    def get_converged_seconds(name: str) -> float | None:
        return runs[name]["seconds"] if runs[name].get("converged") else None

    wide, tall, short = runs["p100k"], runs["n1m"], runs["n5k"]
    horseshoe = runs["p100k_horseshoe"]
    baseline_seconds = (
        tall["gram"] + short["seconds"] if "gram" in tall and "seconds" in short else None
    )
    ratios = [
        ("1,000 × 100,000, seconds to converge", "the aim", get_converged_seconds("p100k"), 120, 1),
        ("The same, horseshoe", "the aim", get_converged_seconds("p100k_horseshoe"), 300, 1),
        (
            "The same, no prior named",
            "`spike_slab`",
            get_converged_seconds("p100k_default"),
            get_converged_seconds("p100k"),
            2,
        ),
        ("Its peak MB", "`spike_slab`", runs["p100k_default"].get("peak"), wide.get("peak"), 2),
        (
            "1,000 × 100,000, seconds",
            "1,000 × 10,000",
            get_converged_seconds("p100k"),
            get_converged_seconds("p10k"),
            10,
        ),
        ("1,000 × 100,000, peak MB", "X", wide.get("peak"), wide.get("size"), 2.5),
        ("The same, horseshoe", "X", horseshoe.get("peak"), horseshoe.get("size"), 2.5),
        (
            "1,000,000 × 200, seconds",
            "X'X, and the 5,000 × 200 fit",
            get_converged_seconds("n1m"),
            baseline_seconds,
            None,
        ),
        ("1,000,000 × 200, a sweep", "5,000 × 200", tall.get("sweep"), short.get("sweep"), 1),
    ]
    rows = [
        {
            "Quantity": label,
            "Ours": format_number(value),
            "Against": baseline_label,
            "Its figure": format_number(baseline),
        }
        | compare_with_target(compute_ratio(value, baseline), max_ratio=max_ratio)
        for label, baseline_label, value, baseline, max_ratio in ratios
    ]
    yield "Scaling", rows


def _measure_in_subprocess(bench: BenchmarkRunner, case: Case) -> Metrics:
    case = attrs.evolve(case, timeout=case.timeout * bench.timeout_factor)
    if bench.quick:
        case = attrs.evolve(case, n=min(case.n, 300), p=min(case.p, 400), timeout=0.7)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measure_case, case, bench.data_directory).result()


def _measure_case(case: Case, directory: Path) -> Metrics:
    warnings.simplefilter("ignore", vsusp.VsuspWarning)
    options = {"prior": case.prior, "random_state": 1, **ONE_CORE}
    for shape in ((30, 20), (20, 5000)):
        vsusp.fit(
            *simulate_regression(*shape, 0, case.kind.replace("wheat", "chain"))[:2],
            **WARM_UP,
            **options,
        )
    if case.kind == "wheat":
        (X, y), signals = load_dataset(directory, "wheat"), None
    else:
        X, y, signals = simulate_regression(case.n, case.p, 7, case.kind, case.signals)
    metrics = {"size": X.nbytes / 1e6, "stream": measure_min_time(_make_streaming_pass(X))}
    if len(X) > X.shape[1]:
        metrics["gram"] = time_call(lambda: X.T @ X)[1]

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.setitimer(signal.ITIMER_REAL, case.timeout)
    try:
        fit, seconds = time_call(lambda: vsusp.fit(X, y, **options))
    except KeyboardInterrupt:
        failure = f"no draws in {case.timeout:g} s"
        return metrics | {"failure": failure, "stopped": True, "peak": _get_peak_memory()}
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    metadata = fit.metadata
    metrics |= {
        "seconds": seconds,
        "sweeps": metadata["sweeps"],
        "stopped": metadata["interrupted"],
    }
    metrics |= {
        **fit.convergence,
        "sweep": metadata["seconds"] / metadata["sweeps"] / metadata["chains"],
    }
    if signals is not None:
        is_signal = np.isin(fit.select().selected, signals)
        metrics["found"] = f"{is_signal.sum()} of {len(signals)}, {(~is_signal).sum()}"
    return metrics | {"peak": _get_peak_memory()}


def _make_streaming_pass(X: Any) -> Any:
    """Return a function that reads X once, as a baseline for memory bandwidth."""
    if X.dtype != float:
        return X.max
    ones = np.ones(X.shape[1])
    return lambda: X @ ones


def _get_peak_memory() -> float:
    """Peak resident memory in MB (Linux). ``getrusage`` would include the parent's memory."""
    return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6
