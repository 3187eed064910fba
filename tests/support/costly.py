"""Requests that would cost far more memory or time than their size suggests."""

import gzip
import io
from collections.abc import Callable
from compression import zstd
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tests.support.files import arrow, parquet, xlsx
from tests.support.planted import line_rows
from tests.support.shop import Shop

ARROW = "application/vnd.apache.arrow.stream"
_ROWS, _LONG = 10_000, "a" * 500_000
_UPLOAD, _PREDICT = "/v1/datasets", "/v1/models/{table}/predict"


@dataclass
class Costly:
    path: str
    body: Callable[[], bytes]
    code: str
    content_type: str = "application/json"
    encoding: str = "identity"

    def send(self, client, models, body):
        headers = {"Content-Type": self.content_type, "Content-Encoding": self.encoding}
        return client.post(self.path.format(**models), content=body, headers=headers)


def train_models(client, name):
    """The models that the paths name."""
    rows = [row | {"c": "ab"[i % 2]} for i, row in enumerate(line_rows())]
    client.train("linear", name, rows=rows, target="y", features=["x", "c"])
    return {"table": name, "shop": Shop(client).train().model}


def _one_long_value():
    codes = pa.array(np.zeros(_ROWS, np.int32))
    return {"x": np.zeros(_ROWS), "c": pa.DictionaryArray.from_arrays(codes, [_LONG])}


def _long_views():
    _, view, text = pa.array([_LONG], pa.string_view()).buffers()
    buffers = [None, pa.py_buffer(view.to_pybytes()[:16] * _ROWS), text]
    return {"x": np.zeros(_ROWS), "c": pa.Array.from_buffers(pa.string_view(), _ROWS, buffers)}


def compressed_arrow(columns):
    return arrow(columns, compression="zstd")


def _growing_dictionary():
    file, values = io.BytesIO(), ["z" * 15_000_000]
    schema = pa.schema({"x": pa.float64(), "c": pa.dictionary(pa.int32(), pa.string())})
    options = pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True)
    with pa.ipc.new_stream(file, schema, options=options) as writer:
        for number in range(90):
            values.append(str(number))
            codes = pa.DictionaryArray.from_arrays(pa.array([1], pa.int32()), values)
            writer.write_batch(pa.record_batch([[1.0], codes], schema))
    return gzip.compress(file.getvalue(), 1)


def _one_name_for_all_fields(count=9_000):
    names = ["n" * 200_000, *map(str, range(1, count))]
    data = bytearray(pa.schema(dict.fromkeys(names, pa.int8())).serialize())
    offsets = np.frombuffer(data, "<u4", count, data.index(count.to_bytes(4, "little"), 8) + 4)
    offsets[:] = offsets[0] - 4 * np.arange(count)
    return bytes(data)


def _listed(row, count, start=b'{"rows":[', end=b"]}"):
    return b"".join([start, (row + b",") * (count - 1), row, end])


def _keys(count):
    return b",".join(b'"k%d":1' % i for i in range(count))


def _stray_cell(place):
    return xlsx(["a", "b"], [1, 2], finish=lambda sheet: sheet.write(place, 1))


