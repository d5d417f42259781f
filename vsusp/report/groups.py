"""The report's table of random effects."""

from typing import Any

import numpy as np

from vsusp.posterior.component_effects import project_row_loadings
from vsusp.results.effects.group_effects import get_group_components, summarize_component_sds
from vsusp.results.fit.fit_data import FitData


def build_random_effects_section(fit: FitData) -> list[dict[str, Any]]:
    """List each component's sd, with its lowest and highest group effects if it has groups."""
    extremes = {}
    for draws, column in get_group_components(fit):
        codes = np.unique(fit.training.outcome.columns[column.name])
        loadings = project_row_loadings(draws, fit.training, {column.name: codes})[0]
        means = loadings @ draws.coordinates.mean(axis=0, dtype=float)
        extreme_indices = means.argmin(), means.argmax()
        extremes[draws.component.label] = [
            (column.levels[codes[index]], means[index]) for index in extreme_indices
        ]
    return [
        row | {"extremes": extremes.get(row["name"], [None] * 2)}
        for row in summarize_component_sds(fit)
    ]
