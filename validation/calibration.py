"""Simulation-based calibration (Talts and others 2018) of whole fits, with burn-in and adaptation.

Draw parameters from the prior, simulate a response, and fit it. If the sampler is correct, the
rank of each true value among the posterior draws is uniform.
"""

import zlib
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np
from numpy.random import Generator
from scipy import stats

from validation.result_tables import Row, Tables, estimate_mean
from validation.settings import Settings
from vsusp import Fit
from vsusp.arrays import Floats
from vsusp.data.columns.outcome import Outcome
from vsusp.data.columns.variables import Variables
from vsusp.data.design.design import Design
from vsusp.engine.state.chain import ChainState
from vsusp.likelihoods import Fitted, Likelihood, Units
from vsusp.likelihoods.tools.placeholders import make_placeholder_outcome, resolve_likelihood
from vsusp.model.model import Model, NoisePrior, Sampling
from vsusp.priors import Prior
from vsusp.priors.spike_slab import DEFAULT_PRIOR
from vsusp.registry import get_plugin_options, resolve_plugin
from vsusp.results.fit.predictor import EncodedRows, compute_eta_draws
from vsusp.testing.stepper import Stepper

PRIORS = (
    "spike_slab",
    "ssvs",
    "horseshoe",
    "horseshoe_plus",
    "regularized_horseshoe",
    "r2d2",
    "dirichlet_laplace",
    "lasso",
    "ridge",
)
LIKELIHOODS = ("student_t", "logistic", "negative_binomial", "survival")
DEFAULT = "default"
"""Label of the default prior: the spike-and-slab with a background component."""
DEFAULT_PRIOR_LIKELIHOODS = ("gaussian", "robust", "logistic", "poisson", "cox", "ordinal")
SHAPES = {"tall": (40, 8), "wide": (20, 40)}
DRAWS, THIN, BURNIN = 19, 20, 150
MAX_COUNT = 10_000
FAMILYWISE_ALPHA = 0.01
"""Family-wise type I error rate, Bonferroni-divided over the cells and test quantities."""

Misspecification = Callable[[Design, Model], tuple[Design, Model]]


@attrs.frozen
class Cell:
    """A model, a design shape and, for a negative control, a key of `MISSPECIFICATIONS`."""

    prior: str
    likelihood: str
    shape: str
    mistake: str | None = None

    @property
    def replicates(self) -> int:
        """The number of simulated data sets, which is larger for cheap fits."""
        return 500 if self.likelihood == "gaussian" and self.resolved_prior.sparse else 120

    @property
    def resolved_prior(self) -> Prior:
        return resolve_plugin("prior", DEFAULT_PRIOR if self.prior == DEFAULT else self.prior)


def triple_global_scale(design: Design, model: Model) -> tuple[Design, Model]:
    prior: Any = model.prior
    return design, attrs.evolve(
        model, prior=attrs.evolve(prior, global_scale=3 * prior.global_scale)
    )


def double_weights(design: Design, model: Model) -> tuple[Design, Model]:
    outcome = attrs.evolve(design.outcome, weights=2 * design.outcome.weights)
    return design.replace(outcome=outcome), model


MISSPECIFICATIONS: dict[str | None, Misspecification] = {
    None: lambda design, model: (design, model),
    "global scale tripled": triple_global_scale,
    "rows counted twice": double_weights,
}


def generate_cells() -> Iterator[Cell]:
    for prior in PRIORS:
        yield from (Cell(prior, "gaussian", shape) for shape in SHAPES)
    for likelihood in LIKELIHOODS:
        yield Cell("spike_slab", likelihood, "wide")
        yield Cell("horseshoe", likelihood, "tall")
    yield from (
        Cell(DEFAULT, family, shape) for family in DEFAULT_PRIOR_LIKELIHOODS for shape in SHAPES
    )
    yield Cell("horseshoe", "gaussian", "wide", "global scale tripled")
    yield Cell("horseshoe", "logistic", "tall", "rows counted twice")


