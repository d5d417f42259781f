"""A placeholder outcome, and likelihood resolution, for simulation without data."""

from typing import Any

import numpy as np

from vsusp.data.columns.outcome import Outcome
from vsusp.data.columns.variables import Variables
from vsusp.data.design.design import Design
from vsusp.data.tables.labels import make_default_names
from vsusp.likelihoods.base import Likelihood
from vsusp.registry import resolve_plugin


def make_placeholder_outcome(row_count: int) -> Outcome:
    """The response is replaced later. It has four values, so that `Ordinal` can resolve."""
    return Outcome(np.arange(row_count) % 4.0)


def resolve_likelihood(likelihood: Any, outcome: Outcome) -> Likelihood:
    """Resolve ``likelihood``, which is a name, class or instance, for ``outcome``."""
    design = Design(
        np.zeros((len(outcome), 1)), outcome, Variables.from_columns(make_default_names(1))
    )
    return resolve_plugin("likelihood", likelihood).resolve(design)
