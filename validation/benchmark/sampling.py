"""Coefficient ESS per second: against the peers, between priors, and for other outcomes."""

import sys
from pathlib import Path
from typing import Any

import vsusp
from validation.benchmark.metric import Metrics, time_call
from validation.benchmark.runner import ONE_CORE, BenchmarkRunner
from validation.benchmark.tables import (
    Row,
    Tables,
    compare_speeds,
    format_diagnostics,
    format_number,
    format_status,
)

BLOCK, BOOM = "our block sampler", "BoomSpikeSlab"
SPEEDUP_TARGETS: dict[str, dict[str, dict[str, float | None]]] = {
    "horseshoe": {
        "prostate": {"reference": 20, "nutpie": None},
        "diabetes64": {"reference": 20, "nutpie": None},
        "eyedata": {"reference": 50, "nutpie": None},
        "tall": {BLOCK: 5},
        "wide": {"reference": 200},
        "wide, fresh seed": {"reference": 200},
        "riboflavin": {"reference": 50},
        "n3finemapping": {"reference": 20_000},
    },
    "spike_slab": {
        "prostate": {BOOM: 2, "reference": None},
        "diabetes64": {BOOM: 4, "reference": None},
        "eyedata": {BOOM: 60, "reference": None},
        "tall": {BOOM: 10},
        "wide": {BOOM: 1000, "reference": None},
        "wide, fresh seed": {BOOM: 1000},
        "riboflavin": {BOOM: 5000, "reference": None},
        "n3finemapping": {BOOM: 2000},
    },
}
"""The target for vsusp's speed divided by each peer's, by prior and data set."""
OTHER_PRIORS = ("horseshoe_plus", "regularized_horseshoe", "r2d2", "dirichlet_laplace", "ssvs")
OUTCOMES = {"colon": "logistic", "biochemists": "negative_binomial", "dlbcl": "survival"}


def benchmark_sampling(bench: BenchmarkRunner) -> Tables:
    for prior, cases in SPEEDUP_TARGETS.items():
        rows = [row for name in cases for row in _compare_with_peers(bench, prior, name)]
        yield f"`{prior}`: coefficient ESS per second", rows


def _compare_with_peers(bench: BenchmarkRunner, prior: str, name: str) -> list[Row]:
    key, rows = f"sampling/{prior}/{name}", []
    metrics = bench.measure(
        f"{key}/ours", bench.measure_vsusp, name, getattr(vsusp, f"fit_{prior}")
    )
    generic_metrics = bench.measure(
        f"{key}/ours/fit", bench.measure_vsusp, name, seed_count=1, prior=prior
    )
    for peer, target in SPEEDUP_TARGETS[prior][name].items():
        if peer == BLOCK:
            peer_metrics = bench.measure(
                f"{key}/ours/block", bench.measure_vsusp, name, _fit_block_sampler, seed_count=1
            )
        else:
            job = {"prior": prior, "likelihood": "gaussian", "scale": 1, "center": 0}
            peer_metrics = bench.measure(
                f"{key}/peers/{peer}", bench.measure_peer, peer, name, **job
            )
        rows.append(
            {
                "Data": name,
                **compare_speeds(metrics, peer, peer_metrics, target),
                "Our R-hat, global ESS": format_diagnostics(metrics),
                "Their R-hat, global ESS": format_diagnostics(peer_metrics),
                "Our seconds": format_number(metrics.get("seconds")),
                "Seconds through `fit`": format_number(generic_metrics.get("seconds")),
            }
        )
    return rows


def _fit_block_sampler(X: Any, y: Any, **options: Any) -> vsusp.Fit:
    """The model of `vsusp.fit_horseshoe` on the block sampler."""
    prior, noise = {"name": "horseshoe", "global_scale": 1.0}, vsusp.NoisePrior(1.5, 1.5)
    return vsusp.fit(X, y, prior=prior, noise=noise, standardize=False, sampler="block", **options)


