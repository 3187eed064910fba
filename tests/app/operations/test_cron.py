"""Cron expressions mean what crontab(5) says."""

from datetime import UTC, datetime, timedelta
from itertools import islice, product

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from app.operations.cron import next_time

#: A Friday.
START = datetime(2027, 1, 8, 1, 30, tzinfo=UTC)


def runs(cron, count):
    moment = START
    return [moment := next_time(cron, moment) for _ in range(count)]


@st.composite
def field(draw, low, high):
    """Its text, and the values that it stands for."""
    step = draw(st.integers(1, high))
    first = draw(st.integers(low, high))
    last = draw(st.integers(first, high))
    forms = [
        ("*", range(low, high + 1)),
        (f"*/{step}", range(low, high + 1, step)),
        (f"{first},{last}", sorted({first, last})),
        (f"{first}-{last}", range(first, last + 1)),
        (f"{first}-{last}/{step}", range(first, last + 1, step)),
    ]
    return draw(st.sampled_from(forms))


@given(st.tuples(field(0, 59), field(0, 23), field(1, 31), field(1, 12), field(0, 7)))
@example((("0", [0]), ("3-3", [3]), ("*/2", range(1, 32, 2)), ("1", [1]), ("7", [7])))
def test_generated_expressions(fields):
    texts, (minutes, hours, days, months, weekdays) = zip(*fields, strict=True)
    # Where neither field of days starts with a star, one of them is enough.
    joined = all if "*" in (texts[2][0], texts[4][0]) else any
    expected = (
        moment
        for day in (START + timedelta(days=n) for n in range(3_000))
        if day.month in months
        and joined([day.day in days, day.isoweekday() % 7 in {x % 7 for x in weekdays}])
        for hour, minute in product(hours, minutes)
        if (moment := day.replace(hour=hour, minute=minute)) > START
    )
    assume(first := list(islice(expected, 4)))
    assert runs(" ".join(texts), len(first)) == first


@pytest.mark.parametrize(
    ("cron", "same"),
    [
        ("@daily", "0 0 * * *"),
        ("0 22-2 * * *", "0 0,1,2,22,23 * * *"),
        ("0 22-05/2 * * *", "0 0,2,4,22 * * *"),
        ("0 3 ? * FRI-MON", "0 3 * * 0,1,5,6"),
        ("0 3 * * mon-sun", "0 3 * * *"),
        ("0 3 1 nov-feb *", "0 3 1 1,2,11,12 *"),
    ],
)
def test_other_spellings(cron, same):
    assert runs(cron, 9) == runs(same, 9)


def test_the_sixth_field_is_seconds():
    assert runs("0 3 * * * 15", 1) == [START.replace(hour=3, minute=0, second=15)]


@pytest.mark.parametrize(
    ("cron", "reason"),
    [("soon", "five fields"), ("0 24 * * *", "bad hour"), ("0 0 */20 * 1L", "never fires")],
)
def test_a_refusal_names_the_fault(cron, reason):
    with pytest.raises(ValueError, match=reason):
        next_time(cron, START)
