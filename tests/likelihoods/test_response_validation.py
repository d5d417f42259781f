"""Validation and encoding of the response by each likelihood."""

import numpy as np
import pandas as pd
import pytest

from vsusp import DataError, OptionError, VsuspWarning
from vsusp.data.design.build import build_design
from vsusp.likelihoods import Gaussian, Logistic, NegativeBinomial, StudentT, Survival


def make_outcome(**columns):
    table = pd.DataFrame(columns)
    table["x"] = np.arange(len(table)) ** 2.0
    return build_design(table, tuple(columns) if len(columns) > 1 else next(iter(columns))).outcome


@pytest.mark.parametrize("likelihood", [Gaussian(), StudentT()])
def test_continuous_likelihood_warns_on_binary_response(likelihood):
    with pytest.warns(VsuspWarning, match="'y' has only the values 1 and 2.*'logistic'"):
        likelihood.prepare(make_outcome(y=[1, 2, 2, 1]))


@pytest.mark.parametrize(
    ("likelihood", "columns", "message"),
    [
        (Gaussian(), {"y": ["yes", "no", "no"]}, "labels 'no', 'yes'.*'logistic'"),
        (Gaussian(), {"y": [True, False, False]}, "Use the likelihood 'logistic'"),
        (Gaussian(), {"y": [4, 4, 4]}, "'y' is 4 in every row"),
        (Gaussian(), {"t": [1, 2, 3], "e": [0, 1, 1]}, "pair 't', 'e'.*'cox'"),
        (Logistic(), {"y": [0, 1, 2]}, "'y' has 3 values"),
        (Logistic(), {"y": [1, 1, 1]}, "is 1 in every row"),
        (Logistic(), {"s": [1, 5, 0], "n": [2, 4, 3]}, "'s' is 5 in row 2"),
        (Logistic(), {"s": [1, 0, 0], "n": [2, 4, 0]}, "'n' is 0 in row 3"),
        (Gaussian(), {"y": ["a", "b", "c"] * 2}, "each class against the rest"),
        (Logistic(), {"s": [1, 0, 2], "n_failed": [2, 4, 3]}, r"cbind\(s, n_failed\)"),
        (Logistic(), {"s": [0, 0, 0], "n": [2, 4, 1]}, "no successes"),
        (NegativeBinomial(), {"y": [1, -2, -3]}, r"'y' is -2 in row 2 \(the first of 2"),
        (NegativeBinomial(), {"y": [np.nan, 1, 2, 0.5]}, "'y' is 0.5 in row 4"),
        (NegativeBinomial(), {"y": [0, 0, 0]}, "is 0 in every row"),
        (Survival(), {"t": [1, 2, 3]}, r"needs a pair of columns \(time, event\)"),
        (Survival(), {"t": [1, -2, 3], "e": [1, 1, 0]}, "'t' is -2 in row 2"),
        (Survival(), {"t": [1, 2, 3], "e": [0, 0, 0]}, "Every time is censored"),
        (Survival(), {"t": [1, 2, 3], "e": ["alive"] * 3}, "Every time is censored"),
        (Survival(), {"t": [1, 2, 3], "e": [1, 2, 2]}, "option `event`"),
        (Survival(), {"t": [0, 0, 0], "e": [1, 0, 1]}, "'t' is 0 in every row"),
        (Survival(), {"e": [1, 0, 1], "t": [1, 2, 3]}, r"3 values.*as \(time, event\)"),
    ],
)
def test_invalid_response_rejected_with_column_name(likelihood, columns, message):
    with pytest.raises(DataError, match=message):
        likelihood.prepare(make_outcome(**columns))