def fix_likelihood_units(likelihood: Likelihood) -> Likelihood:
    """Copy ``likelihood`` with a prior location and scale that do not depend on y."""

    def units(self: Likelihood, outcome: Outcome) -> Units:
        return attrs.evolve(likelihood.units(outcome), center=0.0, information=0.5)

    cls = type(type(likelihood).__name__, (type(likelihood),), {"units": units})
    return cls(**get_plugin_options(likelihood))


class Simulator:
    """A fixed design, and a model whose defaults are resolved before any response is drawn."""

    def __init__(self, cell: Cell, rng: Generator) -> None:
        n, p = SHAPES[cell.shape]
        X = 0.8 * rng.standard_normal((n, p)) + 0.6 * rng.standard_normal((n, 1))
        X[:, 1] = 0.95 * X[:, 0] + 0.3 * rng.standard_normal(n)
        placeholder = make_placeholder_outcome(n)
        base_likelihood = resolve_likelihood(cell.likelihood, placeholder)
        likelihood = fix_likelihood_units(base_likelihood)
        parameters = base_likelihood.initial(placeholder, np.random.default_rng(0))
        outcome = likelihood.simulate_outcome(
            placeholder, Fitted(np.zeros(n), 1.0, parameters), rng
        )
        variables = Variables.from_columns([f"x{j + 1}" for j in range(p)])
        self.design = Design(X - X.mean(axis=0), outcome, variables)
        proper_model = Model(
            cell.resolved_prior, likelihood, NoisePrior(3, 2), standardize=False, unshrunk_sd=1.0
        )
        self.stepper = Stepper(self.design, proper_model, "auto", rng)
        self.model = self.stepper.problem.model
        if cell.likelihood == "gaussian":
            # In a location family the default, flat intercept is calibrated at every true value.
            self.model = attrs.evolve(self.model, unshrunk_sd=None)

    def draw_replicate(self, rng: Generator) -> tuple[ChainState, Design]:
        """Draw parameters and data. Rejection based on y alone leaves the posterior unchanged."""
        likelihood = self.model.likelihood
        while True:
            truth = self.stepper.draw_from_prior(rng).state
            fitted = self.stepper.compute_fitted(truth)
            outcome = likelihood.simulate_outcome(self.design.outcome, fitted, rng)
            exceeds_max_count = likelihood.ratio == "rate ratio" and outcome.y.max() > MAX_COUNT
            if np.ptp(outcome.y, axis=0).all() and not exceeds_max_count:
                return truth, self.design.replace(outcome=outcome)


def compute_test_quantities(
    truth: ChainState, true_eta: Floats, fit: Fit, design: Design
) -> dict[str, Floats]:
    """Return each test quantity's true value (index 0), followed by its posterior draws."""

    def prepend_truth(true_value: Any, draws: Any) -> Floats:
        return np.concatenate([[true_value], draws[0]])

    posterior, likelihood = fit.posterior, fit.likelihood
    beta = prepend_truth(truth.beta[:-1], fit.draws.by_chain())
    intercept = prepend_truth(truth.beta[-1], posterior.intercept)
    sigma = np.sqrt(prepend_truth(truth.sigma2, posterior.sigma2))
    parameters = {
        k: prepend_truth(truth.parameters[k], v) for k, v in posterior.likelihood_draws.items()
    }
    fitted = Fitted(
        np.vstack([true_eta, compute_eta_draws(fit, EncodedRows.from_design(design))]),
        sigma[:, None],
        {name: values.reshape(len(beta), -1) for name, values in parameters.items()},
    )
    values = {
        "coefficients": beta,
        "β1": beta[:, 0],
        "β1 − β2": beta[:, 0] - beta[:, 1],
        "Σ|β|": np.abs(beta).sum(axis=1),
        "median |β|": np.median(np.abs(beta), axis=1),
        "log likelihood": likelihood.log_density(design.outcome, fitted).sum(axis=1),
        **{name: values.reshape(len(beta), -1)[:, 0] for name, values in parameters.items()},
    }
    if likelihood.has_intercept:
        values["intercept"] = intercept
    for label, component in posterior.components.items():
        values[label] = prepend_truth(np.sqrt(truth.sigma2 * truth.ratios[label]), component.sd)
    if likelihood.has_noise:
        values["σ"] = sigma
    if np.ptp(posterior.prior_draws.get("tau2", 0)):
        values["τ"] = prepend_truth(truth.prior_state.tau2, posterior.prior_draws["tau2"])
    return values


