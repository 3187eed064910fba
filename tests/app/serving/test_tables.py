"""The shortcuts for CSV and Arrow bodies agree with the reader of uploads."""

from contextlib import nullcontext, suppress
from functools import partial
from unittest.mock import patch

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.isolation.parser import NeedsParser
from app.serving import plain_tables, tables
from app.serving.formats import ARROW, read_body_rows
from app.settings import Settings
from models.errors import InputError
from models.features.inputs import Inputs
from models.tables.columns import Input
from tests.support.files import arrow as arrow_stream
from tests.support.harness import fresh, ok, refused
from tests.support.planted import line_rows

SETTINGS = Settings()


def outcome(read):
    try:
        rows = read()
    except InputError as error:
        return error.code
    # Adding 0 makes -0.0 the 0.0 that it equals.
    return [(rows.values + 0).tolist(), list(map(list, rows.objects)), rows.warnings]


ODD_NUMBERS = ["", "NA", "1", "-2.50", " 3", "1e3", "1e200", "nan", "inf", "0x10", "1_0", '"1,5"']
ODD_NUMBERS += ["null", "007", "-0", "true", "1e-400"]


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
    for body, content_type, read_any in (
        (csv, "text/csv", lambda: tables.read_csv(inputs, csv, None, SETTINGS)),
        (arrow, ARROW, lambda: tables.read_arrow(inputs, arrow, SETTINGS)),
    ):
        with patch.object(plain_tables, "from_table", return_value=None):
            general = outcome(read_any)
        # Python reads a few cells, and Arrow more.
        for few in (0, 100):
            with suppress(NeedsParser), patch.object(plain_tables, "_FEW_CELLS", few):
                shortcut = outcome(partial(read_body_rows, inputs, body, content_type, SETTINGS))
                np.testing.assert_equal(shortcut, general)


@pytest.mark.parametrize("last", [0.5, None, "0.5", "half"])
def test_a_long_body_of_numbers_is_read_as_a_short_one(client, last):
    client.train("linear", model := fresh(), rows=line_rows(), target="y")
    rows = [{"x": i / 7, "unused": "-" * 100} for i in range(3_000)] + [{"x": last}]
    long, short = (client.try_predict(model, x) for x in (rows, rows[-2:]))
    if last == "half":
        refused(long, 422, short.json()["code"], "3001", "half")
    else:
        assert ok(long)["predictions"][-2:] == ok(short)["predictions"]


@pytest.mark.parametrize("column", [["a", "b"], pa.array(["a", "b"]).dictionary_encode()])
@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
def test_only_a_parser_process_unpacks_arrow(column, compression):
    inputs = Inputs([Input(name="c", type="category", categories=["b", "a"])])
    body = arrow_stream({"c": column}, compression=compression)
    with pytest.raises(NeedsParser) if compression else nullcontext():
        assert read_body_rows(inputs, body, ARROW, SETTINGS).values.tolist() == [[1], [0]]
