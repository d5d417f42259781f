"""Convert arrays, tables, ArviZ objects and CmdStan files to draws by parameter name."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from vsusp.api.external.cmdstan import read_chains
from vsusp.arrays import Floats
from vsusp.data.columns.variables import find_duplicates
from vsusp.errors import DataError, format_names

_CHAIN_COLUMNS = ("chain", ".chain", "chain__")
_INDEX_COLUMNS = (*_CHAIN_COLUMNS, "draw", ".draw", ".iteration")
# Stan writes the density of an approximation with each of its draws.
_APPROXIMATIONS = {"lp_approx__": "Pathfinder", "log_g__": "variational", "log_q__": "Laplace"}
_DIVERGENCE_FLAGS = ("diverging", "divergent", "divergent__")
_ELEMENT_PATTERN = re.compile(r"(\w+)(?:\.(\d+)|\[([^,]+)\])")


@attrs.frozen
class NamedDraws:
    """The parameters of a run.

    Attributes:
        arrays: Each parameter's draws, with axes (chain, draw) or (chain, draw, element).
        labels: The names of a vector's elements, where it has them.
        is_coefficient_table: Whether the source is a table without sampler diagnostics.
        approximation: The method's name, if the draws only approximate the posterior.
        divergence_count: The number of divergent transitions, if the sampler recorded them.
    """

    arrays: Mapping[str, Any]
    labels: Mapping[str, list[str]] = attrs.field(factory=dict)
    is_coefficient_table: bool = False
    approximation: str | None = None
    divergence_count: int | None = None


def read_source(draws: Any) -> NamedDraws:
    """Convert ``draws`` by duck typing, without importing the libraries that it may come from."""
    paths = draws if isinstance(draws, list | tuple) else [draws]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        return _from_columns(*read_chains(paths))
    if hasattr(draws, "columns") and hasattr(draws, "to_numpy"):
        return _from_table(draws)
    if hasattr(draws, "posterior"):
        count = _count_divergences(draws.posterior, getattr(draws, "sample_stats", None))
        return attrs.evolve(read_source(draws.posterior), divergence_count=count)
    if hasattr(draws, "data_vars"):
        return _from_xarray(draws.data_vars)
    if hasattr(draws, "dims"):
        return _from_xarray({"beta": draws})
    values = to_float_array(draws, "draws")
    if values.ndim not in (2, 3):
        raise DataError(
            "draws must have axes (draw, predictor) or (chain, draw, predictor), "
            f"but has shape {values.shape}."
        )
    return NamedDraws({"beta": values if values.ndim == 3 else values[None]})


def to_float_array(values: Any, name: str) -> Floats:
    """A real floating-point array; float32 is kept, since draws can be large."""
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        return array if array.dtype == np.float32 else array.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must be an array of real numbers: {error}.") from error


def _count_divergences(posterior: Any, sample_stats: Any) -> int | None:
    """The divergent transitions in ``sample_stats``, among the draws that ``posterior`` retains."""
    variables = getattr(sample_stats, "data_vars", {})
    flags = next((variables[name] for name in _DIVERGENCE_FLAGS if name in variables), None)
    if flags is None:
        return None
    for dimension in {"chain", "draw"} & set(flags.indexes) & set(posterior.coords):
        flags = flags.isel({dimension: np.isin(flags[dimension], posterior[dimension])})
    return int((flags > 0).sum())


def _from_xarray(variables: Mapping[Any, Any]) -> NamedDraws:
    arrays, labels = {}, {}
    for name, array in variables.items():
        if "sample" in array.dims and "chain" not in array.dims:
            array = array.drop_vars(["sample", "chain", "draw"], errors="ignore")
            array = array.rename(sample="draw")
        if "draw" not in array.dims:
            continue
        if "chain" not in array.dims:
            array = array.expand_dims("chain")
        arrays[str(name)] = array = array.transpose("chain", "draw", ...)
        if array.ndim == 3 and array[array.dims[2]].dtype.kind not in "iuf":
            labels[str(name)] = [str(label) for label in array[array.dims[2]].values]
    if not arrays:
        raise DataError("draws has no posterior variable with a 'draw' dimension.")
    return NamedDraws(arrays, labels)


def _from_table(table: Any) -> NamedDraws:
    if "chain" in getattr(getattr(table, "index", None), "names", ()):
        table = table.reset_index()
    names = [str(name) for name in table.columns]
    values = to_float_array(table.to_numpy(), "draws")
    column = next((names.index(name) for name in _CHAIN_COLUMNS if name in names), None)
    if column is None or not len(values):
        return _from_columns(names, values[None])
    lengths = np.unique(values[:, column], return_counts=True)[1]
    if np.ptp(lengths):
        raise DataError(f"The chains in draws have different lengths: {format_names(lengths)}.")
    by_chain = values[np.argsort(values[:, column], kind="stable")]
    return _from_columns(names, by_chain.reshape(len(lengths), lengths[0], len(names)))


def _from_columns(names: Sequence[str], values: Floats) -> NamedDraws:
    """Make a parameter of each column, and a vector of columns named beta.1 or beta[1]."""
    if duplicates := find_duplicates(names):
        raise DataError(f"draws has more than one column called {format_names(duplicates)}.")
    arrays, labels = {}, {}
    vectors: dict[str, dict[str, int]] = defaultdict(dict)
    for column, name in enumerate(names):
        if name not in _INDEX_COLUMNS and not name.endswith("__"):
            arrays[name] = values[..., column]
            if element := _ELEMENT_PATTERN.fullmatch(name):
                vectors[element[1]][element[2] or element[3]] = column
    for name, columns in vectors.items():
        if name in arrays:
            continue
        order = list(columns)
        if all(index.isdecimal() for index in order):
            order.sort(key=int)
        else:
            labels[name] = order
        arrays[name] = values[..., [columns[index] for index in order]]
    method = next((_APPROXIMATIONS[name] for name in names if name in _APPROXIMATIONS), None)
    divergence_count = None
    if "divergent__" in names:
        divergence_count = int((values[..., names.index("divergent__")] > 0).sum())
    return NamedDraws(
        arrays, labels, not any(name.endswith("__") for name in names), method, divergence_count
    )
