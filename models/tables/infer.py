"""Decide each column's type from a sample of its cells."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Literal

import polars as pl

from models.column_types import NAMES, column_type, file_type
from models.column_types.number import readings_of_shapes
from models.errors import InputError, quote
from models.tables import cells, dates, type_warnings
from models.tables.columns import (
    CODE,
    Column,
    Names,
    TypeName,
    TypeOptions,
    has_code_name,
    has_id_name,
)
from models.tables.series import SHORT_ROWS, map_columns, plain_numbers
from models.tables.times import years_ahead

_MONTH_NAME = re.compile(r"(?i)month|period|date|yyyy|(?:^|[\W_])ym|月")
_MOST_VALUES_READ, _PLAIN_VALUES_READ = 20_000, 100
#: A dot that must be a decimal mark, and one that may separate thousands.
_DECISIVE = (
    re.compile(r"\.(\d\d?|\d{4,})\s*$|^\W*(0|\d{4,})?\.\d"),
    re.compile(r"^\W*[1-9]\d?\d?\.\d{3}\s*$"),
)
_Count = tuple[str | None, int]


def infer_columns(
    sample: pl.DataFrame, options: TypeOptions, warnings: list[str] | None = None
) -> list[Column]:
    """`warnings` gets a sentence for each reading that the user may not have meant."""
    names = Names(sample.columns)
    declared = {names.require(name): kind for name, kind in options.types.items()}
    grouped_under: dict[str, set[str]] = {}
    column_warnings: dict[str, list[str | None]] = {}

    def infer(series: pl.Series) -> Column:
        column = Column(name=series.name, type="number", missing_words=options.missing)
        if earlier := options.earlier.get(column.name):
            column.missing_words = list(dict.fromkeys(earlier.missing_words + options.missing))
        values, maybe_codes = _distinct_values(series, column)
        inferred = options.infer or series.dtype != pl.String
        undeclared = series.name not in declared and inferred
        column.type = (
            _type_of(series, values, maybe_codes, column)
            if undeclared
            else declared.get(series.name, "category")
        )
        if column.type == "number":
            column.decimal, grouped_under[column.name] = _number_style(values)
            column_warnings[column.name] = [
                type_warnings.mixed_units(column, values),
                type_warnings.day_numbers(column, series),
            ]
        elif column.type == "datetime":
            forms = dates.DateForms(values)
            _settle_dates(column, forms, options)
            column_warnings[column.name] = [
                type_warnings.mixed_zones(column, series),
                type_warnings.century(column, forms) if options.latest_year is None else None,
            ]
        elif undeclared:
            column_warnings[column.name] = [
                x(column, values) for x in (type_warnings.nearly_numbers, type_warnings.respelled)
            ]
        return column

    columns = map_columns(infer, sample)

    # One program wrote the file, so a column that shows no convention takes the others'.
    marks = {x.decimal for x in columns if x.name not in options.with_numbers} - {None}
    orders = {column.day_first for column in columns} - {None}
    for column in columns:
        earlier = options.earlier.get(column.name, column)
        if column.type == "number":
            column.decimal = options.decimal or column.decimal
            if column.decimal is None and len(marks) == 1:
                (column.decimal,) = marks
            column.decimal = column.decimal or earlier.decimal
            has_points = column.decimal == "," and column.name in options.with_numbers
            column.grouped = column.decimal in grouped_under[column.name] and not has_points
        elif column.type == "datetime" and column.day_first is None:
            column.day_first = next(iter(orders)) if len(orders) == 1 else earlier.day_first
        if warnings is not None:
            warnings += filter(None, column_warnings.get(column.name, ()))
    return columns


def _distinct_values(series: pl.Series, column: Column) -> tuple[Counter[str], pl.Series]:
    """Counts of the spellings that are not missing, the first in the table first.

    Also the cells that may be codes, which a plain number with a fraction is not.
    """
    if series.dtype != pl.String:
        return Counter(), series
    # Plain numbers are alike, so a few stand for all, and every other spelling gets read.
    numbers = plain_numbers(series)
    if numbers.null_count() == series.null_count():
        found = _counted(series.head(3 * _PLAIN_VALUES_READ), _PLAIN_VALUES_READ)
        if len(found) < _PLAIN_VALUES_READ:
            found = _counted(series, _PLAIN_VALUES_READ)
        if len(found) == _PLAIN_VALUES_READ:
            found = [*found, *_decisive_values(series, found)]
    elif numbers.null_count() == len(series):
        found = _counted(series, _MOST_VALUES_READ)
    else:
        plain = numbers.is_not_null()
        parts = series.filter(plain), series.filter(~plain)
        found = [x for part in parts for x in _counted(part, _MOST_VALUES_READ)]
    counts: Counter[str] = Counter()
    for spelling, count in found:
        text = (spelling or "").strip()
        # No usual word for a missing value ends in a digit.
        is_plain = text[-1:].isdigit() and not column.missing_words
        if is_plain or not cells.is_missing(text, column):
            counts[text] = counts.get(text, 0) + count
    is_long = len(series) > SHORT_ROWS
    return counts, series.filter(numbers.eq_missing(numbers.floor())) if is_long else series


def _decisive_values(texts: pl.Series, found: list[_Count]) -> Iterator[_Count]:
    """A sorted column may show only far down what its dots mean."""
    for pattern in _DECISIVE:
        if not any(text and pattern.search(text) for text, _ in found):
            yield from _counted(texts.filter(texts.str.contains(pattern.pattern)).head(1), 1)


def _counted(texts: pl.Series, most: int) -> list[_Count]:
    if len(texts) <= SHORT_ROWS:
        return list(Counter(texts.to_list()).items())[:most]
    distinct, counts = texts.unique(maintain_order=True), texts.unique_counts()
    return list(zip(distinct.head(most).to_list(), counts.head(most).to_list(), strict=True))


def _type_of(
    series: pl.Series, values: Counter[str], maybe_codes: pl.Series, column: Column
) -> TypeName:
    if _holds_compact_dates(series, values, column.missing_words):
        return "datetime"
    if series.dtype.is_numeric():
        return "number"
    if series.dtype == pl.Boolean:
        return "boolean"
    if series.dtype in (pl.Date, pl.Datetime):
        return "datetime"
    if series.dtype == pl.Binary:
        return file_type(next(iter(series.drop_nulls()), b"")) or "image"
    name = next(x for x in NAMES if column_type(x).recognizes(values)) if values else "category"
    if name == "number" and has_code_name(series.name):
        # Among zip codes, 98115-4820 is no typing error.
        name = name if all(readings_of_shapes(values)) else "category"
    return "category" if name == "number" and maybe_codes.str.contains(CODE).any() else name


def _holds_compact_dates(series: pl.Series, values: Counter[str], missing: list[str]) -> bool:
    """As 20240122, where no cell is another number. A month, as 202401, needs a name to match."""
    if missing and (series.dtype.is_integer() or series.dtype == pl.String):
        series = series.filter(~series.cast(pl.String).str.strip_chars().is_in(missing))
    first = str(series.min()) if series.dtype.is_integer() else next(iter(values), "")
    if not first.isdecimal() or len(first) not in (6, 8, 12, 14) or has_id_name(series.name):
        return False
    if not dates.is_valid_date(first) or (len(first) == 6 and not _MONTH_NAME.search(series.name)):
        return False
    texts = filter(None, map(cells.as_text, series.unique().head(_MOST_VALUES_READ)))
    present = (x for x in texts if x.lower() not in cells.MISSING)
    return all(len(x) == len(first) and dates.is_valid_date(x) for x in present)


def _number_style(values: Iterable[str]) -> tuple[Literal[".", ","] | None, set[str]]:
    """The decimal mark that the cells prove, and the marks under which some cell is grouped."""
    proven: set[str] = set()
    grouped_under: set[str] = set()
    for readings in readings_of_shapes(values):
        if len(readings) == 1:
            proven.update(readings)
        grouped_under.update(mark for mark, (_, grouped) in readings.items() if grouped)
    return "." if "." in proven else "," if proven else None, grouped_under


def _settle_dates(column: Column, forms: dates.DateForms, options: TypeOptions) -> None:
    earlier = options.earlier.get(column.name, column)
    usual_year = date.today().year + years_ahead(column.name)
    column.latest_year = options.latest_year or earlier.latest_year or usual_year
    column.year_first, column.day_first = bool(options.year_first), options.day_first
    if column.year_first or options.day_first is not None:
        return
    if options.year_first is None and earlier.year_first and forms.short_years:
        column.year_first = True
        return
    is_as_earlier = earlier.day_first is not None and set(forms.proofs) <= {earlier.day_first}
    if options.year_first is None and forms.may_have_year_first() and not is_as_earlier:
        raise InputError(
            "ambiguous_value",
            f"Column {quote(column.name)} has dates such as 24/01/22, which may begin or end with "
            "the year. Upload with `year_first=true` or `year_first=false`.",
        )
    if len(proofs := forms.proofs) > 1:
        raise InputError(
            "ambiguous_value",
            f"Column {quote(column.name)} has the day first in {quote(proofs[True])} and the month "
            f"first in {quote(proofs[False])}. Use one order, or settle the dates that could be "
            "either with `day_first=true` or `day_first=false`.",
        )
    column.day_first = next(iter(proofs), None)
