"""Run the grids in grids/ through `vsusp.study`, and fit models for the other studies."""

import warnings
from pathlib import Path
from typing import Any

import attrs

import vsusp
from validation.result_tables import Tables
from validation.settings import Settings
from vsusp.study import Grid

GRIDS = Path(__file__).parent / "grids"


def load_grid(name: str, settings: Settings) -> Grid:
    """Read grids/<name>.yaml, reduced for a quick run. Its files are in the data directory."""
    grid = Grid.read(GRIDS / f"{name}.yaml")
    return attrs.evolve(
        grid,
        replicates=settings.get_replicate_count(grid.replicates),
        sampling=settings.get_sampling_options(**grid.sampling),
        folder=settings.data_directory,
    )


def fit_quietly(X: Any, y: Any, **options: Any) -> vsusp.Fit:
    """Fit on one core without `ConvergenceWarning`, since the studies count unconverged fits."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", vsusp.ConvergenceWarning)
        return vsusp.fit(X, y, **{"n_jobs": 1, "progress": False, **options})


def run_grid(name: str, settings: Settings) -> Tables:
    """Run grids/<name>.yaml, and record its replicate count and sampling options."""
    grid = load_grid(name, settings)
    results = vsusp.study.run(grid, n_jobs=settings.jobs)
    run_settings = {"replicates": grid.replicates, **grid.sampling}
    return {"overall": results.overall, "cells": results.cells, "settings": [run_settings]}
