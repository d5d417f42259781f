import copy
import subprocess
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from validation.__main__ import DOCS, main
from validation.calibration import (
    Cell,
    calibrate_cell,
    compute_randomized_rank,
    compute_uniformity_p_value,
)
from validation.catalogue import STUDIES
from validation.genes import compute_reselection_rate
from validation.page import render_page
from validation.provenance import get_provenance
from validation.result_tables import RESULTS, load_tables
from validation.settings import Settings
from vsusp.study import Scenario


@pytest.fixture(scope="module")
def results():
    return {name: load_tables(RESULTS / f"{name}.json") for name in STUDIES}


def test_page_matches_stored_results(results):
    assert render_page(results) == (DOCS / "validation.md").read_text(encoding="utf-8")


def test_page_reports_calibration_failure(results):
    failing_results = copy.deepcopy(results)
    failing_results["calibration"]["cells"][0]["passes"] = False
    assert (
        render_page(failing_results).count("**fails**")
        == render_page(results).count("**fails**") + 1
    )


def test_quick_run_writes_to_build_directory(tmp_path, monkeypatch, results):
    monkeypatch.chdir(tmp_path)
    invocation = CliRunner().invoke(
        main, [".", "--quick", "--only", "pilot"], catch_exceptions=False
    )
    assert invocation.exit_code == 0
    output_directory = tmp_path / "build" / "validation"
    assert load_tables(output_directory / "pilot.json")["settings"][0]["replicates"] == 2
    assert load_tables(output_directory / "pilot.json")["made_by"] == [get_provenance()]
    assert load_tables(RESULTS / "pilot.json") == results["pilot"]
    page = (output_directory / "validation.md").read_text(encoding="utf-8")
    images = list(output_directory.rglob("*.png"))
    assert len(images) == page.count("![")
    assert all(image.relative_to(output_directory).as_posix() in page for image in images)


def test_provenance_records_commit_and_uncommitted_changes(tmp_path):
    def run_git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        return subprocess.check_output(
            ["git", "-C", tmp_path, *identity, *arguments], text=True
        ).strip()

    run_git("init", "-q")
    assert get_provenance(tmp_path) == {"commit": None}
    run_git("commit", "--allow-empty", "-m", "Add a rule")
    clean = {"commit": run_git("rev-parse", "HEAD"), "subject": "Add a rule", "modified": False}
    (tmp_path / "validation" / "results").mkdir(parents=True)
    (tmp_path / "validation" / "results" / "pilot.json").touch()
    assert get_provenance(tmp_path) == clean
    (tmp_path / "validation" / "study.py").touch()
    assert get_provenance(tmp_path) == clean | {"modified": True}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "DATA_DIRECTORY"),
        ([".", "--only", "accuracy"], "needs --rscript"),
        ([".", "--only", "notebook"], "prostate.csv"),
        (["--cached", "--only", "pilot"], "runs no study"),
    ],
)
def test_cli_rejects_invalid_arguments(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    invocation = CliRunner().invoke(main, arguments)
    assert invocation.exit_code == 2 and message in invocation.output


@pytest.mark.parametrize(
    ("shift", "sd", "is_uniform"), [(0, 1, True), (0.3, 1, False), (0, 0.7, False)]
)
def test_rank_uniformity_detects_location_and_scale_errors(shift, sd, is_uniform):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((20, 2000))
    values[1:] = shift + sd * values[1:]
    values *= rng.random(values.shape) < 0.6  # ties, as under a spike
    assert (compute_uniformity_p_value(compute_randomized_rank(values, rng)) > 0.001) == is_uniform


def test_calibration_detects_doubled_weights(monkeypatch):
    monkeypatch.setattr(Cell, "replicates", 15)
    cell = Cell("horseshoe", "logistic", "tall", "rows counted twice")
    assert calibrate_cell(cell, Settings(Path()))["p"] < 0.001


def test_reselection_rate_matches_pair_count():
    # The folds select {a, b}, {a} and {a, c}: 6 of 10 (selection, other fold) pairs match.
    assert compute_reselection_rate([1, 1 / 3, 1 / 3], 3) == pytest.approx(0.6)
    assert compute_reselection_rate([], 3) is None


def test_pilot_scenario_alternating_signs_and_unit_variance():
    scenario = Scenario(n=30, p=4, signals=2, signs="alternating", standardized=True)
    data = scenario.draw(np.random.default_rng(0))
    assert data.coefficients.tolist() == [1, -1, 0, 0]
    np.testing.assert_allclose(data.X.std(axis=0, ddof=1), 1)
