"""The result of an evaluation."""

from typing import Any

from vsusp.results.assessment.evaluation_data import EvaluationData


class Evaluation(EvaluationData):
    """The predictive performance of one or more models on the same rows; see `EvaluationData`."""

    def plot(self, kind: str | None = None, **options: Any) -> Any:
        """Draw the models' ``"comparison"``, a ``"calibration"`` curve, or LOO's ``"pareto_k"``."""
        from vsusp.plots.evaluation import plot_evaluation

        return plot_evaluation(self, kind, **options)
