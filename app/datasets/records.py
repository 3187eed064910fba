"""JSON rows: a list, `{"rows": [...]}`, JSON Lines, or the rows inside a request."""

import mmap
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import IO, Any

import msgspec
import polars as pl

from app.datasets.source import Source, checked_names, unreadable
from models.errors import InputError
from models.parsing import decode_json
from models.tables.table import frame_of

_CELLS_PER_PART = 1_000_000
JsonObject = dict[str, Any]


class _Wrapped(msgspec.Struct):
    rows: list[msgspec.Raw] | None = None
    data: list[msgspec.Raw] | None = None


def read_json(file: IO[bytes], most_columns: int) -> Source:
    # Rows stay slices of the mapped file until their part is read.
    content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    found = decode_json(content, list[msgspec.Raw] | _Wrapped, head_only=True)
    rows = found if isinstance(found, list) else found.rows or found.data
    if rows is None:
        raise unreadable('JSON must be a list of objects, {"rows": [...]}, or one object per line.')
    return _source(
        lambda: (_decode(row, f"Row {i}") for i, row in enumerate(rows, 1)), most_columns
    )


def read_json_lines(file: IO[bytes], most_columns: int) -> Source:
    def records() -> Iterator[JsonObject]:
        file.seek(0)
        return (_decode(line, f"Line {i}") for i, line in enumerate(file, 1) if line.strip())

    return _source(records, most_columns)


def read_records(records: Sequence[JsonObject], most_columns: int) -> Source:
    return _source(lambda: iter(records), most_columns)


def _decode(text: Any, place: str) -> JsonObject:
    try:
        record: JsonObject = decode_json(text, JsonObject)
    except InputError as error:
        raise unreadable(f"{place}: {error.detail}") from None
    return record


def _source(records: Callable[[], Iterator[JsonObject]], most_columns: int) -> Source:
    keys = list(dict.fromkeys(chain.from_iterable(records())))
    if not keys:
        raise unreadable("The file has no rows.")
    names = checked_names(keys, most_columns, "The JSON")

    def parts() -> Iterator[pl.DataFrame]:
        remaining = records()
        while some := list(islice(remaining, max(1, _CELLS_PER_PART // len(keys)))):
            yield frame_of(some, keys, names)

    return Source(names, parts())
