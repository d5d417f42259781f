"""Install the other programs, each in an environment of its own, and run their scripts."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

SCRIPTS = Path(__file__).parents[1] / "peers"
ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")
}
PEERS = {
    "reference": ("reference", "python", "run_reference.py"),
    "millipede": ("millipede", "python", "run_millipede.py"),
    "nutpie": ("pymc", "python", "run_nutpie.py"),
    "BoomSpikeSlab": ("r", "Rscript", "run_boom.R"),
}
"""Each peer's environment, interpreter and script."""
ENVIRONMENTS = {
    "reference": ([], [["vsusp==0.1.0"]]),
    # millipede pins a polyagamma that predates NumPy 2.
    "millipede": (
        [],
        [
            ["torch==2.13.0", "polyagamma>=2", "pandas", "tqdm"],
            ["--no-deps", "millipede-regression==0.1.7"],
        ],
    ),
    # nutpie needs Python 3.12, and numba lags behind NumPy.
    "pymc": (["python=3.13", "pip"], [["pymc", "nutpie", "numpy<2.4"]]),
    "r": (["r-boomspikeslab", "r-susier"], []),
    # A separate environment, since BoomSpikeSlab requires an older R.
    "glmnet": (["r-glmnet", "r-survival"], []),
}
"""Packages from conda-forge (if none, a venv is used), then the arguments of each pip call."""


def install_environment(root: Path, name: str) -> Path:
    """Return the environment's directory, reusing it unless its installation was interrupted."""
    directory, marker_file = root / name, root / f"{name}.unfinished"
    if directory.exists() and not marker_file.exists():
        return directory
    root.mkdir(parents=True, exist_ok=True)
    marker_file.touch()
    conda, pip = ENVIRONMENTS[name]
    create = (
        ["micromamba", "create", "-q", "-y", "-p", directory, "-c", "conda-forge", *conda]
        if conda
        else [sys.executable, "-m", "venv", "--clear", directory]
    )
    python = directory / "bin" / "python"
    for command in [
        create,
        *([python, "-m", "pip", "install", "-q", *arguments] for arguments in pip),
    ]:
        subprocess.run(command, check=True, cwd=root, stdout=sys.stderr)
    marker_file.unlink()
    return directory


def run_script(root: Path, peer: str, X: Any, y: Any, timeout: float, **job: Any) -> dict[str, Any]:
    """Run a peer's script and return its result. ``validation/peers/job.py`` gives the protocol."""
    environment, interpreter, script = PEERS[peer]
    program = install_environment(root, environment) / "bin" / interpreter
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        np.column_stack([X, y]).T.astype(float).tofile(directory / "data.bin")
        settings = [
            f"{key}={value}" for key, value in {"n": len(X), "p": X.shape[1], **job}.items()
        ]
        # The reference shares this package's name, so it must not import the checkout.
        variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        try:
            process = subprocess.run(
                [program, SCRIPTS / script, *settings],
                cwd=directory,
                env=variables | ONE_THREAD,
                capture_output=True,
                text=True,
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            return {"failure": f"no result in {timeout:.0f} s"}
        if process.returncode:
            return {"failure": f"failed: {' '.join(process.stderr.splitlines()[-1:]):.120}"}
        result = json.loads((directory / "result.json").read_text(encoding="utf-8"))
        for key, shape in result.pop("shapes").items():
            result[key] = np.fromfile(directory / f"{key}.bin").reshape(shape)
        return result
