"""The Parquet parts of a chain of segments, and its row mask: writing and reading them."""

import io
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.db import blobs
from app.db.database import Database
from models.arrays import Array
from models.tables.columns import Column
from models.tables.respell import concat
from models.tables.series import within_calendar

#: Smaller parts, as appends leave them, are joined up to this size.
_JOINED_BYTES = 2**21


class StoredPart(NamedTuple):
    blob_id: str
    number: int
    rows: int
    size: int


def parts_of(chain: Iterable[sa.Row[Any]]) -> list[StoredPart]:
    """The parts that hold rows. A segment's summary and mask come after those."""
    return [
        StoredPart(segment.blob_id, number, rows, segment.part_sizes[number])
        for segment in chain
        for number, rows in enumerate(segment.part_rows)
    ]


def pack_mask(kept: Array) -> bytes:
    return zlib.compress(np.packbits(kept).tobytes())


def read_mask(database: Database, chain: Sequence[sa.Row[Any]]) -> Array | None:
    """Which of a chain's stored rows count, by its last mask. None where all do."""
    if (last := max((i for i, x in enumerate(chain) if x.has_mask), default=None)) is None:
        return None
    rows, segment = [sum(x.part_rows) for x in chain], chain[last]
    packed = blobs.read_part(database, segment.blob_id, len(segment.part_sizes) - 1)
    kept = np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8), count=sum(rows[:last]))
    return np.append(kept.astype(bool), np.ones(sum(rows[last:]), bool))


def write_frame(blob: blobs.BlobWriter, frame: pl.DataFrame) -> None:
    frame.write_parquet(parquet := io.BytesIO(), compression="lz4", statistics=False)
    blob.add_part(parquet.getvalue())


def read_frame(database: Database, part: StoredPart, columns: Sequence[Column]) -> pl.DataFrame:
    frame = pl.read_parquet(blobs.read_part(database, part.blob_id, part.number))
    names = [column.name for column in columns]
    return within_calendar(frame if frame.columns == names else frame[names])


def read_frames(
    database: Database, parts: Iterable[StoredPart], columns: Sequence[Column]
) -> Iterator[pl.DataFrame]:
    """Read the parts in order, and join small ones, as each frame has a fixed cost."""
    frames = (read_frame(database, part, columns) for part in parts)
    for batch in batched_by_size(frames, _JOINED_BYTES):
        yield concat(batch, columns).rechunk()


def batched_by_size(frames: Iterable[pl.DataFrame], size: int) -> Iterator[list[pl.DataFrame]]:
    """Group consecutive frames. Each group but the last has at least `size` bytes."""
    batch, total = list[pl.DataFrame](), 0.0
    for frame in frames:
        batch.append(frame)
        if (total := total + frame.estimated_size()) >= size:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
