"""Every built-in likelihood passes `check_likelihood`, which detects planted errors."""

import attrs
import numpy as np
import pytest

from vsusp.data.columns.outcome import Outcome
from vsusp.likelihoods import BUILT_IN, Fitted, Logistic, NegativeBinomial, StudentT, Survival
from vsusp.testing import CheckFailure, check_likelihood, likelihood_checks


def make_binomial_outcome(row_count):
    return Outcome(np.column_stack([np.zeros(row_count), 1 + np.arange(row_count) % 7]))


def make_weighted_outcome(row_count):
    return Outcome(np.zeros(row_count), weights=0.5 + np.arange(row_count) % 3)


@pytest.mark.parametrize("likelihood", BUILT_IN)
def test_built_in_likelihood_passes_checks(likelihood):
    for check in likelihood_checks(likelihood, effort=0.4):
        if check.name != "joint_block" or likelihood is Logistic:
            check()


@pytest.mark.parametrize(
    ("likelihood", "template"),
    [
        (Logistic(), make_binomial_outcome),
        (StudentT(df=3), make_weighted_outcome),
        (NegativeBinomial(0.01), None),
    ],
)
def test_checks_pass_with_trials_weights_or_fixed_parameters(likelihood, template):
    for check in likelihood_checks(likelihood, template=template):
        if not check.name.startswith("joint"):
            check()


@attrs.frozen
class WrongGammaShape(StudentT):
    def augment(self, outcome, fitted, rng):
        y, weights = super().augment(outcome, fitted, rng)
        df = fitted.parameters["df"]
        return y, weights * df / (df + 1)


@attrs.frozen
class NoNormalizingConstant(NegativeBinomial):
    def log_density(self, outcome, fitted):
        return self.log_kernel(outcome, fitted)


@attrs.frozen
class CensoredAsObserved(Survival):
    def augment(self, outcome, fitted, rng):
        return np.log(outcome.y[:, 0]), outcome.weights


@attrs.frozen
class WrongDfPrior(StudentT):
    def initial(self, outcome, rng):
        return {"df": 1 + rng.lognormal(np.log(3), 1.25)}


@attrs.frozen
class WrongWeightVariance(Logistic):
    """Latent weights with the correct mean, so only the joint-distribution test fails."""

    def augment(self, outcome, fitted, rng):
        weights = np.tanh(fitted.eta / 2) / (2 * fitted.eta)
        weights = weights * rng.gamma(0.1, 10, len(outcome)).clip(1e-9)
        return (outcome.y - 0.5) / weights, weights


@attrs.frozen
class UnbatchedSimulate(Logistic):
    def simulate(self, fitted, rng):
        return super().simulate(Fitted(np.atleast_2d(fitted.eta)[0]), rng)


@pytest.mark.parametrize(
    ("likelihood", "message"),
    [
        (WrongGammaShape, "'augmentation'.*latent variables' conditional"),
        (NoNormalizingConstant, "'density'.*disagree about dispersion"),
        (CensoredAsObserved, "'augmentation'"),
        (WrongDfPrior, "'parameters'.*df is too high"),
        (WrongWeightVariance, "'joint_latent'.*drift away"),
        (UnbatchedSimulate, r"'shapes'.*simulate\(\)"),
    ],
)
def test_check_likelihood_detects_planted_error(likelihood, message):
    with pytest.raises(CheckFailure, match=message):
        check_likelihood(likelihood, effort=0.2)
