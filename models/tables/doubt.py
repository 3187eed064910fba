"""Warnings about a column that was read in one way, and may have been meant in another."""

from collections import Counter
from datetime import date
from itertools import islice

import polars as pl

from models.column_types.number import readings_of_shape
from models.errors import option, quote, quote_all
from models.tables import dates, numbers
from models.tables.columns import Column

#: A short year above this is last century's by any rule in use.
_LAST_DOUBTFUL_YEAR = 68


def mixed_units(column: Column, values: Counter[str]) -> str | None:
    marked = (x for x in values if not (x[0].isdigit() and x[-1].isdigit()))
    units = sorted(filter(None, set(map(numbers.unit_of, islice(marked, 500)))))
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
