"""A grid of typed cells, as a sheet or a JSON list of lists holds it."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from functools import partial
from types import NoneType
from typing import Any

import polars as pl

from app.datasets.footer import count_footer, tail_rows
from app.datasets.layout import find_layout, head_rows
from app.datasets.options import ReadOptions
from app.datasets.reading import Reading
from app.datasets.source import Source
from app.datasets.stray import find_stray_rows
from app.datasets.typed import keep_stored_types
from models.tables.cells import as_text, join_tags
from models.tables.table import series_of, writes_points


def read_grid(rows: list[list[Any]], options: ReadOptions, most_columns: int) -> Source:
    """The rows are equally long, and an empty cell is None."""
    head = _as_texts(rows[: head_rows(options) + (options.skip_rows or 0)])
    layout = find_layout(head, options, most_columns)
    start = layout.start
    tail = _as_texts(rows[max(start, len(rows) - tail_rows(options)) :])
    footer = count_footer(tail, layout.body, options)
    end = len(rows) - footer
    columns = dict(zip(layout.names, zip(*rows[start:end], strict=True), strict=False))
    kinds = {name: set(map(type, cells)) - {NoneType} for name, cells in columns.items()}
    frame = pl.DataFrame([_series(name, cells, kinds[name]) for name, cells in columns.items()])
    source = Source(
        layout.names,
        iter([frame]),
        lambda positions: [start + row + 1 for row in positions],
        stray_rows=partial(find_stray_rows, layout, options),
        reading=Reading(header=layout.has_header),
        warnings=layout.warnings,
        with_numbers={
            x for x, cells in columns.items() if len(kinds[x]) > 1 and writes_points(cells)
        },
    )
    keep_stored_types(source, frame, [name for name, found in kinds.items() if found == {str}])
    notes = [end + i for i, row in enumerate(tail[len(tail) - footer :]) if any(row)]
    layout.record_skipped(source, lambda i: i + 1)
    source.record_skipped("note", len(notes), (i + 1 for i in notes))
    return source


def _as_texts(rows: list[list[Any]]) -> list[list[str]]:
    return [[as_text(join_tags(cell)) or "" for cell in row] for row in rows]


def _series(name: str, cells: Sequence[Any], kinds: set[type]) -> pl.Series:
    if kinds == {date}:
        return pl.Series(name, cells, pl.Date)
    if kinds and kinds <= {date, datetime}:
        moments = [datetime(x.year, x.month, x.day) if type(x) is date else x for x in cells]
        return pl.Series(name, moments, pl.Datetime("us"))
    if timedelta in kinds:
        cells = [x.total_seconds() if isinstance(x, timedelta) else x for x in cells]
    series = series_of(name, cells)
    # A sheet has no integers.
    is_whole = (
        series.dtype == pl.Float64 and ((series == series.round()) & (series.abs() < 2**53)).all()
    )
    return series.cast(pl.Int64) if is_whole else series
