"""Posterior summaries of contrasts in the linear predictor η, and partial effect curves.

A fit's effects come from its own draws. A selection's come from its projected submodel, except for
forced-in variables (``always``), whose effects come from the full fit.
"""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints, to_dense
from vsusp.errors import OptionError, suggest_name
from vsusp.results.effects.inputs import find_numeric_input
from vsusp.results.fit import estimates
from vsusp.results.fit.candidates import inclusion_indicators
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.predictor import get_column_draws
from vsusp.results.projection.selection_data import SelectionData

Result = FitData | SelectionData

CONTRAST_QUANTILES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
"""A spline's contrasts compare these quantiles of its input with the median."""
MIN_INCLUDED_DRAWS = 40
"""The number of draws needed to report an effect conditional on inclusion."""
CURVE_POINTS = 101


@attrs.frozen(eq=False)
class Contrast:
    """A linear contrast between two rows that differ in one variable.

    Attributes:
        label: Its name in a table, such as ``site[west] vs north``.
        comparison: The label without the variable, such as ``west vs north`` or ``per 10``.
        weights: The difference in each of the variable's columns; NaN if no contrast is defined.
        scale: The multiple of the contrast that is about one standard deviation of the predictor.
    """

    label: str
    comparison: str
    weights: Floats
    scale: float = 1.0


@attrs.frozen(eq=False)
class Effect:
    """The posterior summary of a contrast, on the scale of η.

    Attributes:
        variable: The variable's index.
        contrast: The contrast.
        estimate: The posterior mean and the lower and upper limits of its credible interval.
        sd: The posterior standard deviation.
        if_included: ``estimate`` conditional on the variable's inclusion in the full fit, or NaN.
    """

    variable: int
    contrast: Contrast
    estimate: Floats
    sd: float
    if_included: Floats

    @property
    def magnitude(self) -> float:
        return float(np.nan_to_num(abs(self.estimate[0]) * self.contrast.scale))


def get_fit(result: Result) -> FitData:
    return result.fit if isinstance(result, SelectionData) else result


def to_reporting_scale(fit: FitData, values: Floats) -> Floats:
    """Exponentiate differences in η if the likelihood reports ratios, such as odds ratios."""
    return np.exp(np.clip(values, -700, 700)) if fit.likelihood.ratio else values


def get_reported_variables(result: Result) -> tuple[Ints, Ints]:
    """The ranked candidate or selected variables, and the forced-in ones with treatments first."""
    fit = get_fit(result)
    order = estimates.rank_variables(fit)
    if isinstance(result, SelectionData):
        order = order[np.isin(order, result.chosen)]
    is_forced = fit.variables.always[order]
    return order[~is_forced], np.concatenate(
        [*group_by_role(fit, np.sort(order[is_forced])).values()]
    )


def group_by_role(fit: FitData, forced: Ints) -> dict[str, Ints]:
    """Split the ``forced`` variables into treatments and adjustment covariates."""
    treatments = fit.design.encoder.options.treatment if fit.design else ()
    is_treatment = np.isin(forced, fit.variables.find_indices(treatments, "treatment"))
    return {"treatment": forced[is_treatment], "adjusted for": forced[~is_treatment]}


def get_roles(result: Result) -> dict[int, str]:
    """Map the index of each forced-in variable to its role."""
    fit = get_fit(result)
    groups = group_by_role(fit, np.flatnonzero(fit.variables.always))
    return {int(variable): role for role, variables in groups.items() for variable in variables}


def iter_effects(
    result: Result, variables: Sequence[int] | Ints, interval: float
) -> Iterator[list[Effect]]:
    """Yield, for each of ``variables``, the effects of its contrasts."""
    fit = get_fit(result)
    indicators = inclusion_indicators(fit).tocsc() if "inclusion" in fit.offers else None
    for variable in map(int, variables):
        columns, contrasts = fit.variables.get_columns([variable]), build_contrasts(fit, variable)
        weights = np.array([contrast.weights for contrast in contrasts])
        draws = get_column_draws(_choose_draw_source(result, columns), columns) @ weights.T
        marginal = estimates.summarize_draws(draws, interval).T
        conditional = np.full_like(marginal, np.nan)
        if indicators is not None:
            included = indicators.indices[
                indicators.indptr[variable] : indicators.indptr[variable + 1]
            ]
            if len(included) >= MIN_INCLUDED_DRAWS:
                included_draws = get_column_draws(fit, columns)[included] @ weights.T
                conditional = estimates.summarize_draws(included_draws, interval).T
        sd = draws.std(axis=0, ddof=min(1, len(draws) - 1))
        yield [
            Effect(variable, *fields)
            for fields in zip(contrasts, marginal, sd, conditional, strict=True)
        ]


