"""Count served lists in memory, and add them to the counts that all processes share."""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from threading import Lock
from typing import NamedTuple
from zlib import crc32

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from app.db.database import Database
from app.db.schema import list_counts, models
from app.errors import to_service_error
from app.recommend.list_ids import DAY_SECONDS, ListIds, ServedPage
from models.insight.rates import BUCKETS
from models.tasks.recommend.kinds import KINDS, ListKind

#: The key of a row of `list_counts` within its model.
Cell = tuple[int, int, int, int, int]
_CELL = ("day", "version", "kind", "move", "bucket")
_COUNTS = ("lists", "clicks", "conversions")
_UPSERTS = {
    name: (insert := dialect.insert(list_counts)).on_conflict_do_update(
        index_elements=list_counts.primary_key,
        set_={x: list_counts.c[x] + insert.excluded[x] for x in _COUNTS},
    )
    for name, dialect in (("sqlite", sqlite), ("postgresql", postgresql))
}


class Routing(NamedTuple):
    """How a request for a list came to its version."""

    version: int
    kind: ListKind
    #: The move of an alias whose canary's split chose the version, or 0.
    move: int
    #: The routing key, or else the user.
    key: bytes | None
    user: str | None
    is_first_page: bool
    #: What tells this list from the user's others of its kind, such as the item of `similar`.
    topic: object


def cell_of(page: ServedPage | sa.Row[*tuple[int, ...]]) -> Cell:
    return page.served_at // DAY_SECONDS, page.version, page.kind, page.move, page.bucket


def add_counts(connection: sa.Connection, model_id: str, **counts: Mapping[Cell, int]) -> None:
    """By `lists`, `clicks` and `conversions`. The transaction has locked the model's row."""
    rows = [
        dict(zip(_CELL, cell, strict=True), model_id=model_id)
        | {x: counts.get(x, {}).get(cell, 0) for x in _COUNTS}
        for cell in set().union(*counts.values())
    ]
    if rows:
        connection.execute(_UPSERTS[connection.dialect.name], rows)


class ServedLists:
    def __init__(self, database: Database, secret: str) -> None:
        self.ids = ListIds(secret)
        self._database = database
        #: By model.
        self._unwritten: defaultdict[str, Counter[Cell]] = defaultdict(Counter)
        self._counting, self._flushing = Lock(), Lock()

    def add(self, model_id: str, routing: Routing, items: Sequence[str]) -> str:
        """Returns the page's id."""
        version, kind, move, key, user, is_first, topic = routing
        page = ServedPage(
            random.getrandbits(63),
            int(time.time()),
            version,
            KINDS.index(kind),
            move,
            (crc32(key) if key else random.getrandbits(32)) % BUCKETS,
            crc32(repr(topic).encode()),
            is_first,
            user is not None,
        )
        if is_first:
            with self._counting:
                self._unwritten[model_id][cell_of(page)] += 1
        return self.ids.write(model_id, user, page, items)

    def try_flush(self) -> None:
        """What cannot be written waits for the next time."""
        with self._flushing:
            with self._counting:
                taken, self._unwritten = self._unwritten, defaultdict(Counter)
            try:
                for model_id in list(taken):
                    self._write(model_id, taken[model_id])
                    del taken[model_id]
            except Exception as error:
                to_service_error(error)
                with self._counting:
                    for model_id, counts in taken.items():
                        self._unwritten[model_id].update(counts)

    def _write(self, model_id: str, counts: Counter[Cell]) -> None:
        lock = models.update().filter_by(id=model_id).values(activity=models.c.activity)
        with self._database.write() as connection:
            if connection.execute(lock).rowcount:
                add_counts(connection, model_id, lists=counts)
