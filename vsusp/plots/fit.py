"""The plots of a fit, by name."""

from typing import Any

from matplotlib.axes import Axes

from vsusp.plots.canvas import PlotFunction, get_plot_function
from vsusp.plots.chains import plot_autocorrelation, plot_trace
from vsusp.plots.effects import (
    plot_calibration,
    plot_curve,
    plot_effects,
    plot_quantiles,
    plot_residuals,
)
from vsusp.plots.evaluation import plot_agreement, plot_pareto_k
from vsusp.plots.shrinkage import plot_shrinkage
from vsusp.plots.variables import plot_coefficients, plot_inclusion
from vsusp.results.fit.estimates import rank_variables
from vsusp.results.fit.fit_data import FitData


def _default_to_top_variable(plot: PlotFunction) -> PlotFunction:
    def draw(fit: FitData, **options: Any) -> Axes:
        top_column = int(fit.variables.starts[rank_variables(fit)[0]])
        return plot(fit, **{"variable": top_column, **options})

    return draw


FIT_PLOTS: dict[str, PlotFunction] = {
    "coefficients": plot_coefficients,
    "effects": plot_effects,
    "curve": plot_curve,
    "residuals": plot_residuals,
    "quantiles": plot_quantiles,
    "calibration": plot_calibration,
    "inclusion": plot_inclusion,
    "trace": _default_to_top_variable(plot_trace),
    "autocorrelation": _default_to_top_variable(plot_autocorrelation),
    "shrinkage": lambda fit, **options: plot_shrinkage(fit.shrinkage(), "kappa", **options),
    "effective": lambda fit, **options: plot_shrinkage(fit.shrinkage(), "effective", **options),
    "agreement": lambda fit, **options: plot_agreement(fit.agreement(), **options),
    "pareto_k": lambda fit, **options: plot_pareto_k(fit.loo(), **options),
}


def plot_fit(fit: FitData, kind: str = "coefficients", **options: Any) -> Axes:
    """Draw one of `FIT_PLOTS`; ``options`` go to that plot."""
    return get_plot_function(kind, FIT_PLOTS)(fit, **options)
