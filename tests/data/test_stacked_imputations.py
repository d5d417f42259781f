"""Multiply imputed data in long format."""

import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from vsusp import DataError
from vsusp.cli import main
from vsusp.sklearn import VsuspRegressor


def stack_imputations(people, number_column=".imp", id_column=".id"):
    rng = np.random.default_rng(0)
    return pd.concat(
        [
            people.assign(
                age=people.age.mask(people.index < 10, rng.normal(50, 10, 60)),
                **{number_column: number, id_column: np.arange(1, 61)},
            )
            for number in range(1, 6)
        ],
        ignore_index=True,
    )


@pytest.mark.parametrize("is_excluded", [False, True])
@pytest.mark.parametrize(
    "columns",
    [
        *((".imp", ".id"), ("_mi_m", "_mi_id"), ("X_mi_m", "X_mi_id")),
        *(("_Imputation_", "id"), ("_IMPUTATION_", "id"), ("Imputation_", "id")),
    ],
)
def test_stacked_imputations_are_rejected(people, make_design, columns, is_excluded):
    message = rf"'{re.escape(columns[0])}' has 5 distinct.*missing='impute'.*one imputation"
    with pytest.raises(DataError, match=message):
        make_design(stack_imputations(people, *columns), exclude=columns if is_excluded else ())


def test_estimator_and_cli_reject_stacked_imputations(people, tmp_path):
    stack = stack_imputations(people)
    with pytest.raises(DataError, match="mice's long format"):
        VsuspRegressor().fit(stack.drop(columns="y"), stack.y)
    stack.to_csv(tmp_path / "long.csv", index=False)
    result = CliRunner().invoke(main, ["fit", str(tmp_path / "long.csv"), "-r", "y"])
    assert result.exit_code != 0 and "'.imp'" in result.output


def test_one_row_per_observation_is_accepted(people, make_design):
    stack = stack_imputations(people)
    for row_mask in stack[".imp"] == 2, stack[".imp"] == stack[".id"] % 5 + 1:
        design = make_design(stack[row_mask], exclude=[".imp", ".id"])
        np.testing.assert_array_equal(design.outcome.y, stack.y[row_mask])


def test_new_rows_may_be_stacked(people, make_design):
    assert make_design(people).encoder.encode(stack_imputations(people)).shape == (300, 5)
