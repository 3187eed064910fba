"""Rows inside a table that are not data: empty ones, repeated headers and totals."""

from collections.abc import Callable
from functools import cache

import polars as pl

from app.datasets.layout import TableLayout
from app.datasets.options import ReadOptions
from app.datasets.reading import Reason
from app.datasets.totals import find_totals


def find_stray_rows(
    layout: TableLayout, options: ReadOptions, part: pl.DataFrame
) -> dict[Reason, pl.Series]:
    # Most rows differ from any of these in their first cell.
    trimmed = cache(lambda position: _trimmed(part.to_series(position)))
    found: dict[Reason, pl.Series] = {"empty": _equal_to(trimmed, [""] * part.width)}
    if part.width > 1 and options.header_rows is None:
        for header in layout.headers:
            found["header"] = found.get("header", False) | _equal_to(trimmed, header[: part.width])
    if part.width > 1 and options.skip_footer is None:
        kept = ~(found["empty"] | found.get("header", False))
        data = part if kept.all() else part.filter(kept)
        typed = [position for position, kind in layout.body.kinds.items() if kind == "number"]
        if len(data) and (totals := find_totals(data, typed)):
            found["total"] = (kept & False).scatter(kept.arg_true()[totals], True)
    return found


def _trimmed(series: pl.Series) -> pl.Series:
    """Files that were joined keep their byte-order marks."""
    return series.cast(pl.String).str.strip_chars(" \t\xa0\u3000\ufeff").fill_null("")


def _equal_to(column: Callable[[int], pl.Series], row: list[str]) -> pl.Series:
    equal = column(0) == row[0]
    for position, cell in enumerate(row[1:], 1):
        if not equal.any():
            break
        equal &= column(position) == cell
    return equal
