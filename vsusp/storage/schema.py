"""The stored format: every key of the manifest, and the netCDF location of each array.

To store a new field, add its key here and its default for older files in `migrations`. Once a
format version is released, any change to the schema needs a new version.
"""

import zlib
from functools import partial
from typing import Any

import numpy as np

from vsusp.data.columns.auxiliary import AuxiliaryColumn
from vsusp.data.columns.outcome import Outcome
from vsusp.data.columns.variables import Annotations, Variables
from vsusp.data.design.design import Design
from vsusp.data.encoding.encoder import Encoder
from vsusp.data.missing.filling import ImputationModel, MissingCells
from vsusp.data.options.data_options import DataOptions
from vsusp.data.terms.building import FittedFormula
from vsusp.model.model import Model, NoisePrior, Sampling
from vsusp.options import is_integer
from vsusp.posterior.component_draws import ComponentDraws
from vsusp.posterior.posterior import Posterior
from vsusp.results.fit.fit_data import FitData
from vsusp.storage.field_codecs import (
    Array,
    Coefficients,
    ComponentCodec,
    Intercept,
    JsonValue,
    MappingCodec,
    NamedArrays,
    Record,
    SequenceCodec,
    SharedValue,
)
from vsusp.storage.plugins import decode_plugin, encode_plugin

BOOL, INT, FLOAT, STRING, LIST = map(JsonValue, (bool, int, float, str, tuple))
JSON = JsonValue(lambda value: value)
NAMES = JsonValue(lambda names: tuple(map(str, names)), list)
FLOATS = SequenceCodec(FLOAT)
VECTOR = JsonValue(partial(np.array, dtype=float), np.ndarray.tolist)
LISTS = MappingCodec(lambda _: LIST)
DRAW_AXES = ("chain", "draw")

VARIABLES = Record(
    Variables,
    names=NAMES,
    feature_names=NAMES,
    sizes=Array("vsusp", "sizes", ("variable",)),
    always=Array("vsusp", "always", ("variable",)),
    parents=LISTS,
    annotations=Record(
        Annotations,
        names=NAMES,
        values=Array("vsusp", "annotations", ("variable", "annotation")),
        levels=LISTS,
    ),
)


def _build_component_record(label: str) -> Record:
    group = f"component_{zlib.crc32(ascii(label).encode()):08x}"  # a label may be any text
    return Record(
        ComponentDraws,
        component=ComponentCodec(group),
        sd=Array("posterior", f"sd_{label}", DRAW_AXES),
        coordinates=Array(group, "coordinates", ("sample", "direction")),
        basis=Array(group, "basis", ("direction", "entry")),
        by_rows=BOOL,
        mixing=Array(group, "mixing", ()),
    )


POSTERIOR = Record(
    Posterior,
    coefficients=Coefficients(),
    intercept=Intercept("posterior", "intercept", DRAW_AXES),
    sigma2=Array("posterior", "sigma2", DRAW_AXES),
    prior_draws=NamedArrays("posterior", DRAW_AXES),
    likelihood_draws=NamedArrays("posterior", DRAW_AXES),
    entries=LISTS,
    by_variable=NamedArrays("vsusp", ("variable",)),
    local=Array("vsusp", "local", ("sample", "variable")),
    model_probabilities=Array("vsusp", "model_probabilities", ("model",)),
    components=MappingCodec(_build_component_record),
    log_likelihood=Array("vsusp", "log_likelihood", DRAW_AXES),
    metadata=JsonValue(dict),
)


MISSING_CELLS = Record(
    MissingCells,
    shares=("fractions", Array("gaps", "shares", ("input",))),
    cells=("mask", Array("gaps", "cells", ())),
    inputs=Array("gaps", "inputs", ("row", "input")),
)


def _build_encoder(**fields: Any) -> Encoder:
    """Build and validate an encoder. Its formula is parsed again, so it cannot run code."""
    encoder = Encoder(**fields)
    columns, levels = encoder.columns, encoder.levels
    width = len(columns) + sum(max(0, len(values) - 2) for values in levels.values())
    checks = (
        *(x is None or x.shape == (len(columns),) for x in (encoder.fill_values, encoder.fill_sds)),
        *(len(x) == len(levels[name]) for name, x in encoder.level_frequencies.items()),
        *(len(limits) == 2 for limits in encoder.limits.values()),
        *(
            len(model.columns) == len(model.slopes) and all(0 <= j < width for j in model.columns)
            for model in encoder.imputation_models.values()
        ),
        *(
            x in encoder.index_by_name
            for term in encoder.terms.derived.values()
            for x in term.inputs
        ),
    )
    if not all(checks):
        raise ValueError("its encoder does not match its columns")
    return encoder


