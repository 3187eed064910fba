"""The Parquet parts of a chain of segments, read back as frames."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl
import sqlalchemy as sa

from app.db import blobs
from app.db.database import Database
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
    """A segment's summary follows its rows, and is none of these."""
    return [
        StoredPart(segment.blob_id, number, rows, segment.part_sizes[number])
        for segment in chain
        for number, rows in enumerate(segment.part_rows)
    ]


def read_frame(database: Database, part: StoredPart, columns: Sequence[Column]) -> pl.DataFrame:
    frame = pl.read_parquet(blobs.read_part(database, part.blob_id, part.number))
    names = [column.name for column in columns]
    return within_calendar(frame if frame.columns == names else frame[names])


def read_frames(
    database: Database, parts: Iterable[StoredPart], columns: Sequence[Column]
) -> Iterator[pl.DataFrame]:
    """All their rows, in frames that are worth a pass of their own."""
    frames: list[pl.DataFrame] = []
    size = 0.0
    for part in parts:
        frames.append(read_frame(database, part, columns))
        if (size := size + frames[-1].estimated_size()) >= _JOINED_BYTES:
            yield concat(frames, columns).rechunk()
            frames, size = [], 0
    if frames:
        yield concat(frames, columns).rechunk()
