"""Fault-injection plugins. The `plugin_directory` fixture registers their entry points."""

from __future__ import annotations

import os
import signal
import time
from pathlib import Path
from typing import ClassVar

import attrs
import numpy as np

import vsusp
from vsusp.likelihoods import Likelihood
from vsusp.priors import Horseshoe
from vsusp.selectors import MPM


@attrs.frozen
class SignalingLikelihood(Likelihood):
    """Gaussian likelihood that logs each evaluation by a chain on ``rows`` rows.

    With the environment variable CUE=<signal>:<n>, it raises that signal at evaluation n.
    """

    name: ClassVar[str] = "watched"

    rows: int = 60

    def log_density(self, outcome, fitted):
        if fitted.eta.shape == (self.rows,):
            with open(Path(os.environ["TEST_FOLDER"]) / "sweeps.log", "a") as log:
                log.write("\n")
                sweep = log.tell()
            name, _, trigger = os.environ.get("CUE", "none:0").partition(":")
            if trigger in (str(sweep), "next"):
                signal.raise_signal(signal.Signals[name])
            if name == "SIGINT":
                time.sleep(0.002)  # SIGINT is handled between tasks, sized by elapsed time.
        return -0.5 * ((outcome.y - fitted.eta) / fitted.sigma) ** 2 - np.log(fitted.sigma)

    def simulate(self, fitted, rng):
        return rng.normal(fitted.eta, fitted.sigma)


@attrs.frozen
class FaultInjectingSelector(MPM):
    name: ClassVar[str] = "unruly"

    does: str = "chatter"

    def select(self, *arguments):
        print("chatter")
        if self.does == "interrupt":
            signal.raise_signal(signal.SIGINT)
        if self.does == "crash":
            raise ZeroDivisionError("on cue")
        return MPM.select(self, *arguments)


@attrs.frozen
class CustomPrior(Horseshoe):
    """A prior with string annotations, a stock attrs validator and no help text on its fields."""

    name: ClassVar[str] = "mine"

    tag: str = "a"
    width: float = attrs.field(default=1.0, validator=attrs.validators.gt(0))


@vsusp.hookimpl
def vsusp_priors():
    return [CustomPrior]


@vsusp.hookimpl
def vsusp_likelihoods():
    return [SignalingLikelihood]


@vsusp.hookimpl
def vsusp_selectors():
    return [FaultInjectingSelector]
