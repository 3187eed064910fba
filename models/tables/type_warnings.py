"""Warnings about a column that was read in one way, and may have been meant in another."""

import re
from collections import Counter
from datetime import date
from itertools import islice

import polars as pl

from models.column_types.number import readings_of_shape
from models.errors import option, quote, quote_all
from models.tables import dates, numbers
from models.tables.columns import Column, as_seen, fold

_PLAIN = "0123456789.,+-"
_DATE_NAME = re.compile(r"(?i)date|datum|fecha|day$|日期|日付")
#: A short year above this is last century's by any rule in use.
_LAST_DOUBTFUL_YEAR = 68


def mixed_units(column: Column, values: Counter[str]) -> str | None:
    if not "".join(values).strip(_PLAIN):
        return None
    examples = {text.strip(_PLAIN): text for text in values}.values()
    units = sorted(filter(None, set(map(numbers.unit_of, islice(examples, 500)))))
    if len(units) < 2:
        return None
    return (
        f"Column {quote(column.name)} mixes {quote_all(units)}, and its numbers are read without "
        "them. Convert them to one unit."
    )


def nearly_numbers(column: Column, values: Counter[str]) -> str | None:
    """Many numbers and a word such as "unknown", too often for a typing error."""
    if column.type != "category" or len(values) < 15:
        return None
    words = list(islice((x for x in values if not readings_of_shape(x)), 4))
    if not 0 < len(words) <= 3:
        return None
    remedy = " and ".join(option("missing", word) for word in words)
    return (
        f"Column {quote(column.name)} is a category, as it has {quote_all(words)} among its "
        f"numbers. To read numbers, upload with {remedy}."
    )


def respelled(column: Column, values: Counter[str]) -> str | None:
    """A rare FEMALE or "Female." beside many Female."""
    if column.type != "category" or len(values) > 200:
        return None
    usual: dict[str, str] = {}
    for text, count in values.most_common():
        other = usual.setdefault(fold(text).rstrip("."), text)
        if len(text) > 2 and as_seen(other) != as_seen(text) and 5 * count < values[other]:
            return (
                f"Column {quote(column.name)} has {quote(other)} and {quote(text)}, which count as "
                "different values. Spell them alike if they are one."
            )
    return None


def day_numbers(column: Column, series: pl.Series) -> str | None:
    """What a spreadsheet saves for a date that has lost its format."""
    if not _DATE_NAME.search(column.name):
        return None
    days = series.head(1_000).cast(pl.Float64, strict=False).drop_nulls()
    if days.is_empty() or not days.is_between(20_000, 60_000).all():
        return None
    return (
        f"Column {quote(column.name)} is read as numbers, but looks like a spreadsheet's count of "
        "days. Format it as dates there, to get months and weekdays."
    )


def mixed_zones(column: Column, series: pl.Series) -> str | None:
    zones = dates.zones_among(series, column) if series.dtype == pl.String else []
    if "none" not in zones or len(zones) == 1:
        return None
    return (
        f"Column {quote(column.name)} has times {dates.describe_zones(zones)}. A model takes each "
        "by its clock as written."
    )


def century(column: Column, forms: dates.DateForms) -> str | None:
    doubtful = range(date.today().year % 100 + 1, _LAST_DOUBTFUL_YEAR + 1)
    if column.year_first or not column.latest_year or forms.short_years.isdisjoint(doubtful):
        return None
    return (
        f"Column {quote(column.name)} has years of two digits, which are read as "
        f"{column.latest_year - 99} to {column.latest_year}. The option `latest_year` moves that."
    )
