"""Adaptive burn-in: initialise the chains, and retune the scheme after each adaptation stage."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.engine.adaptation import initialization, mode_search, surrogate_fitting
from vsusp.engine.problem.columns import Columns
from vsusp.engine.regression import ratio_correction
from vsusp.engine.regression.predictor import LinearPredictor
from vsusp.engine.regression.rotated_design import RotatedDesign
from vsusp.engine.samplers import Sampler
from vsusp.engine.schemes import DirectScheme, LatentScheme, Scheme, SurrogateScheme
from vsusp.engine.schemes.surrogate import CORRECTION_PREFIX, ERROR_PREFIX
from vsusp.engine.state.chain import Chain
from vsusp.engine.state.surrogate import INITIAL_DAMPING, QuadraticSurrogate
from vsusp.engine.state.tuning import Tuning, pool_sums

MIN_DAMPING = 1.25
MAX_SURROGATE_ERROR = 1.5
"""Above this `RotatedDesign.compute_surrogate_error`, joint draws of effects are often rejected."""
MIN_PATHS = 16
MAX_PILOT_GRAM_COLUMNS = 256
"""With more columns, X'X costs more than it saves in the pilot's few sweeps."""
LATENT_OVERHEAD_ELEMENTS = 7e4
"""The rows × single-site updates at which a latent sweep's arithmetic equals its overhead."""
LATENT_EFFICIENCY_FACTOR = 6.0
"""Data augmentation never rejects, so it may overstate the information by this further factor."""


def build_scheme(sampler: Sampler, predictor: LinearPredictor) -> Scheme:
    if sampler.problem.likelihood.conjugate:
        return DirectScheme(sampler, predictor)
    return (LatentScheme if sampler.tuning.uses_latent else SurrogateScheme)(sampler, predictor)


def initialize_scheme(sampler: Sampler, columns: Columns, chains: Sequence[Chain]) -> Scheme:
    """Build the first scheme, and set the initial states of ``chains`` in place."""
    problem = sampler.problem
    if not problem.likelihood.conjugate:
        pilot = chains[0].copy()
        pilot.rng = np.random.default_rng(chains[0].rng.integers(2**63))
        sampler = _replace_tuning(sampler, surrogate=_fit_pilot_surrogate(sampler, columns, pilot))
        for chain in chains:
            parameters, sigma2 = pilot.state.parameters, pilot.state.sigma2
            chain.state = attrs.evolve(chain.state, parameters=parameters, sigma2=sigma2)
    scheme = build_scheme(sampler, LinearPredictor(columns))
    if isinstance(scheme, SurrogateScheme):
        # Until burn-in has estimated h, use the worst-case surrogate error, at h = ∞.
        designs = scheme.predictor.component_designs
        uncollapsed = tuple(
            label
            for label, rotated in designs.items()
            if rotated.compute_surrogate_error(np.inf) > MAX_SURROGATE_ERROR
        )
        sampler = _replace_tuning(
            sampler, surrogate=attrs.evolve(scheme.surrogate, uncollapsed_components=uncollapsed)
        )
        scheme = build_scheme(sampler, scheme.predictor)
    initialization.initialize_overdispersed(scheme, chains)
    if not isinstance(scheme, SurrogateScheme):
        return scheme

    def rebuild_scheme(previous: SurrogateScheme, surrogate: QuadraticSurrogate) -> SurrogateScheme:
        return _replace_scheme(
            previous, _replace_tuning(previous.sampler, surrogate=surrogate), chains
        )  # type: ignore[return-value]

    return surrogate_fitting.fit_surrogate(scheme, chains, rebuild_scheme)


def retune_scheme(scheme: Scheme, chains: Sequence[Chain], search_modes: bool) -> Scheme:
    """Return the next stage's scheme. With ``search_modes``, also search for unvisited modes."""
    tuning = scheme.sampler.adapt_tuning(chains)
    if type(scheme) is SurrogateScheme and "paths" in (sums := pool_sums(chains)):
        tuning = _refit_surrogate(tuning, scheme, chains, sums)
    next_scheme = _replace_scheme(scheme, type(scheme.sampler)(scheme.problem, tuning), chains)
    if not search_modes or not scheme.problem.prior.sparse:
        return next_scheme
    first_reinitialized = initialization.reinitialize_stuck_chains(next_scheme, chains)
    if scheme.sampler.uses_flip_sets and (tuning.is_searching_modes or first_reinitialized):
        tuning = _add_flip_sets(
            next_scheme, chains, np.random.default_rng(chains[0].rng.integers(2**63))
        )
        next_scheme = _replace_scheme(
            next_scheme, type(scheme.sampler)(scheme.problem, tuning), chains
        )
    return next_scheme


def _replace_tuning(sampler: Sampler, **changes: Any) -> Sampler:
    return type(sampler)(sampler.problem, attrs.evolve(sampler.tuning, **changes))


def _replace_scheme(previous: Scheme, sampler: Sampler, chains: Sequence[Chain]) -> Scheme:
    scheme = build_scheme(sampler, previous.predictor)
    for chain in chains:
        chain.state = scheme.predictor.convert_state(chain.state, previous.predictor)
        if type(scheme) is not type(previous):
            chain.state = chain.state.replace_parameters()
    return scheme


