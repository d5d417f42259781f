"""Partial regression (Frisch-Waugh-Lovell): residualise on a set of conditioning columns."""

from functools import cached_property

from scipy.linalg import orth

from vsusp.arrays import Floats, Ints
from vsusp.engine.regression.regression import Regression


class PartialRegression:
    """Attributes:
    conditioning_columns: The weighted columns that are projected out, one per row.
    response: The residualised weighted response.
    """

    def __init__(self, regression: Regression, ratio: float, conditioning: Ints) -> None:
        self.columns = regression.rotated.columns
        self.weighted_response, self.root_weights = regression.apply_weights(ratio)
        self.conditioning_columns = self.columns[conditioning] * self.root_weights
        self.basis = orth(self.conditioning_columns.T, 1e-7)
        self.response = self.project_out(self.weighted_response)
        self.noise_power, self._extra_squares = regression.noise_power, 2 * regression.noise_scale

    def project_out(self, vectors: Floats) -> Floats:
        """Residualise ``vectors`` along the last axis."""
        return vectors - vectors @ self.basis @ self.basis.T

    def __getitem__(self, columns: Ints) -> Floats:
        return self.project_out(self.columns[columns] * self.root_weights)

    @cached_property
    def noise_variance(self) -> float:
        """The estimate of σ² given only the conditioning columns."""
        if not self.noise_power:
            return 1.0
        return float(self.response @ self.response + self._extra_squares) / max(
            self.noise_power - len(self.conditioning_columns), 1
        )
