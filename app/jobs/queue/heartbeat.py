"""Heartbeat: a worker renews its lease in the database, and finds those that have expired."""

import time

from app.db.database import Database, new_id
from app.db.schema import workers


class Heartbeat:
    def __init__(self, database: Database, expiry: float) -> None:
        self.worker_id = new_id()
        self._database, self._expiry = database, expiry
        self._last_beat = time.monotonic()
        self._trusted_from = 0.0
        lease = {"expires_at": database.clock() + expiry}
        self._register = workers.insert().values(id=self.worker_id, **lease)
        self._renew = workers.update().filter_by(id=self.worker_id).values(lease)

    @property
    def _is_late(self) -> bool:
        """After an outage the other workers are late too, and must not be taken for dead."""
        return time.monotonic() - self._last_beat > self._expiry / 2

    def beat(self) -> None:
        with self._database.write() as connection:
            if not connection.execute(self._renew).rowcount:
                connection.execute(self._register)
        if self._is_late:
            self._trusted_from = time.monotonic() + self._expiry
        self._last_beat = time.monotonic()

    def dead_among(self, worker_ids: set[str]) -> set[str]:
        if self._is_late or time.monotonic() < self._trusted_from:
            return set()
        living = self._database.query(self._database.living_workers()).scalars()
        return worker_ids - {self.worker_id, *living}

    def forget(self, itself: bool = False) -> None:
        """Delete the expired leases, or with `itself` this worker's."""
        expired = workers.c.expires_at < self._database.clock()
        gone = workers.c.id == self.worker_id if itself else expired
        self._database.execute(workers.delete().where(gone))
