"""Query the available memory, and report out-of-memory errors."""

from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from vsusp.errors import TooLargeError, VsuspError

_LIMIT_MARGIN_BYTES = 200e6


def _get_address_space_limit() -> float:
    """Return ``RLIMIT_AS`` in bytes, as set by ``ulimit -v`` or a job scheduler."""
    if not hasattr(psutil, "RLIMIT_AS"):
        return float("inf")
    limit = psutil.Process().rlimit(psutil.RLIMIT_AS)[0]
    return float("inf") if limit == psutil.RLIM_INFINITY else limit


def get_available_memory() -> float:
    """Return the available system memory in bytes, capped by the remaining address space."""
    remaining = _get_address_space_limit() - psutil.Process().memory_info().vms
    return max(0, min(psutil.virtual_memory().available, remaining))


@contextmanager
def translate_memory_errors() -> Iterator[None]:
    """Re-raise an allocation failure as `TooLargeError`, with the memory limit and a remedy."""
    limit, total = _get_address_space_limit(), psutil.virtual_memory().total
    try:
        yield
    except VsuspError:
        raise
    except (MemoryError, ImportError, RuntimeError, OSError) as error:
        # Near the limit, loading a library or starting a thread raises other exception types.
        is_near_limit = limit - psutil.Process().memory_info().vms < _LIMIT_MARGIN_BYTES
        if not (is_near_limit or isinstance(error, MemoryError)):
            raise
        detail = f" ({error})" if str(error) else ""
        remedy = (
            f"This process is limited to {limit / 1e9:,.1f} GB: raise that limit (`ulimit -v`)"
            if limit < total
            else f"This machine has {total / 1e9:,.1f} GB: use a larger one"
        )
        raise TooLargeError(
            f"The run ran out of memory{detail}. {remedy}, keep fewer `draws` or `chains`, "
            "or store the predictors as float32."
        ) from error
