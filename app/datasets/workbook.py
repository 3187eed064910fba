"""Excel workbooks, read by the values of their cells, whatever format shows them."""

from typing import IO

import fastexcel
import polars as pl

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
        head = [[cell or "" for cell in row] for row in grid.head(HEAD_ROWS).rows()]
        layout = find_layout(head, options, most_columns)
        table = grid[layout.start :]
        if len(table):
            typed = book.load_sheet(
                name, header_row=None, skip_rows=layout.start, schema_sample_rows=None
            ).to_polars()
            table = pl.DataFrame(list(map(_exact, table, typed, strict=True)))
    except fastexcel.FastExcelError as error:
        raise unreadable(f"This is not a readable workbook: {error}") from None
    if others := [sheet for sheet in book.sheet_names if sheet != name and not options.sheet]:
        layout.warnings.append(f"Only the first sheet was read. `sheet` picks {quote_all(others)}.")
    table.columns = layout.names
    has_value = pl.any_horizontal(pl.all().str.strip_chars() != "")
    filled = grid[layout.start :].select(has_value).to_series().arg_true()
    return Source(
        layout.names,
        iter([table[filled]]),
        lambda row: f"Row {layout.start + filled[row] + 1} of the sheet",
        layout.warnings,
    )


def _exact(texts: pl.Series, typed: pl.Series) -> pl.Series:
    """As text, a fraction is rounded, and could be read by another column's decimal mark."""
    return typed if typed.dtype.is_float() and (typed != typed.round()).any() else texts
