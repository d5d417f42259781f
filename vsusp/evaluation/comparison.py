"""Model comparison by paired differences in expected log predictive density (ELPD)."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from vsusp.errors import DataError, OptionError, format_names
from vsusp.evaluation.holdout import cross_validate, evaluate
from vsusp.evaluation.performance import Evaluation
from vsusp.evaluation.psis import loo
from vsusp.evaluation.rule_labels import make_unique_labels
from vsusp.options import is_integer, one_of
from vsusp.registry import get_plugin_name
from vsusp.results.assessment.evaluation_data import FULL_MODEL, METHOD_TITLES
from vsusp.results.fit.fit_data import FitData
from vsusp.results.prediction.folds import build_splits, find_clusters


def compare(fits: Any, method: str = "loo", **options: Any) -> Evaluation:
    """Compare the predictions of fits to the same rows, with standard errors of the differences.

    Args:
        fits: Fits or their evaluations, in a mapping from labels, or in a list.
        method: How a fit is evaluated: ``"loo"``, ``"kfold"`` or ``"test"``.
        **options: Passed to `Fit.cross_validate` or `Fit.evaluate`.
    """
    if isinstance(method, FitData | Evaluation):
        raise OptionError("compare takes its fits in one list: compare([first, second]).")
    one_of(*METHOD_TITLES).check("method", method)
    if method == "loo" and options:
        raise OptionError(
            f"{format_names(options)} needs method='kfold' or method='test', not 'loo'."
        )
    if method == "kfold":
        # A common seed gives every fit the same folds.
        seed = options.get("random_state", 0)
        if seed is None or isinstance(seed, np.random.Generator):
            options["random_state"] = int(np.random.default_rng(seed).integers(2**63))
        options["folds"] = _build_shared_folds(_label_fits(fits).values(), options)
    evaluator: Any = {"loo": loo, "kfold": cross_validate, "test": evaluate}[method]
    evaluations = {
        label: evaluator(item, **options) if isinstance(item, FitData) else item
        for label, item in _label_fits(fits).items()
    }
    first_label, first = next(iter(evaluations.items()))
    models, notes = {}, []
    for label, evaluation in evaluations.items():
        _validate_comparable(first_label, first, label, evaluation)
        for model_label, performance in evaluation.models.items():
            models[label if model_label == FULL_MODEL else f"{label}: {model_label}"] = performance
        for note in evaluation.notes:
            is_shared = all(note in other.notes for other in evaluations.values())
            notes.append(note if is_shared else f"{label}: {note}")
    return Evaluation(first.method, models, first.outcome, tuple(dict.fromkeys(notes)))


def _build_shared_folds(items: Iterable[Any], options: Mapping[str, Any]) -> Any:
    """Return the first grouped fit's folds, if any, so that no group leaks into a test fold."""
    folds, rng = options.get("folds", 5), np.random.default_rng(options.get("random_state", 0))
    fits = [item for item in items if isinstance(item, FitData) and "rows" in item.offers]
    if len({len(fit.training.outcome) for fit in fits}) == 1:
        for fit in fits:
            if not is_integer(folds) or find_clusters(fit, fit.training.outcome) is not None:
                return build_splits(fit, folds, rng)
    return folds


def _label_fits(fits: Any) -> dict[str, FitData | Evaluation]:
    if isinstance(fits, list | tuple):
        models = [getattr(item, "model", None) for item in fits]
        names = make_unique_labels(
            get_plugin_name(model.prior) if model else "model" for model in models
        )
        fits = dict(zip(names, fits, strict=True))
    if not (isinstance(fits, Mapping) and fits):
        raise OptionError("compare takes a list of fits, or a mapping from labels to fits.")
    for label, item in fits.items():
        if not isinstance(item, FitData | Evaluation):
            raise OptionError(
                f"{label!r} is a {type(item).__name__}, not a fit or an evaluation. To compare "
                "selections, use fit.cross_validate(rules), which repeats them in each fold."
            )
    return {str(label): item for label, item in fits.items()}


def _validate_comparable(
    label: str, first: Evaluation, other_label: str, other: Evaluation
) -> None:
    if first.method != other.method:
        raise OptionError(
            f"{label!r} was evaluated by {first.method!r} and {other_label!r} by {other.method!r}. "
            "Use one method for all."
        )
    if not np.array_equal(first.outcome.y, other.outcome.y):
        raise DataError(
            f"{label!r} and {other_label!r} predict different responses ({len(first.outcome):,} "
            f"and {len(other.outcome):,} rows). Fit the same rows, in the same order and units."
        )
