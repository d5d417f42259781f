"""Monte Carlo precision of inclusion probabilities per second, against millipede."""

import numpy as np

import vsusp
from validation.benchmark.metric import Metrics, compute_inclusion_efficiency, time_call
from validation.benchmark.runner import ONE_CORE, BenchmarkRunner
from validation.benchmark.tables import Tables, compare_speeds, format_number
from vsusp.arrays import Floats
from vsusp.priors import SpikeSlab
from vsusp.selectors import inclusion_probabilities

DATASETS = ("diabetes64", "eyedata", "wide", "riboflavin", "n3finemapping")
SIGNALS, SLAB_VARIANCE, RUNS = 5, 1.0, 6
MIN_STORED_PROBABILITY = 0.01
"""Smaller mean probabilities are not stored, and count as zero when programs are compared."""


def benchmark_inclusion(bench: BenchmarkRunner) -> Tables:
    rows = []
    for name in DATASETS:
        metrics = bench.measure(f"inclusion/{name}/ours", _measure_vsusp, bench, name)
        peer_metrics = bench.measure(
            f"inclusion/{name}/peers/millipede", _measure_millipede, bench, name
        )
        row = {"Data": name, **compare_speeds(metrics, "millipede", peer_metrics, 20)}
        if "means" in metrics and "means" in peer_metrics:
            means, peer_means = metrics["means"], peer_metrics["means"]
            max_difference = max(
                (abs(means.get(j, 0) - peer_means.get(j, 0)) for j in means | peer_means), default=0
            )
            row["Largest gap in mean probability"] = f"{max_difference:.3f}"
            row["Model sizes"] = (
                f"{format_number(metrics['size'])}, {format_number(peer_metrics['size'])}"
            )
        rows.append(row)
    yield "Inclusion probabilities: 1 ÷ (seconds × summed variance between runs)", rows


def _measure_vsusp(bench: BenchmarkRunner, name: str) -> Metrics:
    X, y = bench.load_data(name)
    prior = SpikeSlab(slab_variance=SLAB_VARIANCE, prior_inclusion=SIGNALS / X.shape[1])
    options = {"prior": prior, "standardize": False, **ONE_CORE, **bench.chain_lengths}
    runs = [
        time_call(
            lambda seed=seed: inclusion_probabilities(vsusp.fit(X, y, random_state=seed, **options))
        )
        for seed in range(RUNS)
    ]
    probabilities, seconds = zip(*runs, strict=True)
    return _summarize_runs(np.array(probabilities), float(np.median(seconds)))


def _measure_millipede(bench: BenchmarkRunner, name: str) -> Metrics:
    job = {"signals": SIGNALS, "slab_variance": SLAB_VARIANCE, "runs": RUNS}
    sweeps = sum(bench.chain_lengths.values())
    result = bench.run_peer("millipede", name, likelihood="gaussian", sweeps=sweeps, **job)
    if "inclusion" in result:
        result |= _summarize_runs(result.pop("inclusion"), result["seconds"])
    return result


def _summarize_runs(probabilities: Floats, seconds: float) -> Metrics:
    means = probabilities.mean(axis=0)
    stored_means = {
        str(j): round(means[j], 4) for j in np.flatnonzero(means > MIN_STORED_PROBABILITY)
    }
    return compute_inclusion_efficiency(probabilities, seconds) | {
        "size": means.sum(),
        "means": stored_means,
    }
