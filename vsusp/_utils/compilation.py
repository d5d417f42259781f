"""numba JIT decorators and cache invalidation. Import only from lazily loaded modules."""

import annotationlib
import contextlib
import functools
import hashlib
import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, get_args

import numba
import numpy as np
from numba.core import event
from numba.extending import is_jitted, register_jitable

from vsusp._utils.metropolis import accept_proposal

# No fastmath: under it, freshly compiled code rounds differently from the same code loaded from
# the cache, and a seed would give different draws on a machine's first run.
_MATH_OPTIONS: dict[str, Any] = {"error_model": "numpy"}
_ALLOCATING_OPTIONS = {
    **_MATH_OPTIONS,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": True,
}
# `_nrt` is private API, and the only switch for reference counting. With counting on, the sweeps
# took 5.5 (spike-and-slab) and 3.8 (horseshoe) times the CPU time at n = 200, p = 1,000.
_HELPER_OPTIONS = {**_ALLOCATING_OPTIONS, "_nrt": False}

jit_allocating: Callable[[Any], Any] = numba.njit(**_ALLOCATING_OPTIONS)
"""Compile a helper that allocates. An array that it returned to a `jit_helper` would leak."""
jit_helper: Callable[[Any], Any] = numba.njit(**_HELPER_OPTIONS)
"""Compile a non-allocating helper of a kernel, without reference counting of its arguments."""
jit_inline: Callable[[Any], Any] = numba.njit(**_HELPER_OPTIONS, forceinline=True)
"""Like `jit_helper`, with forced inlining."""

# Its own module does not import numba, so that Python callers do not load it.
register_jitable(**_HELPER_OPTIONS, forceinline=True)(accept_proposal)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, releasing the GIL and caching on disk.

    numba checks only the source file of a cached function. It also names the cache files after the
    function's ``__qualname__``, so a digest of all dependencies is appended to that. The digest is
    computed on the first call, when helpers defined below the kernel exist too. The result is a
    Python function, which compiled code cannot call.
    """
    name = function.__qualname__

    @functools.cache
    def create_dispatcher() -> Any:
        options = {"nogil": True, **_MATH_OPTIONS}
        # The line number is in numba's file names too: this makes those of a moved kernel stale.
        digest = _compute_digest(function, options, function.__code__.co_firstlineno)
        function.__qualname__ = f"{name}.{digest}"
        try:
            dispatcher = numba.njit(function, cache=True, **options)
        except RuntimeError:  # neither the install nor the home directory is writable
            return numba.njit(function, **options)
        # Under NUMBA_DISABLE_JIT, the result is the Python function.
        if is_jitted(dispatcher) and (directory := dispatcher.stats.cache_path):
            _remove_stale_cache_files(Path(directory), function, name)
        return dispatcher

    @functools.wraps(function)
    def call_kernel(*args: Any, **kwargs: Any) -> Any:
        return create_dispatcher()(*args, **kwargs)

    return call_kernel


def _remove_stale_cache_files(directory: Path, function: Any, name: str) -> None:
    """Delete this interpreter's files for other digests of kernel ``name``, or removed kernels."""
    stem = Path(function.__code__.co_filename).stem
    functions = [
        value for value in function.__globals__.values() if isinstance(value, FunctionType)
    ]
    siblings = {value.__qualname__ for value in functions} - {name}
    current = (f"{stem}.{function.__qualname__}-", *(f"{stem}.{other}." for other in siblings))
    tag = f"py{sys.version_info.major}{sys.version_info.minor}{getattr(sys, 'abiflags', '')}"
    for path in directory.glob(f"{stem}.*.{tag}.*nb[ic]"):
        if not path.name.startswith(current):
            with contextlib.suppress(OSError):  # another process deleted it, or has it open
                path.unlink()


def _compute_digest(function: Any, *settings: Any) -> str:
    """Hash ``settings``, and the bytecode and constants that are reachable from ``function``.

    It reads the loaded objects, which are what numba compiles. The source files could have been
    edited or upgraded since they were imported.
    """
    package, digest = function.__module__.partition(".")[0], hashlib.sha256()
    values, visited = [function, *settings], set()
    for value in values:
        description, references = _describe_value(value, package)
        digest.update(repr(description).encode())
        if not (callable(value) and id(value) in visited):
            visited.add(id(value))
            values += references
    return digest.hexdigest()[:16]


def _describe_value(value: Any, package: str) -> tuple[Any, Iterable[Any]]:
    """Return an object whose repr identifies ``value``, and the values that it refers to."""
    if isinstance(value, np.ndarray):
        return (value.dtype, value.shape, value.tobytes()), ()
    if isinstance(value, tuple):
        return len(value), value
    if isinstance(value, CodeType):
        return (value.co_code, value.co_names, value.co_varnames), value.co_consts
    if isinstance(value, ModuleType):
        return value.__name__, ()
    if get_args(value) or not (callable(value) and hasattr(value, "__name__")):
        return value, get_args(value)
    if not (module := getattr(value, "__module__", None) or "").startswith(package):
        return (module, value.__name__), ()
    if hasattr(value, "__wrapped__"):  # a compiled helper or an intrinsic
        return (value.__name__, getattr(value, "targetoptions", None)), [value.__wrapped__]
    # A named tuple's field offsets are compiled in, but numba's signature omits the field names.
    hints = annotationlib.get_annotations(value, format=annotationlib.Format.FORWARDREF)
    references = [*hints.values(), getattr(value, "_field_defaults", None)]
    if isinstance(value, FunctionType):
        references += [value.__code__, value.__defaults__, value.__kwdefaults__]
        references += [cell.cell_contents for cell in value.__closure__ or ()]
        references += _find_globals(value.__code__, value.__globals__, package)
    return (value.__name__, *hints), references


def _find_globals(code: CodeType, namespace: dict[str, Any], package: str) -> Iterator[Any]:
    """Yield the globals that ``code`` names, including attributes of the package's modules."""
    for value in (namespace[name] for name in code.co_names if name in namespace):
        yield value
        if isinstance(value, ModuleType) and value.__name__.startswith(package):
            yield from (vars(value)[name] for name in code.co_names if name in vars(value))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _find_globals(constant, namespace, package)


class _CompilationListener(event.Listener):
    """Logs the first compilation. numba sends this event only on a disk cache miss."""

    has_logged = False

    def on_start(self, started: Any) -> None:
        if not self.has_logged and started.data["dispatcher"].py_func.__module__.startswith(
            "vsusp."
        ):
            self.has_logged = True
            logging.getLogger("vsusp").warning(
                "vsusp is compiling its kernels for this machine. This happens once."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompilationListener())
