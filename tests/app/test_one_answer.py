"""The same rows get one answer, whichever format and route they come by."""

import io
import struct

import numpy as np
import orjson
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.support.harness import fresh, ok, to_csv
from tests.support.planted import FEATURES, mixed_rows

#: For each column, ways in which a program may write it. One table keeps to one way.
STYLES = {
    "x": [
        st.floats(-1e6, 1e6),
        st.integers(-9, 9),
        st.sampled_from(["2.5", " 3 ", "$1,234.50", "NA"]),
    ],
    "noise": [st.floats(-3, 3), st.booleans(), st.sampled_from(["1e-3", "(4)", "-", "7%"])],
    "color": [st.sampled_from(["red", " Green ", "BLUE", "mauve", "n/a", "", 'a "b", c'])],
    "size": [
        st.integers(0, 4),
        st.sampled_from([1.0, 2.0, 2.5]),
        st.sampled_from(["1", " 2", "XL"]),
    ],
    "member": [st.booleans(), st.integers(0, 1), st.sampled_from(["YES", "n", "True", "?"])],
    "joined": [
        st.sampled_from(["2024-03-05", "2024-03-05T23:30:00+02:00", "Mar 5, 2024", "25/12/2024"])
    ],
    "note": [
        st.sampled_from(["GREAT visit", "awful,\nawful", "null", "é 東京 12"]),
        st.integers(0, 99),
    ],
    "tags": [
        st.lists(st.sampled_from(["a", " B", "", "1", "new"]), max_size=3),
        st.lists(st.sampled_from([1.0, 2.0, 2.5]), max_size=3),
        st.sampled_from(["a|b", "1 | 2", "c"]),
    ],
}


@st.composite
def tables(draw):
    cells = {name: st.none() | draw(st.sampled_from(styles)) for name, styles in STYLES.items()}
    return draw(st.lists(st.fixed_dictionaries(cells), min_size=1, max_size=4))


@pytest.fixture(scope="module")
def model(client):
    """Linear, so that any difference in any cell moves the answer."""
    extra = {"size": ["1", "2", "3", "XL"], "tags": ["a|b", "1|2", "2.5|c", "b|1", "a"]}
    rows = [
        row | {name: values[i % len(values)] for name, values in extra.items()}
        for i, row in enumerate(mixed_rows())
    ]
    request = {"features": [*FEATURES, *extra], "types": {"size": "category"}}
    return client.train("linear", fresh(), rows=rows, target="amount", **request)["model"]


def as_text(value):
    if isinstance(value, list):
        return "|".join(f"{x:g}" if isinstance(x, float) else x for x in value)
    return "" if value is None else str(value)


def tensors(columns, binary):
    """One tensor per column. Binary ones hold numbers where the column has only those."""
    inputs, data = [], b""
    for name, values in columns.items():
        tensor = {"name": name, "shape": [len(values)], "datatype": "BYTES"}
        if not binary:
            inputs.append(tensor | {"data": [as_text(x) if type(x) is list else x for x in values]})
            continue
        if all(type(x) in (int, float) for x in values):
            tensor["datatype"], content = "FP64", np.array(values, "<f8").tobytes()
        else:
            texts = [as_text(x).encode() for x in values]
            content = b"".join(struct.pack("<I", len(x)) + x for x in texts)
        inputs.append(tensor | {"parameters": {"binary_data_size": len(content)}})
        data += content
    head = orjson.dumps({"inputs": inputs})
    return {"content": head + data, "headers": {"Inference-Header-Content-Length": str(len(head))}}


# Shrinking would take minutes, as each example runs five jobs.
@settings(max_examples=7, phases=[Phase.generate])
@given(rows=tables(), evaluated=st.sampled_from(["inline", "csv", "parquet", "json"]))
def test_every_format_and_route_gives_one_answer(client, model, rows, evaluated):
    rows = [row | {"amount": i} for i, row in enumerate(rows)]
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    csv = to_csv([{name: as_text(x) for name, x in row.items()} for row in rows])
    frame, parquet = pl.DataFrame(columns), io.BytesIO()
    frame.write_parquet(parquet)
    expected, answers = client.predict(model, rows)["predictions"], {}

    def post(route, **request):
        return ok(client.post(f"/v1/models/{model}/{route}", **request))["predictions"]

    arrow = frame.write_ipc_stream(None).getvalue()
    for kind, body in (("text/csv", csv), ("application/vnd.apache.arrow.stream", arrow)):
        answers[kind] = post("predict", content=body, headers={"Content-Type": kind})
    split = {"columns": list(columns), "data": list(zip(*columns.values(), strict=True))}
    for form, table in (
        ("dataframe_records", rows),
        ("dataframe_split", split),
        ("inputs", columns),
    ):
        answers[form] = post("invocations", json={form: table})
    for binary in (False, True):
        answer = ok(client.post(f"/v2/models/{model}/infer", **tensors(columns, binary)))
        answers[f"/v2, binary {binary}"] = answer["outputs"][0]["data"]
    sources = {"inline": {"rows": rows}}
    for kind, file in (("csv", csv), ("parquet", parquet.getvalue()), ("json", orjson.dumps(rows))):
        sources[kind] = {"dataset": client.upload(file, header=True)["id"]}
    for kind, source in sources.items():
        scored = client.get(client.run(model, "score", format="parquet", **source)["url"])
        answers[f"batch {kind}"] = pl.read_parquet(scored.content)["prediction"].to_list()
    worst = client.evaluate(model, **sources[evaluated])["evaluation"]["worst_rows"]
    answers["evaluate"] = [x["predicted"] for x in sorted(worst, key=lambda x: x["row"])]
    assert answers == dict.fromkeys(answers, expected)
