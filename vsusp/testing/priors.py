"""Conformance checks for a prior."""

import copy
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
from numpy.random import Generator

from vsusp.api.fitting import fit_design
from vsusp.data.columns.outcome import Outcome
from vsusp.data.columns.variables import Variables
from vsusp.data.design.design import Design
from vsusp.errors import VsuspWarning
from vsusp.likelihoods import Gaussian
from vsusp.model.model import Model, Sampling
from vsusp.priors import (
    Effects,
    GlobalLocalPrior,
    Prior,
    Problem,
    ScaledPrior,
    State,
    TwoGroupPrior,
)
from vsusp.registry import get_plugin_name, resolve_plugin
from vsusp.testing.checks import Check, require, run_checks
from vsusp.testing.densities import require_matching_density
from vsusp.testing.joint import ROWS_BY_LAYOUT, compute_prior_statistics, joint_distribution
from vsusp.testing.options import check_options
from vsusp.testing.stationarity import Statistics, find_nonstationary_statistics
from vsusp.testing.structure import make_test_variables

ADVICE = {
    "block": "This sampler uses update() and log_density_global(), and for a two-group prior "
    "draw_slab() and inclusion(). Compare them with draw().",
    "fast": "This sampler uses draw_local() and log_density_local(), or draw_slab() and "
    "inclusion(), as well as update(). It assumes that the local variances are i.i.d. and "
    "independent of the rest of the state: compare that with draw().",
}


def prior_checks(
    prior: Any,
    *,
    names: Sequence[str] | None = None,
    groups: Sequence[Any] | None = None,
    annotations: Any = None,
    parents: Mapping[str, Sequence[str]] | None = None,
    effort: float = 1.0,
    seed: int = 0,
) -> list[Check]:
    """List the checks for a prior, the fastest and most specific first.

    Args:
        prior: A name, class or instance. It must be proper, and its options must suit the names.
        names: Five or more variables; by default x1 to x7. The third is made a factor.
        groups: A label for each variable, which the prior sees as ``problem.groups["group"]``.
        annotations: As for `vsusp.fit`. Without these or groups, there are three groups and the
            annotations ``score`` and ``flag``.
        parents: For each interaction, the names of its parents. By default the last two variables
            are interactions among the first three.
        effort: A multiplier for the number of draws. At 4, errors half as large are detected.
        seed: Seeds every check.
    """
    prior = resolve_plugin("prior", prior)
    variables = make_test_variables(names, groups, annotations, parents)
    problem = _make_problem(variables)
    problem.require(prior)
    resolved = prior.resolve(problem)
    checks = [
        Check("options", partial(check_options, "prior", prior)),
        Check("states", partial(check_states, resolved, problem)),
    ]
    applies = {
        check_local_density: isinstance(resolved, GlobalLocalPrior),
        check_global_density: isinstance(resolved, ScaledPrior),
    }
    checks += [
        Check(check.__name__.removeprefix("check_"), partial(check, resolved, effort, seed))
        for check in applies
        if applies[check]
    ]
    checks.append(Check("update", partial(check_update, resolved, problem, effort, seed)))
    supports_fast = isinstance(prior, GlobalLocalPrior | TwoGroupPrior)
    for sampler in ("block", "fast") if supports_fast else ("block",):
        for layout in ROWS_BY_LAYOUT:
            options: Any = {"sampler": sampler, "layout": layout, "effort": effort, "seed": seed}
            run = partial(
                joint_distribution, prior, variables=variables, advice=ADVICE[sampler], **options
            )
            checks.append(Check(f"joint_{sampler}_{layout}", run))
    return [*checks, Check("fit", partial(check_fit, prior, variables))]


def check_prior(prior: Any, **options: Any) -> None:
    """Run `prior_checks` with these options, and raise `CheckFailure` at the first that fails."""
    subject = f"The prior {get_plugin_name(resolve_plugin('prior', prior))!r}"
    run_checks(subject, prior_checks(prior, **options))


def check_states(prior: Prior, problem: Problem) -> None:
    def draw_states() -> list[State]:
        rng = np.random.default_rng(0)
        initial, drawn = prior.initial(problem, rng), prior.draw(problem, rng)
        _require_state(initial, "initial", problem)
        _require_state(drawn, "draw", problem)
        before = copy.deepcopy(drawn)
        updated = prior.update(drawn, _draw_effects(drawn, problem, rng), problem, rng)
        _require_state(updated, "update", problem)
        require(
            _is_same_state(before, drawn),
            "update() changes the state that it is given. Copy first.",
        )
        require(
            _get_shapes(initial) == _get_shapes(drawn) == _get_shapes(updated),
            "initial(), draw() and update() do not all return the same parameters. Look at `cap`, "
            "`other`, `scales` and `log_odds`; attrs.evolve(state, ...) keeps those that do not "
            "change.",
        )
        return [initial, drawn, updated]

    require(
        all(map(_is_same_state, draw_states(), draw_states(), strict=True)),
        "one seed gave two results. Take every random number from the `rng` argument.",
    )


