"""Ten-fold cv.glmnet at the penalty of minimum error, run in R."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vsusp.arrays import Bools, Floats

SCRIPT = Path(__file__).parent / "peers" / "glmnet.R"
LASSO, RIDGE = 1, 0


class GlmnetFits(NamedTuple):
    """Arrays have leading axes (split, alpha). The first coefficient is the intercept."""

    version: str
    seconds: Floats
    coefficients: Floats


def run_cv_glmnet(
    rscript: str, X: Floats, y: Floats, family: str, training: Bools, alphas: tuple[int, ...]
) -> GlmnetFits:
    """Fit each elastic-net alpha on each split; ``training`` is a (split, row) mask."""
    y = y.reshape(len(X), -1).astype(float)
    if family == "cox":  # glmnet rejects a time of zero, and only the order of the times matters
        y = np.column_stack([y[:, 0] + 1, y[:, 1]])
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "values")
        np.vstack([X.T, y.T, training]).astype(float).tofile(file)
        arguments = [family, *X.shape, y.shape[1], ",".join(map(str, alphas)), file]
        process = subprocess.run(
            [rscript, SCRIPT, *map(str, arguments)],
            capture_output=True,
            text=True,
            check=True,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        )
    version, *lines = process.stdout.splitlines()
    values = np.array([line.split() for line in lines], float).reshape(
        len(training), len(alphas), -1
    )
    return GlmnetFits(version.strip(), values[:, :, 0], values[:, :, 1:])
