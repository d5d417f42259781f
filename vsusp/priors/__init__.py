"""Priors: the protocol and the built-in hierarchies."""

from vsusp.priors.annotated import Annotated
from vsusp.priors.base import Effects, Prior, State
from vsusp.priors.dirichlet_laplace import DirichletLaplace
from vsusp.priors.grouped_horseshoe import GroupedHorseshoe
from vsusp.priors.heredity import Heredity
from vsusp.priors.horseshoe import Horseshoe
from vsusp.priors.horseshoe_plus import HorseshoePlus
from vsusp.priors.lasso import Lasso
from vsusp.priors.r2d2 import R2D2
from vsusp.priors.regularized_horseshoe import RegularizedHorseshoe
from vsusp.priors.ridge import Ridge
from vsusp.priors.spike_slab import SpikeSlab
from vsusp.priors.ssvs import SSVS
from vsusp.priors.tools.global_local import GlobalLocalPrior, ScaledPrior
from vsusp.priors.tools.half_cauchy_scaled import HalfCauchyScaled
from vsusp.priors.tools.inclusion import InclusionOptions
from vsusp.priors.tools.learned_odds import LearnedOdds
from vsusp.priors.tools.problem import Groups, Problem
from vsusp.priors.tools.two_group import Inclusion, TwoGroupPrior

BUILT_IN: list[type] = [
    SpikeSlab,
    Horseshoe,
    Ridge,
    Lasso,
    HorseshoePlus,
    RegularizedHorseshoe,
    R2D2,
    DirichletLaplace,
    SSVS,
    Annotated,
    GroupedHorseshoe,
    Heredity,
]

__all__ = [
    "R2D2",
    "SSVS",
    "Annotated",
    "DirichletLaplace",
    "Effects",
    "GlobalLocalPrior",
    "GroupedHorseshoe",
    "Groups",
    "HalfCauchyScaled",
    "Heredity",
    "Horseshoe",
    "HorseshoePlus",
    "Inclusion",
    "InclusionOptions",
    "Lasso",
    "LearnedOdds",
    "Prior",
    "Problem",
    "RegularizedHorseshoe",
    "Ridge",
    "ScaledPrior",
    "SpikeSlab",
    "State",
    "TwoGroupPrior",
]
