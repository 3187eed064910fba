"""A table that a parser process has read and checked, and that the API process may yet store."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from app.datasets.erased import inherit_users
from app.datasets.store import Dataset, find
from app.db.blobs import NewBlob
from app.db.database import new_id
from app.db.schema import datasets, now, segments


@dataclass
class StagedDataset:
    blob: NewBlob
    #: Columns of `datasets`.
    values: dict[str, Any]
    #: Columns of `segments`.
    segment: dict[str, Any]
    #: For the rows of a request: what tells a repeat of it from another.
    digest: str = ""

    def save(self, connection: sa.Connection, name: str | None, key_id: str) -> Dataset:
        """The dataset exists once this is committed.

        An append needs an exclusive transaction, and takes the old dataset's name by default.
        """
        row = self.values | {"id": new_id(), "name": name, "key_id": key_id}
        shared = {"blob_id": self.blob.keep(connection, key_id), "created_at": now()}
        segment = dict(self.segment)
        if base_id := row.get("appended_to"):
            base = find(connection, base_id, None)
            row["name"], segment["previous"] = name or base.name, base.blob_id
            # Erasures rely on a chain's times never falling, whichever host's clock gave them.
            shared["created_at"] = max(now(), base.created_at)
        connection.execute(segments.insert().values(segment | shared))
        saved = connection.execute(datasets.insert().values(row | shared).returning(datasets)).one()
        if base_id:
            inherit_users(connection, base_id, saved.id)
        return Dataset.of(saved)
