"""One start of a job. Its number is a fencing token: only the newest attempt may write."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from app.db.database import Database
from app.db.schema import ACTIVE, jobs, now
from app.errors import logger


class Superseded(Exception):
    """The job was cancelled, or another worker has taken it over."""


@dataclass(frozen=True)
class Attempt:
    job_id: str
    number: int

    @property
    def _current(self) -> sa.ColumnElement[bool]:
        this = (jobs.c.id == self.job_id) & (jobs.c.attempt == self.number)
        return this & (jobs.c.state == "running")

    def is_current(self, database: Database) -> bool:
        return database.query(sa.select(jobs.c.id).where(self._current)).scalar() is not None

    def update(self, connection: sa.Connection, **values: Any) -> None:
        if not connection.execute(jobs.update().where(self._current).values(values)).rowcount:
            raise Superseded

    def succeed(self, connection: sa.Connection, **values: Any) -> None:
        ended = {"state": "succeeded", "progress": 1.0, "stage": None, "finished_at": now()}
        self.update(connection, **ended, **values)

    def fail(self, database: Database, code: str, detail: str) -> None:
        logger.info("job failed", extra={"fields": {"job_id": self.job_id, "code": code}})
        error = {"code": code, "detail": detail}
        self._end(database, state="failed", error=error, finished_at=now())

    def requeue(self, database: Database) -> None:
        """Queue the job again, without counting an interruption against it."""
        self._end(database, state="queued", progress=0.0, stage=None)

    def _end(self, database: Database, **values: Any) -> None:
        database.execute(jobs.update().where(self._current).values(values))


def claim(database: Database, job_id: str, worker_id: str) -> sa.Row[Any] | None:
    """Start the next attempt, unless the job has ended."""
    start = jobs.update().where(jobs.c.id == job_id, jobs.c.state.in_(ACTIVE))
    start = start.values(
        state="running",
        progress=0.0,
        attempt=jobs.c.attempt + 1,
        interruptions=jobs.c.interruptions + sa.case((jobs.c.state == "running", 1), else_=0),
        worker_id=worker_id,
        started_at=now(),
    )
    with database.write() as connection:
        return connection.execute(start.returning(jobs)).first()
