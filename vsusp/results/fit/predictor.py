"""The linear predictor η of a fit, on its training rows or on new ones.

No other module in `vsusp.results` computes η, so a new model term is added only here.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, Self

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints, Matrix, split_blocks, to_dense
from vsusp.data.columns.auxiliary import merge_read_modes
from vsusp.data.design.design import Design
from vsusp.data.encoding.encoder import Encoder
from vsusp.data.grouping.clusters import collect_supplied_values
from vsusp.errors import OptionError
from vsusp.imputation.imputer import get_filled_inputs, needs_imputation
from vsusp.likelihoods.base import Fitted
from vsusp.posterior.component_draws import ComponentDraws
from vsusp.posterior.component_effects import TotalDraws, compute_effect_draws, project_row_loadings
from vsusp.posterior.draws import CoefficientDraws
from vsusp.posterior.posterior import Posterior
from vsusp.results.fit.fit_data import FitData


@attrs.frozen(eq=False)
class EncodedRows:
    """The inputs of the linear predictor η for a set of rows.

    Attributes:
        X: The encoded predictors.
        offset: The offset added to η.
        index: The rows' pandas index, if they had one.
        columns: The auxiliary columns that components and the likelihood read. If empty, the
            only component in η is the background.
        compute_imputation_sd: Returns the sd of each row's η due to its missing values.
    """

    X: Matrix
    offset: Floats
    index: Any = None
    columns: Mapping[str, Any] = attrs.field(factory=dict)
    compute_imputation_sd: Callable[[], Floats] | None = None

    @classmethod
    def from_design(cls, design: Design) -> Self:
        return cls(design.X, design.outcome.offset, columns=design.outcome.columns)

    @classmethod
    def from_fixed_effects(cls, design: Design) -> Self:
        """The rows without their random effects; selection concerns only the fixed effects."""
        return cls(design.X, design.outcome.offset)

    def __len__(self) -> int:
        return self.X.shape[0]

    def iter_blocks(self, elements_per_row: int) -> Iterator[tuple[slice, EncodedRows]]:
        """Yield blocks of consecutive rows, each with its slice."""
        X = self.X if isinstance(self.X, np.ndarray) else self.X.tocsr()
        for block in split_blocks(len(self), elements_per_row):
            columns = {name: values[block] for name, values in self.columns.items()}
            yield block, EncodedRows(X[block], self.offset[block], columns=columns)


def get_encoder(fit: FitData) -> Encoder:
    """The training data's encoder or, without one, an encoder of plain numeric columns."""
    return fit.design.encoder if fit.design else Encoder.from_columns(fit.feature_names)


def encode_rows(
    fit: FitData, new: Any, offset: Any = None, columns: Ints | None = None, **supplied: Any
) -> tuple[FitData, EncodedRows]:
    """Encode ``new``; return the fit that matches its columns, and the encoded rows.

    Args:
        fit: The fit.
        new: New data; None means the training data.
        offset: The offset of new rows that have no column for it.
        columns: A submodel's columns. New rows then need only the inputs of those columns, and
            the returned fit's draws are restricted to match.
        **supplied: The ``random_effects`` and ``kinship`` of new rows.
    """
    if new is None:
        if fit.design is None or fit.design.summarized_count is not None:
            raise OptionError("This fit has no training rows. Pass the rows to predict.")
        for name, value in {"offset": offset, **supplied}.items():
            if value is not None:
                raise OptionError(f"{name} belongs to new rows. Pass the rows too.")
        return fit, attrs.evolve(
            EncodedRows.from_design(fit.design),
            compute_imputation_sd=partial(_compute_training_imputation_sd, fit),
        )
    encoder = narrowed = get_encoder(fit)
    if columns is not None:
        narrowed, encoded_columns = encoder.restrict(columns)
        draws = CoefficientDraws(fit.draws.pooled(encoded_columns), fit.draws.n_chains)
        fit = attrs.evolve(fit, posterior=attrs.evolve(fit.posterior, coefficients=draws))
    table = encoder.read_table(new, narrowed.columns)
    required = merge_read_modes(item.component for item in get_row_components(fit))
    auxiliary = encoder.encode_auxiliary(
        table, required, collect_supplied_values(table, encoder.auxiliary_columns, **supplied)
    )
    compute_sd = partial(narrowed.compute_imputation_sd, table, fit.coefficients)
    return fit, EncodedRows(
        narrowed.encode(table),
        narrowed.compute_offset(table, offset),
        table.index,
        auxiliary,
        compute_sd,
    )


