"""Format measurements and their targets as Markdown tables."""

import re
from collections.abc import Iterable

from validation.benchmark.metric import Metrics

Row = dict[str, str]
Tables = Iterable[tuple[str, list[Row]]]
START_MARKER, END_MARKER = "<!-- benchmark start -->", "<!-- benchmark end -->"
MAX_RHAT = 1.1
LEGEND = (
    f"\\* R-hat above {MAX_RHAT}: the run did not converge, so its figure is rough. "
    "A percentage is the share of the burn-in and draws that fitted a peer's time budget. "
    "≤ marks a peer too slow to adapt within it, credited with an independent draw an iteration."
)


def format_number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"


def compute_ratio(numerator: float | None, denominator: float | None) -> float | None:
    return None if numerator is None or not denominator else numerator / denominator


def compare_with_target(
    ratio: float | None, min_ratio: float | None = None, max_ratio: float | None = None
) -> Row:
    """Return the cells Ratio, Target and Result, for a lower or an upper bound on ``ratio``."""
    if min_ratio is None and max_ratio is None:
        return {"Ratio": format_number(ratio), "Target": "", "Result": ""}
    target = (
        f"≥ {format_number(min_ratio)}" if max_ratio is None else f"≤ {format_number(max_ratio)}"
    )
    if ratio is None:
        return {"Ratio": "", "Target": target, "Result": "not measured"}
    is_met = ratio >= min_ratio if max_ratio is None else ratio <= max_ratio
    return {"Ratio": format_number(ratio), "Target": target, "Result": format_status(is_met)}


def format_status(is_met: bool | None) -> str:
    return "not measured" if is_met is None else "met" if is_met else "**missed**"


def format_speed(metrics: Metrics) -> str:
    if "failure" in metrics:
        return "no result" if metrics["failure"].startswith("failed") else metrics["failure"]
    text = ("≤ " if metrics.get("bound") else "") + format_number(metrics.get("speed"))
    if (metrics.get("rhat") or 0) > MAX_RHAT:
        text += "\\*"
    return text + (f" ({metrics['share']:.0%})" if metrics.get("share", 1) < 1 else "")


def format_diagnostics(metrics: Metrics) -> str:
    """Format the maximum R-hat, and the ESS of the prior's global parameter."""
    rhat = f"{metrics['rhat']:.2f}" if metrics.get("rhat") else ""
    return ", ".join(filter(None, [rhat, format_number(metrics.get("scale_ess"))]))


def compare_speeds(
    metrics: Metrics, peer: str, peer_metrics: Metrics, min_ratio: float | None
) -> Row:
    return {
        "Ours": format_speed(metrics),
        "Against": peer,
        "Theirs": format_speed(peer_metrics),
        **compare_with_target(
            compute_ratio(metrics.get("speed"), peer_metrics.get("speed")), min_ratio
        ),
    }


def format_table(title: str, rows: list[Row]) -> str:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    body = ([row.get(heading, "").replace("|", "\\|") for heading in headings] for row in rows)
    lines = [f"| {' | '.join(cells)} |" for cells in (headings, ["---"] * len(headings), *body)]
    return "\n".join([f"### {title}", "", *lines])


def splice_tables(page: str, tables: str) -> str:
    """Replace the text between the markers of ``page``, appending them if they are missing."""
    block = f"{START_MARKER}\n\n{tables}\n\n{END_MARKER}"
    page, count = re.subn(f"{START_MARKER}.*?{END_MARKER}", lambda _: block, page, flags=re.DOTALL)
    return page if count else f"{page}\n{block}\n"
