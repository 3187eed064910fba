"""Parquet and Arrow, whose columns bring their own types."""

from collections.abc import Iterable, Iterator
from typing import IO, Any

import polars as pl
import pyarrow as pa
import pyarrow.ipc
import pyarrow.parquet

from app.datasets.source import PART_BYTES, Source, checked_names, unreadable
from app.settings import Settings
from models.errors import LimitError, quote
from models.tables.cells import join_tags


def read_parquet(file: IO[bytes], settings: Settings) -> Source:
    try:
        parquet = pyarrow.parquet.ParquetFile(file)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise unreadable(f"This is not a whole Parquet file: {error}") from None
    names = checked_names(parquet.schema_arrow.names, settings.max_columns, "The file")
    batches = parquet.iter_batches(max(1, min(65_536, PART_BYTES // 16 // (len(names) or 1))))
    return Source(names, map(simple_frame, _tables(batches, names, settings.max_decompressed_size)))


def read_arrow(file: IO[bytes], settings: Settings) -> Source:
    names, tables = open_arrow(file, settings.max_columns, settings.max_decompressed_size)
    return Source(names, map(simple_frame, tables))


def open_arrow(
    file: IO[bytes], most_columns: int, most_bytes: int
) -> tuple[list[str], Iterator[Any]]:
    """The names of the columns, and the rows as Arrow tables."""
    is_file = file.read(6) == b"ARROW1"
    file.seek(0)
    try:
        reader = (pyarrow.ipc.open_file if is_file else pyarrow.ipc.open_stream)(file)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise unreadable(f"This is not an Arrow IPC stream: {error}") from None
    names = checked_names(reader.schema.names, most_columns, "The stream")
    batches = map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader
    return names, _tables(batches, names, most_bytes)


def _tables(batches: Iterable[Any], names: list[str], most_bytes: int) -> Iterator[Any]:
    waiting, size, total = [], 0, 0
    try:
        for batch in batches:
            batch.validate(full=True)
            waiting.append(batch.rename_columns(names))
            size += batch.nbytes
            if total + size > most_bytes:
                raise LimitError("too_large", f"The table unpacks to over {most_bytes:,} bytes.")
            if size >= PART_BYTES:
                yield pa.Table.from_batches(waiting)
                waiting, size, total = [], 0, total + size
        if waiting:
            yield pa.Table.from_batches(waiting)
    except (pa.ArrowException, OSError) as error:
        raise unreadable(f"The file is damaged: {error}") from None


def simple_frame(table: Any) -> pl.DataFrame:
    try:
        frame = pl.DataFrame(table)
        if all(map(_is_simple, set(frame.dtypes))):
            return frame
        return pl.DataFrame([_simple(x) for x in frame])
    except (pa.ArrowException, pl.exceptions.PolarsError) as error:
        raise unreadable(f"The file is damaged: {error}") from None


def _is_simple(kind: pl.DataType) -> bool:
    """Numbers, booleans, dates, text or the bytes of images."""
    plain = (pl.String, pl.Boolean, pl.Date, pl.Datetime, pl.Binary)
    return kind.is_float() or kind.is_integer() or kind in plain


def _simple(series: pl.Series) -> pl.Series:
    if _is_simple(kind := series.dtype):
        return series
    if kind == pl.Duration:
        return series.dt.total_microseconds() / 1e6
    if kind in (pl.Decimal, pl.Categorical, pl.Enum, pl.Null, pl.Time):
        return series.cast(pl.String)
    if isinstance(kind, pl.List) and not kind.inner.is_nested():
        lists = series.cast(pl.List(pl.String)) if kind.inner == pl.Binary else series
        return pl.Series(series.name, list(map(join_tags, lists.to_list())), pl.String)
    raise unreadable(f"Column {quote(series.name)} holds {kind}. Flatten it, or leave it out.")
