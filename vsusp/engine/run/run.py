"""The MCMC driver: burn-in, sampling and a convergence-based stopping rule for several chains."""

import copy
import time
from collections.abc import Callable
from typing import Any, Self

import attrs
import numpy as np

from vsusp._utils.json_values import to_jsonable
from vsusp.arrays import BLOCK_ELEMENTS
from vsusp.data.design.design import Design
from vsusp.engine.adaptation import burn_in
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.engine.regression.predictor import LinearPredictor
from vsusp.engine.run import memory, trace
from vsusp.engine.run.draw_buffer import DrawBuffer
from vsusp.engine.run.progress import defer_interrupt, open_progress_bar
from vsusp.engine.run.schedule import RunSchedule
from vsusp.engine.run.workers import Task, guard_sampling, limit_blas_threads, open_worker_pool
from vsusp.engine.samplers import Sampler, choose_sampler
from vsusp.engine.schemes import Scheme
from vsusp.engine.state.chain import Chain
from vsusp.engine.state.tuning import Tuning
from vsusp.model.model import Model, Sampling
from vsusp.posterior.convergence import MIN_ESS, assess_convergence
from vsusp.posterior.posterior import Posterior

SECONDS_PER_TASK = 0.5
"""How often the chains synchronise, which is when interrupts and checkpoints take effect."""


@attrs.define(eq=False)
class RunState:
    """The mutable state of a run, which a checkpoint stores."""

    seed: int
    chains: list[Chain]
    tuning: Tuning
    plan: RunSchedule
    store: DrawBuffer


