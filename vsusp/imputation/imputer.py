"""Multiple imputation by chained equations (MICE; van Buuren and Groothuis-Oudshoorn 2011).

It differs from scikit-learn's imputer in two ways. Each regression's parameters are drawn (proper
imputation), without which intervals are too narrow. And the response enters a column's imputation
model only with the posterior probability that they are related: otherwise the imputed values would
reproduce a chance association, and a mostly missing column would be selected for it.
"""

import itertools
from functools import cached_property

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Bools, Floats, Ints, Matrix, to_dense
from vsusp.data.columns.outcome import Outcome
from vsusp.data.columns.predictors import Inputs
from vsusp.data.design.design import Design
from vsusp.data.missing import filling
from vsusp.data.missing.patterns import (
    IndicatorEffects,
    find_jointly_missing,
    is_caused_by_response,
    is_structurally_missing,
)
from vsusp.data.tables.columns import UNSEEN
from vsusp.data.terms.building import expand_factors
from vsusp.errors import format_names
from vsusp.imputation.chained_equations import CandidateLikelihood, ChainedEquations, Equation
from vsusp.linalg import matrices

BURNIN_ITERATIONS = 10
THINNING_ITERATIONS = 3
ROWS_PER_PREDICTOR = 20


def needs_imputation(design: Design) -> bool:
    return design.missing is not None and design.missing.mask.nnz > 0


def compute_missing_fractions(design: Design) -> Floats:
    """For each variable, the largest fraction of missing values among its inputs."""
    assert design.missing is not None
    fractions = dict(zip(design.encoder.columns, design.missing.fractions, strict=True))
    inputs = map(design.encoder.get_input_names, range(len(design.variables)))
    return np.array([max(fractions[name] for name in names) for names in inputs])


def get_filled_inputs(design: Design) -> Inputs:
    """The singly imputed input columns of a design that needs multiple imputation."""
    assert design.missing is not None
    start = design.n_columns - len(design.encoder.indicated)
    values = design.missing.inputs
    if values is None:
        values = design.X[:, :start] if design.encoder.indicated else design.X
    return design.encoder.make_inputs(values, design.outcome.rows, to_dense(design.X[:, start:]))


def build_response_columns(outcome: Outcome) -> Floats:
    """The columns that represent the response in an imputation model, of shape (row, k)."""
    y = outcome.y
    if outcome.kind == "survival":
        # The event indicator and Nelson-Aalen cumulative hazard (White and Royston 2009).
        event, time_index = outcome.status == 1, np.unique(outcome.time, return_inverse=True)[1]
        at_risk = np.cumsum(np.bincount(time_index)[::-1])[::-1]
        return np.column_stack(
            [event, np.cumsum(np.bincount(time_index, event) / at_risk)[time_index]]
        )
    if outcome.kind in ("binomial", "multivariate"):
        return (outcome.get_column(0) / np.maximum(outcome.get_column(1), 1))[:, None]
    if outcome.kind == "continuous":
        return (y - outcome.offset)[:, None]
    if y.min() < 0 or len(np.unique(y)) <= 2:
        return y[:, None]
    return np.column_stack([y * np.exp(-outcome.offset), np.log1p(y) - outcome.offset])


