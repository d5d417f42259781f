import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import vsusp
from vsusp.cli import main


@pytest.fixture
def project_directory(tmp_path, monkeypatch):
    """The working directory, with a data.csv in which a and b are the signals."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 4)).round(3), columns=["a", "b", "noise", "007"])
    table["site"] = rng.choice(["north", "south", "west"], 60)
    table["y"] = (2 * table["a"] - 1.5 * table["b"] + 0.5 * rng.normal(size=60)).round(3)
    table.to_csv(tmp_path / "data.csv", index=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run_cli(project_directory):
    """Run `vsusp` in-process on a command line, assert its exit status, and return the result."""

    def invoke(line, *extra_arguments, status=0):
        result = CliRunner().invoke(main, [*line.split(), *extra_arguments], catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        return result

    return invoke


@pytest.fixture
def plugin_directory(tmp_path_factory, monkeypatch):
    """A directory on the PYTHONPATH of subprocesses, with the fault-injection plugins installed."""
    site = tmp_path_factory.mktemp("site")
    shutil.copy(Path(__file__).with_name("fault_plugins.py"), site)
    (dist_info := site / "cued-1.0.dist-info").mkdir()
    (dist_info / "METADATA").write_text("Metadata-Version: 2.1\nName: cued\nVersion: 1.0\n")
    (dist_info / "entry_points.txt").write_text("[vsusp]\ncued = fault_plugins\n")
    monkeypatch.setenv("PYTHONPATH", f"{site}{os.pathsep}{Path(vsusp.__file__).parents[1]}")
    monkeypatch.setenv("TEST_FOLDER", str(site))
    return site


@pytest.fixture
def run_subprocess(project_directory, plugin_directory):
    """Like `run_cli`, but in a subprocess that has the fault-injection plugins."""

    def run(line, status=0):
        arguments = [sys.executable, "-m", "vsusp", *line.split()]
        result = subprocess.run(arguments, capture_output=True, encoding="utf-8")
        assert result.returncode == status, result.stderr
        return result

    return run
