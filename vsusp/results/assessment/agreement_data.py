"""Agreement between selection rules: vote counts and Jaccard indices."""

from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from vsusp._utils.text import format_count, format_table
from vsusp.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    import pandas as pd


@attrs.frozen(eq=False, repr=False)
class AgreementData:
    """Which rules chose which variables.

    Attributes:
        rules: The rules' labels.
        names: The variables that any rule chose, by decreasing vote count. Forced-in variables
            (``always``) are omitted.
        chosen: Whether each was chosen, with axes (variable, rule).
    """

    rules: tuple[str, ...]
    names: tuple[str, ...]
    chosen: Bools

    @property
    def votes(self) -> Ints:
        """The number of rules that chose each variable."""
        return self.chosen.sum(axis=1)

    @property
    def unanimous(self) -> tuple[str, ...]:
        """The variables that every rule chose."""
        return self.names[: np.count_nonzero(self.chosen.all(axis=1))]

    @property
    def jaccard(self) -> Floats:
        """The Jaccard index of each pair of rules' selections; 1 if both are empty."""
        intersection = self.chosen.T.astype(float) @ self.chosen
        union = np.add.outer(intersection.diagonal(), intersection.diagonal()) - intersection
        return np.divide(intersection, union, out=np.ones_like(intersection), where=union > 0)

    def summary(self) -> str:
        """The table as text."""
        rules = format_count(len(self.rules), "rule")
        if not self.names:
            return f"Of {rules}, none chose any variable."
        markers = dict(zip(self.rules, np.where(self.chosen.T, "x", "."), strict=True))
        title = (
            f"{rules} chose {format_count(len(self.names), 'variable')} in all, "
            f"and agree on {len(self.unanimous):,}"
        )
        return f"{title}\n{format_table({'variable': self.names, 'votes': self.votes, **markers})}"

    def to_frame(self) -> pd.DataFrame:
        """One row per variable, with a boolean column for each rule and the vote count."""
        import pandas as pd

        index = pd.Index(self.names, name="variable")
        return pd.DataFrame(self.chosen, index, list(self.rules)).assign(votes=self.votes)

    def to_dict(self) -> dict[str, Any]:
        """Each rule's variables, the vote counts and the Jaccard indices, as JSON values."""
        return {
            "selected": {
                rule: [self.names[index] for index in np.flatnonzero(column)]
                for rule, column in zip(self.rules, self.chosen.T, strict=True)
            },
            "votes": dict(zip(self.names, self.votes.tolist(), strict=True)),
            "jaccard": self.jaccard.tolist(),
        }

    def __repr__(self) -> str:
        return self.summary()
