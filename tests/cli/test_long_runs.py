"""Checkpointing and resumption under SIGKILL and SIGINT, and runs on a local Dask cluster."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import vsusp

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")

SPEC = """
data: {file: data.csv, response: y}
likelihood: watched
priors: [ridge, horseshoe]
sampling: {draws: 300, burnin: 50, chains: 2, sampler: block, n_jobs: JOBS}
output: {report: false}
"""
FIT_COMMAND = (
    "fit data.csv -r y --draws 1500 --burnin 50 --chains 1 --sampler block --n-jobs 1 --json"
)


def load_draws(directory):
    """Read the draws with xarray, since this process lacks the plugin that produced them."""
    files = (f"{directory}/{prior}.nc" for prior in ("ridge", "horseshoe"))
    return [xr.load_dataset(file, group="posterior")["beta"].to_numpy() for file in files]


@pytest.fixture
def run_counting_sweeps(run_subprocess, plugin_directory, monkeypatch):
    """Run a command line, optionally raising a signal at a sweep; return stdout and sweep count."""

    def run(line, signal_name=None, signal_sweep=0):
        (log := plugin_directory / "sweeps.log").write_text("")
        monkeypatch.setenv("CUE", f"{signal_name}:{int(signal_sweep)}")
        status = {None: 0, "SIGINT": 130, "SIGKILL": -signal.SIGKILL}[signal_name]
        return run_subprocess(line, status).stdout, log.stat().st_size

    return run


def test_unseeded_run_resumes_after_sigkill(run_counting_sweeps):
    Path("spec.yaml").write_text(SPEC.replace("JOBS", "1"))
    _, total_sweeps = run_counting_sweeps("run spec.yaml --output trial")
    run_counting_sweeps("run spec.yaml", "SIGKILL", 0.85 * total_sweeps)
    assert run_counting_sweeps("run spec.yaml")[1] < 0.7 * total_sweeps
    assert not Path("output/.vsusp-checkpoint").exists()
    run_counting_sweeps("run output/resolved.yaml --output straight")
    np.testing.assert_array_equal(load_draws("output"), load_draws("straight"))


def test_output_directory_lock_rejects_concurrent_run(run_cli):
    line = "fit data.csv -r y --draws 50 --chains 1 --output out --burnin"
    first = subprocess.Popen([sys.executable, "-m", "vsusp", *line.split(), "1000000000"])
    try:
        while not Path("out/.vsusp-checkpoint/seed").exists():
            assert first.poll() is None
            time.sleep(0.05)
        assert "Another run is writing to out" in run_cli(f"{line} 50", status=1).stderr
    finally:
        first.kill()
        first.wait()
    assert "Selected: a, b" in run_cli(f"{line} 50").stdout


def test_sigint_saves_draws_and_rerun_resumes(run_counting_sweeps):
    def load_sigma2():
        return xr.load_dataset("f.nc", group="posterior")["sigma2"].to_numpy()[0]

    line = f"{FIT_COMMAND} --likelihood watched --save f.nc"
    _, total_sweeps = run_counting_sweeps(line)
    stopped = json.loads(
        run_counting_sweeps(f"{line} --cross-validate", "SIGINT", total_sweeps / 2)[0]
    )
    assert stopped["interrupted"] and not stopped["fits"]["spike_slab"]["evaluations"]
    assert 0 < len(partial_draws := load_sigma2()) < 1500
    resumed, remaining_sweeps = run_counting_sweeps(line)
    assert not json.loads(resumed)["interrupted"] and remaining_sweeps < 0.7 * total_sweeps
    assert len(load_sigma2()) == 1500 and np.array_equal(
        load_sigma2()[: len(partial_draws)], partial_draws
    )
    assert sorted(os.listdir()) == ["data.csv", "f.nc"]


def test_sigint_in_fold_stops_run_and_keeps_fit(run_counting_sweeps):
    line = f"{FIT_COMMAND} --likelihood watched:rows=30 --seed 1 --cross-validate 2"
    stopped = json.loads(run_counting_sweeps(line, "SIGINT", run_counting_sweeps(line)[1] / 4)[0])
    assert stopped["selected"][:2] == ["a", "b"]
    assert not stopped["fits"]["spike_slab"]["evaluations"]


def test_sigint_in_rule_keeps_fit_and_earlier_selections(run_subprocess):
    line = f"{FIT_COMMAND} -s mpm -s unruly:does=interrupt --save f.nc"
    stopped = json.loads(run_subprocess(line, status=130).stdout)
    assert list(stopped["fits"]["spike_slab"]["selections"]) == ["mpm"]
    assert vsusp.load("f.nc").draws.n_pooled == 1500


def test_dask_matches_serial_after_worker_failure(run_subprocess, plugin_directory, monkeypatch):
    from distributed import Client, LocalCluster

    monkeypatch.syspath_prepend(plugin_directory)
    spec = SPEC.replace("300", "100") + "seed: 1\ncross_validation: 2\n"
    settings = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", protocol="tcp", **settings) as cluster:
        Path("dask.yaml").write_text(
            spec.replace("JOBS", "2") + f"dask: {cluster.scheduler_address}"
        )
        with Client(cluster) as client:
            initial_pids = set(client.run(os.getpid).values())
            client.run(lambda: os.environ.update(CUE="SIGKILL:next"))
            parallel = run_subprocess("run dask.yaml")
            assert set(client.run(os.getpid).values()) != initial_pids
    Path("serial.yaml").write_text(spec.replace("JOBS", "1"))
    assert run_subprocess("run serial.yaml --output serial").stdout == parallel.stdout
    np.testing.assert_array_equal(load_draws("output"), load_draws("serial"))


def test_unreachable_scheduler_fails_before_sampling(run_cli):
    import dask

    short_timeout = dask.config.set({"distributed.comm.timeouts.connect": "300ms"})
    with short_timeout, socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{bound_socket.getsockname()[1]}"
        Path("spec.yaml").write_text(f"data: {{file: data.csv, response: y}}\ndask: {address}")
        assert "dask: No Dask scheduler answers" in run_cli("run spec.yaml", status=1).stderr
