"""The built-in priors, selectors and backends pass the checks in `vsusp.testing`."""

import pytest

from vsusp import backends, priors, selectors
from vsusp.priors import R2D2, SSVS, DirichletLaplace, Lasso, SpikeSlab
from vsusp.testing import (
    check_backend,
    check_selector,
    joint_distribution,
    prior_checks,
)


def get_test_id(value):
    return getattr(value, "name", None)


@pytest.mark.parametrize(
    ("prior", "check"),
    [(prior, check) for prior in priors.BUILT_IN for check in prior_checks(prior, effort=0.5)],
    ids=get_test_id,
)
def test_built_in_prior_passes_checks(prior, check):
    check()


@pytest.mark.parametrize(
    "prior",
    [
        R2D2(concentration=0.003),  # most local variances are clipped at the lower bound
        DirichletLaplace(concentration=3),  # none is near the lower bound
        Lasso(penalty=2),
        SSVS(spike_variance=1.0),
    ],
    ids=get_test_id,
)
def test_prior_with_nondefault_options_passes_checks(prior):
    for check in prior_checks(prior, effort=0.5):
        if check.name in {"local_density", "global_density", "update", "joint_fast_wide"}:
            check()


def test_enumeration_passes_geweke_test():
    prior = SpikeSlab(slab_variance=1.5, prior_inclusion={"x1": 0.7})
    joint_distribution(prior, sampler="exact", layout="wide", effort=0.5)


@pytest.mark.parametrize("selector", selectors.BUILT_IN, ids=get_test_id)
def test_built_in_selector_passes_checks(selector):
    check_selector(selector)


@pytest.mark.parametrize("backend", backends.BUILT_IN, ids=get_test_id)
def test_built_in_backend_passes_checks(backend):
    check_backend(backend)
