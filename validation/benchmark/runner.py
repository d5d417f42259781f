"""The benchmark runner: its settings, and the stored measurements by key."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs
import numpy as np

import vsusp
from validation.benchmark import peers, workloads
from validation.benchmark.metric import (
    Metrics,
    compute_efficiency,
    compute_fit_efficiency,
    time_call,
)
from validation.provenance import get_provenance
from vsusp._utils.atomic import write_text
from vsusp._utils.json_values import to_jsonable

ONE_CORE = {"n_jobs": 1, "progress": False}
STARTUP_SECONDS = 45
"""Added to a peer's timeout for importing and compiling."""


@attrs.define(kw_only=True)
class BenchmarkRunner:
    """Measures the keys that match ``only``, and reads the others from ``results_path``."""

    data_directory: Path
    results_path: Path
    environments: Path = Path(".peers")
    only: tuple[str, ...] = ()
    budget: float = 18.0
    timeout_factor: float = 1.0
    quick: bool = False
    machine: str = ""
    commit: str | None = attrs.field(factory=lambda: get_provenance()["commit"])
    measurements: dict[str, Metrics] = attrs.field(init=False)

    @measurements.default
    def _load_measurements(self) -> dict[str, Metrics]:
        return (
            json.loads(self.results_path.read_text("utf-8")) if self.results_path.exists() else {}
        )

    def is_requested(self, key: str) -> bool:
        parts = set(key.split("/"))
        return not self.only or any(set(pattern.split("/")) <= parts for pattern in self.only)

    def measure(
        self, key: str, task: Callable[..., Metrics], *args: Any, **options: Any
    ) -> Metrics:
        """Return the metrics under ``key``; empty if they are neither requested nor stored."""
        if self.is_requested(key):
            try:
                metrics, seconds = time_call(lambda: task(*args, **options))
            except Exception as error:  # Record the failure, and continue with the next key.
                metrics, seconds = {"failure": f"{type(error).__name__}: {error}"}, 0
            print(f"{seconds:6.1f} s  {key}  {metrics.get('failure', '')}", file=sys.stderr)
            self.measurements[key] = to_jsonable(
                metrics | {"machine": self.machine, "commit": self.commit}
            )
            lines = [
                f" {json.dumps(k)}: {json.dumps(v)}" for k, v in sorted(self.measurements.items())
            ]
            write_text(self.results_path, "{\n" + ",\n".join(lines) + "\n}\n")
        return self.measurements.get(key, {})

    def load_data(self, name: str) -> tuple[Any, Any]:
        return workloads.load_dataset(self.data_directory, name)

    @property
    def chain_lengths(self) -> dict[str, int]:
        return {"burnin": 20, "draws": 40} if self.quick else {"burnin": 500, "draws": 1000}

    def measure_vsusp(
        self, name: str, fit: Callable[..., Any] = vsusp.fit, seed_count: int = 3, **options: Any
    ) -> Metrics:
        """Return the efficiency of the run of median speed, after an untimed warm-up."""
        X, y = self.load_data(name)
        fit(X, y, burnin=5, draws=10, **ONE_CORE, **options)
        options |= ONE_CORE | self.chain_lengths
        runs = [
            compute_fit_efficiency(
                *time_call(lambda seed=seed: fit(X, y, random_state=seed, **options))
            )
            for seed in range(1, 2 if self.quick else seed_count + 1)
        ]
        return sorted(runs, key=lambda run: run["speed"])[len(runs) // 2]

    def run_peer(self, peer: str, name: str, **job: Any) -> Metrics:
        X, y = self.load_data(name)
        timeout = STARTUP_SECONDS + 2 * self.budget
        return peers.run_script(
            self.environments, peer, X, np.transpose(y), timeout, budget=self.budget, **job
        )

    def measure_peer(self, peer: str, name: str, **job: Any) -> Metrics:
        """Return a peer's efficiency, on the fraction of the same run that fits ``budget``."""
        result = self.run_peer(peer, name, **job)
        if "beta" in result:
            arrays = {key: result.pop(key, None) for key in ("beta", "scale", "weights")}
            result |= compute_efficiency(seconds=result["seconds"], **arrays)
        return result
