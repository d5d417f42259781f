"""Conformance checks for a likelihood."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.api.fitting import fit_design
from vsusp.arrays import Floats
from vsusp.data.columns.outcome import Outcome
from vsusp.data.columns.variables import Variables
from vsusp.data.design.design import Design
from vsusp.data.tables.labels import make_default_names
from vsusp.errors import VsuspWarning
from vsusp.likelihoods import Fitted, Likelihood
from vsusp.likelihoods.tools.placeholders import make_placeholder_outcome, resolve_likelihood
from vsusp.model.model import Model, Sampling
from vsusp.priors import SpikeSlab
from vsusp.registry import get_plugin_name, resolve_plugin
from vsusp.testing.checks import Check, require, run_checks
from vsusp.testing.joint import joint_distribution
from vsusp.testing.options import check_options
from vsusp.testing.stationarity import Statistics, find_nonstationary_statistics

Template = Callable[[int], Outcome]
MAX_Z = 5.0
MUTATED = "a method changes the outcome or the linear predictor that it is given. Copy first."
JOINT_ADVICE = (
    "Compare augment(), update() and log_density() with simulate(), and initial() with the prior "
    "that update() assumes."
)


@attrs.frozen
class LikelihoodCase:
    """A likelihood under test, with its simulation settings."""

    likelihood: Likelihood
    template: Template
    effort: float
    seed: int

    def make_rng(self) -> Generator:
        return np.random.default_rng(self.seed)

    def simulate(self, n_rows: int, rng: Generator, eta: Any = None) -> tuple[Outcome, Fitted]:
        """Draw the likelihood's parameters from their prior, and a response given them."""
        template = self.template(n_rows)
        fitted = Fitted(
            template.offset + (rng.normal(0.3, 1, n_rows) if eta is None else eta),
            1.7 if self.likelihood.has_noise else 1.0,
            self.likelihood.initial(template, rng),
        )
        return self.likelihood.simulate_outcome(template, fitted, rng), fitted


def likelihood_checks(
    likelihood: Any, *, template: Template | None = None, effort: float = 1.0, seed: int = 0
) -> list[Check]:
    """List the checks for a likelihood, the fastest and most specific first.

    Args:
        likelihood: A name, class or instance.
        template: Given a number of rows, an outcome with the weights, offset or trials to use.
            By default it has one column and an offset.
        effort: A multiplier for the number of draws. At 4, errors half as large are detected.
        seed: Seeds every check.
    """
    template = template or _make_offset_template
    likelihood = resolve_likelihood(likelihood, template(30))
    case = LikelihoodCase(likelihood, template, effort, seed)
    checks = [Check("options", partial(check_options, "likelihood", likelihood))]
    functions = (
        check_shapes,
        check_derivatives,
        check_density,
        check_augmentation,
        check_parameters,
        check_projection,
    )
    checks += [
        Check(check.__name__.removeprefix("check_"), partial(check, case)) for check in functions
    ]
    variants = {"block": ("block", "damped"), "fast": ("fast", "stand-in")}
    if likelihood.augments and not likelihood.conjugate:
        variants["latent"] = "fast", "latent"
    for name, (sampler, via) in variants.items():
        options: Any = {"sampler": sampler, "via": via, "template": case.template, "effort": effort}
        prior = SpikeSlab(slab_shape=3, slab_scale=1.5)
        run = partial(joint_distribution, prior, likelihood, seed=seed, advice=JOINT_ADVICE)
        checks.append(Check(f"joint_{name}", partial(run, **options)))
    return [*checks, Check("fit", partial(check_fit, case))]


def check_likelihood(
    likelihood: Any, *, template: Template | None = None, effort: float = 1.0, seed: int = 0
) -> None:
    """Run every check of `likelihood_checks`, and raise `CheckFailure` at the first that fails."""
    subject = f"The likelihood {get_plugin_name(resolve_plugin('likelihood', likelihood))!r}"
    run_checks(subject, likelihood_checks(likelihood, template=template, effort=effort, seed=seed))


