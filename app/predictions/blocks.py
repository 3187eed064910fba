"""The log's storage: blocks of rows as Parquet, beside the hashes of their keys.

A block has rows of one kind, version and UTC day. There is no index by key, whose upkeep would cost
more than a prediction. Keys are found by a scan of the hashes, at eight bytes a row.
"""

import io
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.db.database import Database, new_id
from app.db.schema import log_blocks, log_versions, logs, models
from app.names import LIVE
from app.predictions.frames import FIELD
from app.predictions.keys import HASH
from app.predictions.state import DAY, count_change
from app.registry.records import find_version
from models.arrays import Array
from models.tables.columns import fold
from models.tasks.reports import Signature

MOST_ROWS, MOST_BYTES = 2**16, 2**23
#: Many labelled rows are kept in tiers by their hash, so that a sample reads only the lowest. Each
#: tier starts at this share of all hashes.
TIER_STARTS = (0, 1 / 512, 1 / 64, 1 / 8)
_FEWEST_ROWS_FOR_TIERS = 4_096
_FILTER_BITS = 24
_DESCRIPTION = [x for x in log_blocks.c if x.name not in ("fields", "hashes", "data")]

#: What a block holds:
#: - prediction: logged rows with their answers.
#: - labelled: copies of the predictions that have an outcome, with that outcome.
#: - pending: outcomes that are yet to be matched.
#: - recent: matched outcomes, kept for a minute for predictions that are written late. The
#:   block's `last_at` is when it was written.
#: - waiting: outcomes whose key has no prediction.
#: - deletion: the hashes of deleted keys.
Kind = Literal["prediction", "labelled", "pending", "recent", "waiting", "deletion"]
#: A row of `log_blocks` to insert, and a stored one without its content.
type NewBlock = dict[str, Any]
type Block = sa.Row[Any]


