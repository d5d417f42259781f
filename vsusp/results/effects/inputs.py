"""The numeric input of a spline or transform, and the design columns that it determines."""

from collections.abc import Callable

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints, to_dense
from vsusp.results.fit.fit_data import FitData


@attrs.frozen(eq=False)
class NumericInput:
    """A numeric column of the user's table.

    Attributes:
        name: The column's name.
        values: Its value in each training row.
        columns: The indices of the design columns that depend only on it.
        encode: Evaluates those columns at given values of the input.
    """

    name: str
    values: Floats
    columns: Ints
    encode: Callable[[Floats], Floats]

    def compute_quantiles(self, levels: Floats) -> Floats:
        """The quantiles at ``levels``, rounded to about a hundredth of their range."""
        exact = np.quantile(self.values, levels, method="nearest")
        decimals = 2 - int(np.ceil(np.log10(np.ptp(exact) or np.ptp(self.values))))
        rounded = np.round(exact, decimals)
        # Bound the relative rounding error, so the logarithm of a small value stays accurate.
        two_digits = [float(f"{value:.2g}") for value in exact]
        return np.where(np.abs(rounded - exact) <= 0.05 * np.abs(exact), rounded, two_digits)


def find_numeric_input(fit: FitData, variable: int) -> NumericInput | None:
    """The single numeric input of ``variable``; None if it has none, or that is constant."""
    if (design := fit.design) is None or design.summarized_count is not None:
        return None
    term = design.encoder.terms[variable]
    name, *others = term.inputs
    if others or term.kind == "missingness" or name in design.encoder.levels:
        return None
    if not np.ptp(values := design.get_input(name)) > 0:  # also if the values are NaN
        return None
    encoder, columns = design.encoder.restrict(fit.variables.get_columns([variable]))
    return NumericInput(name, values, columns, lambda x: to_dense(encoder.encode({name: x})))
