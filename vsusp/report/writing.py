"""Write a report and its tables."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vsusp._utils.atomic import write_text
from vsusp.errors import OptionError
from vsusp.report.analysis import Analysis, collect_by_label, to_analysis_list
from vsusp.report.methods import MethodsSection
from vsusp.report.page import render_page
from vsusp.report.performance import build_performance_table
from vsusp.report.tables import build_csv_tables, csv_text, format_json


def write_report(
    path: str | os.PathLike[str],
    analyses: Analysis | Sequence[Analysis],
    *,
    comparison: Any = None,
    title: str | None = None,
    tables: bool = True,
) -> list[Path]:
    """Write one self-contained HTML page, which needs no network and runs no script.

    Args:
        path: The page's file, ending in ``.html``.
        analyses: One analysis or several. The first gives the primary selection.
        comparison: What `vsusp.compare` returned for the fits.
        title: The page's heading; by default, a question about the response.
        tables: Whether to write the files of `write_tables` beside the page.

    Returns:
        The files written, the page first.
    """
    page, analysis_list = validate_page_path(path), to_analysis_list(analyses)
    if comparison is None:
        analysis_list[0] = analysis_list[0].evaluated()
    selections = collect_by_label(analysis_list, "answers")
    if len(selections) == 1:
        selections = analysis_list[0].with_second_opinions()
    evaluations = [
        (evaluation, analysis, analysis.name if len(analysis_list) > 1 else "")
        for analysis in analysis_list
        for evaluation in analysis.evaluations.values()
    ]
    if comparison is not None:
        evaluations.append((comparison, analysis_list[0], "the fits compared"))
    methods = MethodsSection(analysis_list, [evaluation for evaluation, _, _ in evaluations])
    performance_tables = [build_performance_table(*arguments) for arguments in evaluations]
    files = {page: render_page(analysis_list, selections, performance_tables, methods, title)}
    return _write_files(
        files | _render_table_files(page, analysis_list, comparison) if tables else files
    )


def write_tables(
    path: str | os.PathLike[str], analyses: Analysis | Sequence[Analysis], comparison: Any = None
) -> list[Path]:
    """Write ``<stem>.json`` and a ``<stem>-<table>.csv`` for each table, and return their paths.

    The tables are ``effects``, ``coefficients``, ``variables``, ``models`` and, where there
    are any, ``clusters`` and ``performance``.
    """
    return _write_files(_render_table_files(Path(path), to_analysis_list(analyses), comparison))


def validate_page_path(path: str | os.PathLike[str]) -> Path:
    """Return ``path`` as a `Path`, or raise `OptionError` unless it ends in .html or .htm."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise OptionError(f"A report's file must end in .html, not {os.fspath(path)!r}.")
    return Path(path)


def _render_table_files(
    path: Path, analyses: Sequence[Analysis], comparison: Any
) -> dict[Path, str]:
    evaluations = collect_by_label(analyses, "evaluations")
    if comparison is not None:
        evaluations["comparison"] = comparison
    files = {path.with_suffix(".json"): format_json(analyses, comparison)}
    for name, columns in build_csv_tables(analyses, evaluations).items():
        # Without the byte-order mark, Excel misreads names that are not ASCII.
        files[path.with_name(f"{path.stem}-{name}.csv")] = "\ufeff" + csv_text(columns)
    return files


def _write_files(files: dict[Path, str]) -> list[Path]:
    for path, text in files.items():
        write_text(path, text)
    return list(files)
