"""Dates that come as numbers since 1970.

pandas writes milliseconds, and a NumPy array of `datetime64[ns]` gives nanoseconds. Seconds and
microseconds are refused: they cannot be told from those two in the months around January 1970.
"""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from math import isfinite
from statistics import median_high
from typing import Any

from models.errors import CellError, quote
from models.tables import cells
from models.tables.columns import Input

#: For milliseconds and nanoseconds: the magnitudes that show the unit, and its nanoseconds.
_UNITS = ((10**10, 10**13, 10**6), (10**16, 10**19, 1))
#: Up to this, a number in a column of no clear unit is left to the cell reader.
_LARGEST_COMPACT_DAY = 9999_12_31


def read_epochs(values: Sequence[Any], spec: Input) -> list[Any]:
    """A datetime input's values, with a date for each epoch number. The others stay as they are.

    The column has one unit, so its other rows settle a date near 1970.
    """
    # An array of the shape (n, 1) has a list for each value.
    dates = [x[0] if type(x) is list and len(x) == 1 else x for x in values]
    numbers = {row: x for row, x in enumerate(dates) if _may_be_epoch(x, spec)}
    # 202401221030 may be a compact time, or milliseconds in 1976.
    usual = median_high([0 if _is_compact(x, 12) else abs(x) for x in numbers.values()] or [0])
    most, nanoseconds = next((x[1:] for x in _UNITS if x[0] <= usual < x[1]), (0, 0))
    # pandas counts a time without a zone as if it were in UTC.
    start = datetime(1970, 1, 1, tzinfo=UTC if "utc" in spec.zones else None)
    for row, number in numbers.items():
        if abs(number) < most:
            dates[row] = start + timedelta(microseconds=number * nanoseconds // 1000)
        elif abs(number) > _LARGEST_COMPACT_DAY:
            reason = "is not clearly milliseconds or nanoseconds since 1970"
            raise CellError(spec.name, row, f"{quote(number)} {reason}. Write it like 2024-12-31.")
    return dates


def _may_be_epoch(value: Any, spec: Input) -> bool:
    if not (type(value) is int or (type(value) is float and isfinite(value))):
        return False
    is_missing = spec.missing_words and cells.as_text(value) in spec.missing_words
    return not (is_missing or _is_compact(value, 8) or _is_compact(value, 14))


def _is_compact(number: float, digits: int) -> bool:
    """Whether the digits spell a date, as those of 20240122 do."""
    if not 10 ** (digits - 1) <= number < 10**digits or number % 1:
        return False
    text = str(int(number))
    try:
        datetime.fromisoformat(f"{text[:8]}T{text[8:] or '00'}")
    except ValueError:
        return False
    return True
