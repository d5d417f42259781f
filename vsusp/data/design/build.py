"""Build a validated `Design` from the user's data and options."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from vsusp.arrays import Bools, Floats
from vsusp.data.checks.duplicate_rows import find_duplicate_rows
from vsusp.data.checks.frequency_weights import has_frequency_weights
from vsusp.data.checks.identifiers import find_identifiers
from vsusp.data.checks.stacked_imputations import validate_single_imputation
from vsusp.data.columns import roles
from vsusp.data.columns.auxiliary import AuxiliaryColumn, ReadModes, get_label_columns
from vsusp.data.columns.outcome import Outcome
from vsusp.data.columns.predictors import (
    Inputs,
    drop_unusable_columns,
    read_columns,
    set_reference_level,
)
from vsusp.data.columns.roles import format_row_count
from vsusp.data.columns.sources import as_table
from vsusp.data.design.annotations import attach_annotations
from vsusp.data.design.design import Design
from vsusp.data.design.held_out import encode_test_rows
from vsusp.data.encoding.encoder import Encoder, parse_formula
from vsusp.data.grouping.clusters import Clusters, get_grouping_columns
from vsusp.data.missing.filling import FilledInputs, add_missing_levels
from vsusp.data.missing.patterns import get_indicator_name
from vsusp.data.options.data_options import ROLES, DataOptions
from vsusp.data.tables.columns import Column, ExpectedKind
from vsusp.data.tables.table import Table
from vsusp.data.tables.totals import drop_summary_rows
from vsusp.data.terms.building import FittedFormula
from vsusp.errors import DataError, OptionError, format_names, suggest_name

if TYPE_CHECKING:
    from vsusp.data.terms.formula import Formula

__all__ = ["DataOptions", "build_design"]

_MARKER_HINT = " If a marker such as 'NA' is really a category, pass missing_values without it."


def build_design(
    data: Any,
    response: Any = None,
    options: DataOptions | None = None,
    reads: ReadModes | None = None,
) -> Design:
    """Validate and encode the data of a fit.

    Args:
        data: An array, a SciPy sparse matrix, a pandas or polars frame, or a file's path.
            A numeric matrix keeps its type. One that is memory-mapped or over 64 MB is not
            copied, and must stay unchanged while the fit is in use.
        response: A column's name, a pair of names, the values themselves, or None with a formula.
        options: The columns' roles, and how to parse them.
        reads: The columns that the model's likelihood and components read.

    Raises:
        DataError: The data cannot be used as given.
        OptionError: An option does not fit the data.
    """
    options, reads = options or DataOptions(), reads or {}
    formula = parse_formula(options)
    formula_factors, groupings = (formula.factors, formula.groupings) if formula else ((), ())
    labels = get_label_columns({**reads, **get_grouping_columns(options, groupings)})
    table = as_table(data, options, text_columns=(*options.factors, *formula_factors, *labels))
    options = _resolve_column_names(options, table, formula_factors)
    if not options.keep_rows:
        table = drop_summary_rows(table)

    notes, offset = list(table.notes), options.offset
    if formula is not None and formula.offset is not None:
        if offset is not None:
            message = "Give the offset in the formula or as an option, not both."
            raise OptionError(message, option="offset")
        offset = formula.evaluate_offset(table)
    parts = _resolve_response(table, response, formula)
    outcome, is_usable = roles.read_outcome(table, parts, options.weights, offset, notes)
    if formula is not None and formula.is_binomial:
        outcome = attrs.evolve(outcome, kind="binomial")
    clusters = Clusters.from_table(table, options, groupings)
    options = attrs.evolve(options, random_effects=clusters.groupings)
    auxiliary = [column for column in clusters.auxiliary_columns if column.name not in reads]
    auxiliary += [
        AuxiliaryColumn.from_table(name, reading, table) for name, reading in reads.items()
    ]
    reserved = [*parts, *(name for column in auxiliary for name in column.inputs)]
    candidates = _find_candidates(table, reserved, outcome, options, notes)
    if formula is not None:
        formula = formula.expand(candidates, table.index_by_name)
        if overlap := [part for part in parts if isinstance(part, str) and part in formula.columns]:
            message = f"The response {format_names(overlap)} is also among the formula's terms."
            raise OptionError(message, option="formula")
        candidates = list(formula.columns)

    is_training = is_usable
    if options.split is not None:
        is_training = is_usable & roles.read_split(table, options.split, is_usable)
    builder = _DesignBuilder(
        table.take_rows(is_training),
        outcome.subset(is_training),
        options,
        notes,
        auxiliary,
        clusters.supplied,
    )
    validate_single_imputation(builder.table)
    design = builder.build(candidates, formula)
    reserved_names = [*outcome.names, *(name for name in reserved if isinstance(name, str))]
    id_codes = find_identifiers(builder.table, reserved_names)
    typed_outcome = _infer_weight_type(
        design, builder.table, options, [*reserved_names, *candidates]
    )
    design = attrs.evolve(
        design, outcome=typed_outcome, kinship_root=clusters.kinship_root, identifiers=id_codes
    )
    clusters.validate_groupings(design.outcome)
    if (is_held_out := is_usable & ~is_training).any():
        rows = table.take_rows(is_held_out), outcome.subset(is_held_out)
        test = encode_test_rows(design.encoder, *rows, [], clusters.supplied)
        notes += test.notes
        design = attrs.evolve(design, held_out=test)
    elif options.split is not None:
        notes.append("The split holds out no rows.")
    return attach_annotations(
        design.with_notes(dict.fromkeys([*notes, *build_constant_notes(design)])), options
    )


def build_constant_notes(design: Design) -> list[str]:
    """A note that names any constant columns. Raises `DataError` if all are constant."""
    if design.is_constant.all():
        raise DataError(
            f"Every predictor is constant ({format_names(design.variables.names)}), "
            "so there is nothing to select."
        )
    names = [design.variables.feature_names[index] for index in np.flatnonzero(design.is_constant)]
    return [f"Left out {format_names(names)}: constant in the training rows."] if names else []


def _infer_weight_type(
    design: Design, table: Table, options: DataOptions, used: list[str]
) -> Outcome:
    outcome, weight_type = design.outcome, options.weights_are
    if weight_type is None and outcome.has_weights and not (outcome.weights % 1).any():
        reserved = [name for role in ROLES if isinstance(name := getattr(options, role), str)]
        if not has_frequency_weights(design.X, outcome, table, {*used, *reserved}):
            weight_type = "unclear"
    return attrs.evolve(outcome, weights_are=weight_type)


def _resolve_column_names(
    options: DataOptions, table: Table, factors: tuple[str, ...]
) -> DataOptions:
    """Resolve the column labels in ``options`` to names, and add a formula's ``factors``."""
    changes: dict[str, Any] = {
        role: roles.resolve_name(getattr(options, role), table) for role in ROLES
    }
    for option in ("exclude", "always", "treatment", "factors"):
        names = getattr(options, option)
        # ("blood", "iron") is two names, unless it labels one column of a two-level header.
        if " ".join(names) in table.index_by_name and not set(names) <= table.index_by_name.keys():
            names = (" ".join(names),)
        changes[option] = names
    changes["factors"] += factors
    changes["missing_values"] = by_column = options.missing_values
    for option in ("exclude", "factors", *["missing_values"] * isinstance(by_column, dict)):
        for name in changes[option]:
            source = name.removesuffix(get_indicator_name("")) if option == "exclude" else name
            if name not in table.index_by_name and source not in table.index_by_name:
                hint = suggest_name(name, table.names)
                raise OptionError(
                    f"{option} names {name!r}, which is not a column. {hint}", option=option
                )
    if overlap := [name for name in changes["always"] if name in changes["exclude"]]:
        raise OptionError(
            f"{format_names(overlap)} cannot be in both always and exclude.", option="always"
        )
    return attrs.evolve(options, **changes)


