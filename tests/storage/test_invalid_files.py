"""`load` rejects corrupted files, foreign files and newer format versions."""

import json
import subprocess
import sys
import warnings
import zlib
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import xarray as xr
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import vsusp

VERSION_1_PATH = Path(__file__).parent / "version_1" / "gaussian.nc"


@pytest.fixture(scope="module")
def stored_path(unsafe_names_fit, tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "fit.nc"
    unsafe_names_fit.save(path)
    return path


@pytest.fixture
def copy_path(stored_path, tmp_path):
    (tmp_path / "copy.nc").write_bytes(stored_path.read_bytes())
    return tmp_path / "copy.nc"


@settings(max_examples=150, deadline=None, derandomize=True)
@given(offset_seed=st.integers(0, 2**32), replacement=st.binary(min_size=1, max_size=16))
def test_load_rejects_corrupted_bytes(stored_path, offset_seed, replacement):
    data = bytearray(stored_path.read_bytes())
    offset = offset_seed * 2654435761 % (len(data) - len(replacement))
    assume(data[offset : offset + len(replacement)] != replacement)
    data[offset : offset + len(replacement)] = replacement
    stored_path.with_name("damaged.nc").write_bytes(data)
    with pytest.raises(vsusp.DataError, match=r"damaged\.nc is (damaged|not a stored fit)"):
        vsusp.load(stored_path.with_name("damaged.nc"))


def test_failed_save_preserves_existing_file(copy_path):
    before = copy_path.read_bytes()
    code = f"""
import resource, vsusp
fit = vsusp.load({str(copy_path)!r})
resource.setrlimit(resource.RLIMIT_FSIZE, ({len(before) // 2},) * 2)
try:
    fit.save({str(copy_path)!r})
except OSError as error:
    print(error.filename)
"""
    result = subprocess.run([sys.executable, "-B", "-c", code], capture_output=True, text=True)
    assert (result.returncode, result.stdout.strip()) == (0, str(copy_path))
    assert copy_path.read_bytes() == before and list(copy_path.parent.iterdir()) == [copy_path]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(fraction=st.floats(0, 1, exclude_max=True))
def test_load_rejects_truncated_file(stored_path, fraction):
    data = stored_path.read_bytes()
    stored_path.with_name("cut.nc").write_bytes(data[: int(fraction * (len(data) - 1))])
    with pytest.raises(vsusp.DataError, match=r"incomplete|not a stored fit"):
        vsusp.load(stored_path.with_name("cut.nc"))


def test_load_identifies_foreign_files(tmp_path):
    (tmp_path / "text.nc").write_text("a,b\n1,2\n")
    with pytest.raises(vsusp.DataError, match="not a stored fit"):
        vsusp.load(tmp_path / "text.nc")
    with netCDF4.Dataset(tmp_path / "other.nc", "w") as file:
        file.createVariable("posterior/beta", float)
    with pytest.raises(vsusp.DataError, match="from_draws"):
        vsusp.load(tmp_path / "other.nc")
    with pytest.raises(FileNotFoundError):
        vsusp.load(tmp_path / "absent.nc")


def test_load_rejects_newer_format_version(copy_path):
    with netCDF4.Dataset(copy_path, "a") as file:
        file.vsusp_format_version = 99
    with pytest.raises(vsusp.DataError, match=r"format version 99.*Upgrade"):
        vsusp.load(copy_path)


def open_for_append(path):
    netCDF4.Dataset(path, "a").close()


def append_group(path):
    xr.Dataset({"seen": ("by", [1, 2])}).to_netcdf(path, mode="a", group="remarks")


@pytest.mark.parametrize("modify", [open_for_append, append_group])
def test_load_accepts_appended_file(unsafe_names_fit, copy_path, modify):
    modify(copy_path)
    with warnings.catch_warnings(action="error"):
        np.testing.assert_array_equal(
            vsusp.load(copy_path).predict().upper, unsafe_names_fit.predict().upper
        )


@pytest.mark.parametrize("modify", [open_for_append, append_group])
def test_load_warns_on_appended_version_1_file(copy_path, modify):
    copy_path.write_bytes(VERSION_1_PATH.read_bytes())
    modify(copy_path)
    with pytest.warns(vsusp.VsuspWarning, match="cannot show whether values were edited"):
        loaded = vsusp.load(copy_path)
    np.testing.assert_array_equal(
        loaded.predict().upper, vsusp.load(VERSION_1_PATH).predict().upper
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("/observed_data/y", 5),
        ("/posterior/beta", 5),
        ("/posterior/predictor", "other"),
        ("/vsusp/manifest", 32),
    ],
)
def test_load_error_names_modified_array(copy_path, name, value):
    with netCDF4.Dataset(copy_path, "a") as file:
        file[name][(1,) * file[name].ndim] = value
    with pytest.raises(vsusp.DataError, match=f"'{name}' changed after it was saved"):
        vsusp.load(copy_path)


@pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")
@pytest.mark.parametrize("version", [1, 2])
def test_load_rejects_corruption_after_append(copy_path, version):
    if version == 1:
        copy_path.write_bytes(VERSION_1_PATH.read_bytes())
    y = vsusp.load(copy_path).design.outcome.y
    open_for_append(copy_path)
    original = copy_path.read_bytes()
    values_offset, header_offset = original.index(y.tobytes()) + 9, original.rindex(b"OHDR") + 9
    for data in (
        original[:-1],
        *(
            original[:offset] + b"????" + original[offset + 4 :]
            for offset in (values_offset, header_offset)
        ),
    ):
        copy_path.write_bytes(data)
        with pytest.raises(vsusp.DataError, match="damaged or incomplete"):
            vsusp.load(copy_path)


def test_load_does_not_execute_stored_formula(tmp_path):
    X = np.random.default_rng(0).uniform(1, 2, (20, 2))
    table, path, marker = {"a": X[:, 0], "y": X[:, 1]}, tmp_path / "fit.nc", tmp_path / "ran"
    vsusp.from_draws(np.zeros((5, 1)), X=table, formula="y ~ log(a)").save(path)
    code = json.dumps(f"open({str(marker)!r}, 'w')")[1:-1]
    with netCDF4.Dataset(path, "a") as file:
        group, checksums = file["vsusp"], json.loads(file.vsusp_checksums)
        text = group["manifest"][:].tobytes().replace(b"log(a)", code.encode())
        group.renameVariable("manifest", "replaced")
        group.createDimension("byte", len(text))
        group.createVariable("manifest", "u1", "byte", fletcher32=True)[:] = bytearray(text)
        file.vsusp_checksums = json.dumps(checksums | {"/vsusp/manifest": zlib.crc32(text)})
    with pytest.raises(vsusp.VsuspError, match="open"):
        vsusp.load(path).predict(table)
    assert not marker.exists()
