"""Numbers and dates read alike in every style, as cells and as columns."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.errors import CellError
from models.tables import dates
from models.tables.columns import Column
from models.tables.series import read_numeric
from models.tables.table import Table

STYLES = [("", "."), (",", "."), (".", ","), ("", ","), ("\u202f", ","), ("'", ".")]


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=8),
    st.sampled_from(STYLES),
    st.sampled_from(["{}", "${}", "{} €", "{}%", " {} "]),
)
def test_numbers_survive_any_style(cents, style, frame):
    marks = str.maketrans({",": style[0], ".": style[1]})
    texts = [frame.format(f"{x / 100:,.2f}".translate(marks)) for x in cents]
    table = Table.infer(pl.DataFrame({"n": texts}))
    assert table.profile.columns[0].type == "number"
    assert table.numeric("n").tolist() == [x / 100 for x in cents]


@pytest.mark.parametrize("count", [1_500, 30_000])
def test_thousands_marks_count_however_far_down_they_begin(count):
    visits = [f"{i:,}".replace(",", ".") for i in range(1, count)]
    table = Table.infer(pl.DataFrame({"visits": visits, "price": ["2,5"] * len(visits)}))
    assert table.numeric("visits").tolist() == list(range(1, count))


def test_a_long_column_of_amounts():
    amounts = [i * 123.45 for i in range(5_000)]
    table = Table.infer(pl.DataFrame({"price": [f"${x:,.2f}" for x in amounts]}))
    assert table.numeric("price").tolist() == [round(x, 2) for x in amounts]


def test_a_decimal_point_counts_however_far_down_it_is_proven():
    sizes = [f"1.{i}" for i in range(101, 900)] + ["2.5"]
    table = Table.infer(pl.DataFrame({"size": sizes, "price": ["2,5"] * len(sizes)}))
    assert table.numeric("size").max() == 2.5


@given(
    st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1)),
    st.sampled_from(
        [
            "%Y-%m-%dT%H:%M",
            "%d.%m.%Y %H:%M",
            "%d/%m/%Y %I:%M %p",
            "%b %d, %Y %H:%M",
            "%Y/%m/%d %H:%M",
        ]
    ),
)
def test_dates_survive_any_style(moment, pattern):
    column = Column(name="d", type="datetime", day_first=True)
    expected = moment.replace(second=0, microsecond=0, tzinfo=UTC).timestamp()
    assert dates.read_datetime(moment.strftime(pattern), column) == expected


@given(
    st.text("0123456789.,-+e ", max_size=7)
    | st.from_regex(
        r"20\d\d-[01]\d-[0-3]\d([T ][012]\d:[0-6]\d:[0-6]\d)?",
        fullmatch=True,
        alphabet="0123456789-:T ",
    ),
    st.sampled_from(["number", "datetime"]),
    st.sampled_from([None, ".", ","]),
    st.booleans(),
)
def test_the_column_shortcuts_agree_with_the_cell_rules(text, kind, decimal, grouped):
    column = Column(name="n", type=kind, decimal=decimal, grouped=grouped)
    try:
        expected = column.kind.read(text, column)
    except ValueError:
        with pytest.raises(CellError):
            read_numeric(pl.Series([text]), column)
    else:
        np.testing.assert_equal(read_numeric(pl.Series([text]), column), [expected])
