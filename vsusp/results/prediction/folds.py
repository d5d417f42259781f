"""Grouped, stratified K-fold cross-validation, test sets and log predictive densities."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints
from vsusp.data.columns.auxiliary import merge_read_modes
from vsusp.data.columns.outcome import Outcome
from vsusp.data.design.design import Design
from vsusp.data.design.held_out import build_test_design
from vsusp.errors import OptionError, warn
from vsusp.likelihoods.tools.preparation import prepare_outcome
from vsusp.model.model import Model, Sampling
from vsusp.options import at_least
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.predictor import (
    EncodedRows,
    get_encoder,
    get_row_components,
    iter_fitted_blocks,
)


def find_clusters(fit: FitData, outcome: Outcome) -> Ints | None:
    """Each row's cluster, a connected component of the groupings; None without groups.

    If crossed groupings connect most rows, the first grouping that does not is used alone.
    """
    reads = merge_read_modes(
        [fit.likelihood, *(draws.component for draws in get_row_components(fit))]
    )
    groupings = [outcome.columns[name] for name, kind in reads.items() if kind == "group"]
    groupings = [codes for codes in groupings if codes.ndim == 1]
    if not groupings:
        return None
    choices: list[Ints] = [np.unique(codes, return_inverse=True)[1] for codes in groupings]
    choices = [_label_connected_components(choices), *choices]
    best = next((x for x in choices if np.bincount(x).max() <= len(x) / 2), choices[1])
    return best if best.max() + 1 < len(best) else None


def _label_connected_components(groupings: list[Ints]) -> Ints:
    """Label the connected components of the graph that joins rows which share any group."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    row_count = len(groupings[0])
    nodes = [codes + row_count * index for index, codes in enumerate(groupings)]
    edges = np.tile(nodes[0], len(nodes)), np.concatenate(nodes)
    graph = sparse.coo_array((np.ones(len(edges[0])), edges), shape=(len(edges[0]),) * 2)
    return np.unique(connected_components(graph, False)[1][nodes[0]], return_inverse=True)[1]


def assign_folds(fit: FitData, folds: Any, rng: np.random.Generator) -> list[Ints]:
    """Each fold's test indices, keeping clusters intact and balancing the likelihood's strata.

    With more ``folds`` than clusters or rows, each cluster or row is one fold.
    """
    outcome = fit.training.outcome
    at_least(2).check("folds", folds)
    cluster_ids = find_clusters(fit, outcome)
    cluster_ids = np.arange(len(outcome)) if cluster_ids is None else cluster_ids
    sizes = np.bincount(cluster_ids)
    fold_count, order = min(folds, len(sizes)), rng.permutation(len(sizes))
    if (strata := fit.likelihood.strata(outcome)) is not None:
        order = order[np.argsort((np.bincount(cluster_ids, strata) / sizes)[order], kind="stable")]
    order = order[np.argsort(-sizes[order], kind="stable")]
    fold_ids = np.empty(len(sizes), np.int64)
    fold_ids[order] = _assign_greedily(sizes[order], fold_count)
    test_rows: list[Ints] = [
        np.flatnonzero(fold_ids[cluster_ids] == fold) for fold in range(fold_count)
    ]
    if len(outcome) - max(map(len, test_rows)) < 2:
        raise OptionError(
            f"{folds} folds of {len(outcome)} rows leave fewer than two rows to fit. "
            "Use more folds or more rows."
        )
    return test_rows


def _assign_greedily(sizes: Ints, fold_count: int) -> Ints:
    """Assign each cluster, by decreasing ``sizes``, to the fold with the fewest rows so far."""
    if sizes[0] == sizes[-1]:
        return np.arange(len(sizes)) % fold_count
    totals, folds = np.zeros(fold_count), np.empty(len(sizes), np.int64)
    for index, size in enumerate(sizes):
        folds[index] = totals.argmin()
        totals[folds[index]] += size
    return folds


def build_splits(fit: FitData, folds: Any, rng: np.random.Generator) -> list[tuple[Ints, Ints]]:
    """The (train, test) indices of each fold; see `Fit.cross_validate` for ``folds``."""
    outcome = fit.training.outcome
    rows = np.arange(len(outcome))
    if isinstance(folds, str) or not (hasattr(folds, "split") or isinstance(folds, Iterable)):
        return [(np.delete(rows, test), test) for test in assign_folds(fit, folds, rng)]
    if hasattr(folds, "split"):
        strata, groups = fit.likelihood.strata(outcome), find_clusters(fit, outcome)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            folds = list(
                folds.split(fit.training.X, outcome.y if strata is None else strata, groups)
            )
    if not len(items := list(folds)) or np.isscalar(items[0]) or items[0] is None:
        return _split_by_labels(items, outcome)
    pairs: list[tuple[Ints, Ints]]
    try:
        pairs = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in items]
    except IndexError, TypeError, ValueError:
        raise OptionError(
            f"Each fold must be a pair (train, test) of indices into the {len(rows):,} rows "
            "that were fitted.",
            option="folds",
        ) from None
    for index, (train, test) in enumerate(pairs, 1):
        if len(train) < 2 or not len(test) or np.isin(test, train).any():
            message = (
                f"folds[{index - 1}] has {len(train)} training and {len(test)} test indices. Each "
                "fold needs at least 2 training indices and 1 test index, with none in both."
            )
            raise OptionError(message, option="folds")
    return pairs


