"""Whole columns read by the rules in `cells`.

Polars converts the plain spellings. Each distinct value that is left goes through `cells`.
"""

import re
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl

from models.arrays import Array
from models.errors import CellError
from models.tables import cells, dates
from models.tables.columns import Column

_CLOCK = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[0-5]\d(?:\.\d{1,6})?"
_AMOUNT = r"^[$€£¥]?((?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+)\.[0-9]{2})$"
_OFFSET = r"[+-][01]\d:[0-5]\d"
#: The spellings that Polars converts, and its format for the part in brackets.
_PLAIN_DATES = {
    r"^(\d{4}-\d\d-\d\d)$": "%Y-%m-%d",
    r"^((?:19|20)\d{6})$": "%Y%m%d",
    r"^(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[0-5]\d)Z?$": "%Y-%m-%d %H:%M:%S",
    rf"^({_CLOCK})Z?$": "%Y-%m-%d %H:%M:%S%.f",
}
_INSTANTS = _PLAIN_DATES | {rf"^({_CLOCK}{_OFFSET})$": "%Y-%m-%d %H:%M:%S%.f%:z"}
_CLOCKS = _PLAIN_DATES | {rf"^({_CLOCK})(?:Z|{_OFFSET})?$": "%Y-%m-%d %H:%M:%S%.f"}
#: 1 January 1 and 31 December 9999, in days since 1970.
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896
#: Up to this many rows, plain Python is quicker than the overhead of a Polars query.
SHORT_ROWS = 2_000


def map_columns[Result](work: Callable[[pl.Series], Result], frame: pl.DataFrame) -> list[Result]:
    """Long columns side by side, as Polars and NumPy work on them without the GIL."""
    if len(frame) < 10 * SHORT_ROWS:
        return list(map(work, frame))
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(work, frame))


def plain_numbers(texts: pl.Series, dtype: Any = pl.Float64) -> pl.Series:
    """Null for any other spelling. Padding is looked for where it is the habit, as in `1, 2`."""
    if any(text and text != text.strip() for text in texts.head(3).to_list()):
        texts = texts.str.strip_chars()
    return texts.cast(dtype, strict=False)


def read_numeric(series: pl.Series, column: Column) -> Array:
    """A number, boolean or datetime column as floats, with NaN for missing."""
    values = _plain(series, column).to_numpy()
    unread = ~(np.abs(values) <= cells.LARGEST_NUMBER)
    if unread.any() and len(rows := np.flatnonzero(unread & series.is_not_null().to_numpy())):
        reader = column.kind.read
        values = values.copy()
        values[rows] = map_distinct(series.gather(rows), lambda x: reader(x, column), column, rows)
    if sentinels := cells.missing_values(column):
        values = np.where(np.isin(values, sentinels), np.nan, values)
    return values


def _plain(series: pl.Series, column: Column) -> pl.Series:
    if column.type == "number":
        if series.dtype == pl.Float64:
            return series
        if series.dtype.is_numeric() or series.dtype == pl.Boolean:
            return series.cast(pl.Float64)
        if series.dtype == pl.String and column.decimal != ",":
            return _with_grouped(plain_numbers(series), series)
        if series.dtype == pl.String and not column.grouped:
            return plain_numbers(series.str.replace(",", ".", literal=True))
    if column.type == "datetime":
        local = dates.reads_local_clock(column)
        if series.dtype == pl.String or series.dtype.is_integer():
            series = _plain_dates(series.cast(pl.String), _CLOCKS if local else _INSTANTS)
        if local and series.dtype == pl.Datetime:
            series = series.dt.replace_time_zone(None)
        if series.dtype in (pl.Date, pl.Datetime):
            return series.dt.epoch("us") / 1e6
    return pl.repeat(None, len(series), dtype=pl.Float64, eager=True)


def _with_grouped(numbers: pl.Series, texts: pl.Series) -> pl.Series:
    """Adds amounts such as $1,234.50, which are seldom twice the same."""
    if len(texts) <= SHORT_ROWS or numbers.null_count() <= texts.null_count() + SHORT_ROWS:
        return numbers
    amounts = texts.str.extract(_AMOUNT).str.replace_all(",", "", literal=True)
    return numbers.fill_null(amounts.cast(pl.Float64))


def _plain_dates(series: pl.Series, forms: dict[str, str]) -> pl.Series:
    """The cells that have the form of the first, if that is a plain one."""
    first = str(series.head(100).drop_nulls().first())
    for pattern, written in forms.items():
        if re.match(pattern, first):
            plain = series.str.extract(pattern).str.replace("T", " ", literal=True)
            return plain.str.to_datetime(written, time_unit="us", strict=False)
    return series


