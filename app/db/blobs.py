"""Large values as checksummed chunks, in short transactions that do not block other writers.

A blob is a list of parts. It expires unless the transaction that stores its owner keeps it, so
that a writer which dies leaves nothing behind for long.
"""

import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from app.db import quota
from app.db.database import Database, new_id
from app.db.schema import blobs, chunks, now
from app.errors import ServiceError, Unavailable

_CHUNK = 2**20
_CHUNKS_PER_WRITE = 4
_GRACE = timedelta(minutes=15)


@dataclass
class NewBlob:
    """A blob being written. It pickles, so that one process can write it and another `keep` it."""

    id: str
    sizes: list[int] = field(default_factory=list)
    #: The last chunks are written with the owner, so that a small blob takes one transaction.
    waiting: list[dict[str, object]] = field(default_factory=list)
    is_started: bool = False

    def keep(self, connection: sa.Connection, key_id: str | None) -> str:
        """Finish the blob inside the transaction that stores its owner."""
        # A write first, as that is what begins the transaction on SQLite.
        self.flush(connection, expires_at=None)
        if key_id is not None:
            quota.check(connection, key_id, sum(self.sizes))
        connection.execute(blobs.update().filter_by(id=self.id).values(key_id=key_id))
        return self.id

    def flush(self, connection: sa.Connection, expires_at: datetime | None) -> None:
        values = {"part_sizes": self.sizes, "size": sum(self.sizes), "expires_at": expires_at}
        if not self.is_started:
            connection.execute(blobs.insert().values(id=self.id, **values))
        elif not connection.execute(_unexpired(self.id).values(values)).rowcount:
            raise Unavailable("write_expired", "The write stalled and was given up. Try again.")
        if self.waiting:
            connection.execute(chunks.insert(), self.waiting)
        self.waiting = []


class BlobWriter:
    def __init__(self, database: Database, blob_id: str | None = None) -> None:
        self._database, self.blob = database, NewBlob(blob_id or new_id())
        self.keep = self.blob.keep

    def add_part(self, data: bytes) -> None:
        blob = self.blob
        blob.sizes.append(len(data))
        for position, start in enumerate(range(0, len(data), _CHUNK)):
            piece = data[start : start + _CHUNK]
            place = {"blob_id": blob.id, "part": len(blob.sizes) - 1, "position": position}
            blob.waiting.append(place | {"checksum": zlib.crc32(piece), "data": piece})
            if len(blob.waiting) >= _CHUNKS_PER_WRITE:
                with self._database.write() as connection:
                    blob.flush(connection, now() + _GRACE)
                blob.is_started = True


def abandon(database: Database, blob_id: str) -> None:
    """Delete a blob now, unless it was kept."""
    # Without a database the blob expires by itself.
    with suppress(sa.exc.SQLAlchemyError):
        if database.query(sa.select(blobs.c.expires_at).filter_by(id=blob_id)).scalar():
            database.execute(_unexpired(blob_id).values(expires_at=now()))
            sweep(database)


def _unexpired(blob_id: str) -> sa.Update:
    return blobs.update().where(blobs.c.id == blob_id, blobs.c.expires_at > now())


@contextmanager
def writing(database: Database) -> Iterator[BlobWriter]:
    writer = BlobWriter(database)
    try:
        yield writer
    finally:
        if writer.blob.is_started:
            abandon(database, writer.blob.id)


def read_part(database: Database, blob_id: str, part: int) -> bytes:
    pieces: list[Any] = []
    with database.read() as connection:
        sizes = connection.scalar(sa.select(blobs.c.part_sizes).where(blobs.c.id == blob_id))
        of_part = sa.select(chunks.c.checksum, chunks.c.data).filter_by(blob_id=blob_id, part=part)
        # A read held open across a large part would keep SQLite from trimming its log.
        for first in range(0, -(-sizes[part] // _CHUNK) if sizes else 0, 16):
            query = of_part.where(chunks.c.position.between(first, first + 15))
            pieces += connection.execute(query.order_by(chunks.c.position)).all()
    data = b"".join(piece.data for piece in pieces)
    intact = all(zlib.crc32(x.data) == x.checksum for x in pieces)
    if not sizes or len(data) != sizes[part] or not intact:
        raise ServiceError(
            "stored_data_damaged",
            "The stored bytes are missing or fail their checksum. Restore them from a backup, "
            "or upload or train again.",
        )
    return data


def read_parts(database: Database, blob_id: str) -> Iterator[bytes]:
    sizes = database.query(sa.select(blobs.c.part_sizes).where(blobs.c.id == blob_id)).scalar()
    return (read_part(database, blob_id, part) for part in range(len(sizes or ())))


def release(connection: sa.Connection, blob_ids: list[str]) -> None:
    """Hand blobs to `sweep`, inside the transaction that deletes their owner."""
    released = blobs.update().where(blobs.c.id.in_(blob_ids))
    connection.execute(released.values(expires_at=now(), key_id=None))


def sweep(database: Database) -> None:
    expired = (
        database.query(sa.select(blobs.c.id).where(blobs.c.expires_at <= now())).scalars().all()
    )
    for blob_id in expired:
        of_blob = chunks.c.blob_id == blob_id
        some = (
            sa.select(chunks.c.part, chunks.c.position).where(of_blob).limit(_CHUNKS_PER_WRITE * 2)
        )
        delete = chunks.delete().where(
            of_blob, sa.tuple_(chunks.c.part, chunks.c.position).in_(some)
        )
        while True:
            with database.write() as connection:
                if connection.execute(delete).rowcount < _CHUNKS_PER_WRITE * 2:
                    connection.execute(blobs.delete().where(blobs.c.id == blob_id))
                    break
            time.sleep(0.01)
