"""The plugins are named, not imported, so these tests also cover the entry point."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from vsusp.testing import backend_checks, prior_checks, selector_checks


@pytest.mark.parametrize("check", prior_checks("neg"), ids=str)
def test_prior_passes_checks(check):
    check()


@pytest.mark.parametrize("check", selector_checks("practical"), ids=str)
def test_selector_passes_checks(check):
    check()


@pytest.mark.parametrize("check", backend_checks("widest_gap"), ids=str)
def test_backend_passes_checks(check):
    check()


def test_spec_selects_expected_variables(tmp_path):
    program, spec = Path(sys.executable).with_name("vsusp"), Path(__file__).parents[1] / "spec.yaml"
    command = [program, "run", spec, "--output", tmp_path, "--json"]
    output = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    assert {"bmi", "s5"} <= set(output["selected"])
    assert "age" not in output["selected"]
