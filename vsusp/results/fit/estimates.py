"""Posterior means, credible intervals and the ranking of variables."""

from typing import Any

import numpy as np

from vsusp.arrays import Floats, Ints, split_blocks
from vsusp.options import proportion
from vsusp.results.fit.candidates import inclusion_probabilities
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.predictor import compute_intercept_draws, get_column_draws


def get_inclusion(fit: FitData) -> Floats | None:
    """Each variable's posterior inclusion probability; None if the fit does not offer them."""
    return inclusion_probabilities(fit) if "inclusion" in fit.offers else None


def get_column_scale(fit: FitData) -> Floats:
    """Each column's sd, which standardises its coefficient; ones if the fit has no design."""
    return np.ones(fit.draws.n_columns) if fit.design is None else fit.design.scale


def compute_effect_sizes(fit: FitData) -> Floats:
    """The Euclidean norm of each variable's standardised posterior mean coefficients."""
    return np.sqrt(fit.variables.total((fit.coefficients * get_column_scale(fit)) ** 2))


def rank_variables(fit: FitData) -> Ints:
    """Variable indices by decreasing inclusion probability, then by decreasing effect size."""
    probability = get_inclusion(fit)
    # Round, so that Monte Carlo error does not order variables whose probability is nearly 1.
    rounded = np.zeros(len(fit.variables)) if probability is None else np.round(probability, 3)
    return np.lexsort([-compute_effect_sizes(fit), -rounded])


def get_tail_levels(interval: float) -> list[float]:
    """The quantile levels of an equal-tailed interval with probability ``interval``."""
    proportion.check("interval", interval)
    return [(1 - interval) / 2, (1 + interval) / 2]


def summarize_columns(fit: FitData, columns: Ints, interval: float = 0.95) -> Floats:
    """The posterior mean, lower limit and upper limit of ``columns``, with axes (3, column)."""
    column_blocks = split_blocks(len(columns), fit.draws.n_pooled)
    return np.hstack(
        [
            summarize_draws(get_column_draws(fit, columns[block]), interval)
            for block in column_blocks
        ]
    )


def summarize_draws(draws: Floats, interval: float) -> Floats:
    """Stack the mean and the equal-tailed limits of ``draws`` over the first axis."""
    return np.vstack([draws.mean(axis=0), np.quantile(draws, get_tail_levels(interval), axis=0)])


def collect_scalar_draws(fit: FitData, include_prior: bool = True) -> dict[str, Floats]:
    """Non-coefficient draws with axes (chain, draw). A vector's entry is ``name[label]``."""
    posterior, reported = fit.posterior, getattr(fit.model and fit.model.prior, "reported", ())
    parameters = {
        "intercept": compute_intercept_draws(fit),
        "sigma2": posterior.sigma2 if fit.likelihood.has_noise else None,
        **posterior.likelihood_draws,
    }
    arrays = {
        **fit.likelihood.shown(
            {name: draws for name, draws in parameters.items() if draws is not None}
        ),
        **{f"sd[{label}]": component.sd for label, component in posterior.components.items()},
        **{
            name: x
            for name, x in posterior.prior_draws.items()
            if include_prior or name in reported
        },
    }
    scalars = {}
    for name, draws in arrays.items():
        if draws.ndim == 2:
            scalars[name] = draws
        else:
            labels = posterior.entries.get(name) or range(1, draws.shape[2] + 1)
            scalars |= {
                f"{name}[{label}]": draws[:, :, index] for index, label in enumerate(labels)
            }
    return scalars


def build_coefficient_table(fit: FitData, interval: float = 0.95) -> dict[str, Any]:
    """Table columns that summarise each coefficient, in the design's column order."""
    lower, upper = fit.total_draws.quantiles(get_tail_levels(interval))
    variable_indices = fit.variables.variable_indices
    columns = {
        "feature": fit.feature_names,
        "variable": [fit.variable_names[index] for index in variable_indices],
        "mean": fit.coefficients,
        "sd": fit.total_draws.sd,
        "lower": lower,
        "upper": upper,
    }
    if fit.design is not None:
        columns["standardized_mean"] = fit.coefficients * fit.design.scale
    if (probability := get_inclusion(fit)) is not None:
        columns["inclusion_probability"] = probability[variable_indices]
    return columns
