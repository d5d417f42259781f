"""A design and a model, converted to the standardised scale on which the samplers work."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.data.columns.outcome import Outcome
from vsusp.data.design.design import Design
from vsusp.data.summary_statistics.cross_products import compress_design
from vsusp.engine.problem.columns import Columns
from vsusp.engine.problem.term_bases import compute_term_basis
from vsusp.errors import DataError, format_names
from vsusp.likelihoods import Fitted, Likelihood, Units
from vsusp.likelihoods.tools.parameters import ParameterTransform
from vsusp.model.model import Model
from vsusp.priors import Inclusion, Prior, Problem, Ridge, TwoGroupPrior

WEAK_PRIOR_SD = 10.0
"""The prior sd of unshrunk coefficients on a link scale, for a standardised predictor."""
MAX_CONDENSED_COLUMNS = 5000


@attrs.frozen(eq=False, slots=False)
class StandardizedProblem:
    """Centred columns divided by `scale`, and a linear predictor in `units`.

    A coefficient vector here has one entry more than the design has columns: the intercept, last.
    A *term* is a variable that the shrinkage prior applies to.

    Attributes:
        design: The rows to sample from; for tall Gaussian data, equivalent pseudo-observations.
        model: The model, with its prior resolved.
        units: The origin and scale of the linear predictor.
        scale: The divisor of each column.
        term_variables: The variable index of each term.
        unshrunk: The columns outside the prior: the intercept and the ``always`` variables.
        information: Each term's Fisher information per coefficient, in units of 1/σ².
        bases: For each multi-column term, its columns and their `compute_term_basis`.
    """

    design: Design
    model: Model
    prior_problem: Problem
    units: Units
    scale: Floats
    term_variables: Ints
    unshrunk: Ints
    information: Floats
    bases: tuple[tuple[Ints, Floats], ...]

    @classmethod
    def from_design(cls, design: Design, model: Model, *, condensed: bool = True) -> Self:
        likelihood, variables, n = model.likelihood, design.variables, design.n_observations
        units = likelihood.units(design.outcome)
        sd = units.scale * np.sqrt(len(design.outcome) / n) if model.standardize else 1.0
        units = attrs.evolve(units, scale=float(sd))
        term_variables = np.flatnonzero(design.is_varying & ~variables.always)
        multi_column = (
            term_variables[variables.sizes[term_variables] > 1]
            if model.standardize
            else term_variables[:0]
        )
        bases = tuple(compute_term_basis(design, variable) for variable in multi_column)
        is_tall = design.n_columns <= min(MAX_CONDENSED_COLUMNS, len(design.outcome) / 1.5 - 2)
        has_row_components = not all(component.on_predictors for component in model.all_components)
        if condensed and is_tall and likelihood.condenses and not has_row_components:
            design = compress_design(design)

        if not len(term_variables):  # every variable is in `always`, so the prior has no terms
            model = attrs.evolve(model, prior=Ridge(scale=1.0), background=False)
        always = np.flatnonzero(variables.always[variables.variable_indices] & ~design.is_constant)
        scale = design.scale if model.standardize else np.ones(design.n_columns)
        norms = variables.total(n * (design.scale / scale) ** 2) / variables.sizes
        if not likelihood.has_noise and model.standardize:
            # These are frequency weights, so their mean must not affect the column scales.
            scale = scale / np.sqrt(design.outcome.weights.mean())
        elif not likelihood.has_noise:
            norms /= design.outcome.weights.mean()
        information = units.information * norms[term_variables]
        problem = Problem.of(
            variables,
            term_variables,
            n_observations=n,
            information=float(information.mean()) if len(term_variables) else 1.0,
            has_noise=likelihood.has_noise,
        )
        problem.require(model.prior)
        model = attrs.evolve(model, prior=model.prior.resolve(problem))
        unshrunk = np.append(always, design.n_columns)
        if model.standardize:
            information = information / problem.sizes
        result = cls(
            design, model, problem, units, scale, term_variables, unshrunk, information, bases
        )
        if len(always) and result.unshrunk_precisions[0] == 0:
            _validate_identifiability(design, always)
        return result

    def with_outcome(self, outcome: Outcome) -> Self:
        """Return a copy with ``outcome`` replaced and the standardisation unchanged."""
        return attrs.evolve(self, design=self.design.replace(outcome=outcome))

    @property
    def prior(self) -> Prior:
        return self.model.prior

    @property
    def likelihood(self) -> Likelihood:
        return self.model.likelihood

    @property
    def outcome(self) -> Outcome:
        return self.design.outcome

    @property
    def n_columns(self) -> int:
        return self.design.n_columns

    @property
    def n_terms(self) -> int:
        return len(self.term_variables)

    @cached_property
    def two_group_prior(self) -> TwoGroupPrior | None:
        """The prior if it is a spike-and-slab, and otherwise None."""
        return self.prior if isinstance(self.prior, TwoGroupPrior) else None

    @cached_property
    def has_exact_zeros(self) -> bool:
        """Whether the spike is a point mass at zero, so that draws are sparse."""
        return self.two_group_prior is not None and self.two_group_prior.spike == 0

    @property
    def is_conjugate(self) -> bool:
        """Whether the coefficients and σ are normal and inverse gamma, given the prior's state."""
        return self.likelihood.conjugate and not self.model.all_components

    @cached_property
    def inclusion(self) -> Inclusion:
        assert self.two_group_prior is not None
        return self.two_group_prior.inclusion(self.prior_problem)

    @cached_property
    def coordinates(self) -> ParameterTransform:
        """The likelihood's parameters as coordinates; empty unless all have a declared prior."""
        priors = self.likelihood.parameter_priors()
        drawn = self.likelihood.initial(self.outcome, np.random.default_rng(0))
        sizes = {name: len(value) for name, value in drawn.items() if np.ndim(value)}
        return ParameterTransform(priors if priors.keys() == drawn.keys() else {}, sizes)

    @cached_property
    def cap(self) -> float:
        """The prior's soft upper bound on a variance on the link scale; infinite if none."""
        if self.likelihood.has_noise or not self.n_terms:
            return np.inf
        sd = (self.design.scale / self.scale)[self.shrunk]
        variance = np.mean(sd**2) / self.outcome.weights.mean()
        return self.prior.link_cap(self.prior_problem) / float(variance)

    @cached_property
    def shrunk(self) -> Ints:
        """The columns of the terms, in order."""
        return self.design.variables.get_columns(self.term_variables)

    def get_term_columns(self, terms: Ints) -> Ints:
        if len(self.shrunk) == self.n_terms:
            return self.shrunk[terms]
        return self.design.variables.get_columns(self.term_variables[terms])

    @cached_property
    def term_of_column(self) -> Ints:
        """-1 for a column in no term."""
        terms = np.full(self.n_columns + 1, -1)
        terms[self.shrunk] = np.repeat(np.arange(self.n_terms), self.prior_problem.sizes)
        return terms

    @cached_property
    def first_column(self) -> Ints:
        return self.design.variables.starts[self.term_variables]

    @cached_property
    def unshrunk_precisions(self) -> Floats:
        """1/v for each unshrunk column; zero makes its prior flat."""
        default = np.inf if self.likelihood.has_noise else WEAK_PRIOR_SD
        precisions = np.full(len(self.unshrunk), (self.model.unshrunk_sd or default) ** -2.0)
        precisions[-1] *= self.likelihood.has_intercept
        return precisions

    @property
    def n_unshrunk(self) -> int:
        """The number of unshrunk parameters, excluding an intercept that the likelihood ignores."""
        return len(self.unshrunk) - (not self.likelihood.has_intercept)

    def compute_noise_power(self, likelihood_power: float) -> float:
        """The exponent of 1/σ with the coefficients integrated out; zero if σ is fixed."""
        n_flat = np.count_nonzero(self.unshrunk_precisions == 0)
        return (
            float(likelihood_power - n_flat + 2 * self.model.noise.shape)
            * self.likelihood.has_noise
        )

    @property
    def columns(self) -> Columns:
        """The unweighted columns."""
        design = self.design
        scaled = Columns(
            design.X,
            design.center,
            self.scale,
            np.ones((1, len(self.outcome))),
            np.append(np.full(self.n_columns, -1), 0),
        )
        transformed = [basis.T @ scaled[columns] for columns, basis in self.bases]
        materialized = np.concatenate([*(columns for columns, _ in self.bases), [self.n_columns]])
        row_index = np.full(self.n_columns + 1, -1)
        row_index[materialized] = np.arange(len(materialized))
        return attrs.evolve(
            scaled,
            materialized=np.vstack([*transformed, scaled.materialized]),
            materialized_index=row_index,
        )

    @cached_property
    def kurtosis(self) -> Floats:
        """The unweighted kurtosis of each column about its centre; zero for a constant one."""

        def compute_kurtosis(_: slice, values: Floats) -> Floats:
            squares = values * values
            fourth_moments = np.einsum("ij,ij->i", squares, squares) / values.shape[1]
            return fourth_moments / np.maximum(squares.mean(axis=1) ** 2, np.finfo(float).tiny)

        return np.concatenate(self.columns.map_blocks(compute_kurtosis))

    @cached_property
    def unstandardizing_matrix(self) -> Any:
        """The sparse map from coefficients, without the intercept, to the original scale."""
        from scipy import sparse

        is_single = np.ones(self.n_columns, bool)
        for columns, _ in self.bases:
            is_single[columns] = False
        (diagonal,) = np.nonzero(is_single)
        parts: list[Any] = [(np.ones(len(diagonal)), diagonal, diagonal)]
        parts += [
            (A.ravel(), np.repeat(indices, len(indices)), np.tile(indices, len(indices)))
            for indices, A in self.bases
        ]
        values, rows, columns = map(np.concatenate, zip(*parts, strict=True))
        values *= self.units.scale / self.scale[rows]
        return sparse.csr_array((values, (rows, columns)), shape=(self.n_columns,) * 2)

    def to_fitted(self, eta: Floats, sigma2: Any, parameters: Mapping[str, Any]) -> Fitted:
        """Convert standardised ``eta`` and ``sigma2`` to the likelihood's original scale."""
        scaled = eta if self.units.scale == 1 else self.units.scale * eta
        return Fitted(scaled + self._origin, self.units.scale * np.sqrt(sigma2), parameters)

    def to_fitted_draws(
        self, eta: Floats, sigma2: Floats, parameters: Mapping[str, Floats]
    ) -> Fitted:
        """Like `to_fitted`, with draws along the first axis."""
        by_draw = {name: values.reshape(len(eta), -1) for name, values in parameters.items()}
        return self.to_fitted(eta, sigma2[:, None] if self.likelihood.has_noise else 1.0, by_draw)

    def compute_log_likelihood(
        self, eta: Floats, sigma2: float, parameters: Mapping[str, Any]
    ) -> float:
        """The log likelihood, up to terms that do not depend on η or σ."""
        fitted = self.to_fitted(eta, sigma2, parameters)
        return float(self.likelihood.log_kernel(self.outcome, fitted).sum())

    def standardize_working_response(
        self, response: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        """Return √ω z on the standardised scale and √ω, for ``response`` z and ``weights`` ω."""
        root_weights = np.sqrt(weights)
        return (response - self._origin) / self.units.scale * root_weights, root_weights

    @cached_property
    def _origin(self) -> Floats:
        return self.units.center + self.outcome.offset


def _validate_identifiability(design: Design, always: Ints) -> None:
    rank = np.linalg.matrix_rank(design.standardized(always), rtol=1e-7)
    if rank < len(always) or len(always) + 2 > design.n_observations:
        names = [design.variables.feature_names[column] for column in always]
        raise DataError(
            f"The columns in `always` ({format_names(names)}) cannot all be estimated from "
            f"{design.n_observations} rows: they are collinear, or too many. Keep fewer."
        )
