"""The report's goodness-of-fit section: calibration, residual and Q-Q plots."""

from typing import Any

from vsusp._utils.text import format_percentages
from vsusp.presentation.plot_data import build_calibration_plot, build_qq_plot, build_residual_plot
from vsusp.report.analysis import Analysis
from vsusp.report.figures import build_svg_figure
from vsusp.results.prediction.risks import Calibration, compute_brier_score, describe_event


def build_model_check_section(analysis: Analysis) -> dict[str, Any] | None:
    """Calibration uses out-of-sample predictions if there are any, and otherwise fitted values."""
    if (check := analysis.check) is None:
        return None
    outcome, risks, row_label = check.outcome, check.risks, "fitted rows"
    for evaluation in list(analysis.evaluations.values())[:1]:
        outcome, risks, row_label = evaluation.outcome, evaluation.first.risks, "unseen rows"
    plots = [build_calibration_plot(outcome, risks, time, row_label) for time in risks]
    # Residuals of Bernoulli outcomes and of censored times are mostly noise.
    show_residuals = not risks or outcome.kind == "binomial"
    if show_residuals:
        plots += [build_residual_plot(check), build_qq_plot(check)]
    table = []
    for time, values in risks.items():
        if len((overall := Calibration.from_risks(outcome, values, time, max_bins=1)).trials):
            cells = format_percentages(overall.predicted) + format_percentages(overall.observed)
            score = compute_brier_score(outcome, values, time)
            table.append((describe_event(time, brief=True), *cells, score))
    return {
        "check": check,
        "figures": [build_svg_figure(plot) for plot in plots],
        "risks": table,
        "rows": row_label,
        "survival": outcome.kind == "survival",
        "residuals": show_residuals,
    }
