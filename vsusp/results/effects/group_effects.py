"""Posterior summaries of random effects and variance components, and design effects."""

from typing import TYPE_CHECKING, Any

import numpy as np

from vsusp._utils.text import format_count, format_number
from vsusp.arrays import Floats, split_blocks
from vsusp.data.columns.auxiliary import AuxiliaryColumn
from vsusp.errors import OptionError
from vsusp.posterior.component_draws import ComponentDraws
from vsusp.posterior.component_effects import compute_effect_draws, project_row_loadings
from vsusp.results.fit.estimates import summarize_draws
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.predictor import get_encoder, get_row_components

if TYPE_CHECKING:
    import pandas as pd


def get_group_components(fit: FitData) -> list[tuple[ComponentDraws, AuxiliaryColumn]]:
    """Each component that reads only a grouping column, paired with that column."""
    return [
        (draws, column)
        for draws in get_row_components(fit)
        for column in get_encoder(fit).auxiliary_columns
        if draws.component.reads == {column.name: "group"}
    ]


def build_group_columns(fit: FitData, interval: float = 0.95) -> dict[str, Any]:
    """Table columns that summarise each group's random effect; empty for a fit without groups."""
    parts = []
    for draws, column in get_group_components(fit):
        group_count = len(column.levels)
        row_counts = np.bincount(fit.training.outcome.columns[column.name], minlength=group_count)
        for codes in (
            np.arange(group_count)[part] for part in split_blocks(group_count, draws.sd.size)
        ):
            values = compute_effect_draws(
                draws, *project_row_loadings(draws, fit.training, {column.name: codes})
            )
            mean, lower, upper = summarize_draws(values, interval)
            names = {
                "grouping": np.full(len(codes), draws.component.label, object),
                "group": np.array(column.levels, object)[codes],
            }
            statistics = {"mean": mean, "sd": values.std(axis=0), "lower": lower, "upper": upper}
            parts.append({**names, "rows": row_counts[codes], **statistics})
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]} if parts else {}


def build_group_frame(fit: FitData, interval: float) -> pd.DataFrame:
    """See `Fit.group_effects`."""
    import pandas as pd

    if not (columns := build_group_columns(fit, interval)):
        raise OptionError("This fit has no groups. Fit with random_effects or kinship.")
    return pd.DataFrame(columns).set_index(["grouping", "group"])


def summarize_component_sds(fit: FitData) -> list[dict[str, Any]]:
    """For each row-level component, its sd with a 95% interval, and any number of groups."""
    counts = {
        draws.component.label: len(np.unique(fit.training.outcome.columns[column.name]))
        for draws, column in get_group_components(fit)
    }
    records = []
    for draws in get_row_components(fit):
        label, summary = draws.component.label, summarize_draws(draws.sd.reshape(-1, 1), 0.95)
        statistics = dict(zip(("sd", "lower", "upper"), summary[:, 0].tolist(), strict=True))
        records.append({"name": label, "groups": counts.get(label), **statistics})
    return records


def format_component_sds(fit: FitData) -> list[str]:
    return [
        f"Random effects of {record['name']}"
        + (f" ({format_count(record['groups'], 'group')})" if record["groups"] else "")
        + f": sd {format_number(record['sd'])}, 95% interval {format_number(record['lower'])} to "
        + format_number(record["upper"])
        for record in summarize_component_sds(fit)
    ]


def compute_design_effects(fit: FitData, noise_variance: float) -> Floats:
    """Each variable's design effect: its variance inflation relative to independent rows.

    For a variable that is constant within groups, the effective sample size is about their number.
    """
    design, factors = fit.training, np.ones(fit.draws.n_columns)
    sqrt_weights = np.sqrt(design.outcome.weights)[:, None]
    for draws in get_row_components(fit):
        Z = project_row_loadings(draws, design, design.outcome.columns)[0] * sqrt_weights
        ratio = float(np.mean(draws.sd**2)) / noise_variance
        shrinkage = ratio / (1 + ratio * np.ravel((Z * Z).sum(axis=0)))
        for block in split_blocks(design.n_columns, len(sqrt_weights)):
            explained = shrinkage @ (Z.T @ design.standardized(block)) ** 2 / len(sqrt_weights)
            factors[block] += explained / np.maximum(1 - explained, 1 / len(sqrt_weights))
    return fit.variables.total(factors) / fit.variables.sizes
