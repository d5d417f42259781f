"""Convergence checks by rank-normalised R-hat and ESS (Vehtari et al. 2021), and by MCSE."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from vsusp.arrays import Floats, Ints, split_blocks
from vsusp.data.design.design import Design
from vsusp.posterior.diagnostics import compute_ess_bulk, compute_rhat
from vsusp.posterior.posterior import Posterior

MAX_RHAT = 1.01
MIN_ESS = 400
MAX_INCLUSION_ERROR = 0.03
MAX_MONITORED = 50


def compute_inclusion_mcse(included: Any, n_chains: int) -> Floats:
    """Return batch-means Monte Carlo standard errors of the inclusion probabilities.

    ``included`` is a CSR matrix with an entry wherever a pooled draw includes a variable.
    """
    n_pooled, variable_count = included.shape
    batch_count = n_chains * min(n_pooled // n_chains, max(4, 16 // n_chains))
    batch_index = np.repeat(np.arange(n_pooled) * batch_count // n_pooled, np.diff(included.indptr))
    counts = np.bincount(
        batch_index * variable_count + included.indices, minlength=batch_count * variable_count
    )
    lengths = np.bincount(np.arange(n_pooled) * batch_count // n_pooled)
    batch_means = counts.reshape(batch_count, variable_count) / lengths[:, None]
    return batch_means.std(axis=0, ddof=min(1, batch_count - 1)) / np.sqrt(batch_count)


@attrs.frozen(eq=False)
class Convergence:
    """Convergence diagnostics of the monitored quantities.

    Attributes:
        names: The noise variance, the global parameters, the model size, the log likelihood and
            the monitored coefficients.
        inclusion_error: The largest Monte Carlo standard error of an inclusion probability.
        least_sure: The variable with that error.
    """

    names: tuple[str, ...]
    rhat: Floats
    ess_bulk: Floats
    inclusion_error: float = 0.0
    least_sure: str | None = None

    @property
    def max_rhat(self) -> float:
        return float(np.fmax.reduce(self.rhat, initial=np.nan))

    @property
    def min_ess(self) -> float:
        return float(np.fmin.reduce(self.ess_bulk, initial=np.nan))

    @property
    def converged(self) -> bool:
        chains_agree = self.max_rhat <= MAX_RHAT and self.inclusion_error <= MAX_INCLUSION_ERROR
        return chains_agree and self.min_ess >= MIN_ESS

    def to_dict(self) -> dict[str, Any]:
        """Return the diagnostics as JSON values. ``worst`` is the quantity with the lowest ESS."""
        has_ess = np.isfinite(self.min_ess)
        return {
            "converged": self.converged,
            "max_rhat": self.max_rhat if np.isfinite(self.max_rhat) else None,
            "min_ess": self.min_ess if has_ess else None,
            "worst": self.names[int(np.nanargmin(self.ess_bulk))] if has_ess else None,
            "max_inclusion_error": self.inclusion_error,
            "least_sure": self.least_sure,
            "n_checked": len(self.names),
        }


def select_monitored_columns(posterior: Posterior, design: Design | None) -> Ints:
    """Select the coefficients to monitor: of those eligible, the `MAX_MONITORED` slowest mixing.

    One is eligible if its inclusion probability exceeds ½ or, under a continuous prior, if its
    root mean square is at least one standard error or among the three largest.
    """
    draws = posterior.coefficients
    magnitude = np.hypot(draws.mean, draws.sd)
    if design is not None and "inclusion_error" in posterior.by_variable:
        inclusion = posterior.by_variable["inclusion"][design.variables.variable_indices]
        columns = np.flatnonzero((inclusion > 0.5) & (magnitude > 0))
    elif design is not None and posterior.sigma2 is not None:
        magnitude *= design.scale * np.sqrt(design.n_observations / np.median(posterior.sigma2))
        columns = np.argsort(-magnitude, kind="stable")[: max(3, np.count_nonzero(magnitude >= 1))]
    else:
        columns = np.argsort(-magnitude, kind="stable")[: 20 * MAX_MONITORED]
    if len(columns) <= MAX_MONITORED:
        return columns
    spans = split_blocks(len(columns), draws.n_pooled)
    variance_ratios = np.concatenate(
        [_compute_batch_variance_ratio(draws.by_chain(columns[span])) for span in spans]
    )
    return columns[np.argsort(-variance_ratios, kind="stable")[:MAX_MONITORED]]


def assess_convergence(
    posterior: Posterior, design: Design | None, transform: Callable[[Floats], Floats] = np.asarray
) -> Convergence:
    """Compute the diagnostics, after applying ``transform`` to the monitored draws."""
    columns = select_monitored_columns(posterior, design)
    labels = design.variables.feature_names if design else range(1, columns.max() + 2)
    monitored = _collect_monitored_parameters(posterior)
    draws = transform(np.dstack([posterior.coefficients.by_chain(columns), *monitored.values()]))
    names = (*(f"beta[{labels[column]}]" for column in columns), *monitored)
    # For a single chain, R-hat compares its two halves.
    half = draws.shape[1] // 2
    halves = draws if len(draws) > 1 else np.stack([draws[0, :half], draws[0, half : 2 * half]])
    convergence = Convergence(
        names, compute_rhat(halves if half else draws), compute_ess_bulk(draws)
    )
    if design is None or (errors := posterior.by_variable.get("inclusion_error")) is None:
        return convergence
    max_error_variable = design.variables.names[errors.argmax()]
    return attrs.evolve(
        convergence, inclusion_error=float(errors.max()), least_sure=max_error_variable
    )


def _collect_monitored_parameters(posterior: Posterior) -> dict[str, Floats]:
    parameters = {**posterior.prior_draws, **posterior.likelihood_draws, "sigma2": posterior.sigma2}
    parameters |= {
        f"sd[{label}]": component.sd for label, component in posterior.components.items()
    }
    parameters |= {"model size": parameters.pop("effective", None), "fit": posterior.log_likelihood}
    monitored = {}
    for name, draws in parameters.items():
        if draws is not None and draws.ndim == 2:
            monitored[name] = draws
        elif draws is not None and draws.shape[2] <= MAX_MONITORED // 2:
            # Longer vectors of scales are monitored indirectly, through their coefficients.
            for index, entry in enumerate(posterior.entries[name]):
                monitored[f"{name}[{entry}]"] = draws[:, :, index]
    return monitored


def _compute_batch_variance_ratio(draws: Floats) -> Floats:
    """Return each quantity's between-batch variance as a fraction of its total variance."""
    batches = np.array_split(draws, min(8, draws.shape[1]), axis=1)
    means = np.vstack([batch.mean(axis=1) for batch in batches])
    return np.round(means.var(axis=0) / np.maximum(draws.var(axis=(0, 1)), 1e-300), 9)
