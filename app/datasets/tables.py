"""Stored datasets read back as tables."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from app.access.principal import Principal
from app.datasets import store
from app.db import blobs
from app.db.database import Database
from app.db.paging import Page, Paging
from models.tables.columns import Profile
from models.tables.table import Table


class StoredTable:
    def __init__(
        self, database: Database, dataset_id: str, principal: Principal | None = None
    ) -> None:
        self._database = database
        with database.read() as connection:
            self._row = store.find(connection, dataset_id, principal)
        self.profile = Profile(rows=self._row.rows, columns=self._row.columns)

    def _frame(self, part: int) -> pl.DataFrame:
        frame = pl.read_parquet(blobs.read_part(self._database, self._row.blob_id, part))
        return pl.DataFrame([frame[column.name] for column in self.profile.columns])

    def parts(self) -> Iterator[Table]:
        return (Table(self._frame(i), self.profile) for i in range(len(self._row.part_rows)))

    def whole(self) -> Table:
        # A part stores a column as text where some cell is not a plain number.
        frames = [part.frame for part in self.parts()]
        return Table(pl.concat(frames, how="vertical_relaxed"), self.profile)

    def page(self, paging: Paging) -> Page[dict[str, Any]]:
        start, end = paging.position(), paging.position() + paging.limit
        rows: list[dict[str, Any]] = []
        first = 0
        for part, count in enumerate(self._row.part_rows):
            if first < end and start < first + count:
                frame = self._frame(part)[max(start - first, 0) : end - first]
                rows += Table(frame, self.profile).records()
            first += count
        return Page(items=rows, next=str(end) if end < first else None)
