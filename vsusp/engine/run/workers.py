"""Parallel execution of the chains, on threads or on the configured joblib backend."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import attrs
import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from vsusp._utils import threads
from vsusp.arrays import Bools
from vsusp.engine.problem.plugin_checks import InvalidReturnError
from vsusp.engine.run.draw_buffer import DrawBuffer, PendingWrite, Record
from vsusp.engine.run.trace import build_record
from vsusp.engine.schemes import Scheme
from vsusp.engine.state.chain import Chain
from vsusp.errors import VsuspError


@attrs.frozen(eq=False)
class Task:
    """Batches of sweeps for every chain to run. Each batch is a mask of the sweeps to retain."""

    scheme: Scheme
    batches: Sequence[Bools]
    is_burn_in: bool
    dtype: Any
    keep_local: bool


@cache
def _get_thread_controller() -> ThreadpoolController:
    return ThreadpoolController()


def limit_blas_threads() -> Any:
    """Use one BLAS thread: chains are the unit of parallelism, and draws stay reproducible."""
    return _get_thread_controller().limit(limits=1, user_api="blas")


@contextmanager
def guard_sampling(chain: Chain) -> Iterator[None]:
    """Ignore floating-point errors, as such proposals are rejected; add the sweep to faults."""
    try:
        with np.errstate(all="ignore"):
            yield
    except InvalidReturnError as fault:
        raise fault.with_sweep(chain.n_sweeps) from None


def _generate_records(chain: Chain, task: Task) -> Iterator[Record]:
    """Advance ``chain`` through ``task``, yielding one record per non-empty batch."""
    with guard_sampling(chain):
        for keep in task.batches:
            batch = task.scheme.advance_chain(chain, keep, task.is_burn_in)
            if not np.isfinite(chain.state.sigma2 + chain.state.beta.sum()):
                raise VsuspError(
                    f"The sampler overflowed by sweep {chain.n_sweeps}. The prior's variances are "
                    "too extreme for these data: check its scale, or leave `standardize` on."
                )
            if len(batch):
                yield build_record(batch, task.scheme.problem, chain, task.dtype, task.keep_local)


def _advance_in_thread(
    chain: Chain, task: Task, buffer: DrawBuffer, index: int
) -> tuple[Chain, PendingWrite]:
    """Advance a copy of ``chain``, so that an interrupted task leaves the run unchanged."""
    chain = chain.copy()
    return chain, buffer.write_records(index, _generate_records(chain, task))


def _advance_in_process(chain: Chain, task: Task) -> tuple[Chain, list[Record]]:
    """Advance a copy of ``chain``, so that a retry is idempotent."""
    chain = chain.copy()
    with limit_blas_threads():
        return chain, list(_generate_records(chain, task))


@contextmanager
def open_worker_pool(n_jobs: int | None, n_chains: int) -> Iterator[Any]:
    """Yield a function that runs a task on every chain and writes the draws to a buffer."""
    worker_count = min(joblib.effective_n_jobs(-1 if n_jobs is None else n_jobs), n_chains)
    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    shares_memory = getattr(backend, "uses_threads", False)
    if not shares_memory and n_jobs != 1:
        worker_count = max(
            worker_count, 2
        )  # with one, joblib would not use the configured workers at all

    def run_task(
        chains: Sequence[Chain], task: Task, buffer: DrawBuffer
    ) -> list[tuple[Chain, PendingWrite]]:
        if shares_memory:
            job = joblib.delayed(_advance_in_thread)
            return pool(job(chain, task, buffer, i) for i, chain in enumerate(chains))
        results = pool(joblib.delayed(_advance_in_process)(c, task) for c in chains)
        return [
            (chain, buffer.write_records(i, records)) for i, (chain, records) in enumerate(results)
        ]

    with (
        joblib.Parallel(worker_count, prefer="threads", batch_size=1) as pool,
        threads.use_threads(worker_count if shares_memory else 1),
    ):
        yield run_task
