"""Samplers for a Gaussian `Regression`, and the choice among them."""

from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.samplers.base import Sampler
from vsusp.engine.samplers.block import BlockSampler
from vsusp.engine.samplers.enumeration import EnumerationSampler
from vsusp.engine.samplers.exact import FixedVarianceSampler
from vsusp.engine.samplers.fast import FastSampler
from vsusp.errors import OptionError
from vsusp.registry import get_plugin_name

SAMPLERS: tuple[type[Sampler], ...] = (
    EnumerationSampler,
    FixedVarianceSampler,
    FastSampler,
    BlockSampler,
)
"""In order of preference."""


def choose_sampler(problem: StandardizedProblem, name: str) -> type[Sampler]:
    """Return the sampler called ``name`` or, for ``"auto"``, the first that is recommended."""
    if name == "auto":
        return next(
            sampler
            for sampler in SAMPLERS
            if sampler.is_applicable(problem) and sampler.is_recommended(problem)
        )
    matches = [sampler for sampler in SAMPLERS if sampler.name == name]
    for sampler in matches:
        if sampler.is_applicable(problem):
            return sampler
    raise OptionError(
        f"sampler={name!r} cannot run the prior {get_plugin_name(problem.prior)!r} with "
        f"the likelihood {get_plugin_name(problem.likelihood)!r}: it needs "
        f"{matches[0].requirements}. Leave `sampler` unset."
    )
