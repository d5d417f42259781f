"""The terms of a model, and their evaluation as columns of the design matrix."""

from functools import cached_property
from typing import Any, Literal

import attrs
import numpy as np

from vsusp._utils.memory import get_available_memory
from vsusp.arrays import Bools, Floats, Ints, Matrix
from vsusp.data.columns.predictors import Inputs
from vsusp.data.columns.variables import Variables, find_duplicates
from vsusp.data.tables.columns import UNSEEN
from vsusp.data.terms.expressions import Expression
from vsusp.errors import DataError, TooLargeError, format_names
from vsusp.linalg.matrices import append_columns, interleave_columns


@attrs.frozen(eq=False)
class MarginalBasis:
    """The columns of one numeric input, factor or expression.

    Attributes:
        name: The input's name, or the expression's text.
        labels: The name of each column.
        level_codes: For a factor, the level that each column indicates.
        expression: For an expression, its parsed form.
    """

    name: str
    labels: tuple[str, ...]
    level_codes: Ints | None = None
    expression: Expression | None = None


@attrs.frozen(eq=False)
class Term:
    """A block of adjacent design columns whose coefficients share a prior variance.

    Attributes:
        name: Its name, such as ``age``, ``bs(age, df=4):site`` or ``age (missing)``.
        kind: A linear term is a numeric input itself, and a transform is one expression.
        inputs: The names of the input columns that it reads.
        feature_names: The name of each of its columns.
        basis: Its columns are the row-wise Kronecker product of these, without the first column
            if that is aliased with the intercept. Empty for a linear or missingness term.
        prior_covariance: "exchangeable" if the columns indicate disjoint groups of rows, whose
            effects are then exchangeable. Otherwise the prior is isotropic in the column space.
        parents: For an interaction, the names of its marginal terms that are in the model.
    """

    name: str
    kind: Literal["linear", "factor", "transform", "interaction", "missingness"]
    inputs: tuple[str, ...]
    feature_names: tuple[str, ...]
    basis: tuple[MarginalBasis, ...] = ()
    prior_covariance: Literal["isotropic", "exchangeable"] = "isotropic"
    parents: tuple[str, ...] = ()


@attrs.frozen(eq=False, slots=False)
class Terms:
    """A sequence of `Term` in column order, with missingness terms last. Each is one variable.

    Linear terms are created on access, so that a wide matrix needs no object per column.

    Attributes:
        names: The name of each term.
        input_indices: The input of each linear or factor term, and -1 for the other terms.
        derived: The terms that are not linear, by ascending index.
        state: The fitted state of each stateful transform, as JSON values.
    """

    names: tuple[str, ...]
    input_indices: Ints
    derived: dict[int, Term]
    state: dict[str, Any]

    def __getitem__(self, index: int) -> Term:
        name = self.names[index]
        return self.derived.get(index) or Term(name, "linear", (name,), (name,))

    @cached_property
    def is_linear(self) -> Bools:
        return ~np.isin(np.arange(len(self.names)), list(self.derived))

    @cached_property
    def exchangeable_names(self) -> set[str]:
        return {x.name for x in self.derived.values() if x.prior_covariance == "exchangeable"}

    @cached_property
    def variables(self) -> Variables:
        features, sizes = list(self.names), np.ones(len(self.names), np.int64)
        for index, term in reversed(self.derived.items()):
            features[index : index + 1] = term.feature_names
            sizes[index] = len(term.feature_names)
        encoded_names = features[: len(features) - self._missingness_count] if self.derived else ()
        if duplicates := find_duplicates(encoded_names):
            raise DataError(
                f"Encoding gives two columns named {format_names(duplicates)}. Rename one."
            )
        parents = {term.name: term.parents for term in self.derived.values() if term.parents}
        return Variables(self.names, tuple(features), sizes, np.zeros(len(sizes), bool), parents)

    @cached_property
    def _missingness_count(self) -> int:
        return sum(term.kind == "missingness" for term in self.derived.values())

    def evaluate(self, inputs: Inputs) -> Matrix:
        """The design matrix. It is ``inputs.values`` itself if no column needs encoding."""
        count = len(self.names) - self._missingness_count
        encoded = {
            index: term
            for index, term in self.derived.items()
            if index < count and not _is_dummy_coded(term, inputs)
        }
        is_encoded = np.isin(np.arange(count), list(encoded))
        indices, X = self.input_indices[:count][~is_encoded], inputs.values
        if not np.array_equal(indices, np.arange(X.shape[1])):
            X = X[:, indices]
        if encoded:
            block = self._evaluate_terms(list(encoded.values()), inputs)
            X = interleave_columns(X, block, np.repeat(is_encoded, self.variables.sizes[:count]))
        if self._missingness_count:
            assert inputs.indicators is not None
            X = append_columns(X, inputs.indicators)
        return X

    def _evaluate_terms(self, terms: list[Term], inputs: Inputs) -> Floats:
        width = sum(len(term.feature_names) for term in terms if term.kind != "factor")
        if width and (byte_count := 16 * len(inputs.rows) * width) > get_available_memory():
            raise TooLargeError(
                f"The formula's columns need {byte_count / 1e9:,.0f} GB. Use fewer terms."
            )
        marginals = {
            basis: self._evaluate_marginal(basis, inputs)
            for basis in dict.fromkeys(basis for term in terms for basis in term.basis)
        }
        blocks = []
        for term in terms:
            product, *others = (marginals[basis] for basis in term.basis)
            for other in others:
                with np.errstate(over="ignore", invalid="ignore"):
                    product = np.multiply(product[:, :, None], other[:, None, :], dtype=float)
                product = product.reshape(len(other), product.shape[1] * other.shape[1])
            if others and not np.isfinite(product).all():
                raise DataError(f"{term.name!r} overflows. Rescale its columns.")
            blocks.append(product[:, -len(term.feature_names) :])
        return np.hstack(blocks)

    def _evaluate_marginal(self, basis: MarginalBasis, inputs: Inputs) -> Floats:
        if basis.expression is not None:
            return basis.expression.evaluate(inputs.get_column, self.state, inputs.rows)
        column, codes = inputs.get_column(basis.name), basis.level_codes
        return column.values[:, None] if codes is None else column.build_indicators(codes)


def _is_dummy_coded(term: Term, inputs: Inputs) -> bool:
    """Whether ``term`` is a two-level factor whose level codes are already its indicator."""
    is_binary = term.kind == "factor" and len(term.feature_names) == 1
    return is_binary and not (inputs.get_column(term.name).values == UNSEEN).any()
