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
_TIME_NAME = re.compile(
    r"(?i)time|date|day|epoch|stamp|created|when|(?:^|[\W_])(?:ts|at)$|日期|日付|日時|[时時][间間刻]"
)
_YEAR_NAME = re.compile(r"(?i)year|yr|年|年份|年度")
_PAST = (
    r"birth|born|bday|built|founded|(?:^|[\W_])dob(?:$|[\W_])"
    r"|geburt|naiss|naci|nasc|рожд|出生|生日|生年|誕生|생년"
)
_FUTURE_NAME = re.compile(r"(?i)expir|matur|(?:^|[\W_])(?:due|until)")
#: Dates that describe a person or a thing.
_ATTRIBUTE_NAME = re.compile(rf"(?i){_PAST}|expir")
#: Seconds since 1970 and their thousandths down to nanoseconds, and dates such as 20240122.
_TIME_RANGES = [*((5e8 * 1e3**power, 5e9 * 1e3**power) for power in range(4)), (19e6, 21e6)]
_FEWEST_MOMENTS, _MOST_MISSING, _MOST_CANDIDATES = 2, 0.2, 3
_LONGEST_LOG = 25 * 365 * DAY


def years_ahead(name: str) -> int:
    """How far in the future a date of this name may be. It gives a short year its century."""
    return 0 if re.search(f"(?i){_PAST}", name) else 49 if _FUTURE_NAME.search(name) else 15


def usual_span(values: Array) -> tuple[float, float]:
    """The earliest and the latest time, but for stray ones such as 1970-01-01."""
    if not len(present := values[~np.isnan(values)]):
        return 0.0, 0.0
    low, high = (
        np.quantile(present, 0.02, method="lower"),
        np.quantile(present, 0.98, method="higher"),
    )
    near = present[(present >= 2 * low - high) & (present <= 2 * high - low)]
    return float(near.min()), float(near.max())


def holds_times(column: Column, values: Array) -> bool:
    """Dates, or numbers that are named as times and lie in the range of such."""
    if column.type != "number" or not _TIME_NAME.search(column.name):
        return column.type == "datetime"
    low, high = usual_span(values)
    return any(first < low <= high < last for first, last in _TIME_RANGES)


def holds_years(column: Column, values: Array) -> bool:
    if column.type != "number" or not _YEAR_NAME.fullmatch(column.name):
        return False
    low, high = usual_span(values)
    return 1800 < low <= high < 2200


@dataclass(frozen=True)
class RowTime:
    name: str
    #: NaN where a row has none.
    values: Array
    #: Whether the file lists its rows by this time, either way, at least within each series.
    orders_rows: bool = True
    is_year: bool = False

    def filled(self) -> Array:
        """A row without a time counts as the earliest."""
        return np.nan_to_num(self.values, nan=np.fmin.reduce(self.values))


def find_row_times(table: Table, reserved: set[str]) -> list[RowTime]:
    """Those that order the file, if any do. The latest first, as a record follows its facts."""
    found: list[RowTime] = []
    for column in table.profile.columns:
        name = column.name
        may_be = column.type == "datetime" or _TIME_NAME.search(name) or _YEAR_NAME.fullmatch(name)
        if (
            may_be
            and column.kind.is_numeric
            and not (name in reserved or _ATTRIBUTE_NAME.search(name))
        ):
            found += filter(None, [_as_row_time(column, table.numeric(name))])
    found = [x for x in found if not x.is_year] or found
    found = [x for x in found if x.orders_rows] or found
    return sorted(found, key=lambda x: -np.nanmedian(x.values))[:_MOST_CANDIDATES]


def _as_row_time(column: Column, values: Array) -> RowTime | None:
    present, is_year = values[~np.isnan(values)], holds_years(column, values)
    moments, counts = np.unique(present, return_counts=True)
    enough = len(moments) >= _FEWEST_MOMENTS and len(present) >= (1 - _MOST_MISSING) * len(values)
    if not (enough and (is_year or holds_times(column, values))):
        return None
    steps = np.sign(np.diff(present))
    orders_rows = bool(abs(steps.sum()) >= 0.5 * np.count_nonzero(steps))
    gaps, (first, last) = np.diff(moments), usual_span(values)
    regular = np.quantile(gaps, 0.9) < 1.2 * np.median(gaps) and counts.std() < 0.3 * counts.mean()
    # Unordered dates over decades are attributes, such as birthdays, and not record times.
    scattered = column.type == "datetime" and last - first > _LONGEST_LOG and not regular
    return (
        RowTime(column.name, values, orders_rows, is_year) if orders_rows or not scattered else None
    )
