"""Input, timing and output for the benchmark's Python peers. It requires only NumPy.

A script runs in a directory that has ``data.bin``: doubles, column by column, X and then the
response. Its arguments are ``name=value``. It writes ``result.json``, and each array as
``<name>.bin`` in row-major order, with the shape under ``shapes``.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np

CHAINS, BURNIN, DRAWS = 4, 500, 1000
MIN_FRACTION = 0.01

# Print errors without a traceback, which would display a peer's source code.
sys.excepthook = lambda cls, error, _: print(f"{cls.__name__}: {error}", file=sys.stderr)

settings = dict(argument.split("=", 1) for argument in sys.argv[1:])
budget = float(settings["budget"])


def read_data():
    """Return X and the response's column or columns."""
    columns, p = np.fromfile("data.bin").reshape(-1, int(settings["n"])), int(settings["p"])
    return np.ascontiguousarray(columns[:p].T), np.squeeze(columns[p:])


def time_sampling(sample, fraction):
    start = time.perf_counter()
    result = sample(round(BURNIN * fraction), round(DRAWS * fraction))
    return result, time.perf_counter() - start


def sample_within_budget(sample):
    """Return ``sample(burnin, draws)``, its seconds, and the fraction of the full run it used."""
    fraction = MIN_FRACTION
    result, seconds = time_sampling(sample, fraction)
    if seconds < budget / 40:
        # Fixed costs dominate such a short pilot run.
        fraction *= 4
        result, seconds = time_sampling(sample, fraction)
    if seconds < budget / 1.5:
        fraction = min(1.0, fraction * budget / seconds)
        result, seconds = time_sampling(sample, fraction)
    return result, {"seconds": seconds, "share": fraction}


def write_result(metadata, **arrays):
    for name, values in arrays.items():
        np.asarray(values, float).tofile(f"{name}.bin")
    shapes = {name: np.shape(values) for name, values in arrays.items()}
    Path("result.json").write_text(json.dumps({**metadata, "shapes": shapes}), encoding="utf-8")
