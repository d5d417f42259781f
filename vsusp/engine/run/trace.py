"""Conversion of draws from a `Batch` to `DrawBuffer` records, and from those to a `Posterior`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.regression.rotated_design import RotatedDesign
from vsusp.engine.run.draw_buffer import DrawBuffer, Record, SparseRows
from vsusp.engine.state.batch import BETA, LOCAL, Batch
from vsusp.engine.state.chain import Chain
from vsusp.engine.state.tuning import pool_sums
from vsusp.posterior.component_draws import ComponentDraws
from vsusp.posterior.convergence import compute_inclusion_mcse
from vsusp.posterior.draws import CoefficientDraws
from vsusp.posterior.posterior import Posterior
from vsusp.priors import ScaledPrior

PRIOR_PREFIX = "prior."
LIKELIHOOD_PREFIX = "likelihood."
RATIO_PREFIX = "ratio."
EFFECTS_PREFIX = "effects."


def build_record(
    batch: Batch, problem: StandardizedProblem, chain: Chain, dtype: Any, keep_local: bool
) -> Record:
    """Return the arrays to store. Dense draws are converted to user units now, to avoid a copy."""
    prior = dict(batch.prior)
    scales = prior.pop("scales", None)
    effects = {
        label: np.multiply(values, problem.units.scale, dtype=dtype)
        for label, values in batch.effects.items()
    }
    groups = {
        PRIOR_PREFIX: prior,
        LIKELIHOOD_PREFIX: batch.parameters,
        RATIO_PREFIX: batch.ratios,
        EFFECTS_PREFIX: effects,
    }
    record: Record = {
        prefix + name: x for prefix, group in groups.items() for name, x in group.items()
    }
    record["sigma2"] = batch.sigma2
    if batch.log_likelihood is not None:
        record["log_likelihood"] = batch.log_likelihood
    if batch.entries is not None:
        draws, columns = batch.entries[:, :2].T.astype(np.int64)
        terms = problem.term_of_column[columns]
        is_first_column = (terms >= 0) & (problem.first_column[terms] == columns)
        values = batch.entries[is_first_column, LOCAL]
        values = (
            values
            if scales is None
            else values * scales[draws[is_first_column], terms[is_first_column]]
        )
        record["local"] = _build_sparse_rows(
            batch, draws[is_first_column], problem.term_variables[terms[is_first_column]], values
        )
        if batch.beta is None:
            record["coefficients"] = _build_sparse_rows(
                batch, draws, columns, batch.entries[:, BETA]
            )
    if batch.beta is not None and batch.local is not None:
        variances = batch.local if scales is None else batch.local * scales
        retained_fraction = _compute_retained_fraction(
            variances, prior, np.s_[:, None], problem.information
        )
        chain.accumulate(
            kept=len(batch),
            share=retained_fraction.sum(axis=0),
            unshrunk=(retained_fraction > 0.5).sum(axis=0),
        )
        record[PRIOR_PREFIX + "effective"] = retained_fraction @ problem.prior_problem.sizes.astype(
            float
        )
        coefficients, record["intercept"] = _to_user_units(batch.beta, problem)
        record["coefficients"] = coefficients.astype(dtype, copy=False)
        if keep_local and batch.entries is None:
            record["local"] = _expand_to_variables(
                variances, problem, np.zeros(len(problem.design.variables))
            )
    return record


def build_posterior(
    problem: StandardizedProblem,
    buffer: DrawBuffer,
    chains: Sequence[Chain],
    component_designs: Mapping[str, RotatedDesign],
    inclusion: Floats | None,
    **fields: Any,
) -> Posterior:
    """``inclusion`` holds exact or Rao-Blackwellised term probabilities, if available."""

    def get_group(prefix: str) -> dict[str, Floats]:
        names = [name for name in buffer.dense if name.startswith(prefix)]
        return {name.removeprefix(prefix): buffer.get_by_chain(name) for name in names}

    prior = get_group(PRIOR_PREFIX)
    sigma2 = buffer.get_by_chain("sigma2")
    response_scale = problem.units.scale
    local = buffer.get_pooled("local", len(problem.design.variables))
    if problem.has_exact_zeros:
        beta = buffer.get_pooled("coefficients", problem.n_columns + 1)
        coefficients, intercept = _to_user_units(beta, problem)
        assert local is not None
        retained_fraction, unshrunk, effective_size = _summarize_sparse_shrinkage(
            local[:, problem.term_variables], prior, problem
        )
        prior["effective"] = effective_size.reshape(sigma2.shape)
    else:
        coefficients = buffer.get_pooled("coefficients", problem.n_columns)
        intercept, sums = buffer.get_by_chain("intercept"), pool_sums(chains)
        retained_fraction, unshrunk = sums["share"] / sums["kept"], sums["unshrunk"] / sums["kept"]
    always = problem.design.variables.always.astype(float)
    means = {"kappa": 1 - _expand_to_variables(retained_fraction, problem, always)}
    means["unshrunk"] = _expand_to_variables(unshrunk, problem, always)
    if problem.two_group_prior is not None:
        assert local is not None
        frequencies = (
            np.bincount(local.indices, minlength=len(always))[problem.term_variables] / sigma2.size
        )
        means["inclusion"] = _expand_to_variables(
            frequencies if inclusion is None else inclusion, problem, always
        )
        means["inclusion_error"] = compute_inclusion_mcse(local, len(chains))
        if fields.get("model_probabilities") is not None:
            means["inclusion_error"][:] = 0
        if chains[0].state.prior_state.log_odds is None and problem.inclusion.shared.any():
            prior["q"] = _draw_inclusion_rates(local, problem, fields["metadata"]["seed"]).reshape(
                sigma2.shape
            )
    learns_global = isinstance(problem.prior, ScaledPrior) and problem.prior.learns_global
    if not learns_global and np.all(prior["tau2"] == 1):
        del prior["tau2"]
    components = {
        component.label: ComponentDraws(
            component,
            response_scale * np.sqrt(sigma2 * buffer.get_by_chain(RATIO_PREFIX + component.label)),
            buffer.get_by_chain(EFFECTS_PREFIX + component.label).reshape(sigma2.size, -1),
            *_get_basis(component_designs[component.label], component.on_predictors, problem),
            _build_coefficient_map(problem) if component.on_predictors else None,
        )
        for component in problem.model.all_components
    }
    parameters = get_group(LIKELIHOOD_PREFIX)
    return Posterior(
        coefficients=CoefficientDraws(coefficients, len(chains)),
        intercept=intercept.reshape(sigma2.shape),
        sigma2=sigma2 * response_scale**2,
        prior_draws=prior,
        likelihood_draws=parameters,
        by_variable=means,
        local=local,
        entries=_build_entry_labels({**prior, **parameters}, problem),
        components=components,
        log_likelihood=get_group("log_likelihood").get(""),
        **fields,
    )


def _get_basis(
    rotated: RotatedDesign, on_predictors: bool, problem: StandardizedProblem
) -> tuple[Any, bool]:
    """Return the cached `ComponentDraws.basis` and `ComponentDraws.by_rows`."""
    if "basis" not in rotated.cache:
        rotated.cache["basis"] = _compute_basis(rotated, on_predictors, problem)
    return rotated.cache["basis"]  # type: ignore[no-any-return]


def _compute_basis(
    rotated: RotatedDesign, on_predictors: bool, problem: StandardizedProblem
) -> tuple[Any, bool]:
    decomposition = rotated.decomposition
    assert decomposition is not None
    if decomposition.basis is not None:
        return decomposition.basis, False
    if on_predictors and len(problem.shrunk) <= 1.5 * len(problem.outcome):
        rotated_columns = rotated.columns[problem.shrunk][:, : rotated.rank]  # which is V√(pd)
        return rotated_columns.T / (
            rotated.singular_values[:, None] * np.sqrt(problem.n_terms)
        ), False
    return rotated.metric.apply_transpose(
        decomposition.directions[: rotated.rank]
    ) / rotated.singular_values[:, None], True


def _to_user_units(beta: Any, problem: StandardizedProblem) -> tuple[Any, Floats]:
    """Return the coefficients and the intercept, from dense or sparse standardised draws."""
    if isinstance(beta, np.ndarray) and not problem.bases:
        coefficients = beta[:, :-1] * (problem.units.scale / problem.scale)
    else:
        coefficients = beta[:, :-1] @ problem.unstandardizing_matrix.T
    intercept = beta[:, -1] if isinstance(beta, np.ndarray) else beta[:, [-1]].toarray()[:, 0]
    intercept = (
        problem.units.center + problem.units.scale * intercept * problem.likelihood.has_intercept
    )
    if not isinstance(coefficients, np.ndarray):
        coefficients.sort_indices()
    return coefficients, intercept - coefficients @ problem.design.center


def _compute_retained_fraction(
    local: Floats, prior: Mapping[str, Floats], draw_index: Any, information: Floats
) -> Floats:
    """Return 1 − κ for the shrinkage factor κ = 1 / (1 + information × v) of each ``local``."""
    ratio = local * prior["tau2"].ravel()[draw_index]
    if "cap" in prior:
        ratio /= 1 + ratio / prior["cap"].ravel()[draw_index]
    ratio *= information
    ratio /= 1 + ratio
    return ratio


def _summarize_sparse_shrinkage(
    local: Any, prior: Mapping[str, Floats], problem: StandardizedProblem
) -> Any:
    """Return each term's mean of 1 − κ and P(κ < ½), and each draw's effective model size."""
    entries, draw_count = local.tocoo(), local.shape[0]
    retained_fraction = _compute_retained_fraction(
        entries.data, prior, entries.row, problem.information[entries.col]
    )
    means = (
        np.bincount(entries.col, x, problem.n_terms) / draw_count
        for x in (retained_fraction, retained_fraction > 0.5)
    )
    sizes = problem.prior_problem.sizes[entries.col]
    return *means, np.bincount(entries.row, retained_fraction * sizes, draw_count).astype(float)


def _draw_inclusion_rates(local: Any, problem: StandardizedProblem, seed: int) -> Floats:
    """Draw the shared inclusion rate, which the samplers integrate out, given each draw's model."""
    has_shared_rate = np.isin(
        local.indices, problem.term_variables[problem.inclusion.shared], kind="table"
    )
    n_included = np.diff(np.append(0, np.cumsum(has_shared_rate))[local.indptr])
    return problem.inclusion.draw_rate(n_included, np.random.default_rng([seed, 1]))


def _build_coefficient_map(problem: StandardizedProblem) -> Any:
    scale = problem.units.scale * np.sqrt(problem.n_terms)
    return (problem.unstandardizing_matrix[:, problem.shrunk] / scale).tocsr()


def _build_entry_labels(
    draws: Mapping[str, Floats], problem: StandardizedProblem
) -> dict[str, tuple[str, ...]]:
    labels = {
        **problem.prior.entries(problem.prior_problem),
        **problem.likelihood.entries(problem.outcome),
    }
    return {
        name: tuple(labels.get(name) or map(str, range(1, values.shape[2] + 1)))
        for name, values in draws.items()
        if values.ndim == 3
    }


def _build_sparse_rows(batch: Batch, draws: Ints, indices: Ints, values: Floats) -> SparseRows:
    return SparseRows(np.bincount(draws, minlength=len(batch)), indices.astype(np.int32), values)


def _expand_to_variables(
    by_term: Floats, problem: StandardizedProblem, fill_values: Floats
) -> Floats:
    """Expand the last axis from terms to variables, with ``fill_values`` for non-terms."""
    values = np.tile(fill_values, (*by_term.shape[:-1], 1))
    values[..., problem.term_variables] = by_term
    return values
