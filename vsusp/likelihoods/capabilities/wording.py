"""The text that summaries and reports use for a likelihood."""

from typing import ClassVar

from vsusp.data.columns.outcome import Outcome
from vsusp.errors import format_names
from vsusp.registry import get_plugin_name


class Wording:
    """The default is generic text, from the plugin's name."""

    has_noise: ClassVar[bool]
    predicts: ClassVar[str] = "mean"
    """A short name for the quantity that `mean` returns."""
    ratio: ClassVar[str | None] = None
    """The name of an exponentiated coefficient, such as "odds ratio", if it has one."""
    citation: ClassVar[str] = ""
    """The sources of the model, for a report's methods paragraph."""

    def describe(self, outcome: Outcome) -> str:
        """What is modelled, as a sentence of plain text."""
        return (
            f"{format_names(outcome.names)} is modelled by the {get_plugin_name(self)} likelihood."
        )

    def coefficient_meaning(self, outcome: Outcome) -> str:
        """How to read a coefficient, as a sentence of plain text."""
        changed = format_names(outcome.names) if self.has_noise else "the linear predictor"
        return f"A coefficient is the change in {changed} for one more unit of its predictor."