def within_calendar(frame: pl.DataFrame) -> pl.DataFrame:
    """Databases write "infinity" as a date far past the year 9999, where Python's dates end."""
    for position, kind in enumerate(frame.dtypes):
        if kind in (pl.Date, pl.Datetime) and (unit := getattr(kind, "time_unit", "d")) != "ns":
            series = frame.to_series(position)
            per_day = {"d": 1, "ms": 86_400_000, "us": 86_400_000_000}[unit]
            # A day short of each end, where a zone could still take a time past it.
            margin = per_day * bool(getattr(series.dtype, "time_zone", None))
            low, high = _FIRST_DAY * per_day + margin, _LAST_DAY * per_day + per_day - 1 - margin
            frame = frame.clone()
            frame.replace_column(position, series.to_physical().clip(low, high).cast(series.dtype))
    return frame


def factorize(series: pl.Series) -> tuple[list[Any], Array]:
    """The distinct values in order of appearance, and each row's position among them."""
    if len(series) <= SHORT_ROWS and series.dtype == pl.String:
        places: dict[str | None, int] = {}
        found = [places.setdefault(text, len(places)) for text in series.to_list()]
        return list(places), np.array(found, np.int64)
    distinct = series.unique(maintain_order=True)
    if len(distinct) <= 1:
        return distinct.to_list(), np.zeros(len(series), np.int64)
    positions = series.replace_strict(distinct, pl.int_range(len(distinct), eager=True))
    return distinct.to_list(), positions.to_numpy()


def map_distinct(
    series: pl.Series,
    read: Callable[[Any], Any],
    column: Column,
    rows: Array | None = None,
    dtype: type = float,
) -> Array:
    """Apply `read` once per distinct value. `rows` places a filtered series in its table."""
    distinct, positions = factorize(series)
    results: Array = np.empty(len(distinct), dtype)
    for position, value in enumerate(distinct):
        try:
            results[position] = read(value)
        except ValueError as error:
            row = int(np.argmax(positions == position))
            row = row if rows is None else int(rows[row])
            raise CellError(column.name, row, str(error)) from error
    mapped: Array = results[positions]
    return mapped


def map_to_text(series: pl.Series, spell: Callable[[Any], str | None], column: Column) -> pl.Series:
    """`map_distinct` for a function that gives text."""
    texts = map_distinct(series, spell, column, dtype=object)
    return pl.Series(series.name, texts.tolist(), pl.String)


def unreadable_rows(series: pl.Series, column: Column) -> dict[int, str]:
    """Why each cell that its type refuses is refused. An ambiguous one is not among them."""
    if column.kind.read is cells.read_text:
        return {}
    candidates = series.is_not_null().to_numpy()
    if column.kind.is_numeric:
        candidates = candidates & ~(
            np.abs(_plain(series, column).to_numpy()) <= cells.LARGEST_NUMBER
        )

    def fault(value: object) -> str | None:
        try:
            column.kind.read(value, column)
        except ValueError as error:
            return None if isinstance(error, cells.AmbiguousError) else str(error)
        return None

    rows = np.flatnonzero(candidates)
    reasons = map_distinct(series.gather(rows), fault, column, dtype=object)
    return {int(row): reason for row, reason in zip(rows, reasons, strict=True) if reason}


def read_texts(series: pl.Series, column: Column, verbatim: bool = False) -> pl.Series:
    """Spellings, null for missing. Ids and labels are `verbatim`: `NA` is then a value."""
    if series.dtype == pl.String:
        texts = series.str.strip_chars()
    elif series.dtype.is_integer():
        texts = series.cast(pl.String)
    else:
        texts = map_to_text(series, cells.as_text, column)
    text = pl.col("text")
    missing = text.is_in(["", *column.missing_words])
    if not verbatim:
        missing |= text.str.to_lowercase().is_in(list(cells.MISSING_IN_CATEGORIES))
    kept = texts.to_frame("text").select(pl.when(~missing).then(text))
    return kept.to_series().alias(series.name)


def read_files(series: pl.Series, column: Column, keep_missing: bool = False) -> pl.Series:
    """Base64 or the bytes of files, as the cells of a type such as `image`."""

    def read(value: object) -> object:
        return None if value is None and keep_missing else column.kind.read(value, column)

    return pl.Series(series.name, cells.read_each(series, read, series.name), pl.Binary)


def count_values(series: pl.Series, column: Column) -> pl.DataFrame:
    """The `rows` of each `value`, commonest first. Ties go by spelling, not by the rows' order."""
    return count_unordered(series, column).sort(["rows", "value"], descending=[True, False])


def count_unordered(series: pl.Series, column: Column) -> pl.DataFrame:
    counts = series.alias("value").value_counts(name="rows")
    if len(counts) <= 100 and series.dtype == pl.String and not column.kind.is_numeric:
        merged: Counter[str | None] = Counter()
        for value, rows in counts.rows():
            merged[cells.read_text(value, column)] += rows
        del merged[None]
        return pl.DataFrame(list(merged.items()), counts.schema, orient="row")
    texts = read_texts(counts["value"], column)
    are_distinct = series.dtype == pl.String and (texts == counts["value"]).all()
    counts = counts.with_columns(texts).drop_nulls()
    return counts if are_distinct else counts.group_by("value").sum()
