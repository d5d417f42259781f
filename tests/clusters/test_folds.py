"""Grouped cross-validation folds and user-supplied folds."""

import attrs
import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

import vsusp
from vsusp.results.prediction.folds import assign_folds, build_splits, compute_standard_error

RNG = np.random.default_rng(0)


def are_groups_unsplit(labels, folds):
    return sum(len(set(labels[rows])) for rows in folds) == len(set(labels))


@pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")
@pytest.mark.parametrize("names", [["clinic"], ["clinic", "region"], ["clinic", "day"]])
def test_folds_keep_coarsest_groups_unsplit_unless_crossed(clinic_data, fit_model, names):
    table = clinic_data.assign(region=np.arange(300) // 30, day=np.arange(300) % 7)[3:]
    fit = fit_model(table, "y", random_effects=names, draws=5, burnin=5)
    folds = assign_folds(fit, 5, RNG)
    assert sorted(np.concatenate(folds)) == list(range(297))
    assert np.ptp(list(map(len, folds))) <= 3
    assert all(are_groups_unsplit(table[name].to_numpy(), folds) for name in names if name != "day")


def test_kfold_predicts_new_groups_and_loo_observed_groups(clinic_fit):
    kfold, loo = clinic_fit.cross_validate(), clinic_fit.loo()
    assert kfold.scores["rmse"] > 1.7 > 1.2 > loo.scores["rmse"]
    assert "new groups" in kfold.summary()
    assert "other rows of its group" in loo.summary()
    assert kfold.se > 1.5 * compute_standard_error(kfold.first.pointwise)


def test_fold_labels_index_pairs_and_splitters_agree(clinic_fit):
    pairs = list(KFold(3).split(np.zeros(300)))
    for folds in (KFold(3), pairs, iter(pairs), np.repeat(list("abc"), 100)):
        np.testing.assert_array_equal(
            np.hstack(build_splits(clinic_fit, folds, RNG)[1]), np.hstack(pairs[1])
        )


def test_splitter_receives_group_labels(clinic_data, clinic_fit):
    folds = [test_rows for _, test_rows in build_splits(clinic_fit, GroupKFold(4), RNG)]
    assert are_groups_unsplit(clinic_data.clinic.to_numpy(), folds)


def test_folds_may_omit_rows(clinic_data, clinic_fit):
    result = clinic_fit.cross_validate("mpm", TimeSeriesSplit(2))
    np.testing.assert_array_equal(result.outcome.y, clinic_data.y[100:])
    assert np.corrcoef(result["mpm"].predicted, clinic_data.dose[100:])[0, 1] > 0.8
    assert clinic_fit.select("projection", folds=KFold(3)).selected_names == ("dose",)


@pytest.mark.filterwarnings("ignore::vsusp.VsuspWarning")
def test_compare_holds_out_groups_for_all_models(clinic_data, clinic_fit, fit_model):
    ungrouped = fit_model(clinic_data, "y", prior="ridge")
    ungrouped = attrs.evolve(ungrouped, sampling=attrs.evolve(ungrouped.sampling, draws=50))
    result = vsusp.compare({"plain": ungrouped, "grouped": clinic_fit}, "kfold", folds=3)
    assert result["plain"].scores["rmse"] > 1.7


@pytest.mark.parametrize(
    "folds", [[0, 1], np.zeros(300), [([0, 1, 2], [2, 3])], [([0, 1], [300])], "five", 1, 2.5, []]
)
def test_invalid_folds_rejected(clinic_fit, folds):
    with pytest.raises(vsusp.OptionError, match=r"[Ff]old"):
        clinic_fit.cross_validate(folds=folds)
