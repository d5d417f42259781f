"""MCMC diagnostics for each parameter: R-hat, effective sample size and Monte Carlo error."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from vsusp._utils.text import MAX_ROWS, format_count, format_table, limit_rows
from vsusp.arrays import Floats, Ints, split_blocks
from vsusp.data.tables.labels import make_default_names
from vsusp.errors import DataError, OptionError
from vsusp.imputation.pooling import rank_within_imputations
from vsusp.posterior import convergence
from vsusp.posterior.diagnostics import (
    MIN_DRAWS,
    compute_ess_bulk,
    compute_ess_tail,
    compute_mcse_mean,
    compute_rhat,
)
from vsusp.posterior.draws import CoefficientDraws
from vsusp.results.fit.estimates import collect_scalar_draws, rank_variables
from vsusp.results.fit.fit_data import FitData

if TYPE_CHECKING:
    import pandas as pd

OK = "ok"
CONSTANT = "constant; unavailable"
ONE_CHAIN = "one chain; R-hat unavailable"


@attrs.frozen(eq=False, repr=False)
class DiagnosticResult:
    """Convergence diagnostics. Each array has one value per parameter, and NaN where unavailable.

    Attributes:
        feature_names: The name of each parameter.
        rhat: Rank-normalised split R-hat; above 1.01, the chains disagree.
        ess_bulk: The effective sample size for the centre of the posterior.
        ess_tail: The effective sample size for its 5% and 95% quantiles.
        mcse_mean: The Monte Carlo standard error of the posterior mean.
        flags: ``"ok"``, or what is wrong or unavailable.
        backend: The library that computed them.
    """

    feature_names: tuple[str, ...]
    rhat: Floats
    ess_bulk: Floats
    ess_tail: Floats
    mcse_mean: Floats
    flags: tuple[str, ...]
    backend: str = "vsusp"

    def summary(self, *, most: int | None = MAX_ROWS) -> str:
        """A text table of at most ``most`` rows. If it is truncated, the worst come first."""
        rows = np.arange(len(self.flags))
        title = f"Diagnostics of {format_count(len(rows), 'parameter')}"
        if len(limit_rows(rows, most)) < len(rows):
            title += ", worst first"
            is_ok = np.isin(self.flags, [OK, CONSTANT, ONE_CHAIN])
            rows = np.lexsort([self.ess_bulk, -self.rhat.round(2), is_ok])
        columns: dict[str, Any] = {
            "parameter": [self.feature_names[row] for row in rows],
            "R-hat": self.rhat[rows],
            "bulk ESS": self.ess_bulk[rows],
            "tail ESS": self.ess_tail[rows],
            "mean MCSE": self.mcse_mean[rows],
            "status": [self.flags[row] for row in rows],
        }
        formats = {"R-hat": ".3f", "bulk ESS": ",.0f", "tail ESS": ",.0f"}
        return f"{title}\n\n{format_table(columns, max_rows=most, formats=formats)}"

    def to_frame(self) -> pd.DataFrame:
        """One row per parameter."""
        import pandas as pd

        names = ["rhat", "ess_bulk", "ess_tail", "mcse_mean", "flags"]
        index = pd.Index(self.feature_names, name="parameter")
        return pd.DataFrame({name: getattr(self, name) for name in names}, index=index)

    def __repr__(self) -> str:
        return self.summary()


def diagnostics(draws: Any, *, feature_names: Sequence[str] | None = None) -> DiagnosticResult:
    """Compute R-hat, bulk and tail ESS, and the Monte Carlo standard error of every coefficient.

    Args:
        draws: A fit, whose intercept and noise are diagnosed too, or an array with axes
            (chain, draw, predictor). Each chain needs at least four draws.
        feature_names: The names of an array's predictors; by default ``x1``, ``x2``, ….
    """
    if not isinstance(draws, FitData):
        chains, names = validate_chains(draws, feature_names)
        return _diagnose_draws(chains, np.arange(len(names)), names, {})
    if feature_names is not None:
        raise OptionError("feature_names is for an array of draws; a fit has its own names.")
    scalars = collect_scalar_draws(draws, include_prior=False)
    return _diagnose_fit(draws, np.arange(draws.draws.n_columns), scalars)


def diagnose_top_variables(fit: FitData, max_variables: int | None) -> DiagnosticResult:
    """Diagnose the top-ranked variables, and every parameter that is not a coefficient."""
    columns = fit.variables.get_columns(np.sort(limit_rows(rank_variables(fit), max_variables)))
    return _diagnose_fit(fit, columns, collect_scalar_draws(fit))


def validate_chains(
    draws: Any, feature_names: Sequence[str] | None = None
) -> tuple[CoefficientDraws, tuple[str, ...]]:
    """Validate an array with axes (chain, draw, predictor); return its draws and column names."""
    try:
        array = np.asarray(draws)
    except ValueError as error:
        raise DataError(f"The chains must all have the same shape: {error}") from None
    if array.ndim != 3 or not array.size or array.dtype.kind not in "fiub":
        raise DataError(
            "draws must be a fit, or numbers with axes (chain, draw, predictor), not "
            f"{array.dtype} values of shape {array.shape}. For one chain, pass draws[None]."
        )
    if not np.isfinite(array).all():
        chain, draw, column = np.argwhere(~np.isfinite(array))[0]
        raise DataError(
            f"draws[{chain}, {draw}, {column}] is {array[chain, draw, column]}; all must be finite."
        )
    column_count = array.shape[2]
    raw_names = make_default_names(column_count) if feature_names is None else feature_names
    names = (raw_names,) if isinstance(raw_names, str) else tuple(map(str, raw_names))
    if len(names) != column_count or len(set(names)) != column_count:
        raise DataError(
            f"feature_names must hold {column_count:,} different names, one per predictor, "
            f"not {len(names):,} of which {len(set(names)):,} differ."
        )
    return CoefficientDraws(array.reshape(-1, column_count), len(array)), names


def _diagnose_fit(fit: FitData, columns: Ints, scalars: Mapping[str, Floats]) -> DiagnosticResult:
    names = [f"beta[{fit.feature_names[column]}]" for column in columns]
    return _diagnose_draws(
        fit.draws, columns, names, scalars, fit.metadata.get("draws_by_imputation")
    )


def _diagnose_draws(
    draws: CoefficientDraws,
    columns: Ints,
    names: Sequence[str],
    scalars: Mapping[str, Floats],
    lengths: Sequence[int] | None = None,
) -> DiagnosticResult:
    if (length := draws.n_pooled // draws.n_chains) < MIN_DRAWS:
        raise DataError(f"Diagnostics need at least four draws in each chain, not {length}.")
    parts = [
        _compute_statistics(draws.by_chain(columns[block]), lengths)
        for block in split_blocks(len(columns), draws.n_pooled)
    ]
    parts += [_compute_statistics(values[:, :, None], lengths) for values in scalars.values()]
    rhat, bulk, tail, mcse = np.concatenate(parts, axis=1)
    flags = tuple(_format_flag(*values, draws.n_chains) for values in zip(rhat, bulk, strict=True))
    return DiagnosticResult((*names, *scalars), rhat, bulk, tail, mcse, flags)


def _compute_statistics(chains: Floats, lengths: Sequence[int] | None) -> Floats:
    """R-hat, bulk ESS, tail ESS and MCSE, with axes (statistic, parameter)."""
    within = rank_within_imputations(chains, lengths)
    statistics = (compute_rhat, compute_ess_bulk, compute_ess_tail)
    return np.array([*(statistic(within) for statistic in statistics), compute_mcse_mean(chains)])


def _format_flag(rhat: float, bulk: float, n_chains: int) -> str:
    if np.isnan(bulk):
        return CONSTANT
    faults = {
        "high R-hat": rhat > convergence.MAX_RHAT,
        "low ESS": bulk < convergence.MIN_ESS,
        ONE_CHAIN: n_chains == 1,
    }
    return "; ".join(fault for fault, applies in faults.items() if applies) or OK
