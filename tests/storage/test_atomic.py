"""Atomic writes: an existing file is never partially overwritten."""

import os
import signal
import subprocess
import sys

import pytest

from vsusp._utils.atomic import atomic_path, write_text

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


@pytest.fixture
def existing_path(tmp_path):
    (tmp_path / "out.nc").write_text("earlier")
    return tmp_path / "out.nc"


def run_python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def test_interrupt_preserves_file_and_removes_temporary(existing_path):
    with pytest.raises(KeyboardInterrupt), atomic_path(existing_path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert existing_path.read_text() == "earlier"
    assert list(existing_path.parent.iterdir()) == [existing_path]


@requires_posix
def test_sigkill_preserves_existing_file(existing_path):
    code = """
import os, signal, sys
from vsusp._utils.atomic import atomic_path
with atomic_path(sys.argv[1]) as temporary:
    temporary.write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)
"""
    assert run_python(code, existing_path).returncode == -signal.SIGKILL
    assert existing_path.read_text() == "earlier"


@requires_posix
def test_file_size_limit_preserves_existing_file(existing_path):
    code = """
import resource, sys
import numpy as np, vsusp
fit = vsusp.from_draws(np.random.default_rng(0).normal(size=(500, 50)))
fit.save(sys.argv[1] + ".whole")
for limit in (10, 3_000, 100_000, 205_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        fit.save(sys.argv[1])
    except OSError as error:
        print(error.filename)
"""
    result = run_python(code, existing_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines() == [str(existing_path)] * 4
    assert existing_path.read_text() == "earlier"
    assert sorted(os.listdir(existing_path.parent)) == ["out.nc", "out.nc.whole"]


@requires_posix
def test_write_preserves_symlink_and_permissions(existing_path):
    existing_path.chmod(0o600)
    (link := existing_path.with_name("link.nc")).symlink_to(existing_path)
    write_text(link, "größe")
    assert link.is_symlink() and existing_path.read_text(encoding="utf-8") == "größe"
    assert existing_path.stat().st_mode & 0o777 == 0o600


def test_write_creates_parent_directories(tmp_path):
    write_text(tmp_path / "a" / "b" / "c.txt", "new")
    assert (tmp_path / "a" / "b" / "c.txt").read_text() == "new"