def _fit_pilot_surrogate(sampler: Sampler, columns: Columns, pilot: Chain) -> QuadraticSurrogate:
    """Fit a surrogate without components or rotation, which needs no decomposition."""
    model = attrs.evolve(sampler.problem.model, background=False, components=())
    reduced_problem = attrs.evolve(sampler.problem, model=model)
    pilot.state = attrs.evolve(pilot.state, ratios={})

    def rebuild_scheme(_: object, surrogate: QuadraticSurrogate) -> SurrogateScheme:
        metric = surrogate.metric
        predictor = LinearPredictor(
            columns, metric, (RotatedDesign.from_weights(columns, metric.root_weights),)
        )
        tuning = attrs.evolve(
            sampler.tuning, surrogate=surrogate, allows_gram=len(columns) <= MAX_PILOT_GRAM_COLUMNS
        )
        return SurrogateScheme(type(sampler)(reduced_problem, tuning), predictor)

    initial_scheme = rebuild_scheme(
        None, surrogate_fitting.build_initial_surrogate(reduced_problem, pilot)
    )
    return surrogate_fitting.fit_surrogate(initial_scheme, [pilot], rebuild_scheme).surrogate


def _refit_surrogate(
    tuning: Tuning, scheme: SurrogateScheme, chains: Sequence[Chain], sums: dict[str, Any]
) -> Tuning:
    """Refit the surrogate to the stage's draws, with the damping that the chains adapted to."""
    problem, path_count = scheme.problem, sums.pop("paths")
    damping = float(np.exp(sums.pop("log_damping") / path_count))
    if damping < MIN_DAMPING:
        damping = (
            1.0 if path_count >= MIN_PATHS or scheme.surrogate.damping == 1 else INITIAL_DAMPING
        )
    probes = surrogate_fitting.select_probe_columns(
        problem, chains, scheme.predictor.columns, sums["gradient"]
    )
    uncollapsed = tuple(
        name
        for name in scheme.predictor.component_designs
        if sums[ERROR_PREFIX + name] > MAX_SURROGATE_ERROR * path_count
    )
    uncollapsed = (
        uncollapsed if path_count >= MIN_PATHS else scheme.surrogate.uncollapsed_components
    )
    surrogate = QuadraticSurrogate.from_moments(problem, sums, probes, scheme.surrogate)
    corrections = {
        label: ratio_correction.fit_correction(sums[CORRECTION_PREFIX + label], rotated.prior)
        for label, rotated in scheme.predictor.component_designs.items()
        if label not in uncollapsed and CORRECTION_PREFIX + label in sums
    }
    calibrated = attrs.evolve(
        surrogate,
        damping=damping,
        uncollapsed_components=uncollapsed,
        ratio_prior_corrections=corrections,
    )
    tuning = attrs.evolve(tuning, surrogate=calibrated)
    if path_count < MIN_PATHS or not problem.likelihood.augments:
        return tuning
    information = float(np.sum(sums["information"]) / sums["draws"])
    if not _is_latent_faster(
        tuning, scheme, chains[0], information, sums["acceptance"] / path_count
    ):
        return tuning
    # Data augmentation makes the local moves, so the surrogate paths are left undamped.
    surrogate = attrs.evolve(
        surrogate, damping=1.0, uncollapsed_components=tuple(scheme.predictor.component_designs)
    )
    return attrs.evolve(tuning, uses_latent=True, surrogate=surrogate)


def _is_latent_faster(
    tuning: Tuning, scheme: SurrogateScheme, chain: Chain, information: float, acceptance: float
) -> bool:
    """Compare the schemes by their overstatement of the information times their cost per sweep."""
    problem, state, surrogate = scheme.problem, chain.state, tuning.surrogate
    assert surrogate is not None
    n_rows = len(problem.outcome)
    cost = 1 + n_rows * tuning.visits_per_sweep / LATENT_OVERHEAD_ELEMENTS
    # For p ≥ n, the surrogate can have a moderate acceptance rate and still miss the tails.
    is_accurate = surrogate.damping == 1 and (problem.n_terms < n_rows or acceptance > 0.5)
    if is_accurate and (cost > 2 or surrogate.updates_all_parameters(state.parameters)):
        return False
    fitted = problem.to_fitted(scheme.predictor.compute_eta(state), state.sigma2, state.parameters)
    weights = problem.likelihood.augment(problem.outcome, fitted, np.random.default_rng(0))[1]
    return (
        float(np.sum(weights)) * cost < LATENT_EFFICIENCY_FACTOR * surrogate.damping * information
    )


def _add_flip_sets(scheme: Scheme, chains: Sequence[Chain], rng: Generator) -> Tuning:
    """Search for modes from the first chain, and add its omitted pairs to every second chain."""
    state, tuning = chains[0].state, scheme.tuning
    result = mode_search.search_modes(scheme.problem, scheme.build_regression(state, 0), state, rng)
    for chain in chains[::2] if result.omitted_pairs else ():
        initialization.include_columns(np.concatenate(result.omitted_pairs), scheme, chain)
    flip_sets = (
        *tuning.flip_sets,
        *result.flip_sets,
        *mode_search.find_discordant_columns(scheme.problem, chains),
    )
    unique_sets = {tuple(columns.tolist()): columns for columns in flip_sets}
    return attrs.evolve(
        tuning, flip_sets=list(unique_sets.values()), is_searching_modes=bool(result.omitted_pairs)
    )
