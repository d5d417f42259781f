"""Simulation studies: compare priors and rules on data sets with known true coefficients."""

from vsusp.study.grid import Grid
from vsusp.study.results import Results
from vsusp.study.running import run
from vsusp.study.scenarios import Scenario, Simulated

__all__ = ["Grid", "Results", "Scenario", "Simulated", "run"]