def _compute_training_imputation_sd(fit: FitData) -> Floats:
    if not needs_imputation(design := fit.training):
        return np.zeros(design.X.shape[0])
    assert design.missing is not None
    return design.encoder.compute_sd_from_mask(
        get_filled_inputs(design), design.missing.mask, fit.coefficients
    )


def compute_xbeta_draws(fit: FitData, X: Matrix) -> Floats:
    """Xβ with axes (draw, row), for the β whose posterior mean is ``fit.coefficients``."""
    return fit.total_draws.linear(X)


def get_column_draws(fit: FitData, columns: Ints) -> Floats:
    """Draws of β, including any background, for ``columns``, with axes (draw, column)."""
    return fit.total_draws.pooled(columns)


def compute_eta_draws(fit: FitData, rows: EncodedRows) -> Floats:
    """η with axes (draw, row)."""
    eta = fit.draws.linear(rows.X)
    if fit.posterior.intercept is not None:
        eta += fit.posterior.intercept.reshape(-1, 1)
    if isinstance(total := fit.total_draws, TotalDraws):
        eta += total.compute_background_eta(rows.X, fit.training.center)
    for draws in get_row_components(fit) if rows.columns else ():
        eta += compute_effect_draws(draws, *project_row_loadings(draws, fit.training, rows.columns))
    if np.any(rows.offset):
        eta += rows.offset
    return eta


def compute_mean_eta(fit: FitData, rows: EncodedRows) -> Floats:
    """The posterior mean of each row's η."""
    eta = fit.intercept + rows.offset
    for draws in get_row_components(fit) if rows.columns else ():
        eta += project_row_loadings(draws, fit.training, rows.columns)[0] @ draws.coordinates.mean(
            axis=0, dtype=float
        )
    if not isinstance(rows.X, np.ndarray):
        return eta + rows.X @ fit.coefficients
    for block in split_blocks(*rows.X.shape):
        eta[block] += to_dense(rows.X[block]) @ fit.coefficients
    return eta


def compute_centered_eta(fit: FitData) -> Floats:
    """The posterior mean of the training η without offset, centred and weighted like X."""
    return fit.training.center_values(
        compute_mean_eta(fit, _build_rows_without_offset(fit.training))
    )


def compute_intercept_draws(fit: FitData) -> Floats | None:
    """Intercept draws with axes (chain, draw), without materialising all coefficient draws."""
    if (draws := fit.posterior.intercept) is None or not fit.likelihood.has_intercept:
        return None
    origin = EncodedRows(np.zeros((1, fit.draws.n_columns)), np.zeros(1))
    return compute_eta_draws(fit, origin).reshape(draws.shape)


def compute_eta_at_center(fit: FitData) -> Floats:
    """Each draw's η at the centre of the training data, without an offset."""
    return compute_eta_draws(fit, EncodedRows(fit.training.center[None], np.zeros(1)))[:, 0]


def compute_centered_moments(
    fit: FitData, columns: Ints, about_mean: bool = False
) -> tuple[Floats, Floats]:
    """Z'f and f'f for each draw, where Z is the standardised ``columns`` and f the centred η.

    f is weighted and has no offset. With ``about_mean``, its posterior mean is subtracted.
    """
    design, draws = fit.training, fit.total_draws
    used = np.union1d(np.flatnonzero(draws.nonzero_share), columns)
    if len(used) < min(design.X.shape[0], draws.n_pooled):
        # With few nonzero columns, their Gram matrix is cheaper than a pass over the rows.
        beta = (draws.pooled(used) - about_mean * draws.mean[used]) * design.scale[used]
        products = beta @ design.compute_gram(used)
        return products[:, np.searchsorted(used, columns)], np.sum(products * beta, axis=1)
    cross, squares = np.zeros((draws.n_pooled, len(columns))), np.zeros(draws.n_pooled)
    eta_at_center = compute_eta_at_center(fit)[:, None]
    for block, rows in _build_rows_without_offset(design).iter_blocks(draws.n_pooled):
        centered = (compute_eta_draws(fit, rows) - eta_at_center) * np.sqrt(
            design.outcome.weights[block]
        )
        if about_mean:
            centered -= centered.mean(axis=0)
        cross += centered @ design.standardized(columns, block)
        squares += np.einsum("ij,ij->i", centered, centered)
    return cross, squares


