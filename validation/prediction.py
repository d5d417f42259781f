"""Test error on real data: the default fit and its submodels, against cv.glmnet."""

import time
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

import vsusp
from validation.glmnet import LASSO, RIDGE, GlmnetFits, run_cv_glmnet
from validation.real_data import DATASETS, RealData
from validation.result_tables import Tables
from validation.settings import Settings
from vsusp.arrays import Bools, Floats
from vsusp.data.design.build import build_design
from vsusp.data.options.data_options import DataOptions

SEED = 2027
TRAINING_FRACTION = 0.75
MAX_SWEEPS = 2000
"""Predictions converge in far fewer sweeps than inclusion probabilities."""
LIKELIHOODS = {
    "gaussian": "auto",
    "binomial": "logistic",
    "poisson": "negative_binomial",
    "cox": "cox",
}
RULES = ("compact", "default")


def compute_loss(family: str, y: Floats, eta: Floats) -> float:
    """Squared error, log loss, Poisson deviance, or minus Breslow's partial log likelihood."""
    if family == "gaussian":
        return float(np.mean((y - eta) ** 2))
    if family == "binomial":
        return float(np.mean(np.logaddexp(0, eta) - y * eta))
    if family == "poisson":
        return float(2 * np.mean(y * (np.log(np.maximum(y, 1)) - eta) - y + np.exp(eta)))
    order = np.argsort(-y[:, 0])
    times, events, eta = -y[order, 0], y[order, 1], eta[order]
    at_risk = np.logaddexp.accumulate(eta)[np.searchsorted(times, times, "right") - 1]
    return float(np.mean(events * (at_risk - eta)))


def score_split(
    data: RealData, table: pd.DataFrame, y: Floats, settings: Settings, training: Bools
) -> dict[str, Any]:
    response = tuple(y[training].T) if y.ndim == 2 else y[training]
    options = settings.get_sampling_options(
        random_state=SEED, n_jobs=1, keep_rows=True, missing_values=[]
    )
    options["max_sweeps"] = MAX_SWEEPS
    with warnings.catch_warnings(action="ignore"):
        start = time.process_time()
        fit = vsusp.fit(table[training], response, likelihood=LIKELIHOODS[data.family], **options)
        scores = {"seconds": time.process_time() - start, "converged": fit.converged}
        selections = {rule: fit.select(rule) for rule in RULES}
        for name, model in {"full": fit, **selections}.items():
            predicted = model.predict(table[~training], interval=None).mean
            link = {"gaussian": np.asarray, "binomial": logit}.get(data.family, np.log)
            scores[name] = compute_loss(data.family, y[~training], link(predicted))
    return scores | {
        f"{rule}_size": len(selection.selected) for rule, selection in selections.items()
    }


def score_dataset(name: str, settings: Settings) -> dict[str, Any]:
    """Return mean losses over the splits. Model sizes count columns, as glmnet's do."""
    assert settings.rscript is not None
    data, rng = DATASETS[name], np.random.default_rng(SEED)
    table, y = data.load(settings.data_directory)
    options = DataOptions(keep_rows=True, missing_values=[])
    X = build_design(table, np.sqrt(np.arange(len(table))), options).X.astype(float)
    permutations = np.array(
        [rng.permutation(len(table)) for _ in range(settings.get_replicate_count(data.splits))]
    )
    splits = permutations < round(TRAINING_FRACTION * len(table))
    scores = pd.DataFrame(settings.map(partial(score_split, data, table, y, settings), splits))
    task = partial(run_cv_glmnet, settings.rscript, X, y, data.family, alphas=(LASSO, RIDGE))
    batches = settings.map(task, filter(len, np.array_split(splits, settings.jobs)))
    peer = GlmnetFits(
        batches[0].version, *(np.vstack([values[index] for values in batches]) for index in (1, 2))
    )
    for index, method in enumerate(("lasso", "ridge")):
        scores[method] = [
            compute_loss(data.family, y[~training], values[0] + X[~training] @ values[1:])
            for training, values in zip(splits, peer.coefficients[:, index], strict=True)
        ]
    scores["lasso_size"] = np.count_nonzero(peer.coefficients[:, 0, 1:], axis=1)
    scores["lasso_seconds"] = peer.seconds[:, 0]
    metadata = {"data": name, "family": data.family, "tuned": data.tuned, "splits": len(splits)}
    metadata |= {"rows": len(X), "columns": X.shape[1], "glmnet": peer.version}
    return metadata | scores.mean().to_dict()


def run_study(settings: Settings) -> Tables:
    """Return the table ``losses``, with a row for each data set."""
    return {
        "losses": [score_dataset(name, settings) for name in DATASETS],
        "settings": [{"max_sweeps": MAX_SWEEPS}],
    }
