"""One MCMC run for each imputation of a design, pooled into one posterior.

A pilot run, on a separate imputation, burns in and chooses the thinning interval. Each later run
is warm-started from the final state of the previous one, and the draws are divided among them.
"""

import copy
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

import attrs
import numpy as np

from vsusp.arrays import Floats
from vsusp.data.design.design import Design
from vsusp.engine.run.draw_buffer import DrawBuffer
from vsusp.engine.run.progress import open_progress_bar
from vsusp.engine.run.run import Run, RunState
from vsusp.engine.run.schedule import RunSchedule
from vsusp.engine.run.workers import limit_blas_threads
from vsusp.imputation.imputer import Imputer, build_response_columns, needs_imputation
from vsusp.imputation.joining import CommonBasis, pool_posteriors
from vsusp.imputation.substantive_model import SubstantiveModel
from vsusp.likelihoods import Likelihood
from vsusp.model.model import Model, Sampling
from vsusp.posterior.convergence import MIN_ESS, assess_convergence
from vsusp.posterior.posterior import Posterior

BURNIN_FRACTION = 0.1
"""Each imputation's burn-in, as a fraction of a full burn-in times the pilot's thinning."""


def start_run(design: Design, model: Model, sampling: Sampling) -> AnyRun:
    """Initialise the run of a fit: a `PooledRun` if ``design`` needs imputation."""
    run = Run.from_design(design, model, sampling)
    if not needs_imputation(design):
        return run
    return PooledRun(design, model, sampling, run.state.store.capacity, run.seed)


def impute_once(design: Design, likelihood: Likelihood, rng: np.random.Generator) -> Design:
    """``design`` completed by one new imputation, or unchanged if it needs none."""
    if not needs_imputation(design):
        return design
    imputer = _build_imputer(design, likelihood)
    return imputer.complete_design(*imputer.draw(1, rng))


def _build_imputer(design: Design, likelihood: Likelihood) -> Imputer:
    outcome, log_weights = design.outcome, None
    if outcome.kind == "survival" and SubstantiveModel.is_supported(likelihood, outcome):
        log_weights = SubstantiveModel(likelihood, outcome).compute_log_weights
    return Imputer(design, build_response_columns(outcome), log_weights)


def build_imputation_notes(design: Design, likelihood: Likelihood) -> list[str]:
    """The notes on what the imputation model chose from the data."""
    return _build_imputer(design, likelihood).build_notes() if needs_imputation(design) else []


def _run_pilot(pilot: Run, after_task: Any) -> Run:
    """Run ``pilot`` in stages to a quarter of the target ESS, since its draws are discarded."""
    sampling, schedule, sweep_limit = pilot.sampling, pilot.state.plan, 1
    while True:
        pilot.sampling = attrs.evolve(sampling, max_sweeps=min(sweep_limit, sampling.max_sweeps))
        metadata = pilot.run_to_completion(after_task).posterior.metadata  # type: ignore[union-attr]
        is_slow = (metadata["convergence"]["min_ess"] or np.inf) < MIN_ESS / 4
        can_continue = sweep_limit < sampling.max_sweeps and not pilot.sampler_type.is_independent
        if pilot.interrupted or sampling.draws is not None or not (is_slow and can_continue):
            return pilot
        sweep_limit = schedule.done - sampling.first_burnin + 2 * (schedule.done - schedule.burnin)


def rank_within_imputations(draws: Floats, lengths: Any) -> Floats:
    """Convert ``draws`` (chain, draw, quantity) to ranks within segments of ``lengths`` draws.

    Between-imputation variance is expected, and must not be diagnosed as poor mixing.
    """
    if lengths is None:
        return draws
    rng, ranked = np.random.default_rng(0), []
    for segment in np.split(draws, np.cumsum(lengths)[:-1], axis=1):
        flat = segment.reshape(segment.shape[0] * segment.shape[1], -1)
        ranks = np.lexsort([rng.random(flat.shape), flat], axis=0).argsort(axis=0)
        ranked.append(((ranks + rng.random(flat.shape)) / len(flat)).reshape(segment.shape))
    return np.concatenate(ranked, axis=1) * (np.ptp(draws, axis=(0, 1)) > 0)


