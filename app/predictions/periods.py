"""The periods of `/performance`: days, or several weeks each, the last of which ends today."""

from datetime import date, timedelta

_MOST_PERIODS = 32
_FIRST_DAY = date(1970, 1, 1)


def period_length(days: int) -> int:
    return 1 if days <= _MOST_PERIODS else 7 * -(-days // (7 * _MOST_PERIODS))


def period_start(today: int, age: int, length: int) -> date:
    """`age` counts the periods after this one."""
    return _FIRST_DAY + timedelta(today - (age + 1) * length + 1)
