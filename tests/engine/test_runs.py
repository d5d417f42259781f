"""Reproducibility, stopping rules, extension of runs and checkpoints."""

import os
import signal
import subprocess
import sys
from typing import ClassVar

import attrs
import joblib
import numpy as np
import pytest

import vsusp
from vsusp.data.design.build import build_design
from vsusp.engine.run.checkpoint import Checkpoint
from vsusp.engine.run.run import Run
from vsusp.model.building import parse_options, prepare_model
from vsusp.priors import Horseshoe

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")
SHORT_RUN = {"draws": 150, "burnin": 60, "random_state": 7}


def start_single_batch_run(X, y, **options):
    """Start a run in which each task is one batch of sweeps, regardless of machine speed."""
    model, sampling = parse_options(options)
    run = Run.from_design(*prepare_model(build_design(X, y), model), sampling)
    return attrs.evolve(run, seconds_per_task=0)


def assert_same_draws(first, second):
    np.testing.assert_array_equal(first.coefficient_draws, second.coefficient_draws)
    np.testing.assert_array_equal(first.sigma2_draws, second.sigma2_draws)
    np.testing.assert_equal(first.posterior.by_variable, second.posterior.by_variable)


@attrs.frozen(kw_only=True)
class CallbackHorseshoe(Horseshoe):
    """A horseshoe prior that calls ``callback`` after ``update_count`` updates."""

    pending_callbacks: ClassVar[list] = []

    def update(self, *arguments):
        if self.pending_callbacks and (callback := self.pending_callbacks.pop()):
            callback()
        return super().update(*arguments)

    @classmethod
    def schedule_callback(cls, update_count, callback):
        cls.pending_callbacks[:] = [callback] + [None] * update_count
        return cls()


@pytest.mark.parametrize("prior", ["spike_slab", "horseshoe", "ridge"])
def test_draws_independent_of_n_jobs(wide_data, prior):
    global_rng_state = np.random.get_state()[1].copy()  # noqa: NPY002
    serial = vsusp.fit(*wide_data, prior=prior, n_jobs=1, **SHORT_RUN)
    assert_same_draws(serial, vsusp.fit(*wide_data, prior=prior, n_jobs=3, **SHORT_RUN))
    np.testing.assert_array_equal(global_rng_state, np.random.get_state()[1])  # noqa: NPY002
    assert not np.array_equal(*serial.sigma2_draws[:2])


def test_process_backend_matches_serial_draws(wide_data):
    serial = vsusp.fit(*wide_data, prior="horseshoe", n_jobs=1, **SHORT_RUN)
    with joblib.parallel_config(backend="loky", max_nbytes=1000):
        assert_same_draws(serial, vsusp.fit(*wide_data, prior="horseshoe", n_jobs=2, **SHORT_RUN))


@pytest.mark.parametrize("likelihood", ["gaussian", "student_t"])
def test_draws_independent_of_task_length(wide_data, likelihood):
    options = {"prior": "spike_slab", "likelihood": likelihood, **SHORT_RUN}
    assert_same_draws(
        vsusp.fit(*wide_data, **options),
        vsusp.Fit.of_run(start_single_batch_run(*wide_data, **options).run_to_completion()),
    )


def test_multithreaded_matrix_passes_match_serial_draws():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 15_000))
    y, options = 3 * X[:, -1] + rng.normal(size=150), {"draws": 10, "burnin": 30, "random_state": 1}
    serial = vsusp.fit(X, y, n_jobs=1, **options)
    assert_same_draws(serial, vsusp.fit(X, y, n_jobs=2, **options))
    assert serial.coefficients[-1] == pytest.approx(3, abs=0.4)


def test_recorded_seed_reproduces_unseeded_fit(correlated_data):
    first = vsusp.fit(*correlated_data, draws=20, burnin=10)
    second = vsusp.fit(*correlated_data, draws=20, burnin=10, random_state=first.metadata["seed"])
    assert_same_draws(first, second)


def test_default_draws_samples_until_converged(correlated_data):
    fit = vsusp.fit(*correlated_data, prior="horseshoe", chains=1, sampler="block", random_state=1)
    assert fit.converged and fit.metadata["convergence"]["min_ess"] >= 400
    assert fit.metadata["thin"] > 1
    assert fit.coefficient_draws.shape in {(1, count, 16) for count in (750, 1000)}
    fitted = fit.intercept_draws + fit.coefficient_draws @ correlated_data[0].mean(axis=0)
    standardized = (fitted - correlated_data[1].mean()) / np.sqrt(fit.sigma2_draws / 40)
    assert standardized.std() == pytest.approx(1, abs=0.1)  # thinning keeps parameters aligned


def test_max_sweeps_stops_run_with_warning(wide_data):
    with pytest.warns(vsusp.ConvergenceWarning, match="Raise `max_sweeps`"):
        fit = vsusp.fit(*wide_data, prior="horseshoe", chains=1, max_sweeps=2500, random_state=1)
    assert not fit.converged
    assert 1250 < fit.metadata["sweeps"] - 200 <= 2500


def test_run_stops_at_first_passed_convergence_check():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 5))
    metadata = vsusp.fit(
        X, X[:, 0] + rng.normal(size=200), prior="spike_slab", random_state=1
    ).metadata
    assert (metadata["burnin"], metadata["draws"], metadata["convergence"]["converged"]) == (
        200,
        500,
        True,
    )


@pytest.mark.parametrize("draws", [1, 30])
def test_short_run_warns_with_remedy(correlated_data, draws):
    with pytest.warns(vsusp.ConvergenceWarning, match="Raise `draws`"):
        assert not vsusp.fit(
            *correlated_data, draws=draws, burnin=0, chains=1, random_state=1
        ).converged


