"""The validated design matrix and outcome that the engine and the selectors use."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from vsusp.arrays import Bools, Floats, Ints, Matrix, get_column, split_blocks, to_dense
from vsusp.data.columns.outcome import Outcome
from vsusp.data.columns.predictors import Inputs
from vsusp.data.columns.variables import Variables
from vsusp.data.encoding.encoder import Encoder
from vsusp.data.missing.filling import MissingCells
from vsusp.linalg.matrices import compute_moments, copy_if_small, iter_tiles


@attrs.frozen(eq=False, slots=False)
class Design:
    """Finite predictors in the user's units, and their outcome.

    A constant column is retained, so that indices match the user's; its coefficient is zero.

    Attributes:
        X: Shape (n, p), in its original type: dense, memory-mapped or sparse (CSC).
        outcome: The response of each row.
        variables: The names and groups of the columns.
        encoder: Transforms new data to rows of ``X``, and holds the terms. By default, each
            variable is a linear term.
        notes: Messages on the rows and columns that were dropped or changed.
        summarized_count: For summary statistics, the sample size. ``X`` and the outcome are then
            pseudo-observations with the same weighted means and cross-products.
        held_out: The test rows of a split, encoded in the same way.
        kinship_root: A square root of the kinship matrix, for the model's kinship component.
        identifiers: Level codes for the first rows of each possible cluster identifier.
        missing: The missing values, if any were imputed.
        inputs: The values or level codes of ``encoder.encoded_inputs``, after imputation. NaN for
            an input that could not be recovered from a file of format 1 or 2.
    """

    X: Matrix
    outcome: Outcome
    variables: Variables
    encoder: Encoder = attrs.Factory(
        lambda self: Encoder.from_columns(self.variables.names), takes_self=True
    )
    notes: tuple[str, ...] = ()
    summarized_count: int | None = None
    held_out: Design | None = None
    kinship_root: Floats | None = None
    identifiers: Mapping[str, Ints] = attrs.field(factory=dict)
    missing: MissingCells | None = None
    inputs: Matrix | None = None

    @classmethod
    def from_inputs(cls, encoder: Encoder, inputs: Inputs, outcome: Outcome, **fields: Any) -> Self:
        """Encode complete ``inputs``."""
        X = copy_if_small(encoder.terms.evaluate(inputs))
        values = encoder.select_encoded_inputs(inputs)
        return cls(X, outcome, encoder.variables, encoder, inputs=values, **fields)

    def get_input(self, name: str) -> Floats:
        """The values or level codes of the named input column."""
        index, encoded = self.encoder.index_by_name[name], self.encoder.encoded_inputs
        if self.inputs is not None and index in encoded:
            return to_dense(get_column(self.inputs, np.searchsorted(encoded, index)))
        (column,) = self.variables.starts[self.encoder.terms.input_indices == index]
        return to_dense(get_column(self.X, column))

    @property
    def n_observations(self) -> int:
        return self.summarized_count or self.X.shape[0]

    @property
    def n_columns(self) -> int:
        return self.X.shape[1]

    @property
    def center(self) -> Floats:
        """The weighted mean of each column."""
        return self._moments[0]

    @cached_property
    def scale(self) -> Floats:
        """√(Σ w (x − center)² / n) for each column, and 1 for a constant one."""
        return np.where(self.is_constant, 1.0, self._moments[1] / np.sqrt(self.n_observations))

    @cached_property
    def is_constant(self) -> Bools:
        return self._moments[1] == 0

    @property
    def is_varying(self) -> Bools:
        """Whether each variable has a column that is not constant."""
        return self.variables.total((~self.is_constant).astype(np.int64)) > 0

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        return compute_moments(self.X, self.outcome.weights)

    @cached_property
    def _divisor(self) -> Floats:
        """The scale, but infinite for a constant column, which then standardises to zeros."""
        return np.where(self.is_constant, np.inf, self.scale)

    def standardized(self, columns: Any = slice(None), rows: Any = slice(None)) -> Floats:
        """Centred, scaled and √weight-multiplied columns Z, so that Z'Z / n is a correlation."""
        if not isinstance(self.X, np.ndarray):
            block = to_dense(self.X[:, columns][rows])
        elif isinstance(rows, slice) or isinstance(columns, slice):
            block = self.X[rows, columns]
        else:
            block = self.X[np.ix_(rows, columns)]
        values = np.asarray(block) - self.center[columns]
        values /= self._divisor[columns]
        values *= np.sqrt(self.outcome.weights[rows])[:, None]
        return values

    def compute_cross_products(self, vectors: Floats) -> Floats:
        """Z'V for the standardised matrix Z and V = ``vectors``, without materialising Z."""
        weighted = (vectors.T * np.sqrt(self.outcome.weights)).T
        # Centring afterwards saves a copy of X, but suffers cancellation if |mean| >> sd.
        has_large_mean = (np.abs(self.center) > 100 * self._divisor).any()
        if isinstance(self.X, np.ndarray) and (has_large_mean or self.X.dtype != np.float64):
            total = np.zeros((self.n_columns, *vectors.shape[1:]))
            for rows, columns in iter_tiles(self.X):
                total[columns] += (self.X[rows, columns] - self.center[columns]).T @ weighted[rows]
        else:
            total = self.X.T @ weighted - np.multiply.outer(self.center, weighted.sum(axis=0))
        return (total.T / self._divisor).T

    def compute_gram(self, columns: Ints) -> Floats:
        """The Gram matrix Z'Z of the standardised ``columns``."""
        total = np.zeros((len(columns), len(columns)))
        for rows in split_blocks(self.X.shape[0], len(columns)):
            block = self.standardized(columns, rows)
            total += block.T @ block
        return total

    def center_values(self, values: Floats) -> Floats:
        """Centre ``values`` (one per row) and multiply by √weight, as for the columns of Z."""
        weights = self.outcome.weights
        return (values - np.average(values, weights=weights)) * np.sqrt(weights)

    def subset(self, rows: Any) -> Self:
        """The design of ``rows``, without held-out data or identifiers."""
        return attrs.evolve(
            self,
            X=self.X[rows],
            outcome=self.outcome.subset(rows),
            held_out=None,
            identifiers={},
            missing=self.missing and self.missing.subset(rows),
            inputs=None if self.inputs is None else self.inputs[rows],
        )

    def replace(self, **changes: Any) -> Self:
        """Like `attrs.evolve`, but reuses the cached moments if X and weights are unchanged."""
        changed = attrs.evolve(self, **changes)
        has_same_moments = changed.X is self.X and changed.outcome.weights is self.outcome.weights
        if has_same_moments and "_moments" in vars(self):
            vars(changed)["_moments"] = self._moments
        return changed

    def with_notes(self, notes: Iterable[str]) -> Self:
        return self.replace(notes=(*self.notes, *notes))
