"""Stored datasets read back as tables."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from itertools import batched
from typing import Any

import polars as pl
import sqlalchemy as sa

from app.access.principal import Principal
from app.datasets import store
from app.datasets.erased import ErasedUser, Reader, erased_for
from app.datasets.reading import Reading
from app.datasets.row_hashes import RowHashes, row_hash
from app.db import blobs
from app.db.database import Database
from app.db.paging import Page, Paging
from app.db.schema import erasures
from models.tables.columns import Profile, TypeName, fold
from models.tables.series import within_calendar
from models.tables.table import Table
from models.tasks.recommend.ids import WITH_ZERO_DECIMALS, plain_id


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
        reader: Reader,
        types: Mapping[str, TypeName] | None = None,
    ) -> None:
        """`reader` decides which erased rows are hidden. `types` replace those from the upload."""
        self._database = database
        with database.read() as connection:
            caller = reader if isinstance(reader, Principal) else None
            self._row = store.find(connection, dataset_id, caller)
            self._erased = erased_for(connection, self._row, reader)
        self._uploaded = Profile(rows=self._row.rows, columns=self._row.columns)
        self.profile = self._uploaded.retyped(types or {})
        #: For an external dataset, a function that reads each part. It can travel to a cluster.
        self.pieces = [partial(_read_piece, x, self.profile) for x in self._row.pieces or ()]
        self.part_rows: list[int] = self._row.part_rows
        self.skipped = Reading(**self._row.reading).skipped
        self.hides_rows = all(self._erased)
        #: How many of the rows read so far count as new ones of each erased user.
        self.returned = Counter[str]()

    def _frame(self, part: int) -> pl.DataFrame:
        if self.pieces:
            return self.pieces[part]().frame
        frame = pl.read_parquet(blobs.read_part(self._database, self._row.blob_id, part))
        return _described(frame, self.profile)

    def _ids(self, frame: pl.DataFrame, column: int) -> pl.Series:
        texts = Table(frame, self._uploaded).texts(frame.columns[column], verbatim=True)
        return texts.str.replace(WITH_ZERO_DECIMALS, "$1").fill_null("")

    def _hidden(self, frame: pl.DataFrame, erased: Collection[ErasedUser]) -> pl.Series:
        hidden = pl.repeat(False, len(frame), eager=True)
        for column in {x.column for x in erased}:
            ids, users = self._ids(frame, column), [x for x in erased if x.column == column]
            hidden |= ids.is_in([x.user for x in users if x.every_row])
            # These were uploaded after their user's erasure, and count unless they are old ones.
            if len(rows := (ids.is_in([x.user for x in users]) & ~hidden).arg_true()):
                present = set(ids.gather(rows))
                old = self._row_hashes([x for x in users if x.user in present])
                hidden.scatter(rows, self._may_be_old(frame[rows], column, old))
        return hidden

    def _may_be_old(
        self, frame: pl.DataFrame, column: int, old: dict[str, RowHashes]
    ) -> list[bool]:
        names = {x for hashes in old.values() for x in hashes["item_columns"]}
        items = self._items(frame, names)
        known = {x for hashes in old.values() for x in hashes["hashes"]}

        def may_be_old(row: int, user: str) -> bool:
            cells = [items[x][row] for x in old[user]["item_columns"] if x in items]
            return not cells or any(row_hash(user, x) in known for x in cells)

        return [may_be_old(*x) for x in enumerate(self._ids(frame, column))]

    def _items(self, frame: pl.DataFrame, names: Collection[str]) -> dict[str, list[str]]:
        folded = enumerate(map(fold, frame.columns))
        return {x: self._ids(frame, i).to_list() for i, x in folded if x in names}

    def _row_hashes(self, erased: list[ErasedUser]) -> dict[str, RowHashes]:
        """By user, from all of their erasures."""
        found: dict[str, RowHashes] = {x.user: {"item_columns": [], "hashes": []} for x in erased}
        for some in batched({x.erasure_id for x in erased}, 1_000, strict=False):
            query = sa.select(erasures.c.user, erasures.c.row_hashes).where(erasures.c.id.in_(some))
            for user, stored in self._database.query(query):
                found[user]["item_columns"] += stored["item_columns"]
                found[user]["hashes"] += stored["hashes"]
        return found

    def _without_erased(self, frame: pl.DataFrame) -> Table:
        if self.hides_rows:
            frame = frame.filter(~pl.all_horizontal(self._hidden(frame, x) for x in self._erased))
            users = {(x.column, x.user) for some in self._erased for x in some}
            for column in {x for x, _ in users}:
                ids = self._ids(frame, column)
                self.returned.update(ids.filter(ids.is_in([y for x, y in users if x == column])))
        return Table(frame, self.profile)

    def items_of_user(
        self, column: int, user: str, names: Collection[str]
    ) -> Iterator[dict[str, list[str]]]:
        """The columns of these folded names, from each part that has the user, erased or not."""
        for frame in map(self._frame, range(len(self.part_rows))):
            if len(own := frame.filter(self._ids(frame, column) == plain_id(user))):
                yield self._items(own, names)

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
