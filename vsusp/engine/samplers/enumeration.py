"""The exact spike-and-slab posterior for a fixed slab, by enumeration of all models."""

from functools import partial
from typing import ClassVar

import numpy as np

from vsusp.arrays import Bools, Floats, Ints
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.regression.regression import Regression
from vsusp.engine.samplers.base import Sampler, StepwiseSession, SweepSession
from vsusp.engine.samplers.conjugate import ConjugateRegression
from vsusp.engine.state.batch import Batch
from vsusp.engine.state.chain import Chain, ChainState
from vsusp.priors import Inclusion

MAX_TERMS = 20
MAX_FLOPS = 1e9
"""Factors with many levels can make even a few terms slower to enumerate than to sample."""
MAX_BLOCK_ELEMENTS = 2**16


class EnumerationSampler(Sampler):
    """Exact model and inclusion probabilities, and independent posterior draws."""

    name: ClassVar[str] = "exact"
    is_independent: ClassVar[bool] = True
    requirements: ClassVar[str] = (
        "a Gaussian outcome with no component, and fixed variances or a fixed slab on few variables"
    )

    @staticmethod
    def is_applicable(problem: StandardizedProblem) -> bool:
        prior, sizes = problem.two_group_prior, problem.prior_problem.sizes
        return (
            prior is not None
            and problem.has_exact_zeros
            and prior.fixed_slab is not None
            and not prior.learns_global
            and problem.is_conjugate
            and len(sizes) <= MAX_TERMS
            and _count_flops(np.sort(sizes)[::-1]) <= MAX_FLOPS
        )

    def choose_batch_length(self, state: ChainState) -> int:
        return 1000

    def compute_exact_probabilities(self, regression: Regression) -> tuple[Floats, Floats]:
        if "models" not in regression.cache:
            log_posterior = self._compute_log_marginals(regression) + _compute_log_priors(
                self.problem.inclusion
            )
            weights = np.exp(log_posterior - log_posterior.max())
            weights /= weights.sum()
            terms = range(self.problem.n_terms)
            inclusion = np.minimum([weights.reshape(-1, 2, 2**j)[:, 1].sum() for j in terms], 1.0)
            regression.cache.update(cumulative=np.cumsum(weights), models=(inclusion, weights))
        return regression.cache["models"]

    def start_session(self, chain: Chain, n_sweeps: int, reversible: bool = False) -> SweepSession:
        return StepwiseSession(chain.state, partial(self._run_sweeps, chain))

    def _run_sweeps(
        self, chain: Chain, state: ChainState, regression: Regression, keep: Bools
    ) -> tuple[ChainState, Batch]:
        problem, n_draws, (slab, variance) = self.problem, len(keep), self._slab
        self.compute_exact_probabilities(regression)
        cumulative = regression.cache["cumulative"]
        conjugate = ConjugateRegression.from_regression(problem, regression)
        models = np.searchsorted(cumulative, chain.rng.random(n_draws) * cumulative[-1])
        included = models[:, None] >> np.arange(problem.n_terms) & 1
        beta, sigma2 = np.empty((n_draws, problem.n_columns + 1)), np.empty(n_draws)
        for model in np.unique(models):
            draws = np.flatnonzero(models == model)
            conditional = conjugate.condition_on(variance * included[draws[0]])
            beta[draws], sigma2[draws] = conditional.draw(len(draws), chain.rng)
        chain.n_sweeps += n_draws
        batch = Batch.from_dense(problem, state, beta, sigma2, slab * included)
        return batch.get_state(n_draws - 1, state, problem), batch.take(np.flatnonzero(keep))

    @property
    def _slab(self) -> tuple[float, float]:
        """An included term's λ², and its variance."""
        prior = self.problem.two_group_prior
        assert prior is not None and prior.fixed_slab is not None
        return prior.fixed_slab, prior.fixed_slab * prior.draw_global(np.random.default_rng(0))

    def _compute_log_marginals(self, regression: Regression) -> Floats:
        """Each model's log marginal likelihood. Bit i of the index is the indicator of term i."""
        conjugate = ConjugateRegression.from_regression(self.problem, regression)
        sizes = self.problem.prior_problem.sizes
        # The term at depth k is eliminated from 2^k matrices, so the widest terms go first.
        order = np.argsort(-sizes, kind="stable")
        columns = np.argsort(np.repeat(np.argsort(order), sizes), kind="stable")
        augmented = np.column_stack([conjugate.X[:, columns] * np.sqrt(self._slab[1]), conjugate.y])
        log_determinant, quadratic_form = _enumerate_subtree(
            (augmented.T @ augmented)[:, :, None], np.zeros(1), sizes[order]
        )
        values = conjugate.compute_log_marginal(log_determinant, np.maximum(quadratic_form, 0))
        last = len(sizes) - 1
        return values.reshape([2] * len(sizes)).transpose(last - np.argsort(order)[::-1]).ravel()


def _enumerate_subtree(
    products: Floats, log_determinant: Floats, sizes: Ints
) -> tuple[Floats, Floats]:
    """log|M| and y'M⁻¹y, for M = I + ZZ' over the columns of every completion of partial models.

    Args:
        products: For each partial model, on the last axis, the inner products under M⁻¹ of the
            undecided columns and, last, the response.
        log_determinant: Each partial model's log|M|.
        sizes: The number of columns of each undecided term.

    Returns:
        Two arrays with axes (indicators of the undecided terms, partial model).
    """
    n_models = len(log_determinant)
    if not len(sizes):
        return log_determinant[None], products[0]
    if products.size > MAX_BLOCK_ELEMENTS and n_models > 1:
        halves = np.s_[: n_models // 2], np.s_[n_models // 2 :]
        parts = [
            _enumerate_subtree(products[:, :, half], log_determinant[half], sizes)
            for half in halves
        ]
        return np.hstack([part[0] for part in parts]), np.hstack([part[1] for part in parts])
    with_term, new_log_determinant = products, log_determinant
    for _ in range(sizes[0]):  # one Sherman-Morrison update per column
        pivot, row = 1 + np.maximum(with_term[0, 0], 0), with_term[0, 1:]
        with_term = with_term[1:, 1:] - row[:, None] * (row / pivot)
        new_log_determinant = new_log_determinant + np.log(pivot)
    children = np.concatenate([products[sizes[0] :, sizes[0] :], with_term], axis=2)
    results = _enumerate_subtree(
        children, np.concatenate([log_determinant, new_log_determinant]), sizes[1:]
    )
    return results[0].reshape(-1, n_models), results[1].reshape(-1, n_models)


def _count_flops(sizes: Ints) -> float:
    undecided = np.cumsum(sizes[::-1], dtype=float)[::-1] + 1
    return float(np.sum(2.0 ** np.arange(len(sizes)) * sizes * undecided**2))


def _compute_log_priors(inclusion: Inclusion) -> Floats:
    """The log prior of each model, up to a constant."""
    log_prior, n_included = np.zeros(1), np.zeros(1, np.int64)
    by_count = inclusion.log_odds_by_count()
    for probability, is_shared in zip(inclusion.fixed, inclusion.shared, strict=True):
        log_odds = (
            by_count[n_included] if is_shared else np.log(probability) - np.log1p(-probability)
        )
        log_prior = np.concatenate([log_prior, log_prior + log_odds])
        n_included = np.concatenate([n_included, n_included + is_shared])
    return log_prior
