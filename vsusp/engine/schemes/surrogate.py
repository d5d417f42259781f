"""Multiple-proposal MCMC on a quadratic surrogate of the log likelihood, with importance weights.

Reversible sweeps on the surrogate generate a path that holds the current state at a uniformly
random index. Given the path, that index has probability proportional to likelihood / surrogate, so
resampling by these weights leaves the exact posterior invariant. The likelihood is evaluated for
the whole path at once.

Two auxiliary variables, drawn before each path, localise the surrogate at the current state. Their
densities enter the weights (after Titsias and Papaspiliopoulos 2018).

- With damping c > 1, u ~ N(t + σ²g/c, σ²/(c − 1)), where t is the state's fitted values and g is
  the gradient of the log weight. Given u, the regression has c times the precision: shorter steps.
- With a noise scale, the surrogate's exponent of 1/σ is drawn around the value that matches the
  likelihood's gradient in log σ. With heavy tails it would otherwise understate σ's variance.
"""

from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.arrays import Bools, Floats, Ints
from vsusp.engine.regression import ratio_correction
from vsusp.engine.regression.predictor import LinearPredictor
from vsusp.engine.regression.regression import Regression
from vsusp.engine.regression.rotated_design import RotatedDesign
from vsusp.engine.samplers import Sampler
from vsusp.engine.schemes.base import Scheme
from vsusp.engine.state.batch import Batch
from vsusp.engine.state.chain import Chain, ChainState
from vsusp.engine.state.surrogate import DIFFERENCE_STEP, compute_derivatives, sum_moments

MAX_PATH_LENGTH = 64
SHORT_PATH_LENGTH = 16
UNCOLLAPSED_PATH_LENGTH = 8
DAMPED_PATH_LENGTH = 4
MIN_PATH_POINTS = 8
"""The likelihood is evaluated at this many sweeps of a path, or at as many as are retained."""
MAX_PATH_ELEMENTS = 2**21
"""Limits path length × rows, down to a length of 16."""
CPU_CACHE_ELEMENTS = 2**15
TARGET_ACCEPTANCE = 0.35
"""Burn-in adapts the damping to this Metropolis acceptance rate of the path's points."""
UNCOLLAPSED_TARGET_ACCEPTANCE = 0.15
"""Lower, as damping also stops uncollapsed effects from adjusting when a variable enters."""
PROPOSAL_DF = 6
ERROR_PREFIX, CORRECTION_PREFIX = "surrogate_error.", "ratio_correction."


class PathPoints(NamedTuple):
    """Draws with their η and their residuals in the rotated rows."""

    batch: Batch
    eta: Floats
    residuals: Floats


