"""`vsusp run` and `vsusp init`."""

import hashlib
import json
import re
from pathlib import Path

import numpy as np
import pytest

import vsusp
from vsusp.cli.checks import make_placeholder_fit
from vsusp.cli.spec import Spec
from vsusp.data.design.build import build_design
from vsusp.model.building import prepare_model
from vsusp.priors import BUILT_IN

DATA = "data: {file: data.csv, response: y}\n"
FAST_SAMPLING = "sampling: {draws: 100, burnin: 50, chains: 2, n_jobs: 1}\n"
NO_REPORT = "output: {report: false}\n"


def test_run_full_analysis(run_cli, project_directory):
    (project_directory / "specs").mkdir()
    Path("specs/all.yaml").write_text(
        f"""
data: {{file: ../data.csv, response: y, exclude: [007]}}
{FAST_SAMPLING}
seed: 1
priors: [spike_slab, {{name: horseshoe, label: hs}}]
selectors: [default, savs, {{name: projection, test: ../data.csv}}]
cross_validation: 2
loo: true
groups: {{=both: [a, noise]}}
group_threshold: 0.5
output: {{folder: out}}
"""
    )
    record = json.loads(run_cli("run specs/all.yaml --json").stdout)
    assert record["selected"] == ["a", "b"]
    assert list(record["fits"]["hs"]["evaluations"]) == ["kfold", "loo"]
    assert "hs: savs" in json.dumps(record["comparison"])
    assert record["agreement"]["votes"]["a"] == 6
    assert record["groups"][0] == {"prior": "spike_slab", "group": "=both", "any": 1, "all": 0}
    output_directory = project_directory / "specs" / "out"
    assert "007" not in vsusp.load(output_directory / "hs.nc").variable_names
    assert "'=both" in (output_directory / "report-groups.csv").read_text(encoding="utf-8")
    assert (output_directory / "report.html").stat().st_size and not (
        output_directory / ".vsusp-checkpoint"
    ).exists()


def test_run_writes_plot_files(run_cli):
    output = "plots: [trace]\noutput: {report: false, save: false, plot_format: svg}"
    Path("spec.yaml").write_text(DATA + FAST_SAMPLING + output)
    run_cli("run spec.yaml")
    names = sorted(path.name for path in Path("output/plots").iterdir())
    assert names == ["spike_slab-rule-default.svg", "spike_slab-trace.svg"]
    assert not list(Path("output").glob("*.nc")) and not Path("output/report.html").exists()


