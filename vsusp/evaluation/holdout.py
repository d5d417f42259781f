"""K-fold cross-validation and test-set evaluation of a fit and of its rules' submodels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.data.columns.outcome import Outcome
from vsusp.data.design.design import Design
from vsusp.errors import OptionError
from vsusp.evaluation.performance import Evaluation
from vsusp.evaluation.rule_labels import resolve_labeled_rules
from vsusp.likelihoods.base import Likelihood
from vsusp.likelihoods.tools.scores import LARGER_IS_BETTER
from vsusp.options import is_integer
from vsusp.results.assessment.evaluation_data import FULL_MODEL, Performance
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.predictor import EncodedRows, average_fitted
from vsusp.results.prediction.folds import (
    compute_log_predictive,
    find_clusters,
    map_folds,
    prepare_test_design,
)
from vsusp.results.prediction.prediction import require_noise
from vsusp.results.prediction.risks import (
    Risks,
    Time,
    choose_risk_times,
    compute_main_brier_score,
    compute_mean_risks,
)
from vsusp.selectors.apply import apply_rule
from vsusp.selectors.base import Selector


@attrs.frozen(eq=False)
class _FoldPrediction:
    """One model's predictions for one test set; ``names`` lists a rule's selected variables."""

    pointwise: Floats
    predicted: Floats
    risks: Risks
    names: tuple[str, ...] | None = None


def cross_validate(
    fit: FitData, rules: Any = (), folds: Any = 5, random_state: Any = 0, n_jobs: int | None = None
) -> Evaluation:
    """K-fold cross-validation of a fit and of rules. See `Fit.cross_validate`."""
    fit.require("Cross-validation", "rows", "refitting")
    outcome = fit.training.outcome
    task = partial(
        _predict_models, _resolve_rules(rules, fit), choose_risk_times(fit.likelihood, outcome)
    )
    by_fold, test_rows = map_folds(fit, task, folds, random_state, n_jobs)
    order = np.argsort(test_rows, kind="stable")
    outcome = outcome.subset(test_rows[order])
    models = {
        label: _pool_predictions([results[label] for results in by_fold], order, fit, outcome)
        for label in by_fold[0]
    }
    subject = "The fit and each selection were" if len(models) > 1 else "The fit was"
    note = f"{subject} repeated in each of {len(by_fold)} folds."
    if is_integer(folds) and models[FULL_MODEL].clusters is not None:
        note += " Each group was held out whole, so these are predictions for new groups."
    return Evaluation("kfold", models, outcome, (note,))


def evaluate(
    fit: FitData, test: Any = None, response: Any = None, rules: Any = (), **by_row: Any
) -> Evaluation:
    """The performance of a fit and of rules on a test set. See `Fit.evaluate`."""
    require_noise(fit, "A predictive density")
    labeled = _resolve_rules(rules, fit)
    test_design = prepare_test_design(fit, test, response, **by_row)
    training_outcomes = [fit.training.outcome] if "outcome" in fit.offers else []
    times = choose_risk_times(fit.likelihood, test_design.outcome, *training_outcomes)
    models = {
        label: _pool_predictions([result], slice(None), fit, test_design.outcome)
        for label, result in _predict_models(labeled, times, fit, test_design).items()
    }
    return Evaluation("test", models, test_design.outcome)


def compute_fold_scores(
    likelihood: Likelihood, outcome: Outcome, predicted: Floats, folds: Sequence[Ints]
) -> dict[str, float]:
    """Score the pooled predictions, but average rank statistics, such as AUC, over ``folds``.

    A rank statistic pooled across folds partly compares their intercepts, and is biased downwards.
    """
    scores = likelihood.scores(outcome, predicted)
    for name in scores.keys() & LARGER_IS_BETTER:
        by_fold = [likelihood.scores(outcome.subset(rows), predicted[rows])[name] for rows in folds]
        if finite := [value for value in by_fold if np.isfinite(value)]:
            scores[name] = float(np.mean(finite))
    return scores


def _resolve_rules(rules: Any, fit: FitData) -> dict[str, Selector]:
    labeled = resolve_labeled_rules(rules, fit)
    if FULL_MODEL in labeled:
        raise OptionError(f"The label {FULL_MODEL!r} is the fit's own. Give the rule another.")
    return labeled


def _predict_models(
    rules: Mapping[str, Selector], times: Sequence[Time], fit: FitData, test_design: Design
) -> dict[str, _FoldPrediction]:
    def predict_model(model: FitData, names: tuple[str, ...] | None = None) -> _FoldPrediction:
        predicted = fit.likelihood.mean(average_fitted(model, EncodedRows.from_design(test_design)))
        risks = compute_mean_risks(model, EncodedRows.from_design(test_design), times, predicted)
        return _FoldPrediction(compute_log_predictive(model, test_design), predicted, risks, names)

    results = {FULL_MODEL: predict_model(fit)}
    for label, rule in rules.items():
        selection = apply_rule(fit, rule)
        results[label] = predict_model(selection.projected, selection.selected_names)
    return results


def _pool_predictions(
    results: Sequence[_FoldPrediction], order: Any, fit: FitData, outcome: Outcome
) -> Performance:
    pointwise = np.concatenate([result.pointwise for result in results])[order]
    predicted = np.concatenate([result.predicted for result in results])[order]
    ends = np.cumsum([len(result.predicted) for result in results])[:-1]
    folds = np.split(np.argsort(np.arange(len(predicted))[order]), ends)
    risks = {
        t: np.concatenate([result.risks[t] for result in results])[order] for t in results[0].risks
    }
    scores = compute_fold_scores(
        fit.likelihood, outcome, predicted, folds
    ) | compute_main_brier_score(outcome, risks)
    performance = Performance(
        pointwise, predicted, scores, risks=risks, clusters=find_clusters(fit, outcome)
    )
    if results[0].names is None:
        return performance
    selection_counts = Counter(name for result in results for name in result.names or ())
    frequencies = {name: count / len(results) for name, count in selection_counts.most_common()}
    return attrs.evolve(
        performance, size=selection_counts.total() / len(results), selected_share=frequencies
    )
