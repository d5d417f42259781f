"""Selection accuracy of the default rule, against susieR, scikit-learn's lasso and an oracle."""

import subprocess
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import vsusp
from validation.result_tables import Row, Tables
from validation.settings import Settings
from validation.study import fit_quietly, load_grid
from vsusp.arrays import Ints
from vsusp.priors import SpikeSlab
from vsusp.study import Simulated

MODULE_DIRECTORY = Path(__file__).parent
SUSIE, LASSO, ORACLE = "susieR", "LassoCV", "floor"


def select_lasso(data: Simulated) -> Ints:
    """Return the indices that scikit-learn's `LassoCV` selects at its defaults."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LassoCV

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return np.flatnonzero(LassoCV().fit(data.X, data.y).coef_)


def select_oracle(data: Simulated) -> Ints | None:
    """Median probability model under the true σ, signal fraction and mean squared effect."""
    scenario = data.scenario
    if not scenario.signals:
        return None
    variance = scenario.noise**2
    prior = SpikeSlab(
        slab_variance=float(np.mean(scenario.sizes**2) / variance),
        prior_inclusion=scenario.signals / scenario.p,
    )
    model = {"prior": prior, "likelihood": "gaussian", "standardize": False}
    noise_prior = vsusp.NoisePrior(1e6, 1e6 * variance)
    options = {"draws": 1000, "burnin": 200, "chains": 2, "random_state": data.seed}
    return fit_quietly(data.X, data.y, noise=noise_prior, **model, **options).select("mpm").selected


def select_susie(rscript: str, data: Simulated) -> Row:
    """Run susieR with 15 single effects, and select at an inclusion probability of 0.5 or more."""
    with tempfile.TemporaryDirectory() as directory:
        file = str(Path(directory, "data.bin"))
        np.vstack([data.X.T, data.y]).tofile(file)
        command = [
            rscript,
            str(MODULE_DIRECTORY / "peers" / "susie.R"),
            *map(str, data.X.shape),
            file,
        ]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    version, line = output.splitlines()
    return {"selected": [int(token) for token in line.split()[1:]], "version": version.strip()}


def run_study(settings: Settings) -> Tables:
    """Return the tables ``overall``, ``cells``, ``against_susie`` and ``versions``. Requires R."""
    import sklearn

    assert settings.rscript is not None
    baselines = {
        ORACLE: select_oracle,
        SUSIE: partial(select_susie, settings.rscript),
        LASSO: select_lasso,
    }
    grid = load_grid("accuracy", settings).adding(baselines)
    results = vsusp.study.run(grid, n_jobs=settings.jobs)
    columns = ["method", *grid.factors, "errors", "masking", "swamping", "fdp", "exact", "empty"]
    version = next(row["version"] for row in results.records if row["method"] == SUSIE)
    return {
        "overall": results.overall,
        "cells": [{key: row[key] for key in columns} for row in results.cells],
        "against_susie": results.against(SUSIE),
        "versions": [{"susieR": version, "scikit-learn": sklearn.__version__}],
    }
