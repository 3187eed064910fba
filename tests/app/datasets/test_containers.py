"""Encodings, compressions, zips and formats that are only named."""

import bz2
import gzip
import lzma
from compression import zstd

import pytest

from tests.support.files import columns_of, lines, parquet, types_of, xlsx, zipped
from tests.support.harness import refused

TABLE, READ = lines("a,b", "1,x", "2,y"), {"a": [1, 2], "b": ["x", "y"]}


@pytest.mark.parametrize(
    ("encoding", "value"),
    [
        ("cp1250", "Łódź"),
        ("cp1251", "Москва"),
        ("cp1252", "£12 a head"),
        ("cp1252", "Piña Colada"),
        ("cp1253", "Αθήνα"),
        ("gb18030", "北京市朝阳区"),
        ("big5hkscs", "台北市"),
        ("cp932", "東京都"),
        ("cp949", "서울"),
    ],
)
@pytest.mark.parametrize("above", [0, 40_000])
def test_an_encoding_is_guessed_and_named(client, encoding, value, above):
    body = lines("n,name", *(f"{i},plain" for i in range(above)), f"7,{value}", encoding=encoding)
    dataset = client.upload(body)
    assert {x["value"] for x in dataset["columns"][1]["top"]} - {"plain"} == {value}
    (warning,) = dataset["warnings"]
    assert (dataset["encoding"], encoding in warning, value in warning) == (encoding, True, True)
    assert client.upload(body, encoding=encoding)["warnings"] == []


def test_digits_do_not_drown_the_letters_of_an_encoding(client):
    days = (
        f"{year}年{month}月{day}日,1"
        for year in (2023, 2024)
        for month in range(1, 13)
        for day in range(1, 29)
    )
    dataset = client.upload(lines("date,n", *days, encoding="gbk"))
    assert types_of(dataset)["date"] == "datetime"


def test_a_stray_nul_is_no_sign_of_an_encoding(client):
    dataset = client.upload(TABLE + b"3,padded\0\n")
    assert (dataset["rows"], dataset["encoding"]) == (3, "utf-8")


def test_the_answer_states_how_the_file_was_read(client):
    dataset = client.upload(lines("1;é", "2;y", encoding="utf-16"), columns="a,b")
    stated = [dataset[x] for x in ("format", "encoding", "delimiter", "header", "warnings")]
    assert stated == ["csv", "utf-16", ";", False, []]


@pytest.mark.parametrize(
    "body",
    [
        *(x.compress(TABLE) for x in (gzip, bz2, lzma, zstd)),
        zipped({"t.csv": TABLE, "__MACOSX/._t.csv": b"\0\5"}),
        zipped({"iris.data": TABLE, "iris.names": b"About it", "Index": b"", "logo.png": b""}),
        zipped({"data/t.txt": TABLE, "README.txt": b"About it"}),
        zipped({"t.parquet": parquet(READ)}),
        zipped({"t.xlsx": xlsx(["a", "b"], [1, "x"], [2, "y"])}),
    ],
    ids=lambda _: "",
)
def test_a_packed_table_is_read(client, body):
    assert columns_of(client, client.upload(body)) == READ


def test_arff(client):
    body = lines(
        "% About it",
        "@RELATION weather",
        "@attribute 'wind speed' REAL",
        "@attribute level {1,2}",
        "@attribute note string",
        "@data",
        r"1.5, 1, 'it\'s calm, dry'",
        "% A comment",
        "?,2,wet",
    )
    dataset = client.upload(body)
    assert list(types_of(dataset).values())[:2] == ["number", "category"]
    assert columns_of(client, dataset) == {
        "wind speed": [1.5, None],
        "level": ["1", "2"],
        "note": ["it's calm, dry", "wet"],
    }
    refused(client.try_upload(body + b"{0 1}\n"), 422, "unreadable_file", "sparse")


@pytest.mark.parametrize(
    ("body", "name"),
    [
        (b"<html><table><tr><td>1,2</td></tr></table></html>", "HTML"),
        (b"%PDF-1.7\n", "PDF"),
        (b"$FL2@(#) IBM SPSS\0\0", "SPSS"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "workbook"),
    ],
    ids=lambda _: "",
)
def test_other_formats_are_named(client, body, name):
    refused(client.try_upload(body), 422, "unreadable_file", name)
