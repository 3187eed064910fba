"""How a log's times are read, and how much time its events cover."""

from typing import TypedDict

import numpy as np

from models.arrays import Array
from models.tables.times import DAY

LAST_SECOND = 2**32 - 1
YEAR = 365 * DAY
#: Unix times from 1979 on. Smaller numbers only give an order.
_FIRST_UNIX_TIME = 3e8
#: With a larger share of its times in the future, a log is taken to have a clock of its own.
_MOST_FUTURE = 0.05


class Clock(TypedDict):
    #: Whether the events have an order, and whether their times are real ones.
    is_ordered: bool
    is_dated: bool
    #: The time of the last uploaded event, and when the upload was stored.
    last_upload: int
    uploaded_at: float
    #: The `active_time` that the events cover.
    span: float


NO_CLOCK = Clock(is_ordered=False, is_dated=False, last_upload=0, uploaded_at=0, span=YEAR)


def half_life_factor(clock: Clock) -> float:
    """Shortens half-lives for a log of under a year, so that they still tell its events apart."""
    return min(clock["span"] / YEAR, 1.0)


def as_seconds(times: Array, is_datetime: bool, uploaded_at: float) -> tuple[Array, bool]:
    """Also returns whether they are real. Other numbers are spread over the year to the upload."""
    middle = np.median(times)
    units = [1.0] if is_datetime else [1.0, 1e3, 1e6, 1e9]
    for unit in units:
        if (0 if is_datetime else _FIRST_UNIX_TIME) < middle / unit < LAST_SECOND:
            return (times / unit).clip(1, LAST_SECOND).astype(np.uint32), True
    distinct, ranks = np.unique_inverse(times)
    end = max(uploaded_at, 2 * YEAR)
    return (end - YEAR * (1 - (ranks + 1) / len(distinct))).astype(np.uint32), False


def without_future(seconds: Array, uploaded_at: float) -> tuple[Array, int]:
    """A few times long after the upload become the latest other one. Also returns how many.

    Lists count days back from the last event, so one such time would empty them.
    """
    is_future = seconds > uploaded_at + 2 * DAY
    if not 0 < (count := int(is_future.sum())) <= len(seconds) * _MOST_FUTURE:
        return seconds, 0
    return np.minimum(seconds, seconds[~is_future].max()), count


def active_time(times: Array) -> tuple[Array, Array]:
    """A piecewise-linear map from real time to active time, in which quiet days hardly count.

    So a few events long after an upload do not make all of it look old.
    """
    first, last = float(times.min()), float(times.max())
    counts = np.bincount((times - times.min()) // DAY)
    usual = np.sum(counts**2.0) / counts.sum()
    edges = np.minimum(first + DAY * np.arange(len(counts) + 1), last)
    return edges, np.append(0, np.cumsum(np.diff(edges) * np.minimum(counts / usual * 10, 1)))