def check_shapes(case: LikelihoodCase) -> None:
    likelihood = case.likelihood
    outcome, fitted = case.simulate(30, case.make_rng())
    before = outcome.y.copy(), fitted.eta.copy()
    tiled = {name: np.tile(value, (2, 1)) for name, value in fitted.parameters.items()}
    batch = Fitted(np.stack([fitted.eta, fitted.eta + 1]), np.full((2, 1), fitted.sigma), tiled)
    methods: dict[str, Callable[[Fitted], Any]] = {
        "log_density": partial(likelihood.log_density, outcome),
        "mean": likelihood.mean,
        "simulate": lambda fitted: likelihood.simulate(fitted, case.make_rng()),
    }
    for name, method in methods.items():
        for argument in (fitted, batch):
            result = method(argument)
            require(
                np.shape(result) == argument.eta.shape and np.isfinite(result).all(),
                f"{name}() must return finite values in the shape of fitted.eta, here "
                f"{argument.eta.shape}, but gave shape {np.shape(result)}: {result!r:.60}.",
            )
    require(np.all(np.diff(likelihood.mean(batch), axis=0) > 0), "mean() must rise with eta.")
    likelihood.derivatives(outcome, batch)
    require(np.array_equal(outcome.y, before[0]) and np.array_equal(fitted.eta, before[1]), MUTATED)
    if not likelihood.augments:
        return

    first, repeated = (likelihood.augment(outcome, fitted, case.make_rng()) for _ in range(2))
    require(
        np.shape(first[0]) == np.shape(first[1]) == (30,) and np.all(first[1] >= 0),
        "augment() must return a working response and a weight, zero or more, for each row.",
    )
    require(
        np.array_equal(first, repeated),
        "one seed gave two results. Take every random number from the `rng` argument.",
    )
    require(np.array_equal(outcome.y, before[0]) and np.array_equal(fitted.eta, before[1]), MUTATED)
    other = likelihood.augment(outcome, fitted, np.random.default_rng(case.seed + 1))
    for flag, first_part, other_part in zip(
        ("latent_response", "latent_weights"), first, other, strict=True
    ):
        require(
            getattr(likelihood, flag) or np.array_equal(first_part, other_part),
            f"{flag} is False, but that part of augment()'s result is random.",
        )


def check_derivatives(case: LikelihoodCase) -> None:
    """Compare ``derivatives`` with finite differences, and ``log_kernel`` with ``log_density``."""
    likelihood, rng = case.likelihood, case.make_rng()
    outcome, fitted = case.simulate(200, rng)
    perturbed = Fitted(fitted.eta + 0.5, np.sqrt(fitted.sigma), fitted.parameters)
    constants = [
        likelihood.log_density(outcome, point) - likelihood.log_kernel(outcome, point)
        for point in (fitted, perturbed)
    ]
    require(
        np.allclose(constants[0], constants[1]),
        "log_kernel() leaves out a term that depends on eta or sigma.",
    )
    gradient, information = likelihood.derivatives(outcome, fitted)
    # A few rows may lie at a non-differentiable point of the density.
    numerical = _compute_numerical_gradient(
        likelihood, lambda eta: _compute_log_density(likelihood, outcome, fitted, eta), fitted.eta
    )
    agrees = np.isclose(gradient, numerical, rtol=1e-3, atol=1e-5)
    require(agrees.mean() > 0.97, "derivatives() is not the gradient of log_density() in eta.")
    require(np.all(information >= 0), "derivatives() gives a negative information.")


def check_density(case: LikelihoodCase) -> None:
    """Bartlett's first identity: on simulated data, each parameter's score has mean zero."""
    likelihood, rng = case.likelihood, case.make_rng()
    n_rows = round(40_000 * case.effort)
    # Without an intercept, only contrasts between rows are identified.
    contrast = np.ones(n_rows) if likelihood.has_intercept else (-1.0) ** np.arange(n_rows)
    for eta in (-1.0, 0.3, 1.5):
        outcome, fitted = case.simulate(n_rows, rng, eta * contrast)
        names = ["eta", *["sigma"] * likelihood.has_noise, *fitted.parameters]
        for name in names:
            z = _compute_z_score(_compute_score(likelihood, outcome, fitted, name, contrast))
            require(
                abs(z) < MAX_Z,
                f"log_density() and simulate() disagree about {name}: simulated data favour a "
                f"{'larger' if z > 0 else 'smaller'} value (z = {z:.1f}). The density needs every "
                "term that depends on it.",
            )


def check_augmentation(case: LikelihoodCase) -> None:
    """Fisher's identity: the complete-data score's expectation is the observed-data score."""
    likelihood, rng = case.likelihood, case.make_rng()
    for shift in (0.0, -1.0, 1.0) if likelihood.augments else ():
        outcome, fitted = case.simulate(round(40_000 * case.effort), rng)
        fitted = attrs.evolve(fitted, eta=fitted.eta + shift)
        response, weights = likelihood.augment(outcome, fitted, rng)
        score = _compute_score(likelihood, outcome, fitted)
        difference = weights * (response - fitted.eta) / fitted.sigma**2 - score
        z = max(
            abs(_compute_z_score(difference * sign))
            for sign in (1, np.sign(score), np.sign(fitted.eta))
        )
        require(
            z < MAX_Z or np.abs(difference).max() < 1e-5,
            f"augment() and log_density() disagree (z = {z:.1f}): the mean of ω(z − η)/σ² must be "
            "the gradient of the log density in η. Look at the latent variables' conditional.",
        )


