"""JSON rows: a list, an object that holds one, columns, JSON Lines, or the rows of a request."""

import json
import mmap
from array import array
from collections.abc import Buffer, Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO, Any

import msgspec
import polars as pl

from app.datasets.grid import read_grid
from app.datasets.options import ReadOptions
from app.datasets.source import (
    SKIP_BAD_ROWS,
    Source,
    as_entries,
    checked_names,
    unreadable,
    without,
)
from models.errors import CellError, InputError, option, quote, quote_all
from models.parsing import decode_json
from models.tables.table import frame_of, writes_points

_CELLS_PER_PART = 1_000_000
_HEAD_BYTES, _MOST_EMPTY_ROWS = 2**20, 100_000
JsonObject = dict[str, Any]
_ROW_DECODER = msgspec.json.Decoder(JsonObject)
#: Starts anew on the text of each row, with its number in the file.
type _Texts = Callable[[], Iterable[tuple[int, Any]]]


def read_json(file: IO[bytes], options: ReadOptions, most_columns: int) -> Source:
    # Rows stay slices of the mapped file until their part is read.
    content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    found, warnings = _split(content), []
    if isinstance(found, dict):
        if (key := _key_of_rows(found)) is None:
            records = _rows_of_object(_decode(content))
            return _source(lambda: iter(records), options.skipped_columns(), most_columns)
        if key not in ("rows", "data") and len(found) > 1:
            warnings.append(f"Only the rows under the key {quote(key)} were read.")
        found = _split(found[key])
    if found and _opening(found[0]).startswith(b"["):
        return _from_lists([_decode(row, list[Any]) for row in found], options, most_columns)
    source = _from_texts(lambda: enumerate(found, 1), "Row {}".format, options, most_columns)
    source.warnings += warnings
    return source


def read_json_lines(file: IO[bytes], options: ReadOptions, most_columns: int) -> Source:
    def lines() -> Iterator[tuple[int, bytes]]:
        file.seek(0)
        return ((number, line) for number, line in enumerate(file, 1) if line.strip())

    return _from_texts(lines, "Line {}".format, options, most_columns)


def read_records(records: Sequence[JsonObject], most_columns: int) -> Source:
    return _source(lambda: iter(records), None, most_columns)


def check_first_rows(text: bytes) -> None:
    """An empty row takes far more time and memory than its three bytes, and holds nothing."""
    head = text[:_HEAD_BYTES].translate(None, b" \t\r\n")
    if (empty := head.count(b"{}")) > _MOST_EMPTY_ROWS > 1000 * head.count(b":"):
        raise unreadable(f"The JSON begins with {empty:,} empty rows. Leave them out.")


def _decode(text: Buffer, shape: Any = Any) -> Any:
    """Python's own encoder writes a missing number as NaN."""
    return decode_json(text, shape, allow_nan=True)


def _decode_row(text: Buffer) -> JsonObject:
    """Most rows need none of the care that takes `_decode` twice as long."""
    try:
        return _ROW_DECODER.decode(text)
    except ValueError, RecursionError:
        row: JsonObject = _decode(text, JsonObject)
        return row


def _split(text: Buffer) -> Any:
    """The texts of a list's values, or of an object's by key."""
    try:
        return decode_json(text, list[msgspec.Raw] | dict[str, msgspec.Raw], head_only=True)
    except InputError:
        whole = _decode(text, list[Any] | JsonObject)
    if isinstance(whole, dict):
        return {key: json.dumps(value).encode() for key, value in whole.items()}
    return [json.dumps(value).encode() for value in whole]


def _opening(value: msgspec.Raw) -> bytes:
    return b"".join(bytes(memoryview(value)[:200]).split())[:2]


