"""`vsusp fit`, `predict`, `select` and `plugins`."""

import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vsusp
from vsusp._utils.yaml_loading import coerce_scalars
from vsusp.cli.flags import parse_plugin_choice
from vsusp.data.options.data_options import DataOptions
from vsusp.model.model import Model, Sampling
from vsusp.options import get_described_fields

FAST_FLAGS = "--draws 100 --burnin 50 --chains 2 --n-jobs 1 --seed 1"
FIT_COMMAND = f"fit data.csv --response y {FAST_FLAGS}"


def test_fit_prints_selection_first_and_writes_no_files(run_cli):
    assert run_cli(FIT_COMMAND).stdout.startswith("Selected: a, b\n")
    assert os.listdir() == ["data.csv"]


def test_json_on_stdout_and_warnings_on_stderr(run_subprocess):
    pd.read_csv("data.csv").assign(same=1).to_csv("data.csv", index=False)
    result = run_subprocess(f"{FIT_COMMAND} --json --select unruly")
    assert "chatter" in result.stderr
    assert json.loads(result.stdout)["selected"] == ["a", "b"]
    assert "warning: Left out 'same': constant in the training rows." in result.stderr.splitlines()


@pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")
def test_fit_flags_match_python_options(run_cli):
    run_cli(
        f"{FIT_COMMAND} --prior horseshoe:global_scale=1e-1 "
        "--exclude 007,site --always noise --save f.nc"
    )
    fit = vsusp.fit(
        "data.csv", "y", prior={"name": "horseshoe", "global_scale": 0.1}, exclude=["007", "site"],
        always="noise", draws=100, burnin=50, chains=2, random_state=1,
    )  # fmt: skip
    np.testing.assert_array_equal(vsusp.load("f.nc").pooled_draws(), fit.pooled_draws())
    assert sorted(os.listdir()) == ["data.csv", "f.nc"]


def test_plugin_options_parse_lists_and_mappings():
    parsed = coerce_scalars(parse_plugin_choice("rule:a=1e-2,b=[1, 2], c={x y=0.5,z: true}"))
    assert parsed == {"name": "rule", "a": 0.01, "b": [1, 2], "c": {"x y": 0.5, "z": True}}


@pytest.mark.parametrize("response_flags", ["-r time -r event", "-r time,event"])
def test_fit_survival_response_with_split(run_cli, response_flags):
    table = pd.read_csv("data.csv")
    rows = np.arange(60)
    table = table.assign(time=np.exp(table.pop("y")), event=rows % 5 > 0, train=rows < 45)
    table.to_csv("data.csv", index=False)
    text = run_cli(
        f"fit data.csv {response_flags} --likelihood survival --split train {FAST_FLAGS}"
    ).stdout
    assert text.startswith("Selected: a, b\n") and "concordance" in text


def test_column_names_are_escaped_in_outputs(run_cli):
    names = {"a": "[red]größe\x1b[2J", "b": "=1+1"}
    pd.read_csv("data.csv").rename(columns=names).to_csv("data.csv", index=False)
    assert run_cli(f"{FIT_COMMAND} --report").stdout.startswith(
        "Selected: [red]größe\\x1b[2J, =1+1\n"
    )
    assert json.loads(Path("report.json").read_bytes())["selected"] == list(names.values())
    assert '"\'=1+1"' in Path("report-variables.csv").read_text(encoding="utf-8")