def test_resolved_spec_reproduces_unseeded_run(run_cli):
    Path("spec.yaml").write_text(DATA + FAST_SAMPLING + NO_REPORT)
    first = run_cli("run spec.yaml")
    draws = vsusp.load("output/spike_slab.nc").pooled_draws()
    resolved = Path("output/resolved.yaml")
    assert hashlib.sha256(Path("data.csv").read_bytes()).hexdigest() in resolved.read_text()
    resolved.write_text(
        text := resolved.read_text().replace(f"numpy: {np.__version__}", "numpy: 1")
    )
    Path("output/spike_slab.nc").unlink()
    second = run_cli("run output/resolved.yaml")
    assert second.stdout == first.stdout and resolved.read_text() == text
    assert f"numpy {np.__version__} (was 1)" in second.stderr
    np.testing.assert_array_equal(vsusp.load("output/spike_slab.nc").pooled_draws(), draws)

    Path("data.csv").write_text(Path("data.csv").read_text().replace("north", "North"))
    assert "has changed" in run_cli("run output/resolved.yaml", status=1).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("data: {file: absent.csv, response: y}", r"data\.file: Cannot read absent\.csv"),
        ("data: {file: data.csv, response: Y}", r"data\.response: .*Did you mean 'y'"),
        ("data: {file: data.csv, response: y, always: [nois]}", r"data\.always: .*mean 'noise'"),
        (DATA + "likelihood: logistic", "line 2: likelihood: "),
        (DATA + "groups: {g: [a, sit]}", r"groups\.g: .*Did you mean 'site'"),
        (DATA + "priors: [spike_slab, ridge]\ngroups: {g: [a]}", "groups: .*group_threshold"),
        (
            DATA + "priors: [spike_slab, horseshoe]\nselectors: [s2m, mpm]",
            r"selectors\[1\]: .*savs",
        ),
        (
            DATA + "priors: [ridge, {name: spike_slab, prior_inclusion: {sit: 0.5}}]",
            r"priors\[1\]\.prior_inclusion: .*Did you mean 'site'",
        ),
        (DATA + "selectors: [{name: top, count: 9}]", r"selectors\[0\]: .*count=9"),
        (DATA + "selectors: {name: projection, test: no.csv}", r"selectors\[0\]\.test: .*no file"),
        (DATA + "selectors: {name: projection, validate: test}", "no held-out rows"),
        (DATA + "cross_validation: 61", "cross_validation: 60 rows"),
        (DATA + "plots: [tracee]", r"plots\[0\]: .*Did you mean 'trace'"),
        (DATA + "sampling: {draws: 1e13}", "memory"),
        (DATA + "output: {folder: data.csv}", "not a writable directory"),
    ],
)
def test_run_validates_spec_before_sampling(run_cli, text, message):
    Path("spec.yaml").write_text(text)
    result = run_cli("run spec.yaml", status=1)
    assert re.fullmatch(f"error: .*{message}.*\n", result.stderr) and not result.stdout
    checked = run_cli("run spec.yaml --check", status=1)
    available_memory = re.compile(r"[\d.,]+ GB is free")  # It changes with other processes.
    assert available_memory.sub("", checked.stderr) == available_memory.sub("", result.stderr)
    assert not Path("output").exists()


@pytest.mark.parametrize("prior", [each.name for each in BUILT_IN if not each.needs])
def test_placeholder_fit_capabilities_match_sampled_fit(project_directory, prior):
    sampling = {"draws": 2, "burnin": 0, "chains": 1}
    spec = Spec.from_dict(
        {"data": {"file": "", "response": "y"}, "priors": prior, "sampling": sampling}
    )
    design, model = prepare_model(build_design("data.csv", "y"), spec.models[prior])
    sampled_fit = vsusp.Fit.sample(design, model, spec.sampling)
    assert make_placeholder_fit(design, model, spec).offers == sampled_fit.offers


@pytest.mark.parametrize(
    ("spec", "data"), [("resolved.yaml", "data.csv"), ("spec.yaml", "report-variables.csv")]
)
def test_run_rejects_overwriting_input(run_cli, spec, data):
    Path("data.csv").rename(data)
    Path(spec).write_text(f"data: {{file: {data}, response: y}}\noutput: {{folder: .}}")
    assert "would replace an input" in run_cli("run", spec, status=1).stderr


def test_init_template_is_valid_when_uncommented(run_cli):
    assert "'y', is taken as the response" in run_cli("init data.csv --exclude 007").stderr
    assert "ready" in run_cli("run data.yaml --check").stdout
    assert "exists" in run_cli("init data.csv", status=1).stderr
    template = Spec.read("data.yaml")
    Path("all.yaml").write_text(
        re.sub(r"(?m)^( *)# ([a-z_]+: )", r"\1\2", Path("data.yaml").read_text())
    )
    uncommented = Spec.read("all.yaml")
    assert (uncommented.data, uncommented.sampling) == (template.data, template.sampling)
    assert uncommented.settings.loo and template.data.exclude == ("007",)


def test_init_uses_path_relative_to_output(run_cli):
    run_cli("init data.csv --response site --output specs/site.yaml")
    spec = Spec.read("specs/site.yaml")
    assert (spec.source.file, spec.likelihood.name) == ("../data.csv", "auto")


def test_example_spec_passes_check(run_cli):
    run_cli("run --check", str(Path(__file__).parents[2] / "examples" / "diabetes.yaml"))
