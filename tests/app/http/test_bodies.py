"""Request bodies with a `Content-Encoding`."""

import asyncio
import gzip
import random
import tracemalloc
import zlib
from compression import zstd
from types import SimpleNamespace

import httpx
import orjson
import pytest
from fastapi import Request
from hypothesis import given
from hypothesis import strategies as st

from app.api.application import create_application
from app.errors import TooLarge
from app.http.bodies import read_body, save_body
from app.settings import Settings
from tests.support.harness import fresh, ok, refused, to_csv
from tests.support.planted import line_rows

COMPRESS = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstd.compress}
ROWS = line_rows()
JSON, CSV = orjson.dumps({"rows": ROWS}), to_csv(ROWS)
ORIGIN = "https://shop.example"
each_encoding = pytest.mark.parametrize("encoding", COMPRESS)


@pytest.fixture(scope="module")
def model(client):
    return client.train("linear", fresh(), rows=ROWS, target="y")["model"]


def post(client, path, content, encoding, content_type="application/json"):
    headers = {"Content-Encoding": encoding, "Content-Type": content_type}
    return client.post(path, content=content, headers=headers)


def form(file):
    request = httpx.Request("POST", "/", files={"file": file})
    return request.read(), request.headers["content-type"]


@each_encoding
def test_each_kind_of_route_takes_a_compressed_body(client, model, encoding):
    def send(path, content, *content_type):
        return post(client, path, COMPRESS[encoding](content), encoding, *content_type)

    base, expected = f"/v1/models/{model}", client.predict(model, ROWS)
    assert ok(send(f"{base}/predict", JSON)) == expected
    assert ok(send(f"{base}/predict", CSV, "text/csv")) == expected
    assert ok(send(f"{base}/invocations", CSV, "text/csv")) == {
        "predictions": expected["predictions"]
    }
    assert ok(send("/v1/keys", b'{"role": "engage"}'), 201)["role"] == "engage"

    stored = client.rows_of(client.upload(CSV))
    for upload in ((CSV,), form(CSV), (gzip.compress(CSV),), form(gzip.compress(CSV))):
        assert client.rows_of(ok(send("/v1/datasets", *upload), 201)) == stored

    copy = fresh()
    ok(send(f"/v1/models/{copy}/versions", client.get(f"{base}/versions/1/export").content), 201)
    assert client.predict(copy, ROWS)["predictions"] == expected["predictions"]


def test_other_spellings_of_the_header(client, model):
    path, expected = f"/v1/models/{model}/predict", client.predict(model, ROWS)
    for header in ("identity", ""):
        assert ok(post(client, path, JSON, header)) == expected
    packed = gzip.compress(JSON)
    for header in ("x-gzip", "GZip", "identity, gzip"):
        assert ok(post(client, path, packed, header)) == expected


def test_the_header_may_describe_an_uploaded_gzip_file(client):
    file, stored = gzip.compress(CSV), client.rows_of(client.upload(CSV))
    for content, content_type in ((file, "application/gzip"), form(file)):
        uploaded = ok(post(client, "/v1/datasets", content, "gzip", content_type), 201)
        assert client.rows_of(uploaded) == stored


def test_a_body_that_cannot_be_decompressed_is_refused(client, model):
    paths = f"/v1/models/{model}/predict", "/v1/keys", "/v1/datasets", "/v1/models/m/versions"
    for path in paths:
        for header in ("br", "gzip, zstd"):
            answer = post(client, path, JSON, header)
            refused(answer, 415, "unknown_encoding", header)
            assert answer.headers["accept-encoding"] == "gzip, deflate, zstd"
        for encoding, compress in COMPRESS.items():
            packed = compress(JSON)
            for content, mention in (
                (packed[:-1], "cut short"),
                (packed + b"and more", "damaged"),
                (JSON, f"not {encoding}"),
            ):
                refused(post(client, path, content, encoding), 422, "unreadable_body", mention)
        wrong_checksum = gzip.compress(JSON)[:-8] + bytes(8)
        refused(post(client, path, wrong_checksum, "gzip"), 422, "unreadable_body", "damaged")
    answer = post(client, f"/v2/models/{model}/infer", JSON, "br")
    assert "'br'" in ok(answer, 415)["error"]
    assert "gzip" in answer.headers["accept-encoding"]