@attrs.define(eq=False)
class Run:
    """Chains that can be advanced, interrupted and resumed.

    Attributes:
        posterior: The draws and their convergence diagnostics, once the run has finished.
        seconds_per_task: How often the chains synchronise. The draws do not depend on it.
    """

    design: Design
    model: Model
    sampling: Sampling
    problem: StandardizedProblem
    sampler_type: type[Sampler]
    state: RunState
    elapsed_seconds: float = 0.0
    interrupted: bool = False
    posterior: Posterior | None = None
    seconds_per_task: float = SECONDS_PER_TASK

    @classmethod
    def from_design(cls, design: Design, model: Model, sampling: Sampling) -> Self:
        """Validate the model and the memory use, and create the chains without sampling."""
        with limit_blas_threads():
            problem = StandardizedProblem.from_design(design, model)
        sampler_type = choose_sampler(problem, sampling.sampler)
        draws = memory.choose_draw_count(problem, sampling)
        memory.validate_memory(problem, sampling, draws, sampler_type.uses_dense_algebra)
        schedule = RunSchedule(sampling.first_burnin, sampling.thin)
        if sampler_type.is_independent:
            schedule = RunSchedule(0, 1)
        elif sampling.draws is None:
            schedule.thin = max(schedule.thin, memory.DEFAULT_DRAWS // draws)
            draws = max(1, min(draws, sampling.max_sweeps // schedule.thin))
        seed = sampling.seed()
        streams = np.random.default_rng(seed).spawn(sampling.chains)
        chains = [Chain.initialize(problem, rng) for rng in streams]
        tuning = sampler_type.build_initial_tuning(problem, chains)
        state = RunState(seed, chains, tuning, schedule, DrawBuffer(len(chains), draws))
        return cls(design, model, sampling, problem, sampler_type, state)

    @property
    def seed(self) -> int:
        return self.state.seed

    @property
    def _is_open_ended(self) -> bool:
        return self.sampling.draws is None and not self.sampler_type.is_independent

    @property
    def _check_sweeps(self) -> list[int]:
        return self.state.plan.list_check_sweeps(self.state.store.capacity, self._is_open_ended)

    def with_more_draws(self, draws: int | None) -> Self:
        """Return a copy that adds ``draws`` to each chain or, given None, runs to convergence."""
        buffer, schedule = self.state.store, self.state.plan
        default_draws = memory.choose_draw_count(
            self.problem, attrs.evolve(self.sampling, draws=None)
        )
        capacity = max(buffer.capacity, default_draws) if draws is None else buffer.count + draws
        memory.validate_memory(
            self.problem, self.sampling, capacity, self.sampler_type.uses_dense_algebra
        )
        sampling = attrs.evolve(
            self.sampling,
            draws=None if draws is None else capacity,
            max_sweeps=schedule.done + self.sampling.max_sweeps,
        )
        state = attrs.evolve(
            self.state, plan=copy.copy(schedule), store=buffer.with_capacity(capacity)
        )
        return attrs.evolve(self, sampling=sampling, state=state, interrupted=False, posterior=None)

    def run_to_completion(self, after_task: Callable[[Self], None] | None = None) -> Self:
        """Sample to the end. SIGINT stops the run early, and keeps the draws if there are any."""
        start_time, state, schedule = time.perf_counter(), self.state, self.state.plan
        with (
            limit_blas_threads(),
            open_progress_bar(self.sampling.progress) as update_progress,
            defer_interrupt(lambda: state.store.count > 0) as interrupt,
            open_worker_pool(self.sampling.n_jobs, len(state.chains)) as run_task,
        ):
            # A scheme may hold a copy of X, so it is local and freed when sampling ends.
            scheme: Scheme | None = self._build_initial_scheme()
            last_scheme, n_batches = scheme, 4 if self.problem.n_columns < 10_000 else 1
            try:
                while not interrupt.is_set() and (scheme := self._choose_next_scheme(last_scheme)):  # type: ignore[arg-type]
                    last_scheme, n_batches = self._advance_chains(scheme, run_task, n_batches)
                    total = min(end for end in self._check_sweeps if end >= schedule.done)
                    update_progress(
                        "Burn-in" if schedule.is_burn_in else "Sampling", schedule.done, total
                    )
                    if after_task:
                        after_task(self)
            except KeyboardInterrupt:
                if not state.store.count:
                    raise
                interrupt.set()
            self.interrupted = interrupt.is_set()
            posterior = self._assess_posterior(last_scheme)  # type: ignore[arg-type]
        self.elapsed_seconds += time.perf_counter() - start_time
        run_summary = {"seconds": self.elapsed_seconds, "interrupted": self.interrupted}
        self.posterior = attrs.evolve(posterior, metadata={**posterior.metadata, **run_summary})
        return self

    def _build_initial_scheme(self) -> Scheme:
        state = self.state
        columns = self.problem.columns.optimize_layout(self.problem.has_exact_zeros)
        sampler = self.sampler_type(self.problem, state.tuning)
        if state.plan.done:
            return burn_in.build_scheme(sampler, LinearPredictor(columns))
        with guard_sampling(state.chains[0]):
            return self._start_stage(burn_in.initialize_scheme(sampler, columns, state.chains))

    def _advance_chains(self, scheme: Scheme, run_task: Any, n_batches: int) -> tuple[Scheme, int]:
        """Run ``n_batches`` of the current stage; return the next scheme and batch count."""
        state, schedule, start_time = self.state, self.state.plan, time.perf_counter()
        batch_length = scheme.get_batch_length(state.chains[0].state)
        column_count = self.problem.n_columns
        if not self.problem.has_exact_zeros and not schedule.is_burn_in:
            n_batches = min(
                n_batches, 1 + BLOCK_ELEMENTS * schedule.thin // (batch_length * column_count)
            )
        batches = schedule.build_next_batches(batch_length, n_batches, self._check_sweeps)
        dtype = memory.choose_draw_dtype(self.problem, self.sampling)
        task = Task(scheme, batches, schedule.is_burn_in, dtype, self.sampling.keep_local)
        chains, pending_writes = zip(*run_task(state.chains, task, state.store), strict=True)

        retune_at = schedule.find_stage_end(self._check_sweeps) if schedule.is_burn_in else None
        state.store.commit_writes(pending_writes)
        state.chains, self.posterior = list(chains), None
        schedule.done += sum(map(len, batches))
        seconds_per_batch = (time.perf_counter() - start_time) / len(batches)
        if schedule.done == retune_at:
            scheme = self._retune_scheme(scheme, schedule.should_search_modes)
        return scheme, int(np.clip(self.seconds_per_task / seconds_per_batch, 1, 8 * n_batches))

    def _retune_scheme(self, scheme: Scheme, search_modes: bool) -> Scheme:
        self.state.chains = chains = [chain.copy() for chain in self.state.chains]
        with guard_sampling(chains[0]):
            return self._start_stage(burn_in.retune_scheme(scheme, chains, search_modes))

    def _start_stage(self, scheme: Scheme) -> Scheme:
        self.state.tuning = scheme.tuning
        self.state.chains = [chain.with_reset_statistics() for chain in self.state.chains]
        return scheme

    def _choose_next_scheme(self, scheme: Scheme) -> Scheme | None:
        """Return None when the run is complete: at ``draws`` or, if unset, at convergence."""
        schedule, buffer = self.state.plan, self.state.store
        if schedule.done not in self._check_sweeps:
            return scheme
        if not self._is_open_ended:
            return None
        convergence = self._assess_posterior(scheme).metadata["convergence"]
        remaining_sweeps = self.sampling.max_sweeps + self.sampling.first_burnin - schedule.done
        sampled_sweeps, is_full = schedule.done - schedule.burnin, buffer.count == buffer.capacity
        required_sweeps = (
            sampled_sweeps
            if is_full
            else schedule.find_stage_end(self._check_sweeps) - schedule.done
        )
        if (
            convergence["converged"]
            or convergence["min_ess"] is None
            or remaining_sweeps < required_sweeps
        ):
            return None
        self.posterior = None
        restart_ess = MIN_ESS / (4 if schedule.burnin == self.sampling.first_burnin else 16)
        if (
            convergence["min_ess"] >= restart_ess
            or remaining_sweeps < 2 * buffer.capacity * schedule.thin
        ):
            if is_full:
                schedule.thin *= 2
                buffer.thin_by_two()
            return scheme
        # The ESS is far below its target: discard the draws as burn-in, and add one more stage.
        schedule.burnin, schedule.thin = schedule.done + sampled_sweeps // 4, 2 * schedule.thin
        buffer.clear()
        self.state.tuning = attrs.evolve(self.state.tuning, is_searching_modes=True)
        sampler = self.sampler_type(self.problem, self.state.tuning)
        return self._retune_scheme(
            burn_in.build_scheme(sampler, scheme.predictor), search_modes=True
        )

    def _assess_posterior(self, scheme: Scheme) -> Posterior:
        """Return the posterior of the current draws, with its convergence diagnostics."""
        if self.posterior is not None:
            return self.posterior
        state, schedule = self.state, self.state.plan
        metadata = {
            "sampler": self.sampler_type.name,
            "scheme": scheme.name,
            "seed": state.seed,
            "chains": len(state.chains),
            "draws": state.store.count,
            "burnin": schedule.burnin,
            "thin": schedule.thin,
            "sweeps": schedule.done,
            "resolved_prior": to_jsonable(self.problem.prior),
        }
        inclusion, model_probabilities = scheme.estimate_inclusion(state.chains)
        arguments = (
            self.problem,
            state.store,
            state.chains,
            scheme.predictor.component_designs,
            inclusion,
        )
        self.posterior = trace.build_posterior(
            *arguments, metadata=metadata, model_probabilities=model_probabilities
        )
        metadata["convergence"] = assess_convergence(self.posterior, self.problem.design).to_dict()
        return self.posterior
