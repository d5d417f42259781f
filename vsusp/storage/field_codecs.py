"""The codecs from which the storage schema is composed.

A codec writes a value to the file and returns its manifest entry, and reads the value back from
that entry. None is always stored as null.
"""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import attrs
import numpy as np

from vsusp._utils.json_values import to_jsonable
from vsusp.posterior.draws import CoefficientDraws
from vsusp.results.fit.fit_data import FitData
from vsusp.storage.netcdf import Reader, Writer
from vsusp.storage.plugins import decode_plugin, encode_plugin, get_array_options

DecodedFields = Mapping[str, Any]
"""The fields of the fit that have been read so far."""
MAX_SUM_ELEMENTS = 5_000_000
"""The size limit of the dense sum of selected and background draws, written for other programs."""


class Codec(Protocol):
    def write(self, value: Any, file: Writer, fit: FitData) -> Any: ...

    def read(self, entry: Any, file: Reader, decoded: DecodedFields) -> Any: ...


@attrs.frozen
class JsonValue:
    """A small value, stored inline in the JSON manifest."""

    from_json: Callable[..., Any]
    to_json: Callable[[Any], Any] = to_jsonable

    def write(self, value: Any, file: Writer, fit: FitData) -> Any:
        return self.to_json(value)

    def read(self, entry: Any, file: Reader, decoded: DecodedFields) -> Any:
        return self.from_json(entry)


@attrs.frozen
class SharedValue(JsonValue):
    """A value stored elsewhere. ``from_json`` finds it among the fit's earlier top-level fields."""

    to_json: Callable[[Any], Any] = lambda value: "shared"

    def read(self, entry: Any, file: Reader, decoded: DecodedFields) -> Any:
        return self.from_json(decoded, entry)


@attrs.frozen
class Array:
    """A dense or sparse array, with its netCDF group, variable name and dimension names."""

    group: str
    name: str
    axes: tuple[str, ...]

    def write(self, value: Any, file: Writer, fit: FitData) -> Any:
        if "predictor" in self.axes:
            file.write_coordinate(self.group, "predictor", fit.feature_names)
        return file.write_matrix(self.group, self.name, self.axes, value)

    def read(self, entry: Any, file: Reader, decoded: DecodedFields) -> Any:
        return file.read_array(entry)


@attrs.frozen
class NamedArrays:
    """Arrays by name. One axis beyond ``axes`` holds the entries of a vector."""

    group: str
    axes: tuple[str, ...]

    def write(self, value: Any, file: Writer, fit: FitData) -> Any:
        references = {}
        for name, array in value.items():
            axes = self.axes
            if array.ndim > len(axes):
                labels = fit.posterior.entries.get(name) or range(1, array.shape[-1] + 1)
                axes += (file.write_coordinate(self.group, f"{name}_entry", labels),)
            references[name] = file.write_array(self.group, name, axes, array)
        return references

    def read(self, entry: Any, file: Reader, decoded: DecodedFields) -> Any:
        return {name: file.read_array(reference) for name, reference in entry.items()}


@attrs.frozen
class MappingCodec:
    """A homogeneous mapping. ``get_codec`` returns the codec for a key."""

    get_codec: Callable[[str], Codec]

    def write(self, value: Any, file: Writer, fit: FitData) -> Any:
        return {key: self.get_codec(key).write(item, file, fit) for key, item in value.items()}

    def read(self, entry: Any, file: Reader, decoded: DecodedFields) -> Any:
        return {key: self.get_codec(key).read(item, file, decoded) for key, item in entry.items()}


@attrs.frozen
class SequenceCodec:
    """A homogeneous tuple."""

    codec: Codec

    def write(self, value: Any, file: Writer, fit: FitData) -> Any:
        return [self.codec.write(item, file, fit) for item in value]

    def read(self, entry: Any, file: Reader, decoded: DecodedFields) -> Any:
        return tuple(self.codec.read(item, file, decoded) for item in entry)


def _has_background(fit: FitData) -> bool:
    return fit.total_draws is not fit.draws


