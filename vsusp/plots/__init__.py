"""Matplotlib plots. Each takes an optional ``ax``, and returns the axes that it drew on."""

from vsusp.plots.canvas import save_plot
from vsusp.plots.chains import plot_autocorrelation, plot_trace
from vsusp.plots.effects import (
    plot_calibration,
    plot_curve,
    plot_effects,
    plot_quantiles,
    plot_residuals,
)
from vsusp.plots.evaluation import plot_agreement, plot_comparison, plot_evaluation, plot_pareto_k
from vsusp.plots.fit import FIT_PLOTS, plot_fit
from vsusp.plots.paths import plot_path, plot_sets, plot_tuning
from vsusp.plots.selection import SELECTION_PLOTS, plot_selection
from vsusp.plots.shrinkage import plot_prior_shrinkage, plot_shrinkage
from vsusp.plots.variables import plot_coefficients, plot_inclusion, plot_positions, plot_scores

__all__ = [
    "FIT_PLOTS",
    "SELECTION_PLOTS",
    "plot_agreement",
    "plot_autocorrelation",
    "plot_calibration",
    "plot_coefficients",
    "plot_comparison",
    "plot_curve",
    "plot_effects",
    "plot_evaluation",
    "plot_fit",
    "plot_inclusion",
    "plot_pareto_k",
    "plot_path",
    "plot_positions",
    "plot_prior_shrinkage",
    "plot_quantiles",
    "plot_residuals",
    "plot_scores",
    "plot_selection",
    "plot_sets",
    "plot_shrinkage",
    "plot_trace",
    "plot_tuning",
    "save_plot",
]
