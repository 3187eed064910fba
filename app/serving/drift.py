"""Count served rows for drift. A request only samples its rows; they are binned later."""

import random
import time
from collections.abc import Mapping
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from app.db.database import Database
from app.db.schema import drift, versions
from app.db.schema import drift_windows as windows
from models.arrays import Array
from models.features.rows import Rows
from models.insight.drift import FeatureDrift
from models.insight.reference import DriftReference
from models.insight.repeats import row_digests, with_checksums
from models.shapes import Record

_MOST_REQUESTS, _MOST_CELLS = 1_000, 500_000
_MOST_ROWS_PER_REQUEST, _MOST_CELLS_PER_REQUEST = 500, 50_000
#: What one flush adds to a window, and the size from which a window that nobody checks starts anew.
_MOST_WINDOW_ROWS, _STALE_WINDOW_ROWS = 2_000, 20_000


class Drift(Record):
    model: str
    version: int
    hours: int
    rows: int
    """Rows served in that time."""
    features: list[FeatureDrift]
    """The farthest from training first. Text and images are not followed."""
    predictions: FeatureDrift | None = None
    """Beside what the version predicts for rows like its own. Null where it has none stored."""


class Counts(NamedTuple):
    #: Estimates for all rows served.
    served: list[list[float]]
    #: For alerts: an even sample, without rows that come over and over.
    window: list[list[float]]


class Sampler:
    """A bounded, even sample of the requests since the last flush."""

    def __init__(self, reference: DriftReference) -> None:
        self.reference = reference
        self._field = reference.tracked and reference.tracked.field
        classes = reference.tracked and reference.tracked.categories
        self._width = len(reference.inputs.specs) + len(classes or "1")
        self._most_rows = max(
            1, min(_MOST_ROWS_PER_REQUEST, _MOST_CELLS_PER_REQUEST // self._width)
        )
        self._repeats, self._taking = reference.repeat_filter(), Lock()
        self._reset()

    def _reset(self) -> None:
        self._kept: list[tuple[Array, Array, float]] = []
        self._rows, self._chance = 0, 1.0

    def add(self, rows: Rows, answer: Mapping[str, Any]) -> None:
        if not (count := len(rows.values)) or (self._chance < 1 and random.random() > self._chance):
            return
        answers = answer[self._field] if self._field else np.empty(count)
        # At random, as a fixed stride would fall in step with rows that come in a pattern.
        if count > self._most_rows:
            some = np.sort(np.random.default_rng().choice(count, self._most_rows, replace=False))
            rows, answers = rows.take(some), answers[some]
        self._kept.append((with_checksums(rows), answers, count / len(answers) / self._chance))
        self._rows += len(answers)
        if len(self._kept) > _MOST_REQUESTS or self._rows * self._width > _MOST_CELLS:
            half = random.sample(self._kept, (len(self._kept) + 1) // 2)
            self._kept = [(values, answers, 2 * weight) for values, answers, weight in half]
            self._rows, self._chance = sum(len(x[0]) for x in self._kept), self._chance / 2

    @property
    def has_rows(self) -> bool:
        return bool(self._kept)

    def take_counts(self) -> Counts | None:
        with self._taking:
            kept = self._kept
            self._reset()
            if not kept:
                return None
            values, answers, weights = zip(*kept, strict=True)
            each = np.repeat(weights, [len(x) for x in values])
            return self._count(np.concatenate(values), np.concatenate(answers), each)

    def _count(self, values: Array, answers: Array, weights: Array) -> Counts:
        chance, reference = np.random.default_rng(), self.reference
        even = np.flatnonzero(chance.random(len(weights)) * weights.max() < weights)
        some = chance.permutation(even)[:_MOST_WINDOW_ROWS]
        some = some[self._repeats.passing(row_digests(reference.inputs, values[some]))]
        window = reference.count(values[some], answers[some], None)
        return Counts(reference.count(values, answers, weights), window)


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
            counts = _added([taken[blob_id].served, *connection.scalars(earlier)])
            connection.execute(drift.insert().values(counts=counts, **key))
            _add_to_window(
                connection, version_id, samplers[blob_id].reference, taken[blob_id].window
            )


def _add_to_window(
    connection: sa.Connection, version_id: str, reference: DriftReference, counts: list[list[float]]
) -> None:
    """The worker checks the live version's window once it is full, and empties it."""
    this = windows.c.version_id == version_id
    earlier = connection.execute(sa.select(windows.c.rows, windows.c.counts).where(this)).first()
    if earlier and 0 < earlier.rows < _STALE_WINDOW_ROWS:
        counts = _added([counts, earlier.counts])
    row: dict[str, object] = {"rows": sum(counts[0]), "counts": counts}
    if earlier:
        connection.execute(windows.update().where(this).values(row))
    else:
        row |= {"version_id": version_id, "baselines": reference.baselines}
        connection.execute(windows.insert().values(row))


def served_counts(database: Database, blob_id: str, hours: int) -> list[list[float]]:
    recent = drift.c.hour >= int(time.time() // 3600) - hours
    query = sa.select(drift.c.counts).join(versions).where(versions.c.blob_id == blob_id, recent)
    return _added(list(database.query(query).scalars()))
