import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from vsusp.likelihoods.tools.scores import (
    compute_auc,
    compute_concordance,
    compute_log_loss,
    compute_poisson_deviance,
)


@given(st.lists(st.tuples(st.integers(1, 6), st.booleans(), st.integers(0, 4)), min_size=1))
def test_concordance_matches_pairwise_definition(rows):
    agreement = [
        (np.sign(later - earlier) + 1) / 2
        for time, event, earlier in rows
        for other_time, other_event, later in rows
        if event and (other_time > time or (other_time == time and not other_event))
    ]
    actual = compute_concordance(*map(np.array, zip(*rows, strict=True)))
    assert actual == pytest.approx(np.mean(agreement)) if agreement else np.isnan(actual)


def test_scores_match_sklearn_with_weights_and_ties():
    rng = np.random.default_rng(0)
    y, weights = rng.integers(0, 2, 200), rng.uniform(0.5, 2, 200)
    predicted = rng.integers(1, 10, 200) / 10
    counts = weights * y, weights * (1 - y)
    for actual, reference_metric in [
        (compute_auc(*counts, predicted), metrics.roc_auc_score),
        (compute_log_loss(*counts, predicted), metrics.log_loss),
        (compute_poisson_deviance(y, predicted, weights), metrics.mean_poisson_deviance),
    ]:
        assert actual == pytest.approx(reference_metric(y, predicted, sample_weight=weights))


def test_auc_is_nan_for_single_class():
    assert np.isnan(compute_auc(np.ones(3), np.zeros(3), np.arange(3.0)))