def test_predict_and_select_on_stored_fit(run_cli):
    run_cli(f"{FIT_COMMAND} --save fit.nc")
    fit, new_rows = vsusp.load("fit.nc"), pd.read_csv("data.csv").iloc[:3, -2::-1]
    new_rows.to_csv("new.csv", index=False, sep=";", decimal=",", encoding="utf-16")
    predict = "predict fit.nc new.csv --encoding utf-16 --decimal ,"
    printed = pd.read_csv(io.StringIO(run_cli(f"{predict} --interval 0.5").stdout))
    np.testing.assert_allclose(printed["lower"], fit.predict(new_rows, interval=0.5).lower)
    run_cli(f"{predict} --select top:count=1 --output out.csv")
    selection = fit.select("top", count=1)
    np.testing.assert_allclose(pd.read_csv("out.csv")["mean"], selection.predict(new_rows).mean)
    assert json.loads(run_cli("select fit.nc -s top:count=1 --json").stdout)["selected"] == ["a"]
    assert run_cli("select fit.nc").stdout.startswith("Selected: a, b\n")
    assert "replace an input" in run_cli(f"{predict} --output fit.nc", status=1).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit data.csv -r Y", "Did you mean 'y'.* that is --transpose"),
        ("fit data.csv -r y --prior horshoe", "Did you mean 'horseshoe'"),
        ("fit data.csv -r y --prior ridge:scal=1", "Did you mean 'scale'"),
        ("fit data.csv -r y --prior ridge:scale=[", "name:option=value"),
        ("fit data.csv -r y --prior ridge:scale", "name:option=value"),
        ("fit data.csv -r y --draws many", "--draws: .*whole number.*'many'"),
        ("fit data.csv -r y --max-sweeps 0", "--max-sweeps: "),
        ("fit data.csv -r y --always nois", "--always: .*Did you mean 'noise'"),
        ("fit data.csv -r y --missing-values west", "that is --missing drop"),
        ("fit data.csv -r y --seed -1", "seed must be"),
        ("fit data.csv -r y --prior horseshoe --select mpm", "Rules that fit"),
        ("fit data.csv -r y --save data.csv", "would replace an input"),
        ("fit data.csv -r y --save r.json --report r.html", "Two outputs"),
        ("fit data.csv -r y --report r.pdf", r"end in \.html"),
        ("fit data.csv -r y --save .", "it is a directory"),
        ("select data.csv", "not a stored fit"),
        ("run data.csv", "Expected keys with values"),
    ],
)
def test_invalid_input_prints_one_line_error(run_cli, line, message):
    result = run_cli(line, status=1)
    assert re.fullmatch(f"error: .*{message}.*\n", result.stderr) and not result.stdout


def test_plugin_traceback_requires_debug_flag(run_subprocess):
    line = f"{FIT_COMMAND} -s unruly:does=crash"
    stderr = run_subprocess(line, status=1).stderr
    assert "error: ZeroDivisionError" in stderr and "Traceback" not in stderr
    assert "Traceback" in run_subprocess(f"--debug {line}", status=1).stderr


def test_plugins_lists_failures_and_conflicts(run_subprocess, plugin_directory):
    (plugin_directory / "broken.py").write_text("1 / 0")
    (plugin_directory / "twin.py").write_text("from fault_plugins import vsusp_selectors")
    with open(plugin_directory / "cued-1.0.dist-info" / "entry_points.txt", "a") as entry_points:
        entry_points.write("broken = broken\ntwin = twin\n")
    text = run_subprocess("plugins").stdout
    assert "expected_signals=null" in text and "load cued (broken): ZeroDivisionError" in text
    assert "the selector 'unruly' is provided by cued (fault_plugins) and cued (twin)" in text
    assert json.loads(run_subprocess("plugins --json").stdout)["conflicts"][0]["name"] == "unruly"


def test_fit_help_lists_every_option(run_cli):
    text = " ".join(run_cli("fit --help").stdout.split())
    assert text.isascii()  # Printable in any console encoding.
    for cls in DataOptions, Model, Sampling:
        for field in get_described_fields(cls):
            if field.name not in ("feature_names", "random_state"):
                assert f"--{field.name.replace('_', '-')}" in text
                assert field.metadata["help"][:30] in text


def test_flag_accepts_mapping(run_cli):
    mappings = "--noise", "{scale: 1e-2}", "--missing-values", "{site: [west]}"
    run_cli(f"{FIT_COMMAND} --no-standardize --missing drop --save f.nc", *mappings)
    fit = vsusp.load("f.nc")
    assert (fit.model.noise.scale, fit.model.standardize) == (0.01, False)
    assert set(fit.design.encoder.levels["site"]) == {"north", "south"}


def test_fit_skips_optional_imports(project_directory, plugin_directory):
    arguments = [sys.executable, "-X", "importtime", "-m", "vsusp", *FIT_COMMAND.split()]
    imports = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "pandas" in loaded
    assert not loaded & {"arviz_stats", "scipy.stats", "sklearn", "matplotlib", "netCDF4"}


def test_help_skips_numpy_import():
    arguments = [sys.executable, "-X", "importtime", "-m", "vsusp", "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "predict" in result.stdout and "click" in result.stderr and "numpy" not in result.stderr


def test_sentinel_rejected_unless_in_missing_values(run_cli):
    table = pd.read_csv("data.csv")
    table.assign(a=table.a.mask(table.index < 3, -999)).to_csv("coded.csv", index=False)
    line = "fit coded.csv -r y --draws 100 --chains 1 --seed 1"
    assert "'a' has -999" in run_cli(line, status=1).stderr
    result = run_cli(f"{line} --missing-values -999 --missing drop")
    assert result.stdout.startswith("Selected: a, b") and "57 rows" in result.stdout


def test_first_line_separates_selected_and_forced_variables(run_cli):
    assert run_cli(f"{FIT_COMMAND} --always a").stdout.startswith("Selected: b (adjusted for a)\n")
