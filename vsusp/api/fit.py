"""The fitted model: a facade whose methods delegate to other modules."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vsusp.api.shrinkage import Shrinkage, compute_shrinkage
from vsusp.evaluation import (
    Agreement,
    Evaluation,
    agreement_of_rules,
    cross_validate,
    evaluate,
    loo,
)
from vsusp.presentation.display import format_fit_repr, render_fit_html
from vsusp.presentation.effect_tables import build_curve_frame, build_effect_frame
from vsusp.presentation.summary import format_fit_summary
from vsusp.results.assessment.model_check import ModelCheck, check_model
from vsusp.results.effects.group_effects import build_group_frame
from vsusp.results.fit.diagnostics import DiagnosticResult, diagnose_top_variables
from vsusp.results.fit.estimates import build_coefficient_table
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.group_probability import compute_group_probability
from vsusp.results.fit.prior_draws import PriorDraws
from vsusp.results.prediction.prediction import Prediction, predict
from vsusp.results.prediction.survival import SurvivalCurves, predict_survival
from vsusp.selectors.apply import apply_rule
from vsusp.selectors.selection import Selection

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Fit(FitData):
    """A fitted model: the draws and data of `FitData`, and all that can be done with them."""

    def diagnostics(self, most: int | None = 15) -> DiagnosticResult:
        """Diagnose the ``most`` leading variables (None for all) and every other parameter."""
        return diagnose_top_variables(self, most)

    def summary(self, interval: float = 0.95, *, most: int | None = 20) -> str:
        """The model, its convergence and its effects as text, strongest evidence first.

        Args:
            interval: The probability inside each equal-tail interval.
            most: About how many effects are shown; None shows all.
        """
        return format_fit_summary(self, interval, most)

    def to_frame(self, interval: float = 0.95) -> pd.DataFrame:
        """One row per coefficient, in predictor order: its mean, sd, interval and inclusion."""
        import pandas as pd

        return pd.DataFrame(build_coefficient_table(self, interval)).set_index("feature")

    def effects(self, interval: float = 0.95, *, most: int | None = 100) -> pd.DataFrame:
        """A table of effects and intervals, as odds or other ratios where those apply.

        A factor has a row for each level against its reference, and a spline one for each of four
        quantiles against the median.

        Args:
            interval: The probability inside each equal-tail interval.
            most: The number of leading candidates; None gives all. Variables in ``always`` follow.
        """
        return build_effect_frame(self, interval, most)

    def effect_curve(self, variable: str, interval: float = 0.95) -> pd.DataFrame:
        """The effect of a numeric input along its range, against its median, with a band.

        Args:
            variable: The input, such as ``"age"``, or a term made from it, such as a spline.
            interval: The probability inside each pointwise interval.
        """
        return build_curve_frame(self, variable, interval)

    def group_effects(self, interval: float = 0.95) -> pd.DataFrame:
        """One row for each group or individual: its rows, and its effect with an interval."""
        return build_group_frame(self, interval)

    def check(self) -> ModelCheck:
        """Goodness-of-fit checks on the training rows, with their residuals and risks."""
        return check_model(self)

    def plot(self, kind: str = "coefficients", **options: Any) -> Axes:
        """Draw one of `vsusp.plots.FIT_PLOTS`, with that plot's options, such as ``ax``."""
        from vsusp.plots import plot_fit

        return plot_fit(self, kind, **options)

    def report(
        self,
        path: str | os.PathLike[str],
        selections: Any = (),
        evaluations: Any = (),
        **options: Any,
    ) -> list[Path]:
        """Write a self-contained HTML report with its tables, and return the files, page first.

        Args:
            path: The page's file, ending in ``.html``.
            selections: A selection or a rule, or several in a list or a mapping from labels. The
                first is the primary selection; by default, that of `select`.
            evaluations: One or more results of `cross_validate`, `evaluate` or `loo`. By default,
                the held-out rows are scored if there are any, and otherwise leave-one-out.
            **options: ``title`` and ``tables``, as in `vsusp.report.write_report`.
        """
        from vsusp.report import Analysis, write_report

        return write_report(path, Analysis.of(self, selections, evaluations), **options)

    def __repr__(self) -> str:
        return format_fit_repr(self)

    def _repr_html_(self) -> str:
        return render_fit_html(self)

    def predict(
        self,
        new: Any = None,
        interval: float | None = 0.95,
        include_noise: bool = False,
        random_state: Any = None,
        offset: Any = None,
        random_effects: Any = None,
        kinship: Any = None,
    ) -> Prediction:
        """Predict on the response's scale.

        Args:
            new: A table, matched by column name, or an array. By default, the training rows.
            interval: The probability of each row's interval. None gives the point predictions
                alone, which for many rows is far quicker.
            include_noise: Whether intervals cover a new observation of unit weight, or the mean.
            random_state: Seeds the simulated observations.
            offset: The new rows' offset, where the table has no column for it.
            random_effects: Their groups' labels, likewise. A row without one is in a new group.
            kinship: Their kinship with the individuals of the fit's matrix, if it lacks them.
        """
        supplied = {"random_effects": random_effects, "kinship": kinship}
        return predict(self, new, interval, include_noise, random_state, offset, **supplied)

    def survival_curve(
        self, new: Any = None, times: Any = None, interval: float | None = 0.95, **row_options: Any
    ) -> SurvivalCurves:
        """Each row's survival function S(t) at each of ``times``, for a survival outcome.

        Args:
            new: As for `predict`.
            times: By default, fifty from zero to the longest training time.
            interval: The probability of the pointwise intervals, or None for none.
            **row_options: ``offset``, ``random_effects`` or ``kinship``, as for `predict`.
        """
        return predict_survival(self, new, times, interval, **row_options)

    def group_probability(
        self, names: Any, kind: str = "any", threshold: float | None = None
    ) -> float:
        """The probability that any, or all, of some variables matter; exact after enumeration.

        Args:
            names: The variables.
            kind: ``"any"`` or ``"all"``.
            threshold: The smallest effect that matters, as the standard deviation of a variable's
                term over that of the noise. A continuous prior needs one.
        """
        return compute_group_probability(self, names, kind, threshold)

    def loo(self) -> Evaluation:
        """Leave-one-out performance by Pareto-smoothed importance sampling, with no new fit."""
        return loo(self)

    def cross_validate(
        self, rules: Any = (), folds: Any = 5, random_state: Any = 0, n_jobs: int | None = None
    ) -> Evaluation:
        """K-fold performance of this model, and of rules that are reapplied in each fold.

        Args:
            rules: A rule, a list of rules, or a mapping from labels to rules.
            folds: A number of folds, which keep groups whole and are stratified by the likelihood;
                or a fold's label for each row; or pairs (train, test) of indices among the
                fitted rows; or a scikit-learn splitter.
            random_state: Seeds the folds and their fits.
            n_jobs: The number of folds run in parallel, through joblib's active backend.
        """
        return cross_validate(self, rules, folds, random_state, n_jobs)

    def evaluate(
        self, test: Any = None, response: Any = None, rules: Any = (), **by_row: Any
    ) -> Evaluation:
        """The performance of this fit, and of rules' submodels, on a test set.

        Args:
            test: New rows. By default, those that ``split`` held out.
            response: Their response, where the table has no column for it.
            rules: A rule, a list of rules, or a mapping from labels to rules.
            **by_row: Their ``weights``, ``offset`` and ``random_effects``, where the table has no
                columns for them, and their ``kinship``, as for `predict`.
        """
        return evaluate(self, test, response, rules, **by_row)

    def agreement(self, rules: Any = None) -> Agreement:
        """Which rules select which variables; by default, the fast rules that suit this fit."""
        return agreement_of_rules(self, rules)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the draws, data and model as netCDF, which `vsusp.load` and ArviZ both read."""
        from vsusp.storage.files import save_fit

        save_fit(self, path)

    def shrinkage(self, interval: float = 0.9) -> Shrinkage:
        """Each variable's shrinkage factor κ, and the effective number of coefficients."""
        return compute_shrinkage(self, interval)

    def select(self, rule: Any = "default", **options: Any) -> Selection:
        """Choose variables by a registered rule's name or a `Selector`."""
        return apply_rule(self, rule, **options)

    @cached_property
    def extra(self) -> Mapping[str, Any]:
        """Draws of the prior's parameters, such as ``tau2``, ``q``, ``included`` and ``omega2``.

        ``lambda2``, the local variances of a continuous prior, needs ``keep_local=True``.
        """
        return PriorDraws(self)
