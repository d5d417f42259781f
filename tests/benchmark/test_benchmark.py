import numpy as np
import pytest
from scipy.signal import lfilter

from validation.benchmark import tables
from validation.benchmark.metric import compute_efficiency, compute_inclusion_efficiency
from validation.benchmark.runner import BenchmarkRunner
from validation.benchmark.workloads import simulate_regression


def test_efficiency_uses_weighted_harmonic_mean_of_top_50_ess():
    noise = np.random.default_rng(0).standard_normal((4, 4000, 60))
    # AR(1) with unit variance and an integrated autocorrelation time of 9.
    autocorrelated = lfilter([0.6], [1, -0.8], noise, axis=1)
    beta = np.dstack(
        [2 * noise[..., :25], autocorrelated[..., 25:50], 0.9 * autocorrelated[..., 50:]]
    )
    metrics = compute_efficiency(beta, seconds=2)
    assert metrics["speed"] == pytest.approx(16_000 * (4 + 1) / (4 + 9) / 2, rel=0.05)
    assert metrics["rhat"] < 1.02


def test_efficiency_matches_kish_ess_with_importance_weights():
    rng = np.random.default_rng(1)
    metrics = compute_efficiency(
        rng.normal(size=(4, 4000, 5)), 1, weights=rng.exponential(size=(4, 4000))
    )
    assert metrics["speed"] == pytest.approx(16_000 / 2, rel=0.1)


def test_efficiency_flags_high_rhat_and_ignores_constant_coefficients():
    beta = np.zeros((4, 200, 3))
    beta[..., 0] = np.random.default_rng(2).normal(size=(4, 200)) + 3 * np.arange(4)[:, None]
    metrics = compute_efficiency(beta, 1)
    assert metrics["speed"] < 10
    assert tables.format_speed(metrics | {"share": 0.25}).endswith("\\* (25%)")


def test_inclusion_efficiency_matches_formula():
    runs = np.array([[0.1, 0.5], [0.3, 0.9]])
    assert compute_inclusion_efficiency(runs, 2)["speed"] == pytest.approx(1 / (2 * (0.02 + 0.08)))


@pytest.mark.parametrize(
    ("ratio", "limits", "expected"),
    [
        (20, {"min_ratio": 20}, "met"),
        (19.9, {"min_ratio": 20}, "**missed**"),
        (1.4, {"max_ratio": 1.5}, "met"),
        (1.6, {"max_ratio": 1.5}, "**missed**"),
        (None, {"min_ratio": 2}, "not measured"),
        (3, {}, ""),
    ],
)
def test_target_comparison_status(ratio, limits, expected):
    assert tables.compare_with_target(ratio, **limits)["Result"] == expected


def test_splice_tables_replaces_only_marked_section():
    page = tables.splice_tables("before\n", "old") + "after\n"
    table = tables.format_table("T", [{"a": "1\\*"}, {"b": "x|y"}])
    assert table.splitlines()[-2:] == ["| 1\\* |  |", "|  | x\\|y |"]
    assert tables.splice_tables(page, table) == page.replace("old", table)


def test_runner_repeats_only_requested_measurements(tmp_path):
    def measure_speeds(value, *only):
        bench = BenchmarkRunner(
            data_directory=tmp_path, results_path=tmp_path / "results.json", only=only
        )
        keys = ("a/wide/ours", "a/wide/peers", "b/wide/ours")
        return [bench.measure(key, dict, speed=value).get("speed") for key in keys]

    assert measure_speeds(1, "a") == [1, 1, None]
    assert measure_speeds(2, "a/ours") == [2, 1, None]
    assert measure_speeds(3) == [3, 3, 3]


@pytest.mark.parametrize(("kind", "expected"), [("chain", 0.5), ("blocks", 0.99), ("genotypes", 0)])
def test_simulate_regression_adjacent_column_correlation(kind, expected):
    X, _, _ = simulate_regression(12_000, 20, 0, kind)
    assert np.corrcoef(X[:, 3], X[:, 4])[0, 1] == pytest.approx(expected, abs=0.03 * (1 - expected))
