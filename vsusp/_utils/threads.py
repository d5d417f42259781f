"""A thread pool for passes over X, which uses the cores that are idle during setup and tuning."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context

_THREAD_COUNT = ContextVar("threads", default=1)


@contextmanager
def use_threads(thread_count: int) -> Iterator[None]:
    """Set the ``thread_count`` of `map_in_threads` in the current context."""
    token = _THREAD_COUNT.set(thread_count)
    try:
        yield
    finally:
        _THREAD_COUNT.reset(token)


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """Map ``function`` over ``items`` in order. Results do not depend on the thread count."""
    if (thread_count := min(_THREAD_COUNT.get(), len(items))) < 2:
        return [*map(function, items)]
    with ThreadPoolExecutor(thread_count) as pool:
        # Copying the context propagates np.errstate to the workers.
        futures = [pool.submit(copy_context().run, function, item) for item in items]
        return [future.result() for future in futures]
