"""Variance components: random effects that are added to the linear predictor."""

from vsusp.components.background import Background
from vsusp.components.base import Component
from vsusp.components.kinship import Kinship
from vsusp.components.random_intercept import RandomIntercept

BUILT_IN: list[type] = [Background, Kinship, RandomIntercept]

__all__ = ["Background", "Component", "Kinship", "RandomIntercept"]