def benchmark_priors(bench: BenchmarkRunner) -> Tables:
    sys.path.append(str(Path(__file__).parents[2] / "plugins_example"))
    from vsusp_example.prior import NormalExponentialGamma

    priors = {name: name for name in OTHER_PRIORS} | {"example plugin": NormalExponentialGamma()}
    rows = []
    for name in ("eyedata", "wide"):
        baseline = bench.measure(
            f"priors/{name}/horseshoe/ours", bench.measure_vsusp, name, prior="horseshoe"
        )
        for label, prior in priors.items():
            metrics = bench.measure(
                f"priors/{name}/{label}/ours", bench.measure_vsusp, name, prior=prior
            )
            comparison = compare_speeds(metrics, "horseshoe", baseline, 1 / 3)
            rows.append(
                {
                    "Data": name,
                    "Prior": label,
                    **comparison,
                    "R-hat, global ESS": format_diagnostics(metrics),
                }
            )
    yield "Other sparse priors: coefficient ESS per second", rows


def benchmark_outcomes(bench: BenchmarkRunner) -> Tables:
    convergence_rows, speed_rows = [], []
    for name, likelihood in OUTCOMES.items():
        case = {"Data": name, "Likelihood": likelihood}
        for prior, peer in (("spike_slab", "millipede"), ("horseshoe", "nutpie")):
            if peer == "millipede" and likelihood == "survival":
                continue
            key, model = f"outcomes/{name}/{prior}", {"prior": prior, "likelihood": likelihood}
            metrics = bench.measure(f"{key}/ours", bench.measure_vsusp, name, seed_count=1, **model)
            peer_metrics = bench.measure(
                f"{key}/peers/{peer}", _measure_matched_peer, bench, peer, name, model
            )
            speed_rows.append(
                {**case, "Prior": prior, **compare_speeds(metrics, peer, peer_metrics, 10)}
                | {
                    "Our R-hat, global ESS": format_diagnostics(metrics),
                    "Their R-hat, global ESS": format_diagnostics(peer_metrics),
                }
            )
        default_metrics = bench.measure(
            f"outcomes/{name}/ours/default", _measure_default_fit, bench, name, likelihood
        )
        convergence_rows.append(
            case
            | format_convergence(default_metrics)
            | {"Result": format_status(default_metrics.get("converged"))}
        )
    yield "Other outcomes: coefficient ESS per second", speed_rows
    yield "Other outcomes: convergence under the defaults", convergence_rows


def _measure_matched_peer(
    bench: BenchmarkRunner, peer: str, name: str, model: dict[str, str]
) -> Metrics:
    """Measure a peer with the global scale and centre that vsusp's defaults resolve to."""
    fit = vsusp.fit(*bench.load_data(name), burnin=0, draws=4, **ONE_CORE, **model)
    scale = fit.metadata["resolved_prior"].get("global_scale")
    center = fit.likelihood.units(fit.design.outcome).center
    return bench.measure_peer(peer, name, scale=scale, center=center, **model)


def _measure_default_fit(bench: BenchmarkRunner, name: str, likelihood: str) -> Metrics:
    X, y = bench.load_data(name)
    options = ONE_CORE | (bench.chain_lengths if bench.quick else {})
    fit, seconds = time_call(
        lambda: vsusp.fit(X, y, likelihood=likelihood, random_state=1, **options)
    )
    return {"seconds": seconds, "sweeps": fit.metadata["sweeps"], **fit.convergence}


def format_convergence(metrics: Metrics) -> Row:
    return {
        "Seconds": metrics.get("failure") or format_number(metrics.get("seconds")),
        "Sweeps a chain": format_number(metrics.get("sweeps")),
        "R-hat": f"{metrics['max_rhat']:.3f}" if metrics.get("max_rhat") else "",
        "Least ESS": format_number(metrics.get("min_ess")),
    }
