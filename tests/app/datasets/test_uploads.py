"""Uploads: formats, types, profiles and refusals."""

import gzip
import io
import json
import socket

import polars as pl
import pytest

from tests.support.files import types_of
from tests.support.harness import ADMIN_KEY, PENGUINS, Server, eventually, fresh, ok, refused

FRAME = pl.read_csv(PENGUINS, null_values="NA")
ROWS = FRAME.to_dicts()


def written(write, **options):
    file = io.BytesIO()
    write(file, **options)
    return file.getvalue()


FORMATS = {
    "csv": written(FRAME.write_csv),
    "tsv": written(FRAME.write_csv, separator="\t"),
    "json": json.dumps(ROWS, indent=2).encode(),
    "wrapped json": json.dumps({"rows": ROWS}).encode(),
    "json in utf-16": json.dumps(ROWS).encode("utf-16"),
    "json lines": written(FRAME.write_ndjson),
    "parquet": written(FRAME.write_parquet),
    "arrow file": written(FRAME.write_ipc),
    "arrow stream": written(FRAME.write_ipc_stream),
    "gzip": gzip.compress(written(FRAME.write_csv)),
}


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_gives_the_same_table(api, form):
    dataset = api.upload(FORMATS[form], name="penguins")
    assert (dataset["name"], dataset["rows"], dataset["warnings"]) == ("penguins", 344, [])
    assert api.rows_of(dataset) == ROWS
    assert ok(api.get(f"/v1/datasets/{dataset['id']}")) == dataset


def test_a_multipart_upload_and_its_profile(client):
    response = client.post("/v1/datasets", files={"file": ("p.csv", PENGUINS.read_bytes())})
    columns = {column["name"]: column for column in ok(response, 201)["columns"]}
    assert columns["sex"].items() >= {"type": "category", "missing": 11, "distinct": 2}.items()
    assert columns["island"]["top"][0] == {"value": "Biscoe", "count": 168}
    mass = FRAME["body_mass_g"]
    expected = {"missing": 2, "min": 2700, "max": 6300, "mean": mass.mean(), "std": mass.std(0)}
    assert {name: columns["body_mass_g"][name] for name in expected} == pytest.approx(expected)


def test_types_are_inferred_and_can_be_overridden(client):
    rows = [
        {"n": i, "zip": f"{i:05}", "kids": ["0", "1", "2", "3+"][i % 4], "ok": ["Yes", "no"][i % 2],
         "day": f"2024-01-{i + 1:02}", "note": f"this is note {i}", "big": 9007199254740992 + i}
        for i in range(20)
    ]  # fmt: skip
    dataset = client.upload(rows)
    expected = ["number", "category", "category", "boolean", "datetime", "text", "number"]
    assert list(types_of(dataset).values()) == expected
    assert client.rows_of(dataset)[1] == rows[1] | {"ok": False}
    assert types_of(client.upload(rows, types="n:category,zip:number")).items() >= {
        ("n", "category"), ("zip", "number")
    }  # fmt: skip


def test_a_file_without_a_header(client):
    body = PENGUINS.read_bytes().split(b"\n", 1)[1]
    dataset = client.upload(body)
    assert (dataset["rows"], dataset["columns"][0]["name"]) == (344, "column_1")
    named = client.upload(body, columns=",".join(FRAME.columns))
    assert (named["rows"], list(types_of(named))) == (344, FRAME.columns)
    assert list(types_of(client.upload(b"country,2019,2020\nPeru,3.5,4\nChad,2,1\n"))) == [
        "country",
        "2019",
        "2020",
    ]


def test_quotes_in_tab_separated_text_lose_no_row(client):
    texts = ['"So you said', "fine by me", 'she said "no" to it', '"Hi" there', "ok then"]
    body = "".join(f"{'ham' if i % 4 else 'spam'}\t{text}\n" for i, text in enumerate(texts * 3))
    assert [row["column_2"] for row in client.rows_of(client.upload(body.encode()))] == texts * 3


