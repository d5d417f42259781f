"""Build a `Fit` from the posterior draws of an external sampler."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from vsusp.api.external.completion import draw_missing_parameters
from vsusp.api.external.sources import NamedDraws, read_source, to_float_array
from vsusp.api.fit import Fit
from vsusp.arrays import Floats
from vsusp.data.columns.sources import as_table
from vsusp.data.columns.variables import Variables, find_duplicates
from vsusp.data.design.build import build_design
from vsusp.data.design.design import Design
from vsusp.data.encoding.encoder import parse_formula
from vsusp.data.options.data_options import DataOptions
from vsusp.data.tables.labels import make_default_names
from vsusp.errors import (
    ConvergenceWarning,
    DataError,
    OptionError,
    format_names,
    suggest_name,
    warn,
)
from vsusp.likelihoods import Auto, Likelihood
from vsusp.likelihoods.tools.preparation import prepare_outcome
from vsusp.options import build_from_options
from vsusp.posterior.draws import CoefficientDraws
from vsusp.posterior.posterior import Posterior
from vsusp.registry import resolve_plugin
from vsusp.results.fit.predictor import EncodedRows, compute_mean_eta

# brms's "Intercept" belongs to centred predictors, so its "b_Intercept" comes first.
_CONVENTIONAL_NAMES = {
    "intercept": ("b_Intercept", "intercept", "Intercept", "(Intercept)"),
    "sigma": ("sigma",),
    "sigma2": ("sigma2",),
}
MAX_DIVERGENT_FRACTION = 0.01
"""With a larger fraction of divergent transitions, the draws do not count as converged."""


def from_draws(
    draws: Any,
    *,
    X: Any = None,
    y: Any = None,
    coefficients: str | Sequence[str] | None = None,
    feature_names: Sequence[str] | None = None,
    intercept: Any = None,
    sigma: Any = None,
    sigma2: Any = None,
    likelihood: Any = "gaussian",
    parameters: Mapping[str, Any] | None = None,
    random_state: Any = 0,
    **data_options: Any,
) -> Fit:
    """Make a `Fit` from the draws of another program, such as Stan or PyMC.

    With ``X`` and ``y``, an intercept, noise scale or likelihood parameter that has no draws is
    drawn from its distribution given each draw of the coefficients.

    Args:
        draws: An array with axes (draw, predictor) or (chain, draw, predictor); a DataFrame with
            one row per draw; an ArviZ ``InferenceData`` or ``DataTree``, or any xarray object; or
            the paths of CmdStan CSV files.
        X: The predictors, in the units in which the model was fitted.
        y: The response, or its name in ``X``.
        coefficients: The name of the coefficient vector in ``draws``, or one per coefficient.
            By default ``beta``, or else the only vector that there is.
        feature_names: The predictors' names, where neither ``draws`` nor ``X`` has them.
        intercept: Its draws, their name in ``draws``, or a constant (0 for a model with none).
            By default, a parameter called ``intercept``.
        sigma: Likewise for the noise's standard deviation.
        sigma2: Likewise for its variance; give at most one of the two.
        likelihood: The outcome's distribution.
        parameters: Likewise for the likelihood's own parameters, as ``{"dispersion": "phi"}``.
            The draws of a vector have one more axis, for its entries.
        random_state: The seed for the parameters that have no draws.
        **data_options: As for `vsusp.fit`: ``weights``, ``offset``, ``always``, ``exclude``, ….
    """
    feature_names = None if feature_names is None else list(feature_names)
    likelihood, source = resolve_plugin("likelihood", likelihood), read_source(draws)
    if isinstance(likelihood, Auto):
        raise OptionError("Name the likelihood that the draws were made under, not 'auto'.")
    design, likelihood = _build_external_design(X, y, feature_names, data_options, likelihood)
    rng = np.random.default_rng(random_state)
    shapes = _get_parameter_shapes(likelihood, design, parameters or {})
    for name in set(parameters or ()) - set(shapes):
        raise OptionError(f"The likelihood has no parameter {name!r}. {suggest_name(name, shapes)}")
    if sigma is not None and sigma2 is not None:
        raise OptionError("Give sigma or sigma2, not both.")
    has_sigma = sigma is not None or sigma2 is not None
    if has_sigma and not likelihood.has_noise:
        raise OptionError(f"The likelihood {likelihood.name!r} has no sigma. Leave it out.")

    requested = {"intercept": intercept, "sigma": sigma, "sigma2": sigma2}
    requested |= dict.fromkeys(shapes) | dict(parameters or {})
    has_names = design is not None and not design.encoder.array_names
    predictors = design.variables.feature_names if design and has_names else ()
    for name, choice in requested.items():
        if choice is None and not (name.startswith("sigma") and has_sigma):
            aliases = _CONVENTIONAL_NAMES.get(name, (name,))
            matches = (key for key in aliases if key in source.arrays and key not in predictors)
            requested[name] = next(matches, None)
    reserved_names = {choice for choice in requested.values() if isinstance(choice, str)}
    beta, labels = _extract_coefficients(source, coefficients, predictors, reserved_names)

    if design and labels and not has_names:
        _validate_column_count(beta, design.n_columns)
        design, likelihood = _build_external_design(X, y, labels, data_options, likelihood)
    variables = design.variables if design else _build_variables(beta, feature_names or labels)
    _validate_column_count(beta, len(variables.feature_names))
    if labels and has_names and feature_names is None:
        beta = _reorder_columns(beta, labels, predictors)
    for note in design.notes if design else ():
        warn(note)
    parameter_draws = {
        name: _pool_parameter(source, name, choice, beta.shape[:2], shapes.get(name, ()))
        for name, choice in requested.items()
        if choice is not None
    }
    element_labels = {
        name: source.labels.get(key) for name, key in requested.items() if isinstance(key, str)
    }
    fit = _assemble_fit(beta, parameter_draws, element_labels, variables, design, likelihood, rng)
    if source.divergence_count is not None:
        fit = _record_divergences(fit, source.divergence_count)
    return _record_approximation(fit, source.approximation) if source.approximation else fit


def _record_divergences(fit: Fit, count: int) -> Fit:
    """Warn of ``count`` divergent transitions, whose bias R-hat and ESS do not detect."""
    metadata, design, total = {**fit.metadata, "divergences": count}, fit.design, fit.draws.n_pooled
    if count:
        note = (
            f"{count:,} of {total:,} draws are divergent transitions, so estimates and selections "
            "may be biased. Sample again with a higher adapt_delta or target_accept, or "
            "reparameterize the model."
        )
        warn(note, ConvergenceWarning)
        design = None if design is None else design.with_notes([note])
    if count > MAX_DIVERGENT_FRACTION * total:
        metadata["convergence"] = {**fit.convergence, "converged": False}
    posterior = attrs.evolve(fit.posterior, metadata=metadata)
    return attrs.evolve(fit, posterior=posterior, design=design)


def _record_approximation(fit: Fit, method: str) -> Fit:
    """Mark the fit as not converged: R-hat and ESS cannot detect approximation error."""
    warn(f"These draws are from a {method} approximation, which may be far from the posterior.")
    convergence = {**fit.convergence, "converged": False, "max_rhat": None, "min_ess": None}
    metadata = {**fit.metadata, "approximation": method, "convergence": convergence}
    return attrs.evolve(fit, posterior=attrs.evolve(fit.posterior, metadata=metadata))


def _assemble_fit(
    beta: Floats,
    parameter_draws: dict[str, Floats],
    labels: Mapping[str, list[str] | None],
    variables: Variables,
    design: Design | None,
    likelihood: Likelihood,
    rng: np.random.Generator,
) -> Fit:
    matrix = beta.reshape(-1, beta.shape[2])
    if "sigma" in parameter_draws:
        parameter_draws["sigma2"] = parameter_draws.pop("sigma") ** 2
    if not likelihood.has_noise:
        parameter_draws["sigma2"] = np.ones(len(matrix))
    if design is not None and design.is_constant.any():
        # The coefficient of a constant column is absorbed into the intercept.
        shift = matrix[:, design.is_constant] @ design.center[design.is_constant]
        if shift.any():
            parameter_draws["intercept"] = parameter_draws.get("intercept", 0.0) + shift
        matrix = np.where(design.is_constant, 0, matrix)
    if not likelihood.has_intercept and design is not None:
        # As in a fit, an average row has η = 0.
        parameter_draws["intercept"] = -matrix @ design.center
    draws = CoefficientDraws(matrix, len(beta))
    supplied = set(parameter_draws)
    if design is not None and not np.isnan(design.outcome.y).any():
        parameter_draws = draw_missing_parameters(draws, parameter_draws, design, likelihood, rng)
    by_chain = {
        name: values.reshape(beta.shape[:2] + values.shape[1:])
        for name, values in parameter_draws.items()
    }
    entries = {
        name: tuple(labels.get(name) or map(str, range(1, values.shape[1] + 1)))
        for name, values in parameter_draws.items()
        if values.ndim == 2
    }
    posterior = Posterior(
        draws,
        by_chain.pop("intercept", None),
        by_chain.pop("sigma2", None),
        likelihood_draws=by_chain,
        metadata={"sampler": "external", "completed": sorted(set(parameter_draws) - supplied)},
        entries=entries,
    )
    fit = Fit(posterior, variables, design, likelihood)
    if likelihood.conjugate and "outcome" in fit.offers:
        _warn_on_scale_mismatch(fit)
    return fit


def _build_external_design(
    X: Any, y: Any, names: Any, options: dict[str, Any], likelihood: Likelihood
) -> tuple[Design | None, Likelihood]:
    if X is None and y is None and not options:
        return None, likelihood
    if X is None:
        raise OptionError(f"{format_names(options or ['y'])} cannot be used without X.")
    defaults = {"keep_rows": True, "weights_are": "counts"}
    data_options = build_from_options(
        DataOptions, {**defaults, **options, "feature_names": names}, "from_draws"
    )
    formula = parse_formula(data_options)
    if (
        data_options.random_effects
        or data_options.kinship is not None
        or (formula and formula.groupings)
    ):
        raise OptionError("from_draws has no draws of random effects. Exclude the groups' column.")
    if y is None and data_options.formula is None:
        table = as_table(X, data_options, text_columns=data_options.factors)
        design = build_design(table, np.zeros(len(table)), data_options)
        missing_y = np.full(len(design.outcome), np.nan)
        return design.replace(
            outcome=attrs.evolve(design.outcome, y=missing_y), held_out=None
        ), likelihood
    design = build_design(X, y, data_options, likelihood.reads)
    likelihood = likelihood.resolve(design)
    return design.replace(outcome=prepare_outcome(likelihood, design.outcome)), likelihood


def _get_parameter_shapes(
    likelihood: Likelihood, design: Design | None, supplied: Mapping[str, Any]
) -> dict[str, tuple[int, ...] | None]:
    """Return the shape of one draw of each likelihood parameter, or None where it is unknown."""
    if design is None or np.isnan(design.outcome.y).any():
        # The shapes of a likelihood's vector parameters depend on the response.
        return dict.fromkeys([*supplied, *likelihood.parameter_priors()])
    initial = likelihood.initial(design.outcome, np.random.default_rng(0))
    return {name: np.shape(value) for name, value in initial.items()}


def _build_variables(beta: Floats, names: Sequence[Any] | None) -> Variables:
    names = [str(name) for name in names or make_default_names(beta.shape[2])]
    if duplicates := find_duplicates(names):
        raise DataError(f"More than one predictor is called {format_names(duplicates)}.")
    return Variables.from_columns(names)


def _extract_coefficients(
    source: NamedDraws,
    choice: str | Sequence[str] | None,
    predictors: Sequence[str],
    reserved_names: set[str],
) -> tuple[Floats, list[str] | None]:
    """Return the coefficient draws, shape (chain, draw, predictor), and their labels, if any."""
    vectors = [name for name, array in source.arrays.items() if array.ndim == 3]
    scalars = [name for name, array in source.arrays.items() if array.ndim == 2]
    if choice is None:
        if predictors and set(predictors) <= set(scalars):
            choice = predictors
        elif "beta" in vectors:
            choice = "beta"
        elif source.is_coefficient_table:
            choice = [name for name in scalars if name not in reserved_names]
        elif len(vectors) == 1:
            choice = vectors[0]
        else:
            raise OptionError(
                "Say which draws are the coefficients, as in coefficients='b'. "
                f"The parameters are {format_names(vectors + scalars, 20)}."
            )
    if isinstance(choice, str) and choice not in scalars:
        beta, labels = _get_parameter(source, choice, "coefficients"), source.labels.get(choice)
    else:
        labels = [choice] if isinstance(choice, str) else list(choice)
        columns = [_get_parameter(source, name, "coefficients") for name in labels]
        if not columns or any(column.ndim != 2 for column in columns):
            raise DataError("coefficients must name one vector, or one scalar per predictor.")
        beta = np.stack(columns, axis=-1)
    if beta.ndim != 3 or not beta.size:
        raise DataError(
            f"The coefficients have shape {beta.shape}, and need at least one chain, one draw and "
            "one predictor, in that order."
        )
    if not np.isfinite(beta).all():
        chain, draw, column = np.argwhere(~np.isfinite(beta))[0] + 1
        raise DataError(
            f"Coefficient {column} is missing or infinite at draw {draw} of chain {chain}."
        )
    return beta, labels


def _get_parameter(source: NamedDraws, name: str, option: str) -> Floats:
    if name not in source.arrays:
        raise OptionError(
            f"{option} names {name!r}, which is not in draws. {suggest_name(name, source.arrays)}"
        )
    return to_float_array(source.arrays[name], name)


def _pool_parameter(
    source: NamedDraws,
    name: str,
    choice: Any,
    shape: tuple[int, ...],
    draw_shape: tuple[int, ...] | None,
) -> Floats:
    """Validate a parameter's draws and pool the chains. ``draw_shape`` is inferred if None."""
    values = (
        _get_parameter(source, choice, name)
        if isinstance(choice, str)
        else to_float_array(choice, name)
    )
    draw_count = shape[0] * shape[1]
    draw_shape = values.shape[2:] if draw_shape is None else draw_shape
    if values.shape not in (
        draw_shape,
        (draw_count, *draw_shape),
        (*shape, *draw_shape),
        (*shape, *(draw_shape or [1])),
    ):
        suffix = f", and it has {draw_shape[0]} entries" if draw_shape else ""
        raise DataError(
            f"{name} has shape {values.shape}, but there are {shape[0]} chains of {shape[1]} "
            f"draws{suffix}."
        )
    if not np.isfinite(values).all() or (name.startswith("sigma") and (values <= 0).any()):
        requirement = "positive and finite" if name.startswith("sigma") else "finite"
        raise DataError(f"Every draw of {name} must be {requirement}.")
    return np.broadcast_to(values.reshape(-1, *draw_shape), (draw_count, *draw_shape)).astype(float)