@attrs.frozen(eq=False, slots=False)
class Imputer:
    """Draws the missing values of a design, given the other predictors and the response.

    Attributes:
        design: A design with missing values to draw.
        response: The columns that represent the response, of shape (row, k).
        likelihood: If given, the response's columns only decide whether this is used.
    """

    design: Design
    response: Floats
    likelihood: CandidateLikelihood | None = None

    def draw(self, count: int, rng: Generator) -> list[Floats]:
        """``count`` imputations, each holding the missing values of one input after another."""
        signals, width = self._signals, self._X.shape[1]
        indicators = self._indicators[:, signals[signals >= width] - width]
        effects = IndicatorEffects.estimate(
            indicators,
            to_dense(self._X[:, signals[signals < width]]),
            self.response,
            self._prior_odds,
        )
        equations, used = self._build_equations()
        values = np.column_stack([to_dense(self._X[:, used]), indicators, self.response])
        appended = np.arange(len(used), values.shape[1])
        indicator_columns, response_columns = np.split(appended, [indicators.shape[1]])
        chain = ChainedEquations(values, response_columns, indicator_columns, self.likelihood, rng)
        imputations = []
        for index in range(count):
            # An indicator's own effect on the response must not shift the imputed values.
            is_included, shifts = effects.draw(rng)
            adjusted = np.hstack([indicators * is_included, self.response - indicators @ shifts])
            chain.replace_columns(appended, adjusted)
            for _ in range(THINNING_ITERATIONS if index else BURNIN_ITERATIONS):
                for equation in itertools.compress(equations, ~self._is_structural):
                    chain.update(equation)
            imputed = [
                np.full(len(item.missing_rows), UNSEEN)
                if is_structural
                else chain.get_imputed(item)
                for item, is_structural in zip(equations, self._is_structural, strict=True)
            ]
            imputations.append(np.concatenate(imputed))
        return imputations

    def complete_design(self, imputation: Floats) -> Design:
        """The design completed by ``imputation``, with response-caused indicators set to zero."""
        design, inputs = self.design, self._inputs
        columns, missing_mask = self._missing
        values = to_dense(inputs.values[:, columns])
        values.T[missing_mask.T] = imputation
        for column, index in zip(values.T, columns, strict=True):
            if limits := design.encoder.limits.get(inputs.names[index]):
                np.clip(column, *limits, out=column)
        inputs = attrs.evolve(
            inputs,
            values=matrices.replace_columns(inputs.values, columns, values),
            indicators=self._indicators * ~self._is_consequence,
        )
        return attrs.evolve(
            design,
            X=design.encoder.terms.evaluate(inputs),
            inputs=design.encoder.select_encoded_inputs(inputs),
            missing=None,
            held_out=None,
        )

    def build_notes(self) -> list[str]:
        """Notes that name the inputs with response-caused or structural missingness."""
        notes = []
        if names := list(itertools.compress(self.design.encoder.indicated, self._is_consequence)):
            notes.append(
                f"Missingness in {format_names(names)} appears to be a consequence of the "
                "response. It is not used as a predictor, which would bias the other effects."
            )
        if names := [self._inputs.names[i] for i in self._missing[0][self._is_structural]]:
            notes.append(
                f"A blank in {format_names(names)} behaves like a category of its own, such as "
                "'none', so no levels are drawn for it."
            )
        return notes

    @cached_property
    def _missing(self) -> tuple[Ints, Bools]:
        assert self.design.missing is not None
        return filling.compress_mask(self.design.missing.mask)

    @cached_property
    def _inputs(self) -> Inputs:
        return get_filled_inputs(self.design)

    @cached_property
    def _X(self) -> Matrix:
        return expand_factors(self._inputs)

    @property
    def _indicators(self) -> Floats:
        assert self._inputs.indicators is not None
        return self._inputs.indicators

    @cached_property
    def _signals(self) -> Ints:
        """The columns of ``_X``, followed by the indicators, that predict the response."""
        X = matrices.append_columns(self._X, self._indicators * ~self._is_consequence)
        return _select_response_predictors(X, self.response)

    @cached_property
    def _is_consequence(self) -> Bools:
        """For each indicator, whether conditioning on it would bias the other coefficients."""
        is_consequence = np.zeros(self._indicators.shape[1], bool)
        # Selection on a binary response changes only the intercept of a logistic regression.
        if not len(is_consequence) or len(np.unique(self.response)) <= 2:
            return is_consequence
        columns, missing_mask = self._missing
        signals = _select_response_predictors(self._X, self.response)
        variables = self.design.variables
        is_always = variables.always[len(variables) - len(is_consequence) :]
        for index in np.flatnonzero(~is_always):
            indicator = self._indicators[:, index]
            is_joint = find_jointly_missing(np.column_stack([indicator > 0, missing_mask]))[0, 1:]
            observed = signals[~np.isin(self._inputs.input_indices[signals], columns[is_joint])]
            predictors = to_dense(self._X[:, observed])
            # Missingness related to a survival time is presumed to be its consequence, since
            # using it would be immortal-time bias.
            is_consequence[index] = is_caused_by_response(
                indicator,
                self.response,
                predictors,
                is_presumed=self.design.outcome.kind == "survival",
            )
        return is_consequence

    @cached_property
    def _is_structural(self) -> Bools:
        """For each incomplete input, whether it is a structurally missing factor."""
        (columns, missing_mask), inputs = self._missing, self._inputs
        signals = self._signals[self._signals < self._X.shape[1]]
        is_structural = np.zeros(len(columns), bool)
        for index, column in enumerate(columns):
            if inputs.names[column] in inputs.factors:
                is_level_column = inputs.input_indices == column
                is_structural[index] = is_structurally_missing(
                    missing_mask[:, index],
                    to_dense(self._X[:, np.flatnonzero(is_level_column)]),
                    self.response[:, -1],
                    to_dense(self._X[:, signals[~is_level_column[signals]]]),
                )
        return is_structural

    @property
    def _prior_odds(self) -> float:
        """The odds that a column predicts the response, by Laplace's rule of succession."""
        signal_count = np.count_nonzero(self._signals < self._X.shape[1])
        return float((signal_count + 1) / (self._X.shape[1] - signal_count + 1))

    def _build_equations(self) -> tuple[list[Equation], Ints]:
        """An equation for each incomplete input, and the columns of ``_X`` that they index."""
        design, inputs, X = self.design, self._inputs, self._X
        (columns, missing_mask), sources, width = self._missing, inputs.input_indices, X.shape[1]
        signals = self._signals[self._signals < width]
        always = np.flatnonzero(design.variables.always)
        always_names = [name for index in always for name in design.encoder.get_input_names(index)]
        is_always = np.isin(inputs.names, always_names)
        targets = np.flatnonzero(np.isin(sources, columns))
        observed = ~missing_mask[:, np.searchsorted(columns, sources[targets])]
        is_same_input = sources[:, None] == sources[targets]
        neighbors = filling.select_predictors(X, to_dense(X[:, targets]), observed, is_same_input)
        predictor_sets = []
        for column, observed_count in zip(columns, (~missing_mask).sum(axis=0), strict=True):
            selected = itertools.compress(neighbors, sources[targets] == column)
            # Each needless predictor adds noise to the draws, and attenuates the column's effect.
            is_narrow = width <= min(
                2 * filling.MAX_PREDICTORS, observed_count / ROWS_PER_PREDICTOR
            )
            ranked = itertools.chain(
                *selected,
                signals,
                np.flatnonzero(is_always[sources]),
                range(width * bool(is_narrow)),
            )
            distinct = [index for index in dict.fromkeys(ranked) if sources[index] != column]
            predictor_sets.append(np.array(distinct[: max(0, observed_count - 4) // 2], np.int64))
        used = np.unique(np.concatenate([targets, *predictor_sets]))
        equations = [
            Equation(
                np.searchsorted(used, np.flatnonzero(sources == column)),
                inputs.names[column] in inputs.factors,
                np.flatnonzero(is_missing),
                np.searchsorted(used, predictors),
                np.inf if is_always[column] else self._prior_odds,
            )
            for column, is_missing, predictors in zip(
                columns, missing_mask.T, predictor_sets, strict=True
            )
        ]
        return equations, used


def _select_response_predictors(X: Matrix, response: Floats) -> Ints:
    """The sorted columns that forward selection finds for any column of the response."""
    predictor_sets = filling.select_predictors(X, response, np.ones(response.shape, bool))
    return np.unique(np.array(list(itertools.chain(*predictor_sets)), np.int64))