def check_local_density(prior: Any, effort: float, seed: int) -> None:
    draws = prior.draw_local(round(400_000 * effort), np.random.default_rng(seed))
    require(np.min(draws) >= 0, f"draw_local() returned {np.min(draws)}, not a valid variance.")
    require_matching_density(draws, prior.log_density_local, "local", normalized=True)


def check_global_density(prior: Any, effort: float, seed: int) -> None:
    rng = np.random.default_rng(seed)
    draws = np.array([prior.draw_global(rng) for _ in range(round(40_000 * effort))])
    require(
        prior.learns_global == (draws.min() < draws.max()),
        "draw_global() must be random exactly when log_density_global() is not None.",
    )
    if prior.learns_global:
        require_matching_density(draws, prior.log_density_global, "global", normalized=False)


def check_update(prior: Prior, problem: Problem, effort: float, seed: int) -> None:
    """Geweke's joint-distribution test without data, of only ``draw`` and ``update``."""

    def simulate_trajectory(rng: Generator) -> Iterator[Statistics]:
        state = prior.draw(problem, rng)
        while True:
            yield compute_prior_statistics(state, problem.sizes > 1)
            state = prior.update(state, _draw_effects(state, problem, rng), problem, rng)

    failures = find_nonstationary_statistics(
        simulate_trajectory, round(200 * effort), 20, np.random.default_rng(seed)
    )
    require(
        not failures,
        f"update() does not preserve the distribution of draw(): {'; '.join(failures[:4])}. "
        "Check the shape and scale of the first one's conditional. A variable has effects.sizes "
        "coefficients, and an auxiliary variable must be drawn before anything that depends on it.",
    )


def check_fit(prior: Prior, variables: Variables) -> None:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, variables.sizes.sum()))
    design = Design(X, Outcome(2 * X[:, 0] + rng.standard_normal(60)), variables)
    sampling = Sampling(draws=100, burnin=100, chains=2, n_jobs=1, random_state=0)
    with warnings.catch_warnings(action="ignore", category=VsuspWarning):
        result = fit_design(design, Model(prior, Gaussian()), sampling)
    means = result.coefficients
    require(
        np.isfinite(means).all() and np.abs(means).argmax() == 0,
        f"for coefficients (2, 0, …, 0) its posterior means are {means.round(3)}. "
        "Look at initial() and at the default scales.",
    )


def _make_problem(variables: Variables) -> Problem:
    shrunk = np.flatnonzero(~variables.always)
    return Problem.of(variables, shrunk, n_observations=20, information=20.0)


def _draw_effects(state: State, problem: Problem, rng: Generator) -> Effects:
    return Effects(state.variances() * rng.chisquare(problem.sizes), problem.sizes)


def _require_state(state: Any, method: str, problem: Problem) -> None:
    require(isinstance(state, State), f"{method}() returned {state!r:.60}, not a State.")
    require(
        np.shape(state.local) == (problem.n_variables,),
        f"{method}() returned local variances of shape {np.shape(state.local)}. There must be "
        f"one per variable, ({problem.n_variables},), however many columns a factor has.",
    )
    require(
        np.all(state.local >= 0) and np.ndim(state.tau2) == 0 and state.tau2 > 0 and state.cap > 0,
        f"{method}() returned a variance that is negative, NaN or of the wrong shape: {state}.",
    )


def _flatten_state(state: State) -> dict[str, Any]:
    fields = {**attrs.asdict(state, recurse=False), "other": None}
    return {name: value for name, value in {**fields, **state.other}.items() if value is not None}


def _get_shapes(state: State) -> tuple[Any, ...]:
    return {name: np.shape(value) for name, value in _flatten_state(state).items()}, np.isinf(
        state.cap
    )


def _is_same_state(state: State, other: State) -> bool:
    first, second = _flatten_state(state), _flatten_state(other)
    return first.keys() == second.keys() and all(
        np.array_equal(first[name], second[name], equal_nan=True) for name in first
    )
