"""The acceptance step, from Python and from compiled code."""

import numba
import numpy as np
import pytest

import vsusp._utils.compilation  # noqa: F401  (registers the step with numba)
from vsusp._utils.metropolis import accept_proposal

LOG_RATIOS = np.array([np.nan, -np.inf, np.log(0.3), 0.0, np.inf])


def test_acceptance_probability():
    log_ratios = np.tile(LOG_RATIOS, 20_000)
    accepted = accept_proposal(log_ratios, np.random.default_rng(0), len(log_ratios))
    assert accepted.reshape(-1, 5).mean(axis=0) == pytest.approx([0, 0, 0.3, 1, 1], rel=0.04)


def test_compiled_step_matches_python():
    def accept_each(log_ratios, rng):
        return [accept_proposal(log_ratio, rng) for log_ratio in log_ratios]

    log_ratios = np.tile(LOG_RATIOS, 50)
    expected = accept_each(log_ratios, np.random.default_rng(0))
    assert numba.njit(accept_each)(log_ratios, np.random.default_rng(0)) == expected
