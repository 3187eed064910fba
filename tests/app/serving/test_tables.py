"""The shortcuts for CSV and Arrow bodies agree with the reader of uploads."""

from functools import partial
from unittest.mock import patch

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from app.serving import plain_tables, tables
from app.settings import Settings
from models.errors import InputError
from models.features.inputs import Inputs
from models.tables.columns import Input


def outcome(read):
    try:
        rows = read()
    except InputError as error:
        return error.code
    return (
        None
        if rows is None
        else [rows.values.tolist(), list(map(list, rows.objects)), rows.warnings]
    )


ODD_NUMBERS = ["", "NA", "1", "-2.50", " 3", "1e3", "1e200", "nan", "inf", "0x10", "1_0", '"1,5"']


ODD_WORDS = ["", "NA", "a", " A ", "1", "1.0", "new", "yes", '"a"', '"a\nb"', ' "b"', 'a"', '"a']


@settings(max_examples=400)
@given(
    st.lists(st.tuples(st.sampled_from(ODD_NUMBERS), st.sampled_from(ODD_WORDS)), max_size=3),
    st.sampled_from(["category", "text", "boolean", "number"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
)
def test_plain_csv_and_arrow_agree_with_the_general_way(rows, kind, end):
    known = ["1", "a", "b"] if kind == "category" else None
    inputs = Inputs([Input(name="c", type=kind, categories=known), Input(name="n", type="number")])
    csv = end.join(["n,c", *map(",".join, rows), ""]).encode()
    frame = pl.DataFrame(rows, {"n": str, "c": str}, orient="row")
    arrow = frame.cast({"n": float}, strict=False).write_ipc_stream(None).getvalue()
    readers = (
        (csv, plain_tables.read_csv, lambda: tables.read_csv(inputs, csv, None, Settings())),
        (arrow, plain_tables.read_arrow, lambda: tables.read_arrow(inputs, arrow, Settings())),
    )
    for body, read_plain, read_any in readers:
        with patch.object(plain_tables, "from_table", return_value=None):
            general = outcome(read_any)
        shortcut = partial(read_plain, inputs, body, Settings())
        np.testing.assert_equal(outcome(shortcut) or general, general)
