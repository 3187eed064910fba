"""Cells keep their meaning when they join those of a file with other conventions."""

from datetime import date

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from models.tables.columns import Column
from models.tables.respell import concat, respell
from models.tables.series import read_numeric

STYLES = st.sampled_from([(None, False), (".", False), (".", True), (",", False), (",", True)])
THOUSANDTHS = st.lists(st.integers(-(10**10), 10**10) | st.integers(0, 9_999), min_size=1)


@given(THOUSANDTHS, st.sampled_from([".,", ",.", ", ", ". "]), st.sampled_from([0, 3]), STYLES)
def test_numbers(thousandths, marks, decimals, style):
    values = [round(x / 1000, decimals) for x in thousandths]
    texts = [f"{x:,.{decimals}f}".translate(str.maketrans(".,", marks)) for x in values]
    own = Column(name="x", type="number", decimal=marks[0], grouped=True)
    shared = Column(name="x", type="number", decimal=style[0], grouped=style[1])
    parts = [respell(pl.Series("x", texts), own, shared), pl.Series("x", values, pl.Float64)]
    joined = concat([x.to_frame() for x in parts], [shared])
    assert read_numeric(joined["x"], shared).tolist() == values * 2


@given(
    st.lists(st.dates(date(1950, 1, 1), date(2049, 1, 1)), min_size=1),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%y", "%y/%m/%d", "%d %b %y", "%a %d-%m-%Y"]),
    st.sampled_from([None, True, False]),
)
def test_dates(days, form, day_first):
    order = {"day_first": not form.startswith("%m"), "year_first": form.startswith("%y")}
    own = Column(name="x", type="datetime", latest_year=2049, **order)
    shared = Column(name="x", type="datetime", day_first=day_first, latest_year=2020)
    typed = pl.Series("x", days)
    zoned = typed.cast(pl.Datetime).dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo")
    parts = [respell(typed.dt.to_string(form), own, shared), typed, zoned]
    joined = concat([x.to_frame() for x in parts], [shared])
    assert np.array_equal(read_numeric(joined["x"], shared), np.tile(typed.dt.epoch("s"), 3))


def test_long_ids_survive_a_part_of_fractions():
    frames = [pl.DataFrame({"x": [2**60 + 1]}), pl.DataFrame({"x": [2.0, 0.5]})]
    joined = concat(frames, [Column(name="x", type="number")])
    assert joined["x"].to_list() == [str(2**60 + 1), "2", "0.5"]
