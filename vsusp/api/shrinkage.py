"""Prior and posterior distributions of the shrinkage factor κ.

With uncorrelated predictors, a coefficient's mean given its prior variance σ²v is 1 − κ times its
least-squares estimate, where κ = 1 / (1 + information × v). The sum of 1 − κ over the coefficients
is their effective number.
"""

from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from vsusp.arrays import Floats, split_blocks
from vsusp.data.tables.labels import make_default_names
from vsusp.engine.problem.standardized import StandardizedProblem
from vsusp.errors import OptionError
from vsusp.options import at_least
from vsusp.posterior.draws import CoefficientDraws
from vsusp.priors import Prior, Problem
from vsusp.registry import get_plugin_name, resolve_plugin
from vsusp.results.effects.shrinkage_data import PriorShrinkageData, ShrinkageData
from vsusp.results.fit.estimates import get_tail_levels
from vsusp.results.fit.fit_data import FitData

if TYPE_CHECKING:
    pass


MIN_DRAWS, MAX_DRAWS, MAX_VARIANCE_COUNT = 200, 4000, 10_000_000
KAPPAS_PER_DRAW = 50


class PriorShrinkage(PriorShrinkageData):
    """The prior distribution of the shrinkage factors and the effective number of coefficients."""

    def plot(self, kind: str = "kappa", **options: Any) -> Any:
        """Draw the prior of ``"kappa"`` or of the ``"effective"`` number of coefficients."""
        from vsusp.plots.shrinkage import plot_prior_shrinkage

        return plot_prior_shrinkage(self, kind, **options)


class Shrinkage(ShrinkageData):
    """The shrinkage factors of a fit."""

    prior: PriorShrinkage

    def plot(self, kind: str = "kappa", **options: Any) -> Any:
        """Draw the least shrunk variables' ``"kappa"``, or the ``"effective"`` number."""
        from vsusp.plots.shrinkage import plot_shrinkage

        return plot_shrinkage(self, kind, **options)


def prior_shrinkage(
    prior: Any, n: int, p: int, *, random_state: Any = 0, **options: Any
) -> PriorShrinkage:
    """Simulate the shrinkage factors that a prior implies for a Gaussian regression.

    Args:
        prior: A name, a `Prior`, or a mapping of ``name`` and options.
        n: The number of observations.
        p: The number of standardised predictors, which are named ``x1``, ``x2`` and so on.
        random_state: Seeds the simulation.
        **options: Options of the prior, such as ``expected_signals``.
    """
    at_least(1).check("n", n)
    at_least(1).check("p", p)
    names = make_default_names(p)
    problem = Problem(names, np.ones(p, np.int64), n, float(n))
    problem.require(prior := resolve_plugin("prior", prior, **options))
    return _simulate_prior_shrinkage(
        prior.resolve(problem), problem, np.full(p, float(n)), random_state
    )


def compute_shrinkage(fit: FitData, interval: float = 0.9) -> Shrinkage:
    """Summarise the posterior and prior of each variable's κ. See `Fit.shrinkage`."""
    low, high = get_tail_levels(interval)
    if fit.model is None or "shrinkage" not in fit.offers:
        raise OptionError(
            "Shrinkage factors need the prior's variances, which come with vsusp.fit and not with "
            "draws made elsewhere."
        )
    problem = StandardizedProblem.from_design(fit.training, fit.model, condensed=False)
    means = fit.posterior.by_variable
    median = lower = upper = None
    if fit.posterior.local is not None:
        quantiles = np.tile(means["kappa"], (3, 1))
        levels = [0.5, high, low]
        quantiles[:, problem.term_variables] = _compute_kappa_quantiles(fit, problem, levels)
        median, lower, upper = quantiles
    return Shrinkage(
        fit.variable_names,
        means["kappa"],
        means["unshrunk"],
        median,
        lower,
        upper,
        interval,
        fit.posterior.prior_draws["effective"].ravel(),
        _simulate_prior_shrinkage(
            problem.prior, problem.prior_problem, problem.information, 0, problem.cap
        ),
    )


def _compute_kappa_quantiles(
    fit: FitData, problem: StandardizedProblem, levels: list[float]
) -> Floats:
    """Return each term's κ at the quantiles ``levels`` of its variance, shape (level, term)."""
    local, draw_count = fit.posterior.local, fit.draws.n_pooled
    tau2 = np.ravel(fit.posterior.prior_draws.get("tau2", np.ones(draw_count)))[:, None]
    cap = np.ravel(fit.posterior.prior_draws.get("cap", np.inf))[:, None]
    if problem.has_exact_zeros:
        variances = local[:, problem.term_variables].multiply(tau2).tocsr()
        variances.data /= 1 + variances.data / np.resize(cap, draw_count)[variances.tocoo().row]
        quantiles = CoefficientDraws(variances, 1).quantiles(levels)
        return 1 / (1 + problem.information * quantiles)
    stored, block_quantiles = CoefficientDraws(local, 1), []
    spike = problem.two_group_prior.spike if problem.two_group_prior else 0.0
    for block in split_blocks(problem.n_terms, draw_count):
        # Under a two-group prior only the included variables' values are stored.
        uncapped = tau2 * np.maximum(stored.pooled(problem.term_variables[block]), spike)
        block_quantiles.append(
            CoefficientDraws(uncapped / (1 + uncapped / cap), 1).quantiles(levels)
        )
    return 1 / (1 + problem.information * np.hstack(block_quantiles))


def _simulate_prior_shrinkage(
    prior: Prior, problem: Problem, information: Floats, seed: Any, cap: float = np.inf
) -> PriorShrinkage:
    rng, variable_count = np.random.default_rng(seed), problem.n_variables
    kappas, effective = [], []
    for _ in range(np.clip(MAX_VARIANCE_COUNT // variable_count, MIN_DRAWS, MAX_DRAWS)):
        state = prior.draw(problem, rng)
        kappa = 1 / (1 + information * attrs.evolve(state, cap=min(state.cap, cap)).variances())
        kappas.append(kappa[rng.integers(variable_count, size=KAPPAS_PER_DRAW)])
        effective.append((1 - kappa) @ problem.sizes)
    column_count = int(problem.sizes.sum())
    return PriorShrinkage(
        get_plugin_name(prior), column_count, np.concatenate(kappas), np.array(effective)
    )