def _resolve_response(table: Table, response: Any, formula: Formula | None) -> list[Any]:
    parts = None if response is None else roles.split_response(response, table)
    if formula is not None and formula.response:
        if parts and not (all(isinstance(p, str) for p in parts) and parts == [*formula.response]):
            message = "Give the response in the formula or as an argument, not both."
            raise OptionError(message, option="response")
        return formula.evaluate_response(table)
    if parts is None:
        message = "There is no response. Pass its name or values, or a formula 'y ~ …'."
        raise OptionError(message, option="response")
    return parts


def _find_candidates(
    table: Table, parts: list[Any], outcome: Outcome, options: DataOptions, notes: list[str]
) -> list[str]:
    """The candidate predictors: the columns that have no other role and are not excluded."""
    reserved = [*parts, *(getattr(options, role) for role in ROLES)]
    excluded = {*options.exclude, *(name for name in reserved if isinstance(name, str))}
    excluded |= set(table.ignored_columns) - {*options.always, *options.factors}
    # In fit(table, table["y"]), the response would otherwise be its own best predictor.
    for name, values in zip(outcome.names, np.atleast_2d(outcome.y.T), strict=True):
        if name in table.index_by_name and name not in excluded:
            column = roles.read_response_column(table, name)
            if np.array_equal(column.values, values, equal_nan=True):
                excluded.add(name)
            elif not name.isdigit() and _is_derived_from(column, values):
                excluded.add(name)
                if options.formula is None:
                    notes.append(f"Left out {name!r}: the response was computed from it.")
            elif options.formula is None and not name.isdigit():
                notes.append(
                    f"The response and a predictor are both named {name!r}. "
                    "If the one was computed from the other, exclude that column."
                )
    return [name for name in table.names if name not in excluded]


