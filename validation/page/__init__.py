"""The validation page. Its template takes every result from the studies' tables."""

from collections.abc import Mapping
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from validation.page import figures, formats
from validation.result_tables import Tables
from vsusp._utils.atomic import atomic_path, write_text

IMAGES = Path("images", "validation")


def to_frames(results: Mapping[str, Tables]) -> dict[str, dict[str, pd.DataFrame]]:
    return {
        study: {name: pd.DataFrame(rows) for name, rows in tables.items()}
        for study, tables in results.items()
    }


def render_page(results: Mapping[str, Tables]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        extensions=["jinja2.ext.do"],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= formats.FILTERS
    return environment.get_template("validation.md.jinja").render(results)


def write_page(results: Mapping[str, Tables], output_directory: Path) -> Path:
    """Write validation.md and its images to ``output_directory``, and return the page's path."""
    frames = to_frames(results)
    for name, draw in figures.FIGURES.items():
        figure = Figure(layout="constrained")
        draw(figure, frames)
        with atomic_path(output_directory / IMAGES / f"{name}.png") as temporary:
            figure.savefig(temporary, dpi=110)
    write_text(output_directory / "validation.md", render_page(results))
    return output_directory / "validation.md"
