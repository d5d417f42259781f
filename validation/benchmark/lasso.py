"""A converged default fit with its selection, against ten-fold cv.glmnet."""

from typing import Any

import attrs
import numpy as np

import vsusp
from validation.benchmark import peers
from validation.benchmark.metric import Metrics, time_call
from validation.benchmark.runner import ONE_CORE, BenchmarkRunner
from validation.benchmark.tables import Tables, compare_with_target, compute_ratio, format_number
from validation.benchmark.workloads import simulate_regression
from validation.glmnet import LASSO, run_cv_glmnet
from validation.real_data import DATASETS
from vsusp.arrays import Floats
from vsusp.data.design.build import build_design
from vsusp.data.options.data_options import DataOptions

SEEDS = {"tuned": 1, "fresh": 2718}
EFFECTS = np.linspace(0.2, 0.8, 8)


@attrs.frozen
class Workload:
    """A data set and its speed target.

    Attributes:
        family: glmnet's name for the response family.
        max_ratio: The target for vsusp's time divided by glmnet's.
        shape: (n, p) of simulated data; None for the public data set of this name.
    """

    family: str
    max_ratio: float | None
    shape: tuple[int, int] | None = None

    def simulate_data(self, seed: int) -> tuple[Floats, Floats]:
        assert self.shape is not None
        X, _, signal_indices = simulate_regression(*self.shape, seed, signals=len(EFFECTS))
        rng = np.random.default_rng([seed, 1])
        eta = X[:, signal_indices] @ (EFFECTS * rng.choice([-1, 1], len(EFFECTS)))
        if self.family == "cox":
            event_time, censoring_time = rng.exponential(np.exp(-eta)), rng.exponential(2, len(X))
            return X, np.column_stack(
                [np.minimum(event_time, censoring_time), event_time < censoring_time]
            )
        samplers = {
            "gaussian": lambda: rng.normal(eta),
            "binomial": lambda: rng.logistic(eta) > 0,
            "poisson": lambda: rng.poisson(np.exp(eta)),
        }
        return X, samplers[self.family]().astype(float)


WORKLOADS = {
    "Gaussian": Workload("gaussian", 0.5, (2000, 2000)),
    "mice": Workload("gaussian", 0.5),
    "binary": Workload("binomial", 0.5, (2000, 2000)),
    "binary, tall": Workload("binomial", 0.5, (20_000, 50)),
    "binary, very tall": Workload("binomial", 0.5, (200_000, 50)),
    "counts": Workload("poisson", 1, (5000, 50)),
    "survival": Workload("cox", 0.5, (5000, 50)),
    "binary, small": Workload("binomial", 1.5, (1000, 50)),
    "leukemia": Workload("binomial", 10),
}


def benchmark_lasso(bench: BenchmarkRunner) -> Tables:
    rows = []
    for name, workload in WORKLOADS.items():
        for label, seed in SEEDS.items():
            key, job = f"lasso/{name}/{label}", (bench, name, seed)
            metrics = bench.measure(f"{key}/ours", _measure_vsusp, *job)
            peer_metrics = bench.measure(f"{key}/peers/glmnet", _measure_glmnet, *job)
            rows.append(
                {
                    "Workload": name,
                    "Size": metrics.get("size", ""),
                    "Seed": label,
                    "Ours": metrics.get("failure") or format_number(metrics.get("seconds")),
                    "Converged": {True: "yes", False: "**no**"}.get(metrics.get("converged"), ""),
                    "cv.glmnet": peer_metrics.get("failure")
                    or format_number(peer_metrics.get("seconds")),
                }
                | compare_with_target(
                    compute_ratio(metrics.get("seconds"), peer_metrics.get("seconds")),
                    max_ratio=workload.max_ratio,
                )
            )
    yield "The default fit and its selection, against `cv.glmnet`: seconds", rows


def load_workload(bench: BenchmarkRunner, name: str, seed: int) -> tuple[Floats, Floats]:
    workload = WORKLOADS[name]
    if workload.shape is None:
        table, y = DATASETS[name].load(bench.data_directory)
        table = table.drop(columns="sex", errors="ignore")  # mice: keep only the markers
        X = build_design(table, np.sqrt(np.arange(len(y))), DataOptions(keep_rows=True)).X
        X = np.ascontiguousarray(X, float)
    else:
        X, y = workload.simulate_data(seed)
    return (X[:200, :30], y[:200]) if bench.quick else (X, y)


def _measure_vsusp(bench: BenchmarkRunner, name: str, seed: int) -> Metrics:
    def fit_and_select(X: Floats, y: Floats, **options: Any) -> vsusp.Fit:
        likelihood = "poisson" if WORKLOADS[name].family == "poisson" else "auto"
        fit = vsusp.fit(X, y, likelihood=likelihood, random_state=seed, **ONE_CORE, **options)
        fit.select()
        return fit

    X, y = load_workload(bench, name, seed)
    fit_and_select(X[:100, :60], y[:100], burnin=50, draws=10)  # so that imports are not timed
    fit, seconds = time_call(
        lambda: fit_and_select(X, y, **(bench.chain_lengths if bench.quick else {}))
    )
    size = f"{len(X):,} × {X.shape[1]:,}"
    return {"seconds": seconds, "size": size, "sweeps": fit.metadata["sweeps"], **fit.convergence}


def _measure_glmnet(bench: BenchmarkRunner, name: str, seed: int) -> Metrics:
    X, y = load_workload(bench, name, seed)
    rscript = peers.install_environment(bench.environments, "glmnet") / "bin" / "Rscript"
    training_mask = np.ones((1, len(X)), bool)
    fits = run_cv_glmnet(str(rscript), X, y, WORKLOADS[name].family, training_mask, (LASSO,))
    return {"seconds": fits.seconds.item(), "version": fits.version}
