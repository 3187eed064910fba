"""Excel workbooks, read as the text that their cells show."""

from typing import IO

import fastexcel
import polars as pl

from app.datasets.delimited import without_empty_rows
from app.datasets.layout import HEAD_ROWS, find_layout
from app.datasets.options import ReadOptions
from app.datasets.source import Source, unreadable
from models.errors import quote_all
from models.tables.columns import Names


def read_workbook(file: IO[bytes], options: ReadOptions, most_columns: int) -> Source:
    try:
        book = fastexcel.read_excel(file.read())
        name = Names(book.sheet_names).find(options.sheet or book.sheet_names[0])
        if name is None:
            raise unreadable(f"`sheet` must be one of {quote_all(book.sheet_names)}.")
        grid = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    except fastexcel.FastExcelError as error:
        raise unreadable(f"This is not a readable workbook: {error}") from None
    head = [[cell or "" for cell in row] for row in grid.head(HEAD_ROWS).rows()]
    layout = find_layout(head, options, most_columns)
    if others := [sheet for sheet in book.sheet_names if sheet != name and not options.sheet]:
        layout.warnings.append(f"Only the first sheet was read. `sheet` picks {quote_all(others)}.")
    table = grid[layout.start :]
    table.columns = layout.names
    filled = (
        table.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series().arg_true()
    )
    return Source(
        layout.names,
        iter([without_empty_rows(table)]),
        lambda row: f"Row {layout.start + filled[row] + 1} of the sheet",
        layout.warnings,
    )