def costly_requests(share=1.0):
    """`share` scales the bodies that are costly by their length."""
    empty, keys = int(127 * 2**20 // 3 * share), int(10**6 * share)
    event = b'{"user":"u1","item":"i1","rating":5}'
    return {
        "Arrow, a 500 kB dictionary value in 10,000 rows": Costly(
            _PREDICT, lambda: compressed_arrow(_one_long_value()), "too_large", ARROW
        ),
        "Arrow, the same uncompressed": Costly(
            _PREDICT, lambda: arrow(_one_long_value()), "too_large", ARROW
        ),
        "Arrow, the same as string views": Costly(
            _PREDICT, lambda: arrow(_long_views()), "too_large", ARROW
        ),
        "Arrow, a 15 MB dictionary that grows 90 times": Costly(
            _PREDICT, _growing_dictionary, "too_large", ARROW, "gzip"
        ),
        "Arrow, one 200 kB name for 9,000 fields": Costly(
            _PREDICT, _one_name_for_all_fields, "too_large", ARROW
        ),
        "Arrow, a billion null rows": Costly(
            _PREDICT,
            lambda: arrow(dict.fromkeys("xc", pa.Array.from_buffers(pa.null(), 10**9, [None]))),
            "too_many_rows",
            ARROW,
        ),
        "Upload, Parquet with that dictionary": Costly(
            _UPLOAD, lambda: parquet(_one_long_value(), compression="zstd"), "too_large"
        ),
        "Upload, the same without Arrow's schema": Costly(
            _UPLOAD,
            lambda: parquet(_one_long_value(), compression="zstd", store_schema=False),
            "too_large",
        ),
        "Upload, xlsx with a cell at XFD1048576": Costly(
            _UPLOAD, lambda: _stray_cell("XFD1048576"), "too_large"
        ),
        "Upload, xlsx with a cell at CU1000000": Costly(
            _UPLOAD, lambda: _stray_cell("CU1000000"), "too_large"
        ),
        "Upload, gzip of 50 million `{}`": Costly(
            _UPLOAD,
            lambda: gzip.compress(_listed(b"{}", int(50e6 * share), b"[", b"]"), 6),
            "unreadable_file",
        ),
        "Upload, zstd of 15 GiB of zeros": Costly(
            _UPLOAD, lambda: zstd.compress(bytes(2**24)) * 960, "too_large"
        ),
        "Upload, the same by Content-Encoding": Costly(
            _UPLOAD, lambda: zstd.compress(bytes(2**24)) * 960, "too_large", encoding="zstd"
        ),
        "Predict, 127 MiB of `{}` rows": Costly(
            _PREDICT, lambda: _listed(b"{}", empty), "too_many_rows"
        ),
        "Predict, 127 MiB of lists in a cell": Costly(
            _PREDICT,
            lambda: _listed(b"[]", empty, b'{"rows":[{"x":1,"c":[', b"]}]}"),
            "too_large",
        ),
        "Predict, a million keys in a row": Costly(
            _PREDICT, lambda: b'{"rows":[{%b}]}' % _keys(keys), "too_many_columns"
        ),
        "Predict, 127 MiB of CSV rows": Costly(
            _PREDICT, lambda: b"x,c\n" + b"1,a\n" * (empty * 3 // 4), "too_many_rows", "text/csv"
        ),
        "MLflow, 127 MiB of `{}` rows": Costly(
            "/v1/models/{table}/invocations",
            lambda: _listed(b"{}", empty, b'{"params":{},"instances":['),
            "BAD_REQUEST",
        ),
        "Train, 127 MiB of `{}` rows": Costly(
            "/v1/linear/{table}/train",
            lambda: _listed(b"{}", empty, b'{"target":"y","rows":['),
            "unreadable_file",
        ),
        "Train, a million unknown keys": Costly(
            "/v1/linear/{table}/train", lambda: b"{%b}" % _keys(keys), "too_many_columns"
        ),
        "Train, a target of 120 MB": Costly(
            "/v1/linear/{table}/train",
            lambda: b'{"target":"%b"}' % (b"y" * 120 * keys),
            "too_large",
        ),
        "Import, 15 GiB of zeros": Costly(
            "/v1/models/{table}/versions",
            lambda: zstd.compress(bytes(2**24)) * 960,
            "too_large",
            encoding="zstd",
        ),
        "Feedback, 35 MB": Costly(
            "/v1/models/{shop}/feedback", lambda: _listed(event, keys), "too_many_rows"
        ),
        "A list, a million unknown keys": Costly(
            "/v1/models/{shop}/recommendations", lambda: b"{%b}" % _keys(keys), "too_many_columns"
        ),
        "A list, 50,000 faulty entries": Costly(
            "/v1/models/{shop}/recommendations",
            lambda: b'{"attributes":{"a":[%b]}}' % b",".join([b"{}"] * 50_000),
            "invalid_request",
        ),
    }