def _validate_column_count(beta: Floats, column_count: int) -> None:
    if beta.shape[2] != column_count:
        raise DataError(
            f"The draws have {beta.shape[2]:,} coefficients, but there are {column_count:,} "
            "predictor columns. Pass the fitted design matrix, and give an intercept as intercept=."
        )


def _reorder_columns(beta: Floats, labels: Sequence[str], names: Sequence[str]) -> Floats:
    """Permute the last axis of ``beta`` from the order of ``labels`` to that of ``names``."""
    label_index = {label: index for index, label in enumerate(labels)}
    if missing := [name for name in names if name not in label_index]:
        raise DataError(
            f"X has {format_names(missing)}, but the draws are named {format_names(labels)}. "
            "Rename one side, or pass the draws as an array to match them by position."
        )
    return beta if list(labels) == list(names) else beta[..., [label_index[name] for name in names]]


def _warn_on_scale_mismatch(fit: Fit) -> None:
    """Warn if the draws fit y worse than its mean, as when X or y is on a different scale."""
    outcome = fit.training.outcome
    y = outcome.y - outcome.offset
    fitted = compute_mean_eta(fit, EncodedRows.from_design(fit.training))
    total_squares = outcome.weights @ (y - np.average(y, weights=outcome.weights)) ** 2
    if outcome.weights @ (outcome.y - fitted) ** 2 > 1.5 * total_squares:
        warn(
            "These draws fit y worse than its mean does. Pass X and y as they were fitted: "
            "the same columns in the same order, centred or scaled in the same way."
        )
