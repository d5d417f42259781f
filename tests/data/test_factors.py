"""Treatment coding of factors in training rows and new rows."""

import attrs
import numpy as np
import pandas as pd
import pytest

import vsusp
from vsusp import DataError, VsuspWarning

SHORT_RUN = {"draws": 200, "burnin": 100, "chains": 2, "n_jobs": 1, "random_state": 0}
pytestmark = pytest.mark.filterwarnings("ignore::vsusp.ConvergenceWarning")


def test_factor_is_one_variable_with_modal_reference_level(make_design, people):
    design = make_design(people, always="site")
    assert design.variables.names == ("age", "income", "site", "smoker")
    assert design.variables.feature_names[2:] == ("site[Köln]", "site[New York]", "smoker")
    assert design.variables.always.tolist() == [False, False, True, False]
    expected = [people.site == "Köln", people.site == "New York", people.smoker]
    assert np.array_equal(design.X[:, 2:], np.column_stack(expected))


def test_factor_coding_is_invariant_to_level_names(make_design, people):
    renamed = people.assign(site=people.site.map({"Oslo": "z", "Köln": "m", "New York": "a"}))
    assert np.array_equal(make_design(renamed).X[:, [3, 2]], make_design(people).X[:, [2, 3]])


def test_ordered_factor_uses_first_level_as_reference(make_design, people):
    dtype = pd.CategoricalDtype(["unused", "New York", "Oslo", "Köln"], ordered=True)
    names = make_design(people.astype({"site": dtype})).variables.feature_names
    assert names[2:4] == ("site[Oslo]", "site[Köln]")


def test_factor_contrasts_are_selected_jointly(people):
    prior = {"name": "spike_slab", "prior_inclusion": {"site": 0.5}}
    fit = vsusp.fit(
        people.assign(y=people.y - 2 * (people.site == "Köln")), "y", prior=prior, **SHORT_RUN
    )
    nonzero = fit.pooled_draws()[:, 2:4] != 0
    assert nonzero.any() and not nonzero.all()
    assert np.array_equal(nonzero[:, 0], nonzero[:, 1])
    selection = vsusp.fit(people, "y", **SHORT_RUN).select()
    assert set(selection.selected_names) == {"age", "site"}
    assert sorted(selection.selected) == [0, 2, 3]


def test_numeric_column_can_be_declared_factor(make_design, people):
    table = people.assign(kids=["0", "1", "2", "10", "3+"] * 12, ward=[1, 2, 3] * 20)
    design = make_design(table, factors="ward")
    assert design.encoder.levels["kids"] == ("0", "1", "2", "10", "3+")
    assert np.array_equal(design.encoder.encode(table.astype({"ward": float})), design.X)


def test_similar_levels_are_normalized_or_noted(
    replace_cell, make_design, assert_same_design, people
):
    unnormalized = people.copy()
    unnormalized.loc[:30, "site"] = unnormalized.site.replace(
        {"New York": " New\xa0York", "Köln": "Ko\u0308ln"}
    )
    assert_same_design(make_design(unnormalized), make_design(people))
    assert "'OSLO', 'Oslo' look alike" in make_design(replace_cell(people, "site", "OSLO")).notes[0]


def test_dropping_row_removes_unused_level(replace_cell, make_design, assert_same_design, people):
    table = replace_cell(replace_cell(people, "site", "Paris"), "age", None)
    assert_same_design(make_design(table, missing="drop"), make_design(people.drop(6)))


@pytest.mark.parametrize("formula", [None, "site * age + I(site == 'Oslo') + smoker"])
@pytest.mark.parametrize("levels", [{}, {"New York": "Oslo"}])
def test_unseen_level_predicts_frequency_weighted_mean(people, formula, levels):
    table = people.replace(levels)
    fit = vsusp.fit(table, "y", formula=formula, **SHORT_RUN)
    rows = pd.DataFrame([table.iloc[0]] * 60)
    expected = fit.predict(rows.assign(site=table.site.to_numpy())).mean.mean()
    with pytest.warns(VsuspWarning, match="'site' has 'Paris'.*at the average"):
        assert fit.predict(rows[:1].assign(site="Paris")).mean[0] == pytest.approx(expected)


def test_unseen_level_in_held_out_rows_warns(people):
    table = people.assign(site=[*people.site[:59], "Paris"])
    with pytest.warns(VsuspWarning, match=r"'Paris' \(first in row 60\)"):
        fit = vsusp.fit(table, "y", split=np.arange(60) < 40, **SHORT_RUN)
    np.testing.assert_allclose(fit.design.held_out.X[-1, 2:4], fit.design.X[:, 2:4].mean(axis=0))


def test_encoder_without_level_frequencies_rejects_unseen_level(make_design, people):
    encoder = attrs.evolve(make_design(people).encoder, level_frequencies={})
    with pytest.raises(DataError, match="'site' has 'Paris'"):
        encoder.encode(people.assign(site="Paris"))
