"""Stored datasets read back as tables."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import polars as pl
import sqlalchemy as sa

from app.access.principal import Principal
from app.datasets import store
from app.datasets.reading import Reading
from app.db import blobs
from app.db.database import Database
from app.db.paging import Page, Paging
from app.db.schema import dataset_users, erasures
from models.tables.columns import Profile, TypeName
from models.tables.series import within_calendar
from models.tables.table import Table


def _described(frame: pl.DataFrame, profile: Profile) -> pl.DataFrame:
    return within_calendar(pl.DataFrame([frame[column.name] for column in profile.columns]))


def _read_piece(piece: dict[str, Any], profile: Profile) -> Table:
    from app.datasets.columnar import simple_frame  # Arrow is imported on first need.
    from app.datasets.external import RowGroup

    names = [column.name for column in profile.columns]
    return Table(simple_frame(RowGroup(**piece).read(names)), profile)


class StoredTable:
    def __init__(
        self,
        database: Database,
        dataset_id: str,
        principal: Principal | None = None,
        types: Mapping[str, TypeName] | None = None,
    ) -> None:
        """`types` replace those from the upload."""
        self._database = database
        with database.read() as connection:
            self._row = store.find(connection, dataset_id, principal)
            erased = sa.select(dataset_users.c.column, erasures.c.user).where(
                dataset_users.c.dataset_id == dataset_id, dataset_users.c.model == erasures.c.model
            )
            self._erased: dict[int, list[str]] = {}
            for column, user in connection.execute(erased):
                self._erased.setdefault(column, []).append(user)
        self.profile = Profile(rows=self._row.rows, columns=self._row.columns).retyped(types or {})
        #: For an external dataset, a function that reads each part. It can travel to a cluster.
        self.pieces = [partial(_read_piece, x, self.profile) for x in self._row.pieces or ()]
        self.part_rows: list[int] = self._row.part_rows
        self.skipped = Reading(**self._row.reading).skipped
        self.hides_rows = bool(self._erased)

    def _frame(self, part: int) -> pl.DataFrame:
        if self.pieces:
            return self.pieces[part]().frame
        frame = pl.read_parquet(blobs.read_part(self._database, self._row.blob_id, part))
        return _described(frame, self.profile)

    def _has_id(self, frame: pl.DataFrame, column: int, ids: list[str]) -> pl.Series:
        texts = Table(frame, self.profile).texts(frame.columns[column], verbatim=True)
        return texts.is_in(ids).fill_null(False)

    def _without_erased(self, frame: pl.DataFrame) -> Table:
        for column, users in self._erased.items():
            frame = frame.filter(~self._has_id(frame, column, users))
        return Table(frame, self.profile)

    def holds(self, column: int, user: str) -> bool:
        """Whether the stored bytes have the user, erased or not."""
        frames = map(self._frame, range(len(self.part_rows)))
        return any(self._has_id(frame, column, [user]).any() for frame in frames)

    def parts(self) -> Iterator[Table]:
        return (self._without_erased(self._frame(i)) for i in range(len(self.part_rows)))

    def whole(self) -> Table:
        # A part stores a column as text where some cell is not a plain number.
        frames = [part.frame for part in self.parts()]
        return Table(pl.concat(frames, how="vertical_relaxed"), self.profile)

    def page(self, paging: Paging) -> Page[dict[str, Any]]:
        start, end = paging.position(), paging.position() + paging.limit
        rows: list[dict[str, Any]] = []
        first = 0
        for part, count in enumerate(self.part_rows):
            if first < end and start < first + count:
                frame = self._frame(part)[max(start - first, 0) : end - first]
                rows += self._without_erased(frame).records()
            first += count
        return Page(items=rows, next=str(end) if end < first else None)
