"""Selection rules: the protocol, a toolkit for writing one, and the built-in rules."""

from vsusp.results.fit.candidates import (
    by_variable,
    candidates,
    inclusion_indicators,
    inclusion_probabilities,
)
from vsusp.results.fit.fit_data import FitData
from vsusp.results.fit.magnitudes import Magnitudes, noise_variances
from vsusp.results.projection.selection_data import CredibleSet
from vsusp.selectors.apply import rules_for
from vsusp.selectors.base import Selector
from vsusp.selectors.rules.compact import Compact
from vsusp.selectors.rules.credible_sets import CredibleSets
from vsusp.selectors.rules.default import Default
from vsusp.selectors.rules.dss import DSS
from vsusp.selectors.rules.fdr import FalseDiscoveryRate
from vsusp.selectors.rules.hppm import HPPM
from vsusp.selectors.rules.interval import Interval
from vsusp.selectors.rules.kappa import Kappa
from vsusp.selectors.rules.lasso_cv import LassoCV
from vsusp.selectors.rules.mpm import MPM
from vsusp.selectors.rules.projection import Projection
from vsusp.selectors.rules.s2m import S2M
from vsusp.selectors.rules.savs import SAVS
from vsusp.selectors.rules.top import Top
from vsusp.selectors.rules.two_means import TwoMeans
from vsusp.selectors.selection import Selection

BUILT_IN: list[type] = [
    Compact,
    CredibleSets,
    Default,
    FalseDiscoveryRate,
    Kappa,
    LassoCV,
    Projection,
    DSS,
    HPPM,
    Interval,
    MPM,
    S2M,
    SAVS,
    Top,
    TwoMeans,
]

__all__ = [
    "DSS",
    "HPPM",
    "MPM",
    "S2M",
    "SAVS",
    "Compact",
    "CredibleSet",
    "CredibleSets",
    "Default",
    "FalseDiscoveryRate",
    "FitData",
    "Interval",
    "Kappa",
    "LassoCV",
    "Magnitudes",
    "Projection",
    "Selection",
    "Selector",
    "Top",
    "TwoMeans",
    "by_variable",
    "candidates",
    "inclusion_indicators",
    "inclusion_probabilities",
    "noise_variances",
    "rules_for",
]
