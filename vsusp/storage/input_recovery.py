"""Recover from the design matrix what formats 1 and 2 did not store about a design's inputs."""

import contextlib

import attrs
import numpy as np

from vsusp.arrays import Floats, to_dense
from vsusp.data.columns.predictors import Inputs
from vsusp.data.design.design import Design
from vsusp.data.encoding.encoder import Encoder
from vsusp.errors import DataError

GRID_SIZE = 4000
_LOG_GRID = np.geomspace(1e-12, 1e12, GRID_SIZE // 2)
_DOMAINS = (
    np.r_[-_LOG_GRID[::-1], 0, _LOG_GRID],
    np.r_[0, _LOG_GRID],
    _LOG_GRID,
    np.linspace(-100, 100, GRID_SIZE),
)
"""Candidate grids for an input. The first on which its transforms are defined is searched."""


def recover_inputs(design: Design) -> Design:
    """Fill in ``design.inputs`` and its formula's ``binary_parts``."""
    encoder, binary_parts = design.encoder, list[str]()
    recovered = {
        encoder.columns[index]: np.full(design.X.shape[0], np.nan)
        for index in encoder.encoded_inputs
    }
    for index, term in encoder.terms.derived.items():
        columns, (name, *others) = design.variables.get_columns([index]), term.inputs
        if term.kind == "interaction" and np.isin(to_dense(design.X[:, columns]), (0, 1)).all():
            binary_parts += [basis.name for basis in term.basis if basis.level_codes is None]
        is_univariate = not others and term.kind != "missingness" and name not in encoder.levels
        if is_univariate and name in recovered and np.isnan(recovered[name][0]):
            restricted, columns = encoder.restrict(columns)
            recovered[name][:] = _invert_encoding(restricted, to_dense(design.X[:, columns]))
    if formula := encoder.fitted_formula:
        formula = attrs.evolve(formula, binary_parts=tuple(dict.fromkeys(binary_parts)))
    inputs = np.column_stack(list(recovered.values())) if recovered else None
    return design.replace(encoder=attrs.evolve(encoder, fitted_formula=formula), inputs=inputs)


def _invert_encoding(encoder: Encoder, encoded: Floats) -> Floats | float:
    """Find the input by nearest-neighbour search on a refined grid; NaN if that fails."""
    from scipy.spatial import KDTree

    def encode(grid: Floats) -> Floats:
        inputs = Inputs(grid[:, None], encoder.columns, np.arange(len(grid)), {})
        return to_dense(encoder.terms.evaluate(inputs))

    scale = np.ptp(encoded, axis=0) + np.finfo(float).tiny ** 0.25
    for grid in _DOMAINS:
        with contextlib.suppress(DataError):
            table, may_be_zero = encode(grid), 0 in grid
            steps = np.diff(table[:, 0])
            is_injective = not steps.min() < 0 < steps.max() and np.count_nonzero(steps) >= 10
            if encoded.shape[1] == 1 and not is_injective:  # as for x ** 2 or x > 50
                break
            for _ in range(4):
                tree = KDTree(np.clip(table / scale, -1e100, 1e100))
                distance, index = tree.query(encoded / scale)
                values = grid[index]
                refined_index = np.linspace(index.min() - 1, index.max() + 1, GRID_SIZE // 2)
                grid = np.interp(refined_index, np.arange(len(grid)), grid)
                grid = np.union1d(grid, np.linspace(grid[0], grid[-1], GRID_SIZE // 2))
                table = encode(grid)
            values[may_be_zero & (np.abs(values) < 1e-9 * np.ptp(values))] = 0
            return values if distance.max() < 0.02 else np.nan
    return np.nan
