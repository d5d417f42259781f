"""Periodic checkpoints, from which a killed run can be resumed."""

import hashlib
import json
import os
import time
import zipfile
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import attrs
import numpy as np

import vsusp
from vsusp._utils.atomic import atomic_path
from vsusp.arrays import split_blocks
from vsusp.data.design.design import Design
from vsusp.engine.kernels.arguments import SweepStatistics
from vsusp.engine.problem.metric import Metric
from vsusp.engine.run.draw_buffer import DrawBuffer, SparseRows
from vsusp.engine.run.run import RunState
from vsusp.engine.run.schedule import RunSchedule
from vsusp.engine.state.chain import Chain, ChainState
from vsusp.engine.state.neighbors import NeighborGraph
from vsusp.engine.state.surrogate import GaussianProposal, QuadraticSurrogate
from vsusp.engine.state.tuning import Tuning
from vsusp.errors import OptionError, warn
from vsusp.model.model import Model, Sampling
from vsusp.priors import State
from vsusp.registry import describe_plugin

SECONDS_BETWEEN_SAVES = 5.0
MAX_SAVE_TIME_FRACTION = 0.05

_CLASSES: dict[str, Any] = {
    cls.__name__: cls
    for cls in (
        *(RunState, Chain, ChainState, State, SweepStatistics, RunSchedule, DrawBuffer, SparseRows),
        *(Tuning, NeighborGraph, QuadraticSurrogate, GaussianProposal, Metric),
    )
}


class Resumable(Protocol):
    """A `Run`, or a pool of runs with the same interface."""

    design: Design
    model: Model
    sampling: Sampling
    state: Any

    @property
    def seed(self) -> int: ...


class Checkpoint:
    """A NumPy archive of arrays, and of JSON that refers to them. Loading it executes no code."""

    def __init__(self, path: str | os.PathLike[str], run: Resumable) -> None:
        self.path = Path(path)
        self.fingerprint = _compute_fingerprint(run)
        self.next_save_time = time.monotonic() + SECONDS_BETWEEN_SAVES

    def restore_run(self, run: Resumable) -> None:
        """Load the saved state into ``run``, if the file exists and its fingerprint matches."""
        if not self.path.exists():
            return
        try:
            with np.load(self.path, allow_pickle=False) as archive:
                if archive["fingerprint"] == self.fingerprint:
                    decode = partial(_decode_object, archive)
                    run.state = json.loads(archive["state"].tobytes(), object_hook=decode)
                else:
                    warn(f"The checkpoint {self.path} is for other data or options; restarting.")
        except (zipfile.BadZipFile, KeyError, ValueError, EOFError, TypeError) as error:
            raise OptionError(
                f"{self.path} is not a checkpoint, or is damaged. Remove it or name another file."
            ) from error

    def save_if_due(self, run: Resumable) -> None:
        if time.monotonic() >= self.next_save_time:
            self.save_run(run)

    def save_run(self, run: Resumable) -> None:
        start_time = time.monotonic()
        arrays: dict[str, Any] = {}
        state = json.dumps(_encode_value(run.state, arrays)).encode()
        with atomic_path(self.path) as temporary, temporary.open("wb") as file:
            np.savez(
                file, fingerprint=self.fingerprint, state=np.frombuffer(state, np.uint8), **arrays
            )
        duration = time.monotonic() - start_time
        self.next_save_time = time.monotonic() + max(
            SECONDS_BETWEEN_SAVES, duration / MAX_SAVE_TIME_FRACTION
        )


def _compute_fingerprint(run: Resumable) -> str:
    """Hash all inputs that determine the draws. An unseeded run adopts the checkpoint's seed."""
    design, model = run.design, run.model
    seed = None if run.sampling.random_state is None else run.seed
    sampling = attrs.evolve(run.sampling, random_state=seed, n_jobs=None, progress=None)
    plugins = [
        describe_plugin(plugin) for plugin in (model.prior, model.likelihood, *model.all_components)
    ]
    options = plugins, model.noise, model.standardize
    annotations = design.variables.annotations
    labels = annotations and (annotations.names, annotations.levels)
    names = design.variables.names, labels, design.summarized_count, design.X.shape
    digest = hashlib.sha256(
        repr((vsusp.__version__, options, model.unshrunk_sd, sampling, names)).encode()
    )
    X, outcome, variables = design.X, design.outcome, design.variables
    matrix_arrays = (
        [X[rows] for rows in split_blocks(*X.shape)]
        if isinstance(X, np.ndarray)
        else [X.data, X.indices, X.indptr]
    )
    for array in (
        *matrix_arrays,
        outcome.y,
        outcome.weights,
        outcome.offset,
        variables.sizes,
        *([] if annotations is None else [annotations.values]),
        variables.always,
        *outcome.columns.values(),
        *(
            value
            for plugin in plugins
            for value in plugin.values()
            if isinstance(value, np.ndarray)
        ),
    ):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _encode_value(value: Any, arrays: dict[str, Any]) -> Any:
    """Convert ``value`` to JSON values, replacing each array with its new key in ``arrays``."""
    if isinstance(value, np.ndarray):
        arrays[key := f"array{len(arrays)}"] = value
        return {"__array__": key}
    if isinstance(value, np.random.Generator):
        return {"__generator__": value.bit_generator.state}
    if isinstance(value, DrawBuffer):
        value = value.compact_rows()
    if type(value).__name__ in _CLASSES:
        fields = (
            value._asdict() if hasattr(value, "_asdict") else attrs.asdict(value, recurse=False)
        )
        return {"__class__": type(value).__name__, **_encode_value(fields, arrays)}
    if isinstance(value, list | tuple):
        return [_encode_value(item, arrays) for item in value]
    if hasattr(value, "items"):
        return {name: _encode_value(item, arrays) for name, item in value.items()}
    return value.item() if isinstance(value, np.generic) else value


def _decode_object(arrays: Any, value: dict[str, Any]) -> Any:
    match value:
        case {"__array__": key}:
            return arrays[key]
        case {"__generator__": state}:
            rng = np.random.default_rng(0)
            rng.bit_generator.state = state
            return rng
        case {"__class__": name, **fields}:
            return _CLASSES[name](**fields)
    return value