def _split_by_labels(labels: list[Any], outcome: Outcome) -> list[tuple[Ints, Ints]]:
    """One fold per label. ``labels`` has an entry per fitted row, or per row of the input table."""
    import pandas as pd

    codes = pd.factorize(pd.Series(labels))[0]
    if len(codes) != len(outcome) and len(codes) >= outcome.rows.max():
        codes = codes[outcome.rows - 1]
    if len(codes) != len(outcome) or codes.min() < 0 or codes.min() == codes.max():
        raise OptionError(
            f"folds must have a label for each of the {len(outcome):,} rows, with none missing and "
            "at least two that differ.",
            option="folds",
        )
    return [(np.flatnonzero(codes != x), np.flatnonzero(codes == x)) for x in np.unique(codes)]


def map_folds[T](
    fit: FitData,
    task: Callable[[FitData, Design], T],
    folds: Any,
    random_state: Any,
    n_jobs: int | None,
) -> tuple[list[T], Ints]:
    """Refit without each fold, and call ``task(refit, test_design)``, in parallel with joblib.

    Returns:
        Each fold's result, and the folds' test indices concatenated.
    """
    from joblib import Parallel, delayed, effective_n_jobs

    assert fit.model is not None and fit.sampling is not None
    rng = np.random.default_rng(random_state)
    pairs = build_splits(fit, folds, rng)
    # Cap each fold at the full fit's sweeps: predictions converge before the slowest coefficient.
    sweeps = min(fit.sampling.max_sweeps, fit.metadata.get("sweeps") or fit.sampling.max_sweeps)
    sampling = attrs.evolve(fit.sampling, progress=False, keep_local=False, max_sweeps=sweeps)
    if effective_n_jobs(n_jobs) > 1:
        sampling = attrs.evolve(sampling, n_jobs=1)
    seeded = [
        attrs.evolve(sampling, random_state=int(seed))
        for seed in rng.integers(2**63, size=len(pairs))
    ]
    results = Parallel(n_jobs)(
        delayed(_run_fold)(task, type(fit), fit.training, fit.model, fold_sampling, *pair)
        for fold_sampling, pair in zip(seeded, pairs, strict=True)
    )
    return results, np.concatenate([test for _, test in pairs])


def _run_fold[T](
    task: Callable[[FitData, Design], T],
    cls: type[FitData],
    design: Design,
    model: Model,
    sampling: Sampling,
    train: Ints,
    test: Ints,
) -> T:
    return task(cls.sample(design.subset(train), model, sampling), design.subset(test))


def prepare_test_design(
    fit: FitData, test: Any = None, response: Any = None, **supplied: Any
) -> Design:
    """Encode ``test`` like the training data; by default, use the rows that ``split`` held out.

    ``supplied`` may give the rows' ``weights``, ``offset``, ``random_effects`` and ``kinship``.
    """
    design = fit.design
    if test is not None:
        test_design = build_test_design(get_encoder(fit), test, response, **supplied)
        for note in test_design.notes:
            warn(note)
    elif design is not None and design.held_out is not None:
        test_design = design.held_out
    else:
        raise OptionError("This fit has no held-out rows. Pass a test set, or fit with `split`.")
    training = test_design.outcome if design is None else design.outcome
    outcome = prepare_outcome(
        fit.likelihood, test_design.outcome, training, "outcome" in fit.offers
    )
    return test_design.replace(outcome=outcome)


def compute_log_predictive(fit: FitData, test_design: Design) -> Floats:
    """Each row's log posterior predictive density: the log of its mean density over draws."""
    outcome = test_design.outcome
    pointwise = np.empty(len(outcome))
    for rows, fitted in iter_fitted_blocks(fit, EncodedRows.from_design(test_design)):
        pointwise[rows] = log_mean_exp(fit.likelihood.log_predictive(outcome.subset(rows), fitted))
    return pointwise


def log_mean_exp(values: Floats) -> Floats:
    """log(mean(exp(values))) over the first axis; several times faster than SciPy's logsumexp."""
    largest = np.nan_to_num(values.max(axis=0), neginf=0.0)
    with np.errstate(divide="ignore"):
        return largest + np.log(np.exp(values - largest).mean(axis=0))


def compute_standard_error(pointwise: Floats, cluster_ids: Ints | None = None) -> Any:
    """The (cluster-robust) standard error of a sum over the last axis; NaN for a single term."""
    if cluster_ids is not None:
        centered = pointwise - pointwise.mean(axis=-1, keepdims=True)
        pointwise = np.apply_along_axis(
            lambda values: np.bincount(cluster_ids, values), -1, centered
        )
    count = pointwise.shape[-1]
    if count < 2:
        return np.full(pointwise.shape[:-1], np.nan)[()]
    return np.sqrt(count) * pointwise.std(axis=-1, ddof=1)
