"""Execute a spec: fit, select, evaluate and write the outputs."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import attrs

from vsusp._utils.yaml_loading import SpecError
from vsusp.api.fit import Fit
from vsusp.api.fitting import fit_design
from vsusp.cli.checkpoints import CheckpointDirectory
from vsusp.cli.checks import validate_spec
from vsusp.cli.findings import RunResults
from vsusp.cli.outputs import OutputPaths
from vsusp.cli.spec import Spec, attach_source_line
from vsusp.data.design.design import Design
from vsusp.evaluation import Evaluation
from vsusp.report.analysis import Analysis
from vsusp.selectors.selection import Selection

_log = logging.getLogger("vsusp")
_CONNECT_TIMEOUT_SECONDS = 10


def run_spec(spec: Spec, outputs: OutputPaths) -> tuple[RunResults, list[Path]]:
    """Validate and execute ``spec``, and return its results and the paths written.

    After Ctrl-C, the results use the draws so far, and the checkpoints are retained.
    """
    spec, design = validate_spec(spec, outputs)
    checkpoints = outputs.checkpoints
    with (
        attach_source_line(spec.path, spec.document),
        use_dask_cluster(spec.settings.dask),
        checkpoints.lock(),
    ):
        if spec.settings.seed is None:
            settings = attrs.evolve(spec.settings, seed=checkpoints.load_or_create_seed())
            spec = attrs.evolve(spec, settings=settings)
        results = _run_analyses(spec, design, checkpoints)
        written = outputs.write(spec, results)
        if not results.interrupted:
            checkpoints.remove()
    return results, written


@contextmanager
def use_dask_cluster(address: str | None) -> Iterator[None]:
    """Route joblib tasks to the Dask scheduler at ``address``; None changes nothing."""
    if address is None:
        yield
        return
    import joblib

    try:
        import dask
        from distributed import Client
    except ImportError:
        raise SpecError(("dask",), "Install Dask first: pip install 'dask[distributed]'.") from None
    dask_timeout = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    timeout = min(_CONNECT_TIMEOUT_SECONDS, dask_timeout)
    try:
        client = Client(address, timeout=timeout)
    except (OSError, ValueError) as error:
        raise SpecError(("dask",), f"No Dask scheduler answers at {address!r}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=timeout)
        except TimeoutError:
            raise SpecError(("dask",), f"The scheduler at {address!r} has no workers.") from None
        with joblib.parallel_config(backend="dask"):
            yield


def _run_analyses(spec: Spec, design: Design, checkpoints: CheckpointDirectory) -> RunResults:
    sampling = attrs.evolve(spec.sampling, random_state=spec.settings.seed)
    analyses: list[Analysis] = []
    interrupted = False
    try:
        for label, model in spec.models.items():
            if len(spec.models) > 1:
                _log.info("Fitting %s.", label)
            fit = fit_design(design, model, sampling, checkpoint=checkpoints.get_path(label))
            # Filled incrementally, so that Ctrl-C loses only the current step.
            selections: dict[str, Selection] = {}
            evaluations: dict[str, Evaluation] = {}
            analyses.append(Analysis(fit, selections, evaluations, label))
            selections.update((name, fit.select(rule)) for name, rule in spec.selectors.items())
            if interrupted := bool(fit.metadata.get("interrupted")):
                break
            evaluations.update(_run_evaluations(spec, fit))
    except KeyboardInterrupt:
        if not analyses:
            raise
        interrupted = True
    settings = spec.settings
    return RunResults(analyses, spec.groups, settings.group_threshold, settings.seed, interrupted)


def _run_evaluations(spec: Spec, fit: Fit) -> Iterator[tuple[str, Evaluation]]:
    """Yield the requested evaluations, starting with those that also score the rules."""
    settings, rules = spec.settings, spec.selectors
    if fold_count := settings.cross_validation:
        _log.info("Cross-validating in %d folds.", fold_count)
        yield "kfold", fit.cross_validate(rules, fold_count, settings.seed, spec.sampling.n_jobs)
    if fit.design is not None and fit.design.held_out is not None:
        yield "test", fit.evaluate(rules=rules)
    if settings.loo:
        yield "loo", fit.loo()
