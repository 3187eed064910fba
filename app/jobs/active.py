"""Which jobs have not ended: one query serves all requests that wait for one."""

import asyncio
import time

import sqlalchemy as sa

from app.db.database import Database
from app.db.schema import ACTIVE, jobs

_ACTIVE_IDS = sa.select(jobs.c.id).where(jobs.c.state.in_(ACTIVE))


class ActiveJobs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._ids: set[str] = set()
        self._read_at = 0.0
        self._reading = asyncio.Lock()

    async def ids(self, since: float) -> set[str]:
        """As they were at some moment after `since`, by the monotonic clock."""
        async with self._reading:
            if self._read_at <= since:
                started = time.monotonic()
                found = await asyncio.to_thread(self._database.query, _ACTIVE_IDS)
                self._ids, self._read_at = set(found.scalars()), started
        return self._ids
