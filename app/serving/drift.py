"""Count served inputs for drift. A request only samples its rows; they are binned later."""

import random
import time

import numpy as np
import sqlalchemy as sa

from app.db.database import Database
from app.db.schema import drift, versions
from models.arrays import Array
from models.insight.drift import FeatureDrift, ReferenceHistogram
from models.shapes import Record

_MOST_REQUESTS, _MOST_ROWS_PER_REQUEST, _MOST_CELLS = 1_000, 256, 500_000


class Drift(Record):
    model: str
    version: int
    hours: int
    rows: int
    """Rows served in that time."""
    features: list[FeatureDrift]
    """The farthest from training first. Text and images are not followed."""


class Sampler:
    """A bounded, even sample of the requests since the last flush."""

    def __init__(self, histogram: ReferenceHistogram) -> None:
        self.histogram = histogram
        width = len(histogram.state["columns"])
        self._most_rows = max(1, min(_MOST_ROWS_PER_REQUEST, 20_000 // width))
        self._reset()

    def _reset(self) -> None:
        self._kept: list[tuple[Array, float]] = []
        self._cells, self._chance = 0, 1.0

    def add(self, values: Array) -> None:
        if not len(values) or (self._chance < 1 and random.random() > self._chance):
            return
        some = values
        # At random, as a fixed stride would fall in step with rows that come in a pattern.
        if len(values) > self._most_rows:
            some = values[random.sample(range(len(values)), self._most_rows)]
        self._kept.append((some, len(values) / len(some) / self._chance))
        self._cells += some.size
        if len(self._kept) > _MOST_REQUESTS or self._cells > _MOST_CELLS:
            half = random.sample(self._kept, (len(self._kept) + 1) // 2)
            self._kept = [(rows, 2 * weight) for rows, weight in half]
            self._cells, self._chance = sum(rows.size for rows, _ in self._kept), self._chance / 2

    @property
    def has_rows(self) -> bool:
        return bool(self._kept)

    def take_counts(self) -> list[list[float]] | None:
        kept = self._kept
        self._reset()
        if not kept:
            return None
        weights = np.repeat([weight for _, weight in kept], [len(rows) for rows, _ in kept])
        return self.histogram.count(np.vstack([rows for rows, _ in kept]), weights)


def _added(counts: list[list[list[float]]]) -> list[list[float]]:
    return [np.sum(column, axis=0).tolist() for column in zip(*counts, strict=True)]


def flush(database: Database, samplers: dict[str, Sampler]) -> None:
    """`samplers` are by the blob of their version. All processes add to one row per hour."""
    taken = {blob_id: x for blob_id, sampler in samplers.items() if (x := sampler.take_counts())}
    hour = int(time.time() // 3600)
    if not taken:
        return
    with database.exclusive() as connection:
        existing = sa.select(versions.c.id, versions.c.blob_id).where(versions.c.blob_id.in_(taken))
        for version_id, blob_id in connection.execute(existing).all():
            key = {"version_id": version_id, "hour": hour}
            earlier = drift.delete().filter_by(**key).returning(drift.c.counts)
            counts = _added([taken[blob_id], *connection.scalars(earlier)])
            connection.execute(drift.insert().values(counts=counts, **key))


def served_counts(database: Database, blob_id: str, hours: int) -> list[list[float]]:
    recent = drift.c.hour >= int(time.time() // 3600) - hours
    query = sa.select(drift.c.counts).join(versions).where(versions.c.blob_id == blob_id, recent)
    return _added(list(database.query(query).scalars()))