def test_a_table_of_several_parts(api):
    count = 450_000
    frame = pl.select(n=pl.int_range(count), pad=pl.lit("x" * 80)).with_columns(y=pl.col("n") * 2)
    body = written(frame.write_csv) + b"NA,x,NA\n"
    dataset = api.upload(body)
    assert (dataset["rows"], dataset["columns"][0]["missing"]) == (count + 1, 1)
    page = ok(api.get(f"/v1/datasets/{dataset['id']}/rows", params={"cursor": count - 1}))
    assert ([row["n"] for row in page["items"]], page["next"]) == ([count - 1, None], None)
    version = api.train("linear", fresh(), dataset=dataset["id"], target="y")
    assert version["details"]["coefficients"]["n"] == pytest.approx(2)
    refused(api.try_upload(body + b"late,x,1\n"), 422, "invalid_value", f"Line {count + 3}", "late")


NUMBERS = b"a,b\n" + b"".join(b"%d,%d\n" % (i, i * i) for i in range(30))


@pytest.mark.parametrize(
    ("body", "code", "mentions"),
    [
        (b"", "unreadable_file", ["empty"]),
        (b"a,b\n", "unreadable_file", ["no rows"]),
        (b"[]", "unreadable_file", ["no rows"]),
        (b"a,b\n1,2,3\n", "ragged_row", ["Line 2"]),
        (NUMBERS + b"\n1\n", "ragged_row", ["Line 33", "1 cells"]),
        (NUMBERS + b"\n1,abc\n", "invalid_value", ["Line 33", "'b'", "'abc'", "types="]),
        (NUMBERS + b"1,1e999\n", "invalid_value", ["Line 32", "finite"]),
        (b"a,b,a\n1,2,3\n", "duplicate_column", ["line 1", "'a'"]),
        (b'a,b\n1,x\n2,"open\n3,y\n4,z\n', "unreadable_file", ["Line 3", "quote"]),
        (b'a,b\n"1,234",x\n"5,678",y\n', "invalid_value", ["'a'", "decimal="]),
        (b"a,b\n01/02/2024,x\n03/04/2024,y\n", "invalid_value", ["'a'", "day_first="]),
        (b'{"a": 1}\n{"a": nil}\n', "unreadable_file", ["Line 2"]),
        (b'[{"a": {"b": 1}}]', "invalid_value", ["Row 1", "'a'"]),
        (b"[" * 100_000, "invalid_json", ["nested"]),
        (FORMATS["parquet"][:-40], "unreadable_file", ["Parquet"]),
        (FORMATS["gzip"][:-40], "unreadable_file", ["gzip"]),
        (bytes(range(256)) * 9, "unreadable_file", ["encoding"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named(client, body, code, mentions):
    refused(client.try_upload(body, name=(name := fresh())), 422, code, *mentions)
    assert ok(client.get("/v1/datasets", params={"name": name}))["items"] == []


def test_limits_and_a_broken_off_upload(tmp_path):
    limits = {"max_upload_size": "1MB", "max_decompressed_size": "2MB", "max_body_size": "1MB"}
    with Server(tmp_path, **limits, max_columns=3, max_predict_rows=2) as server:
        api, scratch = server.client, server.settings["data_dir"] / "scratch"
        refused(api.try_upload(b"1\n" * 600_000), 413, "too_large", "MAX_UPLOAD_SIZE")
        refused(api.try_upload(iter([b"1\n" * 1000] * 600)), 413, "too_large", "MAX_UPLOAD_SIZE")
        refused(api.try_upload(gzip.compress(bytes(10**7))), 413, "too_large", "unpacks")
        refused(api.try_upload(b"a,b,c,d\n1,2,3,4\n"), 413, "too_many_columns", "3")
        api.train("linear", "m", dataset=api.upload(NUMBERS)["id"], target="b")
        refused(api.try_predict("m", [{"a": 1}] * 3), 413, "too_many_rows", "limit is 2")
        refused(api.try_predict("m", [{"a": "1" * 10**6}]), 413, "too_large")

        with socket.create_connection(("127.0.0.1", server.port)) as connection:
            head = f"POST /v1/datasets HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_KEY}\r\n"
            connection.sendall(head.encode() + b"Content-Length: 9999\r\n\r\n" + NUMBERS)
            eventually(lambda: list(scratch.glob("upload-*")))
        eventually(lambda: not list(scratch.glob("upload-*")))
        assert len(ok(api.get("/v1/datasets"))["items"]) == 1
        assert not server.errors()


def test_a_list_of_bytes_that_are_no_text_is_refused(client):
    frame = pl.DataFrame({"tags": [[b"\xff"]]})
    for write in (frame.write_parquet, frame.write_ipc_stream):
        refused(client.try_upload(written(write)), 422, "unreadable_file", "UTF8")