@attrs.define(eq=False)
class PooledRun:
    """The counterpart of `Run` for multiply imputed data.

    Attributes:
        draws: The number of draws per chain, over all imputations.
        state: The run state of the pilot, then of each started imputation. Their designs are
            rebuilt on demand.
    """

    design: Design
    model: Model
    sampling: Sampling
    draws: int
    initial_seed: int
    state: list[RunState] = attrs.field(factory=list)
    elapsed_seconds: float = 0.0
    interrupted: bool = False
    posterior: Posterior | None = None

    @property
    def seed(self) -> int:
        return self.state[0].seed if self.state else self.initial_seed

    def with_more_draws(self, draws: int | None) -> Self:
        """A copy that adds ``draws`` to each chain or, given None, runs until convergence."""
        assert self.posterior is not None
        metadata = self.posterior.metadata
        default_run = Run.from_design(
            self.design, self.model, attrs.evolve(self.sampling, draws=None)
        )
        total = (
            metadata["draws"] + draws
            if draws
            else max(self.draws, default_run.state.store.capacity)
        )
        sampling = attrs.evolve(
            self.sampling,
            draws=draws and total,
            max_sweeps=metadata["sweeps"] + self.sampling.max_sweeps,
        )
        states = [
            attrs.evolve(x, plan=copy.copy(x.plan), store=x.store.with_capacity(x.store.capacity))
            for x in self.state
        ]
        return type(self)(
            self.design, self.model, sampling, total, self.seed, states, self.elapsed_seconds
        )

    def run_to_completion(self, after_task: Callable[[Self], None] | None = None) -> Self:
        """Sample to the end. Ctrl-C ends the run early, and keeps the draws if there are any."""
        start_time = time.perf_counter()
        imputer = _build_imputer(self.design, self.model.likelihood)
        with limit_blas_threads():
            rng = np.random.default_rng([self.seed, 3])
            imputations = imputer.draw(1 + self.sampling.imputations, rng)
            while True:
                self.posterior = self._pool_runs(
                    self._iterate_runs(imputer, imputations, after_task)
                )
                if not self._extend_if_unconverged(self.posterior):
                    break
        self.elapsed_seconds += time.perf_counter() - start_time
        final_metadata = {"seconds": self.elapsed_seconds, "interrupted": self.interrupted}
        self.posterior = attrs.evolve(
            self.posterior, metadata={**self.posterior.metadata, **final_metadata}
        )
        return self

    def _iterate_runs(
        self, imputer: Imputer, imputations: list[Floats], after_task: Any
    ) -> Iterator[Run]:
        """Yield each imputation's finished run, or only the pilot if that is interrupted."""
        callback = after_task and (lambda _: after_task(self))
        if len(self.state) < 2:
            sampling = attrs.evolve(self.sampling, random_state=self.seed)
            if sampling.draws is not None:
                sampling = attrs.evolve(sampling, draws=1)
            pilot = Run.from_design(imputer.complete_design(imputations[0]), self.model, sampling)
            self.state = self.state or [pilot.state]
            pilot.state = self.state[0]
            self.interrupted = _run_pilot(pilot, callback).interrupted
            if self.interrupted:
                yield pilot
                return
            pilot.state.store = DrawBuffer(sampling.chains, 0)
        count = min(self.sampling.imputations, self.draws)
        with open_progress_bar(self.sampling.progress) as show:
            for index, draw_indices in enumerate(np.array_split(np.arange(self.draws), count), 1):
                show("Imputations", index - 1, count)
                run = self._start_imputation_run(
                    index, imputer.complete_design(imputations[index]), len(draw_indices)
                )
                yield run.run_to_completion(callback)
                if run.interrupted:
                    raise KeyboardInterrupt

    def _start_imputation_run(self, index: int, design: Design, draws: int) -> Run:
        seed = int(np.random.default_rng([self.seed, 4, index]).integers(2**53))
        sampling = attrs.evolve(self.sampling, draws=draws, random_state=seed, progress=False)
        run = Run.from_design(design, self.model, sampling)
        if index == len(self.state):
            if not run.sampler_type.is_independent:
                self._warm_start(run.state)
            self.state.append(run.state)
        run.state = self.state[index]
        if draws > run.state.store.capacity:
            run.state.store = run.state.store.with_capacity(draws)
        return run

    def _warm_start(self, run_state: RunState) -> None:
        """Continue from the last run with the pilot's tuning, late in a short burn-in."""
        pilot = self.state[0]
        burnin = attrs.evolve(self.sampling, draws=self.draws).first_burnin
        sweeps = int(np.ceil(BURNIN_FRACTION * burnin * pilot.plan.thin))
        if pilot.tuning.surrogate is not None and not pilot.tuning.uses_latent:
            # The quadratic surrogate is specific to the pilot's imputation, so it is refitted.
            run_state.plan = RunSchedule(2 * sweeps, pilot.plan.thin)
            return
        run_state.plan = RunSchedule(2 * sweeps + 1, pilot.plan.thin, sweeps + 1)
        run_state.tuning = pilot.tuning
        for chain, previous in zip(run_state.chains, self.state[-1].chains, strict=True):
            chain.state = previous.state.replace_parameters(ratios=chain.state.ratios, effects={})

    def _pool_runs(self, runs: Iterator[Run]) -> Posterior:
        parts, common = [], CommonBasis(self.design, self._find_imputed_columns())
        try:
            for run in runs:
                assert run.posterior is not None
                parts.append(common.transform_posterior(run.posterior, run.design))
        except KeyboardInterrupt:
            if not parts:
                raise
            self.interrupted = True
        lengths = [part.metadata["draws"] for part in parts]
        pilot, posterior = self.state[0].plan, pool_posteriors(parts)
        within = partial(rank_within_imputations, lengths=lengths)
        metadata = {
            **posterior.metadata,
            "seed": self.seed,
            "draws": sum(lengths),
            "burnin": pilot.burnin,
            "sweeps": pilot.burnin + sum(lengths) * posterior.metadata["thin"],
            "draws_by_imputation": lengths,
            "convergence": assess_convergence(posterior, self.design, within).to_dict(),
        }
        return attrs.evolve(posterior, metadata=metadata)

    def _extend_if_unconverged(self, posterior: Posterior) -> bool:
        """If ``draws`` is unset and unconverged, double the thinning. Return whether it did."""
        metadata, convergence = posterior.metadata, posterior.metadata["convergence"]
        done = (
            convergence["converged"]
            or convergence["min_ess"] is None
            or metadata["sampler"] == "exact"
        )
        if done or self.interrupted or self.sampling.draws is not None:
            return False
        if 2 * metadata["draws"] * metadata["thin"] > self.sampling.max_sweeps:
            return False
        for run_state in self.state[1:]:
            run_state.plan.thin *= 2
            run_state.store.thin_by_two()
        return True

    def _find_imputed_columns(self) -> Any:
        missing, encoder = self.design.missing, self.design.encoder
        assert missing is not None
        names = {encoder.columns[index] for index in np.flatnonzero(np.diff(missing.mask.indptr))}
        is_imputed = [
            not names.isdisjoint(encoder.get_input_names(index))
            for index in range(len(encoder.variables))
        ]
        return encoder.variables.get_columns(np.flatnonzero(is_imputed))


AnyRun = Run | PooledRun
