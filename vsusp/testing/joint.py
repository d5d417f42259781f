"""Geweke's (2004) joint-distribution test of a prior, a likelihood and a sampler together.

The successive-conditional simulator draws the parameters from their prior, then alternates between
simulating a response and an MCMC transition given it. A correct sampler preserves the prior.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from typing import Any, Literal

import numpy as np
from numpy.random import Generator

from vsusp.arrays import Floats
from vsusp.components import Component
from vsusp.data.columns.outcome import Outcome
from vsusp.data.columns.variables import Variables
from vsusp.data.design.design import Design
from vsusp.data.encoding.encoder import Encoder
from vsusp.engine.state.chain import ChainState
from vsusp.likelihoods import Fitted, Likelihood
from vsusp.likelihoods.tools.placeholders import make_placeholder_outcome, resolve_likelihood
from vsusp.model.model import Model, NoisePrior
from vsusp.priors import State
from vsusp.registry import resolve_plugin
from vsusp.testing.checks import require
from vsusp.testing.stationarity import Statistics, Trajectory, find_nonstationary_statistics
from vsusp.testing.stepper import SchemeName, Step, Stepper, run_full_step
from vsusp.testing.structure import FACTOR_INDEX, make_test_variables

Layout = Literal["tall", "wide"]
ROWS_BY_LAYOUT = {"tall": 16, "wide": 5}
N_CHAINS, N_STEPS = 100, 12


def joint_distribution(
    prior: Any,
    likelihood: Any = "gaussian",
    *,
    components: Sequence[Component] = (),
    sampler: str = "auto",
    via: SchemeName = "damped",
    step: Step = run_full_step,
    layout: Layout = "tall",
    template: Callable[[int], Outcome] | None = None,
    variables: Variables | None = None,
    effort: float = 1.0,
    seed: int = 0,
    advice: str = "",
) -> None:
    """Raise `CheckFailure` if sampling moves the parameters away from their prior.

    Args:
        prior: A name, class or instance. Its defaults are resolved on the test's own design.
        likelihood: The same.
        components: The model's components.
        sampler: ``"fast"``, ``"block"``, ``"exact"`` or ``"auto"``.
        via: The scheme for a non-Gaussian likelihood: the quadratic surrogate (``"stand-in"``),
            the ``"damped"`` surrogate, or data augmentation (``"latent"``).
        step: The MCMC transition; by default, all the sweeps and moves of a fit.
        layout: Ten columns with 16 rows (``"tall"``) or with 5 (``"wide"``).
        template: Given a number of rows, an outcome with the weights, offset or trials to use.
        variables: As from `make_test_variables`. The first two are made nearly collinear.
        effort: A multiplier for the number of chains. At 4, errors half as large are detected.
        seed: Seeds the design and the chains.
        advice: A debugging hint, appended to the failure message.
    """
    outcome = (template or make_placeholder_outcome)(ROWS_BY_LAYOUT[layout])
    rng, likelihood = np.random.default_rng(seed), resolve_likelihood(likelihood, outcome)
    proper_priors: Any = {"noise": NoisePrior(3, 2), "standardize": False, "unshrunk_sd": 0.7}
    model = Model(
        resolve_plugin("prior", prior), likelihood, components=tuple(components), **proper_priors
    )
    design = _make_design(likelihood, outcome, variables or make_test_variables(), rng)
    stepper = Stepper(design, model, sampler, rng, via)
    failures = find_nonstationary_statistics(
        _make_trajectory(stepper, step), round(effort * N_CHAINS), N_STEPS, rng
    )
    require(
        not failures,
        f"under the {stepper.sampler_type.name} sampler, parameters drift away from their prior: "
        f"{'; '.join(failures[:4])}. {advice}".strip(),
    )


def compute_prior_statistics(state: State, is_factor: Any) -> dict[str, float | Floats]:
    """Compute the test statistics of a prior's ``state``, keyed by their labels in failures."""
    extra: dict[str, float | Floats] = {}
    for name, value in state.other.items():
        if np.ndim(value):  # Test entries separately: their errors could cancel if pooled.
            extra |= {f"{name}[{index}]": entry for index, entry in enumerate(value[:4])}
    if (log_odds := state.log_odds) is not None:
        extra["the log odds of the included"] = float(
            log_odds[state.local > state.local.min()].sum()
        )
    if state.scales is not None:
        extra["the scaled local variance"] = state.local * state.scales
    return {
        "the local variance": state.local[~is_factor],
        "a factor's local variance": state.local[is_factor],
        "the largest local variance": state.local.max(),
        "tau2": state.tau2,
        "cap": state.cap,
        **state.other,
        **extra,
    }