class SurrogateScheme(Scheme):
    name = "stand-in"

    def __init__(self, sampler: Sampler, predictor: LinearPredictor) -> None:
        assert sampler.tuning.surrogate is not None
        self.surrogate, problem = sampler.tuning.surrogate, sampler.problem
        self.coordinates = problem.coordinates
        predictor = predictor.with_metric(
            self.surrogate.metric, problem, self.surrogate.uncollapsed_components
        )
        super().__init__(sampler, predictor)

    @property
    def is_rao_blackwellized(self) -> bool:
        return False

    def compute_response(self, rotated: RotatedDesign) -> tuple[Floats, float]:
        surrogate, metric = self.surrogate, rotated.metric
        return metric.apply(surrogate.eta) + metric.transform_gradient(
            surrogate.gradient
        ), surrogate.effective_rows

    def get_ratio_correction(self, rotated: RotatedDesign) -> Floats | None:
        return self.surrogate.ratio_prior_corrections.get(rotated.label or "")

    def get_block_length(self, state: ChainState) -> int:
        if self.surrogate.damping > 1:
            return DAMPED_PATH_LENGTH
        max_length = int(np.clip(MAX_PATH_ELEMENTS // len(self.surrogate.eta), 16, MAX_PATH_LENGTH))
        if any(move.needs_short_blocks for move in self.moves):
            max_length = SHORT_PATH_LENGTH
        if self.predictor.uncollapsed_components:
            max_length = UNCOLLAPSED_PATH_LENGTH
        if not self.surrogate.updates_all_parameters(state.parameters):
            max_length = DAMPED_PATH_LENGTH
        return max(min(super().get_block_length(state), max_length), DAMPED_PATH_LENGTH)

    def update_block(self, chain: Chain, keep: Bools, is_burn_in: bool) -> Batch:
        problem, rng = self.problem, chain.rng
        chain.state = start = self._draw_intercept(chain.state, rng)
        damping = chain.damping if is_burn_in else self.surrogate.damping
        regression = conditional = self.build_regression(start, chain.n_blocks)
        current = self._build_points(self.to_batch(start), regression, start.eta)
        if problem.likelihood.has_noise:
            power_sd = np.sqrt(self.surrogate.effective_rows_variance)
            noise_power = float(
                rng.normal(self._match_noise_power(current, regression)[0], power_sd)
            )
            conditional = conditional.with_noise_power(
                regression.noise_power + noise_power - self.surrogate.effective_rows
            )
        if damping > 1:
            auxiliary, conditional = self._draw_damping_variable(conditional, current, damping, rng)

        # With an exponent of 1/σ below 2 the surrogate is unusable, so the state is retained.
        sweep_count = (
            0 if problem.likelihood.has_noise and not conditional.noise_power >= 2 else len(keep)
        )
        stride = max(1, sweep_count // max(int(keep.sum()), MIN_PATH_POINTS))
        path_length = sweep_count // stride
        backward_count = int(rng.integers(path_length + 1))
        session = self.sampler.start_session(chain, path_length * stride, reversible=True)
        for count in filter(None, (backward_count, path_length - backward_count)):
            session.restart()
            session.run_sweeps(conditional, np.arange(1, count * stride + 1) % stride == 0)
        z_scores = self._standardize_effects(start, conditional, rng)
        proposals = (
            [self.draw_batch_effects(session.get_draws(), conditional, chain, z_scores)]
            if path_length
            else []
        )
        path = self._build_points(Batch.concatenate([current.batch, *proposals]), regression)
        path, log_weights = self._compute_log_weights(path, rng if damping == 1 else None)
        if problem.likelihood.has_noise:
            log_weights += self._compute_noise_log_weights(path, regression, noise_power)
        if (label := regression.rotated.label) is not None:
            ratios = path.batch.ratios[label]
            if is_burn_in and path_length:
                chain.accumulate(
                    **{
                        CORRECTION_PREFIX + label: ratio_correction.compute_sums(
                            ratios[1:], log_weights[1:]
                        )
                    }
                )
            if conditional.ratio_prior_correction is not None:
                log_weights -= ratio_correction.evaluate_correction(
                    conditional.ratio_prior_correction, regression.rotated.prior, ratios
                )
        if damping > 1:
            drift = self._compute_drift(path, regression, damping)
            deviation = auxiliary - regression.response + path.residuals - drift / 2
            log_weights += (damping - 1) * np.sum(deviation * drift, axis=1) / path.batch.sigma2
        log_weights = np.where(np.isfinite(log_weights), log_weights, -1e300)
        weights = np.exp(log_weights - log_weights.max())

        next_index = _draw_metropolized_gibbs(weights, rng)
        next_state = path.batch.get_state(next_index, start, problem)
        chain.state = attrs.evolve(next_state, eta=path.eta[next_index].copy())
        if is_burn_in and path_length:
            self._adapt_from_path(chain, path, log_weights, _resample_systematic(weights, 4, rng))
        order = np.r_[
            backward_count:0:-1, 0, backward_count + 1 : path_length + 1
        ]  # the first segment is reversed
        return path.batch.take(order[_resample_systematic(weights[order], int(keep.sum()), rng)])

    def run_uncorrected_sweeps(self, chain: Chain, sweep_count: int) -> Batch:
        """Run sweeps on the surrogate without importance weights. Valid only during burn-in."""
        batch = self.run_sweeps(chain, np.ones(sweep_count, bool))
        chain.state = chain.state.replace_parameters()
        chain.n_blocks += 1
        return batch

    def to_batch(self, state: ChainState) -> Batch:
        return attrs.evolve(
            Batch.from_state(self.problem, state), effects=self.repeat_effects(state, 1)
        )

    def _standardize_effects(
        self, start: ChainState, regression: Regression, rng: Generator
    ) -> Floats | None:
        """Return the z-scores of uncollapsed effects: fixed on a path, moved by `UpdateEffects`."""
        rotated = regression.rotated
        if rotated.label not in self.predictor.uncollapsed_components:
            return None
        if rotated.label not in start.effects:
            return rng.standard_normal(rotated.rank)
        mean, sd = regression.compute_effect_moments(start.replace_parameters())
        return (start.effects[rotated.label] - mean) / sd

    def _build_points(
        self, batch: Batch, regression: Regression, eta: Floats | None = None
    ) -> PathPoints:
        rotated, coefficients = regression.rotated, batch.to_dense_coefficients()
        residuals = regression.compute_residuals(*coefficients)
        if rotated.label is not None:
            residuals[:, : rotated.rank] -= batch.effects[rotated.label] * rotated.singular_values
        etas = self.predictor.compute_batch_eta(batch, coefficients) if eta is None else eta[None]
        return PathPoints(batch, etas, residuals)

    def _compute_log_weights(
        self, path: PathPoints, rng: Generator | None
    ) -> tuple[PathPoints, Floats]:
        """Return ``path`` and its log likelihood − log surrogate, excluding terms in σ alone.

        Given ``rng``, every draw but the first gets newly proposed likelihood parameters.
        """
        problem, (batch, eta, residuals) = self.problem, path
        log_weights = np.einsum("ij,ij->i", residuals, residuals) / (2 * batch.sigma2)
        if not problem.likelihood.has_intercept:
            log_weights -= self._compute_mean_shift(eta) ** 2 * self._weights.sum() / 2
        density = problem.likelihood.log_kernel
        if rng is not None and self.surrogate.proposal is not None:
            batch, log_ratio = self._propose_parameters(batch, eta, rng)
            log_weights, density = log_weights + log_ratio, problem.likelihood.log_density
        batch = attrs.evolve(batch, log_likelihood=self._sum_log_density(density, batch, eta))
        return path._replace(batch=batch), log_weights + batch.log_likelihood

    def _sum_log_density(
        self, density: Any, batch: Batch, eta: Floats, variance_factor: float = 1.0
    ) -> Floats:
        """Sum ``density`` over the rows for each draw, in blocks that fit the CPU cache."""
        totals, block_size = np.empty(len(eta)), max(1, CPU_CACHE_ELEMENTS // eta.shape[1])
        for span in (slice(start, start + block_size) for start in range(0, len(eta), block_size)):
            parameters = {name: values[span] for name, values in batch.parameters.items()}
            fitted = self.problem.to_fitted_draws(
                eta[span], variance_factor * batch.sigma2[span], parameters
            )
            totals[span] = density(self.problem.outcome, fitted).sum(axis=1)
        return totals

    def _match_noise_power(self, points: PathPoints, regression: Regression) -> Floats:
        """Return the exponent of 1/σ that matches the likelihood's gradient in log σ."""
        (batch, eta, residuals), density = points, self.problem.likelihood.log_kernel
        log_likelihood = batch.log_likelihood
        log_likelihood = (
            self._sum_log_density(density, batch, eta) if log_likelihood is None else log_likelihood
        )
        gradient = (
            self._sum_log_density(density, batch, eta, np.exp(2 * DIFFERENCE_STEP)) - log_likelihood
        ) / DIFFERENCE_STEP
        squares = np.einsum("ij,ij->i", residuals, residuals) + regression.discarded_squares
        return squares / batch.sigma2 - gradient

    def _compute_noise_log_weights(
        self, path: PathPoints, regression: Regression, noise_power: float
    ) -> Floats:
        sigma2 = path.batch.sigma2
        squared_error = (noise_power - self._match_noise_power(path, regression)) ** 2
        surrogate_term = -noise_power * np.log(sigma2) - regression.discarded_squares / sigma2
        return -(surrogate_term + squared_error / self.surrogate.effective_rows_variance) / 2

    def _propose_parameters(
        self, batch: Batch, eta: Floats, rng: Generator
    ) -> tuple[Batch, Floats]:
        """Propose Student-t likelihood parameters; return the batch and log(prior / proposal)."""
        proposal = self.surrogate.proposal
        assert proposal is not None
        means = (
            proposal.mean + eta @ proposal.sensitivity - self.surrogate.eta @ proposal.sensitivity
        )
        noise = rng.standard_t(PROPOSAL_DF, means.shape)
        current = self.coordinates.to_standard_normal(batch.parameters)[0]
        noise[0] = np.linalg.solve(proposal.covariance_root, current - means[0])
        coordinates = means + noise @ proposal.covariance_root.T
        log_ratio = (PROPOSAL_DF + 1) * np.log1p(noise**2 / PROPOSAL_DF) - coordinates**2
        return attrs.evolve(
            batch, parameters=self.coordinates.from_standard_normal(coordinates)
        ), log_ratio.sum(1) / 2

    def _draw_damping_variable(
        self, regression: Regression, current: PathPoints, damping: float, rng: Generator
    ) -> tuple[Floats, Regression]:
        """Draw the auxiliary variable u, and return it with the regression conditional on it."""
        deviation = (self._compute_drift(current, regression, damping) - current.residuals)[0]
        deviation += np.sqrt(current.batch.sigma2[0] / (damping - 1)) * rng.standard_normal(
            len(deviation)
        )
        fraction, power, scale = 1 - 1 / damping, regression.noise_power, regression.noise_scale
        if self.problem.likelihood.has_noise and power >= 2:
            power, scale = power + len(deviation), scale + fraction * (deviation @ deviation) / 2
        damped = Regression(
            regression.rotated, regression.response + fraction * deviation, power, scale, damping
        )
        return regression.response + deviation, damped

    def _compute_drift(self, points: PathPoints, regression: Regression, damping: float) -> Floats:
        """Return the Langevin drift σ²g/c in the rotated rows."""
        batch, rotated = points.batch, regression.rotated
        gradient = compute_derivatives(self.problem, points.eta, batch.sigma2, batch.parameters)[0]
        if not self.problem.likelihood.has_intercept:
            gradient = gradient - self._compute_mean_shift(points.eta)[:, None] * self._weights
        drift = (
            rotated.project_rows(rotated.metric.transform_gradient(gradient)) - points.residuals
        ) / damping
        # Truncate as in truncated MALA: an unbounded drift gives every proposal negligible weight.
        max_drift = 3 * np.sqrt(batch.sigma2[:, None] / (damping - 1))
        return np.fmin(np.fmax(drift, -max_drift), max_drift)

    def _draw_intercept(self, state: ChainState, rng: Generator) -> ChainState:
        """If the likelihood ignores the intercept, draw it to keep η near the expansion point."""
        if self.problem.likelihood.has_intercept:
            return state
        eta, beta = self.predictor.compute_eta(state), state.beta.copy()
        shift = rng.standard_normal() / np.sqrt(self._weights.sum()) - self._compute_mean_shift(eta)
        beta[-1] += shift
        return state.replace_parameters(beta=beta, eta=eta + shift)

    def _compute_mean_shift(self, eta: Floats) -> Any:
        return (eta @ self._weights - self.surrogate.eta @ self._weights) / self._weights.sum()

    @property
    def _weights(self) -> Floats:
        return self.surrogate.metric.root_weights**2

    def _adapt_from_path(
        self, chain: Chain, path: PathPoints, log_weights: Floats, resampled: Ints
    ) -> None:
        """Accumulate burn-in statistics, and adapt the damping by stochastic approximation."""
        parameters = {name: values[resampled] for name, values in path.batch.parameters.items()}
        chain.accumulate(
            **sum_moments(
                self.problem, path.eta[resampled], path.batch.sigma2[resampled], parameters
            )
        )
        for label, rotated in self.predictor.component_designs.items():
            chain.accumulate(
                **{
                    ERROR_PREFIX + label: rotated.compute_surrogate_error(
                        float(path.batch.ratios[label].mean())
                    )
                }
            )
        acceptance = np.exp(np.minimum(log_weights[1:] - log_weights[0], 0)).mean()
        target = (
            UNCOLLAPSED_TARGET_ACCEPTANCE
            if self.predictor.uncollapsed_components
            else TARGET_ACCEPTANCE
        )
        chain.damping = float(np.clip(chain.damping * np.exp(target - acceptance), 1, 1e4))
        chain.accumulate(paths=1, acceptance=acceptance, log_damping=np.log(chain.damping))


def _resample_systematic(weights: Floats, count: int, rng: Generator) -> Ints:
    """Return ``count`` sorted indices by systematic resampling."""
    cumulative = np.cumsum(weights)
    targets = (np.arange(count) + rng.random()) * (cumulative[-1] / max(count, 1))
    return np.minimum(np.searchsorted(cumulative, targets, "right"), len(weights) - 1)


def _draw_metropolized_gibbs(weights: Floats, rng: Generator) -> int:
    """Move from index 0 by a Metropolised Gibbs step (Liu 1996), which proposes another index."""
    other_weight = weights[1:].sum()
    if not other_weight:
        return 0
    index = 1 + int(_resample_systematic(weights[1:], 1, rng)[0])
    return (
        index if rng.random() * (other_weight - weights[index] + weights[0]) < other_weight else 0
    )
