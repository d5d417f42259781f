"""The disk cache of a kernel is invalidated by edits to its dependencies, and by no others."""

import importlib
import sys

import pytest
from numba.core import event

SOURCES = {
    "__init__": "",
    "constants": "import numpy as np\nSCALE = 2\nSHIFT = 0\nTABLE = np.array([0, 1])\nUNUSED = 1\n",
    "records": """
from typing import NamedTuple

class Pair(NamedTuple):
    first: int
    second: int

class Record(NamedTuple):
    pair: Pair | None
""",
    "intrinsics": """
from numba.extending import intrinsic

def emit_operation(builder, value):
    return builder.add(value, value)

@intrinsic
def combine(_, value):
    return value(value), lambda context, builder, signature, args: emit_operation(builder, args[0])
""",
    "helpers": """
from cached_package import constants
from cached_package.constants import SCALE, TABLE
from cached_package.intrinsics import combine
from vsusp._utils.compilation import jit_helper

@jit_helper
def transform(value, increment=0):
    "Original docstring."
    return SCALE * combine(value) + constants.SHIFT + TABLE[0] + increment
""",
    "kernels": """
from cached_package.helpers import transform
from cached_package.records import Pair, Record
from vsusp._utils.compilation import jit_helper, kernel

@kernel
def compute(record: Record):
    return forward(record.pair.first)

@kernel
def negate(value):
    return -value

@jit_helper
def forward(value):
    return transform(value)
""",
}


class CachedPackage:
    """A package with two kernels, which is imported again for each call."""

    def __init__(self, directory):
        self.directory = directory
        directory.mkdir()
        for module, source in SOURCES.items():
            (directory / f"{module}.py").write_text(source)

    def edit_module(self, module, old, new):
        path = self.directory / f"{module}.py"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def unload_modules(self):
        for name in [name for name in sys.modules if name.startswith("cached_package")]:
            del sys.modules[name]

    def run_kernels(self):
        """The result of ``compute``, and the names of the functions that were compiled."""
        self.unload_modules()
        importlib.invalidate_caches()
        kernels = importlib.import_module("cached_package.kernels")
        with event.install_recorder("numba:compile") as recorder:
            result = kernels.compute(kernels.Record(kernels.Pair(first=3, second=5)))
            assert kernels.negate(1) == -1
        return result, {
            compile_event.data["dispatcher"].py_func.__name__
            for _, compile_event in recorder.buffer
        }

    def list_cache_files(self):
        return sorted(path.name for path in self.directory.parent.rglob("*.nb[ic]"))


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    package = CachedPackage(tmp_path / "cached_package")
    assert package.run_kernels()[0] == 12
    yield package
    package.unload_modules()


@pytest.mark.parametrize(
    ("module", "old", "new", "expected"),
    [
        ("helpers", "SCALE * combine", "SCALE + combine", 8),
        ("helpers", "increment=0", "increment=1", 13),
        ("constants", "SCALE = 2", "SCALE = 3", 18),
        ("constants", "SHIFT = 0", "SHIFT = 2", 14),
        ("constants", "[0, 1]", "[4, 1]", 16),
        ("intrinsics", "builder.add", "builder.mul", 18),
        ("records", "first: int\n    second: int", "second: int\n    first: int", 12),
    ],
)
def test_edited_dependency_is_recompiled(package, module, old, new, expected):
    package.edit_module(module, old, new)
    result, compiled = package.run_kernels()
    assert result == expected
    assert "compute" in compiled
    assert "negate" not in compiled
    assert len(package.list_cache_files()) == 4


def test_comments_and_unused_definitions_do_not_invalidate(package):
    package.edit_module("helpers", "    return SCALE", "    # A comment.\n    return SCALE")
    package.edit_module("constants", "UNUSED = 1", "UNUSED = 2")
    assert package.run_kernels() == (12, set())


def test_helper_edited_after_import_is_not_cached_as_current(package):
    package.unload_modules()
    kernels = importlib.import_module("cached_package.kernels")
    package.edit_module("constants", "SCALE = 2", "SCALE = 3")
    assert kernels.compute(kernels.Record(kernels.Pair(first=3, second=5))) == 12
    assert package.run_kernels()[0] == 18


def test_cache_files_of_moved_and_renamed_kernels_are_removed(package):
    package.edit_module(
        "kernels",
        "def negate(value):\n    return -value",
        "def flip(value):\n    return -value\nnegate = flip",
    )
    package.edit_module("kernels", "from vsusp", "\nfrom vsusp")
    package.run_kernels()
    names = [name.split(".")[1] for name in package.list_cache_files()]
    assert names == ["compute", "compute", "flip", "flip"]
