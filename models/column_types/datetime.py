"""Dates and times: seconds since 1970, and the month, the weekday and the hour."""

import re
from collections import Counter

import numpy as np

from models.arrays import Array, State
from models.column_types.base import ColumnEncoder, ColumnType, Feature, mostly
from models.tables import dates
from models.tables.columns import Input
from models.tables.times import DAY

#: Each one's levels, and the days that it takes to meet them all.
_DATE_PARTS = {
    "month": ([str(month) for month in range(1, 13)], 334),
    "weekday": (["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], 6),
    "hour": ([str(hour) for hour in range(24)], 23 / 24),
}
_SEASON = re.compile(r"\d\d(\d\d)[-/](\d\d)")


class DatetimeEncoder(ColumnEncoder):
    def __init__(self, spec: Input, state: State) -> None:
        self.cell_feature = Feature(spec.name, (spec.name,))
        self.features = [
            Feature(f"{part}({spec.name})", (spec.name,), levels, ordered=True, cycle=days * DAY)
            for part, (levels, days) in _DATE_PARTS.items()
        ]

    def transform(self, seconds: Array) -> Array:
        days = np.floor(seconds / DAY)
        months = np.nan_to_num(days).astype("datetime64[D]").astype("datetime64[M]").astype(int)
        # 1 January 1970 was a Thursday.
        parts = [months % 12 + 0 * days, (days + 3) % 7, np.floor(seconds % DAY / 3600)]
        return np.array(parts).T


def _are_dates(values: Counter[str]) -> bool:
    if mostly(values, dates.looks_like_date):
        return True
    return all(map(dates.is_valid_date, values)) and not all(map(_is_season, values))


def _is_season(text: str) -> bool:
    """As 2010-11, which is no November."""
    match = _SEASON.fullmatch(text)
    return match is not None and int(match[1]) + 1 == int(match[2])


TYPE = ColumnType(float, dates.read_datetime, DatetimeEncoder, _are_dates, to_json=dates.iso_time)
