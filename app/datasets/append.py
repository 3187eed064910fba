"""Append rows to a stored dataset, from a job's process."""

from collections.abc import Sequence

from app.datasets.base import Base
from app.datasets.ingest import stage
from app.datasets.source import Source
from app.datasets.store import Dataset
from app.db import blobs
from app.db.database import Database
from models.tables.columns import Column, TypeOptions


def append(
    database: Database,
    dataset_id: str,
    source: Source,
    key_id: str,
    name: str | None = None,
    written: Sequence[Column] = (),
) -> Dataset:
    """Store and return a new dataset: the rows of `dataset_id`, then those of `source`.

        append(database, old_id, Source(frame.columns, iter([frame])), job.key_id)

    The caller has checked that the key may see `dataset_id`. The key owns the result, and the new
    rows count against its quota. `name` defaults to the old dataset's. For frames that come from
    a stored table, pass its `profile.columns` as `written`, so that they keep their meaning.

    The new rows count as uploaded now, so leave those of erased users out. Raises `InputError`
    where columns or cells do not fit or there is no row, and then stores nothing.
    """
    source.written = list(written)
    with blobs.writing(database) as blob:
        staged = stage(blob, source, TypeOptions(), base=Base(database, dataset_id))
        with database.exclusive() as connection:
            return staged.save(connection, name, key_id)