def _key_of_rows(fields: dict[str, msgspec.Raw]) -> str | None:
    lists = [key for key, value in fields.items() if _opening(value) == b"[{"]
    if named := [key for key in ("rows", "data") if key in lists]:
        return named[0]
    if len(lists) > 1:
        raise unreadable(f"The JSON has several lists of rows: {quote_all(lists)}. Keep one.")
    # Beside other lists, it is a column like them.
    is_alone = (
        sum(_opening(x).startswith(b"[") and _opening(x) != b"[]" for x in fields.values()) == 1
    )
    return lists[0] if lists and is_alone else None


def _rows_of_object(fields: JsonObject) -> list[JsonObject]:
    """Columns, in the ways that pandas writes them, or else one row."""
    names, rows = fields.get("columns"), fields.get("data", fields.get("rows"))
    try:
        if isinstance(names, list) and isinstance(rows, list):
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
        kinds = set(map(type, fields.values()))
        if kinds == {list}:
            columns = zip(*fields.values(), strict=True)
            return [dict(zip(fields, row, strict=True)) for row in columns]
    except ValueError, TypeError:
        raise unreadable("The JSON's lists differ in length.") from None
    if kinds != {dict}:
        return [fields]
    # Either level may be the rows. They are the one that is numbered, or else the longer one.
    inner = list(dict.fromkeys(chain.from_iterable(fields.values())))
    numbered = [all(key.isdecimal() for key in keys) for keys in (fields, inner)]
    if numbered[0] if numbered[0] != numbered[1] else len(fields) > len(inner):
        return list(fields.values())
    return [{name: column.get(key) for name, column in fields.items()} for key in inner]


def _from_lists(rows: list[list[Any]], options: ReadOptions, most_columns: int) -> Source:
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]) or dict in map(type, row):
            raise unreadable(f"Row {number} is not a list of {len(rows[0])} values, as the first.")
    try:
        return read_grid(rows, options, most_columns)
    except ValueError as error:
        raise unreadable(f"In a row, {error}") from None


def _from_texts(
    texts: _Texts, place: Callable[[int], str], options: ReadOptions, most_columns: int
) -> Source:
    kept, faults = array("q"), dict[int, str]()

    def records() -> Iterator[JsonObject]:
        del kept[:]
        for number, text in texts():
            try:
                record = _decode_row(text)
            except InputError as error:
                fault = f"{place(number)}: {error.detail}"
                if options.on_bad_row != "skip":
                    remedy = f"To leave such rows out, upload with {SKIP_BAD_ROWS}."
                    raise unreadable(f"{fault} {remedy}") from None
                faults.setdefault(number, "" if faults else fault)
                continue
            kept.append(number)
            yield record

    source = _source(records, options.skipped_columns(), most_columns)
    source.place, source.lines = place, lambda rows: [kept[row] for row in rows]
    source.record_skipped("unreadable", len(faults), faults, next(iter(faults.values()), None))
    return source


def _source(
    records: Callable[[], Iterator[JsonObject]], skipped: Collection[str] | None, most_columns: int
) -> Source:
    """`skipped` is None where the caller takes no options."""
    found = list(dict.fromkeys(chain.from_iterable(records())))
    if not found:
        raise unreadable("The file has no rows.")
    names = checked_names(found, most_columns, "The JSON")
    written = dict(zip(names, found, strict=True))
    keys = {name: written[name] for name in without(names, skipped or ())}

    def parts() -> Iterator[pl.DataFrame]:
        remaining, done = records(), 0
        while some := list(islice(remaining, max(1, _CELLS_PER_PART // len(names)))):
            try:
                frame = frame_of(some, list(keys.values()), list(keys))
            except CellError as error:
                remedy = f" Or upload with {option('skip_columns', as_entries([error.column]))}."
                place = source.locate(done + error.row)
                raise error.at(place, "" if skipped is None else remedy) from None
            for name in (x.name for x in frame if x.dtype == pl.String and not done):
                if writes_points([row.get(keys[name]) for row in some]):
                    source.with_numbers.add(name)
            yield frame
            done += len(some)

    source = Source(names, parts())
    return source
