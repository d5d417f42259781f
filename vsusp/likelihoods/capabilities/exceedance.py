"""The protocol of a likelihood for ordered classes."""

from abc import abstractmethod
from typing import Any, Protocol, runtime_checkable

from vsusp.arrays import Floats
from vsusp.likelihoods.tools.fitted import Fitted


@runtime_checkable
class SupportsExceedance(Protocol):
    """Enables class probabilities, and calibration by class, for a response of class indices."""

    @property
    @abstractmethod
    def classes(self) -> tuple[Any, ...]:
        """The class labels, lowest first."""

    @abstractmethod
    def at_least(self, fitted: Fitted, index: int, /) -> Floats:
        """P(y ≥ ``classes[index]``), in the shape of ``fitted.eta``."""
