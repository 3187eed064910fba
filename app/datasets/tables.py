"""Stored datasets read back as tables."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from itertools import accumulate, batched, islice
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.access.principal import Principal
from app.datasets import segments, store
from app.datasets.erased import ErasedUser, Reader, erased_for
from app.datasets.reading import Reading
from app.datasets.row_hashes import RowHashes, row_hash
from app.datasets.stored_parts import parts_of, read_frame, read_frames, read_mask
from app.db.database import Database
from app.db.paging import Page, Paging
from app.db.schema import erasures
from models.arrays import Array
from models.tables.columns import Profile, TypeName, fold
from models.tables.respell import concat
from models.tables.table import Table
from models.tasks.recommend.ids import WITH_ZERO_DECIMALS, plain_id

_PAGE_BYTES = 2**26
#: By folded name: the cells of one user's rows.
type Items = dict[str, list[str]]


def _read_piece(piece: dict[str, Any], profile: Profile) -> Table:
    from app.datasets.columnar import simple_frame  # Arrow is imported on first need.
    from app.datasets.external import RowGroup

    names = [column.name for column in profile.columns]
    return Table(simple_frame(RowGroup(**piece).read(names)), profile)


class StoredTable:
    """A stored dataset as one reader sees it: without masked rows and erased users."""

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
            chain = segments.read_chain(connection, self._row.blob_id)
            self._erased = erased_for(connection, self._row, reader)
            if not chain:
                store.find(connection, dataset_id, caller)  # It was deleted a moment ago.
        self._chain, self._parts = chain, [] if self._row.pieces else parts_of(chain)
        self.id, self._mask = dataset_id, read_mask(database, chain)
        #: When each segment was stored, and how many rows come before it.
        self._times = [x.created_at for x in chain]
        self._starts = [0, *accumulate(sum(x.part_rows) for x in chain)]
        self._uploaded = Profile(rows=self._row.rows, columns=self._row.columns)
        self.profile = self._uploaded.retyped(types or {})
        #: For an external dataset, a function that reads each part. It can travel to a cluster.
        self.pieces = [partial(_read_piece, x, self.profile) for x in self._row.pieces or ()]
        self.part_rows: list[int] = [rows for x in chain for rows in x.part_rows]
        self.skipped = Reading(**self._row.reading).skipped
        self.hides_rows = all(self._erased)
        #: How many of the rows read so far count as new ones of each erased user.
        self.returned = Counter[str]()

    def _frame(self, part: int) -> pl.DataFrame:
        if self.pieces:
            return self.pieces[part]().frame
        return read_frame(self._database, self._parts[part], self._uploaded.columns)

    def _frames(self) -> Iterator[pl.DataFrame]:
        if self.pieces:
            return (read().frame for read in self.pieces)
        return read_frames(self._database, self._parts, self._uploaded.columns)

    def _ids(self, frame: pl.DataFrame, column: int) -> pl.Series:
        texts = Table(frame, self._uploaded).texts(frame.columns[column], verbatim=True)
        return texts.str.replace(WITH_ZERO_DECIMALS, "$1").fill_null("")

    def _rows_before(self, erased: ErasedUser) -> int:
        time = erased.erased_at
        return self._starts[-1 if time is None else bisect_right(self._times, time)]

    def _hidden(self, frame: pl.DataFrame, first: int, erased: Collection[ErasedUser]) -> pl.Series:
        """`first` is the position of the frame's first row."""
        hidden = pl.repeat(False, len(frame), eager=True)
        positions = pl.int_range(first, first + len(frame), eager=True)
        for column in {x.column for x in erased}:
            ids, users = self._ids(frame, column), [x for x in erased if x.column == column]
            # A user's latest erasure comes last, and so counts.
            ends = dict(sorted((x.user, self._rows_before(x)) for x in users))
            hidden |= positions < ids.replace_strict(ends, default=0, return_dtype=pl.Int64)
            # These were uploaded after their user's erasure, and count unless they are old ones.
            if len(rows := (ids.is_in([x.user for x in users]) & ~hidden).arg_true()):
                present = set(ids.gather(rows))
                old = self._row_hashes([x for x in users if x.user in present])
                hidden.scatter(rows, self._may_be_old(frame[rows], column, old))
        return hidden

    def _may_be_old(
        self, frame: pl.DataFrame, column: int, old: dict[str, RowHashes]
    ) -> list[bool]:
        """For rows uploaded after their user's erasure: whether each may repeat an erased row."""
        names = {x for hashes in old.values() for x in hashes["item_columns"]}
        items = self._items(frame, names)
        known = {x for hashes in old.values() for x in hashes["hashes"]}

        def may_be_old(row: int, user: str) -> bool:
            cells = [items[x][row] for x in old[user]["item_columns"] if x in items]
            return not cells or any(row_hash(user, x) in known for x in cells)

        return [may_be_old(*x) for x in enumerate(self._ids(frame, column))]

    def _items(self, frame: pl.DataFrame, names: Collection[str]) -> Items:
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

    def _visible(self, frame: pl.DataFrame, first: int) -> Array:
        """Which rows are neither masked nor erased."""
        visible = np.ones(len(frame), bool)
        if self._mask is not None:
            visible &= self._mask[first : first + len(frame)]
        if self.hides_rows:
            visible &= ~np.all([self._hidden(frame, first, x) for x in self._erased], axis=0)
        return visible

    def _without_erased(self, frame: pl.DataFrame, first: int) -> Table:
        return self._select(frame, self._visible(frame, first))

    def _select(self, frame: pl.DataFrame, visible: Array) -> Table:
        frame = frame if visible.all() else frame.filter(visible)
        if self.hides_rows:
            users = {(x.column, x.user) for some in self._erased for x in some}
            for column in {x for x, _ in users}:
                ids = self._ids(frame, column)
                self.returned.update(ids.filter(ids.is_in([y for x, y in users if x == column])))
        return Table(frame, self.profile)

    def items_of_user(
        self, column: int, user: str, names: Collection[str]
    ) -> dict[str, list[Items]]:
        """One user's cells in the columns `names` (folded), whether erased or not.

        The result maps each segment's blob id to the cells up to that segment's end. So one pass
        also answers for every dataset that this one was appended to.
        """
        frames, found, by_blob = map(self._frame, range(len(self.part_rows))), [], {}
        for segment in self._chain:
            for frame in islice(frames, len(segment.part_rows)):
                if len(user_rows := frame.filter(self._ids(frame, column) == plain_id(user))):
                    found.append(self._items(user_rows, names))
            by_blob[segment.blob_id] = found.copy()
        return by_blob

    def parts(self) -> Iterator[Table]:
        first = 0
        for frame in self._frames():
            if self._mask is None or self._mask[first : first + len(frame)].any():
                yield self._without_erased(frame, first)
            first += len(frame)

    def whole(self) -> Table:
        return Table(concat([x.frame for x in self.parts()], self._uploaded.columns), self.profile)

    def stored_positions(self) -> Array:
        """Of each of the dataset's rows, among all that its chain stores."""
        return np.arange(self.profile.rows) if self._mask is None else np.flatnonzero(self._mask)

    def with_positions(self) -> tuple[Table, Array]:
        """`whole`, and the position in the dataset of each of its rows."""
        frames, masks, first = [], [], 0
        for frame in self._frames():
            masks.append(self._visible(frame, first))
            frames.append(self._select(frame, masks[-1]).frame)
            first += len(frame)
        table = Table(concat(frames, self._uploaded.columns), self.profile)
        return table, np.flatnonzero(np.concatenate(masks)[self.stored_positions()])

    def rows(self, start: int, end: int) -> Iterator[Table]:
        """Those between two positions, a stored part at a time."""
        if self._mask is not None:
            stored = self.stored_positions()[start:end]
            start, end = (int(stored[0]), int(stored[-1]) + 1) if len(stored) else (0, 0)
        first = 0
        for part, count in enumerate(self.part_rows):
            if first < end and start < first + count:
                frame = self._frame(part)[max(start - first, 0) : end - first]
                yield self._without_erased(frame, max(start, first))
            first += count

    def files(self, column: str, start: int, end: int) -> list[bytes]:
        """The images or sounds in a range of rows, without empty cells."""
        return [x for part in self.rows(start, end) for x in part.frame[column] if x]

    def page(self, paging: Paging) -> Page[dict[str, Any]]:
        """Large files, such as sounds, make a page shorter than its limit."""
        has_files = any(x.kind.cell is bytes for x in self.profile.columns)
        start, size = paging.position(), has_files * sum(x.size for x in self._parts)
        end = start + min(paging.limit, 1 + _PAGE_BYTES * self.profile.rows // (size + 1))
        rows = [row for part in self.rows(start, end) for row in part.records()]
        return Page(items=rows, next=str(end) if end < self.profile.rows else None)
