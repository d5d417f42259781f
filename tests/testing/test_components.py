import attrs
import numpy as np
import pytest

from vsusp.components import RandomIntercept
from vsusp.testing import CheckFailure, check_component


def test_check_component_accepts_random_intercept():
    check_component(RandomIntercept("clinic"), effort=0.3)


@attrs.frozen
class TransposedLoadings(RandomIntercept):
    def loadings(self, columns):
        return super().loadings(columns).T


@attrs.frozen
class RowDependentCodes(RandomIntercept):
    def loadings(self, columns):
        codes = np.unique(columns[self.column], return_inverse=True)[1]
        return super().loadings({self.column: codes})


@attrs.frozen
class NoUnseenLabels(RandomIntercept):
    def loadings(self, columns):
        return np.eye(12)[columns[self.column]]


@attrs.frozen
class NanRatioDensity(RandomIntercept):
    def log_density_ratio(self, ratio):
        return np.where(ratio < 1, 0, np.nan)


@attrs.frozen
class TinyMaxRatio(RandomIntercept):
    def largest_ratio(self, problem):
        return 1e-3


@pytest.mark.parametrize(
    ("component_class", "check_name"),
    [
        (TransposedLoadings, "loadings"),
        (RowDependentCodes, "row_by_row"),
        (NoUnseenLabels, "new_labels"),
        (NanRatioDensity, "ratio_density"),
        (TinyMaxRatio, "fit"),
    ],
)
def test_check_component_detects_planted_error(component_class, check_name):
    with pytest.raises(CheckFailure, match=f"the check '{check_name}'"):
        check_component(component_class("clinic"), effort=0.1)
