"""Out-of-sample predictive performance (elpd and scores) of models on the same rows."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from vsusp._utils.json_values import to_strict_json
from vsusp._utils.text import escape_control_characters, format_count, format_table
from vsusp.arrays import Floats, Ints
from vsusp.data.columns.outcome import Outcome
from vsusp.errors import OptionError, suggest_name
from vsusp.results.prediction.folds import compute_standard_error
from vsusp.results.prediction.risks import (
    Risks,
    build_calibration_frame,
    describe_event,
    get_main_time,
)

if TYPE_CHECKING:
    import pandas as pd

FULL_MODEL = "full model"
METHOD_TITLES = {
    "loo": "Leave-one-out cross-validation (PSIS)",
    "kfold": "K-fold cross-validation",
    "test": "Held-out performance",
}


@attrs.frozen(eq=False)
class Performance:
    """One model's out-of-sample predictive performance.

    Attributes:
        pointwise: Each row's log predictive density.
        predicted: Each row's point prediction.
        scores: The likelihood's scores of those predictions, such as RMSE or AUC.
        size: For a rule, the number of selected variables, averaged over any folds.
        selected_share: For a rule, each variable's selection frequency over the folds.
        effective_parameters: For leave-one-out, p_loo: the in-sample log density minus ``elpd``.
        pareto_k: For leave-one-out, each row's Pareto shape k; NaN where no smoothing was needed.
        pareto_limit: The value of k above which a row's estimate is unreliable.
        risks: For a binary or survival outcome, each row's risk by time (None for binary).
        clusters: For grouped rows, each row's cluster, for cluster-robust standard errors.
    """

    pointwise: Floats
    predicted: Floats
    scores: Mapping[str, float]
    size: float | None = None
    selected_share: Mapping[str, float] | None = None
    effective_parameters: float | None = None
    pareto_k: Floats | None = None
    pareto_limit: float = 0.7
    risks: Risks = attrs.field(factory=dict)
    clusters: Ints | None = None

    @property
    def elpd(self) -> float:
        """The expected log predictive density, summed over the rows. Higher is better."""
        return float(self.pointwise.sum())

    @property
    def se(self) -> float:
        """The standard error of `elpd`."""
        return float(compute_standard_error(self.pointwise, self.clusters))

    @property
    def high_pareto_k(self) -> int | None:
        """The number of rows whose leave-one-out estimate is unreliable."""
        return None if self.pareto_k is None else int(np.sum(self.pareto_k > self.pareto_limit))


@attrs.frozen(eq=False, repr=False)
class EvaluationData:
    """The predictive performance of one or more models on the same rows.

    Attributes:
        method: ``"loo"``, ``"kfold"`` or ``"test"``.
        models: Each model's performance, by label. ``evaluation[label]`` is the same.
        outcome: The responses that were predicted.
        notes: Caveats on these estimates, as sentences.
    """

    method: str
    models: Mapping[str, Performance]
    outcome: Outcome
    notes: tuple[str, ...] = ()

    def __getitem__(self, label: str) -> Performance:
        return self.models[label]

    @property
    def first(self) -> Performance:
        """The first model's performance: for one fit, that of the full model."""
        return next(iter(self.models.values()))

    @property
    def elpd(self) -> float:
        """The first model's expected log predictive density."""
        return self.first.elpd

    @property
    def se(self) -> float:
        """The standard error of `elpd`."""
        return self.first.se

    @property
    def scores(self) -> Mapping[str, float]:
        """The first model's scores."""
        return self.first.scores

    @property
    def best(self) -> str:
        """The label of the model with the highest elpd."""
        return max(self.models, key=lambda label: self.models[label].elpd)

    def calibration(self, model: str | None = None, time: float | None = None) -> pd.DataFrame:
        """Predicted against observed risk, in up to ten quantile bins of predicted risk.

        Args:
            model: A model's label; by default, the first.
            time: One of the times, or ordinal classes, in the model's ``risks``; by default,
                the middle.
        """
        return build_calibration_frame(self.outcome, self.risks_of(model), time)

    def risks_of(self, model: str | None) -> Risks:
        if model is not None and model not in self.models:
            raise OptionError(f"No model is labelled {model!r}. {suggest_name(model, self.models)}")
        return (self.first if model is None else self.models[model]).risks

    def columns(self) -> dict[str, list[Any]]:
        """The table, one row per model. elpd differences are from the best model, paired by row."""
        best = self.models[self.best].pointwise
        cluster_ids = next(
            (m.clusters for m in self.models.values() if m.clusters is not None), None
        )
        rows: list[dict[str, Any]] = [
            {
                "model": label,
                "elpd": model.elpd,
                "se": model.se,
                "difference": float(np.sum(model.pointwise - best)),
                "difference_se": float(compute_standard_error(model.pointwise - best, cluster_ids)),
                **model.scores,
                "size": model.size,
                "effective_parameters": model.effective_parameters,
                "high_pareto_k": model.high_pareto_k,
            }
            for label, model in self.models.items()
        ]
        headings = dict.fromkeys(heading for row in rows for heading in row)
        columns = {heading: [row.get(heading) for row in rows] for heading in headings}
        return {key: values for key, values in columns.items() if values.count(None) < len(rows)}

    def summary(self) -> str:
        """The table and the notes, as text."""
        columns = self.columns()
        if len(self.models) == 1:
            del columns["difference"], columns["difference_se"]
        one_decimal = ["elpd", "se", "difference", "difference_se", "size", "effective_parameters"]
        body = format_table(columns, max_rows=None, formats=dict.fromkeys(one_decimal, ".1f"))
        title = f"{METHOD_TITLES[self.method]} on {format_count(len(self.outcome), 'row')}"
        time = get_main_time(self.first.risks or [None])
        event = escape_control_characters(describe_event(time, brief=True))
        brier_note = [] if time is None else [f"The Brier score is of the risk {event}."]
        return "\n".join([title, body, *brier_note, *map(escape_control_characters, self.notes)])

    def to_frame(self) -> pd.DataFrame:
        """The table, indexed by model."""
        import pandas as pd

        return pd.DataFrame(self.columns()).set_index("model")

    def to_dict(self) -> dict[str, Any]:
        """The table and the notes as JSON values; an undefined value is None."""
        columns = self.columns()
        models = {}
        for index, label in enumerate(columns.pop("model")):
            row = {key: values[index] for key, values in columns.items()}
            models[label] = {
                key: to_strict_json(value) for key, value in row.items() if value is not None
            }
            if (frequencies := self.models[label].selected_share) is not None:
                models[label]["selected_share"] = dict(frequencies)
        return {
            "method": self.method,
            "rows": len(self.outcome),
            "best": self.best,
            "models": models,
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        return self.summary()
