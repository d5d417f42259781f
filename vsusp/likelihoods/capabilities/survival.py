"""The protocol of a likelihood with a survival function."""

from abc import abstractmethod
from typing import Any, Protocol, runtime_checkable

from vsusp.arrays import Floats
from vsusp.likelihoods.tools.fitted import Fitted


@runtime_checkable
class SupportsSurvival(Protocol):
    """Enables survival curves, and risks and calibration by time, for a (time, status) response."""

    @abstractmethod
    def survival(self, fitted: Fitted, time: Any) -> Floats:
        """P(T > ``time``), in the shape of ``fitted.eta``."""