def build_contrasts(fit: FitData, variable: int) -> list[Contrast]:
    """Each level against the reference, a spline at quantiles, or an increment in each column."""
    name, columns = fit.variable_names[variable], fit.variables.get_columns([variable])
    features = [fit.feature_names[j] for j in columns]
    scales = estimates.get_column_scale(fit)[columns]
    identity = np.eye(len(columns))
    if levels := get_levels(fit, variable):
        return [
            Contrast(f"{feature} vs {levels[0]}", f"{level} vs {levels[0]}", unit_vector, scale)
            for feature, level, unit_vector, scale in zip(
                features, levels[1:], identity, scales, strict=True
            )
        ]
    if _has_basis_expansion(fit, variable):
        undefined = Contrast(name, "no single effect", np.full(len(columns), np.nan))
        return _build_quantile_contrasts(fit, variable) or [undefined]
    contrasts = []
    for column, feature, unit_vector, scale in zip(
        columns, features, identity, scales, strict=True
    ):
        increment = _choose_increment(fit, column) if fit.likelihood.ratio else 1
        label = feature if increment == 1 else f"{feature} per {increment:g}"
        comparison = f"per {increment:g}" if feature == name else f"per {increment:g} of {feature}"
        contrasts.append(Contrast(label, comparison, increment * unit_vector, scale / increment))
    return contrasts


def get_levels(fit: FitData, variable: int) -> tuple[str, ...]:
    """A factor's levels, reference first; empty for any other variable."""
    levels = fit.design.encoder.levels.get(fit.variable_names[variable], ()) if fit.design else ()
    return tuple(levels) if len(levels) == fit.variables.sizes[variable] + 1 else ()


def _has_basis_expansion(fit: FitData, variable: int) -> bool:
    basis = fit.design.encoder.terms[variable].basis if fit.design else ()
    return any(marginal.expression and len(marginal.labels) > 1 for marginal in basis)


def _choose_increment(fit: FitData, column: int) -> float:
    """1, or a power of ten if one unit exceeds the column's range or is under 0.1% of it."""
    span = np.ptp(to_dense(fit.design.X[:, [column]])) if fit.design else 1
    power = np.floor(np.log10(span or 1))
    return 1 if 0 <= power < 3 else 10 ** (power - (power > 0))


def _build_quantile_contrasts(fit: FitData, variable: int) -> list[Contrast]:
    if (source := find_numeric_input(fit, variable)) is None:
        return []
    points = source.compute_quantiles(CONTRAST_QUANTILES)
    median = points[len(points) // 2]
    is_variable_column = fit.variables.variable_indices[source.columns] == variable
    others = np.setdiff1d(
        points if np.ptp(points) else source.compute_quantiles(np.arange(2.0)), median
    )
    rows = source.encode(np.r_[median, others])[:, is_variable_column]
    comparisons = [f"{value:.12g} vs {median:.12g}" for value in others]
    return [
        Contrast(f"{fit.variable_names[variable]} at {text}", text, row - rows[0], 0.5)
        for text, row in zip(comparisons, rows[1:], strict=True)
    ]


def _choose_draw_source(result: Result, columns: Ints) -> FitData:
    """The full fit for forced-in columns, which in a submodel are proxies for omitted ones."""
    fit = get_fit(result)
    is_forced = fit.variables.always[fit.variables.variable_indices[columns]].any()
    return result.projected if isinstance(result, SelectionData) and not is_forced else fit


@attrs.frozen(eq=False)
class EffectCurve:
    """The partial effect of an input relative to its median, on the reporting scale.

    Attributes:
        name: The input.
        values: A grid from its 1st percentile to its 99th.
        reference: Its median.
        estimate: The posterior mean and its pointwise limits, with axes (3, value).
    """

    name: str
    values: Floats
    reference: float
    estimate: Floats


def iter_transformed_inputs(result: Result) -> Iterator[str]:
    """Yield the inputs of the reported variables that a formula transforms, in rank order."""
    fit, seen = get_fit(result), set()
    for variable in np.concatenate(get_reported_variables(result)) if fit.design else ():
        term = fit.training.encoder.terms[variable]
        is_transform = term.kind != "linear" and not term.parents
        if is_transform and term.inputs not in seen and find_numeric_input(fit, variable):
            seen.add(term.inputs)
            yield term.inputs[0]


def compute_effect_curve(result: Result, name: str, interval: float) -> EffectCurve:
    """Sum the terms that depend only on one input. ``name`` is that input, or such a term."""
    fit = get_fit(result)
    fit.require("An effect curve", "design")
    encoder, names = fit.training.encoder, fit.variable_names
    if name not in names and name not in encoder.columns:
        hint = suggest_name(name, [*names, *encoder.columns])
        raise OptionError(f"variable names {name!r}, which is not a predictor. {hint}")
    if name in names:
        source = find_numeric_input(fit, names.index(name))
    else:
        indices = (i for i, term in encoder.terms.derived.items() if term.inputs == (name,))
        source = next(filter(None, (find_numeric_input(fit, index) for index in indices)), None)
    if source is None:
        raise OptionError(
            f"{name!r} has no curve. A curve needs terms of one numeric column that varies. "
            "See `effects()` for the others."
        )
    low, high = np.quantile(source.values, [0.01, 0.99], method="nearest")
    if low == high:
        low, high = source.values.min(), source.values.max()
    values = np.linspace(low, high, CURVE_POINTS)
    reference = source.compute_quantiles(CONTRAST_QUANTILES)[len(CONTRAST_QUANTILES) // 2]
    rows = source.encode(np.r_[reference, values])
    draws = (
        get_column_draws(_choose_draw_source(result, source.columns), source.columns)
        @ (rows[1:] - rows[0]).T
    )
    estimate = to_reporting_scale(fit, estimates.summarize_draws(draws, interval))
    return EffectCurve(source.name, values, float(reference), estimate)
