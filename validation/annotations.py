"""Selection errors and run time of the annotation-informed prior, against an exchangeable one."""

import vsusp
from validation.result_tables import Tables
from validation.settings import Settings
from validation.study import load_grid
from vsusp.study.error_counts import compute_error_ratios


def run_study(settings: Settings) -> Tables:
    """Return the tables ``cells``, ``kinds`` and ``ratios``, the last two by annotation type."""
    grid = load_grid("annotations", settings)
    results, ratios = vsusp.study.run(grid, n_jobs=settings.jobs), []
    for kind in grid.factors["annotations"]:
        records = [record for record in results.records if record["annotations"] == kind]
        seconds = {
            method: sum(record["seconds"] for record in records if record["method"] == method)
            for method in grid.methods
        }
        (errors,) = compute_error_ratios(records, "plain")
        ratios.append(
            {"annotations": kind, **errors, "time": seconds["annotated"] / seconds["plain"]}
        )
    return {"cells": results.cells, "kinds": results.by("annotations"), "ratios": ratios}
