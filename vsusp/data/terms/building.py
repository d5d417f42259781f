"""Build a model's `Terms` from its input columns and, if it has one, its expanded formula."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any, Self

import attrs
import numpy as np

from vsusp.arrays import Matrix
from vsusp.data.columns.predictors import Inputs, Levels
from vsusp.data.columns.variables import find_duplicates
from vsusp.data.terms.expressions import Expression
from vsusp.data.terms.terms import MarginalBasis, Term, Terms
from vsusp.errors import DataError, TooLargeError, format_names

Product = tuple[str, ...]
"""The parts that a formula's term multiplies, each a column name or an expression."""

MAX_COLUMNS = 2_000_000


@attrs.frozen(eq=False)
class FittedFormula:
    """The right side of a formula, fitted to the training rows.

    Attributes:
        products: The parts of each term, main effects first.
        state: The fitted state of each stateful transform, as JSON values.
        widths: The number of columns that each expression gives.
        binary_parts: The numeric parts of interactions that take only the values 0 and 1.
    """

    products: tuple[Product, ...]
    state: dict[str, Any]
    widths: dict[str, int]
    binary_parts: tuple[str, ...]

    @classmethod
    def from_inputs(cls, products: tuple[Product, ...], inputs: Inputs) -> Self:
        state, widths, binary_parts = dict[str, Any](), {}, []
        interacting = {part for parts in products if len(parts) > 1 for part in parts}
        interacting -= inputs.factors.keys()
        for part in dict.fromkeys(itertools.chain(*products)):
            if part not in inputs.index_by_name:
                values = Expression.parse(part).evaluate(inputs.get_column, state, inputs.rows)
                widths[part] = values.shape[1]
            elif part in interacting:
                values = inputs.get_column(part).values
            if part in interacting and np.isin(values, (0, 1)).all():
                binary_parts.append(part)
        return cls(products, state, widths, tuple(binary_parts))


def build_terms(
    columns: tuple[str, ...],
    levels: Levels,
    formula: FittedFormula | None = None,
    indicators: Sequence[tuple[str, str]] = (),
) -> Terms:
    """The terms of ``formula``, or else one per input, followed by the missingness terms.

    Args:
        columns: The names of the input columns.
        levels: The levels of each factor among them, reference first.
        formula: The fitted formula, if any.
        indicators: The name of each missingness indicator, and of its input.
    """
    index_by_name = dict(zip(columns, itertools.count())) if levels or formula else {}
    if formula is None:
        names, input_indices = columns, np.arange(len(columns))
        products: dict[int, Product] = dict(sorted((index_by_name[x], (x,)) for x in levels))
        formula = FittedFormula((), {}, {}, ())
    else:
        names = tuple(map(":".join, formula.products))
        if duplicates := find_duplicates(names):
            raise DataError(
                f"{format_names(duplicates)} is both a column and an interaction. Drop one."
            )
        input_indices = np.array(
            [index_by_name.get(x[0], -1) if len(x) == 1 else -1 for x in formula.products], int
        )
        products = {
            index: parts
            for index, parts in enumerate(formula.products)
            if input_indices[index] < 0 or parts[0] in levels
        }
    derived = _build_derived_terms(products, formula, index_by_name, levels)
    for index, (name, source) in enumerate(indicators, len(names)):
        derived[index] = Term(name, "missingness", (source,), (name,))
    names += tuple(name for name, _ in indicators)
    input_indices = np.pad(input_indices, (0, len(indicators)), constant_values=-1)
    return Terms(names, input_indices, derived, formula.state)


def expand_factors(inputs: Inputs) -> Matrix:
    """Dummy-code the factors: one indicator for each level except the reference."""
    return build_terms(inputs.names, inputs.levels).evaluate(inputs)


def _build_derived_terms(
    products: Mapping[int, Product],
    formula: FittedFormula,
    columns: Collection[str],
    levels: Levels,
) -> dict[int, Term]:
    # The intercept has no parts.
    name_by_parts = {frozenset(parts): ":".join(parts) for parts in ((), *formula.products)}
    indicator_parts = {*levels, *formula.binary_parts}

    @cache
    def build_marginal(part: str, has_contrasts: bool) -> MarginalBasis:
        if part in levels:
            first = int(has_contrasts)
            # A factor with a single level keeps one constant column.
            labels = tuple(f"{part}[{level}]" for level in levels[part][first:]) or (part,)
            return MarginalBasis(part, labels, level_codes=first + np.arange(len(labels)))
        if part in columns:
            return MarginalBasis(part, (part,))
        expression, width = Expression.parse(part), formula.widths[part]
        labels = (part,) if width == 1 else tuple(f"{part}[{k + 1}]" for k in range(width))
        return MarginalBasis(part, labels, expression=expression)

    terms, column_count = {}, 0
    for index, parts in products.items():
        # R's rule: a factor loses its reference level if the term without it is in the model.
        reduced = {part: frozenset(parts) - {part} for part in reversed(parts)}
        has_contrasts = [x in levels and reduced[x] in name_by_parts for x in parts]
        basis = tuple(map(build_marginal, parts, has_contrasts, strict=True))
        size = math.prod(len(marginal.labels) for marginal in basis)
        if (column_count := column_count + size) > MAX_COLUMNS and formula.products:
            raise TooLargeError(
                f"The formula makes at least {column_count:,} columns. Cross fewer factors."
            )
        # With an indicator for every cell, the first is aliased with the intercept.
        is_saturated = size > 1 and levels.keys() >= set(parts) and not any(has_contrasts)
        labels = itertools.product(*(marginal.labels for marginal in basis))
        inputs = (x.expression.columns if x.expression else [x.name] for x in basis)
        margins = [*(frozenset([part]) for part in parts), *reduced.values()] if parts[1:] else []
        terms[index] = Term(
            ":".join(parts),
            "interaction" if parts[1:] else "factor" if parts[0] in levels else "transform",
            tuple(dict.fromkeys(itertools.chain(*inputs))),
            tuple(map(":".join, labels))[is_saturated:],
            basis,
            "exchangeable" if indicator_parts >= set(parts) else "isotropic",
            tuple(dict.fromkeys(name_by_parts[x] for x in margins if x in name_by_parts)),
        )
    return terms
