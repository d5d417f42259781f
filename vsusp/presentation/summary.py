"""The summary of a fit as text and tables, for a terminal or a notebook."""

from typing import Any

import numpy as np

from vsusp._utils.text import Section, format_count, format_number, format_sections
from vsusp.likelihoods.gaussian import Gaussian
from vsusp.posterior.convergence import MAX_RHAT, MIN_ESS
from vsusp.presentation.effect_tables import (
    build_effect_table,
    build_forced_sections,
    format_limit_headings,
)
from vsusp.presentation.summary_notes import build_summary_notes
from vsusp.registry import get_plugin_name
from vsusp.results.effects.effects import get_reported_variables
from vsusp.results.fit import estimates
from vsusp.results.fit.fit_data import FitData


def format_fit_summary(fit: FitData, interval: float, max_rows: int | None) -> str:
    """See `Fit.summary`."""
    return format_sections(build_sections(fit, interval, max_rows))


def build_sections(fit: FitData, interval: float, max_rows: int | None) -> list[Section]:
    """The overview, the candidates, the variables adjusted for, other parameters, and notes."""
    tested, forced = get_reported_variables(fit)
    probability = estimates.get_inclusion(fit)
    scores = {} if probability is None else {"inclusion": probability}
    rows, shown_count = build_effect_table(fit, tested, scores, interval, max_rows)
    footer = ""
    if len(hidden := tested[shown_count:]):
        bound = "smaller effects"
        if probability is not None:
            bound = f"inclusion up to {format_number(float(probability[hidden].max()), 2)}"
        footer = f"… and {len(hidden):,} more, with {bound}; to_frame() has all"
    return [
        Section(lines=format_overview(fit)),
        Section(rows, [footer]),
        *build_forced_sections(fit, forced, interval, max_rows),
        Section(build_parameter_table(fit, interval)),
        Section(lines=[*build_summary_notes(fit), *fit.notes]),
    ]


def format_title(fit: FitData) -> str:
    """The model and the size of the data, in one line."""
    prior = (
        "draws made elsewhere" if fit.model is None else f"{get_plugin_name(fit.model.prior)} prior"
    )
    rows = [] if fit.design is None else [format_count(fit.design.n_observations, "row")]
    sizes = ", ".join([*rows, format_count(len(fit.variables), "variable")])
    return f"{prior}, {get_plugin_name(fit.likelihood)} likelihood; {sizes}"


def format_sampling(fit: FitData) -> str:
    chains = fit.draws.n_chains
    lengths = fit.metadata.get("draws_by_imputation")
    suffix = f" over {format_count(len(lengths), 'imputation')}" if lengths else ""
    return (
        f"{format_count(chains, 'chain')} of "
        f"{format_count(fit.draws.n_pooled // chains, 'draw')}{suffix}"
    )


def format_overview(fit: FitData) -> list[str]:
    """The lines that describe the model, the sampling, the convergence check and the outcome."""
    return [
        f"Fit: {format_title(fit)}",
        f"{format_sampling(fit)}; {_format_convergence(fit)}",
        *describe_outcome(fit),
    ]


def describe_outcome(fit: FitData) -> list[str]:
    """Describe the response and the coefficients' interpretation; empty if Gaussian."""
    if fit.design is None or type(fit.likelihood) is Gaussian:
        return []
    outcome = fit.design.outcome
    lines = [fit.likelihood.describe(outcome), fit.likelihood.coefficient_meaning(outcome)]
    if fit.model is not None and "likelihood" in fit.model.chosen:
        lines.insert(
            0, f"The likelihood {get_plugin_name(fit.likelihood)!r} was chosen from the response."
        )
    return lines


def _format_convergence(fit: FitData) -> str:
    if method := fit.metadata.get("approximation"):
        return f"a {method} approximation, whose accuracy these draws cannot show"
    rhat, ess = fit.convergence["max_rhat"], fit.convergence["min_ess"]
    if rhat is None or ess is None:
        return "convergence cannot be judged from these draws"
    details = f"largest R-hat {rhat:.3f}, smallest bulk ESS {ess:,.0f}"
    if count := fit.metadata.get("divergences"):
        details += f", {format_count(count, 'divergent transition')}"
    if fit.converged:
        return f"converged ({details})"
    return f"NOT converged ({details}; the aims are {MAX_RHAT} and {MIN_ESS})"


def build_parameter_table(fit: FitData, interval: float) -> dict[str, list[Any]]:
    """The intercept, the noise's standard deviation and the likelihood's own parameters."""
    scalars = estimates.collect_scalar_draws(fit, include_prior=False)
    if "sigma2" in scalars:
        scalars["sigma"] = np.sqrt(scalars.pop("sigma2"))
    limits = [np.quantile(draws, estimates.get_tail_levels(interval)) for draws in scalars.values()]
    low, high = format_limit_headings(interval)
    return {
        "parameter": list(scalars),
        "mean": [draws.mean() for draws in scalars.values()],
        "sd": [draws.std(ddof=min(1, draws.size - 1)) for draws in scalars.values()],
        low: [pair[0] for pair in limits],
        high: [pair[1] for pair in limits],
    }