def compute_randomized_rank(values: Floats, rng: Generator) -> Floats:
    """Return the rank of ``values[0]`` along axis 0, scaled to (0, 1), with random tie-breaking."""
    lower_count, tie_count = (values < values[0]).sum(axis=0), (values == values[0]).sum(axis=0)
    return (lower_count + tie_count * rng.random(values.shape[1:])) / len(values)


def compute_uniformity_p_value(ranks: Floats) -> float:
    """P-value of Neyman's smooth test of order 2: linear (bias) and quadratic (dispersion)."""
    centered = 2 * ranks - 1
    polynomials = np.sqrt(3) * centered, np.sqrt(5) * (3 * centered**2 - 1) / 2
    return float(
        stats.chi2(2).sf(len(ranks) * sum(polynomial.mean() ** 2 for polynomial in polynomials))
    )


def calibrate_cell(cell: Cell, settings: Settings) -> Row:
    """Return the interval coverage, and the least uniform test quantity with its rank histogram."""
    rng = np.random.default_rng(zlib.crc32(repr(attrs.astuple(cell)).encode()))
    simulator, replicates = Simulator(cell, rng), settings.get_replicate_count(cell.replicates)
    sampling = Sampling(
        draws=DRAWS, thin=THIN, burnin=BURNIN, chains=1, n_jobs=1, progress=False, random_state=rng
    )
    ranks: dict[str, list[Floats]] = {}
    for _ in range(replicates):
        truth, design = simulator.draw_replicate(rng)
        fit = Fit.sample(*MISSPECIFICATIONS[cell.mistake](design, simulator.model), sampling)
        eta = simulator.stepper.compute_fitted(truth).eta
        for name, values in compute_test_quantities(truth, eta, fit, design).items():
            ranks.setdefault(name, []).append(compute_randomized_rank(values, rng))
    rank_deviations = np.abs(np.array(ranks.pop("coefficients")) - 0.5)
    p_values = {
        name: compute_uniformity_p_value(np.array(samples)) for name, samples in ranks.items()
    }
    worst_quantity = min(p_values, key=p_values.__getitem__)
    return {
        **attrs.asdict(cell),
        "sampler": fit.metadata["sampler"],
        "data_sets": replicates,
        **estimate_mean("cover50", (rank_deviations < 0.25).mean(axis=1)),
        **estimate_mean("cover90", (rank_deviations < 0.45).mean(axis=1)),
        "worst": worst_quantity,
        "p": min(1.0, len(p_values) * p_values[worst_quantity]),
        "ranks": np.histogram(ranks[worst_quantity], 10, (0, 1))[0].tolist(),
    }


def run_study(settings: Settings) -> Tables:
    """Return the tables ``cells`` and ``planted``; ``passes`` uses a Bonferroni threshold."""
    rows = settings.map(calibrate_cell, generate_cells(), settings)
    threshold = FAMILYWISE_ALPHA / sum(row["mistake"] is None for row in rows)
    rows = [row | {"passes": row["p"] > threshold} for row in rows]
    return {
        "cells": [row for row in rows if not row["mistake"]],
        "planted": [row for row in rows if row["mistake"]],
        "settings": [{"draws": DRAWS, "thin": THIN, "burnin": BURNIN, "limit": threshold}],
    }
