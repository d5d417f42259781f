"""Excel and OpenDocument workbooks."""

from typing import Any

import numpy as np
import pandas as pd

from vsusp.data.files import layout
from vsusp.data.files.request import ReadRequest
from vsusp.data.tables.labels import to_label
from vsusp.errors import DataError, OptionError, format_names, suggest_name

_HEAD_CELL_COUNT = 20_000
"""The header search is limited to the rows that contain this many non-empty cells."""
_MIN_HEAD_ROWS = 100


def read_workbook(request: ReadRequest) -> pd.DataFrame:
    cells = _read_selected_sheet(request)
    cell_counts = (cells[:_HEAD_CELL_COUNT] != "").sum(axis=1).cumsum()
    head_row_count = max(_MIN_HEAD_ROWS, int(np.searchsorted(cell_counts, _HEAD_CELL_COUNT)))
    rows = [
        [cell.strip() if isinstance(cell, str) else to_label(cell) for cell in row]
        for row in cells[:head_row_count].tolist()
    ]
    header = layout.find_header(rows)
    body = cells[header + 1 :]
    body[body == ""] = np.nan
    frame = pd.DataFrame(body).infer_objects()
    return layout.clean_frame(frame, layout.build_column_names(rows, header), request)


def _read_selected_sheet(request: ReadRequest) -> Any:
    """Return the cells of the requested sheet, or else of the first visible one with a table."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    sheet = request.options.sheet
    reports_merges = request.path.suffix.lower() != ".ods"  # Else MergedCellsNotSupported.
    with CalamineWorkbook.from_path(request.path) as book:
        names = book.sheet_names
        if sheet is None:
            sheets = book.sheets_metadata
            candidates = [info.name for info in sheets if info.visible == SheetVisibleEnum.Visible]
        elif str(sheet) in names:
            candidates = [str(sheet)]
        elif isinstance(sheet, int) and sheet <= len(names):
            candidates = [names[sheet - 1]]
        else:
            message = f"{request.name!r} has no sheet {sheet!r}. {suggest_name(sheet, names)}"
            raise OptionError(message, option="sheet")
        for name in candidates:
            worksheet = book.get_sheet_by_name(name, load_merged_cells=reports_merges)
            cells = _read_cells(worksheet, reports_merges)
            if min(cells.shape) > 1 or (name == candidates[-1] and len(cells)):
                if len(candidates) > 1:
                    note = (
                        f"Read sheet {name!r} of {format_names(candidates)}; pass sheet to choose."
                    )
                    request.notes.append(note)
                return cells
    raise DataError(f"{request.name!r} is empty.")


def _read_cells(sheet: Any, reports_merges: bool) -> Any:
    """Return the non-empty rows and columns. A vertically merged cell is repeated in each row."""
    cells = np.array(sheet.to_python(skip_empty_area=False), object, ndmin=2)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if reports_merges else ():
        if left == right and top < len(cells) and left < cells.shape[1]:
            cells[top : bottom + 1, left] = cells[top, left]
    is_nonempty = cells != ""
    return cells[np.ix_(is_nonempty.any(axis=1), is_nonempty.any(axis=0))]