@pytest.mark.parametrize("prior", ["spike_slab", "horseshoe"])
def test_extend_preserves_draws_and_original_fit(wide_data, prior):
    fit = vsusp.fit(*wide_data, prior=prior, **SHORT_RUN)
    extended = fit.extend(50)
    assert extended.coefficient_draws.shape[1] == 200
    np.testing.assert_array_equal(extended.coefficient_draws[:, :150], fit.coefficient_draws)
    assert_same_draws(extended, fit.extend(50))


def test_extend_without_count_runs_until_converged(correlated_data):
    fit = vsusp.fit(*correlated_data, draws=20, burnin=50, random_state=1)
    assert not fit.converged and fit.extend().converged


def test_sigint_keeps_completed_draws(wide_data):
    prior = CallbackHorseshoe.schedule_callback(100, lambda: os.kill(os.getpid(), signal.SIGINT))
    with pytest.warns(vsusp.VsuspWarning, match="interrupted") as records:
        fit = vsusp.Fit.judged(
            start_single_batch_run(
                *wide_data, prior=prior, draws=5000, burnin=20, random_state=1
            ).run_to_completion()
        )
    assert "Resume the run" in str(records[-1].message)
    draw_count = fit.metadata["draws"]
    assert 0 < draw_count < 5000 and fit.coefficient_draws.shape == (4, draw_count, 300)
    assert_same_draws(
        fit, vsusp.fit(*wide_data, prior="horseshoe", draws=draw_count, burnin=20, random_state=1)
    )
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("likelihood", ["gaussian", "student_t"])
@pytest.mark.parametrize("sweeps", [10, 200])
def test_checkpoint_resume_matches_uninterrupted_run(wide_data, sweeps, likelihood, tmp_path):
    options = {**SHORT_RUN, "draws": 300, "n_jobs": 1, "likelihood": likelihood, "background": True}
    run = start_single_batch_run(*wide_data, prior=CallbackHorseshoe(), **options)
    path = tmp_path / "run.checkpoint"

    def save_and_exit(run):
        if run.state.plan.done > sweeps:
            Checkpoint(path, run).save_run(run)
            sys.exit()

    with pytest.raises(SystemExit):
        run.run_to_completion(save_and_exit)
    resumed = vsusp.fit(
        *wide_data,
        prior=CallbackHorseshoe.schedule_callback(10_000, None),
        checkpoint=path,
        **options,
    )
    remaining_count = len(CallbackHorseshoe.pending_callbacks)
    assert_same_draws(
        resumed,
        vsusp.fit(*wide_data, prior=CallbackHorseshoe.schedule_callback(10_000, None), **options),
    )
    assert remaining_count > len(
        CallbackHorseshoe.pending_callbacks
    )  # the resumed run made fewer updates


def test_checkpoint_for_different_data_not_resumed(wide_data, tmp_path):
    (X, y), path = wide_data, tmp_path / "run.checkpoint"
    vsusp.fit(X, y, checkpoint=path, **SHORT_RUN)
    with pytest.warns(vsusp.VsuspWarning, match="other data or options"):
        assert_same_draws(
            vsusp.fit(X, -y, checkpoint=path, **SHORT_RUN), vsusp.fit(X, -y, **SHORT_RUN)
        )


def test_non_checkpoint_file_not_overwritten(wide_data, tmp_path):
    (path := tmp_path / "data.csv").write_text("a,b\n1,2\n")
    with pytest.raises(vsusp.OptionError, match="not a checkpoint"):
        vsusp.fit(*wide_data, checkpoint=path, **SHORT_RUN)
    assert path.read_text() == "a,b\n1,2\n"


def test_oversized_run_rejected_with_memory_estimate(wide_data):
    with pytest.raises(vsusp.TooLargeError, match=r"needs about [\d,.]+ GB.*fewer `draws`"):
        vsusp.fit(*wide_data, prior="horseshoe", draws=10**10)


def test_progress_written_to_stderr_only_when_enabled(correlated_data, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    vsusp.fit(*correlated_data, **SHORT_RUN)
    capsys.readouterr()  # the first fit may print a compilation notice
    vsusp.fit(*correlated_data, **SHORT_RUN)
    assert capsys.readouterr() == ("", "")
    vsusp.fit(*correlated_data, progress=True, **SHORT_RUN)
    captured = capsys.readouterr()
    assert not captured.out and "Sampling" in captured.err


def test_import_loads_no_heavy_dependencies():
    heavy_modules = {
        "numba",
        "pandas",
        "matplotlib",
        "sklearn",
        "arviz_stats",
        "scipy.stats",
        "netCDF4",
    }
    code = "import sys, vsusp; vsusp.fit; import vsusp.builtin; print(*sys.modules)"
    process = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not heavy_modules & set(process.stdout.split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chians": 2}, "Did you mean 'chains'"),
        ({"seed": 2}, "Did you mean 'random_state'"),
        ({"wieghts": 2}, "Did you mean 'weights'"),
        ({"draws": 0}, "draws must be a whole number"),
        ({"prior": "horsehoe"}, "Did you mean 'horseshoe'"),
        ({"prior": {"name": "horseshoe", "global_scael": 1}}, "Did you mean 'global_scale'"),
        ({"prior": Horseshoe(global_scale=1), "expected_signals": 2}, "give only one"),
        ({"expected_signals": 16}, "less than the 16 variables"),
        ({"prior": "ridge", "sampler": "fast"}, "cannot run the prior 'ridge'"),
        ({"prior": {"name": "spike_slab", "prior_inclusion": {"x99": 0.5}}}, "names 'x99'"),
    ],
)
def test_invalid_option_named_in_error(correlated_data, options, message):
    with pytest.raises(vsusp.OptionError, match=message):
        vsusp.fit(*correlated_data, **options)
