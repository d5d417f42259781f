"""Console output: results on stdout, errors and warnings on stderr without tracebacks."""

import logging
import shlex
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import click

from vsusp._utils.yaml_loading import SpecError
from vsusp.errors import VsuspError, VsuspWarning

EXIT_INTERRUPTED = 130


class Command(click.Command):
    """A command that builds its ``lazy_options`` on first use, to keep start-up fast."""

    def __init__(
        self, *args: Any, lazy_options: Callable[[], list[click.Option]] = list, **kwargs: Any
    ):
        super().__init__(*args, **kwargs)
        self._lazy_options = lazy_options

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        self.params, self._lazy_options = [*self.params, *self._lazy_options()], list
        return super().get_params(ctx)

    def invoke(self, ctx: click.Context) -> None:
        """Print the callback's return value on stdout, and redirect all other output to stderr."""
        with _handle_errors(ctx), _print_warnings():
            with redirect_stdout(sys.stderr):
                text = super().invoke(ctx)
            if text is not None:
                sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
                click.echo(text)
        ctx.exit(EXIT_INTERRUPTED if ctx.meta.get("interrupted") else 0)


def print_stderr(message: object) -> None:
    """Print ``message`` on stderr, with control characters escaped."""
    from vsusp._utils.text import escape_control_characters

    click.echo(escape_control_characters(message), err=True)


@contextmanager
def _handle_errors(ctx: click.Context) -> Iterator[None]:
    from vsusp._utils.memory import translate_memory_errors

    try:
        with translate_memory_errors():
            yield
    except click.ClickException, BrokenPipeError:
        raise
    except KeyboardInterrupt:
        print_stderr("Interrupted.")
        sys.exit(EXIT_INTERRUPTED)
    except Exception as error:
        if ctx.find_root().params.get("debug"):
            raise
        if isinstance(error, VsuspError):
            print_stderr(f"error: {_format_error(error, ctx.command)}")
        elif isinstance(error, OSError) and error.filename:
            print_stderr(f"error: {error.filename}: {error.strerror}.")
        else:
            parts = [f"{type(error).__name__}: {error}.", *getattr(error, "__notes__", ())]
            print_stderr(f"error: {' '.join(parts)} `vsusp --debug …` shows the traceback.")
        sys.exit(1)


def _format_error(error: VsuspError, command: click.Command) -> str:
    """Format ``error`` with the flags that correspond to its ``advice`` or ``option``."""
    flags = {
        param.name: param.opts[0] for param in command.params if isinstance(param, click.Option)
    }
    advice = [
        flags[name] if value is True else f"{flags[name]} {shlex.quote(str(value))}"
        for name, value in error.advice.items()
        if name in flags
    ]
    message = error.problem if isinstance(error, SpecError) else str(error)  # Omit the key path.
    if advice:
        return f"{message} On the command line, that is {' '.join(advice)}."
    return f"{flags[error.option]}: {message}" if error.option in flags else message


@contextmanager
def _print_warnings() -> Iterator[None]:
    seen = set()

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            print_stderr(f"warning: {message}")

    logger, handler = logging.getLogger("vsusp"), logging.StreamHandler()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", VsuspWarning)
            warnings.showwarning = show_warning
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