def compute_fitted_draws(fit: FitData, rows: EncodedRows) -> Fitted:
    """The rows' distribution parameters at every draw. For many rows, use `iter_fitted_blocks`."""
    fitted = _build_fitted(fit, compute_eta_draws(fit, rows))
    return attrs.evolve(fitted, columns=rows.columns, baseline=partial(get_baseline, fit))


def get_baseline(fit: FitData) -> Any:
    """The baseline hazard from `Likelihood.baseline`, computed on first use and cached."""
    if "baseline" not in fit.cache:
        fit.require("A baseline hazard", "rows")
        rows, indices = EncodedRows.from_design(fit.training), np.arange(fit.draws.n_pooled)[None]
        subsets = (
            take_draws(fit, indices[:, block]) for block in split_blocks(indices.size, len(rows))
        )
        etas = (compute_eta_draws(subset, rows) for subset in subsets)
        fit.cache["baseline"] = fit.likelihood.baseline(fit.training.outcome, etas)
    return fit.cache["baseline"]


def iter_fitted_blocks(fit: FitData, rows: EncodedRows) -> Iterator[tuple[slice, Fitted]]:
    """Yield `compute_fitted_draws` for blocks of consecutive rows, to bound memory."""
    return (
        (block, compute_fitted_draws(fit, subset))
        for block, subset in rows.iter_blocks(fit.draws.n_pooled)
    )


def average_fitted(fit: FitData, rows: EncodedRows) -> Fitted:
    """One distribution per row that summarises all draws; see `Likelihood.average`."""
    likelihood = fit.likelihood
    eta = compute_mean_eta(fit, rows)
    average = likelihood.average(_build_fitted(fit, eta[None]))
    if likelihood.averages_linearly:
        return average
    for block, fitted in iter_fitted_blocks(fit, rows):
        eta[block] = likelihood.average(fitted).eta
    return attrs.evolve(average, eta=eta)


def thin_draws[AnyFit: FitData](fit: AnyFit, max_draws: int) -> AnyFit:
    """Keep about ``max_draws`` evenly spaced draws of the parameters that prediction needs."""
    chains, pooled = fit.draws.n_chains, fit.draws.n_pooled
    step = -(-pooled // max_draws)
    return fit if step == 1 else take_draws(fit, np.arange(pooled).reshape(chains, -1)[:, ::step])


def take_draws[AnyFit: FitData](fit: AnyFit, indices: Ints) -> AnyFit:
    """The fit of the pooled draws at ``indices``, whose axes are the result's (chain, draw)."""

    def take(draws: Floats | None) -> Any:
        return None if draws is None else draws.reshape(-1, *draws.shape[2:])[indices]

    coefficients = CoefficientDraws(fit.draws.matrix[indices.ravel()], len(indices))
    likelihood_draws = {name: take(draws) for name, draws in fit.posterior.likelihood_draws.items()}
    components = {
        label: component.take_draws(indices)
        for label, component in fit.posterior.components.items()
    }
    parameters = take(fit.posterior.intercept), take(fit.sigma2_draws), likelihood_draws, components
    return replace_draws(fit, coefficients, *parameters)


def replace_draws[AnyFit: FitData](
    fit: AnyFit,
    coefficients: CoefficientDraws,
    intercept: Any,
    sigma2: Any,
    likelihood_draws: Any,
    components: Any = None,
) -> AnyFit:
    """Copy ``fit`` with the given draws, and without its model, sampling options and run.

    ``components`` defaults to the fit's row-level components, which excludes a background.
    """
    if components is None:
        components = {draws.component.label: draws for draws in get_row_components(fit)}
    fields: Any = {"entries": fit.posterior.entries, "components": components}
    posterior = Posterior(
        coefficients, intercept, sigma2, likelihood_draws=likelihood_draws, **fields
    )
    return attrs.evolve(fit, posterior=posterior, model=None, sampling=None, run=None)


def _build_rows_without_offset(design: Design) -> EncodedRows:
    return EncodedRows(design.X, np.zeros(design.X.shape[0]))


def get_row_components(fit: FitData) -> list[ComponentDraws]:
    """The row-level components (random effects), which do not contribute to the coefficients."""
    return [draws for draws in fit.posterior.components.values() if draws.mixing is None]


def _build_fitted(fit: FitData, eta: Floats) -> Fitted:
    count, parameters = fit.draws.n_pooled, fit.posterior.likelihood_draws
    sigma = 1.0 if fit.sigma2_draws is None else np.sqrt(fit.sigma2_draws).reshape(-1, 1)
    return Fitted(
        eta, sigma, {name: draws.reshape(count, -1) for name, draws in parameters.items()}
    )
