"""Load a stored fit."""

import os

import attrs

from vsusp.api.fit import Fit
from vsusp.data.design.design import Design
from vsusp.likelihoods.tools.preparation import attach_kind
from vsusp.storage.files import read_fit


def load(path: str | os.PathLike[str]) -> Fit:
    """Read a fit written by `Fit.save`. Nothing in the file is run as code.

    Raises:
        DataError: The file is damaged, is not a stored fit, or has a newer format.
    """
    fit = read_fit(path, Fit)

    def restore_kind(design: Design | None) -> Design | None:
        """No format stores `Outcome.kind`, since the likelihood determines it."""
        return design and design.replace(
            outcome=attach_kind(fit.likelihood, design.outcome),
            held_out=restore_kind(design.held_out),
        )

    return attrs.evolve(fit, design=restore_kind(fit.design))