@pytest.mark.parametrize(
    ("values", "option", "event"),
    [
        (["yes", "no", "no"], None, "yes"),
        ([2, 1, 1], None, 2),
        ([True, False, False], None, True),
        (["case", "control", "control"], None, "case"),
        (["control", "case", "case"], "control", "control"),
        (["Diseased", "Healthy", "Healthy"], None, "Diseased"),
        (["cancer", "normal", "normal"], None, "cancer"),
        (["cured", "not cured", "not cured"], None, "cured"),
        (["affected", "unaffected", "unaffected"], None, "affected"),
        (["Yes", "no", "no"], None, "Yes"),
        (["north", "east", "east"], None, "north"),
        ([1, 2, 2], "1", 1),
        (["No", "Yes", "Yes"], False, "No"),
    ],
)
def test_binary_labels_encoded_and_event_described(values, option, event):
    likelihood = Logistic(event=option)
    prepared = likelihood.prepare(make_outcome(y=values))
    assert prepared.y.tolist() == [1, 0, 0]
    assert f"'y' is {event!r} (the event)" in likelihood.describe(prepared)
    prepared_twice = likelihood.prepare(prepared)
    assert (prepared_twice.y.tolist(), prepared_twice.labels) == ([1, 0, 0], prepared.labels)


def test_misspelled_event_suggests_nearest_label():
    with pytest.raises(OptionError, match="Did you mean 'tumour'"):
        Logistic(event="tumor").prepare(make_outcome(y=["normal", "tumour", "normal"]))


def test_held_out_single_class_uses_training_coding():
    likelihood = Logistic(event=1)
    training = likelihood.prepare(make_outcome(y=[1, 2, 2]))
    assert likelihood.prepare(make_outcome(y=[2, 2, 2]), training).y.tolist() == [0, 0, 0]
    with pytest.raises(DataError, match="holds '3'"):
        likelihood.prepare(make_outcome(y=[2, 3, 2]), training)


@pytest.mark.parametrize(
    ("status", "option", "observed"),
    [
        ([1, 1, 1], None, [1, 1, 1]),
        ([True, True, True], None, [1, 1, 1]),
        (["Dead", "Alive", "Dead"], None, [1, 0, 1]),
        ([2, 1, 2], 2, [1, 0, 1]),
        ([0, 1, 0], 0, [1, 0, 1]),
        ([0, 2, 1], 2, [0, 1, 0]),
        (["death", "alive", "transplant"], "death", [1, 0, 0]),
        (["relapse"] * 3, "relapse", [1, 1, 1]),
    ],
)
def test_survival_status_encoding(status, option, observed):
    likelihood = Survival(event=option)
    prepared = likelihood.prepare(make_outcome(t=[1, 2, 3], e=status))
    assert prepared.y[:, 1].tolist() == observed
    assert likelihood.prepare(prepared).y[:, 1].tolist() == observed


def test_zero_time_replaced_by_half_minimum_with_warning():
    with pytest.warns(VsuspWarning, match=r"is 0 in 2 of 4 rows \(1, 3\).*0.1 is used"):
        prepared = Survival().prepare(make_outcome(t=[0, 0.2, 0, 5], e=[1, 1, 0, 0]))
    assert prepared.y[:, 0].tolist() == [0.1, 0.2, 0.1, 5]


def test_held_out_competing_event_is_censored():
    likelihood = Survival(event=2)
    training = likelihood.prepare(make_outcome(t=[1, 2, 3], e=[0, 1, 2]))
    assert likelihood.prepare(make_outcome(t=[1, 2], e=[2, 1]), training).y[:, 1].tolist() == [1, 0]


def test_gaussian_warns_on_integer_coded_classes():
    with pytest.warns(VsuspWarning, match="0 to 2, which the likelihood 'gaussian' treats as"):
        Gaussian().prepare(make_outcome(y=[0, 1, 2] * 10))


def test_binomial_description_identifies_trials_column():
    binomial = Logistic().prepare(make_outcome(s=[1, 0, 2], n=[2, 4, 3]))
    assert "'n' counts all trials, not failures: 3 of 9" in Logistic().describe(binomial)
