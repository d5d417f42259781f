import json

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import vsusp
from vsusp.cli import main
from vsusp.results.prediction.risks import compute_wilson_interval
from vsusp.study import Grid, Simulated, run
from vsusp.study.error_counts import count_errors, summarize_errors

GRID = """
seed: 1
replicates: 2
scenario: {n: 60, p: 10, signals: 2, smallest: 2, largest: 3, noise: 5e-1}
factors: {signals: {two: {}, no: {signals: 0}}}
methods: {default: {}, three: {rule: {name: projection, size: 3}}}
sampling: {draws: 100, burnin: 100, chains: 2, prior: spike_slab}
"""
SMALL_GRID = {
    "seed": 1,
    "replicates": 4,
    "scenario": {"n": 30, "p": 6, "signals": 2, "smallest": 0.1},
}


def run_study_cli(directory, text, *extra_arguments):
    (directory / "grid.yaml").write_text(text)
    return CliRunner().invoke(
        main, ["study", str(directory / "grid.yaml"), "--jobs", "1", *extra_arguments]
    )


def select_top_marginal(data):
    return np.argsort(-np.abs(data.X.T @ data.y))[:2]


def strip_timings(results):
    return [{**record, "seconds": 0} for record in results.records]


def test_study_cli_runs_grid(tmp_path):
    result = run_study_cli(tmp_path, GRID, "--json")
    default, three = json.loads(result.stdout)["overall"]
    assert (default["errors"], default["empty"]) == (0, 1)
    assert [three[key] for key in ("swamping", "masking", "fdp", "empty")] == [1, 0, 1 / 3, 0]
    directory = tmp_path / "grid-results"
    written = {"overall.csv", "cells.csv", "records.csv", "study.json", "study.png"}
    assert {path.name for path in directory.iterdir()} == written
    assert list(pd.read_csv(directory / "cells.csv")["signals"]) == ["two", "two", "no", "no"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("projection", "projecton", "'three': Unknown selector 'projecton'. Did you mean"),
        ("rule:", "rulle:", "Did you mean 'rule'"),
        ("signals: 0", "signal: 0", "The cell 'no': Unknown option 'signal'"),
        ("replicates", "replicate", "Did you mean 'replicates'"),
        ("default: {}", "default: mpm", "A method is a mapping"),
        ("default: {}", "default: {told: kinship}", "No cell has 'kinship'"),
        ("default: {}", "bad: {prior: horseshoe, rule: fdr}", "'bad', on replicate 0 of 'two'"),
        ("{signals: {two", "{size: {two", "Rename the factor 'size'"),
        ("{two: {}, no: {signals: 0}}", "[2, 0]", "needs levels"),
        ("n: 60", "X: absent.csv", "absent.csv"),
    ],
)
def test_study_cli_reports_invalid_grid(old, new, message, tmp_path):
    result = run_study_cli(tmp_path, GRID.replace(old, new))
    assert result.exit_code == 1 and message in result.stderr


def test_predictor_file_is_relative_to_grid(tmp_path):
    X = np.random.default_rng(0).normal(size=(60, 10))
    pd.DataFrame(X).add_prefix("g").assign(height=X[:, 0]).to_csv(tmp_path / "x.csv", index=False)
    text = GRID.replace("n: 60, p: 10", "X: {file: x.csv, exclude: height}")
    assert "correlates with none at 0.8" in run_study_cli(tmp_path, text).stdout
    assert next(Grid.read(tmp_path / "grid.yaml").cases()).draw().X.shape == (60, 10)


def test_interrupted_study_resumes_with_identical_results(tmp_path):
    seeds = []

    def interrupt_third_call(data):
        seeds.append(data.seed)
        if len(seeds) == 3:
            raise KeyboardInterrupt
        return select_top_marginal(data)

    grid = SMALL_GRID | {"methods": {"mine": interrupt_third_call}}
    with pytest.raises(KeyboardInterrupt):
        run(grid, tmp_path, n_jobs=1)
    with (tmp_path / ".unfinished.jsonl").open("a") as journal:
        journal.write('\n{"half a li')
    resumed = run(grid, tmp_path, n_jobs=1)
    assert len(seeds) == 5
    assert strip_timings(resumed) == strip_timings(
        run(SMALL_GRID | {"methods": {"mine": select_top_marginal}}, n_jobs=1)
    )


