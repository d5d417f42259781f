"""The result of a selection rule: a facade whose methods delegate to other modules."""

from typing import TYPE_CHECKING, Any

from vsusp.presentation.display import format_selection_repr, render_selection_html
from vsusp.presentation.effect_tables import build_curve_frame, build_effect_frame
from vsusp.presentation.selection_tables import (
    build_selection_frame,
    build_selection_record,
    format_selection_summary,
)
from vsusp.results.prediction.prediction import Prediction, predict
from vsusp.results.prediction.survival import SurvivalCurves, predict_survival
from vsusp.results.projection.selection_data import SelectionData

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Selection(SelectionData):
    """A rule's result: the fields of `SelectionData`, and its predictions, tables and plots."""

    # Both have the input fit's class, usually `Fit`, which is in a higher import layer.
    fit: Any
    projected: Any

    def predict(self, new: Any = None, **options: Any) -> Prediction:
        """Predict from the projected submodel, with the options of `Fit.predict`.

        A table needs only the columns that the selected variables are made from.
        """
        return predict(self.projected, new, columns=self.selected, **options)

    def survival_curve(
        self, new: Any = None, times: Any = None, interval: float | None = 0.95, **row_options: Any
    ) -> SurvivalCurves:
        """The projected submodel's survival curves; see `Fit.survival_curve`."""
        return predict_survival(self.projected, new, times, interval, self.selected, **row_options)

    def summary(self, *, most: int | None = 20) -> str:
        """The selected variables with their evidence and effects, as text.

        Args:
            most: The maximum number of rows shown; None shows all.
        """
        return format_selection_summary(self, most)

    def to_frame(self) -> pd.DataFrame:
        """One row per variable, in the fit's order: whether it is selected, and its scores."""
        return build_selection_frame(self)

    def effects(self, interval: float = 0.95) -> pd.DataFrame:
        """The submodel's effects, and the fit's for those in ``always``; see `Fit.effects`."""
        return build_effect_frame(self, interval, None)

    def effect_curve(self, variable: str, interval: float = 0.95) -> pd.DataFrame:
        """The projected submodel's effect of a numeric input; see `Fit.effect_curve`."""
        return build_curve_frame(self, variable, interval)

    def to_dict(self) -> dict[str, Any]:
        """The selection as JSON-serialisable values; ``"selected"`` lists the names."""
        return build_selection_record(self)

    def plot(self, kind: str | None = None, **options: Any) -> Axes:
        """Draw the rule's path, sets or scores, or another of `vsusp.plots.SELECTION_PLOTS`."""
        from vsusp.plots.selection import plot_selection

        return plot_selection(self, kind, **options)

    def __repr__(self) -> str:
        return format_selection_repr(self)

    def _repr_html_(self) -> str:
        return render_selection_html(self)