def _make_trajectory(stepper: Stepper, step: Step) -> Trajectory:
    problem = stepper.problem

    def compute_statistics(state: ChainState, outcome: Outcome) -> Statistics:
        fitted, beta = stepper.compute_fitted(state), state.beta / np.sqrt(state.sigma2)
        sd = np.sqrt(np.repeat(state.prior_state.variances(), problem.prior_problem.sizes))
        scaled = beta[problem.shrunk] / np.where(sd > 0, sd, 1)
        with np.errstate(all="ignore"):
            log_likelihood = problem.likelihood.log_density(outcome, fitted) + np.log(fitted.sigma)
        return {
            **compute_prior_statistics(state.prior_state, problem.prior_problem.sizes > 1),
            **state.parameters,
            "sigma2": state.sigma2,
            "|β|/σ": np.abs(beta[problem.shrunk]),
            "β over its prior standard deviation": scaled,
            "the product of two correlated coefficients": scaled[0] * scaled[1],
            "the difference of their prior standard deviations": sd[0] - sd[1],
            "the intercept": beta[-1] * problem.likelihood.has_intercept,
            **{f"the variance ratio of {label}": ratio for label, ratio in state.ratios.items()},
            "the effects over their prior standard deviation": sum(
                np.mean(u**2) / (state.sigma2 * state.ratios[label])
                for label, u in state.effects.items()
            ),
            "the components' effects": stepper.predictor.sum_components(state)
            / np.sqrt(state.sigma2),
            "the unshrunk coefficient": beta[problem.unshrunk[0]],
            # A sampler that ignored the response would preserve every other statistic.
            "the log likelihood": log_likelihood,
        }

    def simulate_trajectory(rng: Generator) -> Iterator[Statistics]:
        def simulate_outcome() -> Outcome:
            fitted = stepper.compute_fitted(chain.state)
            return problem.likelihood.simulate_outcome(problem.outcome, fitted, rng)

        chain = stepper.draw_from_prior(rng)
        yield compute_statistics(chain.state, simulate_outcome())
        # The fast sampler caches values between the sweeps of a batch, so test several.
        for sweeps in cycle((1, 3)):
            outcome = simulate_outcome()
            stepper.step(chain, outcome, sweeps, step)
            yield compute_statistics(chain.state, outcome)

    return simulate_trajectory


def _make_design(
    likelihood: Likelihood, template: Outcome, variables: Variables, rng: Generator
) -> Design:
    n, p = len(template), variables.sizes.sum()
    X = 0.8 * rng.standard_normal((n, p)) + 0.5 * rng.standard_normal((n, 1))
    X[:, 1] = 0.3 * X[:, 1] - X[:, 0]
    X[:, -1] = 0.4 * X[:, -1] + X[:, 0]
    X[:, FACTOR_INDEX : FACTOR_INDEX + 3] = np.arange(n)[:, None] % 4 == [1, 2, 3]
    # This response only sets the priors' location and scale, so it must not be constant.
    while True:
        fitted = Fitted(template.offset, 1.0, likelihood.initial(template, rng))
        outcome = likelihood.simulate_outcome(template, fitted, rng)
        if np.ptp(outcome.y, axis=0).any():
            levels = {variables.names[FACTOR_INDEX]: ("0", "1", "2", "3")}
            return Design(X, outcome, variables, Encoder(columns=variables.names, levels=levels))