@pytest.mark.parametrize("changed", ["rule", "scenario"])
def test_resume_discards_results_of_changed_grid(changed, tmp_path):
    def make_grid(size, p, other_method):
        methods = {"top": {"rule": {"name": "projection", "size": size}}, "other": other_method}
        scenario = SMALL_GRID["scenario"] | {"p": p, "signals": p}
        return SMALL_GRID | {"scenario": scenario, "methods": methods, "sampling": {"draws": 20}}

    selections = iter([[0], [0], [99]])
    with pytest.raises(vsusp.PluginError, match=r"'other', on replicate 2: .* column indices"):
        run(make_grid(1, 6, lambda data: next(selections)), tmp_path, n_jobs=1)
    size, p = (2, 6) if changed == "rule" else (1, 7)
    records = run(make_grid(size, p, lambda data: None), tmp_path, n_jobs=1).records
    assert [record["masking"] for record in records] == [p - size] * 4


def test_results_are_independent_of_workers_and_other_cells():
    distributed = pytest.importorskip("distributed")
    grid = SMALL_GRID | {"methods": {"default": {}}, "sampling": {"draws": 20, "burnin": 20}}
    one_cell = run(grid | {"factors": {"noise": {"low": {}}}}, n_jobs=1)
    cluster = {"processes": False, "n_workers": 2, "threads_per_worker": 1}
    with (
        distributed.Client(dashboard_address=None, **cluster),
        joblib.parallel_config(backend="dask"),
    ):
        two_cells = run(grid | {"factors": {"noise": {"low": {}, "high": {"noise": 3}}}})
    assert strip_timings(two_cells)[:4] == strip_timings(one_cell)


def test_error_ratio_uses_common_replicates():
    methods = {"none": lambda data: [], "one": lambda data: [0] if data.seed % 2 else None}
    results = run(SMALL_GRID | {"replicates": 10, "methods": methods}, n_jobs=1)
    assert results.against("none") == [{"method": "one", "ratio": 0.5, "ratio_se": 0}]


def test_study_labels_are_escaped(tmp_path):
    label = r"=$\broken{$"
    run(
        SMALL_GRID | {"factors": {label: {label: {}}}, "methods": {label: select_top_marginal}},
        tmp_path,
        n_jobs=1,
    )
    assert pd.read_csv(tmp_path / "overall.csv")["method"][0] == f"'{label}"


@pytest.mark.parametrize("successes", [0, 7, 20])
def test_wilson_interval_matches_scipy(successes):
    expected = stats.binomtest(successes, 20).proportion_ci(method="wilson")
    assert compute_wilson_interval(successes / 20, 20) == pytest.approx(expected, abs=1e-4)


def test_error_counts():
    X = np.random.default_rng(0).normal(size=(500, 4))
    X[:, 2] = 0.5 * X[:, 2] - X[:, 1]
    data = Simulated(X, X[:, 0], np.array([1, -1, 0, 0]))
    summary = summarize_errors(
        [count_errors(selected, data) for selected in ([0, 2], [], [0, 1], [0, 1])]
    )
    assert [summary[key] for key in ("errors", "masking", "fdp", "exact")] == [1, 0.75, 0.125, 0.5]
    assert count_errors([2, 3], data, 0.8) == {"masking": 1, "swamping": 1, "size": 2}
    assert count_errors([2, 3], data, 0.95) == {"masking": 2, "swamping": 2, "size": 2}
    assert count_errors([], data, 0.8) == {"masking": 2, "swamping": 0, "size": 0}


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ({"rule": "fdr", "level": 0.1}, "belongs to the rule: write rule: {name: fdr, level"),
        ({"selector": "fdr"}, "Did you mean 'rule'"),
        ({"rule": "widest_gap"}, "must be installed as a plugin"),
    ],
)
def test_invalid_method_error_suggests_correct_form(method, message):
    with pytest.raises(vsusp.OptionError, match=message):
        run(SMALL_GRID | {"methods": {"mine": method}}, n_jobs=1)


def test_method_exception_names_method():
    with pytest.raises(ZeroDivisionError, match="The method 'mine', on replicate 0"):
        run(SMALL_GRID | {"methods": {"mine": lambda data: 1 / 0}}, n_jobs=1)
