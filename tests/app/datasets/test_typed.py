"""What a typed file says of a value or a column is not guessed again."""

import base64
import io
import json
import uuid
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import orjson
import pyarrow as pa
import pytest
import xlwt
from PIL import Image

from tests.support.files import arrow, columns_of, parquet, types_of, xlsx, zipped
from tests.support.harness import to_csv

INDIA = timezone(timedelta(hours=5.5))
IDS = [uuid.UUID(int=i * 2**100 + 255) for i in (1, 2)]
DECIMALS = [Decimal("1.234"), Decimal("20.125")]
#: Each column, its type, and its values as they are read.
COLUMNS = {
    "decimal": (pa.array(DECIMALS, pa.decimal128(10, 3)), "number", [1.234, 20.125]),
    "decimal256": (pa.array(DECIMALS, pa.decimal256(50, 3)), "number", [1.234, 20.125]),
    "long": (pa.array([10**20, 10**20 + 1], pa.decimal128(38)), "category",
             [str(10**20), str(10**20 + 1)]),
    "spelled": (["1.234,50", "2,5"], "number", [1234.5, 2.5]),
    "zip": (["10115", "80331"], "category", ["10115", "80331"]),
    "release": (["1.1", "1.10"], "category", ["1.1", "1.10"]),
    "level": (pa.array(["1", "2"]).dictionary_encode(), "category", ["1", "2"]),
    "answer": (pa.array(["yes", "no"]).dictionary_encode(), "category", ["yes", "no"]),
    "count": ([20240101, 20240102], "number", [20240101, 20240102]),
    "half": (pa.array([1.5, 2]).cast(pa.float16()), "number", [1.5, 2]),
    "zoned": (
        pa.array([datetime(2024, 3, 9, 3, tzinfo=INDIA), None], pa.timestamp("ms", "+05:30")),
        "datetime",
        ["2024-03-09T03:00:00+05:30", None],
    ),
    "named zone": (
        pa.array([datetime(2024, 3, 9, 3, tzinfo=INDIA), None], pa.timestamp("ns", "Asia/Tokyo")),
        "datetime",
        ["2024-03-09T06:30:00+09:00", None],
    ),
    "clock": ([time(3, 4), None], "category", ["03:04:00", None]),
    "took": ([timedelta(seconds=1.5), None], "number", [1.5, None]),
    "uuid": (pa.array([x.bytes for x in IDS], pa.uuid()), "category", list(map(str, IDS))),
    "digest": (pa.array([x.bytes for x in IDS], pa.binary(16)), "category", [x.hex for x in IDS]),
    "bytes": (["Köln".encode(), b"Bonn"], "category", ["Köln", "Bonn"]),
    "tags": ([[1.0], [2.0]], "category", ["1", "2"]),
}  # fmt: skip


@pytest.mark.parametrize("write", [parquet, arrow])
def test_columns_keep_their_types_and_values(client, write):
    dataset = client.upload(write({name: x[0] for name, x in COLUMNS.items()}))
    assert types_of(dataset) == {name: x[1] for name, x in COLUMNS.items()}
    assert columns_of(client, dataset) == {name: x[2] for name, x in COLUMNS.items()}


def test_the_end_of_time_in_int96(client):
    days = pa.array([datetime(9999, 12, 31), datetime(1500, 1, 1)], pa.timestamp("ms"))
    body = parquet({"until": days}, use_deprecated_int96_timestamps=True, store_schema=False)
    assert columns_of(client, client.upload(body)) == {"until": ["9999-12-31", "1500-01-01"]}


@pytest.mark.parametrize("kind", [pa.timestamp("us"), pa.timestamp("ms", "UTC"), pa.date32()])
def test_a_date_past_the_calendar_is_its_last(client, kind):
    days = pa.array([0, 2**30 if kind == pa.date32() else 2**62], kind)
    read = columns_of(client, client.upload(parquet({"until": days})))["until"]
    assert [x[:7] for x in read] == ["1970-01", "9999-12"]


def test_images_as_hugging_face_stores_them(client):
    Image.new("L", (4, 4), 7).save(file := io.BytesIO(), "PNG")
    dataset = client.upload(parquet({"image": [{"bytes": file.getvalue(), "path": "a.png"}]}))
    assert types_of(dataset) == {"image": "image"}
    assert base64.b64decode(client.rows_of(dataset)[0]["image"]) == file.getvalue()


