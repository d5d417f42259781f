"""The preprocessing fitted to the training table, and its application to new rows."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, Self, SupportsIndex

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints, Matrix, to_dense
from vsusp.data.columns.auxiliary import AuxiliaryColumn, get_label_columns
from vsusp.data.columns.predictors import Inputs, Levels, read_columns
from vsusp.data.columns.roles import read_offset
from vsusp.data.columns.sources import as_table
from vsusp.data.columns.variables import Variables
from vsusp.data.missing.filling import ImputationModel, impute_conditional_means
from vsusp.data.missing.patterns import get_indicator_name
from vsusp.data.options.data_options import DataOptions
from vsusp.data.tables.columns import UNSEEN, Column
from vsusp.data.tables.labels import make_default_names
from vsusp.data.tables.numerals import normalize_unit
from vsusp.data.tables.table import Table
from vsusp.data.terms.building import FittedFormula, build_terms
from vsusp.data.terms.terms import Terms
from vsusp.errors import DataError, OptionError, format_names, warn
from vsusp.linalg import matrices
from vsusp.options import is_number

if TYPE_CHECKING:
    from vsusp.data.terms.formula import Formula


def parse_formula(options: DataOptions) -> Formula | None:
    """The parsed ``options.formula``, or None. formulaic is imported only if there is one."""
    if options.formula is None:
        return None
    from vsusp.data.terms.formula import Formula

    return Formula.parse(options.formula)


@attrs.frozen(eq=False, slots=False, kw_only=True, repr=False)
class Encoder:
    """Transforms new data to rows of the training design matrix.

    Tables are matched by name, and arrays by position.

    Attributes:
        columns: The input columns that the predictors are made from.
        levels: The levels of each factor among them, reference first.
        level_frequencies: Relative frequencies in training. Without them, a new level is an error.
        units: The unit in which a column's values were written, such as ``kg``.
        alleles: For genotypes, the allele that each column counts.
        fill_values: With imputation, each input's replacement for a missing value.
        fill_sds: The standard deviation of each input about its fill value.
        imputation_models: For some inputs, a regression on the rest of the row, used instead.
        limits: The range to which imputed values are clipped, for inputs that a formula transforms.
        indicated: The inputs whose missingness indicators are the last variables, in order.
        fitted_formula: The formula's terms and transforms. Without one, each input is a term.
        array_names: If the training data were an array, the names of all of its columns.
        response: The names of the response's columns.
        labels: The categories of the response, if it has any.
        has_offset: Whether the model has an offset.
        options: How to read a table; weights and an offset are kept only as column names.
        auxiliary_columns: The columns that the likelihood and the components read.
    """

    columns: tuple[str, ...]
    levels: Levels = attrs.field(factory=dict)
    level_frequencies: Mapping[str, tuple[float, ...]] = attrs.field(factory=dict)
    units: Mapping[str, str] = attrs.field(factory=dict)
    alleles: Mapping[str, str] = attrs.field(factory=dict)
    fill_values: Floats | None = None
    fill_sds: Floats | None = None
    imputation_models: Mapping[str, ImputationModel] = attrs.field(factory=dict)
    limits: Mapping[str, tuple[float, ...]] = attrs.field(factory=dict)
    indicated: tuple[str, ...] = ()
    fitted_formula: FittedFormula | None = None
    array_names: tuple[str, ...] = ()
    response: tuple[str, ...] = ("y",)
    labels: tuple[Any, ...] = ()
    has_offset: bool = False
    options: DataOptions = attrs.field(factory=DataOptions)
    auxiliary_columns: tuple[AuxiliaryColumn, ...] = ()

    @classmethod
    def from_columns(cls, names: Sequence[str]) -> Self:
        """The encoder of untransformed numeric columns."""
        names = tuple(names)
        is_unnamed = names == make_default_names(len(names))
        return cls(columns=names, array_names=names if is_unnamed else ())

    @cached_property
    def terms(self) -> Terms:
        indicators = [(get_indicator_name(name), name) for name in self.indicated]
        return build_terms(self.columns, self.levels, self.fitted_formula, indicators)

    @cached_property
    def variables(self) -> Variables:
        """The variables of the encoded matrix."""
        variables = self.terms.variables.mark_always(self.options.always)
        return variables.mark_always(self.options.treatment, "treatment")

    @cached_property
    def index_by_name(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.columns)}

    @cached_property
    def encoded_inputs(self) -> Ints:
        """The indices of the inputs that have no linear term, and so are not columns of X."""
        linear = self.terms.input_indices[self.terms.is_linear]
        return np.delete(np.arange(len(self.columns)), linear)

    def select_encoded_inputs(self, inputs: Inputs) -> Matrix | None:
        return inputs.values[:, self.encoded_inputs] if len(self.encoded_inputs) else None

    def restrict(self, columns: Ints) -> tuple[Self, Ints]:
        """An encoder of only the inputs that ``columns`` need, and its output columns' indices.

        A term's contrasts depend on its marginal terms, so every term of those inputs is retained.
        """
        terms, formula = self.terms, self.fitted_formula
        requested = np.unique(self.variables.variable_indices[columns]).tolist()
        indicators = [index for index in requested if terms[index].kind == "missingness"]
        indicated = tuple(terms[index].inputs[0] for index in indicators)
        derived = {i: set(x.inputs) for i, x in terms.derived.items() if x.kind != "missingness"}
        required = {name for index in requested for name in terms[index].inputs}
        required.update(*(names for names in derived.values() if names.intersection(indicated)))
        inputs = sorted(self.index_by_name[name] for name in required)
        is_retained = np.isin(terms.input_indices, inputs)
        is_retained[[index for index, names in derived.items() if names <= required]] = True
        names = tuple(self.columns[index] for index in inputs)
        restricted = attrs.evolve(
            self,
            columns=names,
            levels={name: self.levels[name] for name in names if name in self.levels},
            fill_values=None if self.fill_values is None else self.fill_values[inputs],
            fill_sds=None if self.fill_sds is None else self.fill_sds[inputs],
            imputation_models=self.imputation_models if names == self.columns else {},
            indicated=indicated,
            fitted_formula=formula
            and attrs.evolve(formula, products=tuple(compress(formula.products, is_retained))),
            options=attrs.evolve(self.options, always=(), treatment=()),
        )
        return restricted, self.variables.get_columns([*np.flatnonzero(is_retained), *indicators])

    def get_input_names(self, variable: SupportsIndex) -> set[str]:
        """The names of the input columns from which ``variable`` is computed."""
        return set(self.terms[int(variable)].inputs)

    def make_inputs(self, values: Matrix, rows: Ints, indicators: Floats) -> Inputs:
        """Wrap complete ``values``, in which each factor is coded by its `levels`."""
        parsed = {
            name: Column(
                name,
                to_dense(values[:, [index]])[:, 0],
                "category",
                self.levels[name],
                level_frequencies=self.level_frequencies.get(name, ()),
            )
            for index, name in enumerate(self.columns)
            if name in self.levels
        }
        return Inputs(values, self.columns, rows, parsed, indicators=indicators)

    def encode(self, new_data: Any) -> Matrix:
        """The design matrix of ``new_data``."""
        table = self.read_table(new_data)
        notes = list(table.notes)
        X = self.terms.evaluate(self.fill_missing(self.read_inputs(table, notes)))
        for note in notes:
            warn(note)
        return X

    def compute_imputation_sd(self, table: Table, coefficients: Floats) -> Floats:
        """The sd of X @ coefficients in each row that is due to its missing values."""
        if (
            self.fill_sds is None
            or not (inputs := self.read_inputs(table, [])).missing_summary[1].any()
        ):
            return np.zeros(len(table))
        missing_mask = matrices.build_missing_mask(inputs.values)
        return self.compute_sd_from_mask(self.fill_missing(inputs), missing_mask, coefficients)

    def compute_sd_from_mask(
        self, filled: Inputs, missing_mask: Matrix, coefficients: Floats
    ) -> Floats:
        """`compute_imputation_sd` for inputs already filled at the sparse ``missing_mask``."""
        sds = np.array(self.fill_sds)
        for name, model in self.imputation_models.items():
            sds[self.index_by_name[name]] = model.spread
        # The variance has a closed form for an input that only its linear term reads.
        terms, slopes = self.terms, np.zeros(len(sds))
        linear_columns = self.variables.starts[terms.is_linear]
        slopes[terms.input_indices[terms.is_linear]] = coefficients[linear_columns]
        derived = (term for term in terms.derived.values() if term.kind != "missingness")
        is_uncertain = np.zeros(len(sds), bool)
        is_uncertain[[self.index_by_name[name] for x in derived for name in x.inputs]] = True
        variance = missing_mask @ (sds * slopes * ~is_uncertain) ** 2
        is_uncertain &= sds > 0
        assert self.fill_values is not None
        factors = [self.index_by_name[name] for name in self.levels]
        is_uncertain[factors] = self.fill_values[factors] == UNSEEN
        for index in np.flatnonzero(np.diff(missing_mask.indptr) * is_uncertain).tolist():
            rows = missing_mask.indices[missing_mask.indptr[index] : missing_mask.indptr[index + 1]]
            variance[rows] += self._compute_variance(
                filled.take(rows), index, sds[index], coefficients
            )
        return np.sqrt(variance)

    def _compute_variance(
        self, inputs: Inputs, index: int, sd: float, coefficients: Floats
    ) -> Floats:
        """The variance of X @ coefficients over a factor's levels, or over a number ± ``sd``."""
        name, current = self.columns[index], to_dense(inputs.values[:, [index]])
        if name in self.levels:
            weights = np.array(self.level_frequencies[name])
            alternatives = [np.full_like(current, code) for code in range(len(weights))]
        else:
            weights, limits = np.full(2, 0.5), self.limits.get(name, (-np.inf, np.inf))
            alternatives = [np.clip(current + step, limits[0], limits[1]) for step in (-sd, sd)]
        replaced = (
            matrices.replace_columns(inputs.values, [index], values) for values in alternatives
        )
        eta = np.array(
            [
                self.terms.evaluate(attrs.evolve(inputs, values=values)) @ coefficients
                for values in replaced
            ]
        )
        return weights @ (eta - weights @ eta) ** 2

    def compute_offset(self, new_data: Any, offset: Any = None) -> Floats:
        """The offset of new rows: ``offset``, else their offset column, else zeros."""
        table = self.read_table(new_data)
        offset = self.get_offset_source(table, offset)
        if is_number(offset):
            offset = np.full(len(table), offset)
        return np.zeros(len(table)) if offset is None else read_offset(table, offset)

    def encode_auxiliary(
        self, table: Table, required: Collection[str], supplied: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The auxiliary columns of new rows. Those not in ``required`` may be unavailable."""
        encoded = {
            column.name: column.encode_values(table, supplied.get(column.name))
            for column in self.auxiliary_columns
        }
        if unavailable := [name for name in required if encoded[name] is None]:
            raise DataError(
                f"The new data have no column {format_names(unavailable)}, which the fit needs."
            )
        return {name: values for name, values in encoded.items() if values is not None}

    def read_table(self, new_data: Any, required: Sequence[str] | None = None) -> Table:
        """Read a table with the ``required`` inputs (default: all). Reuse it to read once."""
        reads = {column.name: column.reading for column in self.auxiliary_columns}
        text = [*self.levels, *get_label_columns(reads)]
        table = as_table(new_data, self.options, text_columns=text, one_row=len(self.columns) > 1)
        required = self.columns if required is None else required
        unavailable = [name for name in required if name not in table.index_by_name]
        if table.has_names and not unavailable:
            return table
        # After training on an array, a frame is matched by position unless it shares a name.
        if not table.has_names or (
            self.array_names and table.index_by_name.keys().isdisjoint(self.columns)
        ):
            for names in (self.array_names, self.columns):
                if len(names) == len(table.names):
                    return attrs.evolve(table, names=names, has_names=True)
            raise DataError(
                f"The new data have {len(table.names):,} columns, but the fit needs "
                f"{len(self.columns):,}: {format_names(self.columns)}."
            )
        raise DataError(
            f"The new data have no column {format_names(unavailable)}, which the fit needs."
        )

    def read_inputs(self, table: Table, notes: list[str]) -> Inputs:
        shared = self.alleles.keys() & table.alleles.keys()
        if mismatched := [
            x for x in self.columns if x in shared and table.alleles[x] != self.alleles[x]
        ]:
            raise DataError(
                f"The new genotypes count another allele of {format_names(mismatched)} than the "
                "training rows did. Recode them with PLINK's --a1-allele."
            )
        parsed = read_columns(table, self.columns, dict.fromkeys(self.levels, "factor"), "number")
        for name, column in parsed.items():
            if name in self.levels:
                parsed[name] = self._recode_factor(column, table, notes)
            elif column.unit and normalize_unit(
                self.units.get(name, column.unit)
            ) != normalize_unit(column.unit):
                raise DataError(
                    f"Column {name!r} is in {column.unit}, but the training rows were in "
                    f"{self.units[name]}. Convert it."
                )
        inputs = Inputs.from_table(table, self.columns, parsed)
        # Only warn: a few new rows are too little evidence for an error.
        notes += filter(None, [inputs.detect_missing_code(table.missing_values)])
        return inputs

    def _recode_factor(self, column: Column, table: Table, notes: list[str]) -> Column:
        """Recode a factor to the training levels."""
        levels, frequencies = self.levels[column.name], self.level_frequencies.get(column.name, ())
        codes = column.recode(levels, table.get_markers(column.name))
        if unseen := column.describe_unseen_levels(codes, table.rows):
            if not frequencies:
                raise DataError(
                    f"{unseen}. Use one of {format_names(levels)}, or leave such rows out."
                )
            notes.append(
                f"{unseen}. Such rows are predicted at the average of {format_names(levels)}."
            )
        return attrs.evolve(column, values=codes, levels=levels, level_frequencies=frequencies)

    def fill_missing(self, inputs: Inputs) -> Inputs:
        if self.fill_values is not None:
            return impute_conditional_means(
                inputs.with_indicators(self.indicated),
                self.fill_values,
                self.imputation_models,
                self.limits,
            )
        if inputs.missing_summary[1].any():
            remedy = "Fill them in, leave those rows out, or fit with missing='impute'."
            raise inputs.make_missing_error(remedy)
        return inputs

    @cached_property
    def _formula(self) -> Formula | None:
        return parse_formula(self.options)

    def get_response_parts(self, table: Table) -> list[Any]:
        if self._formula and self._formula.response:
            return self._formula.evaluate_response(table)
        if unavailable := [name for name in self.response if name not in table.index_by_name]:
            raise DataError(
                f"The new data have no column {format_names(unavailable)}. Pass the response."
            )
        return list(self.response)

    def get_offset_source(self, table: Table, supplied: Any) -> Any:
        if supplied is None and self._formula and self._formula.offset:
            return self._formula.evaluate_offset(table)
        if supplied is None and self.has_offset and self.options.offset is None:
            raise OptionError(
                "The fit has an offset that was given as an array, so new rows need one too. "
                "Pass offset, or fit with the offset as a column of the table."
            )
        return self.options.offset if supplied is None else supplied
