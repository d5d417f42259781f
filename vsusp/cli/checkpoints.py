"""The directory of checkpoints from which an unfinished run resumes."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import attrs
import filelock

from vsusp._utils.atomic import write_text
from vsusp.errors import OptionError


@attrs.frozen
class CheckpointDirectory:
    """A directory that exists from a run's start until it succeeds; None disables checkpoints."""

    directory: Path | None

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Hold an exclusive file lock, which is released however the process ends."""
        if self.directory is None:
            yield
            return
        self.directory.mkdir(parents=True, exist_ok=True)
        try:
            file_lock = filelock.FileLock(self.directory / "lock").acquire(blocking=False)
        except filelock.Timeout:
            raise OptionError(
                f"Another run is writing to {self.directory.parent}. Wait for it to end, or choose "
                "another output."
            ) from None
        with file_lock:
            yield

    def load_or_create_seed(self) -> int:
        """Return the unfinished run's stored seed, or else generate and store a new one."""
        if self.directory is None:
            return secrets.randbelow(2**31)
        file = self.directory / "seed"
        if not (file.is_file() and file.read_bytes().isdigit()):
            write_text(file, str(secrets.randbelow(2**31)))
        return int(file.read_bytes())

    def get_path(self, label: str) -> Path | None:
        """Return the checkpoint file of the prior ``label``."""
        return self.directory and self.directory / f"{label}.chains"

    def remove(self) -> None:
        if self.directory is not None:
            shutil.rmtree(self.directory, ignore_errors=True)
