"""The progress bar and the SIGINT handler of a run."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def open_progress_bar(show: bool | None) -> Iterator[Callable[[str, int, int], None]]:
    """Yield a callback of (stage, done, total). If ``show`` is None, display only on a terminal."""
    if not (show or (show is None and sys.stderr is not None and sys.stderr.isatty())):
        yield lambda stage, done, total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=stage, completed=done, total=total
        )


@contextmanager
def defer_interrupt(should_defer: Callable[[], bool]) -> Iterator[threading.Event]:
    """Yield an event that the first SIGINT sets if ``should_defer()``. Other SIGINTs raise."""
    interrupt = threading.Event()
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield interrupt
        return

    def handle_sigint(*_: object) -> None:
        if interrupt.is_set() or not should_defer():
            raise KeyboardInterrupt
        interrupt.set()

    signal.signal(signal.SIGINT, handle_sigint)
    try:
        yield interrupt
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
