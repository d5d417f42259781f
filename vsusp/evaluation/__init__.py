"""Out-of-sample predictive performance of fits and rules, and agreement between rules."""

from vsusp.evaluation.comparison import compare
from vsusp.evaluation.holdout import cross_validate, evaluate
from vsusp.evaluation.performance import Evaluation
from vsusp.evaluation.psis import loo
from vsusp.evaluation.rule_agreement import Agreement, agreement, agreement_of_rules
from vsusp.results.assessment.evaluation_data import Performance

__all__ = [
    "Agreement",
    "Evaluation",
    "Performance",
    "agreement",
    "agreement_of_rules",
    "compare",
    "cross_validate",
    "evaluate",
    "loo",
]
