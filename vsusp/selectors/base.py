"""The protocol of a selection rule."""

from abc import ABC, abstractmethod
from typing import ClassVar

from vsusp.results.fit.fit_data import FitData
from vsusp.selectors.selection import Selection


class Selector(ABC):
    """A rule from draws to a selection. Subclasses are frozen attrs classes of their options.

    Users call a rule through `Fit.select`, which rejects an incompatible fit, sets the method
    name, adds the variables in ``always``, drops constant ones, and validates the result.
    """

    name: ClassVar[str]
    description: ClassVar[str] = ""
    """The rule in plain words, as a noun phrase for a report's methods paragraph."""
    citation: ClassVar[str] = ""
    """The references that define it, one per line."""
    needs: ClassVar[frozenset[str]] = frozenset()
    """The required capabilities, from `Fit.offers`. A fit that lacks any is rejected."""

    def obstacle(self, fit: FitData) -> str | None:
        """Check further preconditions; return text to follow "The rule 'name' ", or None."""
        return None

    @abstractmethod
    def select(self, fit: FitData) -> Selection:
        """Apply the rule."""
