"""Two factors are duplicates only if their column spaces nearly coincide."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import subspace_angles

import vsusp


@pytest.fixture(scope="module")
def factor_table():
    """Two factors with one common level, its indicator, and a duplicate of the first factor."""
    rng = np.random.default_rng(0)
    is_none = rng.random(300) < 0.2
    kind = np.where(is_none, "none", rng.choice(list("abcd"), 300))
    finish = np.where(is_none, "none", rng.choice(list("pqrs"), 300))
    return pd.DataFrame({"kind": kind, "finish": finish, "none": is_none * 1.0, "copy": kind})


def make_fit(table, **inclusion_ranges):
    """Build a fit of 1,000 draws that includes each named variable in draws ``start:stop``."""
    variables = vsusp.from_draws(np.zeros((1, 13)), X=table).variables
    draws = np.zeros((1000, 13))
    for name, (start, stop) in inclusion_ranges.items():
        draws[start:stop, variables.get_columns(variables.find_indices([name], ""))] = 1
    return vsusp.from_draws(draws * np.linspace(1, 2, 1000)[:, None], X=table)


def test_factors_sharing_one_level_are_not_duplicates(factor_table):
    fit = make_fit(factor_table, kind=(0, 200), finish=(100, 1000))
    selection = fit.select()
    assert selection.selected_names == ("finish",) and not selection.alternatives
    assert not fit.select("credible_sets", min_correlation=0.8).sets


def test_factor_does_not_displace_nested_column(factor_table):
    fit = make_fit(factor_table, kind=(0, 800), none=(400, 1000))
    assert fit.select().selected_names == ("kind", "none")


def test_recoded_factor_is_duplicate(factor_table):
    recoded = factor_table.assign(
        copy=pd.Categorical(factor_table["copy"].str.upper(), ordered=True)
    )
    selection = make_fit(recoded, kind=(0, 400), copy=(400, 1000)).select()
    assert selection.selected_names == ("kind",) and selection.alternatives == {"kind": ("copy",)}


def test_factor_correlation_matches_principal_angles(factor_table):
    fit = make_fit(factor_table, kind=(0, 500), finish=(500, 1000))
    (credible_set,) = fit.select("credible_sets", min_correlation=0.3).sets
    spans = [
        pd.get_dummies(factor_table[name], drop_first=True, dtype=float)
        for name in credible_set.names
    ]
    angles = subspace_angles(*(span - span.mean() for span in spans))
    assert credible_set.min_correlation == pytest.approx(np.sqrt(np.mean(np.cos(angles) ** 2)))


def test_report_lists_only_duplicate_factor_as_proxy(factor_table, tmp_path):
    (page,) = make_fit(factor_table, kind=(0, 1000)).report(tmp_path / "r.html", tables=False)
    section = page.read_text("utf-8").split('id="alternatives"')[1].split("</section>")[0]
    assert "<bdi>copy</bdi>" in section and "finish" not in section and "none" not in section
