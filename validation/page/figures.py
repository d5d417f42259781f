"""The page's figures. Each draws on an empty figure, from every study's tables."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from vsusp.plots.canvas import (
    BLUE,
    DARK_GRAY,
    GRAY,
    LIGHT_GRAY,
    ORANGE,
    prepare_axes,
    set_row_labels,
)

Frames = Mapping[str, Mapping[str, pd.DataFrame]]
SHAPES = {"tall": "n > p", "wide": "p > n"}


def add_legend(figure: Figure) -> None:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)


def plot_ranks(figure: Figure, frames: Frames) -> None:
    tables = frames["calibration"]
    cells = pd.concat([tables["cells"], tables["planted"]]).fillna({"mistake": ""})
    rows = -(-len(cells) // 4)
    figure.set_size_inches(9, 1.2 * rows)
    for index, cell in enumerate(cells.itertuples(), 1):
        ax, bins = prepare_axes(figure.add_subplot(rows, 4, index)), len(cell.ranks)
        ax.axhspan(
            *stats.binom(cell.data_sets, 1 / bins).interval(0.99), color=LIGHT_GRAY, zorder=0
        )
        ax.bar(range(bins), cell.ranks, 0.8, color=BLUE if cell.passes else ORANGE)
        detail = (
            f"planted: {cell.mistake}"
            if cell.mistake
            else f"{cell.likelihood}, {SHAPES[cell.shape]}"
        )
        ax.set_title(f"{cell.prior}: {cell.worst}\n{detail}", loc="left", fontsize=8)
        ax.set(xticks=[], yticks=[])
        ax.spines["left"].set_visible(False)


def plot_accuracy(figure: Figure, frames: Frames) -> None:
    cells = frames["accuracy"]["cells"].query("signals != 'none'")
    styles = {
        "default": ("o", BLUE),
        "susieR": ("s", ORANGE),
        "LassoCV": ("^", GRAY),
        "floor": ("|", DARK_GRAY),
    }
    figure.set_size_inches(8, 4.4)
    ax = prepare_axes(figure.add_subplot())
    for method, (marker, color) in styles.items():
        subset = cells[cells["method"] == method]
        rows = set_row_labels(
            ax, subset["shape"] + ", " + subset["columns"] + ", " + subset["signals"], 40
        )
        size = 12 if marker == "|" else 6
        ax.plot(subset["errors"], rows, marker, color=color, markersize=size, label=method)
    ax.set_xscale("symlog", linthresh=10, linscale=2.5)
    ticks = [0, 2, 4, 6, 8, 10, 20, 40, 80]
    ax.set_xticks(ticks, map(str, ticks))
    ax.set(xlim=(-0.3, None), xlabel="False plus missed variables (logarithmic above 10)")
    ax.grid(axis="y", color=LIGHT_GRAY)
    add_legend(figure)


def plot_masking(figure: Figure, frames: Frames) -> None:
    cells, max_errors = frames["masking"]["cells"], 12
    panels = cells.groupby(["sizes", "columns"], sort=False)
    order = [(s, c) for s in cells["sizes"].unique() for c in cells["columns"].unique()]
    figure.set_size_inches(10, 8)
    for ax, (sizes, columns) in zip(
        figure.subplots(1, len(order), sharey=True), order, strict=True
    ):
        subset = panels.get_group((sizes, columns))
        rows = set_row_labels(prepare_axes(ax), subset["method"])
        ax.barh(rows, subset["masking"], color=BLUE, label="masking: signals missed")
        ax.barh(
            rows,
            subset["swamping"],
            left=subset["masking"],
            color=ORANGE,
            label="swamping: nulls kept",
        )
        for row, errors in zip(rows, subset["errors"], strict=True):
            if errors > max_errors:
                ax.text(
                    max_errors - 0.2,
                    row,
                    f"{errors:.0f}",
                    ha="right",
                    va="center",
                    fontsize=8,
                    color="white",
                )
        priors = subset["method"].str.split().str[0].to_numpy()
        for edge in np.flatnonzero(priors[1:] != priors[:-1]):
            ax.axhline(edge + 0.5, color=GRAY, linewidth=0.6)
        ax.set(xlim=(0, max_errors), xticks=[0, 4, 8])
        ax.tick_params(labelsize=9)
        ax.set_title(f"{columns}\nsizes {sizes}", loc="left", fontsize=9)
    add_legend(figure)


def plot_stability(figure: Figure, frames: Frames) -> None:
    figure.set_size_inches(9, 5.6)
    for axes, study in zip(figure.subplots(2, 2), ("riboflavin", "lymphoma"), strict=True):
        by_prior = frames[study]["genes"].groupby("prior", sort=False)
        for ax, (prior, genes) in zip(axes, by_prior, strict=True):
            rows = set_row_labels(prepare_axes(ax), genes["gene"])
            ax.barh(
                rows, genes["folds"], 0.7, color="#f0c4a8", label="share of folds that select it"
            )
            ax.plot(genes["evidence"], rows, "o", color=BLUE, label="evidence, first seed")
            ax.plot(genes["again"], rows, "x", color=DARK_GRAY, label="evidence, second seed")
            ax.set_xlim(-0.02, 1.02)
            ax.set_title(f"{study}, {prior}", loc="left", fontsize="medium")
    add_legend(figure)


FIGURES = {
    draw.__name__.removeprefix("plot_"): draw
    for draw in (plot_ranks, plot_accuracy, plot_masking, plot_stability)
}
