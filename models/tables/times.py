"""Tell which columns hold a time, and which of them says when a row was recorded."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from models.arrays import Array
from models.tables.columns import Column

if TYPE_CHECKING:
    from models.tables.table import Table

DAY = 86_400
_TIME_NAME = re.compile(r"(?i)time|date|epoch|(?:^|[\W_])(?:ts|at)$")
_YEAR_NAME = re.compile(r"(?i)year|yr")
#: Dates that describe a person or a thing.
_ATTRIBUTE_NAME = re.compile(r"(?i)birth|born|bday|built|founded|expir|(?:^|[\W_])dob(?:$|[\W_])")
_FEWEST_MOMENTS, _MOST_MISSING = 5, 0.05
_LONGEST_LOG = 25 * 365 * DAY


def holds_times(column: Column, values: Array) -> bool:
    """Dates, or numbers that are named as times and count seconds or milliseconds since 1970."""
    if column.type != "number" or not _TIME_NAME.search(column.name):
        return column.type == "datetime"
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return any(5e8 * unit < low <= high < 5e9 * unit for unit in (1, 1_000))


@dataclass(frozen=True)
class RowTime:
    name: str
    #: A row without a time counts as the earliest.
    values: Array
    #: Whether the file lists its rows by this time, either way, at least within each series.
    orders_rows: bool


def find_row_time(table: Table, reserved: set[str]) -> RowTime | None:
    """Of several, the one that orders the file. Else the latest, as a record follows its facts."""
    found: list[RowTime] = []
    for column in table.profile.columns:
        may_be = column.type == "datetime" or _TIME_NAME.search(column.name)
        if not may_be or column.name in reserved or _ATTRIBUTE_NAME.search(column.name):
            continue
        if column.kind.is_numeric and holds_times(column, values := table.numeric(column.name)):
            found += filter(None, [_as_row_time(column, values)])
    return max(found, key=lambda x: (x.orders_rows, np.median(x.values)), default=None)


def find_years(table: Table) -> Array | None:
    """A column of calendar years, which shows what recurs in a table that has no dates."""
    for column in table.profile.columns:
        if column.type == "number" and column.distinct > 1 and _YEAR_NAME.fullmatch(column.name):
            return np.nan_to_num(table.numeric(column.name))
    return None


def _as_row_time(column: Column, values: Array) -> RowTime | None:
    present = values[~np.isnan(values)]
    moments, counts = np.unique(present, return_counts=True)
    if len(moments) < _FEWEST_MOMENTS or len(present) < (1 - _MOST_MISSING) * len(values):
        return None
    steps = np.sign(np.diff(present))
    orders_rows = abs(steps.sum()) >= 0.6 * np.count_nonzero(steps)
    gaps = np.diff(moments)
    regular = np.quantile(gaps, 0.9) < 1.2 * np.median(gaps) and counts.std() < 0.3 * counts.mean()
    # Dates that are strewn over decades in no order are birthdays by another name.
    if (
        column.type == "datetime"
        and np.ptp(moments) > _LONGEST_LOG
        and not (orders_rows or regular)
    ):
        return None
    return RowTime(column.name, np.nan_to_num(values, nan=moments[0]), bool(orders_rows))