def _is_derived_from(column: Column, values: Floats) -> bool:
    """Whether ``values`` recode a factor ``column``, or are monotonic in a numeric one."""
    is_observed = np.isfinite(column.values) & np.isfinite(values)
    source, derived = np.unique(np.column_stack([column.values, values])[is_observed], axis=0).T
    differences = np.diff(derived)
    is_monotonic = column.is_factor or (differences >= 0).all() or (differences <= 0).all()
    return bool(is_monotonic and differences.any() and np.diff(source).all())


@attrs.define
class _DesignBuilder:
    """Builds the design of the training rows, dropping those that prove unusable."""

    table: Table
    outcome: Outcome
    options: DataOptions
    notes: list[str]
    auxiliary_columns: list[AuxiliaryColumn]
    supplied: Mapping[str, Any]

    def build(self, candidates: list[str], formula: Formula | None) -> Design:
        auxiliary = self._read_auxiliary()
        expected: dict[str, ExpectedKind] = dict.fromkeys(self.options.factors, "category")
        parsed = read_columns(self.table, candidates, expected)
        inputs = self._build_inputs(candidates, parsed, formula)
        if message := inputs.detect_missing_code(self.options.missing_values):
            raise DataError(message, option="missing_values")
        dropped = self._find_incomplete_rows(inputs) | self._find_duplicate_rows(inputs)
        if dropped.any():
            # Levels and transforms are fitted to the remaining rows only.
            auxiliary = self._drop_rows(dropped)
            parsed = {name: parsed[name].take_rows(~dropped) for name in inputs.parsed}
            inputs = self._build_inputs(inputs.names, parsed, formula)

        filled = FilledInputs(inputs)
        if self.options.missing == "impute":
            extended = inputs
            if changed := add_missing_levels(inputs):
                extended = self._build_inputs(inputs.names, {**inputs.parsed, **changed}, formula)
            filled = FilledInputs.from_inputs(
                inputs,
                extended,
                formula.transformed_columns if formula else None,
                self.options.exclude,
            )
            self.notes += [note + self._get_marker_hint(inputs) for note in filled.notes[:1]]
            self.notes += filled.notes[1:]
            inputs = filled.inputs
        encoder = Encoder(
            columns=inputs.names,
            levels=inputs.levels,
            level_frequencies={
                name: column.level_frequencies for name, column in inputs.factors.items()
            },
            units={name: column.unit for name, column in inputs.parsed.items() if column.unit},
            alleles=self.table.alleles,
            fill_values=filled.fill_values,
            fill_sds=filled.fill_sds,
            imputation_models=filled.imputation_models,
            limits=filled.limits,
            indicated=filled.indicated,
            fitted_formula=None
            if formula is None
            else FittedFormula.from_inputs(formula.restrict(inputs.names).terms, inputs),
            array_names=() if self.table.has_names else self.table.names,
            response=self.outcome.names,
            labels=self.outcome.labels,
            has_offset=self.options.offset is not None,
            options=self.options.for_new_data(),
            auxiliary_columns=auxiliary,
        )
        return Design.from_inputs(encoder, inputs, self.outcome, missing=filled.missing)

    def _read_auxiliary(self) -> tuple[AuxiliaryColumn, ...]:
        """Add the auxiliary columns to the outcome, with the levels of the remaining rows."""
        columns, auxiliary = dict[str, Any](), []
        for spec in self.auxiliary_columns:
            column = spec.read_column(self.table, self.supplied.get(spec.name))
            assert column is not None
            if (is_missing := ~np.isfinite(column.values)).any():
                if self.options.missing != "drop":
                    remedy = "Fill it in, or pass missing='drop' to leave such rows out."
                    raise spec.make_missing_error(
                        self.table.rows[is_missing], remedy, missing="drop"
                    )
                self.notes.append(
                    f"Left out {format_row_count(is_missing.sum())} with no {spec.name!r}."
                )
                return self._drop_rows(is_missing)
            auxiliary.append(attrs.evolve(spec, levels=spec.levels or column.levels))
            columns[spec.name] = auxiliary[-1].encode_values(self.table, column)
        if (count := len(self.table)) < 2:
            raise DataError(" ".join([f"A fit needs 2 rows or more, not {count}.", *self.notes]))
        self.outcome = attrs.evolve(self.outcome, columns=columns)
        return tuple(auxiliary)

    def _drop_rows(self, mask: Bools) -> tuple[AuxiliaryColumn, ...]:
        """Drop the rows in ``mask``, and read the auxiliary columns again."""
        self.table, self.outcome = self.table.take_rows(~mask), self.outcome.subset(~mask)
        return self._read_auxiliary()

    def _build_inputs(
        self, names: Sequence[str], parsed: dict[str, Column], formula: Formula | None
    ) -> Inputs:
        names, parsed = drop_unusable_columns(self.table, names, parsed, self.notes)
        if not names or (formula and not formula.restrict(names).terms):
            raise DataError(" ".join(["There are no predictors.", *self.notes]))
        references = {} if formula is None else formula.references
        factors = {
            name: set_reference_level(column, references.get(name))
            for name, column in parsed.items()
            if column.is_factor
        }
        return Inputs.from_table(self.table, names, parsed | factors)

    def _find_incomplete_rows(self, inputs: Inputs) -> Bools:
        """A mask of the rows to drop for their missing values."""
        is_incomplete = inputs.missing_summary[0]
        if not is_incomplete.any() or self.options.missing == "impute":
            return np.zeros_like(is_incomplete)
        if self.options.missing == "error":
            raise inputs.make_missing_error(
                "Pass missing='drop' to leave those rows out or missing='impute' to fill them in, "
                f"or exclude those columns.{self._get_marker_hint(inputs)}",
                missing="drop",
            )
        self.notes.append(
            f"Left out {format_row_count(is_incomplete.sum())} with missing values in "
            f"{inputs.format_missing_counts()}.{self._get_marker_hint(inputs)}"
        )
        return is_incomplete

    def _get_marker_hint(self, inputs: Inputs) -> str:
        has_missing_text = any(
            c.kind == "text" and np.isnan(c.values).any() for c in inputs.parsed.values()
        )
        return _MARKER_HINT if has_missing_text and self.options.missing_values is None else ""

    def _find_duplicate_rows(self, inputs: Inputs) -> Bools:
        if self.options.keep_rows:
            return np.zeros(len(self.table), bool)
        if (is_duplicate := find_duplicate_rows(inputs.values, self.outcome)).any():
            self.notes.append(
                f"Left out {format_row_count(is_duplicate.sum())} that repeat an earlier row in "
                f"every value, the first being row {self.table.rows[is_duplicate.argmax()]}. "
                "If they are separate observations, pass keep_rows=True."
            )
        return is_duplicate
