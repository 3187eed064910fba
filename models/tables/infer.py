"""Decide each column's type from a sample of its cells."""

from collections import Counter
from typing import Literal

import polars as pl

from models.errors import InputError, quote
from models.tables import cells, images
from models.tables.columns import Column, ColumnType, Names, TypeOptions

#: Digits that a number would not keep: a leading zero, or more than 64 bits hold.
CODE = r"^0\d+$|^\d{19,}$|^\+\d{9,}$"
_MOST_VALUES_READ = 20_000


def infer_columns(sample: pl.DataFrame, options: TypeOptions) -> list[Column]:
    names = Names(sample.columns)
    declared = {names.require(name): kind for name, kind in options.types.items()}
    columns, grouped_under = [], {}
    for series in sample:
        column = Column(name=series.name, type="number", missing_words=options.missing)
        values = _distinct_values(series, column)
        inferred = options.infer or series.dtype != pl.String
        column.type = declared.get(series.name) or (
            _type_of(series, values, column) if inferred else "category"
        )
        if column.type == "number":
            column.decimal, grouped_under[column.name] = _number_style(values)
        elif column.type == "datetime":
            column.day_first = _date_order(values, column, options)
        columns.append(column)

    # One program wrote the file, so a column that shows no convention takes the others'.
    marks = {column.decimal for column in columns} - {None}
    orders = {column.day_first for column in columns} - {None}
    for column in columns:
        if column.type == "number":
            column.decimal = options.decimal or column.decimal
            if column.decimal is None and len(marks) == 1:
                (column.decimal,) = marks
            column.grouped = column.decimal in grouped_under[column.name]
        elif column.type == "datetime" and column.day_first is None and len(orders) == 1:
            (column.day_first,) = orders
    return columns


def _distinct_values(series: pl.Series, column: Column) -> Counter[str]:
    """Counts of the spellings that are not missing, the first in the table first."""
    if series.dtype != pl.String:
        return Counter()
    texts = series.drop_nulls()
    # Plain numbers are alike, so a few stand for all and every other spelling gets read.
    plain = texts.cast(pl.Float64, strict=False).is_not_null()
    most = 300 if plain.all() else _MOST_VALUES_READ
    counts: Counter[str] = Counter()
    for share in (texts.filter(plain), texts.filter(~plain)):
        distinct = share.unique(maintain_order=True).head(most)
        for text, count in zip(distinct, share.unique_counts().head(most), strict=True):
            if not cells.is_missing(text := text.strip(), column):
                counts[text] += count
    return counts


def _type_of(series: pl.Series, values: Counter[str], column: Column) -> ColumnType:
    if series.dtype.is_numeric():
        return "number"
    if series.dtype == pl.Boolean:
        return "boolean"
    if series.dtype in (pl.Date, pl.Datetime):
        return "datetime"
    if series.dtype == pl.Binary or (values and images.looks_like_image(next(iter(values)))):
        return "image"
    if not values:
        return "category"
    if len(values) <= 24 and _all_boolean(values):
        return "boolean"
    if _mostly(values, {text for text in values if not cells.number_readings(text)}):
        return "category" if series.str.strip_chars().str.contains(CODE).any() else "number"
    if _mostly(values, {text for text in values if not cells.looks_like_date(text)}):
        return "datetime"
    words = sum(len(text.split()) for text in values) / len(values)
    letters = sum(map(len, values)) / len(values)
    # Chinese and Japanese put no spaces between words.
    unspaced = letters >= 8 and sum(max(text) >= "\u3040" for text in values) > len(values) / 2
    varied = len(values) > 100 or len(values) > 0.5 * values.total() or words >= 5
    return "text" if (words >= 3 or unspaced) and varied else "category"


def _all_boolean(values: Counter[str]) -> bool:
    spellings = {text.lower() for text in values}
    # A lone F or N is more likely a category, as in a table of women or of directions.
    return spellings <= cells.BOOLEANS.keys() and (len(spellings) > 1 or len(min(spellings)) > 1)


def _mostly(values: Counter[str], strays: set[str]) -> bool:
    """Whether the strays are slips in a column of one type, which reading will then name.

    They are not when they are a level of their own (0, 1, 2, 3+) or many (ticket codes).
    """
    stray_cells = sum(values[text] for text in strays)
    fitting = len(values) - len(strays)
    if stray_cells > 0.2 * values.total():
        return False
    return fitting > 3 * stray_cells or (fitting > 20 and len(strays) <= 5)


def _number_style(values: Counter[str]) -> tuple[Literal[".", ","] | None, set[str]]:
    """The decimal mark that the cells prove, and the marks under which some cell is grouped."""
    proven: set[str] = set()
    grouped_under: set[str] = set()
    for text in values:
        readings = cells.number_readings(text)
        if len(readings) == 1:
            proven.update(readings)
        grouped_under.update(mark for mark, (_, grouped) in readings.items() if grouped)
    return "." if "." in proven else "," if proven else None, grouped_under


def _date_order(values: Counter[str], column: Column, options: TypeOptions) -> bool | None:
    if options.day_first is not None:
        return options.day_first
    proofs = {order: text for text in values if (order := cells.shows_day_first(text)) is not None}
    if len(proofs) > 1:
        raise InputError(
            "ambiguous_value",
            f"Column {quote(column.name)} has the day first in {quote(proofs[True])} and the month "
            f"first in {quote(proofs[False])}. Use one order, or settle the dates that could be "
            "either with day_first=true or day_first=false.",
        )
    return next(iter(proofs), None)
