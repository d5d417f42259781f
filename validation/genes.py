"""Selection stability and prediction in two gene expression case studies with p ≫ n."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import vsusp
from validation.result_tables import Row, Tables
from validation.settings import Settings
from validation.study import fit_quietly
from vsusp.results.assessment.evaluation_data import FULL_MODEL
from vsusp.results.prediction.folds import assign_folds, compute_standard_error

SEED, FOLDS = 1, 5
PRIORS = ("spike_slab", "horseshoe")
NULL_MODEL = "no genes"
TOP_GENE_COUNT = 8


def compute_reselection_rate(frequencies: Sequence[float], folds: int) -> float | None:
    """The probability that a variable selected in one fold is selected in a given other fold."""
    counts = np.array(frequencies) * folds
    return float(counts @ (counts - 1) / (counts.sum() * (folds - 1))) if len(counts) else None


def analyze_dataset(
    path: Any,
    response: Any,
    rules: Mapping[str, Any],
    folds: int,
    settings: Settings,
    **options: Any,
) -> tuple[Tables, vsusp.Fit]:
    """Under each prior, fit with two seeds and cross-validate the first fit."""
    tables: Tables = {"fits": [], "genes": [], "prediction": []}
    for prior in PRIORS:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The time .* is 0")
            fit, second_fit = (
                fit_quietly(path, response, prior=prior, random_state=seed, **options)
                for seed in (1, 2)
            )
        all_rules = {
            "default": "default",
            NULL_MODEL: {"name": "projection", "size": 0},
            **rules[prior],
        }
        evaluation = fit.cross_validate(all_rules, folds, random_state=SEED, n_jobs=settings.jobs)
        selections = fit.select(), second_fit.select()
        tables["fits"].append(
            {
                "prior": prior,
                "selected": list(selections[0].selected_names),
                "selected_again": list(selections[1].selected_names),
                **{key: fit.convergence[key] for key in ("converged", "max_rhat", "min_ess")},
                **{key: fit.metadata[key] for key in ("chains", "sweeps")},
                "folds": folds,
            }
        )
        evidence, second_evidence = (
            next(iter(selection.scores.values())) for selection in selections
        )
        frequencies = Counter(evaluation["default"].selected_share)
        for j in np.argsort(-evidence, kind="stable")[:TOP_GENE_COUNT]:
            name = fit.variable_names[j]
            statistics = {
                "evidence": evidence[j],
                "again": second_evidence[j],
                "folds": frequencies[name],
            }
            tables["genes"].append({"prior": prior, "gene": name, **statistics})
        for label, model in evaluation.models.items():
            gain = model.pointwise - evaluation[NULL_MODEL].pointwise
            row: Row = {"prior": prior, "model": label, **model.scores, "size": model.size}
            if label not in (FULL_MODEL, NULL_MODEL):
                row["repeat"] = compute_reselection_rate(list(model.selected_share.values()), folds)
            tables["prediction"].append(
                row | {"gain": gain.sum(), "gain_se": compute_standard_error(gain)}
            )
    return tables, fit


def score_baseline(label: str, estimator: Any, fit: vsusp.Fit, folds: int) -> Row:
    """Cross-validate a scikit-learn regressor on the folds that `analyze_dataset` used."""
    X, outcome = fit.design.X, fit.design.outcome
    predicted = np.empty(len(outcome))
    for rows in assign_folds(fit, folds, np.random.default_rng(SEED)):
        training = np.delete(np.arange(len(outcome)), rows)
        model = make_pipeline(StandardScaler(), estimator).fit(X[training], outcome.y[training])
        predicted[rows] = model.predict(X[rows])
    return {"prior": None, "model": label, **fit.likelihood.scores(outcome, predicted)}


def analyze_riboflavin(settings: Settings) -> Tables:
    rules = {
        "spike_slab": {"lasso_cv": {"name": "lasso_cv", "penalty": "min", "folds": 5}},
        "horseshoe": {"s2m": "s2m", "savs": "savs", "dss": "dss"},
    }
    folds = settings.get_replicate_count(10)
    sampling = settings.get_sampling_options(draws=1000, thin=4, chains=2)
    path = settings.data_directory / "riboflavin.csv.gz"
    tables, fit = analyze_dataset(path, "y", rules, folds, settings, **sampling)
    tables["prediction"].append(
        score_baseline("RidgeCV", RidgeCV(np.logspace(-1, 5, 25)), fit, folds)
    )
    return tables


def analyze_lymphoma(settings: Settings) -> Tables:
    rules = {"spike_slab": {}, "horseshoe": {"s2m": "s2m", "top 10": {"name": "top", "count": 10}}}
    options = {"likelihood": "survival", "exclude": "ident"}
    options |= settings.get_sampling_options(draws=1000, thin=4, chains=2)
    path = settings.data_directory / "dlbcl.csv.gz"
    return analyze_dataset(
        path, ("time", "event"), rules, settings.get_replicate_count(FOLDS), settings, **options
    )[0]
