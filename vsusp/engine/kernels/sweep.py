"""One sweep of the partially collapsed Gibbs sampler, and the kernels' Python entry points."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from vsusp._utils.compilation import jit_allocating, jit_inline, kernel
from vsusp.arrays import Bools, Floats, Ints
from vsusp.engine.kernels.active_set import (
    SIZE,
    ActiveSet,
    grow_active_set,
    is_near_capacity,
    load_panel,
)
from vsusp.engine.kernels.arguments import (
    LOG_TAU2,
    MAX_FLIP_SET_SIZE,
    RATIO,
    SWEEP,
    SWEEPS,
    TAU2,
    USED,
    DrawArrays,
    Spectrum,
    SweepContext,
)
from vsusp.engine.kernels.assembly import (
    build_active_set,
    draw_active_coefficients,
    reweight_rows,
    update_component,
    write_back_state,
)
from vsusp.engine.kernels.multiple_flips import flip_columns
from vsusp.engine.kernels.ratio import update_ratio
from vsusp.engine.kernels.scales import update_scales
from vsusp.engine.kernels.single_site import (
    is_due,
    is_in_phase,
    list_scan_columns,
    update_factor,
    update_panel,
)
from vsusp.engine.kernels.swaps import run_swaps
from vsusp.engine.kernels.vectors import copy

SINGLES, FACTORS, FLIPS, SWAPS, SCALES, COMPONENT, N_STEPS = range(7)
STEP, ITEM, PHASE, BACKWARDS, VISITS = range(5)
"""Cursor indices: the resume position of a sweep, then its phase, direction and visit count."""
COMPLETED, NEEDS_CAPACITY, REWEIGHTED = range(3)


@jit_inline
def _resume_sweep(
    active: ActiveSet, cursor: Ints, visit_columns: Ints, spectrum: Spectrum, context: SweepContext
) -> int:
    """Run a sweep from ``cursor``. Each step is invariant, and backwards it is its time reversal.

    It cannot allocate, so it returns early when the active set must be grown or rebuilt.
    """
    data, terms, prior, proposals, schedule, state, _, rng = context
    phase, backwards, direction = cursor[PHASE], cursor[BACKWARDS] > 0, 1 - 2 * cursor[BACKWARDS]
    refactors = phase % schedule.refactoring_period == 0
    while cursor[STEP] < N_STEPS:
        if is_near_capacity(active):
            return NEEDS_CAPACITY
        step, item = N_STEPS - 1 - cursor[STEP] if backwards else cursor[STEP], cursor[ITEM]
        cursor[ITEM] += 1
        if step == SINGLES and backwards and item == 0:  # earlier steps changed the scan list
            cursor[VISITS] = list_scan_columns(visit_columns, phase, context)[0]
        if step == SINGLES and item * schedule.panel_width < cursor[VISITS]:
            columns = visit_columns[: cursor[VISITS]][::direction][item * schedule.panel_width :]
            width = min(schedule.panel_width, len(columns))
            copy(active.panel[:width], columns)
            load_panel(active, data, width)
            update_panel(active, backwards, context)
        elif step == FACTORS and item < len(terms.factors):
            term = terms.factors[::direction][item]
            if is_in_phase(term, phase, prior) and is_due(term, prior, proposals, state):
                update_factor(term, active, backwards, context)
        elif step == FLIPS and item < schedule.flip_attempts:
            starts = schedule.flip_starts[int(rng.random() * (len(schedule.flip_starts) - 1)) :]
            flip_columns(schedule.flip_columns[starts[0] : starts[1]], active, context)
        elif step == SWAPS and item == 0 and len(schedule.neighbors):
            run_swaps(active, context)
        elif step == SCALES and item == 0:
            update_scales(active, schedule.global_steps * refactors, backwards, context)
        elif step == COMPONENT and item == 0 and refactors and len(spectrum.variances):
            if update_component(active, spectrum, context):
                return REWEIGHTED
        else:
            cursor[STEP], cursor[ITEM] = cursor[STEP] + 1, 0
    return COMPLETED


@jit_inline
def _bound_proposal_count(n_due: int, size: int, context: SweepContext) -> int:
    """An upper bound on the number of proposals that one sweep consumes."""
    schedule = context.schedule
    visits = n_due + len(context.terms.factors) + 2 * MAX_FLIP_SET_SIZE * schedule.flip_attempts
    return 2 * (visits + size) if schedule.reversible else visits + schedule.extra_steps * size


@jit_inline
def _record_draw(
    draw: int, active: ActiveSet, draws: DrawArrays, entries: Floats, context: SweepContext
) -> None:
    state, values = context.state, active.beta[: active.counts[SIZE]]
    copy(draws.scales[draw], state.scales)
    copy(draws.local[draw], state.local)
    copy(draws.beta[draw], state.beta)
    for slot in range(len(values)):
        column = active.members[slot]
        if draws.beta.size:
            draws.beta[draw, column] = values[slot]
        if context.prior.is_two_group:
            term, entry = context.terms.of_column[column], entries[slot]
            entry[0], entry[1], entry[2] = draw, column, values[slot]
            entry[3] = state.local[term] if term >= 0 else 0.0


@jit_allocating
def _grow_entries(entries: Floats, length: int) -> Floats:
    grown = np.empty((length, entries.shape[1]))
    copy(grown.ravel()[: entries.size], entries.ravel())
    return grown


@kernel
def run_sweeps(
    keep: Bools, arguments: Any, spectrum: Spectrum, draws: DrawArrays, n_draws: int, rng: Generator
) -> tuple[Floats, int]:
    """Run one sweep per entry of ``keep``, recording in ``draws`` those where it is True.

    ``arguments`` are the fields of a `SweepContext`, with the row weights of h = 0. It stops early,
    between sweeps, if the proposals are exhausted. Returns, for a two-group prior, a row
    (draw, column, β, λ²) per active coefficient of each recorded draw, and the new ``n_draws``.
    """
    data, terms, prior, proposals, schedule, state, statistics = arguments
    context = SweepContext(data, terms, prior, proposals, schedule, state, statistics, rng)
    reweight_rows(0.0, state.scales[RATIO], spectrum, context)
    active, visit_columns = build_active_set(context), np.empty(len(state.local), np.int64)
    entries, n_entries, is_drawn = np.empty((0, 4)), 0, False
    cursor = np.zeros(5, np.int64)
    for sweep in range(len(keep)):
        cursor[STEP], cursor[PHASE] = 0, proposals.counters[SWEEP]
        if schedule.reversible:
            cursor[PHASE], cursor[BACKWARDS] = divmod(int(2**17 * rng.random()), 2)
        cursor[VISITS], n_due = list_scan_columns(visit_columns, cursor[PHASE], context)
        max_proposals = _bound_proposal_count(n_due, active.counts[SIZE], context)
        if proposals.counters[USED] + max_proposals > proposals.values.shape[1]:
            break
        while True:
            status = _resume_sweep(active, cursor, visit_columns, spectrum, context)
            if status == COMPLETED:
                break
            active = (
                grow_active_set(active, data)
                if status == NEEDS_CAPACITY
                else build_active_set(context)
            )
        proposals.counters[SWEEP] += 1
        statistics.totals[SWEEPS] += 1
        statistics.totals[LOG_TAU2] += math.log(state.scales[TAU2])
        is_drawn = keep[sweep]
        if is_drawn:
            size = active.counts[SIZE] * prior.is_two_group
            if n_entries + size > len(entries):
                entries = _grow_entries(entries, n_entries + 2 * size * (len(keep) - sweep))
            draw_active_coefficients(active, context)
            _record_draw(n_draws, active, draws, entries[n_entries:], context)
            n_entries, n_draws = n_entries + size, n_draws + 1
    if not is_drawn:
        draw_active_coefficients(active, context)
    write_back_state(active, context)
    return entries[:n_entries], n_draws


@kernel
def draw_ratio(
    ratio: float,
    squares: Floats,
    other_squares: float,
    power: float,
    spectrum: Spectrum,
    rng: Generator,
) -> tuple[float, float]:
    """The Python entry point of `update_ratio`, for samplers that are not compiled."""
    return update_ratio(ratio, squares, other_squares, power, spectrum, np.empty(len(squares)), rng)
