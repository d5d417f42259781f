"""Conformance checks for plugins. They need no test runner, and each can be one pytest test."""

from vsusp.testing.backends import backend_checks, check_backend
from vsusp.testing.checks import Check, CheckFailure
from vsusp.testing.components import check_component, component_checks
from vsusp.testing.joint import joint_distribution
from vsusp.testing.likelihoods import check_likelihood, likelihood_checks
from vsusp.testing.priors import check_prior, prior_checks
from vsusp.testing.selectors import check_selector, selector_checks

__all__ = [
    "Check",
    "CheckFailure",
    "backend_checks",
    "check_backend",
    "check_component",
    "check_likelihood",
    "check_prior",
    "check_selector",
    "component_checks",
    "joint_distribution",
    "likelihood_checks",
    "prior_checks",
    "selector_checks",
]
