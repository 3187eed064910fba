"""Dates that come as numbers since 1970."""

from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.protocols.epochs import read_epochs
from models.errors import CellError
from models.tables.columns import Input

SPEC = Input(name="day", type="datetime", missing_words=["-999"])
START = datetime(1970, 1, 1)
#: From 1900 to 2200. The hours around 1970 in nanoseconds are other dates in milliseconds.
SECONDS = st.integers(-2_208_988_800, 7_258_118_400).filter(lambda x: abs(x) >= 10**5)


@given(seconds=st.lists(SECONDS, min_size=1, max_size=5), unit=st.sampled_from([10**3, 10**9]))
def test_milliseconds_and_nanoseconds_are_right_or_refused(seconds, unit):
    expected = [START + timedelta(seconds=x) for x in seconds]
    try:
        dates = read_epochs([x * unit for x in seconds], SPEC)
    except CellError:
        dates = None
    if any(x.year in (1969, 1970, 1976) for x in expected):
        assert dates in (expected, None)
    else:
        assert dates == expected


@given(seconds=st.integers(10**8, 7_258_118_400), unit=st.sampled_from([1, 10**6]))
def test_seconds_and_microseconds_are_refused(seconds, unit):
    with pytest.raises(CellError, match="not clearly"):
        read_epochs([seconds * unit], SPEC)


def test_other_values_are_left_to_the_cell_reader():
    values = [20240122, 20240122.0, 20240122103000, -999, "2024-01-22", None, True, float("inf")]
    assert read_epochs([*values, 0, 202401], SPEC) == [*values, 0, 202401]
    assert read_epochs([*values, 1705881600000], SPEC)[:-1] == values


@pytest.mark.parametrize(
    "values",
    [
        [10**400],
        [202401221030],
        [202401221030, 202401221031, 202401229999],
        [1705917600, 1705917601, 253402300799],
        [1705917600000, 1705917600001, 1705917600000000],
    ],
)
def test_a_number_with_two_readings_or_none_is_refused(values):
    with pytest.raises(CellError, match="not clearly"):
        read_epochs(values, SPEC)