def to_blocks(
    model_id: str, kind: Kind, frame: pl.DataFrame, labels: dict[str, Any] | None = None
) -> list[NewBlock]:
    """`labels` are further columns of `log_blocks`."""
    shared = {"model_id": model_id, "kind": kind, "version": 0, "shadow": None}
    shared |= {"is_shadow": False, "is_new": False} | (labels or {})
    blocks: list[NewBlock] = []
    for day, of_day in _split(frame, frame["time"].to_numpy() // DAY):
        for tier, rows in _tiers(of_day) if kind == "labelled" else [(None, of_day)]:
            step = max(1, min(MOST_ROWS, int(MOST_BYTES * len(rows) / rows.estimated_size())))
            for piece in rows.sort("time").iter_slices(step):
                blocks.append(shared | {"day": day, "tier": tier} | _encode(piece))
    if kind == "recent":
        return [x | {"last_at": max(x["last_at"], time.time_ns())} for x in blocks]
    return blocks


def _split(frame: pl.DataFrame, groups: Array) -> list[tuple[int | None, pl.DataFrame]]:
    if len(frame) and groups.min() == groups.max():
        return [(int(groups[0]), frame)]
    return [(int(x), frame.filter(groups == x)) for x in np.unique(groups)]


def hash_fraction(frame: pl.DataFrame) -> Array:
    """Each row's hash as a uniform number from 0 to 1, for consistent sampling by key."""
    return np.asarray(frame["hash"].to_numpy() / 2.0**64)


def _tiers(frame: pl.DataFrame) -> list[tuple[int | None, pl.DataFrame]]:
    tiers = np.searchsorted(TIER_STARTS, hash_fraction(frame), "right") - 1
    # Few rows are cheaper to read whole than in several blocks.
    is_few = len(frame) < _FEWEST_ROWS_FOR_TIERS
    if is_few and (len(frame) < 64 or tiers.min() < tiers.max()):
        return [(None, frame)]
    return _split(frame, tiers)


def _encode(frame: pl.DataFrame) -> NewBlock:
    frame.drop("hash").write_parquet(file := io.BytesIO(), compression_level=1, statistics=False)
    hashes, data = frame["hash"].to_numpy().astype(HASH).tobytes(), file.getvalue()
    return {
        "id": new_id(),
        "rows": len(frame),
        "first_at": frame["time"][0],
        "last_at": frame["time"][-1],
        "size": len(hashes) + len(data),
        "unpacked_size": frame.estimated_size(),
        "fields": [x.removeprefix(FIELD) for x in frame.columns if x.startswith(FIELD)],
        "hashes": hashes,
        "data": data,
    }


class HashSet:
    def __init__(self, hashes: Array) -> None:
        self._sorted = np.sort(hashes)
        # A bitmap of the leading bits rejects most hashes, many times faster than a binary search.
        self._shift = 64 - min(_FILTER_BITS, len(hashes).bit_length() + 6)
        self._filter = np.zeros(2 ** (64 - self._shift), bool)
        self._filter[self._sorted >> self._shift] = True

    def find(self, hashes: Array) -> Array:
        """The positions of those that are in the set, in order."""
        maybe = np.flatnonzero(self._filter[(hashes >> self._shift).view(np.int64)])
        maybe = maybe[np.argsort(hashes[maybe])]
        places = np.searchsorted(self._sorted, hashes[maybe]).clip(max=len(self._sorted) - 1)
        found: Array = np.sort(maybe[self._sorted[places] == hashes[maybe]])
        return found


class RevisionConflict(Exception):
    """Another process has changed the log since it was read."""


class Log:
    """A snapshot of a model's log, with optimistic concurrency control for changes.

    A change raises `RevisionConflict` if another was committed since the snapshot. Adding blocks
    does not count as one. Changes are idempotent, so a step that conflicts or is killed runs again.
    """

    def __init__(self, database: Database, connection: sa.Connection, model_id: str) -> None:
        self.database, self.connection, self.model_id = database, connection, model_id
        self._revision = connection.scalar(sa.select(logs.c.revision).filter_by(model_id=model_id))

    @cached_property
    def _blocks(self) -> Sequence[Block]:
        query = sa.select(*_DESCRIPTION).filter_by(model_id=self.model_id)
        return self.connection.execute(query.order_by(log_blocks.c.first_at)).all()

    def blocks(self, *kinds: Kind) -> list[Block]:
        """The oldest first. Without kinds, all."""
        return [x for x in self._blocks if not kinds or x.kind in kinds]

    @cached_property
    def live(self) -> Signature:
        model = self.connection.execute(models.select().filter_by(id=self.model_id)).one()
        return Signature(**find_version(self.connection, model, LIVE).report)

    def for_live_target(self, kind: Kind) -> list[Block]:
        """Outcomes are of the live version's target, which other versions need not have."""
        query = sa.select(log_versions.c.version, log_versions.c.target)
        targets = dict(self.connection.execute(query.filter_by(model_id=self.model_id)).all())
        others = {x for x, y in targets.items() if fold(str(y)) != fold(str(self.live.target))}
        return [x for x in self.blocks(kind) if x.version not in others]

    def fields(self) -> list[str]:
        """Of all logged rows, those of the newest first."""
        query = sa.select(log_blocks.c.fields).filter_by(model_id=self.model_id, kind="prediction")
        each = self.connection.scalars(query.order_by(log_blocks.c.last_at.desc()))
        return list(dict.fromkeys(name for names in each for name in names))

    def _content(self, block: Block, *columns: sa.Column[bytes]) -> Sequence[bytes]:
        query = sa.select(*columns).filter_by(id=block.id).execution_options(binary=True)
        return self.connection.execute(query).one()

    def hashes(self, block: Block) -> Array:
        return np.frombuffer(self._content(block, log_blocks.c.hashes)[0], HASH)

    def read(self, block: Block, columns: Collection[str] | None = None) -> pl.DataFrame:
        """Always with `hash`. Of `columns`, those that the block has."""
        hashes, data = self._content(block, log_blocks.c.hashes, log_blocks.c.data)
        rows = pl.scan_parquet(data)
        rows = (
            rows
            if columns is None
            else rows.select(pl.selectors.by_name(columns, require_all=False))
        )
        return rows.collect().insert_column(0, pl.Series("hash", np.frombuffer(hashes, HASH)))

    def find(self, blocks: Iterable[Block], wanted: HashSet) -> Iterator[tuple[Block, Array]]:
        """Each block that has any of the keys, with their positions."""
        for block in blocks:
            if len(rows := wanted.find(self.hashes(block))):
                yield block, rows

    def replacements(self, block: Block, frame: pl.DataFrame) -> list[NewBlock]:
        """New blocks for `frame`, of the same kind, version and flags as `block`."""
        labels = {x: getattr(block, x) for x in ("version", "shadow", "is_shadow", "is_new")}
        return to_blocks(self.model_id, block.kind, frame, labels)

    @contextmanager
    def changing(self, is_labelled: bool = False) -> Iterator[sa.Connection]:
        counted = count_change(self.model_id, is_labelled).filter_by(revision=self._revision)
        with self.database.write() as connection:
            if (revision := connection.scalar(counted.returning(logs.c.revision))) is None:
                raise RevisionConflict
            yield connection
        self._revision = revision

    def replace(
        self,
        old: Sequence[Block],
        new: Sequence[NewBlock],
        is_labelled: bool = False,
        deletes: bool = False,
    ) -> None:
        """Swap blocks in one transaction.

        Set `is_labelled` if labelled rows change, and `deletes` if the change only removes rows,
        which is allowed on a full disk.
        """
        with self.changing(is_labelled) as connection:
            connection.execute(log_blocks.delete().where(log_blocks.c.id.in_([x.id for x in old])))
            for block in new:
                connection.execute(log_blocks.insert().execution_options(deletes=deletes), block)

    def add(self, new: Sequence[NewBlock]) -> None:
        with self.database.write() as connection:
            connection.execute(log_blocks.insert(), new)

    def relabel(self, blocks: Sequence[Block], **labels: object) -> None:
        chosen = log_blocks.update().where(log_blocks.c.id.in_([x.id for x in blocks]))
        with self.changing() as connection:
            connection.execute(chosen.values(labels))


@contextmanager
def open_log(database: Database, model_id: str) -> Iterator[Log]:
    with database.snapshot() as connection:
        yield Log(database, connection, model_id)


def take_blocks(blocks: Iterable[Block], most_rows: float) -> list[Block]:
    """The leading blocks that fit in `most_rows`: at least one, and at most 1,000."""
    taken, rows = list[Block](), 0
    for block in blocks:
        if taken and ((rows + block.rows > most_rows) or len(taken) >= 1_000):
            break
        taken.append(block)
        rows += block.rows
    return taken
