"""Prior and posterior plots of shrinkage factors and the effective number of coefficients."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from vsusp._utils.text import format_number, limit_rows
from vsusp.arrays import Floats
from vsusp.plots.canvas import (
    BLUE,
    DARK_GRAY,
    GRAY,
    MAX_LABELS,
    add_legend,
    format_truncation,
    get_plot_function,
    prepare_axes,
    set_labels,
    set_row_labels,
)
from vsusp.results.effects.shrinkage_data import PriorShrinkageData, ShrinkageData

_KAPPA_AXIS = "Shrinkage factor κ (0: unshrunk, 1: shrunk to zero)"


def plot_shrinkage(shrinkage: ShrinkageData, kind: str = "kappa", **options: Any) -> Axes:
    """Plot what `Fit.shrinkage` returns.

    Args:
        shrinkage: The shrinkage of a fit.
        kind: ``"kappa"`` for the least shrunk variables, or ``"effective"`` for the effective
            number of coefficients under the prior and the posterior.
        **options: ``ax``, and for ``"kappa"`` the number of rows, ``most``.
    """
    return get_plot_function(
        kind, {"kappa": _plot_posterior_kappa, "effective": _plot_posterior_effective}
    )(shrinkage, **options)


def plot_prior_shrinkage(
    prior: PriorShrinkageData, kind: str = "kappa", *, ax: Axes | None = None
) -> Axes:
    """Plot what `vsusp.prior_shrinkage` returns.

    Args:
        prior: The shrinkage that a prior implies.
        kind: ``"kappa"`` for the distribution of one shrinkage factor, or ``"effective"`` for
            that of the effective number of coefficients.
        ax: Where to draw; by default, a new figure.
    """
    return get_plot_function(
        kind, {"kappa": _plot_prior_kappa, "effective": _plot_prior_effective}
    )(prior, ax)


def _plot_posterior_kappa(
    shrinkage: ShrinkageData, *, most: int = MAX_LABELS, ax: Axes | None = None
) -> Axes:
    shown = limit_rows(np.argsort(shrinkage.kappa, kind="stable"), most)
    ax = prepare_axes(ax, len(shown))
    rows = set_row_labels(ax, (shrinkage.names[index] for index in shown))
    handles: dict[str, Any] = {
        "posterior mean": ax.scatter(shrinkage.kappa[shown], rows, color=BLUE, s=30, zorder=3)
    }
    if shrinkage.lower is not None and shrinkage.upper is not None:
        handles[f"{100 * shrinkage.interval:g}% interval"] = ax.hlines(
            rows, shrinkage.lower[shown], shrinkage.upper[shown], color=BLUE, alpha=0.4, linewidth=2
        )
    handles["prior mean"] = ax.axvline(
        float(shrinkage.prior.kappa.mean()), color=DARK_GRAY, linewidth=0.8, linestyle=(0, (3, 3))
    )
    ax.set_xlim(-0.02, 1.02)
    set_labels(
        ax,
        "Least shrunk variables" + format_truncation(len(shown), len(shrinkage.names)),
        _KAPPA_AXIS,
    )
    add_legend(ax, handles)
    return ax


def _plot_prior_kappa(prior: PriorShrinkageData, ax: Axes | None) -> Axes:
    ax = prepare_axes(ax)
    counts, edges = np.histogram(prior.kappa, bins=40, range=(0, 1))
    ax.stairs(counts / counts.sum(), edges, fill=True, color=BLUE)
    if counts.max() > 0.5 * counts.sum():
        # Under a sparse prior the mass at 1 would hide the other bins.
        ax.set_yscale("log")
    set_labels(ax, f"Shrinkage under the {prior.name} prior", _KAPPA_AXIS, "Prior probability")
    return ax


def _plot_prior_effective(prior: PriorShrinkageData, ax: Axes | None) -> Axes:
    return _draw_effective_histograms({"prior": (prior.effective, BLUE)}, prior.n_coefficients, ax)


def _plot_posterior_effective(shrinkage: ShrinkageData, *, ax: Axes | None = None) -> Axes:
    samples = {
        "prior": (shrinkage.prior.effective, GRAY),
        "posterior": (shrinkage.effective, BLUE),
    }
    return _draw_effective_histograms(samples, shrinkage.prior.n_coefficients, ax)


def _draw_effective_histograms(
    samples: dict[str, tuple[Floats, str]], total: int, ax: Axes | None
) -> Axes:
    ax = prepare_axes(ax)
    upper_limit = (
        max(1.0, *(float(np.quantile(draws, 0.995)) for draws, _ in samples.values())) * 1.05
    )
    if upper_limit > 100:
        edges = np.expm1(np.linspace(0, np.log1p(upper_limit), 41))
        ax.set_xscale("function", functions=(np.log1p, np.expm1))
        ax.set_xticks([0, 3, *(10 ** np.arange(1, np.log10(upper_limit)))])
        ax.xaxis.set_major_formatter("{x:,.0f}")
    else:
        # Bins are centred on integers, near which a two-group prior's draws concentrate.
        width = 1.0 if upper_limit > 12 else 0.5
        edges = np.r_[0, np.arange(width / 2, upper_limit + width, width)]
    handles = {}
    for label, (draws, color) in samples.items():
        frequency = np.histogram(draws, edges)[0] / len(draws)
        text = f"{label} (median {format_number(float(np.median(draws)), 2)})"
        handles[text] = ax.stairs(frequency, edges, fill=True, color=color, alpha=0.7)
    ax.set_xlim(0, edges[-1])
    quantity = f"Effective number of coefficients, Σ(1 − κ), out of {total:,}"
    set_labels(ax, "Effective number of coefficients", quantity, "Probability")
    add_legend(ax, handles)
    return ax