def test_a_sheets_cells_keep_their_values_beside_text(client):
    def finish(sheet):
        sheet.merge_range(1, 5, 2, 5, "north")
        sheet.write_formula(3, 0, "=1/0", None, "#DIV/0!")

    body = xlsx(
        ["gaps", "mixed", "spelled", "zip", "day", "region", "flag"],
        [1.234, 1.234, "1.234,50", "10115", date(2024, 1, 2), None, True],
        [1.23456789012e-11, "2,5", "2,5", "80331", datetime(2024, 1, 3, 4, 5), None, False],
        [None, "n/a", "3,5", "10117", "n/a", "south", True],
        ["n/a", "1.500", "4,5", "10119", date(2024, 1, 4), "east", True],
        finish=finish,
    )
    assert columns_of(client, client.upload(body)) == {
        "gaps": [1.234, 1.23456789012e-11, None, None],
        "mixed": [1.234, 2.5, None, 1500],
        "spelled": [1234.5, 2.5, 3.5, 4.5],
        "zip": ["10115", "80331", "10117", "10119"],
        "day": ["2024-01-02", "2024-01-03T04:05:00", None, "2024-01-04"],
        "region": ["north", "north", "south", "east"],
        "flag": [True, False, True, True],
    }


def test_an_opendocument_sheet(client):
    name = '<table:table-cell office:value-type="string" office:string-value="size"/>'
    value = '<table:table-cell office:value-type="float" office:value="1.234"/>'
    rows = "".join(f"<table:table-row>{cell}</table:table-row>" for cell in (name, value))
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f'<table:table table:name="a">{rows}</table:table>',
    }
    assert client.rows_of(client.upload(zipped(members))) == [{"size": 1.234}]


def test_an_old_workbook(client):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for number, row in enumerate([("name", "size"), ("Łódź", 1.234), ("東京", 2)]):
        for position, cell in enumerate(row):
            sheet.write(number, position, cell)
    book.save(file := io.BytesIO())
    read = columns_of(client, client.upload(file.getvalue()))
    assert read == {"name": ["Łódź", "東京"], "size": [1.234, 2]}


@pytest.mark.parametrize(
    "shape",
    [
        [{"a": 1.234, "b": "2,5"}, {"a": "n/a", "b": "1.234,5"}],
        {"count": 2, "results": [{"a": 1.234, "b": 2.5}, {"b": 1234.5}]},
        {"data": [{"a": 1.234, "b": 2.5}, {"a": float("nan"), "b": 1234.5}]},
        {"a": [1.234, None], "b": [2.5, 1234.5]},
        {"a": {"0": 1.234, "1": None}, "b": {"0": 2.5, "1": 1234.5}},
        {"0": {"a": 1.234, "b": 2.5}, "1": {"a": None, "b": 1234.5}},
        {"columns": ["a", "b"], "index": [0, 1], "data": [[1.234, 2.5], [None, 1234.5]]},
        [["a", "b"], [1.234, 2.5], [None, 1234.5]],
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_json_in_any_of_its_usual_shapes(client, shape, indent):
    dataset = client.upload(json.dumps(shape, indent=indent).encode())
    assert columns_of(client, dataset) == {"a": [1.234, None], "b": [2.5, 1234.5]}


def test_a_column_is_skipped_whatever_its_case_in_every_format(client):
    rows = [{"x": x, "Extra": {"a": 1}} for x in (1.5, 2.5)]
    table = pa.Table.from_pylist(rows)
    for file in (parquet(table), arrow(table), orjson.dumps(rows), to_csv(rows)):
        assert types_of(client.upload(file, skip_columns="extra")) == {"x": "number"}


def test_compact_dates_may_have_a_declared_missing_value(client):
    rows = [{"day": day, "x": 1} for day in (20240122, 0, 20240124)]
    for file in (orjson.dumps(rows), to_csv(rows)):
        days = columns_of(client, client.upload(file, missing="0"))["day"]
        assert days == ["2024-01-22", None, "2024-01-24"]
