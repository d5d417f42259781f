"""Axes, colours and labels shared by every plot. Matplotlib's rcParams are never modified."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from vsusp._utils.atomic import atomic_path
from vsusp._utils.text import truncate_middle
from vsusp.errors import OptionError, suggest_name

PlotFunction = Callable[..., Axes]

BLUE, ORANGE, GRAY, LIGHT_GRAY, DARK_GRAY = "#1f5fa8", "#c8551b", "#98a2ad", "#e6e9ed", "#2b3440"
# The Okabe-Ito palette, distinguishable under the common kinds of colour blindness.
CHAIN_COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
MAX_LABELS = 25
WIDTH, HEIGHT, ROW_HEIGHT = 7.0, 4.0, 0.24

_WIDE_COVERAGE_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
)
_RESIZABLE_GID = "vsusp"


def prepare_axes(ax: Axes | None, row_count: int | None = None) -> Axes:
    """Style ``ax``, or new axes if None. A figure created here is sized for ``row_count`` rows."""
    if ax is None:
        from matplotlib import pyplot

        ax = _add_axes(pyplot.figure())
    figure = ax.figure
    if row_count is not None and isinstance(figure, Figure) and ax.get_gid() == _RESIZABLE_GID:
        figure.set_figheight(1.4 + ROW_HEIGHT * max(row_count, 4))
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GRAY)
    ax.tick_params(which="both", color=GRAY)
    ax.set_axisbelow(True)
    return ax


def _add_axes(figure: Figure) -> Axes:
    figure.set_size_inches(WIDTH, HEIGHT)
    figure.set_layout_engine("constrained")
    return figure.add_subplot(gid=_RESIZABLE_GID)


def save_plot(path: str | os.PathLike[str], draw: Callable[[Axes], Any]) -> None:
    """Write what ``draw(ax)`` draws to a file, atomically and without opening a window.

    The suffix of ``path`` gives the format, such as ``.png``, ``.pdf`` or ``.svg``.
    """
    figure = Figure()
    draw(_add_axes(figure))
    with atomic_path(path) as temporary:
        figure.savefig(temporary, dpi=150)


@cache
def _find_fallback_fonts() -> list[str]:
    installed = font_manager.get_font_names()
    return [name for name in _WIDE_COVERAGE_FONTS if name in installed]


def get_text_style() -> dict[str, Any]:
    """Text properties that disable mathtext and TeX, and add fallback fonts for other scripts."""
    families = [*rcParams["font.family"], *_find_fallback_fonts()]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def set_labels(ax: Axes, title: str, x: str = "", y: str = "") -> None:
    ax.set_title(
        title, loc="left", fontsize="medium", fontweight="bold", color=DARK_GRAY, **get_text_style()
    )
    ax.set_xlabel(x, **get_text_style())
    ax.set_ylabel(y, **get_text_style())


def set_row_labels(ax: Axes, names: Iterable[object], max_length: int = 32) -> np.ndarray:
    """Label the y axis with ``names`` from the top down, and return their y coordinates."""
    labels = [truncate_middle(name, max_length) for name in names]
    rows = np.arange(len(labels))
    ax.set_yticks(rows, labels, **get_text_style())
    ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x", color=LIGHT_GRAY)
    return rows


def add_legend(ax: Axes, handles: dict[str, Any]) -> None:
    """Add a horizontal legend below the axes, where it cannot cover data."""
    below = offset_copy(ax.transAxes, ax.figure, y=-36, units="points")  # type: ignore[arg-type]
    artist = ax.legend(
        handles.values(),
        handles.keys(),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=min(len(handles), 4),
        frameon=False,
        fontsize="small",
    )
    for text in artist.get_texts():
        text.update(get_text_style())


def show_message(ax: Axes, message: str) -> Axes:
    """Show ``message`` instead of an empty plot."""
    ax.text(0.5, 0.5, message, transform=ax.transAxes, ha="center", color=DARK_GRAY)
    ax.set_axis_off()
    return ax


def format_rule_title(method: str) -> str:
    return f"Selection by the rule “{truncate_middle(method)}”"


def format_truncation(shown: int, total: int) -> str:
    """The title suffix that states how many of ``total`` rows are shown; empty if all are."""
    return f": the leading {shown:,} of {total:,}" if shown < total else ""


def get_plot_function(kind: str, plots: Mapping[str, PlotFunction]) -> PlotFunction:
    if not isinstance(kind, str) or kind not in plots:
        raise OptionError(f"Unknown kind of plot {kind!r}. {suggest_name(kind, plots)}")
    return plots[kind]