def test_a_body_is_bounded_by_what_it_unpacks_to(client, model):
    zeros = zstd.compress(bytes(2**26))
    for path, copies, setting in (
        (f"/v1/models/{model}/predict", 3, "MAX_BODY_SIZE"),
        ("/v1/keys", 3, "MAX_BODY_SIZE"),
        ("/v1/models/m/versions", 65, "MAX_EXPANSION"),
    ):
        refused(post(client, path, zeros * copies, "zstd"), 413, "too_large", "unpacks", setting)


def test_an_upload_may_unpack_to_as_much_as_a_gzip_file(tmp_path):
    def upload(size):
        async def receive():
            return {"type": "http.request", "body": gzip.compress(bytes(size)), "more_body": False}

        settings = Settings(max_upload_size=100, max_decompressed_size=900)
        request = Request({"type": "http", "headers": [(b"content-encoding", b"gzip")]}, receive)
        asyncio.run(save_body(request, settings, tmp_path / "body"))
        return (tmp_path / "body").read_bytes()

    assert upload(900) == bytes(900)
    with pytest.raises(TooLarge, match="MAX_DECOMPRESSED_SIZE"):
        upload(901)


def test_a_browser_may_send_the_header(tmp_path):
    # A preflight is answered before any route, and so needs only the settings.
    service = SimpleNamespace(settings=Settings(data_dir=tmp_path, cors_origins=ORIGIN))
    transport = httpx.ASGITransport(create_application(service))
    asked = {
        "Origin": ORIGIN,
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,content-encoding",
    }
    preflight = httpx.Request("OPTIONS", "http://localhost/v1/models/m/feedback", headers=asked)
    assert asyncio.run(transport.handle_async_request(preflight)).status_code == 200


def read(pieces, encoding, limit):
    """The body of a request that arrives in these pieces."""
    messages = ({"type": "http.request", "body": x, "more_body": True} for x in pieces)

    async def receive():
        return next(messages, {"type": "http.request", "body": b"", "more_body": False})

    return asyncio.run(read_body(receive, {b"content-encoding": encoding.encode()}, limit))


@given(
    encoding=st.sampled_from(list(COMPRESS)),
    sizes=st.lists(st.sampled_from([0, 1, 2**18 - 1, 2**18, 2**18 + 1, 2**19]), max_size=3),
    noise=st.sampled_from([0, 100, 70_000]),
    cuts=st.lists(st.floats(0, 1), max_size=4),
)
def test_streams_in_a_row_are_read_however_they_are_cut(encoding, sizes, noise, cuts):
    parts = [random.Random(size).randbytes(noise)[:size].ljust(size, b"x") for size in sizes]
    packed = b"".join(map(COMPRESS[encoding], parts))
    ends = sorted(round(cut * len(packed)) for cut in cuts)
    pieces = [packed[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]
    assert read(pieces, encoding, 2**21) == b"".join(parts)


@each_encoding
def test_a_body_past_the_limit_takes_no_memory_and_is_not_read_to_its_end(encoding):
    pieces = iter([COMPRESS[encoding](bytes(2**23))] * 100)
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge, match="unpacks"):
            read(pieces, encoding, 2**25)
        assert tracemalloc.get_traced_memory()[1] < 2**21
    finally:
        tracemalloc.stop()
    assert len(list(pieces)) == 95


@each_encoding
def test_the_limit_holds_before_and_after_decompression(encoding):
    packed = COMPRESS[encoding](bytes(1000))
    assert read([packed], encoding, 1000) == bytes(1000)
    with pytest.raises(TooLarge, match="unpacks"):
        read([packed], encoding, 999)
    with pytest.raises(TooLarge, match="is over"):
        read([COMPRESS[encoding](b"")] * 200, encoding, 1000)
