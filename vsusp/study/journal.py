"""An append-only JSON Lines journal of results, from which an interrupted study resumes."""

import inspect
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import filelock
import joblib

from vsusp import __version__
from vsusp._utils.json_values import to_jsonable
from vsusp.errors import OptionError
from vsusp.registry import get_plugin_options
from vsusp.study.error_counts import Row
from vsusp.study.methods import ExternalMethod, Method
from vsusp.study.scenarios import Scenario


def hash_scenario(scenario: Scenario) -> str:
    options = get_plugin_options(scenario)
    predictors = options.pop("X")
    return joblib.hash((to_jsonable(options), predictors and predictors.values))


def hash_method(method: Method) -> str:
    """Hash the package version, the method's options and the source of its implementations."""
    sources = []
    for code in [
        item
        for owner in method.implementations
        for item in (owner, inspect.getmodule(owner) or owner)
    ]:
        with suppress(OSError, TypeError):  # An interactively defined class has no source file.
            sources.append(inspect.getsource(code))
    definition: Any = method
    if isinstance(method, ExternalMethod):
        bound = method.function if isinstance(method.function, partial) else partial(print)
        definition = (
            getattr(method.implementations[0], "__qualname__", method),
            bound.args,
            bound.keywords,
        )
    return joblib.hash((__version__, to_jsonable(definition), sources))


@attrs.define
class Journal:
    """Rows by key, appended to ``path`` as they arrive. With no path they are only in memory."""

    path: Path | None
    rows: dict[str, Row | None] = attrs.field(factory=dict)

    def append(self, rows: Mapping[str, Row | None]) -> None:
        self.rows |= rows
        if self.path is not None:
            with self.path.open("a", encoding="utf-8") as file:
                file.write("\n" + json.dumps(rows))


@contextmanager
def open_journal(directory: Path | None) -> Iterator[Journal]:
    """Open the journal in ``directory`` under an exclusive lock, and delete it on success."""
    if directory is None:
        yield Journal(None)
        return
    directory.mkdir(parents=True, exist_ok=True)
    path, lock_path = directory / ".unfinished.jsonl", directory / ".unfinished.lock"
    try:
        lock = filelock.FileLock(lock_path).acquire(blocking=False)
    except filelock.Timeout:
        raise OptionError(
            f"Another study is writing to {directory}. Wait for it to end, or choose another "
            "output."
        ) from None
    with lock:
        journal = Journal(path)
        for line in path.read_text(encoding="utf-8").splitlines() if path.exists() else ():
            with suppress(ValueError):  # A run that was killed may have written half a line.
                journal.rows |= json.loads(line)
        yield journal
        path.unlink(missing_ok=True)
    lock_path.unlink(missing_ok=True)