IMPUTATION_MODEL = Record(
    ImputationModel, intercept=FLOAT, columns=SequenceCodec(INT), slopes=FLOATS, spread=FLOAT
)
AUXILIARY_COLUMN = Record(
    AuxiliaryColumn, name=STRING, reading=STRING, inputs=NAMES, levels=NAMES, from_index=BOOL
)
_OPTION_KEYS = (
    *("formula", "exclude", "always", "treatment", "factors", "missing", "missing_values"),
    *("keep_rows", "weights", "weights_are", "offset", "random_effects", "transpose"),
    *("separator", "decimal", "encoding"),
)
ENCODER = Record(
    _build_encoder,
    columns=NAMES,
    levels=MappingCodec(lambda _: NAMES),
    shares=("level_frequencies", MappingCodec(lambda _: FLOATS)),
    units=MappingCodec(lambda _: STRING),
    alleles=JsonValue(dict, dict),
    fill=("fill_values", VECTOR),
    spreads=("fill_sds", VECTOR),
    guesses=("imputation_models", MappingCodec(lambda _: IMPUTATION_MODEL)),
    limits=MappingCodec(lambda _: FLOATS),
    indicated=NAMES,
    terms=(
        "fitted_formula",
        Record(
            FittedFormula,
            terms=("products", SequenceCodec(NAMES)),
            state=JsonValue(dict),
            widths=MappingCodec(lambda _: INT),
            binary_parts=NAMES,
        ),
    ),
    array_names=NAMES,
    response=NAMES,
    labels=LIST,
    has_offset=BOOL,
    sides=("auxiliary_columns", SequenceCodec(AUXILIARY_COLUMN)),
    options=Record(DataOptions, **dict.fromkeys(_OPTION_KEYS, JSON)),
)


def _build_design_record(data_group: str, response_group: str, **held_out: Record) -> Record:
    """Describe a design with its response in ``response_group`` and the rest in ``data_group``."""
    outcome = Record(
        Outcome,
        y=Array(response_group, "y", ("row", "response")),
        names=LIST,
        labels=LIST,
        weights=Array(data_group, "weights", ("row",)),
        offset=Array(data_group, "offset", ("row",)),
        rows=Array(data_group, "table_row", ("row",)),
        columns=NamedArrays(data_group, ("row",)),
    )
    return Record(
        Design,
        X=Array(data_group, "X", ("row", "predictor")),
        outcome=outcome,
        variables=SharedValue(lambda fit, _: fit["variables"]),
        encoder=ENCODER,
        inputs=Array(data_group, "inputs", ("row", "input")),
        notes=LIST,
        summarises=("summarized_count", INT),
        gaps=("missing", MISSING_CELLS),
        **held_out,
    )


MODEL = Record(
    Model,
    prior=JsonValue(partial(decode_plugin, "prior"), partial(encode_plugin, "prior")),
    likelihood=SharedValue(lambda fit, _: fit["likelihood"]),
    noise=Record(NoisePrior, shape=FLOAT, scale=FLOAT),
    standardize=BOOL,
    unshrunk_sd=FLOAT,
    background=BOOL,
    chosen=NAMES,
    components=SharedValue(
        lambda fit, labels: tuple(fit["posterior"].components[x].component for x in labels),
        lambda components: [component.label for component in components],
    ),
)

SAMPLING = Record(
    Sampling,
    draws=INT,
    burnin=INT,
    chains=INT,
    thin=INT,
    max_sweeps=INT,
    imputations=INT,
    sampler=STRING,
    keep_local=BOOL,
    random_state=JsonValue(int, lambda seed: int(seed) if is_integer(seed) else None),
    n_jobs=INT,
    progress=BOOL,
)

FIT = Record(
    FitData,
    variables=VARIABLES,
    likelihood=JsonValue(
        partial(decode_plugin, "likelihood"), partial(encode_plugin, "likelihood")
    ),
    posterior=POSTERIOR,
    design=_build_design_record(
        "constant_data", "observed_data", held_out=_build_design_record("held_out", "held_out")
    ),
    model=MODEL,
    sampling=SAMPLING,
)
