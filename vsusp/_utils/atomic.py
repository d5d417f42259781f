"""Atomic file writes, by renaming a temporary file over the target."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block exits without an exception.

    After an exception, Ctrl-C or a full disk, an existing file is unchanged. The temporary path has
    the suffix of `path`, for writers that infer the format from it. Parent directories are created.
    """
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        yield Path(path)  # A pipe or a device, such as /dev/stdout, must not be replaced.
        return
    target = Path(os.path.realpath(path))  # Write through a symbolic link.
    temporary = target.with_name(f".partial-{secrets.token_hex(6)}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch(exist_ok=False)
        if target.is_file():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(temporary)):
            raise
        # Report the requested path instead of the temporary one.
        raise OSError(error.errno, os.strerror(error.errno), os.fspath(path)) from error
    finally:
        if temporary.exists():
            temporary.unlink()


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8 and with its line endings unchanged."""
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
