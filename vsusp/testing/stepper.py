"""MCMC transitions on a response that changes between them, for Geweke's test."""

from collections.abc import Callable
from typing import Literal

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.data.columns.outcome import Outcome
from vsusp.data.design.design import Design
from vsusp.engine.adaptation.burn_in import build_scheme
from vsusp.engine.adaptation.surrogate_fitting import build_initial_surrogate
from vsusp.engine.moves import Move
from vsusp.engine.problem.plugin_checks import validate_state
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.regression.predictor import LinearPredictor
from vsusp.engine.run.workers import guard_sampling
from vsusp.engine.samplers import choose_sampler
from vsusp.engine.schemes import Scheme
from vsusp.engine.state.chain import Chain, ChainState
from vsusp.engine.state.neighbors import NeighborGraph
from vsusp.engine.state.surrogate import compute_derivatives, repeat_as_draws
from vsusp.engine.state.tuning import Tuning
from vsusp.likelihoods import Fitted
from vsusp.model.model import Model

SchemeName = Literal["stand-in", "damped", "latent"]
Step = Callable[[Scheme, Chain, int], None]
"""Advances a chain by a number of sweeps."""


def run_full_step(scheme: Scheme, chain: Chain, sweeps: int) -> None:
    scheme.advance_chain(chain, np.zeros(sweeps, bool))


def run_sweeps_only(scheme: Scheme, chain: Chain, sweeps: int) -> None:
    """Run the sweeps without the moves, ending at a stored draw so that draws are tested too."""
    batch = scheme.update_block(chain, np.ones(sweeps, bool), False)
    chain.state = batch.get_state(int(chain.rng.integers(sweeps)), chain.state, scheme.problem)
    chain.n_blocks += 1


def make_move_step(move: type[Move]) -> Step:
    def step(scheme: Scheme, chain: Chain, sweeps: int) -> None:
        for _ in range(sweeps):
            chain.state = move(scheme.problem, scheme.predictor)(chain.state, chain.rng)

    return step


class Stepper:
    """A sampler whose standardisation, resolved prior and tuning are fixed by ``design``.

    The model must be proper, so it needs ``unshrunk_sd``. The tuning exercises every kind of
    update: active and inactive terms, reduced update rates for half of them, swaps for all,
    multiple-flip moves for some, and components that are randomly collapsed or uncollapsed.
    """

    def __init__(
        self, design: Design, model: Model, sampler: str, rng: Generator, via: SchemeName = "damped"
    ) -> None:
        self.problem = problem = StandardizedProblem.from_design(design, model, condensed=False)
        self.sampler_type = choose_sampler(problem, sampler)
        draws = [problem.prior.draw(problem.prior_problem, rng).local for _ in range(50)]
        threshold = max(float(np.quantile(draws, 0.6)), 1e-12)
        is_single = problem.prior_problem.sizes == 1
        single_columns, n_terms = problem.first_column[is_single], problem.n_terms
        rates = np.resize([1.0, 0.3, 0.6], n_terms)
        self.tuning = Tuning(
            threshold=threshold,
            wide_range=(threshold / 3, 100 * threshold),
            visit_rates=np.where(is_single | problem.has_exact_zeros, rates, 1.0),
            visit_periods=np.resize([1, 1, 1, 2, 1, 1], n_terms),
            refactoring_period=1 + problem.has_exact_zeros,
            visits_per_sweep=0.6 * n_terms,
            neighbors=NeighborGraph().with_hubs(single_columns, problem),
            flip_sets=[single_columns[:2], single_columns[[0, 1, -2, -1]]],
            uses_latent=via == "latent",
        )
        columns = problem.columns.optimize_layout(problem.has_exact_zeros)
        if not problem.likelihood.conjugate:
            chain = Chain.initialize(problem, rng)
            self._parameters = chain.state.parameters
            surrogate = build_initial_surrogate(problem, chain)
            surrogate = attrs.evolve(surrogate, damping=2.5 if via == "damped" else 1.0)
            self.tuning = attrs.evolve(self.tuning, surrogate=surrogate)
        first_sampler = self.sampler_type(problem, self.tuning)
        self.predictor = build_scheme(first_sampler, LinearPredictor(columns)).predictor

    def draw_from_prior(self, rng: Generator) -> Chain:
        """Start a chain at an exact draw from the prior."""
        problem = self.problem
        noise = self.problem.model.noise
        chain = Chain.initialize(self.problem, rng)
        prior_state = validate_state(
            problem, problem.prior.draw(problem.prior_problem, rng), "draw"
        )
        has_noise = problem.likelihood.has_noise
        sigma2 = noise.scale / rng.standard_gamma(noise.shape) if has_noise else 1.0
        variances = np.zeros(problem.n_columns + 1)
        variances[problem.shrunk] = np.repeat(prior_state.variances(), problem.prior_problem.sizes)
        proper = problem.unshrunk[: problem.n_unshrunk]
        variances[proper] = 1 / problem.unshrunk_precisions[: len(proper)]
        beta = np.sqrt(sigma2 * variances) * rng.standard_normal(len(variances))
        ratios, effects = {}, {}
        for label, rotated in self.predictor.component_designs.items():
            ratios[label] = rotated.draw_ratio(rng)
            if ratios[label]:
                effects[label] = np.sqrt(sigma2 * ratios[label]) * rng.standard_normal(rotated.rank)
        chain.state = ChainState(prior_state, beta, sigma2, chain.state.parameters, ratios, effects)
        return chain

    def compute_fitted(self, state: ChainState) -> Fitted:
        """Compute the response's distribution at ``state``, and verify its cached η."""
        eta = self.predictor.compute_eta(state.replace_parameters())
        if state.eta is not None:
            assert np.allclose(eta, state.eta, atol=1e-6 * np.abs(eta).max()), "cached η is stale"
        return self.problem.to_fitted(eta, state.sigma2, state.parameters)

    def step(self, chain: Chain, outcome: Outcome, sweeps: int, step: Step = run_full_step) -> None:
        """Advance ``chain`` given ``outcome``, whose weights must equal the original design's."""
        problem = self.problem.with_outcome(outcome)
        tuning = attrs.evolve(self.tuning, allows_gram=chain.rng.random() < 0.5)
        with guard_sampling(chain):
            if (surrogate := tuning.surrogate) is not None:
                parameters = repeat_as_draws(self._parameters)
                gradient = compute_derivatives(
                    problem, surrogate.eta[None], np.ones(1), parameters
                )[0][0]
                # Clip the gradient: the surrogate is inaccurate far from its expansion point.
                limit = 3 * surrogate.metric.root_weights
                uncollapsed = tuple(
                    x for x in self.predictor.component_designs if chain.rng.random() < 0.6
                )
                corrections = {
                    label: np.linspace(0, 2, len(rotated.prior.cumulative))
                    for label, rotated in self.predictor.component_designs.items()
                }
                gradient = gradient.clip(-limit, limit)
                surrogate = attrs.evolve(
                    surrogate,
                    gradient=gradient,
                    uncollapsed_components=uncollapsed,
                    ratio_prior_corrections=corrections,
                )
            sampler = self.sampler_type(problem, attrs.evolve(tuning, surrogate=surrogate))
            step(build_scheme(sampler, self.predictor), chain, sweeps)
