"""Decide each column's type from a sample of its cells."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal

import polars as pl

from models.column_types import NAMES, column_type
from models.column_types.number import readings_of_shape
from models.errors import InputError, quote
from models.tables import cells
from models.tables.columns import Column, Names, TypeName, TypeOptions
from models.tables.series import SHORT_ROWS, map_columns, plain_numbers

#: Digits that a number would not keep: a leading zero, or more than 64 bits hold.
CODE = r"^\s*(?:0\d+|\d{19,}|\+\d{9,})\s*$"
_MOST_VALUES_READ, _PLAIN_VALUES_READ = 20_000, 100
#: A dot that must be a decimal mark, and one that may separate thousands.
_DECISIVE = (
    re.compile(r"\.(\d\d?|\d{4,})\s*$|^\W*(0|\d{4,})?\.\d"),
    re.compile(r"^\W*[1-9]\d?\d?\.\d{3}\s*$"),
)
_Count = tuple[str | None, int]


def infer_columns(sample: pl.DataFrame, options: TypeOptions) -> list[Column]:
    names = Names(sample.columns)
    declared = {names.require(name): kind for name, kind in options.types.items()}
    grouped_under: dict[str, set[str]] = {}

    def infer(series: pl.Series) -> Column:
        column = Column(name=series.name, type="number", missing_words=options.missing)
        values = _distinct_values(series, column)
        inferred = options.infer or series.dtype != pl.String
        undeclared = series.name not in declared and inferred
        column.type = (
            _type_of(series, values) if undeclared else declared.get(series.name, "category")
        )
        if column.type == "number":
            column.decimal, grouped_under[column.name] = _number_style(values)
        elif column.type == "datetime":
            column.day_first = _date_order(values, column, options)
        return column

    columns = map_columns(infer, sample)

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
    # Plain numbers are alike, so a few stand for all, and every other spelling gets read.
    numbers = plain_numbers(series)
    if numbers.null_count() == series.null_count():
        found = _counted(series.head(3 * _PLAIN_VALUES_READ), _PLAIN_VALUES_READ)
        if len(found) < _PLAIN_VALUES_READ:
            found = _counted(series, _PLAIN_VALUES_READ)
        if len(found) == _PLAIN_VALUES_READ:
            found = [*found, *_decisive_values(series, found)]
    else:
        plain = numbers.is_not_null()
        parts = series.filter(plain), series.filter(~plain)
        found = [x for part in parts for x in _counted(part, _MOST_VALUES_READ)]
    counts: Counter[str] = Counter()
    for spelling, count in found:
        if spelling is not None and not cells.is_missing(text := spelling.strip(), column):
            counts[text] += count
    return counts


def _decisive_values(texts: pl.Series, found: list[_Count]) -> Iterator[_Count]:
    """A sorted column may show only far down what its dots mean."""
    for pattern in _DECISIVE:
        if not any(text and pattern.search(text) for text, _ in found):
            yield from _counted(texts.filter(texts.str.contains(pattern.pattern)).head(1), 1)


def _counted(texts: pl.Series, most: int) -> list[_Count]:
    if len(texts) <= SHORT_ROWS:
        return list(Counter(texts.to_list()).items())[:most]
    distinct, counts = texts.unique(maintain_order=True), texts.unique_counts()
    return list(zip(distinct.head(most), counts.head(most), strict=True))


def _type_of(series: pl.Series, values: Counter[str]) -> TypeName:
    if series.dtype.is_numeric():
        return "number"
    if series.dtype == pl.Boolean:
        return "boolean"
    if series.dtype in (pl.Date, pl.Datetime):
        return "datetime"
    if series.dtype == pl.Binary:
        return "image"
    name = next(x for x in NAMES if column_type(x).recognizes(values)) if values else "category"
    return "category" if name == "number" and series.str.contains(CODE).any() else name


def _number_style(values: Iterable[str]) -> tuple[Literal[".", ","] | None, set[str]]:
    """The decimal mark that the cells prove, and the marks under which some cell is grouped."""
    proven: set[str] = set()
    grouped_under: set[str] = set()
    for readings in map(readings_of_shape, values):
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
