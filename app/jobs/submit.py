"""Accept a job. Whatever can be known to be wrong is refused here, and nothing is stored."""

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256

import sqlalchemy as sa

from app.access import keys
from app.access.principal import Principal
from app.datasets.staged import StagedDataset
from app.db import quota
from app.db.database import Database, count, new_id
from app.db.schema import ACTIVE, job_datasets, jobs
from app.errors import Conflict, Invalid, TooMany, library_missing
from app.jobs.kinds import KINDS
from app.jobs.kinds.checks import SubmitChecks
from app.jobs.queue.durable import Producer
from app.jobs.records import Job, JobRecord
from app.registry.publish import library_versions
from app.settings import Settings
from models.catalog import FAMILIES
from models.errors import quote_all
from models.family import Family
from models.tasks.requests import DataRequest, JobRequest


@dataclass
class Submission:
    settings: Settings
    database: Database
    queue: Producer
    principal: Principal
    model: str
    idempotency_key: str | None

    def submit(
        self,
        kind: str,
        request: JobRequest,
        family: str | None = None,
        staged: StagedDataset | None = None,
        on_insert: Callable[[sa.Connection, str], None] = lambda *_: None,
    ) -> Job:
        """The kind's check may fill the request in. `staged` has the table of its `rows`.

        `on_insert` gets the job's id, within the transaction that records it.
        """
        digest, check = None, KINDS[kind].check
        if self.idempotency_key is not None:
            text = f"{kind}/{family}/{self.model}/{request.model_dump_json()}"
            digest = sha256((text + (staged.digest if staged else "")).encode()).digest()
        key_id = self.principal.key_id
        with self.database.exclusive() as connection:
            if earlier := self._earlier(connection, digest):
                return earlier
            keys.require_valid(connection, key_id)
            quota.check(connection, key_id)
            waiting = self._waiting_jobs(connection)
            if staged is not None and isinstance(request, DataRequest):
                request.rows = None
                request.dataset = staged.save(connection, f"{self.model}-{kind}", key_id).id
            checks = SubmitChecks(connection, self.settings, self.principal, self.model, family)
            values = check(checks, request) | {
                "id": new_id(),
                "kind": kind,
                "state": "queued",
                "model": self.model,
                "request": request.model_dump(mode="json", exclude={"rows"}),
                "key_id": key_id,
                "idempotency_key": self.idempotency_key,
                "request_digest": digest,
            }
            if kind == "train":
                self._check_libraries(connection, FAMILIES[str(family)])
            values["express"] = values.get("express", False) and self._slots_are_taken(connection)
            row = connection.execute(jobs.insert().values(values).returning(jobs)).one()
            used = [{"job_id": row.id, "dataset_id": x} for x in {*request.dataset_ids().values()}]
            if used:
                connection.execute(job_datasets.insert(), used)
            on_insert(connection, row.id)
            self.queue.enqueue(connection, row.id, row.express, is_backlog=waiting > 0)
        self.queue.wake()
        return JobRecord(**row._mapping)

    def _earlier(self, connection: sa.Connection, digest: bytes | None) -> Job | None:
        if self.idempotency_key is None:
            return None
        key = {"key_id": self.principal.key_id, "idempotency_key": self.idempotency_key}
        query = jobs.select().filter_by(**key)
        if (row := connection.execute(query).first()) is None:
            return None
        if row.request_digest != digest:
            raise Invalid(
                "idempotency_key_reused",
                f"This Idempotency-Key was used for a different request, job {row.id}.",
            )
        return JobRecord(**row._mapping)

    def _slots_are_taken(self, connection: sa.Connection) -> bool:
        busy = sa.select(jobs.c.id).where(jobs.c.state.in_(ACTIVE), ~jobs.c.express)
        living = count(connection, self.database.living_workers())
        return count(connection, busy) >= max(living, 1) * self.settings.worker_slots

    def _check_libraries(self, connection: sa.Connection, family: Family) -> None:
        """A worker elsewhere may have them, and on Postgres one may yet join."""
        if self.database.is_sqlite and not count(connection, self.database.living_workers()):
            installed = library_versions(family)
            if absent := [name for name in family.libraries if name not in installed]:
                cause = f"`{family.name}` needs {quote_all(absent)}, which this install lacks."
                raise library_missing(cause, Conflict)

    def _waiting_jobs(self, connection: sa.Connection) -> int:
        """Counted for each key, so that none can fill the queue for the others."""
        limit, key_id = self.settings.max_queued_jobs, self.principal.key_id
        waiting = count(connection, sa.select(jobs.c.id).filter_by(state="queued", key_id=key_id))
        if waiting >= limit:
            raise TooMany(
                "queue_full", f"This key has its limit of {limit:,} jobs queued. Try later."
            )
        return waiting
