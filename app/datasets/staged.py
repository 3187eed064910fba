"""A table that a parser process has read and checked, and that the API process may yet store."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from app.datasets.store import Dataset
from app.db.blobs import NewBlob
from app.db.database import new_id
from app.db.schema import datasets


@dataclass
class StagedDataset:
    blob: NewBlob
    #: Columns of `datasets`.
    values: dict[str, Any]
    #: For the rows of a request: what tells a repeat of it from another.
    digest: str = ""

    def save(self, connection: sa.Connection, name: str, key_id: str) -> Dataset:
        """The dataset exists once this is committed."""
        owner = {"id": new_id(), "name": name, "key_id": key_id}
        row = self.values | owner | {"blob_id": self.blob.keep(connection, key_id)}
        return Dataset.of(
            connection.execute(datasets.insert().values(row).returning(datasets)).one()
        )
