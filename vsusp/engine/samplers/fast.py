"""The partially collapsed Gibbs sampler: the Python driver of `kernels.sweep`."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

from vsusp.arrays import Bools, Floats
from vsusp.engine.kernels.arguments import (
    LATTICE,
    RATIO,
    SIGMA2,
    SWEEP,
    TAU2,
    USED,
    DrawArrays,
    KernelState,
    PriorParameters,
    to_read_only,
)
from vsusp.engine.problem.plugin_checks import validate_vector
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.regression.regression import Regression
from vsusp.engine.samplers.base import Sampler, SweepSession
from vsusp.engine.samplers.packing import PackedArguments, pack_arguments, pack_regression
from vsusp.engine.samplers.proposals import draw_proposals
from vsusp.engine.samplers.tuning import tune_local_proposals, tune_random_scan, tune_swaps
from vsusp.engine.state.batch import Batch
from vsusp.engine.state.chain import Chain, ChainState
from vsusp.engine.state.tuning import Tuning
from vsusp.priors import GlobalLocalPrior, LearnedOdds, TwoGroupPrior

VISITS_PER_BATCH = 16_000
VISITS_PER_UPDATE = 800
SWEEPS_PER_ODDS_UPDATE = 2


class FastSampler(Sampler):
    name: ClassVar[str] = "fast"
    requirements: ClassVar[str] = "a GlobalLocalPrior or a TwoGroupPrior"
    uses_flip_sets: ClassVar[bool] = True
    uses_dense_algebra: ClassVar[bool] = False

    def __init__(self, problem: StandardizedProblem, tuning: Tuning) -> None:
        super().__init__(problem, tuning)
        self._packed: dict[bool, PackedArguments] = {}

    def __getstate__(self) -> dict[str, Any]:
        # Unpickled arrays are writeable, so the read-only views are rebuilt.
        return {**self.__dict__, "_packed": {}}

    @staticmethod
    def is_applicable(problem: StandardizedProblem) -> bool:
        return isinstance(problem.prior, GlobalLocalPrior | TwoGroupPrior)

    @staticmethod
    def is_recommended(problem: StandardizedProblem) -> bool:
        return problem.prior.sparse

    @classmethod
    def build_initial_tuning(cls, problem: StandardizedProblem, chains: Sequence[Chain]) -> Tuning:
        return tune_local_proposals(Tuning(visits_per_sweep=problem.n_terms), chains, problem)

    def adapt_tuning(self, chains: Sequence[Chain]) -> Tuning:
        tuning = tune_local_proposals(super().adapt_tuning(chains), chains, self.problem)
        tuning = tune_swaps(tuning, chains, self.problem)
        return tune_random_scan(tuning, chains, self.problem)

    def choose_batch_length(self, state: ChainState) -> int:
        """Return enough sweeps to amortise the Python overhead and the O(terms) setup."""
        problem, tuning = self.problem, self.tuning
        prior_state, is_fixed_in_session = state.prior_state, not _updates_odds_in_session(problem)
        if (
            prior_state.log_odds is not None and is_fixed_in_session
        ) or prior_state.scales is not None:
            # These enter every single-site update, so update them as often as amortisation allows.
            max_length = int(np.clip(VISITS_PER_UPDATE / tuning.visits_per_sweep, 2, 4))
        elif (prior_state.other and is_fixed_in_session) or prior_state.cap < np.inf:
            max_length = 8  # these parameters are updated only between batches
        elif tuning.visit_periods is not None and tuning.visit_periods.max() > 1:
            max_length = 3  # sweeps are expensive, and `Prior.update` offsets the skipped visits
        else:
            max_length = 256 if problem.has_exact_zeros else 64
        visits = max(VISITS_PER_BATCH, 2 * problem.n_terms)
        return int(np.clip(visits / tuning.visits_per_sweep, 1, max_length))

    def start_session(self, chain: Chain, n_sweeps: int, reversible: bool = False) -> SweepSession:
        if reversible not in self._packed:
            self._packed[reversible] = pack_arguments(self.problem, self.tuning, reversible)
        return FastSession(self, self._packed[reversible], chain, n_sweeps)


def _updates_odds_in_session(problem: StandardizedProblem) -> bool:
    return isinstance(problem.prior, LearnedOdds) and problem.likelihood.conjugate


class FastSession(SweepSession):
    """A session that owns the working arrays of the compiled sweep.

    It updates learned prior odds between sweeps, which is far cheaper than a new session.
    """

    def __init__(
        self, sampler: Sampler, packed: PackedArguments, chain: Chain, n_sweeps: int
    ) -> None:
        self.problem, self.tuning, self.packed = sampler.problem, sampler.tuning, packed
        self.chain, self.start, self.end_sweep = chain, chain.state, chain.n_sweeps + n_sweeps
        prior_state, is_dense = self.start.prior_state, not self.problem.has_exact_zeros
        overrides = {"scales": prior_state.scales, "term_log_odds": prior_state.log_odds}
        self.prior_parameters = packed.prior._replace(
            inverse_cap=1 / float(prior_state.cap),
            **{name: to_read_only(x, float) for name, x in overrides.items() if x is not None},
        )
        widths = len(self.start.beta) * is_dense, len(prior_state.local) * is_dense, 3
        self.draw_arrays = DrawArrays(*(np.empty((n_sweeps, width)) for width in widths))
        self.n_draws = 0
        self.entries: list[Floats] = []
        self.hyperparameter_draws: list[Mapping[str, Any]] = []
        self.label: str | None = None
        self.kernel_state: KernelState | None = None
        self.proposals = draw_proposals(
            self.problem, prior_state, self.tuning, packed, chain, n_sweeps
        )
        self._snapshot = self._snapshot_proposals()

    @property
    def state(self) -> ChainState:
        start, kernel_state = self.start, self.kernel_state
        if kernel_state is None:
            return start
        tau2, sigma2, ratio = kernel_state.scales.tolist()
        ratios = start.ratios if self.label is None else {**start.ratios, self.label: ratio}
        prior_state = attrs.evolve(start.prior_state, local=kernel_state.local, tau2=tau2)
        fitted = kernel_state.fitted if len(kernel_state.fitted) else None
        return ChainState(
            prior_state,
            kernel_state.beta,
            sigma2,
            start.parameters,
            ratios,
            start.effects,
            None,
            fitted,
        )

    def run_sweeps(self, regression: Regression, keep: Bools) -> None:
        if self.packed.schedule.reversible or not _updates_odds_in_session(self.problem):
            self._run_kernel(regression, keep)
            return
        for first in range(0, len(keep), SWEEPS_PER_ODDS_UPDATE):
            self._run_kernel(regression, keep[first : first + SWEEPS_PER_ODDS_UPDATE])
            self._update_odds()

    def _update_odds(self) -> None:
        """Record the hyperparameters of the new draws, and then update them."""
        problem, prior, prior_state = self.problem, self.problem.prior, self.start.prior_state
        assert isinstance(prior, LearnedOdds) and self.kernel_state is not None
        new_count = self.n_draws - len(self.hyperparameter_draws)
        self.hyperparameter_draws += [prior_state.other] * new_count
        prior_state = attrs.evolve(prior_state, local=self.kernel_state.local)
        prior_state = prior.update_odds(prior_state, problem.prior_problem, self.chain.rng)
        self.start = attrs.evolve(self.start, prior_state=prior_state)
        log_odds = validate_vector(prior, "log_odds", prior_state.log_odds, problem.n_terms)
        self.prior_parameters = self.prior_parameters._replace(
            term_log_odds=to_read_only(log_odds, float)
        )

    def _run_kernel(self, regression: Regression, keep: Bools) -> None:
        from vsusp.engine.kernels.sweep import run_sweeps

        chain, (terms, _, schedule, _) = self.chain, self.packed
        kernel_state = self._ensure_kernel_state(regression)
        power, scale = float(regression.noise_power), float(regression.noise_scale)
        parameters = PriorParameters(*self.prior_parameters[:-2], power, scale)
        while True:
            data = pack_regression(regression, self.tuning, len(kernel_state.fitted) > 0)
            arguments = (
                data,
                terms,
                parameters,
                self.proposals,
                schedule,
                kernel_state,
                chain.statistics,
            )
            entries, self.n_draws = run_sweeps(
                keep, arguments, regression.spectrum, self.draw_arrays, self.n_draws, chain.rng
            )
            self.entries.append(entries)
            n_completed = int(self.proposals.counters[SWEEP]) - chain.n_sweeps
            keep, chain.n_sweeps = keep[n_completed:], chain.n_sweeps + n_completed
            if not len(keep):
                return
            # The proposals were exhausted before the last sweep: draw more.
            prior_state, n_remaining = self.state.prior_state, self.end_sweep - chain.n_sweeps + 1
            refill = draw_proposals(
                self.problem, prior_state, self.tuning, self.packed, chain, n_remaining
            )
            self.proposals.counters[USED] = 0
            self.proposals = self.proposals._replace(values=refill[0], log_weights=refill[1])

    def restart(self) -> None:
        self.kernel_state = None
        self.proposals.counters[LATTICE], log_weights = self._snapshot
        self.proposals.current_log_weights[: len(log_weights)] = log_weights

    def get_draws(self) -> Batch:
        beta, local, scales = (array[: self.n_draws] for array in self.draw_arrays)
        is_dense = not self.problem.has_exact_zeros
        batch = Batch.from_draws(
            self.start,
            scales[:, SIGMA2],
            beta=beta if is_dense else None,
            local=local if is_dense else None,
            entries=np.concatenate(self.entries) if self.prior_parameters.is_two_group else None,
        )
        batch.prior["tau2"] = scales[:, TAU2]
        for name in self.start.prior_state.other if self.hyperparameter_draws else ():
            batch.prior[name][:] = [other[name] for other in self.hyperparameter_draws]
        if self.label is not None:
            batch.ratios[self.label] = scales[:, RATIO]
        return batch

    def _snapshot_proposals(self) -> tuple[int, Floats]:
        """Return the lattice index and log weights that `restart` restores."""
        needs_copy = self.packed.schedule.reversible and not self.prior_parameters.is_two_group
        log_weights = self.proposals.current_log_weights
        return self.proposals.counters[LATTICE], log_weights.copy() if needs_copy else np.empty(0)

    def _ensure_kernel_state(self, regression: Regression) -> KernelState:
        if self.kernel_state is not None:
            return self.kernel_state
        start, columns = self.start, regression.rotated.columns
        has_inactive = self.prior_parameters.threshold > 0
        # Xβ costs a pass over X, so it is recomputed only periodically, to reset rounding error.
        refresh_period = int(min(30 * self.problem.n_terms / self.tuning.visits_per_sweep, 1024))
        if has_inactive and (
            start.fitted is None or self.end_sweep % refresh_period < len(self.draw_arrays.scales)
        ):
            self.start = start = attrs.evolve(start, fitted=columns.multiply(start.beta))
        fitted = start.fitted.copy() if has_inactive and start.fitted is not None else np.empty(0)
        scales = np.array([start.prior_state.tau2, start.sigma2, regression.get_ratio(start)])
        self.label, local = regression.rotated.label, start.prior_state.local.copy()
        self.kernel_state = KernelState(
            start.beta.copy(), local, fitted, scales, np.zeros(1, np.int64)
        )
        return self.kernel_state
