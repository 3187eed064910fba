"""Parquet and Arrow, whose columns bring their own types."""

from collections.abc import Collection, Iterable, Iterator
from typing import IO, Any
from uuid import UUID

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.ipc
import pyarrow.parquet

from app.datasets.expansion import text_bytes
from app.datasets.options import ReadOptions
from app.datasets.source import (
    PART_BYTES,
    Source,
    as_entries,
    check_unpacked,
    checked_names,
    unreadable,
    without,
)
from app.datasets.typed import keep_stored_types
from models.column_types import file_type
from models.errors import option, quote
from models.tables.cells import join_tags
from models.tables.columns import TypeName
from models.tables.series import within_calendar

_TEXT = (pa.string(), pa.large_string(), pa.string_view())
_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())


def open_parquet(file: Any, **options: Any) -> Any:
    # In nanoseconds, the usual 9999-12-31 of Spark's and Hive's files would overflow.
    return pyarrow.parquet.ParquetFile(file, coerce_int96_timestamp_unit="us", **options)


def read_parquet(
    file: IO[bytes], options: ReadOptions, most_columns: int, limit: tuple[int, str]
) -> Source:
    try:
        parquet = open_parquet(file)
        written = parquet.schema_arrow.names
    except (pa.ArrowException, OSError, ValueError) as error:
        raise unreadable(f"This is not a whole Parquet file: {error}") from None
    names = checked_names(written, most_columns, "The file")
    check_unpacked(parquet.metadata.num_rows * len(names), limit)
    batches = parquet.iter_batches(max(1, min(65_536, PART_BYTES // 16 // (len(names) or 1))))
    tables = _tables(batches, names, limit)
    return typed_source(names, tables, options.skipped_columns())


def read_arrow(
    file: IO[bytes], options: ReadOptions, most_columns: int, limit: tuple[int, str]
) -> Source:
    names, tables = open_arrow(file, most_columns, limit)
    return typed_source(names, tables, options.skipped_columns())


def typed_source(names: list[str], tables: Iterable[Any], skipped: Collection[str]) -> Source:
    def parts() -> Iterator[pl.DataFrame]:
        for number, table in enumerate(tables):
            table = table.select(without(table.column_names, skipped))
            frame = simple_frame(table)
            if number == 0:
                stated = {x.name: _stated_type(x.type, frame[x.name]) for x in table.schema}
                source.types |= {name: kind for name, kind in stated.items() if kind}
                keep_stored_types(source, frame, [x.name for x in table.schema if x.type in _TEXT])
            yield frame

    source = Source(names, parts())
    return source


def _stated_type(kind: Any, series: pl.Series) -> TypeName | None:
    """The column type that the Arrow type implies, where inference could choose another."""
    if pa.types.is_timestamp(kind):
        return "datetime"
    is_spelled = series.dtype == pl.String and kind not in _TEXT + _BYTES
    return "category" if is_spelled or pa.types.is_dictionary(kind) else None


def open_arrow(
    file: IO[bytes], most_columns: int, limit: tuple[int, str]
) -> tuple[list[str], Iterator[Any]]:
    """The names of the columns, and the rows as Arrow tables."""
    is_file = file.read(6) == b"ARROW1"
    file.seek(0)
    try:
        reader = (pyarrow.ipc.open_file if is_file else pyarrow.ipc.open_stream)(file)
        written = reader.schema.names
    except (pa.ArrowException, OSError, ValueError, MemoryError) as error:
        raise unreadable(f"This is not an Arrow IPC stream: {error}") from None
    names = checked_names(written, most_columns, "The stream")
    batches = map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader
    return names, _tables(batches, names, limit)


def _tables(batches: Iterable[Any], names: list[str], limit: tuple[int, str]) -> Iterator[Any]:
    waiting, size, total = [], 0, 0
    try:
        for batch in batches:
            batch.validate()
            text = sum(map(text_bytes, batch.columns))
            check_unpacked(text, limit)
            # Real tables repeat zeros and long categories in next to no room.
            check_unpacked(total := total + text // 8 + len(batch) * len(names), limit)
            batch.validate(full=True)
            waiting.append(batch.rename_columns(names))
            if (size := size + max(batch.nbytes, text)) >= PART_BYTES:
                yield pa.Table.from_batches(waiting)
                waiting, size = [], 0
        if waiting:
            yield pa.Table.from_batches(waiting)
    except (pa.ArrowException, OSError, MemoryError) as error:
        raise unreadable(f"The file is damaged: {error}") from None


def simple_frame(table: Any) -> pl.DataFrame:
    """Convert an Arrow table to a frame of numbers, booleans, dates, text and file bytes."""
    try:
        if not all(map(_is_simple, set(table.schema.types))):
            columns = map(_simple, table.column_names, table.columns, strict=True)
            table = pa.table(list(columns), table.column_names)
        return within_calendar(pl.DataFrame(table))
    except (pa.ArrowException, pl.exceptions.PolarsError) as error:
        raise unreadable(f"The file is damaged: {error}") from None


def _is_simple(kind: Any) -> bool:
    if pa.types.is_timestamp(kind):
        return not (kind.tz or "").startswith(("+", "-"))
    plain = (*_TEXT, pa.float32(), pa.float64(), pa.bool_(), pa.date32())
    return kind in plain or pa.types.is_integer(kind)


def _simple(name: str, column: Any) -> Any:
    kind, types = column.type, pa.types
    if _is_simple(kind):
        return column
    if isinstance(kind, pa.UuidType):
        return _as_strings(column.cast(kind.storage_type), lambda x: str(UUID(bytes=x)))
    if isinstance(kind, pa.BaseExtensionType):
        return _simple(name, pa.chunked_array([x.storage for x in column.chunks]))
    if types.is_dictionary(kind):
        # Arrow cannot look up a dictionary of views, which is how Polars writes a Categorical.
        values = pa.large_string() if kind.value_type == pa.string_view() else kind.value_type
        return _simple(name, column.cast(pa.dictionary(kind.index_type, values)).cast(values))
    if types.is_timestamp(kind):
        # Polars takes no zone such as +05:30, so those times are spelled out with it.
        return pc.strftime(column, "%Y-%m-%dT%H:%M:%S%Ez")
    if types.is_decimal(kind):
        return _decimals(column)
    if types.is_duration(kind):
        per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[kind.unit]
        return pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), per_second)
    if types.is_time(kind):
        return _as_strings(column.cast(pa.time64("us"), safe=False), str)
    if plain := {pa.float16(): pa.float32(), pa.date64(): pa.date32(), pa.null(): pa.string()}.get(
        kind
    ):
        return column.cast(plain)
    # As Hugging Face stores an image.
    if types.is_struct(kind) and {x.name for x in kind} == {"bytes", "path"}:
        return pc.struct_field(column, "bytes")
    if kind in _BYTES or types.is_fixed_size_binary(kind):
        return _files_or_text(column.cast(pa.large_binary()))
    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_list_view(kind)
    if is_list and not types.is_nested(kind.value_type):
        is_bytes = kind.value_type in _BYTES
        return _as_strings(
            column.cast(pa.large_list(pa.string())) if is_bytes else column, join_tags
        )
    raise unreadable(
        f"Column {quote(name)} holds {quote(kind)}. Flatten it, or leave it out with "
        f"{option('skip_columns', as_entries([name]))}."
    )


def _as_strings(column: Any, to_text: Any) -> Any:
    return pa.array([None if x is None else to_text(x) for x in column.to_pylist()], pa.string())


def _decimals(column: Any) -> Any:
    """By way of their digits, which gives the nearest float. Long whole numbers are codes."""
    digits = column.cast(pa.string())
    if column.type.scale > 0:
        return digits.cast(pa.float64())
    fits = (pc.max(pc.utf8_length(digits)).as_py() or 0) < 19
    return column.cast(pa.int64()) if fits else digits


def _files_or_text(column: Any) -> Any:
    """Hive and Impala store text as bytes. Other bytes that are no file are ids."""
    first = next((x.as_py() for x in column if x.is_valid), b"")
    if file_type(first):
        return column
    return _as_strings(
        column, lambda x: x.hex() if "\ufffd" in (y := x.decode(errors="replace")) else y
    )