def check_parameters(case: LikelihoodCase) -> None:
    """Geweke's joint-distribution test of only ``initial`` and ``update``."""
    likelihood = case.likelihood
    if not case.simulate(10, case.make_rng())[1].parameters:
        return

    def simulate_trajectory(rng: Generator) -> Iterator[Statistics]:
        outcome, fitted = case.simulate(10, rng)
        while True:
            yield dict(fitted.parameters)
            fitted = attrs.evolve(fitted, parameters=likelihood.update(outcome, fitted, rng))
            outcome = likelihood.simulate_outcome(outcome, fitted, rng)

    failures = find_nonstationary_statistics(
        simulate_trajectory, round(100 * case.effort), 15, case.make_rng()
    )
    require(
        not failures, f"update() does not preserve the prior of initial(): {'; '.join(failures)}."
    )


def check_projection(case: LikelihoodCase) -> None:
    likelihood = case.likelihood
    outcome, reference = case.simulate(50, case.make_rng())
    divergence = partial(likelihood.divergence, outcome, reference)
    eta = reference.eta + case.make_rng().normal(0, 0.5, 50)
    perturbed = divergence(eta) if likelihood.independent_rows else divergence(eta).sum()
    require(
        np.allclose(divergence(reference.eta), 0) and np.all(perturbed > 0),
        "divergence() must be zero at the reference's eta, and positive elsewhere.",
    )
    response, weights = likelihood.newton(outcome, reference, eta)
    gradient = _compute_numerical_gradient(likelihood, divergence, eta)
    require(
        np.allclose(
            weights * (eta - response) / reference.sigma**2, gradient, rtol=1e-3, atol=1e-6
        ),
        "newton() and divergence() disagree: w(η − z)/σ² must be the divergence's gradient in η.",
    )


def check_fit(case: LikelihoodCase) -> None:
    rng = case.make_rng()
    X = rng.standard_normal((200, 5))
    outcome, _ = case.simulate(200, rng, 1.5 * X[:, 0])
    design = Design(X, outcome, Variables.from_columns(make_default_names(5)))
    sampling = Sampling(draws=100, burnin=100, chains=2, n_jobs=1, random_state=case.seed)
    with warnings.catch_warnings(action="ignore", category=VsuspWarning):
        result = fit_design(design, Model(SpikeSlab(), case.likelihood), sampling)
    means = result.coefficients
    require(
        np.isfinite(means).all() and means[0] > np.abs(means[1:]).max(),
        f"for coefficients (1.5, 0, …, 0) its posterior means are {means.round(3)}. "
        "Look at prepare() and units().",
    )
    scores = case.likelihood.scores(outcome, result.predict(interval=None).mean)
    require(
        scores and np.isfinite(list(scores.values())).all(),
        f"scores() of the fit's own predictions are {scores}.",
    )


def _make_offset_template(n_rows: int) -> Outcome:
    return attrs.evolve(make_placeholder_outcome(n_rows), offset=0.3 * np.cos(np.arange(n_rows)))


def _compute_score(
    likelihood: Likelihood,
    outcome: Outcome,
    fitted: Fitted,
    name: str = "eta",
    direction: Any = 1.0,
) -> Floats:
    """Compute each row's score by central differences: along η, or in log of parameter ``name``."""

    def evaluate_at(step: float) -> Floats:
        changes: dict[str, Any]
        if name == "eta":
            changes = {"eta": fitted.eta + step * direction}
        elif name == "sigma":
            changes = {"sigma": fitted.sigma * (1 + step)}
        else:
            changes = {
                "parameters": {**fitted.parameters, name: fitted.parameters[name] * (1 + step)}
            }
        return likelihood.log_density(outcome, attrs.evolve(fitted, **changes))

    return (evaluate_at(1e-5) - evaluate_at(-1e-5)) / 2e-5


def _compute_log_density(
    likelihood: Likelihood, outcome: Outcome, fitted: Fitted, eta: Floats
) -> Floats:
    return likelihood.log_density(outcome, attrs.evolve(fitted, eta=eta))


def _compute_numerical_gradient(
    likelihood: Likelihood, terms: Callable[[Floats], Floats], eta: Floats
) -> Floats:
    """Compute the gradient of ``terms(eta).sum()`` by central differences."""
    if likelihood.independent_rows:
        return (terms(eta + 1e-5) - terms(eta - 1e-5)) / 2e-5
    steps = 1e-5 * np.eye(len(eta))
    return np.array([np.sum(terms(eta + step) - terms(eta - step)) for step in steps]) / 2e-5


def _compute_z_score(values: Floats) -> float:
    return float(values.mean() / (values.std() + 1e-12) * np.sqrt(len(values)))
