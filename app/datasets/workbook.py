"""Excel and OpenDocument workbooks, read by the values of their cells and not their formats."""

from functools import partial
from typing import IO, Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from app.datasets.grid import read_grid
from app.datasets.options import ReadOptions
from app.datasets.source import Source, unreadable
from models.errors import LimitError, quote, quote_all
from models.tables.columns import Names


def read_workbook(
    file: IO[bytes], options: ReadOptions, most_columns: int, is_excel: bool
) -> Source:
    file.seek(0)
    try:
        with CalamineWorkbook.from_filelike(file) as book:
            sheet = _chosen_sheet(book, options.sheet, is_excel)
            rows = _rows(sheet, is_excel)
    except CalamineError as error:
        if "Cell limit exceeded" in str(error):
            raise LimitError(
                "too_large",
                f"The sheet reaches too far: {error}. Delete any stray cell outside its table.",
            ) from None
        raise unreadable(f"This is not a readable workbook: {error}") from None
    source = read_grid(rows, options, most_columns)
    source.place = "Row {} of the sheet".format
    if others := [name for name in book.sheet_names if name != sheet.name and not options.sheet]:
        source.warnings.append(
            f"Only the sheet {quote(sheet.name)} was read. `sheet` picks {quote_all(others)}."
        )
    return source


def _chosen_sheet(book: CalamineWorkbook, wanted: str | None, is_excel: bool) -> CalamineSheet:
    # The library knows no merged cells in OpenDocument.
    load = partial(book.get_sheet_by_name, load_merged_cells=is_excel)
    if wanted is not None:
        if (name := Names(book.sheet_names).find(wanted)) is None:
            raise unreadable(f"`sheet` must be one of {quote_all(book.sheet_names)}.")
        return load(name)
    first = None
    for entry in book.sheets_metadata:
        if entry.visible == SheetVisibleEnum.Visible and entry.typ == SheetTypeEnum.WorkSheet:
            # A sheet of one column, ahead of wider ones, holds notes.
            if (sheet := load(entry.name)).width > 1 < sheet.height:
                return sheet
            first = first or (sheet if sheet.height else None)
    if first is None:
        raise unreadable("The workbook has no rows.")
    return first


def _rows(sheet: CalamineSheet, is_excel: bool) -> list[list[Any]]:
    """From the sheet's first row, so that they keep their numbers."""
    top, left = sheet.start or (0, 0)
    rows: list[list[Any]] = [[None] * sheet.width] * top + sheet.to_python(empty_as_none=True)
    # A cell that is merged downwards is the value of each of its rows.
    for (first, column), (last, _) in (is_excel and sheet.merged_cell_ranges) or ():
        if top <= first < len(rows) and 0 <= (column := column - left) < sheet.width:
            for row in rows[first + 1 : last + 1]:
                row[column] = rows[first][column]
    return rows
