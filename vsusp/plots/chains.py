"""MCMC trace and autocorrelation plots."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from vsusp._utils.text import truncate_middle
from vsusp.arrays import Floats
from vsusp.errors import OptionError, suggest_name
from vsusp.options import at_least, is_integer
from vsusp.plots.canvas import (
    CHAIN_COLORS,
    GRAY,
    add_legend,
    prepare_axes,
    set_labels,
    show_message,
)
from vsusp.results.fit.diagnostics import validate_chains
from vsusp.results.fit.estimates import collect_scalar_draws
from vsusp.results.fit.fit_data import FitData


def plot_trace(draws: Any, *, variable: int | str = 0, ax: Axes | None = None) -> Axes:
    """Each chain's draws of one parameter, in order.

    Args:
        draws: A fit, or an array with axes (chain, draw, predictor).
        variable: A column's zero-based index, or its name. A fit's other parameters are given
            by name too, such as ``"sigma2"``.
        ax: Where to draw; by default, a new figure.
    """
    name, chains = _get_chains(draws, variable)
    ax = prepare_axes(ax)
    _draw_chains(ax, chains, linewidth=0.6, alpha=0.8)
    if chains.min() > 0 and chains.max() > 1000 * chains.min():
        ax.set_yscale("log")
    set_labels(ax, f"Trace of {name}", "Retained draw", name)
    return ax


def plot_autocorrelation(
    draws: Any, *, variable: int | str = 0, max_lag: int = 40, ax: Axes | None = None
) -> Axes:
    """Each chain's autocorrelation for one parameter. It is undefined for a constant chain.

    Args:
        draws: A fit, or an array with axes (chain, draw, predictor).
        variable: An index or a name, as in `plot_trace`.
        max_lag: The largest lag shown, if the chains are that long.
        ax: Where to draw; by default, a new figure.
    """
    at_least(0).check("max_lag", max_lag)
    name, chains = _get_chains(draws, variable)
    ax = prepare_axes(ax)
    set_labels(ax, f"Autocorrelation of {name}", "Lag", "Autocorrelation")
    is_varying = np.ptp(chains, axis=1) > 0
    if not is_varying.any():
        return show_message(ax, "The draws are constant, so they have no autocorrelation.")
    length = chains.shape[1]
    centered = chains - chains.mean(axis=1, keepdims=True)
    lags = range(min(max_lag, length - 1) + 1)
    autocovariance = np.array(
        [np.vecdot(centered[:, lag:], centered[:, : length - lag]) for lag in lags]
    )
    _draw_chains(
        ax,
        (autocovariance / np.where(is_varying, autocovariance[0], np.nan)).T,
        marker=".",
        linewidth=1,
    )
    ax.grid(axis="y", color=GRAY, alpha=0.25)
    ax.locator_params(axis="x", integer=True)
    return ax


def _draw_chains(ax: Axes, chains: Floats, **style: Any) -> None:
    lines = {
        f"chain {index + 1}": ax.plot(chain, color=color, **style)[0]
        for index, (chain, color) in enumerate(zip(chains, cycle(CHAIN_COLORS)))
    }
    ax.margins(x=0.01)
    if 1 < len(lines) <= len(CHAIN_COLORS):
        add_legend(ax, lines)


def _get_chains(source: Any, variable: int | str) -> tuple[str, Floats]:
    """A parameter's label, and its draws with axes (chain, draw)."""
    if isinstance(source, FitData):
        draws, names, scalars = source.draws, source.feature_names, collect_scalar_draws(source)
    else:
        (draws, names), scalars = validate_chains(source), {}
    if isinstance(variable, str):
        if variable in names:
            variable = names.index(variable)
        elif variable in scalars:
            return variable, scalars[variable]
        else:
            hint = suggest_name(variable, [*names, *scalars])
            raise OptionError(f"variable names {variable!r}, which has no draws. {hint}")
    if not (is_integer(variable) and 0 <= variable < len(names)):
        raise OptionError(
            f"variable must be a name or an index from 0 to {len(names) - 1}, not {variable!r}."
        )
    return truncate_middle(names[variable]), draws.by_chain([variable])[:, :, 0]
