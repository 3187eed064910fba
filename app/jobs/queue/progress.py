"""Write a fit's progress and losses to the database in batches, from a thread."""

import threading
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from app.db.database import Database
from app.db.schema import job_events
from app.jobs.queue.attempt import Attempt, Superseded

_INTERVAL_SECONDS = 0.25
#: A solver that takes thousands of steps a second is sampled.
_MOST_EVENTS_PER_WRITE = 200


class ProgressWriter:
    def __init__(self, database: Database, attempt: Attempt) -> None:
        self._database, self._attempt = database, attempt
        self._waiting: list[dict[str, Any]] = []
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._write_regularly, daemon=True)
        self._thread.start()

    def add(self, event: dict[str, Any]) -> None:
        self._waiting.append(event)

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _write_regularly(self) -> None:
        while not self._stopped.wait(_INTERVAL_SECONDS):
            if self._waiting:
                # Progress is not worth failing a fit for.
                with (
                    suppress(SQLAlchemyError, OSError, Superseded),
                    self._database.write() as connection,
                ):
                    self.write(connection)

    def write(self, connection: sa.Connection) -> None:
        events, self._waiting = self._waiting, []
        if not events:
            return
        last = events[-1]
        self._attempt.update(connection, progress=last["progress"], stage=last["stage"])
        kept = [event for event in events[:-1] if event["losses"]]
        kept = [*kept[:: len(kept) // _MOST_EVENTS_PER_WRITE + 1], last]
        job_id = self._attempt.job_id
        newest = sa.select(sa.func.max(job_events.c.position)).where(job_events.c.job_id == job_id)
        numbered = enumerate(kept, (connection.scalar(newest) or 0) + 1)
        rows = [{"job_id": job_id, "position": i, "data": event} for i, event in numbered]
        connection.execute(job_events.insert(), rows)
