"""The design of held-out or new rows, read with the encoder of the training rows."""

from collections.abc import Mapping
from typing import Any

import attrs

from vsusp.data.columns.outcome import Outcome
from vsusp.data.columns.roles import format_row_count, read_outcome, resolve_name, split_response
from vsusp.data.design.design import Design
from vsusp.data.encoding.encoder import Encoder
from vsusp.data.grouping.clusters import collect_supplied_values
from vsusp.data.tables.table import Table
from vsusp.data.tables.totals import drop_summary_rows
from vsusp.errors import DataError, format_names


def build_test_design(
    encoder: Encoder,
    new_data: Any,
    response: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    random_effects: Any = None,
    kinship: Any = None,
) -> Design:
    """The design of ``new_data``. ``response`` defaults to the training response's columns."""
    table = encoder.read_table(new_data)
    table = table if encoder.options.keep_rows else drop_summary_rows(table)
    weights, offset = resolve_name(weights, table), resolve_name(offset, table)
    if weights is None and encoder.options.weights in table.index_by_name:
        weights = encoder.options.weights
    notes = list(table.notes)
    parts = (
        encoder.get_response_parts(table) if response is None else split_response(response, table)
    )
    outcome, is_usable = read_outcome(
        table, parts, weights, encoder.get_offset_source(table, offset), notes, encoder.labels
    )
    if outcome.labels and not encoder.labels:
        if not isinstance(outcome.labels[0], bool):
            raise DataError(f"The response has {format_names(outcome.labels)}, not numbers.")
        outcome = attrs.evolve(outcome, labels=())
    table = table.take_rows(is_usable)
    supplied = collect_supplied_values(table, encoder.auxiliary_columns, random_effects, kinship)
    return encode_test_rows(encoder, table, outcome.subset(is_usable), notes, supplied)


def encode_test_rows(
    encoder: Encoder, table: Table, outcome: Outcome, notes: list[str], supplied: Mapping[str, Any]
) -> Design:
    """The design of held-out rows whose outcome has been read."""
    inputs = encoder.read_inputs(table, notes)
    columns = encoder.encode_auxiliary(
        table, [column.name for column in encoder.auxiliary_columns], supplied
    )
    outcome = attrs.evolve(outcome, columns=columns, weights_are=encoder.options.weights_are)
    if encoder.options.missing == "drop" and (is_incomplete := inputs.missing_summary[0]).any():
        notes.append(
            f"Left out {format_row_count(is_incomplete.sum())} of the test data "
            "with missing predictors."
        )
        inputs, outcome = inputs.take(~is_incomplete), outcome.subset(~is_incomplete)
    if not len(outcome):
        raise DataError(" ".join(["The test data have no usable rows.", *notes]))
    return Design.from_inputs(encoder, encoder.fill_missing(inputs), outcome, notes=tuple(notes))
