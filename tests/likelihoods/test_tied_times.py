"""Times that are equal up to rounding are ties, and one subject's intervals do not overlap."""

import numpy as np
import pandas as pd
import pytest

import vsusp
from vsusp.likelihoods.time_to_event.ties import merge_tied_times
from vsusp.likelihoods.tools.scores import compute_concordance
from vsusp.results.fit.predictor import EncodedRows
from vsusp.results.prediction.folds import compute_log_predictive, prepare_test_design
from vsusp.results.prediction.risks import compute_brier_score, compute_mean_risks

pytestmark = pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")

RESPONSE = ("start", "stop", "event")
OPTIONS = {"draws": 30, "burnin": 30, "random_state": 0, "progress": False}
COX = {"name": "cox", "id": "subject"}


def simulate_periods(seed):
    """One row per period of 0.1, with a cumulative dose that has no effect."""
    rng, rows = np.random.default_rng(seed), []
    for subject in range(120):
        x, dose = rng.normal(), 0.0
        for period in range(15):
            dose += rng.exponential()
            event = rng.random() < 0.08 * np.exp(0.5 * x)
            rows.append((subject, period / 10, period / 10 + 0.1, int(event), x, dose))
            if event:
                break
    return pd.DataFrame(rows, columns=["subject", *RESPONSE, "x", "dose"])


def round_times(table):
    return table.round({"start": 6, "stop": 6})


@pytest.fixture(scope="module")
def fit():
    return vsusp.fit(round_times(simulate_periods(0)), RESPONSE, likelihood=COX, **OPTIONS)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rounding_errors_do_not_change_fit(fit, dtype):
    table = simulate_periods(0).astype({"start": dtype})
    table["stop"] = table["start"] + dtype(0.1)
    inexact = vsusp.fit(table, RESPONSE, likelihood=COX, **OPTIONS)
    np.testing.assert_allclose(inexact.coefficient_draws, fit.coefficient_draws)


def test_rounding_errors_do_not_change_held_out_scores(fit):
    table, results = simulate_periods(1), []
    for test in table, table.assign(stop=table["stop"] * (1 + 1e-15)), round_times(table):
        design = prepare_test_design(fit, test)
        outcome, predicted = design.outcome, fit.predict(test).mean
        risks = compute_mean_risks(fit, EncodedRows.from_design(design), [0.1], predicted)[0.1]
        scores = (
            fit.likelihood.scores(outcome, predicted)["concordance"],
            compute_brier_score(outcome, risks, 0.1),
        )
        results.append(np.concatenate([scores, risks, compute_log_predictive(fit, design)]))
        # The horizon 0.1 includes the events at the end of each row's period.
        assert (risks[table["start"] < 0.95] > 0).all()
    np.testing.assert_allclose(results[:2], [results[2]] * 2)


def test_survival_curves_include_tied_events(fit):
    new_rows, times = simulate_periods(1).head(3), np.arange(1, 16) / 10
    expected = fit.survival_curve(new_rows, times=times).mean
    for factor in 1 - 1e-15, 1 + 1e-15:
        curves = fit.survival_curve(new_rows, times=times * factor)
        np.testing.assert_array_equal(curves.mean, expected)
        np.testing.assert_array_equal(curves.times, times * factor)


def test_concordance_does_not_order_tied_events():
    time, predicted = np.array([0.3, 0.1 + 0.2, 1.0]), np.array([2.0, 1.0, 3.0])
    assert compute_concordance(time, np.ones(3, bool), predicted) == 1


@pytest.mark.parametrize(
    "times",
    [
        1.7e9 + np.arange(1000.0),
        1e-12 * np.arange(1000.0),
        np.logspace(-6, 9),
        1e7 + np.arange(9) / 2,
    ],
    ids=["timestamps", "small_unit", "skewed", "halves"],
)
def test_distinct_times_are_not_merged(times):
    np.testing.assert_array_equal(merge_tied_times(times), times)


def test_overlapping_intervals_of_one_subject_are_rejected(fit):
    table = simulate_periods(0)
    table.loc[len(table)] = [0, 0.05, 0.08, 0, 0.0, 0.0]
    message = rf"Rows 1 and {len(table)} have the same 'subject'.*\(0, 0.1\] and \(0.05, 0.08\]"
    with pytest.raises(vsusp.DataError, match=message):
        vsusp.fit(table, RESPONSE, likelihood=COX, **OPTIONS)
    with pytest.raises(vsusp.DataError, match=message):
        prepare_test_design(fit, table)


def test_intervals_may_overlap_across_strata():
    table = pd.concat([simulate_periods(seed).assign(cause=seed) for seed in (0, 1)])
    fit = vsusp.fit(table, RESPONSE, likelihood={**COX, "strata": "cause"}, **OPTIONS)
    assert len(fit.design.outcome) == len(table)