def _should_write_sum(fit: FitData) -> bool:
    return _has_background(fit) and fit.draws.n_pooled * fit.draws.n_columns <= MAX_SUM_ELEMENTS


class Intercept(Array):
    """``posterior/intercept`` matches ``beta``. With a background, see ``intercept_selected``."""

    def write(self, value: Any, file: Writer, fit: FitData) -> Any:
        if _should_write_sum(fit):
            file.write_array(self.group, self.name, self.axes, fit.intercept_draws)
        name = f"{self.name}_selected" if _has_background(fit) else self.name
        return file.write_array(self.group, name, self.axes, value)


class Coefficients:
    """``posterior/beta``. Sparse draws are stored as such, with a dense view for other programs.

    With a background they are ``beta_selected``, and ``beta`` is the sum, up to `MAX_SUM_ELEMENTS`.
    """

    def write(self, value: CoefficientDraws, file: Writer, fit: FitData) -> Any:
        n_chains, axes = value.n_chains, ("chain", "draw", "predictor")
        labels = (range(n_chains), range(value.n_pooled // n_chains), fit.feature_names)
        for axis, values in zip(axes, labels, strict=True):
            file.write_coordinate("posterior", axis, values)
        name = "beta_selected" if _has_background(fit) else "beta"
        if _should_write_sum(fit):
            file.write_array("posterior", "beta", axes, fit.coefficient_draws)
        if value.is_sparse:
            file.write_dense_view("posterior", name, axes, value.matrix, n_chains)
            matrix = file.write_matrix("vsusp", "beta", (), value.matrix)
        else:
            by_chain = np.ascontiguousarray(value.matrix).reshape(n_chains, -1, value.n_columns)
            matrix = file.write_array("posterior", name, axes, by_chain)
        return {"matrix": matrix, "chains": int(n_chains)}

    def read(self, entry: Any, file: Reader, decoded: DecodedFields) -> CoefficientDraws:
        matrix = file.read_array(entry["matrix"])
        pooled = matrix.reshape(-1, matrix.shape[2]) if isinstance(matrix, np.ndarray) else matrix
        return CoefficientDraws(pooled, int(entry["chains"]))


@attrs.frozen
class ComponentCodec:
    """A component's name and options. Any options that are arrays go in ``group``."""

    group: str

    def write(self, value: Any, file: Writer, fit: FitData) -> Any:
        arrays = {
            name: file.write_array(
                self.group, name, [f"{name}_{axis}" for axis in range(x.ndim)], x
            )
            for name, x in get_array_options(value).items()
        }
        return {**encode_plugin("component", value), "arrays": arrays}

    def read(self, entry: Any, file: Reader, decoded: DecodedFields) -> Any:
        arrays = {name: file.read_array(reference) for name, reference in entry["arrays"].items()}
        return decode_plugin("component", entry, arrays)


class Record:
    """An object, with a codec for each stored key.

    A key maps to the attribute of the same name. Keys are fixed by the format, so for an attribute
    with a different name, pass ``key=("attribute", codec)``.
    """

    def __init__(self, cls: Callable[..., Any], /, **codecs: Codec | tuple[str, Codec]) -> None:
        self.cls = cls
        self.codecs = {
            key: spec if isinstance(spec, tuple) else (key, spec) for key, spec in codecs.items()
        }

    def write(self, value: Any, file: Writer, fit: FitData) -> Any:
        return {
            key: None if (field := getattr(value, name)) is None else codec.write(field, file, fit)
            for key, (name, codec) in self.codecs.items()
        }

    def read(self, entry: Any, file: Reader, decoded: DecodedFields) -> Any:
        return self.cls(**self.read_fields(entry, file, decoded))

    def read_fields(
        self, entry: Any, file: Reader, decoded: DecodedFields | None = None
    ) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        decoded = fields if decoded is None else decoded
        for key, (attribute, codec) in self.codecs.items():
            fields[attribute] = (
                None if entry[key] is None else codec.read(entry[key], file, decoded)
            )
        return fields
