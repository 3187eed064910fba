"""Buffer an API process's logged rows, which a thread writes after the answers are sent."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import sqlalchemy as sa

from app.db import quota
from app.db.database import Database
from app.db.schema import log_blocks, logs
from app.errors import Unavailable, to_service_error
from app.predictions.keys import new_ids
from app.predictions.state import describe_version
from models.errors import quote
from models.features.rows import Rows
from models.tasks.base import Predictor

if TYPE_CHECKING:
    from app.predictions.blocks import NewBlock

FLUSH_SECONDS = 0.5
#: What Python takes for a request, and for each text or label, beyond their content.
_REQUEST_BYTES, _CELL_BYTES = 1_000, 60


class ServingVersion(NamedTuple):
    """What answered some rows."""

    model_id: str
    model: str
    version: int
    #: The version that is to score them too.
    shadow: int | None
    predictor: Predictor


class LoggedRequest(NamedTuple):
    time: int
    keys: list[str]
    rows: Rows
    answer: dict[str, Any]


@dataclass
class _Batch:
    source: ServingVersion
    requests: list[LoggedRequest]
    size: int = 0
    rows: int = 0
    #: In place of the requests, once they are encoded.
    blocks: list[NewBlock] | None = None


def take_keys(rows: Rows, key: str | None) -> tuple[list[str], bool]:
    """Each row's key, and whether any had to be made up."""
    if key is None:
        return new_ids(len(rows)), True
    given: list[Any] = rows.sent.get(key) or [None] * len(rows)
    if None not in given:
        return given, False
    rows.warnings.append(
        f"{given.count(None)} row(s) have no {quote(key)}, the key of the prediction log. They are "
        "logged under their `ids`."
    )
    return [x or y for x, y in zip(given, new_ids(len(rows)), strict=True)], True


class LogBuffer:
    def __init__(
        self, database: Database, most_bytes: int, count: Callable[[str, str, int], None]
    ) -> None:
        """`count` is told each model, reason and number of dropped rows."""
        self._database, self._most_bytes, self._count = database, most_bytes, count
        self._lock, self._flushing = threading.Lock(), threading.Lock()
        self._open: dict[ServingVersion, _Batch] = {}
        self._unwritten: list[_Batch] = []
        self._size = 0
        self._dropped = Counter[str]()
        self._described: defaultdict[str, set[int]] = defaultdict(set)
        self._has_rows, self._is_filling = threading.Event(), threading.Event()
        threading.Thread(target=self._run, name="prediction-log", daemon=True).start()

    def add(
        self,
        source: ServingVersion,
        keys: list[str],
        rows: Rows,
        answer: dict[str, Any],
        body_bytes: int,
    ) -> None:
        """Never waits. Where there is no room, the rows are dropped."""
        cells = len(keys) * (2 + len(rows.sent) + len(rows.objects))
        size = _REQUEST_BYTES + rows.values.nbytes + _CELL_BYTES * cells
        size += body_bytes if rows.sent or rows.objects else 0
        for values in answer.values():
            size += getattr(values, "nbytes", 0)
        request = LoggedRequest(time.time_ns(), keys, rows, answer)
        with self._lock:
            if self._size and self._size + size > self._most_bytes:
                self._drop(source, len(keys), "buffer_full")
                return
            if (batch := self._open.get(source)) is None:
                batch = self._open[source] = _Batch(source, [])
                self._has_rows.set()
            batch.requests.append(request)
            batch.size, batch.rows = batch.size + size, batch.rows + len(keys)
            self._size += size
            if self._size > self._most_bytes // 8:
                self._is_filling.set()

    def _drop(self, source: ServingVersion, rows: int, reason: str) -> None:
        self._dropped[source.model_id] += rows
        self._count(source.model, reason, rows)
        self._has_rows.set()

    def _run(self) -> None:
        while self._has_rows.wait():
            self._is_filling.wait(FLUSH_SECONDS)
            self._has_rows.clear()
            self._is_filling.clear()
            try:
                self._flush()
            except Exception as error:
                to_service_error(error)
                time.sleep(1)
                self._has_rows.set()

    def try_flush(self) -> None:
        with suppress(sa.exc.SQLAlchemyError, Unavailable, OSError):
            self._flush()

    def _flush(self) -> None:
        """While the database does not answer, the rows stay, and count against the bound."""
        with self._flushing:
            with self._lock:
                self._unwritten += self._open.values()
                self._open = {}
            while self._unwritten:
                batch = self._unwritten[0]
                reason = self._write(batch)
                with self._lock:
                    self._size -= self._unwritten.pop(0).size
                    if reason is not None:
                        self._drop(batch.source, batch.rows, reason)
            for model_id, rows in list(self._dropped.items()):
                counted = logs.update().filter_by(model_id=model_id)
                self._database.execute(counted.values(dropped=logs.c.dropped + rows))
                with self._lock:
                    self._dropped -= Counter({model_id: rows})

    def _write(self, batch: _Batch) -> str | None:
        """Returns why the rows were dropped, if they were."""
        from app.predictions.blocks import to_blocks  # Polars is imported on first need.
        from app.predictions.frames import frame_of

        model_id, _, version, shadow, predictor = batch.source
        try:
            if batch.blocks is None:
                frame = frame_of(predictor.inputs, batch.requests)
                labels = {"version": version, "shadow": shadow, "is_new": True}
                batch.blocks, batch.requests = to_blocks(model_id, "prediction", frame, labels), []
            if version not in self._described[model_id]:
                describe_version(self._database, model_id, version, predictor)
                self._described[model_id].add(version)
            with self._database.write() as connection:
                # A write first, as that is what begins the transaction on SQLite.
                connection.execute(log_blocks.insert(), batch.blocks)
                owner = connection.scalar(sa.select(logs.c.key_id).filter_by(model_id=model_id))
                quota.check(connection, str(owner))
        except sa.exc.IntegrityError:
            # The model is deleted, or an earlier try was committed though its answer was lost.
            return None
        except Exception as error:
            if isinstance(problem := to_service_error(error), Unavailable):
                raise problem from None
            return problem.code
        return None
